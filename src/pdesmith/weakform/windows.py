"""Sets of test functions, each with its quadrature."""

from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from itertools import combinations_with_replacement, product
from math import prod
from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline

from pdesmith.weakform.grid import Array, Grid, GridAxis, separable

Operator = Mapping[str, Array]
"""The map from noise e to the sum of D(g*e): each subscript of D with its g, one row a noise source."""


class Windows(Protocol):
    """All that the weak form knows of the sampling."""

    def __len__(self) -> int: ...

    def integrate(self, values: Array, subscript: str) -> Array:
        """The weighted mean of a derivative of `values` in each window."""


class Lattice:
    """Products of one test function for each axis of a grid."""

    def __init__(self, grid: Grid, factors: Sequence["Factor"]) -> None:
        self.grid, self.factors = grid, factors
        self.shape = tuple(len(factor.weights(0)) for factor in factors)

    @classmethod
    def of_splines(cls, grid: Grid, counts: Mapping[str, int], orders: Mapping[str, int]) -> "Lattice":
        """`counts` B-splines along each axis, which can take derivatives up to `orders` off the data."""
        return cls(grid, [Splines(axis, counts[axis.name], orders[axis.name]) for axis in grid.axes])

    @classmethod
    def of_differences(cls, grid: Grid, counts: Mapping[str, int], orders: Mapping[str, int]) -> "Lattice":
        """Single samples in place of windows, with derivatives by finite differences."""
        return cls(grid, [Differences(axis, counts[axis.name], orders[axis.name]) for axis in grid.axes])

    def __len__(self) -> int:
        return prod(self.shape)

    def integrate(self, values: Array, subscript: str) -> Array:
        if np.iscomplexobj(values):
            return self.integrate(values.real, subscript) + 1j * self.integrate(values.imag, subscript)
        return separable(self._weights(subscript), np.broadcast_to(values, self.grid.shape)).ravel()

    def spread(self, weights: Array, subscript: str) -> Array:
        """The transpose of `integrate`: from one number a window to one a sample."""
        return separable([matrix.T for matrix in self._weights(subscript)], weights.reshape(self.shape))

    def by_slice(self, values: Array, subscript: str, axis: int) -> Array:
        """`integrate`, with a column for the part that each slice across `axis` adds."""
        weights = self._weights(subscript)
        others = [np.eye(len(m.T)) if index == axis else m for index, m in enumerate(weights)]
        parts = np.moveaxis(separable(others, np.broadcast_to(values, self.grid.shape)), axis, -1)
        return np.asarray(np.moveaxis(parts[..., None, :] * weights[axis], -2, axis).reshape(len(self), -1))

    def filtered(self, filters: Sequence[Array]) -> "Lattice":
        """The windows that see in white noise what these see once it is filtered along each axis."""
        return Lattice(self.grid, list(map(Filtered, self.factors, filters)))

    def covariance(self, first: Operator, second: Operator) -> Array:
        """Between the integrals of two operators on the same white noise."""
        matrix = np.zeros((len(self), len(self)))
        matrix[self.pairs] = self.covariances(first, second)
        return matrix + matrix.T if first is second else matrix

    def covariance_of(self, kernels: Sequence[Array]) -> Array:
        """Between the means of a random field whose covariance is a product of one along each axis."""
        pairs = zip(self._weights(""), kernels, strict=True)
        return np.asarray(reduce(np.kron, [weights @ kernel @ weights.T for weights, kernel in pairs]))

    def picture(self, values: Array) -> Array:
        """One value a window, as an array with the axes of the data."""
        return values.reshape(self.shape)

    def covariances(self, first: Operator, second: Operator) -> Array:
        """For each of `pairs`. For an operator with itself, the transpose is still to be added."""
        symmetric = first is second
        total = np.zeros([len(factor.overlaps[0]) for factor in self.factors])
        for a, b in combinations_with_replacement(first, 2) if symmetric else product(first, second):
            variance = np.broadcast_to((first[a] * second[b]).sum(0), self.grid.shape)
            if variance.any():
                pairs = zip(self.factors, self._weights(a), self._weights(b), strict=True)
                products = [left[f.overlaps[0]] * right[f.overlaps[1]] for f, left, right in pairs]
                total += separable(products, variance) / (2 if symmetric and a == b else 1)
        return total

    @cached_property
    def pairs(self) -> tuple[Array, ...]:
        """The windows that share a sample."""

        def flat(side: int) -> Array:
            return np.asarray(
                np.ravel_multi_index(np.ix_(*[f.overlaps[side] for f in self.factors]), self.shape)
            )

        return flat(0), flat(1)

    def _weights(self, subscript: str) -> list[Array]:
        return [factor.weights(subscript.count(factor.axis.name)) for factor in self.factors]


