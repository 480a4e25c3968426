"""An interval cut into pieces, each with its own Chebyshev series. The unknowns are the coefficients.

Coefficients keep rounding errors small in high derivatives, where values at nodes would not.
Equations are imposed at Gauss points, which never touch a pole at an end or a jump at a joint.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from numpy.polynomial import chebyshev, legendre

from pdesmith.numerics import Array
from pdesmith.solving.discretisations.grids.axis import Matrix, Nodes, along

_DENSE_UP_TO = 160
_Local = tuple[str, int]
"""Points on [-1, 1]: so many Gauss or inner Lobatto points, or the end with that sign."""


@dataclass(frozen=True, eq=False)
class PiecewiseAxis:
    edges: Array
    terms: int
    periodic: bool = False
    lobatto: bool = False
    """Impose second-order equations at Lobatto points, which keep strong convection stable on one piece."""
    _nodes: dict[Nodes, Array] = field(default_factory=dict, init=False, repr=False)
    _bases: dict[tuple[Nodes, int], Matrix] = field(default_factory=dict, init=False, repr=False)

    @property
    def pieces(self) -> int:
        return len(self.edges) - 1

    @cached_property
    def lengths(self) -> Array:
        return np.diff(self.edges)

    @property
    def size(self) -> int:
        return self.pieces * self.terms

    def piece_of(self, points: Array) -> Array:
        return self.edges[1:-1].searchsorted(points, side="right")

    def spacing(self, points: Array) -> Array:
        """The distance between nodes near each point."""
        piece = self.piece_of(points)
        local, angle = self._local(points, piece), np.pi / self.terms
        return np.asarray(self.lengths[piece] / 2 * angle * (np.sqrt(abs(1 - local**2)) + angle))

    @cached_property
    def check_points(self) -> Array:
        local = -np.cos(np.linspace(0, np.pi, 3 * self.terms // 2, endpoint=False))
        return np.append(self._global(np.arange(self.pieces), local), self.edges[-1])

    @cached_property
    def weights(self) -> Array:
        return np.outer(self.lengths / self.lengths.sum(), _gauss(self.terms)[1] / 2).ravel()

    def nodes(self, which: Nodes) -> Array:
        if which not in self._nodes:
            self._nodes[which] = self._placed(which)
        return self._nodes[which]

    def _placed(self, which: Nodes) -> Array:
        if which == "tail":
            return self.edges[[0, -1]]
        if which in ("-", "+"):
            return self.edges[[0 if which == "-" else -1]]
        pieces, local = self._select(which)
        if isinstance(which, int):
            return self._global(pieces, _points(local))
        # Just inside the piece, so that a coefficient that jumps here takes that piece's value.
        return self._global(pieces, _points(local)) - _points(local) * 1e-13 * float(abs(self.edges).max())

    def basis(self, which: Nodes, order: int) -> Matrix:
        if which == "tail":
            return np.eye(2, self.size, self.size - 2)
        if (which, order) not in self._bases:
            pieces, local = self._select(which)
            block = _series(self.terms, local, order)
            rows = (2 / self.lengths[pieces, None, None]) ** order * block
            self._bases[which, order] = self._matrix(rows.reshape(-1, self.terms), pieces.repeat(len(block)))
        return self._bases[which, order]

    def fit(self, values: Array, dimension: int) -> Array:
        return along(self._from_values, values, dimension)

    @cached_property
    def _from_values(self) -> Matrix:
        rows = np.tile(_fitting(self.terms), (self.pieces, 1))
        return self._matrix(rows, np.arange(self.pieces).repeat(self.terms))

    @cached_property
    def quadrature(self) -> tuple[Array, Array]:
        local, weights = _gauss(2 * self.terms)
        return self._global(np.arange(self.pieces), local), np.outer(self.lengths / 2, weights).ravel()

    def stretched(self, old: Array, new: Array) -> Self:
        return replace(self, edges=np.interp(self.edges, old, new))

    def slopes(self, unknowns: Array) -> Array:
        series = unknowns.reshape(*unknowns.shape[:-1], self.pieces, self.terms)
        derivative = np.zeros_like(series)
        derivative[..., :-1] = chebyshev.chebder(series, axis=-1) * (2 / self.lengths[:, None])
        return derivative.reshape(unknowns.shape)

    def interpolate(self, unknowns: Array, points: Array, dimension: int) -> Array:
        piece = self.piece_of(points)
        angles = np.arccos(self._local(points, piece).clip(-1, 1))
        return along(
            self._matrix(np.cos(np.outer(angles, np.arange(self.terms))), piece), unknowns, dimension
        )

    def tail(self, unknowns: Array, dimension: int) -> Array:
        series = unknowns.swapaxes(dimension, -1)
        series = series.reshape(*series.shape[:-1], self.pieces, self.terms)
        last: Array = abs(series[..., -max(2, self.terms // 8) :]).sum(axis=-1)
        return last.swapaxes(-1, dimension)

    def split(self, parts: Array) -> "PiecewiseAxis":
        """With each piece cut into that many equal parts."""
        cuts = map(np.linspace, self.edges[:-1], self.edges[1:], parts + 1)
        return PiecewiseAxis(np.unique(np.concatenate(list(cuts))), self.terms, self.periodic)

    def _select(self, which: Nodes) -> tuple[Array, _Local]:
        every = np.arange(self.pieces)
        if isinstance(which, int):
            return every, ("lobatto" if self.lobatto and which == 2 else "gauss", self.terms - which)
        joints = every if self.periodic else every[1:]
        choices = {
            "-": every[:1],
            "+": every[-1:],
            "before joints": every[joints - 1],
            "after joints": joints,
        }
        return choices[which], ("end", 1 if which in ("+", "before joints") else -1)

    def _local(self, points: Array, piece: Array) -> Array:
        return np.asarray(2 * (points - self.edges[piece]) / self.lengths[piece] - 1)

    def _global(self, pieces: Array, local: Array) -> Array:
        return np.ravel(self.edges[pieces, None] + self.lengths[pieces, None] * (1 + local) / 2)

    def _matrix(self, rows: Array, pieces: Array) -> Matrix:
        """Each of `rows` acts on the coefficients of its piece."""
        if self.pieces == 1:
            return rows
        from scipy.sparse import csr_array

        columns = pieces[:, None] * self.terms + np.arange(self.terms)
        starts = np.arange(len(rows) + 1) * self.terms
        matrix = csr_array((rows.ravel(), columns.ravel(), starts), shape=(len(rows), self.size))
        return matrix.toarray() if self.size <= _DENSE_UP_TO else matrix


def one_piece(low: float, high: float, terms: int, lobatto: bool) -> PiecewiseAxis:
    """A short one is shared, with its matrices, by all solves on that interval."""
    return (_shared_piece if terms <= 64 else _shared_piece.__wrapped__)(low, high, terms, lobatto)


@lru_cache(maxsize=16)
def _shared_piece(low: float, high: float, terms: int, lobatto: bool) -> PiecewiseAxis:
    return PiecewiseAxis(np.array([low, high]), terms, lobatto=lobatto)


_gauss = lru_cache(maxsize=64)(legendre.leggauss)


@lru_cache(maxsize=64)
def _points(local: _Local) -> Array:
    kind, count = local
    if kind == "end":
        return np.array([float(count)])
    return (
        legendre.leggauss(count)[0]
        if kind == "gauss"
        else legendre.Legendre.basis(count + 1).deriv().roots().real
    )


@lru_cache(maxsize=256)
def _series(terms: int, local: _Local, order: int) -> Array:
    """A derivative of each Chebyshev polynomial (columns) at `_points` (rows)."""
    derivative = chebyshev.chebder(np.eye(terms), order)
    return np.asarray(chebyshev.chebvander(_points(local), len(derivative) - 1) @ derivative)


@lru_cache(maxsize=32)
def _fitting(terms: int) -> Array:
    return np.linalg.inv(_series(terms, ("gauss", terms), 0))
