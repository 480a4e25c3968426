"""The problem as written: its own data and its whole span of time, which may be rough and unresolved.

So this can only overturn a pass, and only on clear evidence.
"""

from dataclasses import replace

import numpy as np

from pdesmith.verification import trials
from pdesmith.verification.cases import FRAMES
from pdesmith.verification.diagnosis import balance, diagnose
from pdesmith.verification.diagnosis.invariants import LEAST_DRIFT, invariants_of
from pdesmith.verification.reference import ReferenceSolution
from pdesmith.verification.refinement import CHEAP_WORK, PATIENT_WORK, Refinement
from pdesmith.verification.rounding import may_round
from pdesmith.verification.verdict import Finding, Verdict
from pdesmith.verification.waves import Waves
from pdesmith.verification.work import work_of


class AsWrittenCheck:
    def __init__(self, earlier: Refinement, reference: ReferenceSolution | None, waves: Waves) -> None:
        """`earlier` holds the runs that the solver has passed."""
        problem = self.problem = waves.problem
        self.may_shock = balance.is_conservation_law(problem)
        trial = trials.as_written(problem, reference, balance.FRAMES if self.may_shock else FRAMES)
        first = 8 if len(problem.axes) > 2 else 16
        stretch = 1.0
        if trial.inputs.times is not None and earlier.trial.inputs.times is not None:
            stretch = np.ptp(trial.inputs.times) / np.ptp(earlier.trial.inputs.times)
        alike = [output for output in earlier.outputs if output.n >= first]
        self._first_work = stretch * work_of(alike[0], earlier.trial.inputs)
        seconds = stretch * min(output.seconds for output in alike)
        self.refinement = Refinement(earlier.solver, trial, earlier.deadline, earlier.runs, first, seconds)
        self.study, self.invariants = self.refinement.study, list(invariants_of(trial, waves))

    def amend(self, passed: Verdict, most_work: float) -> Verdict:
        """`most_work` bounds the first run, which a long span of time can make dear on any grid."""
        if self._first_work > most_work:
            note = "the problem as written is not run: its coarsest grid needs a larger --max-seconds"
            return replace(passed, notes=(*passed.notes, note))
        refinement = self.refinement
        findings: list[Finding] = []
        while not findings and self._refine():
            if not refinement.crashes and len(refinement.outputs) > 3 and not self._is_early():
                findings = [*(self._drifts() or self._imbalances()), *self._departure()]
        if refinement.crashes and refinement.is_out_of_time:
            message = (
                f"on the problem as written the solver {refinement.crashes[-1][1]} at n = {refinement.n}"
            )
            return replace(passed, status="inconclusive", message=f"{message}, and no time is left for more")
        if refinement.is_out_of_time:
            message = "the solver passes on smooth data, but --max-seconds ran out on the problem as written"
            return replace(passed, status="inconclusive", message=message)
        if findings := findings or ([] if refinement.has_outgrown_limits else refinement.findings()):
            message = "the solver passes on smooth data, but not on the problem as written"
            return replace(passed, status="failed", message=message, findings=tuple(findings))
        return replace(passed, notes=(*passed.notes, *self._notes()))

    def _is_early(self) -> bool:
        times = self.study.times
        is_long_step = times is not None and self.refinement.outputs[-1].step > 0.45 * (times[1] - times[0])
        return is_long_step or self.refinement.n < self.refinement.sizes.convincing

    def _refine(self) -> bool:
        refinement, levels = self.refinement, self.study.levels
        if refinement.crashes or not refinement.outputs:
            return refinement.refine(refinement.sizes.patient)
        tolerance = min(refinement.trial.tolerances.values())
        if len(levels) > 1 and all(limit.bound < tolerance for limit in self.study.limits().values()):
            return False
        is_stalled = len(levels) > 1 and levels[-1].error > 0.6 * levels[-2].error
        if (
            len(refinement.outputs) < 3
            or is_stalled
            or (self.may_shock and refinement.n < refinement.sizes.stress)
        ):
            return refinement.refine(refinement.sizes.patient, PATIENT_WORK)
        return refinement.refine(
            refinement.sizes.patient if self.may_shock else refinement.sizes.stress, CHEAP_WORK
        )

    def _departure(self) -> list[Finding]:
        study = self.study
        for field, limit in study.limits().items() if len(study.levels) > 3 else ():
            changes = np.diff([level.errors[field] for level in study.levels[-3:]], axis=0)
            # Mean magnitudes, since a jump in a slightly different place would swamp a root mean square.
            size, doubt, before, now = (
                abs(e).mean() for e in (limit.best, limit.best - limit.earlier, *changes)
            )
            # On grids too coarse to hold the solution, runs agree with each other by all missing it.
            is_settling = now < 0.7 * before + 1e-6 * size
            least = max(0.005 if study.step_shrinks else 0.05, 10 * study.blurs[field], 8 * doubt, 3 * now)
            if (
                is_settling
                and size > least
                and study.limits(1)[field].size > least
                and not self._is_rounding(size)
            ):
                message = (
                    f"on the problem as written {field} converges to something {size:.1%} away from the "
                    "solution; look for what the solver does only for such data or at later times"
                )
                causes = [
                    cause for cause in diagnose(study).causes if cause.kind != "initial"
                ]  # not compared
                return [*causes, Finding("equation", message)]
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

    def _imbalances(self) -> list[Finding]:
        is_refined = self.may_shock and self.refinement.n >= self.refinement.sizes.stress
        return balance.imbalances(self.problem, self.refinement.outputs) if is_refined else []

    def _notes(self) -> list[str]:
        output, notes = self.refinement.outputs[-1], self.refinement.notes()
        if self.study.levels:
            notes.append(
                f"on the problem as written, the error is {self.study.last.error:.1e} at n = {output.n}"
            )
        for invariant in self.invariants:
            drift = invariant.largest_drift(self.problem, output)
            notes.append(
                f"{invariant}, which the equation conserves, drifts by {drift:.1e} at n = {output.n}"
            )
        return notes
