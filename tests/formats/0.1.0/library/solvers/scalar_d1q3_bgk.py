"""D1Q3 with BGK collision in float64, for advection and diffusion.

The weights, the equilibrium and its moments follow from the moment conditions of the equation.
"""

from typing import Any

import numpy as np
from numba import njit, prange
from numba.extending import register_jitable
from numpy.typing import NDArray

Array = NDArray[Any]
real = np.float64
VELOCITIES = np.array([(0,), (-1,), (1,)])
WEIGHTS = np.array([2 / 3, 1 / 6, 1 / 6])
SOUND_SQUARED = 1 / 3


@register_jitable(inline="always")
def equilibrium(ux: Any, theta_x: Any) -> tuple[Any, ...]:
    """The share of φ in each population: its flux is u φ, and its second moment (θ + u u) φ."""
    return (
        2 / 3 * (-3 * theta_x / 2 - 3 * ux**2 / 2 + 3 / 2),
        1 / 6 * (3 * theta_x + 3 * ux**2 - 3 * ux),
        1 / 6 * (3 * theta_x + 3 * ux**2 + 3 * ux),
    )


@njit(parallel=True, fastmath=True, error_model="numpy", cache=True)
def collide(
    f0: Array,
    f1: Array,
    f2: Array,
    rates: Array,
    velocity: Array,
    source: Array,
    theta_x: float,
) -> None:
    """Collide in place, writing each population over its opposite. The source is shared like φ."""
    for i in prange(len(f0)):
        g0, g1, g2 = f0[i], f1[i], f2[i]
        omega, added = rates[i], source[i]
        phi = g0 + g1 + g2
        e0, e1, e2 = equilibrium(velocity[0, i], theta_x)
        n0 = g0 - phi * e0
        n1 = g1 - phi * e1
        n2 = g2 - phi * e2
        f0[i] = g0 + added * e0 - omega * n0
        f2[i] = g1 + added * e1 - omega * n1
        f1[i] = g2 + added * e2 - omega * n2
