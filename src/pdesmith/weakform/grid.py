"""Rectangular grids, even or not, and local polynomial interpolation on them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import factorial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class GridAxis:
    """A coordinate and its increasing nodes."""

    name: str
    nodes: Array
    _derivatives: dict[tuple[int, int], Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def length(self) -> float:
        return float(self.nodes[-1] - self.nodes[0])

    @property
    def step(self) -> float:
        return self.length / (len(self) - 1)

    def interpolation(self, points: Array, width: int, order: int = 0) -> Any:
        """The sparse map from samples to a derivative at `points`, each from the `width` nearest nodes."""
        count, width = len(self), min(width, len(self))
        first = np.searchsorted(self.nodes, points, side="right") - (width + 1) // 2
        index = first.clip(0, count - width)[:, None] + np.arange(width)
        offsets = self.nodes[index] - points[:, None]
        scale = np.ptp(offsets, axis=1, keepdims=True)
        weights = _lagrange(offsets / scale, order) / scale**order
        rows = np.repeat(np.arange(len(points)), width)
        return sparse.csr_array((weights.ravel(), (rows, index.ravel())), (len(points), count))

    def derivative(self, order: int, accuracy: int) -> Any:
        if (order, accuracy) not in self._derivatives:
            width = accuracy + order - 1 + order % 2
            self._derivatives[order, accuracy] = self.interpolation(self.nodes, width, order)
        return self._derivatives[order, accuracy]


class Grid:
    """The axes of an array, in its order."""

    def __init__(self, *axes: GridAxis) -> None:
        self.axes = axes
        self.names = tuple(axis.name for axis in axes)
        self.shape = tuple(map(len, axes))
        self.periods: dict[str, float] = {}
        """Of the axes that are known to be periodic."""
        self.mesh: Mapping[str, Array] = dict(
            zip(self.names, np.ix_(*[axis.nodes for axis in axes]), strict=True)
        )

    def __getitem__(self, name: str) -> GridAxis:
        return self.axes[self.names.index(name)]

    def differentiate(self, values: Array, subscript: str, accuracy: int = 10) -> Array:
        """Finite differences, central where there is room."""
        values = np.broadcast_to(values, self.shape)
        for position, axis in enumerate(self.axes):
            if order := subscript.count(axis.name):
                values = along(axis.derivative(order, accuracy), values, position)
        return values


def along(matrix: Any, values: Array, axis: int) -> Array:
    """Apply a dense or sparse matrix along one axis of an array."""
    moved = np.moveaxis(values, axis, 0)
    product = matrix @ moved.reshape(len(moved), -1)
    return np.moveaxis(np.asarray(product).reshape(-1, *moved.shape[1:]), 0, axis)


def separable(matrices: list[Any], values: Array) -> Array:
    """Apply one dense matrix along each axis."""
    for matrix in matrices:  # each product moves its axis to the back, so no copy is needed
        values = (values.reshape(len(values), -1).T @ matrix.T).reshape(*values.shape[1:], -1)
    return values


def _lagrange(offsets: Array, order: int) -> Array:
    """A derivative at zero of each Lagrange polynomial on each row of nodes."""
    width = offsets.shape[1]
    taylor = np.zeros((order + 1, *offsets.shape))
    taylor[0] = 1
    for other in range(width):
        node, rest = offsets[:, other, None], np.arange(width) != other
        product = -node * taylor[:, :, rest]
        product[1:] += taylor[:-1, :, rest]
        taylor[:, :, rest] = product / (offsets[:, rest] - node)
    return np.asarray(taylor[order] * factorial(order))
