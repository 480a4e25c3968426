"""What the runs so far say about the limit of a solver's error."""

from enum import Enum, auto

from pdesmith.verification.diagnosis import diagnose, sides, spurious, timing
from pdesmith.verification.study import Study

FLOOR = 2e-5
"""An error below this, relative to the solution's variation, is put down to rounding and tolerances."""
PRESSURE_FLOOR = 5e-3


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
    if spurious.of_output(study):
        return Reading.WRONG
    (limits, lag), tolerances = study.calm_limits(), study.trial.tolerances
    is_small = all(limit.bound + study.blurs[field] <= tolerances[field] for field, limit in limits.items())
    is_convincing = study.last.output.n >= convincing and len(study.levels) > 3
    if is_convincing and _is_off_target(study, is_small, study.last.output.n > convincing):
        return Reading.WRONG if study.step_shrinks and study.grid_grows else Reading.STALLED
    has_stalled = not _peak_falls(study) or bool(timing.wrong_labels(study))
    if has_stalled or not is_small or lag > timing.PUNCTUAL:
        return Reading.STALLED if has_stalled and is_convincing else Reading.UNCLEAR
    if not is_convincing and _off_target(study, 0):
        return Reading.UNCLEAR
    # A side may have so little hold on the solution that its fault hardly shows in the mean.
    return Reading.STALLED if sides.wrong_sides(study) else Reading.RIGHT


def bound(study: Study) -> float:
    limits = study.calm_limits()[0]
    return max(limit.bound for field, limit in limits.items() if field not in study.problem.constraints)


def _is_off_target(study: Study, is_small: bool, is_fine: bool) -> bool:
    """Two estimates can agree by chance, so it takes three, or two that agree closely on a known fault.
    An error within the tolerance counts only if it is a known fault."""
    now = _off_target(study, 0)
    if now & _off_target(study, 1):
        return not is_small or bool(diagnose(study).causes)
    limits = study.calm_limits()[0]
    is_close = any(limits[field].size > 8 * limits[field].doubt for field in now)
    return is_close and is_fine and not is_small and bool(diagnose(study).causes)


def _off_target(study: Study, back: int) -> set[str]:
    """The fields whose error clearly tends to something other than zero."""
    return {
        field
        for field, limit in study.calm_limits(back)[0].items()
        if limit.exceeds(
            max(PRESSURE_FLOOR if field in study.problem.constraints else FLOOR, 3 * study.blurs[field])
        )
    }


def _peak_falls(study: Study) -> bool:
    """The largest error at any node shows a fault too local for the mean to see."""
    peaks = [level.peak for level in study.levels]
    return peaks[-1] < max(0.7 * peaks[-3], 8 * min(study.trial.tolerances.values()))
