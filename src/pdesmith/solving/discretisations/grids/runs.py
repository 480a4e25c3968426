"""One run on a tensor-product grid."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pdesmith.numerics import Array
from pdesmith.numerics.stepping import Step
from pdesmith.solving.discretisations.grids.axis import Axis
from pdesmith.solving.protocol import Approximation
from pdesmith.solving.task import Task

Grid = tuple[Axis, ...]


@dataclass(eq=False, kw_only=True)
class GridRun(Approximation):
    """Its `frames` have shape ``(frame, field, *grid)``."""

    counts: list[int] = field(init=False)
    tails: Sequence[Array] = ()
    """For each axis, the size of the finest detail, with shape ``(field, piece)``."""
    blow_up: float | None = None
    """The time of a failure that looked like one."""
    stays_finite: bool = False
    """Whether only the rate of change soared then."""
    witnessed: Sequence[Step] = ()
    """A few states with their time derivatives, in which to test the equations afterwards."""

    imbalance: Array | float = 0.0
    """For a field that is fixed only up to a constant, by how much its sources and fluxes disagree."""
    undefined: Array | None = None
    """Shaped like `frames`: 1 where a field has no meaning, and so no error."""

    def __post_init__(self) -> None:
        self.counts = [axis.size for axis in self.grid]

    def sampled(self, points: Sequence[Array], frames: slice) -> Array:
        return interpolated(self.grid, self.frames[frames], points)

    def on(self, points: Sequence[Array]) -> Array:
        values = np.empty((*self.frames.shape[:2], *map(len, points)), self.frames.dtype)
        for first in range(0, len(values), 16):
            values[first : first + 16] = self.sampled(points, slice(first, first + 16))
        return values

    def at(self, points: Sequence[Array]) -> Array:
        """Through the smallest grid that holds the points, in batches if that grid is large."""
        if len(points) < 2:
            return self.on(points) if points else self.on(points)[..., None]
        axes = [np.unique(at, return_inverse=True) for at in points]
        if np.prod([len(distinct) for distinct, _ in axes], dtype=float) > 4096 + 4 * len(points[0]):
            halves = zip(*[np.array_split(at, 2) for at in points], strict=True)
            return np.concatenate([self.at(half) for half in halves], axis=-1)
        picks: tuple[Any, ...] = (..., *[index for _, index in axes])
        return np.asarray(self.on([distinct for distinct, _ in axes])[picks])

    def tail_excess(self, task: Task) -> list[Array]:
        """For each piece of each axis, its tail over the error allowed."""
        if self.failure and not self.tails:
            return [np.full(1, np.inf) for _ in self.grid]
        aim = task.aim(self.magnitudes)[:, None]
        return [np.fmin(tail / aim, 1e30).max(axis=0) for tail in self.tails]


def interpolated(grid: Grid, unknowns: Array, points: Sequence[Array]) -> Array:
    for dimension, (axis, at) in enumerate(zip(grid, points, strict=True), -len(grid)):
        unknowns = axis.interpolate(unknowns, at, dimension)
    return unknowns


def rounding(run: GridRun) -> Array:
    """The error in each field that no refinement removes."""
    return np.asarray(2e-15 * run.magnitudes * np.sqrt(1 + run.steps))


def conflict(condition: str) -> str:
    return f"boundary {condition} conflicts with the solution that the other conditions fix; remove it"
