"""Fifth-order WENO fluxes, in the form of Shu and Osher (1989) with the weights of Borges et al. (2008)."""

import numpy as np

from pdesmith.numerics import Array

GHOSTS = 3


def weno_flux(flux: Array, state: Array, speed: float) -> Array:
    """At each face, by Lax–Friedrichs splitting. Arrays run ``(equation, ..., cell)``, with ghost cells."""
    rightward, leftward = _upwind(np.array([flux + speed * state, (flux - speed * state)[..., ::-1]]) / 2)
    return np.asarray(rightward + leftward[..., ::-1])


def rusanov_flux(flux: Array, state: Array, speeds: Array) -> Array:
    """Of first order. It keeps depths, densities and pressures positive."""
    left, right = (..., slice(GHOSTS - 1, -GHOSTS)), (..., slice(GHOSTS, 1 - GHOSTS))
    damping = np.maximum(speeds[left], speeds[right]) * (state[right] - state[left])
    return np.asarray((flux[left] + flux[right] - damping) / 2)


def _upwind(flux: Array) -> Array:
    """The flux at each face, from the five cells around it that lie mostly upwind (to the left)."""
    steps = np.diff(flux[..., :-1])
    a, b, c, d = (steps[..., k : steps.shape[-1] - 3 + k] for k in range(4))
    spread = np.ptp(flux.reshape(*flux.shape[:2], -1), axis=-1).reshape(
        *flux.shape[:2], *[1] * (flux.ndim - 2)
    )
    floor = (1e-9 * spread) ** 2 + 1e-290
    bends = 13 / 3 * np.diff(steps) ** 2 + floor
    rough = [
        bends[..., :-2] + (3 * b - a) ** 2,
        bends[..., 1:-1] + (b + c) ** 2,
        bends[..., 2:] + (3 * c - d) ** 2,
    ]
    contrast = abs(rough[0] - rough[2])
    left, middle, right = (ideal * (1 + contrast / r) for ideal, r in zip((1, 6, 3), rough, strict=True))
    correction = left * (5 * b - 2 * a) + middle * (b + 2 * c) + right * (4 * c - d)
    return np.asarray(flux[..., 2:-3] + correction / (6 * (left + middle + right)))
