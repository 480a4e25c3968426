"""The exact solution of Riemann's problem, for an ideal gas or for shallow water."""

import numpy as np
from scipy.optimize import brentq


def riemann(gamma, left, right, speeds, entropy=None):
    """Density, velocity and pressure at each x/t, from those on either side (Toro, chapter 4).

    With `entropy`, p = entropy*rho^gamma across shocks too, as in shallow water.
    """

    def behind(p, rho, ahead):
        """The density behind a wave, and the velocity that it adds."""
        sound, ratio, mu = (gamma * ahead / rho) ** 0.5, p / ahead, (gamma - 1) / (gamma + 1)
        if p <= ahead:
            return rho * ratio ** (1 / gamma), 2 * sound / (gamma - 1) * (ratio ** (0.5 - 0.5 / gamma) - 1)
        dense = rho * (ratio ** (1 / gamma) if entropy else (ratio + mu) / (mu * ratio + 1))
        return dense, ((p - ahead) * (1 / rho - 1 / dense)) ** 0.5

    def mismatch(p):
        return behind(p, *left[::2])[1] + behind(p, *right[::2])[1] + right[1] - left[1]

    p = brentq(mismatch, 1e-12, 1e5)
    u = left[1] - behind(p, *left[::2])[1]

    def half(rho, v, ahead, u, s):
        dense, sound = behind(p, rho, ahead)[0], (gamma * ahead / rho) ** 0.5
        if p > ahead:
            return np.where(
                s < (dense * u - rho * v) / (dense - rho), [[rho], [v], [ahead]], [[dense], [u], [p]]
            )
        fan = np.clip(
            (2 + (gamma - 1) * (v - s) / sound) / (gamma + 1), (dense / rho) ** (gamma / 2 - 0.5), 1
        )
        thinned = fan ** (2 / (gamma - 1))
        return np.array([rho * thinned, v + 2 * sound * (1 - fan) / (gamma - 1), ahead * thinned**gamma])

    mirrored = half(right[0], -right[1], right[2], -u, -speeds) * [[1], [-1], [1]]
    return np.where(speeds < u, half(*left, u, speeds), mirrored)
