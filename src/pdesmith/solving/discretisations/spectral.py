"""Grids of one series along each axis, as the Fourier and Chebyshev methods share them."""

import math
from collections.abc import Iterator

from pdesmith.solving.discretisations.grids.axis import CollocationAxis, open_mesh
from pdesmith.solving.discretisations.grids.periodic import PeriodicAxis, fast_size
from pdesmith.solving.discretisations.grids.pieces import PiecewiseAxis, one_piece
from pdesmith.solving.discretisations.grids.refinement import GridDiscretisation
from pdesmith.solving.discretisations.grids.runs import Grid, GridRun
from pdesmith.solving.stops import OutOfScope, Unsuitable
from pdesmith.solving.task import Task


class SpectralGrids(GridDiscretisation):
    def __init__(self, task: Task, largest: int) -> None:
        """`largest` is the most unknowns along an axis before another method is likely to do better."""
        self.task, self.largest = task, largest
        if task.request.method:
            self.largest *= 4
        elif task.system.may_shock:
            self.largest = min(largest, 512 if len(task.system.axes) == 1 else 128)
        elif task.system.pressures:
            self.largest = 48
        self.convective = [False] * len(task.system.axes)
        for name in task.system.axes:
            if (task.features[name].breaks or task.features[name].rough) and task.request.method is None:
                raise OutOfScope(f"the data has a jump or a kink along {name}")

    def first_grid(self) -> Grid:
        """It sees every feature, and roughly resolves the initial state: a coarser one tells nothing."""
        system = self.task.system
        grid = tuple(self._first_axis(index) for index in range(len(system.axes)))
        if len(grid) > 1 and any(isinstance(a, PiecewiseAxis) and a.size > self.largest / 2 for a in grid):
            raise Unsuitable(
                "the data have a feature so narrow that one series would leave no room to refine"
            )
        for _ in range(0 if system.problem.steady else 3):
            start = system.initial_state(open_mesh([axis.nodes(0) for axis in grid]))
            size = abs(start).max(axis=tuple(range(2, start.ndim)), keepdims=True)
            coarse = [
                (axis.tail(axis.fit(start, at), at) > 1e-2 * size).any() and 1.5 * axis.size < self.largest
                for at, axis in enumerate(grid, -len(grid))
            ]
            if not any(coarse):
                break
            grid = tuple(self._axis(i, 1.5 * axis.size) if coarse[i] else axis for i, axis in enumerate(grid))
        return grid

    def next_grid(self, run: GridRun) -> tuple[Grid, bool]:
        """Every axis grows, so that none goes unchecked, but those with the most detail grow most."""
        excesses = [excess.max() for excess in run.tail_excess(self.task)]
        worst = max(excesses, default=0.0)
        growths = [2 if e > 1e3 and len(excesses) < 3 else 1.5 if e > 30 else 1.2 for e in excesses]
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
            a for a in self._growing_axes(index) if not features.missed_by(a.spacing(features.places)).any()
        )

    def _growing_axes(self, index: int) -> Iterator[PeriodicAxis | PiecewiseAxis]:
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
        return one_piece(*system.ranges[index], 2 * math.ceil(size / 2), self.convective[index])
