"""The order study on a case with a known answer: refine until the limit of the error is clear."""

from dataclasses import replace

from pdesmith.verification import rates, readings
from pdesmith.verification.diagnosis import diagnose
from pdesmith.verification.outputs import BlowUp
from pdesmith.verification.readings import Reading
from pdesmith.verification.refinement import CHEAP_WORK, PATIENT_WORK, Refinement
from pdesmith.verification.study import Study
from pdesmith.verification.verdict import Finding, Verdict

_FINE_ENOUGH_FOR_ANY_STEP = 512
_HIGHEST_FLOOR = 0.01


class Examination:
    def __init__(self, refinement: Refinement, demand: float | None) -> None:
        self.refinement, self.study, self.demand = refinement, refinement.study, demand
        self.patience, self.reading = refinement.bench.patience, Reading.UNCLEAR
        self.bound = float("inf")
        self.is_on_high_floor = False
        self._remarks: list[str] = []

    def advance(self, top: int) -> None:
        """Refine for as long as that could change the verdict, but not beyond `top`."""
        while self.refinement.n < top and self._refine():
            if not self.refinement.crashes:
                self._read()

    @property
    def is_held_by_frames(self) -> bool:
        """Whether the output times, not the cells, have so far set the solver's step, and that matters."""
        is_open = self.reading in (Reading.UNCLEAR, Reading.STALLED) and not self.refinement.crashes
        return is_open and bool(self.study.levels) and self.study.steps_by_frames

    def verdict(self) -> Verdict:
        refinement, study = self.refinement, self.study
        self.advance(refinement.sizes.top)
        crashes = refinement.findings()
        if self.reading is Reading.RIGHT and refinement.has_outgrown_limits:
            crashes = []  # on a grid that the verdict does not need
        if self.reading in (Reading.WRONG, Reading.STALLED):
            return self._failure(crashes)
        is_early = refinement.n < refinement.sizes.convincing or len(refinement.crashes) < 3
        might_recover = refinement.is_out_of_time and is_early
        if crashes and not might_recover:
            return Verdict("failed", "the solver gives no usable result", findings=tuple(crashes))
        if self.reading is Reading.UNCLEAR:
            return self._unclear("the limit of the error is not clear yet")
        if refinement.is_out_of_time:
            return self._unclear("the solver converges to the right solution so far")
        holds, order, study = self._order_holds(is_last_word=True), self._order(), self.study
        if holds is None:
            return self._unclear("the solver converges to the right solution, but its order has not settled")
        if not holds:
            message = f"the observed order is {order}, below the {self.demand:g} demanded"
            return Verdict("failed", "the solver converges too slowly", order, (Finding("order", message),))
        rate = "" if order is None else f" at order {order:.1f}"
        message = (
            f"the solver converges{rate}; its error is {study.last.error:.1e} at n = {study.last.output.n}"
        )
        message += f", and extrapolates to {self.bound:.1e} or less" if self.bound < study.last.error else ""
        is_at_floor = self._orders()[1] and study.last.error > 1e-10
        return Verdict(
            "passed", message, order, notes=(*([self._floor()] if is_at_floor else []), *self._remarks)
        )

    def refutation(self) -> list[Finding]:
        """For a case after the first, which ends as soon as it is clear: the findings of a wrong limit."""
        refinement, sizes = self.refinement, self.refinement.sizes
        while self.reading in (Reading.UNCLEAR, Reading.STALLED):
            errors = [level.error for level in self.study.levels[-2:]]
            is_suspect = len(errors) > 1 and errors[1] > max(0.8 * errors[0], _HIGHEST_FLOOR)
            limits = (sizes.top, 4 * self.patience) if is_suspect else (sizes.patient, self.patience)
            crashes = [crash for _, crash in refinement.crashes]
            is_hopeless = len(crashes) > (5 if all(isinstance(c, BlowUp) for c in crashes) else 1)
            if is_hopeless or not refinement.refine(*limits):
                break
            if not refinement.crashes:
                self._read()
        if self.reading not in (Reading.WRONG, Reading.STALLED) or refinement.crashes:
            return []
        diagnosis = diagnose(self.study)
        is_clear = self.reading is Reading.WRONG and not self._may_be_floor()
        return diagnosis.findings if is_clear or (diagnosis.causes and not self.study.steps_by_frames) else []

    def _may_be_floor(self) -> bool:
        """Whether the solver's own tolerances could be what keeps its error from falling."""
        study = self.study
        return study.may_have_floor and study.last.error < _HIGHEST_FLOOR

    def _floor(self) -> str:
        cause = (
            "single precision" if self.study.is_single else "the tolerance of an integrator or an iteration"
        )
        return f"the error stops falling at {self.study.last.error:.1e}: a floor, such as {cause} sets"

    def _refine(self) -> bool:
        refinement, sizes, study = self.refinement, self.refinement.sizes, self.study
        if refinement.crashes:
            is_unstable = len(refinement.crashes) > 1 and refinement.has_worked
            return (
                self.reading is Reading.UNCLEAR and not is_unstable and refinement.refine(sizes.patient // 2)
            )
        if self.reading is Reading.UNCLEAR:
            return refinement.refine(sizes.top)
        if self.reading is Reading.STALLED:
            if refinement.n >= sizes.patient:
                return refinement.refine(sizes.top, CHEAP_WORK)
            return refinement.refine(sizes.patient, self.patience * (4 if study.steps_by_frames else 1))
        if self.reading is Reading.WRONG:  # finer grids only sharpen the diagnosis
            worst = max(study.limits().values(), key=lambda limit: limit.size)
            return worst.doubt > 0.05 * worst.size and refinement.refine(sizes.patient, PATIENT_WORK / 2)
        if self._order_holds(is_last_word=False) is None:
            return refinement.refine(sizes.top, 2 * self.patience)
        # A very weak term shows only in a limit that is known better than a pass demands.
        has_weak_term = min(study.trial.tolerances.values()) < 4 * readings.FLOOR
        top = sizes.top if has_weak_term and self.bound > readings.FLOOR / 2 else sizes.stress
        return study.last.error > readings.FLOOR and refinement.refine(top, CHEAP_WORK)

    def _read(self) -> None:
        study = self.study
        reading = readings.read(study, self.refinement.sizes.convincing)
        if reading is Reading.RIGHT:
            self.reading, self.bound = reading, readings.bound(study)
        elif self.reading is Reading.RIGHT and reading is not Reading.WRONG:
            # Rounding blurs the finest grids, which says nothing against a solver; a known fault does.
            is_unstable = study.last.peak > max(0.03, 2 * study.levels[-2].peak)
            if is_unstable or (not study.is_single and diagnose(study).causes):
                self.reading = reading
        elif self.reading is not Reading.WRONG:
            self.reading = reading

    def _orders(self) -> tuple[list[float], bool]:
        floor = max(1e-3 if self.study.is_single else 1e-4, 3 * max(self.study.blurs.values()))
        errors, study = [level.error for level in self.study.levels], self.study
        return rates.observed(errors, floor, study.is_single, study.last.output.is_adaptive)

    def _order(self) -> float | None:
        orders = self._orders()[0]
        return round(rates.typical(orders), 2) + 0.0 if orders else None

    def _order_holds(self, is_last_word: bool) -> bool | None:
        if self.demand is None:
            return True
        holds = rates.meets(*self._orders(), self.demand, is_last_word)
        if holds is False and self.demand > 2 and not self._remarks and self._are_averages():
            holds = rates.meets(*self._orders(), self.demand, is_last_word)
        # Steps that must fit the output times halve unevenly until there are many of them.
        is_early = self.study.steps_per_frame < 8 and not is_last_word
        is_coarse = self.refinement.n < self.refinement.sizes.convincing
        return None if holds is False and (is_early or is_coarse) else holds

    def _are_averages(self) -> bool:
        """Cell averages differ from the values at the centres at second order. If they fit better, the study
        goes on with that reading."""
        averaged = Study(self.study.trial, has_averages=True)
        for level in self.study.levels:
            averaged.add(level.output)
        if averaged.last.error > self.study.last.error / 2:
            return False
        self.study = self.refinement.study = averaged
        errors, runs = {level.output.n: level.error for level in averaged.levels}, self.refinement.runs
        runs[:] = [
            replace(run, error=errors.get(run.n, run.error)) if run.case == averaged.trial.name else run
            for run in runs
        ]
        self._remarks.append("the values fit as cell averages, and are read so")
        return True

    def _failure(self, crashes: list[Finding]) -> Verdict:
        study, diagnosis = self.study, diagnose(self.study)
        is_gross = study.last.error > 0.3 or any(cause.kind != "equation" for cause in diagnosis.causes)
        if self.reading is Reading.STALLED and self.refinement.is_out_of_time:
            is_coarse = study.last.output.n < self.refinement.sizes.convincing or study.steps_by_frames
            if is_coarse or not diagnosis.causes:
                return self._unclear("the error has stopped falling, perhaps only on coarse grids")
        is_step_long = study.steps_by_frames and study.last.output.n < _FINE_ENOUGH_FOR_ANY_STEP
        if self.reading is Reading.STALLED and is_step_long and not is_gross and not crashes:
            return self._unclear("the solver still takes one step from each output time to the next")
        if not (diagnosis.causes or crashes) and self._may_be_floor():
            self.is_on_high_floor = True
            return Verdict(
                "inconclusive", f"{self._floor()}. It could hide a fault, so lower it and verify again"
            )
        message = f"the output does not converge to the solution; its error is {study.last.error:.1e}"
        findings = (*diagnosis.findings, *crashes)
        return Verdict("failed", f"{message} at n = {study.last.output.n}", self._order(), findings)

    def _unclear(self, why: str) -> Verdict:
        if self.study.levels:
            why += f"; the error is {self.study.last.error:.1e} at n = {self.study.last.output.n}"
        end = "would not end within --max-seconds" if self.refinement.is_out_of_time else "costs too much"
        return Verdict("inconclusive", f"{why}, and a finer grid {end}")
