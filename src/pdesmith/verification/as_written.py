"""The problem as written: its own data and its whole span of time, which may be rough and unresolved.

So a failure needs clear evidence. But an error that stalls is no pass.
"""

from dataclasses import replace

import numpy as np
import sympy as sp

from pdesmith.language import Problem
from pdesmith.verification import rates, trials
from pdesmith.verification.cases import FRAMES
from pdesmith.verification.diagnosis import balance, diagnose, timing
from pdesmith.verification.diagnosis.entropy import Characteristics, expansion_shocks
from pdesmith.verification.diagnosis.invariants import LEAST_DRIFT, invariants_of
from pdesmith.verification.reference import ReferenceSolution
from pdesmith.verification.refinement import CHEAP_WORK, PATIENT_WORK, Bench, Refinement
from pdesmith.verification.rounding import may_round
from pdesmith.verification.verdict import Finding, Verdict
from pdesmith.verification.work import work_of

TOLERANCE = 0.001
"""On the limit of the mean error."""
LOW_FLOOR, HIGH_FLOOR = 0.004, 0.02
"""Where a tolerance or a fixed step may be what holds the error up, it passes below the first and fails above
the second."""


class AsWrittenCheck:
    def __init__(
        self, bench: Bench, problem: Problem, reference: ReferenceSolution | None, earlier: Refinement | None
    ) -> None:
        """`earlier` holds the runs that the solver has passed, if there are any."""
        self.problem, self.is_sole = problem, earlier is None
        self.may_shock = balance.is_conservation_law(problem)
        trial = trials.as_written(problem, reference, balance.FRAMES if self.may_shock else FRAMES)
        first = 8 if len(problem.axes) > 2 or not problem.is_box else 16
        self._first_work, seconds = 0.0, 0.0
        if earlier:
            times, before = trial.inputs.times, earlier.trial.inputs.times
            stretch = 1.0 if times is None or before is None else np.ptp(times) / np.ptp(before)
            alike = [output for output in earlier.outputs if output.n >= first]
            self._first_work = stretch * work_of(alike[0], earlier.trial.inputs)
            seconds = stretch * min(output.seconds for output in alike)
        self.refinement = Refinement(bench, trial, first, seconds)
        self.study, self.invariants = self.refinement.study, list(invariants_of(trial))

    def amend(self, passed: Verdict, most_work: float) -> Verdict:
        """`most_work` bounds the first run, which a long span of time can make dear on any grid."""
        if self._first_work > most_work:
            why = "the problem as written is not run: its coarsest grid needs a larger --max-seconds"
            return passed._having(untested=[why])
        refinement = self.refinement
        findings: list[Finding] = []
        while not findings and self._refine():
            if not refinement.crashes and len(refinement.outputs) > 3 and not self._is_early():
                findings = [*self._weak_faults(), *self._departure()]
        so_far = "" if self.is_sole else "the solver passes on smooth data, but "
        if refinement.crashes and refinement.is_out_of_time:
            message = (
                f"on the problem as written the solver {refinement.crashes[-1][1]} at n = {refinement.n}"
            )
            return replace(passed, status="inconclusive", message=f"{message}, and no time is left for more")
        if refinement.is_out_of_time:
            message = f"{so_far}--max-seconds ran out on the problem as written"
            return replace(passed, status="inconclusive", message=message)
        if findings := findings or ([] if refinement.has_outgrown_limits else refinement.findings()):
            message = f"{so_far}not on" if so_far else "the solver fails on"
            message += " the problem as written"
            return replace(passed, status="failed", message=message, findings=tuple(findings))
        if self.study.levels and self._is_on_floor():
            note = (
                f"on the problem as written the error stops at {self._errors()[-1]:.1e}, which may be a floor"
            )
            passed = passed._having([note])
        elif self.study.levels and not (self._is_settled() or (self._falls() and not self.is_sole)):
            how = "has no clear limit yet" if self._falls() else "does not fall yet"
            message = (
                f"{so_far}on the problem as written the error, {self._errors()[-1]:.1e} at n = {refinement.n}, "
                f"{how}; raise --max-seconds for finer grids"
            )
            return replace(passed, status="inconclusive", message=message)
        return self._with_remarks(passed)

    @property
    def has_jumps(self) -> bool:
        """Whether the data jump, or the steepest step between two nodes hardly shrinks with them."""
        steps = [
            max(
                abs(np.diff(v, axis=axis)).max() / (np.ptp(v) or 1)
                for v in output.fields.values()
                for axis in range(1, v.ndim)
            )
            for output in self.refinement.outputs[-2:]
        ]
        return (
            any(value.has(sp.Piecewise, sp.sign) for value in self.problem.initial.values())
            or steps[-1] > 0.75 * steps[0]
        )

    def _is_early(self) -> bool:
        times = self.study.times
        is_long_step = times is not None and self.refinement.outputs[-1].step > 0.45 * (times[1] - times[0])
        sizes = self.refinement.sizes
        return is_long_step or self.refinement.n < (sizes.stress if self.may_shock else sizes.convincing)

    def _refine(self) -> bool:
        refinement, sizes = self.refinement, self.refinement.sizes
        if refinement.crashes or not refinement.outputs:
            return refinement.refine(sizes.patient)
        if len(refinement.outputs) < 3 or (self.may_shock and refinement.n < sizes.stress):
            return refinement.refine(sizes.patient, PATIENT_WORK)
        if not self.study.levels:
            return refinement.refine(sizes.patient if self.may_shock else sizes.stress, CHEAP_WORK)
        if self._is_settled() or (self._is_on_floor() and refinement.n >= sizes.stress):
            return False
        if self.is_sole or not self._falls():
            return refinement.refine(sizes.top, 2 * refinement.bench.patience)
        return refinement.refine(
            sizes.patient, PATIENT_WORK if self._errors()[-1] > 0.05 else PATIENT_WORK / 2
        )

    def _errors(self) -> list[float]:
        """Mean magnitudes, since a jump in a slightly different place would swamp a root mean square."""
        return [max(float(abs(e).mean()) for e in level.errors.values()) for level in self.study.levels]

    def _remainder(self) -> float:
        """What would be left of the error if it went on falling as it does, by Aitken's rule. That suits errors
        which move with the grid, as those at a jump or a corner do."""
        errors = self._errors()[-3:]
        if len(errors) < 3 or not errors[0] > errors[1] > 1.15 * errors[2]:
            return errors[-1]
        before, now = -np.diff(errors)
        return max(errors[-1] - now**2 / (before - now), 0) if before > now else 0.0

    def _falls(self) -> bool:
        return self._remainder() < 0.4 * self._errors()[-1] < 0.2

    def _is_settled(self) -> bool:
        """Whether the error, or its limit, is as small as the reference can tell."""
        study, errors = self.study, self._errors()
        tolerance = max(TOLERANCE, *study.blurs.values())
        if len(errors) < 3 or errors[-1] < tolerance:
            return len(errors) > 2
        is_near = errors[-1] < tolerance + 0.02 and self._remainder() < tolerance / 2
        return is_near or all(limit.bound < tolerance for limit in study.limits().values())

    @property
    def _may_have_floor(self) -> bool:
        study = self.study
        return study.may_have_floor or (len(study.levels) > 1 and not study.step_shrinks)

    def _is_on_floor(self) -> bool:
        is_stalled = not (self._falls() or self._is_settled())
        return is_stalled and self._may_have_floor and self._errors()[-1] < LOW_FLOOR

    def _weak_faults(self) -> list[Finding]:
        problem, outputs = self.problem, self.refinement.outputs
        if not self.may_shock:
            return self._drifts()
        waves = [Characteristics(problem, axis) for axis in problem.axes]
        fans = [finding for one in waves if one.may_break for finding in expansion_shocks(one, outputs)]
        return self._drifts() or balance.imbalances(problem, outputs) or fans

    def _departure(self) -> list[Finding]:
        study = self.study
        for field, limit in study.limits().items() if len(study.levels) > 3 else ():
            changes = np.diff([level.errors[field] for level in study.levels[-3:]], axis=0)
            size, doubt, before, now = (
                abs(e).mean() for e in (limit.best, limit.best - limit.earlier, *changes)
            )
            # On grids too coarse to hold the solution, runs agree with each other by all missing it.
            is_settling = now < 0.7 * before + 1e-6 * size
            least = HIGH_FLOOR if self._may_have_floor else TOLERANCE
            least = max(least, 2 * study.blurs[field], 6 * doubt, 3 * now)
            if (
                is_settling
                and size > least
                and study.limits(1)[field].size > least
                and not self._is_rounding(size)
            ):
                message = f"on the problem as written {field} converges to something {size:.1%} away from the solution"
                # The start is not compared, and neither a jump nor a late fault suits a fit over the whole case.
                onset = timing.onset(study, field)
                causes = [] if onset or self.may_shock else diagnose(study).causes
                return [*[c for c in causes if c.kind != "initial"], Finding("equation", message + onset)]
        return []

    def _is_rounding(self, size: float) -> bool:
        """Whether output times that are off by half a step for each frame could explain an error."""
        study = self.study
        if study.times is None or not may_round(study.times, study.last.output.step):
            return False
        change_per_frame = max(
            abs(np.diff(v, axis=0)).mean() / study.scales[f] for f, v in study.expected.items()
        )
        return bool(size < change_per_frame * len(study.times) / study.steps_per_frame)

    def _drifts(self) -> list[Finding]:
        """Not of squares, which numerical diffusion drains on any coarse grid."""
        findings, outputs = [], self.refinement.outputs[-3:]
        for invariant in self.invariants:
            drifts = [invariant.largest_drift(self.problem, output) for output in outputs]
            is_lasting = drifts[-1] > max(LEAST_DRIFT, 0.9 * drifts[1], 0.8 * drifts[0])
            is_refined = (
                self.refinement.n >= self.refinement.sizes.stress and outputs[1].step > 1.2 * outputs[2].step
            )
            if invariant.power == 1 and is_lasting and is_refined and drifts[-1] < 1.2 * drifts[1]:
                message = (
                    f"the equation conserves {invariant}, but it drifts by {drifts[-1]:.2%} however fine the "
                    "grid; write the scheme in flux form"
                )
                findings.append(Finding("invariant", message))
        return findings

    def _with_remarks(self, passed: Verdict) -> Verdict:
        output, notes, tested = self.refinement.outputs[-1], self.refinement.notes(), []
        if self.study.levels:
            error = f"the error is {self.study.last.error:.1e} at n = {output.n}"
            blur = max(self.study.blurs.values())
            rough = f", and that of solve at most {blur:.0e}" if blur > TOLERANCE else ""
            tested.append(f"the problem as written, against solve: {error}{rough}")
            if self.is_sole:
                orders = rates.observed([level.error for level in self.study.levels], 1e-4)[0]
                order = round(rates.typical(orders), 2) + 0.0 if orders else None
                message = f"the solver converges on the problem as written; {error}"
                passed = replace(passed, message=message, order=order)
        if self.may_shock and self.refinement.n >= self.refinement.sizes.stress:
            tested.append("the weak form of the conservation law, on the problem as written")
        for invariant in self.invariants:
            drift = invariant.largest_drift(self.problem, output)
            notes.append(
                f"{invariant}, which the equation conserves, drifts by {drift:.1e} at n = {output.n}"
            )
        return passed._having(notes=notes, tested=tested)
