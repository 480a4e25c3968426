"""Where the error on the problem as written is heading.

Errors are mean magnitudes, since a jump in a slightly different place would swamp a root mean square.
"""

import numpy as np

from pdesmith.verification.rounding import may_round
from pdesmith.verification.study import Study

TOLERANCE = 0.001
LOW_FLOOR, HIGH_FLOOR = 0.004, 0.02
"""Where a tolerance or a fixed step may be what holds the error up, it passes below the first and fails above
the second."""
_CAUTION = 4
"""About how far the estimates of `solve` lie above its true errors."""
_NEAR = 0.02
"""How far a limit may be extrapolated."""


class Trend:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.errors = [
            max(float(abs(e).mean()) for e in level.errors.values()) for level in study.levels[-3:]
        ]
        self.error = self.errors[-1]
        self.blur = max(study.blurs.values())
        self.may_have_floor = study.may_have_floor or (len(study.levels) > 1 and not study.step_shrinks)

    @property
    def falls(self) -> bool:
        if len(self.errors) == 2:  # all that the work allows, as in a solid
            return self.error < min(self.errors[0] / 1.7, 0.1)
        return self._remainder() < 0.4 * self.error and self.error < 0.5

    @property
    def is_settled(self) -> bool:
        """Whether the error, or its limit, is as small as the reference can tell."""
        tolerance = max(TOLERANCE, self.blur / _CAUTION)
        return len(self.errors) > 2 and (
            self.error < tolerance
            or (self.error < tolerance + _NEAR and self._remainder() < tolerance / 2)
            or all(limit.bound < tolerance for limit in self.study.limits().values())
        )

    @property
    def is_on_floor(self) -> bool:
        return self.may_have_floor and self.error < LOW_FLOOR and not (self.falls or self.is_settled)

    def departure(self) -> tuple[str, float] | None:
        """A field that clearly converges to something else, and how far away that is."""
        study = self.study
        for field, limit in study.limits().items() if len(study.levels) > 3 else ():
            changes = np.diff([level.errors[field] for level in study.levels[-3:]], axis=0)
            size, doubt, before, now = (
                abs(e).mean() for e in (limit.best, limit.best - limit.earlier, *changes)
            )
            # On grids too coarse to hold the solution, runs agree with each other by all missing it.
            is_settling = now < 0.7 * before + 1e-6 * size
            least = max(
                HIGH_FLOOR if self.may_have_floor else TOLERANCE, 2 * study.blurs[field], 6 * doubt, 3 * now
            )
            if is_settling and min(size, study.limits(1)[field].size) > least and not self._is_rounding(size):
                return field, float(size)
        return None

    def _remainder(self) -> float:
        """What would be left if the error went on falling as it does, by Aitken's rule. That suits errors
        which move with the grid, as those at a jump or a corner do."""
        errors = self.errors
        if len(errors) < 3 or not errors[0] > errors[1] > 1.15 * errors[2]:
            return self.error
        before, now = -np.diff(errors)
        return float(max(self.error - now**2 / (before - now), 0)) if before > now else 0.0

    def _is_rounding(self, size: float) -> bool:
        """Whether output times that are off by half a step for each frame could explain an error."""
        study = self.study
        if study.times is None or not may_round(study.times, study.last.output.step):
            return False
        change_per_frame = max(
            abs(np.diff(v, axis=0)).mean() / study.scales[f] for f, v in study.expected.items()
        )
        return bool(size < change_per_frame * len(study.times) / study.steps_per_frame)
