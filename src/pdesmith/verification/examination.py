"""The order study on a case with a known answer: refine until the limit of the error is clear."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from pdesmith.verification import rates
from pdesmith.verification.diagnosis import causes, sides, spurious, timing
from pdesmith.verification.ladder import Ladder
from pdesmith.verification.outputs import Fatal
from pdesmith.verification.study import Study
from pdesmith.verification.verdict import Finding, Verdict

FLOOR = 2e-5
"""An error below this, relative to the solution's variation, is put down to rounding and tolerances."""
CHEAP_SECONDS = 0.4
PATIENT_SECONDS = 4.0
PUNCTUAL = 0.01


class Reading(Enum):
    UNCLEAR = auto()
    RIGHT = auto()
    WRONG = auto()
    STALLED = auto()
    """The error has stopped falling, perhaps only until the solver's step or grid starts to follow n."""


@dataclass
class Examination:
    ladder: Ladder
    demand: float | None
    reading: Reading = Reading.UNCLEAR
    bound: float = float("inf")
    """On the limit of the error, when it was last read as right."""

    @property
    def study(self) -> Study:
        return self.ladder.study

    def run(self) -> Verdict:
        while self._climb():
            if not self.ladder.crashes:
                self._read()
        return self._verdict()

    def _climb(self) -> bool:
        ladder, rungs = self.ladder, self.ladder.rungs
        if self.reading is Reading.WRONG:
            return False
        if ladder.crashes:
            may_recover = self.reading is Reading.UNCLEAR and (
                len(ladder.crashes) < 2 or not self._was_accurate()
            )
            return may_recover and ladder.climb(rungs.patient // 2)
        if self.reading is Reading.STALLED:
            return ladder.climb(rungs.patient, PATIENT_SECONDS * (4 if self.study.steps_by_frames else 1))
        if self.reading is Reading.UNCLEAR:
            return ladder.climb(rungs.top)
        if self._order_holds(is_last_word=False) is None:
            return ladder.climb(rungs.top, 2 * PATIENT_SECONDS)
        return self.study.last.error > FLOOR and ladder.climb(rungs.stress, CHEAP_SECONDS)

    def _was_accurate(self) -> bool:
        return any(level.error < 0.05 for level in self.study.levels)

    def _read(self) -> None:
        study = self.study
        if len(study.levels) < 3:
            return
        reading = self._reading()
        # Once right, a solver stays so through the noise of rounding, but not through a loss of stability.
        is_noise = study.last.peak < max(0.03, 2 * study.levels[-3].peak) and reading is not Reading.WRONG
        if not (self.reading is Reading.RIGHT and is_noise):
            self.reading = reading

    def _reading(self) -> Reading:
        study = self.study
        if spurious.of_output(study):
            return Reading.WRONG
        limits, tolerances = study.limits(), study.trial.tolerances
        bounds = {field: limit.size + limit.doubt / 2 for field, limit in limits.items()}
        is_small = all(bounds[field] + study.blurs[field] <= tolerances[field] for field in limits)
        is_convincing = study.last.output.n >= self.ladder.rungs.convincing and len(study.levels) > 3
        follows_n = study.step_shrinks and study.grid_grows
        if is_convincing and self._off_target(0) & self._off_target(1) and (not is_small or causes(study)):
            return Reading.WRONG if follows_n else Reading.STALLED
        if (
            is_small
            and self._peak_falls()
            and not self._is_late()
            and (is_convincing or not self._off_target(0))
        ):
            if sides.wrong_sides(study):
                return Reading.STALLED
            self.bound = max(bounds[field] for field in bounds if field not in study.problem.constraints)
            return Reading.RIGHT
        has_stalled = not self._peak_falls() or self._is_late()
        return Reading.STALLED if is_convincing and has_stalled else Reading.UNCLEAR

    def _off_target(self, back: int) -> set[str]:
        """The fields whose error clearly tends to something other than zero."""
        study = self.study
        floors = {
            field: max(FLOOR, 3 * study.blurs[field], 0.005 * (field in study.problem.constraints))
            for field in study.problem.fields
        }
        return {field for field, limit in study.limits(back).items() if limit.exceeds(floors[field])}

    def _peak_falls(self) -> bool:
        """The largest error at any node shows a fault too local for the mean to see."""
        peaks = [level.peak for level in self.study.levels]
        return peaks[-1] < max(0.7 * peaks[-3], 8 * min(self.study.trial.tolerances.values()))

    def _is_late(self) -> bool:
        """Times rounded to whole steps draw nearer to those asked for as the steps shrink."""
        lateness = [level.lateness for level in self.study.levels]
        return lateness[-1] > max(PUNCTUAL, min(0.6 * max(lateness[-3:]), 5 * PUNCTUAL))

    def _orders(self) -> tuple[list[float], bool]:
        study = self.study
        is_single = any(v.dtype in (np.float32, np.complex64) for v in study.last.output.fields.values())
        floor = max(1e-3 if is_single else 1e-4, 3 * max(study.blurs.values()))
        return rates.observed([level.error for level in study.levels], floor)

    def _order_holds(self, is_last_word: bool) -> bool | None:
        if self.demand is None:
            return True
        holds = rates.meets(*self._orders(), self.demand, is_last_word)
        # Until its steps are shorter than the gaps between output times, a solver cannot show its order.
        step, times = self.study.last.output.step, self.study.times
        is_early = times is not None and step > (times[1] - times[0]) / 8 and not is_last_word
        return (
            None if holds is False and (is_early or self.ladder.n < self.ladder.rungs.convincing) else holds
        )

    def _verdict(self) -> Verdict:
        ladder, study = self.ladder, self.study
        crashes = crash_findings(ladder)
        if self.reading is Reading.RIGHT and crashes and isinstance(ladder.crashes[0][1], Fatal):
            crashes = []  # it outgrew a limit on a grid that the verdict does not need
        if self.reading in (Reading.WRONG, Reading.STALLED):
            return self._failure(crashes)
        if crashes and not (ladder.is_out_of_time and ladder.n < ladder.rungs.convincing):
            return Verdict("failed", "the solver gives no usable result", findings=tuple(crashes))
        if self.reading is Reading.UNCLEAR:
            return self._unclear("the limit of the error is not clear yet")
        orders = self._orders()[0]
        order = round(orders[-1], 2) if orders else None
        holds = self._order_holds(is_last_word=True)
        if holds is None:
            return self._unclear("the solver converges to the right solution, but its order has not settled")
        if not holds:
            message = f"the observed order is {order}, below the {self.demand:g} demanded"
            return Verdict("failed", "the solver converges too slowly", order, (Finding("order", message),))
        rate = "" if order is None else f" at order {order:.2g}"
        message = (
            f"the solver converges{rate}; its error is {study.last.error:.1e} at n = {study.last.output.n}, "
            f"and at most {self.bound:.1e} in the limit"
        )
        return Verdict("passed", message, order)

    def _failure(self, crashes: list[Finding]) -> Verdict:
        study, rungs = self.study, self.ladder.rungs
        findings = causes(study)
        if study.times is not None and study.last.output.times is not None and self._is_late():
            field = study.last.worst.field
            findings.insert(
                0, timing.wrong_times(field, study.times, study.last.output.times, "is returned for")
            )
        is_gross = study.last.error > 0.3 or any(finding.kind != "equation" for finding in findings)
        if self.reading is Reading.STALLED and not is_gross:
            if study.steps_by_frames and study.last.output.n < RUNGS_TO_BLAME_THE_STEP and not crashes:
                return self._unclear("the solver still takes one step from each output time to the next")
            if self.ladder.is_out_of_time and not findings and self.ladder.n < rungs.patient:
                return self._unclear("the error has stopped falling, and no cause is found")
        findings = [*stall_findings(study, findings), *crashes]
        orders = self._orders()[0]
        message = f"the error does not go to zero: it is {study.last.error:.1e} at n = {study.last.output.n}"
        return Verdict("failed", message, round(orders[-1], 2) if orders else None, tuple(findings))

    def _unclear(self, why: str) -> Verdict:
        ladder = self.ladder
        state = (
            f"; the error is {self.study.last.error:.1e} at n = {self.study.last.output.n}"
            if ladder.outputs
            else ""
        )
        end = (
            "a finer grid would not end within --max-seconds"
            if ladder.is_out_of_time
            else "no finer grid is tried"
        )
        return Verdict("inconclusive", f"{why}{state}, and {end}")


RUNGS_TO_BLAME_THE_STEP = 1024


def crash_findings(ladder: Ladder) -> list[Finding]:
    if not ladder.crashes:
        return []
    n, crash = ladder.crashes[0 if ladder.outputs else -1]
    context = f"n = {n}" + (", on the problem as written" if ladder.trial.is_rough else "")
    after = (
        "; it ran on coarser grids, so check that its step is stable"
        if ladder.outputs and not isinstance(crash, Fatal)
        else ""
    )
    return [Finding("crash", f"the solver {crash} ({context}){after}")]


def stall_findings(study: Study, found: list[Finding]) -> list[Finding]:
    """Adds what can be said of an error that stands still, ahead of the terms that it would imitate."""
    last = study.last
    is_specific = any(f.kind != "equation" or "The solver solves" in f.message for f in found)
    imitates = not is_specific or any(
        (f.term or "").endswith("_tt") and "expected 0" in f.message for f in found
    )
    if not study.grid_grows and (imitates or last.error < 0.05):
        return [Finding("spurious", "the solver ignores case.n: its grid stays the same as n grows"), *found]
    if not study.step_shrinks and np.isfinite(last.output.step) and imitates and last.error < 0.3:
        message = f"the time step stays near {last.output.step:.3g} as n grows; make it shrink with the cells"
        return [Finding("order", message), *found]
    if found:
        return found
    index = np.unravel_index(abs(last.worst.values).argmax(), last.worst.values.shape)
    place = {
        name: (row[i], i, len(row))
        for (name, row), i in zip(last.worst.coordinates.items(), index, strict=True)
    }
    edges = [a + "-+"[i > 1] for a, (_, i, size) in place.items() if a != "t" and min(i, size - 1 - i) < 2]
    where = ", ".join(f"{name} = {value:.4g}" for name, (value, _, _) in place.items())
    message = f"the error in {last.worst.field} does not fall as n grows; it is largest at {where}"
    return [Finding("boundary", message, side=edges[0]) if edges else Finding("order", message)]
