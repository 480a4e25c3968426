"""What every kind of axis offers, and tensor-product helpers."""

from collections.abc import Hashable, Sequence
from typing import Any, Literal, Protocol, Self

import numpy as np

from pdesmith.numerics import Array

Matrix = Any
"""A dense or a sparse matrix."""

Nodes = int | Literal["-", "+", "before joints", "after joints", "tail"]
"""Points of an axis. A number stands for interior points, that many fewer than the unknowns in each piece.
The "tail" stands for the last two coefficients of a series."""


class Axis(Hashable, Protocol):
    @property
    def size(self) -> int: ...

    @property
    def check_points(self) -> Array:
        """Points from end to end, dense enough to show the largest difference between two solutions."""

    @property
    def quadrature(self) -> tuple[Array, Array]:
        """Points and weights."""

    def spacing(self, points: Array) -> Array:
        """The distance between nodes near each point."""

    def stretched(self, old: Array, new: Array) -> Self:
        """With its ends, and any jumps between them, moved from `old` to `new`."""

    def slopes(self, unknowns: Array) -> Array:
        """The unknowns of the derivative along the last dimension."""

    def interpolate(self, unknowns: Array, points: Array, dimension: int) -> Array:
        """Values at `points`, from the unknowns along a `dimension` counted from the end."""


class CollocationAxis(Axis, Protocol):
    @property
    def weights(self) -> Array:
        """That give the mean from the values at ``nodes(0)``."""

    def nodes(self, which: Nodes) -> Array: ...

    def basis(self, which: Nodes, order: int) -> Matrix:
        """The matrix from the unknowns to a derivative at some nodes."""

    def fit(self, values: Array, dimension: int) -> Array:
        """The unknowns from values at ``nodes(0)``."""

    def tail(self, unknowns: Array, dimension: int) -> Array:
        """The size of the finest detail, with one entry for each piece along `dimension`."""


def along(matrix: Matrix, array: Array, dimension: int) -> Array:
    """Apply a matrix to one dimension of an array, counted from the end."""
    shape = array.shape
    if isinstance(matrix, np.ndarray):
        if dimension == -1:
            rows: Array = array.reshape(-1, shape[-1]).dot(matrix.T)
            return rows.reshape(*shape[:-1], -1)
        stacked = array.reshape(*shape[: dimension + 1], -1)
        if matrix.dtype == float and array.dtype == complex:  # a real product takes half the work
            stacked = (matrix @ np.ascontiguousarray(stacked).view(float)).view(complex)
        else:
            stacked = matrix @ stacked
        return np.asarray(stacked).reshape(*shape[:dimension], -1, *shape[dimension + 1 :])
    front = array.swapaxes(0, dimension)
    product: Array = matrix @ front.reshape(shape[dimension], -1)
    return product.reshape(-1, *front.shape[1:]).swapaxes(0, dimension)


def tensor(matrices: Sequence[Matrix | None], array: Array) -> Array:
    """Apply one matrix to each of the last dimensions; None leaves a dimension as it is."""
    for dimension, matrix in enumerate(matrices, -len(matrices)):
        if matrix is not None:
            array = along(matrix, array, dimension)
    return array


def dense(matrix: Matrix) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())


def open_mesh(points: Sequence[Array]) -> list[Array]:
    return [at.reshape(*[1] * i, -1, *[1] * (len(points) - i - 1)) for i, at in enumerate(points)]


def per_field(values: Array, dimensions: int) -> Array:
    """The largest magnitude of each field in an array that ends with ``(field, *grid)``."""
    largest: Array = abs(values).max(axis=(*range(values.ndim - dimensions - 1), *range(-dimensions, 0)))
    return largest
