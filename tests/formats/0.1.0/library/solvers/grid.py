"""A box of cells, and the links along which populations enter and leave it."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Field = float | Callable[..., Any]
"""A constant, or a function of (t, x, y, ...) that broadcasts its arguments."""


def sample(field: Field, t: float, points: Sequence[Array]) -> Array:
    value = field(t, *points) if callable(field) else field
    return np.broadcast_to(
        np.asarray(value, float), np.broadcast_shapes(*(p.shape for p in points))
    )


def opposites(velocities: Array) -> Array:
    return np.array([velocities.tolist().index((-c).tolist()) for c in velocities])


class Links(NamedTuple):
    """Each target population draws on the sources in its column. Both are flat indices of (q, x, y, ...)."""

    targets: Array
    sources: Array


@dataclass(frozen=True)
class Grid:
    """Cell centres, placed symmetrically in the box `domain`. Sides are called "x-", "x+" and so on."""

    domain: Mapping[str, tuple[float, float]]
    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    periodic: Collection[str] = ()

    @classmethod
    def filling(
        cls,
        domain: Mapping[str, tuple[float, float]],
        n: int,
        periodic: Collection[str] = (),
    ) -> "Grid":
        """Nearly square cells: n along the shortest axis, or fewer if that gives over 2·n^d in all."""
        lengths = np.array([high - low for low, high in domain.values()])
        width = max(lengths.min(), (lengths.prod() / 2) ** (1 / len(lengths))) / n
        width = lengths.min() / max(4, round(lengths.min() / width))
        shape = np.rint(lengths / width).astype(int)
        return cls(
            domain, tuple(shape.tolist()), tuple((lengths / shape).tolist()), periodic
        )

    @property
    def n(self) -> float:
        """The number of cells along a typical axis."""
        return float(math.prod(self.shape) ** (1 / len(self.shape)))

    @cached_property
    def nodes(self) -> dict[str, Array]:
        axes = zip(self.domain.items(), self.shape, self.spacing, strict=True)
        return {
            axis: sum(ends) / 2 + h * (np.arange(n) - (n - 1) / 2)
            for (axis, ends), n, h in axes
        }

    @cached_property
    def points(self) -> tuple[Array, ...]:
        return tuple(np.meshgrid(*self.nodes.values(), indexing="ij", sparse=True))

    @cached_property
    def sides(self) -> dict[str, tuple[int, int]]:
        """The axis and the outward direction of each side that is not periodic."""
        bounded = [
            (index, axis)
            for index, axis in enumerate(self.domain)
            if axis not in self.periodic
        ]
        return {
            axis + sign: (index, way)
            for index, axis in bounded
            for sign, way in (("-", -1), ("+", 1))
        }

    def centres(self, cells: Array) -> Array:
        """The coordinates of cells that are given as columns of indices."""
        return np.array(
            [
                nodes.take(index, mode="wrap")
                for nodes, index in zip(self.nodes.values(), cells, strict=True)
            ]
        )

    def index(self, q: Array | int, cells: Array) -> Array:
        """The flat indices of populations. Cells past an end wrap around."""
        cell = np.ravel_multi_index(tuple(cells), self.shape, mode="wrap")
        return np.asarray(q * math.prod(self.shape) + cell)

    def outside(self, cells: Array) -> Array:
        """For each axis and cell, whether the cell lies beyond a side that is not periodic."""
        bounded = np.array([[axis not in self.periodic] for axis in self.domain])
        return np.asarray(
            bounded & ((cells < 0) | (cells >= np.array(self.shape)[:, None]))
        )

    def entering(
        self, velocities: Array, solid: Array | None = None
    ) -> tuple[Array, Array]:
        """The direction and the cell of each population that comes from beyond the box or from a solid."""
        free = np.ones(self.shape, bool) if solid is None else ~solid
        blocked, axes = np.pad(~free, 1, constant_values=True), tuple(range(free.ndim))
        inside = (slice(1, -1),) * free.ndim
        cells = [
            np.array(np.nonzero(free & np.roll(blocked, c, axes)[inside]))
            for c in velocities
        ]
        return np.repeat(np.arange(len(cells)), [c.shape[1] for c in cells]), np.hstack(
            cells
        )
