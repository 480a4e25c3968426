"""Linear least squares, and the Gauss-Newton iteration."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from pdesmith.numerics import Array

Point = TypeVar("Point")


def least_squares(columns: Array, target: Array) -> tuple[Array, Array]:
    """The coefficients, and their covariance for residuals of unit variance. Columns may differ in scale."""
    norms = np.linalg.norm(columns, axis=0)
    norms[norms == 0] = 1
    left, values, right = np.linalg.svd(columns / norms, full_matrices=False)
    inverse = right.conj().T / np.maximum(values, 1e-13) / norms[:, None]
    return inverse @ ((values > 1e-13) * (left.conj().T @ target)), (inverse @ inverse.conj().T).real


def gauss_newton(
    point: Point,
    trials: Callable[[Point], Iterable[Point]],
    iterations: int,
    cost: Callable[[Point], float] | None = None,
    is_settled: Callable[[Point, Point], bool] = lambda before, after: False,
) -> tuple[Point, bool]:
    """The last point, and whether the iteration came to rest.

    `trials` gives the Gauss-Newton step from a point, then ever shorter ones. The first that lowers `cost`
    is taken; without a cost, the first. A point is any object, because callers eliminate their linear
    unknowns at each one and keep that work, which `scipy.optimize.least_squares` has no place for.
    """
    for _ in range(iterations):
        better = next((trial for trial in trials(point) if not cost or cost(trial) < cost(point)), None)
        if better is None:
            return point, True
        before, point = point, better
        if is_settled(before, point):
            return point, True
    return point, False
