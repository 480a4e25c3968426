"""Where a solver's values lie: on rows of nodes or of cells, or at scattered nodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy import sparse

from pdesmith.verification.child import Array
from pdesmith.weakform.grid import GridAxis, along

_NEIGHBOURS = {2: 12, 3: 24}


@dataclass(frozen=True)
class TensorNodes:
    rows: tuple[Array, ...]
    """Increasing, and within the domain."""
    widths: tuple[Array | None, ...]
    """Of the cells, along each axis over which the values are averages."""

    def sample(self, function: Callable[[Sequence[Array]], Array]) -> Array:
        """What a solver without error would return for a function of place."""
        points, weights = leggauss(4)
        rules = [
            [(row, 1.0)]
            if width is None
            else [(row + p * width / 2, w / 2) for p, w in zip(points, weights, strict=True)]
            for row, width in zip(self.rows, self.widths, strict=True)
        ]
        return np.asarray(
            sum(
                function(np.ix_(*[row for row, _ in rule])) * np.prod([weight for _, weight in rule])
                for rule in product(*rules)
            )
        )

    def onto(self, values: Array, rows: Sequence[Array]) -> Array:
        for position, (own, row) in enumerate(zip(self.rows, rows, strict=True), values.ndim - len(rows)):
            if not np.array_equal(own, row):
                values = along(GridAxis("", own).interpolation(row, 4), values, position)
        return values

    def as_cells(self, domain: Sequence[tuple[float, float]]) -> "TensorNodes":
        """With each even row of cell centres taken for its cells."""
        widths = list(self.widths)
        for axis, (row, (low, high)) in enumerate(zip(self.rows, domain, strict=True)):
            width = (high - low) / len(row)
            if abs(row - low - width * (np.arange(len(row)) + 0.5)).max() < 1e-3 * width:
                widths[axis] = np.full(len(row), width)
        return replace(self, widths=tuple(widths))


@dataclass(frozen=True)
class ScatteredNodes:
    points: Array
    """One row for each axis."""
    rows: tuple[Array, ...]
    """An even grid that is about as fine."""

    def sample(self, function: Callable[[Sequence[Array]], Array]) -> Array:
        return function(list(self.points))

    def onto(self, values: Array, rows: Sequence[Array]) -> Array:
        """By a plane fitted to the nearest nodes, which also evens out the roughness of a mesh's error."""
        from scipy.spatial import KDTree

        lengths = np.array([np.ptp(row) for row in self.rows])
        nodes, places = self.points.T / lengths, places_of(rows).T / lengths
        count = min(_NEIGHBOURS[len(rows)], len(nodes))
        distances, near = KDTree(nodes).query(places, count)
        reach = distances[:, -1:]
        weights = 1.05 - distances / reach
        design = np.insert((nodes[near] - places[:, None]) / reach[..., None], 0, 1, axis=2)
        weighted = design * weights[..., None]
        ridge = np.diag([0, *[1e-3] * len(rows)])  # far from the nodes, as in a hole, the plane levels off
        shares = np.linalg.solve(weighted.mT @ design + ridge, weighted.mT)[:, 0]
        index = np.repeat(np.arange(len(places)), count), near.ravel()
        matrix: Any = sparse.csr_array((shares.ravel(), index), (len(places), len(nodes)))
        return along(matrix, values, values.ndim - 1).reshape(*values.shape[:-1], *map(len, rows))


Nodes = TensorNodes | ScatteredNodes


def places_of(rows: Sequence[Array]) -> Array:
    """The points of a grid, with one row for each axis."""
    return np.array([axis.ravel() for axis in np.meshgrid(*rows, indexing="ij")])
