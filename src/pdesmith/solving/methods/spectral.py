"""Grids of one series along each axis, as the Fourier and Chebyshev methods share them."""

from collections.abc import Iterator

import numpy as np

from pdesmith.solving.approximation import Approximation, Grid, Task
from pdesmith.solving.grids.axis import CollocationAxis
from pdesmith.solving.grids.periodic import PeriodicAxis, fast_size
from pdesmith.solving.grids.pieces import PiecewiseAxis
from pdesmith.solving.request import Unsuitable


class SpectralGrids:
    largest: int
    """The most unknowns along one axis."""

    def __init__(self, task: Task) -> None:
        self.task = task
        for name in task.system.axes:
            if (task.features[name].breaks or task.features[name].rough) and task.request.method is None:
                raise Unsuitable(f"the data has a jump or a kink along {name}")

    def first_grid(self) -> Grid:
        return tuple(self._first_axis(index) for index in range(len(self.task.system.axes)))

    def next_grid(self, run: Approximation) -> tuple[Grid, bool]:
        """Every axis grows, so that none goes unchecked, but those with the most detail grow most."""
        excesses = [excess.max() for excess in run.excess(self.task.request)]
        worst = max(excesses, default=0.0)
        growths = [2 if e > 1e3 and len(excesses) < 3 else 1.5 if e > 0.02 else 1.2 for e in excesses]
        # An axis that is resolved can wait while another is far from it.
        growths = [
            1 if e < 1e-3 and worst > 1e3 else growth for e, growth in zip(excesses, growths, strict=True)
        ]
        grid = tuple(
            self._axis(i, a.size * g) for i, (a, g) in enumerate(zip(run.grid, growths, strict=True))
        )
        return grid, 1 not in growths

    def _first_axis(self, index: int) -> CollocationAxis:
        features = self.task.features[self.task.system.axes[index]]
        return next(
            a for a in self._ladder(index) if not features.missed_by(a.spacing(features.places)).any()
        )

    def _ladder(self, index: int) -> Iterator[PeriodicAxis | PiecewiseAxis]:
        size = (16 if len(self.task.system.axes) < 3 else 10) + self.task.system.orders[index].max() // 3 * 2
        while True:
            yield self._axis(index, size)
            size *= 1.25

    def _axis(self, index: int, size: float) -> PeriodicAxis | PiecewiseAxis:
        system = self.task.system
        if size > self.largest:
            raise Unsuitable(
                f"one series along {system.axes[index]} would need more than {self.largest} terms"
            )
        if system.axes[index] in system.problem.periodic:
            return PeriodicAxis(system.ranges[index][0], float(system.lengths[index]), fast_size(size))
        return PiecewiseAxis(np.array(system.ranges[index]), 2 * int(np.ceil(size / 2)))
