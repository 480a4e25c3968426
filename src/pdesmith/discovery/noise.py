"""The noise in a field, and the smooth field beneath it."""

from collections.abc import Sequence
from math import comb, prod

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import cholesky, solve_triangular

from pdesmith.weakform import Array, Axis, Grid
from pdesmith.weakform.grid import along, separable

MEDIAN_TO_DEVIATION = 1.4826
MOST_SPLINES = 200
DEGREE = 5


def noise_level(values: Array) -> float:
    """The standard deviation of white noise in a real array; zero if what is left is not white.

    High differences wipe out a resolved signal and leave white noise at a known size, whatever their
    order. If two orders disagree, they are measuring the signal.
    """
    low, high = (_spread(_differences(values, order)) for order in _orders(values))
    return high if 0.8 * low < high < 1.25 * low and high > 1e-9 * values.std() else 0.0


def noise_map(values: Array, smooth: Array) -> Array | float:
    """The noise level at each sample if it grows with the signal, as a² + b²u²; else one number."""
    order = _orders(values)[0]
    squares = _differences(values, order) ** 2
    signal = smooth[tuple(slice(order // 2, -order // 2) for _ in values.shape)] ** 2
    design = np.column_stack([np.ones(signal.size), signal.ravel() / (signal.mean() or 1)])
    base, growth = noise_level(values) ** 2, 0.0
    for _ in range(5):
        expected = design @ [base, growth] + 1e-300
        weights = (squares.ravel() < 30 * expected) * expected.min() / expected  # outliers are not noise
        base, growth = np.linalg.lstsq(design * weights[:, None], squares.ravel() * weights)[0]
        base, growth = max(base, 0.01 * growth, 0), max(growth, 0)
    if growth <= 0.25 * base:
        return noise_level(values)
    return np.asarray(np.sqrt(base + growth * smooth**2 / signal.mean()))


def _orders(values: Array) -> tuple[int, int]:
    return (4, 6) if values.ndim > 1 else (6, 8)


def _differences(values: Array, order: int) -> Array:
    for axis in range(values.ndim):
        values = np.diff(values, order, axis) / np.sqrt(comb(2 * order, order))
    return values


def _spread(values: Array) -> float:
    """The root mean square, without the outliers that fronts and kinks leave."""
    sizes = np.abs(values).ravel()
    return float(np.sqrt(np.mean(sizes[sizes <= 6 * MEDIAN_TO_DEVIATION * np.median(sizes)] ** 2)))


class Smoother:
    """Projection on as many splines along each axis as stand above the noise (Mallows' Cp)."""

    def __init__(self, grid: Grid, whitened: Sequence[Array]) -> None:
        """`whitened` are real arrays whose noise has unit variance."""
        ladders = [[_orthonormal_splines(axis, count) for count in _ladder(axis)] for axis in grid.axes]
        self.bases = [ladder[-1] for ladder in ladders]
        for _ in range(2):
            for index, ladder in enumerate(ladders):
                self.bases[index] = ladder[-1]
                reduced = [separable(self.bases, values) for values in whitened]
                others = len(whitened) * prod(reduced[0].shape) // len(ladder[-1])
                risks = [
                    2 * others * len(basis)
                    - sum(np.sum(along(basis @ ladder[-1].T, values, index) ** 2) for values in reduced)
                    for basis in ladder
                ]
                self.bases[index] = ladder[int(np.argmin(risks))]
        self.counts = {axis.name: len(basis) for axis, basis in zip(grid.axes, self.bases, strict=True)}

    def __call__(self, values: Array) -> Array:
        return separable([basis.T for basis in self.bases], separable(self.bases, values))


def _ladder(axis: Axis) -> list[int]:
    most = min(len(axis), MOST_SPLINES)
    return sorted({min(round(6 * 1.25**rung), most) for rung in range(17)})


def _orthonormal_splines(axis: Axis, count: int) -> Array:
    if count > 0.8 * len(axis):
        return np.eye(len(axis))
    knots = np.pad(np.quantile(axis.nodes, np.linspace(0, 1, count - DEGREE + 1)), DEGREE, "edge")
    design = BSpline.design_matrix(axis.nodes, knots, DEGREE)
    factor = cholesky((design.T @ design).toarray(), lower=True)
    return np.asarray(solve_triangular(factor, np.eye(count), lower=True) @ design.T)
