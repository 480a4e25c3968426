"""From differences between runs to estimates of the error.

Write u(g, p) for the run on grid g at pace p, and G for a grid that is finer everywhere. The
difference u(G, p) - u(g, p) measures the error in space, and u(g, p) - u(g, 2p) the error in time.
Each is multiplied by a factor that is small only when fast convergence has been seen.
"""

import numpy as np

from pdesmith.solving.approximation import Approximation, Task
from pdesmith.solving.comparison import difference
from pdesmith.solving.request import Array

ROUNDING = 2e-15


class SpaceEstimate:
    """Follows one sequence of grids. Estimates are for each field."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.gaps: list[Array] = []
        features = [task.features[axis] for axis in task.system.axes]
        self.is_erratic = any(found.rough for found in features)
        self.is_smooth = not any(found.rough or found.singular for found in features)

    def errors(self, fine: Approximation, coarse: Approximation) -> Array:
        gap, tiny = difference(self.task, fine, coarse), 1e-300
        tail, tail_before = (sum((t.max(axis=1) for t in run.tails), 0 * gap) for run in (fine, coarse))
        # Two measures of how much of the error is left after a refinement. A first gap has no history.
        of_gaps = gap / (self.gaps[-1] + tiny) if self.gaps else np.ones_like(gap)
        of_tails = np.where(tail > gap / 1000, tail / (tail_before + tiny), 0)
        ratio = np.minimum(np.maximum(of_gaps, of_tails), 0.95)
        is_spectral = bool(fine.tails) and self.is_smooth and (ratio < 0.15)
        # If each gap is `ratio` times the last, those still to come add up to ratio/(1 - ratio) of it.
        errors = gap * np.maximum(np.where(is_spectral, 1.2, 5 if fine.tails else 3), 2 * ratio / (1 - ratio))
        if self.gaps and (self.is_erratic or not fine.tails):
            # A jump that no grid line follows converges in fits and starts, so one small gap may be luck.
            trend = np.minimum(self.gaps[-1] / (self.gaps[-2] + tiny), 0.5) if self.gaps[1:] else 0.5
            errors = np.maximum(errors, 3 * trend * self.gaps[-1])
        if self.task.request.norm == "max":
            errors = np.maximum(errors, 2 * tail)
        self.gaps.append(gap)
        return np.asarray(errors + ROUNDING * fine.magnitudes * np.sqrt(1 + fine.steps))

    def retract(self) -> None:
        """Forget the last gap, because the same two grids are to be compared again."""
        self.gaps.pop()


class TimeEstimate:
    def __init__(self, task: Task) -> None:
        self.task = task
        self._earlier: tuple[float, Array] | None = None

    def errors(self, run: Approximation, halved: Approximation, pace: float) -> Array:
        """At order q the error is 1/(1 - 2^-q) of the gap: twice it at first order, and 8/7 at third."""
        gap, factor = difference(self.task, run, halved), np.array(2.5)
        if self._earlier and pace > self._earlier[0]:
            factor = np.where(gap * (pace / self._earlier[0]) ** 3 < self._earlier[1], 1.3, factor)
        self._earlier = pace, gap
        return np.asarray(factor * gap)
