"""The problem as written: its own data and its whole span of time, which may be rough and unresolved.

So this can only overturn a pass, and only on clear evidence.
"""

from dataclasses import replace

import numpy as np

from pdesmith.verification import trials
from pdesmith.verification.cases import FRAMES
from pdesmith.verification.diagnosis import balance, diagnose
from pdesmith.verification.diagnosis.invariants import LEAST_DRIFT, invariants_of
from pdesmith.verification.ladder import CHEAP_SECONDS, PATIENT_SECONDS, Ladder
from pdesmith.verification.reference import Reference
from pdesmith.verification.rounding import may_round
from pdesmith.verification.verdict import Finding, Verdict
from pdesmith.verification.waves import Waves


class Rehearsal:
    def __init__(self, earlier: Ladder, reference: Reference | None, waves: Waves) -> None:
        """`earlier` holds the runs that the solver has passed."""
        problem = self.problem = waves.problem
        self.may_shock = balance.is_conservation_law(problem)
        trial = trials.as_written(problem, reference, balance.FRAMES if self.may_shock else FRAMES)
        first = 8 if len(problem.axes) > 2 else 16
        cost = min(output.seconds for output in earlier.outputs if output.n >= first)
        if trial.inputs.times is not None and earlier.trial.inputs.times is not None:
            cost *= np.ptp(trial.inputs.times) / np.ptp(earlier.trial.inputs.times)
        self.ladder = Ladder(earlier.solver, trial, earlier.deadline, earlier.runs, first, cost)
        self.study, self.invariants = self.ladder.study, list(invariants_of(trial, waves))

    def amend(self, passed: Verdict) -> Verdict:
        ladder = self.ladder
        findings: list[Finding] = []
        while not findings and self._climb():
            if not ladder.crashes and len(ladder.outputs) > 3 and not self._is_early():
                findings = [*(self._drifts() or self._imbalances()), *self._departure()]
        if ladder.crashes and ladder.is_out_of_time:
            message = f"on the problem as written the solver {ladder.crashes[-1][1]} at n = {ladder.n}"
            return replace(passed, status="inconclusive", message=f"{message}, and no time is left for more")
        if findings := findings or ([] if ladder.has_outgrown_limits else ladder.findings()):
            message = "the solver passes on smooth data, but not on the problem as written"
            return replace(passed, status="failed", message=message, findings=tuple(findings))
        return replace(passed, notes=(*passed.notes, *self._notes()))

    def _is_early(self) -> bool:
        times = self.study.times
        is_long_step = times is not None and self.ladder.outputs[-1].step > 0.45 * (times[1] - times[0])
        return is_long_step or self.ladder.n < self.ladder.rungs.convincing

    def _climb(self) -> bool:
        ladder, levels = self.ladder, self.study.levels
        if ladder.crashes or not ladder.outputs:
            return ladder.climb(ladder.rungs.patient)
        tolerance = min(ladder.trial.tolerances.values())
        if len(levels) > 1 and all(limit.bound < tolerance for limit in self.study.limits().values()):
            return False
        is_stalled = len(levels) > 1 and levels[-1].error > 0.6 * levels[-2].error
        if len(ladder.outputs) < 3 or is_stalled or (self.may_shock and ladder.n < ladder.rungs.stress):
            return ladder.climb(ladder.rungs.patient, PATIENT_SECONDS)
        return ladder.climb(ladder.rungs.patient if self.may_shock else ladder.rungs.stress, CHEAP_SECONDS)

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
        pace = max(abs(np.diff(v, axis=0)).mean() / study.scales[f] for f, v in study.expected.items())
        return bool(size < pace * len(study.times) / study.steps_per_frame)

    def _drifts(self) -> list[Finding]:
        """Not of squares, which numerical diffusion drains on any coarse grid."""
        findings, outputs = [], self.ladder.outputs[-3:]
        for invariant in self.invariants:
            drifts = [invariant.largest_drift(self.problem, output) for output in outputs]
            is_lasting = drifts[-1] > max(LEAST_DRIFT, 0.9 * drifts[1], 0.8 * drifts[0])
            is_refined = self.ladder.n >= self.ladder.rungs.stress and outputs[1].step > 1.2 * outputs[2].step
            if invariant.power == 1 and is_lasting and is_refined and drifts[-1] < 1.2 * drifts[1]:
                message = (
                    f"the equation conserves {invariant}, but it drifts by {drifts[-1]:.2%} however fine the "
                    "grid; write the scheme in flux form"
                )
                findings.append(Finding("invariant", message))
        return findings

    def _imbalances(self) -> list[Finding]:
        is_refined = self.may_shock and self.ladder.n >= self.ladder.rungs.stress
        return balance.imbalances(self.problem, self.ladder.outputs) if is_refined else []

    def _notes(self) -> list[str]:
        if not self.ladder.outputs:
            return ["no time was left to run the problem as written"]
        output, notes = self.ladder.outputs[-1], []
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
