"""Chebyshev series on a grid that adapts: each axis is cut into pieces, split where detail remains.

No series reaches across a joint, and joints are put on every kink and jump of the data, so these
cost no accuracy. Use it for layers, fronts, interfaces and singular corners.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from pdesmith.numerics import Array
from pdesmith.solving.discretisations.collocation.runs import Collocated, Collocation
from pdesmith.solving.discretisations.grids.pieces import PiecewiseAxis
from pdesmith.solving.discretisations.grids.runs import Grid, GridRun
from pdesmith.solving.stops import Unsuitable
from pdesmith.solving.task import Task

_SHORTEST = 1e-10
_MOST_TERMS = 26


class PiecewiseChebyshev(Collocated):
    name = "adaptive"
    cost = 5e-6

    def __init__(self, task: Task) -> None:
        self.task, self.collocation = task, Collocation(task, one_piece=False)
        system, self.layout = task.system, self.collocation.layout
        if not system.axes:
            raise Unsuitable("the problem has no space coordinate")
        for axis, name in enumerate(system.axes):
            highest = system.orders[axis].max(axis=0)[self.layout.partners[axis]]
            if task.features[name].breaks and (highest > self.layout.orders[axis]).any():
                raise Unsuitable(f"a field with a kink along {name} is differentiated in another's equation")
        self.reason = f"the solution needs finer detail in some places than in others; {self.collocation}"

    def first_grid(self) -> Grid:
        return tuple(map(self._first_axis, range(len(self.task.system.axes))))

    def next_grid(self, run: GridRun) -> tuple[Grid, bool]:
        """Split where detail remains; once none does, raise the order everywhere to check the result."""
        axes, excesses = cast(tuple[PiecewiseAxis, ...], run.grid), run.tail_excess(self.task)
        worst = max(excess.max() for excess in excesses)
        if run.failure:
            return tuple(axis.split(np.full(axis.pieces, 2)) for axis in axes), True
        threshold = max(0.1, worst * 1e-4) if worst > 0.3 else worst / 10
        grid = [self._split(axis, excess, threshold) for axis, excess in zip(axes, excesses, strict=True)]
        # An output can converge where a corner cannot.
        if worst > 30 and self.task.request.norm == "max" and not (self.task.has_goals and len(axes) > 1):
            if all(new.pieces == old.pieces for new, old in zip(grid, axes, strict=True)):
                raise Unsuitable(f"the grid has reached pieces {_SHORTEST:g} of the domain long")
            return tuple(grid), False
        if max(axis.terms for axis in grid) >= _MOST_TERMS:
            return tuple(axis.split(np.full(axis.pieces, 2)) for axis in axes), True
        return tuple(replace(axis, terms=axis.terms + 2) for axis in grid), True

    def _first_axis(self, index: int) -> PiecewiseAxis:
        system = self.task.system
        name, (low, high) = system.axes[index], system.ranges[index]
        features, count = self.task.features[name], len(system.axes)
        terms = {1: 12, 2: 8, 3: 6}[count] + int(self.layout.orders[index].max()) // 2 * 2
        axis = PiecewiseAxis(np.array([low, *features.breaks, high]), terms, name in system.problem.periodic)
        axis = axis.split(np.ceil(axis.lengths / (high - low) * {1: 8, 2: 4, 3: 2}[count]).astype(int))
        while (missed := features.missed_by(axis.spacing(features.places))).any():
            axis = axis.split(1 + np.isin(np.arange(axis.pieces), axis.piece_of(features.places[missed])))
            self.task.budget.check()
        while True:  # the skirt of a feature reaches into the next piece, which must see it too
            lengths = axis.lengths
            padded = np.pad(lengths, 1, mode="wrap" if axis.periodic else "edge")
            abrupt = lengths > 4.01 * np.minimum(padded[:-2], padded[2:])
            if not (abrupt.any() and len(features.places)):
                return axis
            axis = axis.split(1 + abrupt)

    def _split(self, axis: PiecewiseAxis, excess: Array, threshold: float) -> PiecewiseAxis:
        lengths = axis.lengths
        shortest = _SHORTEST * max(lengths.sum(), abs(axis.edges).max())
        wanted = np.clip(
            np.ceil((30 * excess) ** (1.2 / axis.terms)), 2, 4 if len(self.task.system.axes) == 1 else 2
        )
        marked = (excess > threshold) & (lengths > 4 * shortest)
        if excess.max() < 0.1 and marked.sum() > max(8, axis.pieces / 3):
            return axis  # so little detail, so widely spread, is no singular point; a higher order checks it
        edges = axis.split(np.where(marked, wanted, 1).astype(int)).edges
        # A layer or a singular point at an end is reached much sooner by cutting towards it.
        for end, inward in ((0, 1), (-1, -1)):
            if marked[end] and excess[end] > max(1e3, excess.max() / 10) and lengths[end] > 32 * shortest:
                edges = np.union1d(edges, axis.edges[end] + inward * lengths[end] / np.array([8, 32]))
        return replace(axis, edges=edges)
