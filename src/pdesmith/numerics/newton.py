"""Damped Newton iteration, continuation and pseudo-time.

Progress is judged by the size of the next correction, not of the residual, so the equations need no
scaling (Deuflhard's natural monotonicity test).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pdesmith.numerics import Array
from pdesmith.numerics.dae import Dae

Measure = Callable[[Array], Array]
Correction = Callable[[Array], Array]
"""From y to ``J⁻¹ F(y)``, with a Jacobian that was made somewhere near."""

_DIVERGING = 0.7


@dataclass(frozen=True)
class Newton:
    """One variant of the iteration."""

    iterations: int = 60
    jacobians: int = 40
    """The most that it makes."""
    keeps_jacobian_below: float = 0.05
    """A Jacobian is used again while each correction is at most this share of the last."""
    least_damping: float = 1.0
    trusts_rate: bool = False
    """Stop on the error that the rate of convergence predicts. Safe only from a good first guess."""

    def solve(
        self,
        y: Array,
        *,
        size: Measure,
        tolerance: Measure,
        rounding: Measure,
        correction: Correction | None = None,
        linearise: Callable[[Array], Correction] | None = None,
        is_exact: bool = False,
    ) -> Array | None:
        """A root near `y`, or None if the iteration fails.

        It starts with `correction`, if there is one, and calls `linearise` for a better one. `is_exact`
        says that `correction` holds the true Jacobian. Near y, it ends at a correction whose `size` is below
        ``tolerance(y)``, or at one below ``rounding(y)`` that cannot be improved on.
        """
        allowed, made = tolerance(y), 0
        step: Array | None = None
        for _ in range(self.iterations):
            if correction is None and linearise is not None:
                correction, step, is_exact, made = linearise(y), None, True, made + 1
            assert correction is not None
            if step is None:
                step = correction(y)
                sizes = size(step)
            ahead = tolerance(y - step)
            scale, may_renew = np.maximum(allowed, ahead), linearise is not None and made < self.jacobians
            length = float((sizes / scale).max())
            # A small correction from an old Jacobian proves nothing until the next shows its rate.
            if length < (1 if is_exact else 1e-6):
                return np.asarray(y - step)
            damping, rate = 1.0, np.inf
            while np.isfinite(length):
                trial = y - damping * step
                left = size(following := correction(trial))
                rate = float((left / scale).max()) / length
                if rate < 1 - damping / 4 or not (is_exact and may_renew) or damping < 2 * self.least_damping:
                    break
                if (sizes <= rounding(y)).all():
                    return y
                damping /= 2
            is_contracting = damping == 1 and rate < _DIVERGING
            if is_contracting and rate * length * (rate / (1 - rate) if self.trusts_rate else 1) < 1:
                return np.asarray(trial - following)
            if is_contracting and (rate < self.keeps_jacobian_below or not may_renew):
                y, allowed, step, sizes, is_exact = trial, ahead, following, left, False
            elif may_renew and rate < 1 - damping / 4:
                y, allowed, correction = trial, tolerance(trial), None
            elif may_renew and not is_exact:
                correction = None
            else:
                return np.asarray(y - step) if (sizes <= rounding(y)).all() else None
        return None


def steady_state(
    dae: Dae, guess: Array, newton: Newton, time: float = 0.0, offset: Array | float = 0.0
) -> Array | None:
    """A y with ``F(time, y) = offset``, as a batch of one. If F is linear, this is iterative refinement."""
    times = np.array([time])

    def linearise(about: Array) -> Correction:
        jacobian = dae.linearised(time, [about])
        return lambda y: jacobian.solve(0.0, dae.residual(times, [y])[0] - offset, 1e-5)[None]

    guess = dae.constrained(times, guess)
    correction = linearise(guess)
    if dae.is_linear:  # in a field that is zero, the second correction would be as large as the first
        guess = guess - correction(guess)
    return newton.solve(
        guess,
        size=dae.magnitudes,
        tolerance=lambda y: 1e-3 * dae.aim(dae.magnitudes(y)),
        rounding=lambda y: dae.rounding(dae.magnitudes(y)),
        correction=correction,
        linearise=None if dae.is_linear else linearise,
        is_exact=True,
    )


def continuation(
    solve: Callable[[float, Array], Array | None], start: Array, stride: float, least_stride: float
) -> Array | None:
    """Follow a root from `start` at s = 0 to s = 1. ``solve(s, guess)`` gives the root at s, or None."""
    reached = 0.0
    while reached < 1:
        goal = min(1.0, reached + stride)
        if (found := solve(goal, start)) is not None:
            start, reached, stride = found, goal, 2 * stride
        elif (stride := (goal - reached) / 4) < least_stride:
            return None
    return start


def pseudo_transient(correction: Callable[[Array, float], Array], y: Array, size: Measure) -> Array | None:
    """A state near to a stable root, by implicit steps in a pseudo-time that move no field by much.

    ``correction(y, damping)`` is Newton's, with an inertia of `damping` times the rate of diffusion.
    """
    damping = 1e4
    y = y - correction(y, 1e8)  # the boundary values take hold at once
    first = scale = np.maximum(size(y), np.nan_to_num(size(correction(y, damping)))) + 1e-300
    for _ in range(200):
        step = correction(y, damping)
        if (change := float((size(step) / np.maximum(scale, 1e-3 * first.max())).max())) < 0.3:
            y, damping = y - step, damping / (3 if change < 0.1 else 1.2)
            scale = np.maximum(scale, size(y))
        else:
            damping *= 4
        if not 1e-3 < damping < 1e12:
            break
    return y if damping < 1 else None