class Factor:
    """The test functions along one axis, as weights on its samples."""

    def __init__(self, axis: GridAxis, count: int, order: int) -> None:
        self.axis, self.count, self.order = axis, count, order
        self._known: dict[int, Array] = {}

    def weights(self, order: int) -> Array:
        if order not in self._known:
            self._known[order] = self._compute(order)
        return self._known[order]

    @cached_property
    def overlaps(self) -> tuple[Array, ...]:
        """The pairs of test functions that share a sample."""
        support = reduce(np.logical_or, [self.weights(order) != 0 for order in (0, self.order)]) + 0.0
        return np.nonzero(support @ support.T)

    @property
    def support(self) -> Array:
        """For each test function, the samples on which it rests."""
        return np.asarray(self.weights(self.order) != 0)

    def _compute(self, order: int) -> Array:
        raise NotImplementedError


class Filtered(Factor):
    def __init__(self, plain: Factor, matrix: Array) -> None:
        super().__init__(plain.axis, plain.count, plain.order)
        self.plain, self.matrix = plain, matrix

    def _compute(self, order: int) -> Array:
        return np.asarray(self.plain.weights(order) @ self.matrix)


class Differences(Factor):
    ACCURACY = 4

    def _compute(self, order: int) -> Array:
        margin = min((self.order + self.ACCURACY) // 2, len(self.axis) // 3)
        rows = np.unique(np.linspace(margin, len(self.axis) - 1 - margin, self.count).round().astype(int))
        return np.asarray(self.axis.derivative(order, self.ACCURACY)[rows].toarray())


class Splines(Factor):
    """B-splines on even knots, integrated exactly against the local interpolant of the samples.

    The knots repeat at the ends, and only the splines that would leave boundary terms are dropped.
    So the windows reach as close to the ends as the derivatives allow.
    """

    STENCIL = 8

    def __init__(self, axis: GridAxis, count: int, order: int) -> None:
        super().__init__(axis, count, order)
        self.degree = degree = max(order + 1, 5)
        cells = max(count + 2 * order - degree, 1)
        self.knots = np.pad(np.linspace(0, 1, cells + 1), degree, "edge")
        self.kept = np.eye(cells + degree)[:, order : cells + degree - order]
        start, length = axis.nodes[0], axis.length
        breaks = np.union1d((axis.nodes - start) / length, self.knots)
        points, weights = np.polynomial.legendre.leggauss((degree + self.STENCIL + 1) // 2)
        widths = np.diff(breaks)[:, None]
        self.points = (breaks[:-1, None] + widths * (points + 1) / 2).ravel().clip(0, 1)
        samples = axis.interpolation(start + length * self.points, self.STENCIL)
        self.quadrature = sparse.diags_array((widths * weights / 2).ravel()) @ samples

    @property
    def support(self) -> Array:
        """With the node beyond each end. Those further out reach it only through the interpolant's tails."""
        nodes = (self.axis.nodes - self.axis.nodes[0]) / self.axis.length
        first = np.arange(self.kept.shape[1]) + self.order
        starts, ends = self.knots[first, None], self.knots[first + self.degree + 1, None]
        return np.asarray((np.append(nodes[1:], 2) > starts) & (np.append(-1, nodes[:-1]) < ends))

    def _compute(self, order: int) -> Array:
        if order > self.order:
            raise ValueError(f"these windows take derivatives in {self.axis.name} up to order {self.order}")
        spline = BSpline(self.knots, self.kept, self.degree)
        spline = spline.derivative(order) if order else spline
        basis = BSpline.design_matrix(self.points, spline.t, spline.k)
        weights = spline.c[: basis.shape[1]].T @ (basis.T @ self.quadrature)
        return np.asarray(weights * self.count * (-1 / self.axis.length) ** order)
