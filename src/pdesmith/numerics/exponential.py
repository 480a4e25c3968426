"""Exponential time differencing of order four (ETDRK4, in Krogstad's form of 2005).

It steps ``u_t = operator @ u + gain * forcing(t, u)`` with one small matrix for each Fourier mode:
`operator` has shape ``(variable, variable, *modes)``. The linear part is exact, however stiff.
"""

from collections.abc import Callable
from functools import lru_cache
from math import factorial

import numpy as np

from pdesmith.numerics import Array
from pdesmith.numerics.stepping import Step, Stepper


def etdrk4(operator: Array, forcing: Callable[[float, Array], Array], gain: Array | float = 1.0) -> Stepper:
    times: Callable[[Array, Array], Array]
    if operator[~np.eye(len(operator), dtype=bool)].any():
        times, phis = (lambda matrix, state: (matrix * state).sum(axis=1)), _matrix_phis
    else:
        times, phis, operator = np.multiply, _scalar_phis, np.einsum("ii...->i...", operator)

    @lru_cache(maxsize=1)
    def weights(h: float) -> tuple[Array, ...]:
        half, q1, q2, _ = phis(h / 2 * operator)
        whole, p1, p2, p3 = phis(h * operator)
        of_forcing = q1 / 2, q2, p1, 2 * p2, 2 * p2 - 4 * p3, 4 * p3 - p2
        return half, whole, *[h * gain * weight for weight in of_forcing]

    def step(last: Step, h: float) -> Step:
        half, whole, half_kick, half_bend, kick, bend, middle, final = weights(h)
        t, u = last.time, last.state
        at_u = forcing(t, u)
        midway, end = times(half, u) + times(half_kick, at_u), times(whole, u) + times(kick, at_u)
        a = forcing(t + h / 2, midway) - at_u
        midway += times(half_bend, a)
        b = forcing(t + h / 2, midway) - at_u
        c = forcing(t + h, end + times(bend, b)) - at_u
        a += b
        end += times(middle, a)
        end += times(final, c)
        return Step(t + h, end, h)

    return step


def _scalar_phis(z: Array) -> list[Array]:
    """exp(z) and φ₁ to φ₃, where φₖ(z) = Σ zʲ/(j + k)!. Near zero the series avoids cancellation."""
    phis, small = [np.exp(z)], abs(z) < 1
    for k in (1, 2, 3):
        phis.append((phis[-1] - 1 / factorial(k - 1)) / np.where(small, 1, z))
        phis[-1][small] = np.polyval([1 / factorial(j + k) for j in range(17, -1, -1)], z[small])
    return phis


def _matrix_phis(z: Array) -> list[Array]:
    """The same for a matrix at each mode: they are the top row of the exponential of a larger matrix."""
    from scipy.linalg import expm

    n = len(z)
    distinct, which = np.unique(z.reshape(n * n, -1).T, axis=0, return_inverse=True)
    larger = np.tile(np.eye(4 * n, k=n, dtype=complex), (len(distinct), 1, 1))
    larger[:, :n, :n] = distinct.reshape(-1, n, n)
    top = np.moveaxis(expm(larger)[which.ravel(), :n], 0, -1)
    return [top[:, k * n : (k + 1) * n].reshape(z.shape) for k in range(4)]
