"""The problem as written: its own data and its whole span of time, which may be rough and unresolved.

So this can only overturn a pass, and only on clear evidence.
"""

from dataclasses import replace

import numpy as np

from pdesmith.verification.diagnosis import diagnose
from pdesmith.verification.diagnosis.invariants import LEAST_DRIFT, Invariant, invariants_of
from pdesmith.verification.ladder import CHEAP_SECONDS, PATIENT_SECONDS, Ladder
from pdesmith.verification.study import Study
from pdesmith.verification.trials import Trial
from pdesmith.verification.verdict import Finding, Verdict
from pdesmith.verification.waves import Waves


def rehearse(passed: Verdict, earlier: Ladder, trial: Trial, waves: Waves) -> tuple[Verdict, Ladder]:
    """The verdict in the end, and the ladder that it rests on."""
    first = 8 if len(trial.problem.axes) > 2 else 16
    ladder = Ladder(
        earlier.solver, trial, earlier.deadline, earlier.runs, first, _guess(earlier, trial, first)
    )
    invariants = list(invariants_of(trial, waves))
    findings: list[Finding] = []
    while not findings and _climb(ladder, invariants):
        if not ladder.crashes:
            findings = [*_drifts(ladder, invariants), *_departure(ladder)]
    if ladder.crashes and not ladder.outputs and ladder.is_out_of_time:
        crash = ladder.crashes[-1][1]
        message = f"on the problem as written the solver {crash}, and no time is left for finer grids"
        return replace(passed, status="inconclusive", message=message), earlier
    if findings := findings or ladder.findings():
        message = "the solver passes on smooth data, but not on the problem as written"
        return replace(passed, status="failed", message=message, findings=tuple(findings)), ladder
    return replace(passed, notes=(*passed.notes, *_notes(ladder, invariants))), earlier


def _guess(earlier: Ladder, trial: Trial, n: int) -> float:
    """The cost of a run, from that of the same grid over a shorter time."""
    cost = min(output.seconds for output in earlier.outputs if output.n >= n)
    before, now = earlier.trial.inputs.times, trial.inputs.times
    return cost if before is None or now is None else float(cost * np.ptp(now) / np.ptp(before))


def _climb(ladder: Ladder, invariants: list[Invariant]) -> bool:
    rungs, study = ladder.rungs, ladder.study
    if ladder.crashes or not ladder.outputs:
        return ladder.climb(rungs.patient)
    if len(study.levels) > 1 and _bound(study) < min(ladder.trial.tolerances.values()):
        return False
    if len(ladder.outputs) < 3:
        return ladder.climb(rungs.patient, PATIENT_SECONDS)
    errors = [level.error for level in study.levels[-2:]]
    is_stalled = len(errors) > 1 and errors[1] > 0.6 * errors[0]
    drifts = any(
        limit.exceeds(LEAST_DRIFT) for limit in (i.limit(study.problem, ladder.outputs) for i in invariants)
    )
    if is_stalled or drifts:
        return ladder.climb(rungs.patient, PATIENT_SECONDS)
    return ladder.climb(rungs.stress, CHEAP_SECONDS)


def _bound(study: Study) -> float:
    return max(limit.bound for limit in study.limits().values())


def _departure(ladder: Ladder) -> list[Finding]:
    study = ladder.study
    if len(study.levels) < 4 or study.steps_by_frames or ladder.n < ladder.rungs.convincing:
        return []
    for field, limit in study.limits().items():
        errors = [level.errors[field] for level in study.levels[-3:]]
        # Mean magnitudes, since a jump in a slightly different place would swamp a root mean square.
        size, doubt, before, now = (
            abs(part).mean() for part in (limit.best, limit.best - limit.earlier, *np.diff(errors, axis=0))
        )
        # On grids too coarse to hold the solution, runs agree with each other by all missing it.
        is_settling = now < 0.7 * before + 1e-6 * size
        least = max(0.005 if study.step_shrinks else 0.05, 10 * study.blurs[field])
        if is_settling and size > max(least, 8 * doubt, 3 * now) and study.limits(1)[field].size > least:
            message = (
                f"on the problem as written {field} converges to something {size:.1%} away from the "
                "solution; look for what the solver does only for such data or at later times"
            )
            return [*diagnose(study).causes, Finding("equation", message)]
    return []


def _drifts(ladder: Ladder, invariants: list[Invariant]) -> list[Finding]:
    problem, outputs = ladder.trial.problem, ladder.outputs
    if len(outputs) < 4 or ladder.n < ladder.rungs.stress or not outputs[-2].step > 1.2 * outputs[-1].step:
        return []
    findings = []
    for invariant in invariants:
        limits = [invariant.limit(problem, runs) for runs in (outputs, outputs[:-1])]
        sizes = [
            abs(invariant.drift(problem, o.fields[invariant.field], o.nodes)).max() for o in outputs[-2:]
        ]
        # Numerical diffusion drains a square integral on any coarse grid; the comparison judges that.
        if (
            invariant.power == 1
            and sizes[1] > 0.9 * sizes[0]
            and all(limit.exceeds(LEAST_DRIFT) for limit in limits)
        ):
            message = (
                f"the equation conserves {invariant}, but it drifts by {sizes[1]:.2%} however fine the grid"
            )
            findings.append(Finding("invariant", f"{message}; write the scheme in flux form"))
    return findings


def _notes(ladder: Ladder, invariants: list[Invariant]) -> list[str]:
    if not ladder.outputs:
        return ["no time was left to run the problem as written"]
    output, notes = ladder.outputs[-1], []
    if ladder.study.levels:
        notes.append(
            f"on the problem as written, the error is {ladder.study.last.error:.1e} at n = {output.n}"
        )
    for invariant in invariants:
        drift = abs(invariant.drift(ladder.trial.problem, output.fields[invariant.field], output.nodes)).max()
        notes.append(f"{invariant}, which the equation conserves, drifts by {drift:.1e} at n = {output.n}")
    return notes
