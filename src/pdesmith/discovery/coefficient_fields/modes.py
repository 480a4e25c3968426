"""The splines that a field is made of, in the basis that makes their roughness penalty diagonal."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import eigh

from pdesmith.discovery.samples import SampledFields
from pdesmith.weakform import Array

DEGREE = 7
CELLS = 100
MOST_MODES = 80
SIZES = {0: (1,), 1: (13, 25, 45, 80), 2: (45, 100, 200, 380, 650), 3: (60, 150, 350, 700)}
"""The numbers of modes through which a field of so many coordinates may grow."""


@dataclass(frozen=True)
class Line:
    """The first `count` modes along one coordinate. The first is 1, and each has a mean square of 1."""

    start: float
    length: float
    periodic: bool
    count: int

    def at(self, nodes: Array, order: int = 0) -> Array:
        """A derivative of each mode, one row a mode."""
        values = _modes(self.periodic)((nodes - self.start) / self.length, order)
        return np.asarray(values.T[: self.count] / self.length**order)

    @property
    def half_waves(self) -> Array:
        rank = np.arange(self.count)
        return 2.0 * ((rank + 1) // 2) if self.periodic else np.maximum(rank - 1, rank / 2)


class CoefficientModes:
    """Products of one mode for each of a field's coordinates, smoothest first."""

    def __init__(self, records: Sequence[SampledFields]) -> None:
        self.lines = {name: _line(records, name) for name in records[0].grid.names}
        self._ranked: dict[str, tuple[Array, Array]] = {}

    def sizes(self, axes: str) -> list[int]:
        most = len(self._rank(axes)[1])
        return sorted({min(size, most) for size in SIZES[len(axes)]})

    def indices(self, axes: str, size: int) -> Array:
        """Which mode of each line is in each product, one row a line."""
        return self._rank(axes)[0][:, :size]

    def half_waves(self, axes: str, size: int) -> Array:
        return self._rank(axes)[1][:size]

    def design(self, axes: str, size: int, points: dict[str, Array], subscript: str = "") -> Array:
        """A derivative of each product at scattered points, one row a point."""
        factors = [
            self.lines[name].at(points[name], subscript.count(name))[index].T
            for name, index in zip(axes, self.indices(axes, size), strict=True)
        ]
        return reduce(np.multiply, factors, np.ones((len(next(iter(points.values()))), 1)))

    def on_grid(self, axes: str, weights: Array, nodes: dict[str, Array], subscript: str = "") -> Array:
        """A derivative of a sum of products. It has an axis for each of `nodes`, of length 1 if unused."""
        if not axes:
            return np.full([1] * len(nodes), weights[0])
        indices = self.indices(axes, len(weights))
        values = np.zeros(indices.max(1) + 1)
        values[tuple(indices)] = weights
        for name in axes:
            table = self.lines[name].at(nodes[name], subscript.count(name))
            values = np.tensordot(values, table[: len(values)], (0, 0))
        return values.reshape([len(nodes[name]) if name in axes else 1 for name in nodes])

    def _rank(self, axes: str) -> tuple[Array, Array]:
        if axes not in self._ranked:
            waves = np.sqrt(sum(k**2 for k in np.ix_(*[self.lines[name].half_waves for name in axes])))
            order = np.argsort(np.ravel(waves), kind="stable")
            indices = np.unravel_index(order, np.shape(waves)) if axes else np.zeros((0, 1), int)
            self._ranked[axes] = np.array(indices), np.ravel(waves)[order]
        return self._ranked[axes]


def _line(records: Sequence[SampledFields], name: str) -> Line:
    axes = [samples.grid[name] for samples in records]
    start, end = min(axis.nodes[0] for axis in axes), max(axis.nodes[-1] for axis in axes)
    periods = np.array([samples.periods.get(name, np.nan) for samples in records])
    periodic = bool(np.ptp(periods) < 1.5 * max(a.step for a in axes) and end - start < 1.001 * periods.max())
    count = min(MOST_MODES, 2 * max(map(len, axes)) // 3)
    return Line(float(start), float(periods.max() if periodic else end - start), periodic, count)


@cache
def _modes(periodic: bool) -> BSpline:
    """On [0, 1]: the eigenfunctions of a penalty on the first three derivatives."""
    knots, count = np.arange(-DEGREE, CELLS + DEGREE + 1) / CELLS, CELLS + DEGREE
    if periodic:
        splines = np.eye(CELLS)[np.arange(count) % CELLS]
    else:
        knots, splines = knots.clip(0, 1), np.eye(count)
    points, weights = np.polynomial.legendre.leggauss(DEGREE + 1)
    points = ((np.arange(CELLS)[:, None] + (points + 1) / 2) / CELLS).ravel()
    roots = np.sqrt(np.tile(weights, CELLS) / (2 * CELLS))[:, None]
    tables = [roots * BSpline(knots, splines, DEGREE)(points, order) for order in range(4)]
    mass, slope, bend, twist = (table.T @ table for table in tables)
    vectors = eigh(mass, mass + slope + 0.1 * bend + 0.01 * twist)[1][:, ::-1][:, :MOST_MODES]
    vectors /= np.linalg.norm(tables[0] @ vectors, axis=0)
    vectors[:, 0] = 1
    return BSpline(knots, splines @ vectors, DEGREE, extrapolate="periodic" if periodic else True)
