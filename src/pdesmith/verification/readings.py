"""What the runs so far say about the limit of a solver's error."""

from enum import Enum, auto

from pdesmith.numerics.extrapolation import Limit, rms
from pdesmith.verification.diagnosis import diagnose, equation, sides, spurious, timing
from pdesmith.verification.study import Study

FLOOR = 2e-5
"""An error below this, relative to the solution's variation, is put down to rounding and tolerances."""
PRESSURE_FLOOR = 5e-3
LEEWAY = 0.006


class Reading(Enum):
    UNCLEAR = auto()
    RIGHT = auto()
    WRONG = auto()
    STALLED = auto()
    """The error has stopped falling, perhaps only until the solver's step or grid starts to follow n."""


def read(study: Study, convincing: int) -> Reading:
    """Errors on grids coarser than `convincing` are not held against a solver."""
    if len(study.levels) < 3:
        return Reading.UNCLEAR
    if spurious.of_output(study):  # unless its step is still longer than the whole case
        return Reading.STALLED
    outlooks, is_small = study.outlooks(), _is_small(study)
    is_convincing = study.last.output.n >= convincing and len(study.levels) > 3
    if is_convincing and _is_off_target(study, is_small):
        is_sure = study.step_shrinks and study.grid_grows and not is_small
        return Reading.WRONG if is_sure else Reading.STALLED
    if not _peak_falls(study) or timing.wrong_labels(study):
        return Reading.STALLED if is_convincing else Reading.UNCLEAR
    lag = max(o.lag for field, o in outlooks.items() if field not in study.problem.constraints)
    is_punctual = lag <= timing.PUNCTUAL and study.last.lateness < 10 * timing.PUNCTUAL
    if not (is_small and is_punctual):
        return Reading.UNCLEAR
    if _off_target(study, 0) and (not is_convincing or diagnose(study).causes):
        return Reading.UNCLEAR
    # A side may have so little hold on the solution that its fault hardly shows in the mean.
    return Reading.STALLED if sides.wrong_sides(study) else Reading.RIGHT


def bound(study: Study) -> float:
    return max(
        o.calm.bound for field, o in study.outlooks().items() if field not in study.problem.constraints
    )


def _is_small(study: Study) -> bool:
    """The tolerances rest on a cautious guess at how far a wrong coefficient would move the solution. So a
    limit that is known less well will still do, if the equations are seen directly to hold."""
    tolerances = study.trial.tolerances
    bounds = {field: outlook.calm.bound + study.blurs[field] for field, outlook in study.outlooks().items()}
    if all(bound <= tolerances[field] for field, bound in bounds.items()):
        return True
    is_near = all(bound <= min(5 * tolerances[field], 1e-3) for field, bound in bounds.items())
    return (
        is_near and not _off_target(study, 0) and all(part.bound < LEEWAY for part in equation.leeway(study))
    )


def _is_off_target(study: Study, is_small: bool) -> bool:
    """Two estimates can agree by chance, so it takes three; or two that agree closely on a known fault while
    the error is seen to level off. An error within the tolerance counts only if it is a known fault."""
    now, before = _off_target(study, 0), _off_target(study, 1)
    if any(rms(now[f].best - before[f].best) < now[f].size / 3 for f in now.keys() & before.keys()):
        return not is_small or bool(diagnose(study).causes)
    levels_off = study.last.error > 0.56 * study.levels[-2].error and study.steps_per_frame >= 8
    is_close = any(limit.size > 8 * limit.doubt for limit in now.values())
    return is_close and levels_off and not is_small and bool(diagnose(study).causes)


def _off_target(study: Study, back: int) -> dict[str, Limit]:
    """The fields whose error clearly tends to something other than zero."""
    floors = dict.fromkeys(study.problem.constraints, PRESSURE_FLOOR)
    return {
        field: outlook.calm
        for field, outlook in study.outlooks(back).items()
        if outlook.calm.exceeds(max(floors.get(field, FLOOR), 3 * study.blurs[field]))
    }


def _peak_falls(study: Study) -> bool:
    """The largest error at any node shows a fault too local for the mean to see."""
    peaks = [level.peak for level in study.levels]
    return peaks[-1] < max(0.7 * peaks[-3], 8 * min(study.trial.tolerances.values()))
