"""Uneven nodes joined by straight lines.

A sliver, which is a cell too thin to matter, lies across each jump of the data and at each end. It lets the
solution jump there, and gives a boundary condition a slope to act on.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from pdesmith.numerics import Array

_GRADING = 0.15
"""The most by which a cell is longer than its neighbour."""


@dataclass(frozen=True, eq=False)
class NodeAxis:
    nodes: Array
    edges: Sequence[float]
    """The ends, and the jumps between them."""
    level: int = 0
    """How often it has been refined."""

    @classmethod
    def graded(cls, edges: Sequence[float], points: Array, spacing: Array, level: int) -> "NodeAxis":
        """With cells no longer than `spacing` at the sorted `points`, which include the edges."""
        rise, half = _GRADING * (points - points[0]), _sliver(edges) / 2
        spacing = np.minimum.accumulate(spacing - rise) + rise
        spacing = np.minimum.accumulate((spacing + rise)[::-1])[::-1] - rise
        counts = np.append(0, np.cumsum(np.diff(points) / np.sqrt(spacing[1:] * spacing[:-1])))
        inner = [edges[0] + half, *edges[1:-1], edges[-1] - half]
        parts = []
        for low, high in pairwise(inner):
            first, last = np.interp([low + half, high - half], points, counts)
            parts.append(np.interp(np.linspace(first, last, 3 + int(last - first)), counts, points))
        return cls(np.concatenate([edges[:1], *parts, edges[-1:]]), edges, level)

    @property
    def size(self) -> int:
        return len(self.nodes)

    @property
    def sliver(self) -> float:
        return _sliver(self.edges)

    @cached_property
    def lengths(self) -> Array:
        return np.diff(self.nodes)

    @cached_property
    def centres(self) -> Array:
        return np.asarray(self.nodes[:-1] + self.lengths / 2)

    @cached_property
    def is_sliver(self) -> Array:
        return np.asarray(self.lengths < 2 * self.sliver)

    @cached_property
    def check_points(self) -> Array:
        return np.union1d(self.nodes, self.centres[~self.is_sliver])

    @cached_property
    def quadrature(self) -> tuple[Array, Array]:
        points = self.centres[:, None] + np.outer(self.lengths, [-0.5, 0.5]) / 3**0.5
        return points.ravel(), self.lengths.repeat(2) / 2

    def spacing(self, points: Array) -> Array:
        return np.asarray(self.lengths[self.nodes[1:-1].searchsorted(points)])

    def stretched(self, old: Array, new: Array) -> Self:
        return replace(self, nodes=np.interp(self.nodes, old, new), edges=new.tolist())

    def slopes(self, unknowns: Array) -> Array:
        """The slope in the sliver at an end is that of the flux which the scheme conserves."""
        is_jump = self.is_sliver & np.pad(np.ones(self.size - 3, bool), 1)
        weights = np.pad(np.where(is_jump, 0, 1 / self.lengths), 1)
        slopes = weights * np.pad(np.diff(unknowns) / self.lengths, [*[(0, 0)] * (unknowns.ndim - 1), (1, 1)])
        return np.asarray((slopes[..., 1:] + slopes[..., :-1]) / (weights[1:] + weights[:-1]))

    def interpolate(self, unknowns: Array, points: Array, dimension: int) -> Array:
        """On a jump the value is that to its right."""
        cell = self.nodes[1:-1].searchsorted(points, side="right")
        share = np.where(self.is_sliver[cell], cell > 0, (points - self.nodes[cell]) / self.lengths[cell])
        return np.asarray((1 - share) * unknowns[..., cell] + share * unknowns[..., cell + 1])

    def bends(self, values: Array) -> Array:
        """About the error of the straight line in each cell."""
        kinks = abs(np.diff(np.diff(values) / self.lengths)) * ~(self.is_sliver[1:] | self.is_sliver[:-1])
        kinks = np.pad(kinks, [*[(0, 0)] * (values.ndim - 1), (1, 1)])
        return np.asarray(np.maximum(kinks[..., 1:], kinks[..., :-1]) * self.lengths / 8)


def _sliver(edges: Sequence[float]) -> float:
    return 1e-10 * max(edges[-1] - edges[0], abs(edges[0]), abs(edges[-1]))
