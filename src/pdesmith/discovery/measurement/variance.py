"""How the noise of a reading depends on its size, and whether residuals are noise at all."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.fft import dct
from scipy.special import fdtrc, ndtri

from pdesmith.weakform import Array

FLOORS = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 0.5)
UNEVEN_COST = 8.0
"""In deviance, for the two numbers that uneven noise takes."""


@dataclass(frozen=True)
class VarianceLaw:
    """The variance goes as ``floor + |signal|^power``, with the signal in units of its root mean square."""

    power: int = 0
    floor: float = 0.0

    @classmethod
    def likeliest(cls, residuals: Array, signal: Array) -> "VarianceLaw":
        def deviance(law: VarianceLaw) -> float:
            shape = law.shape(signal)
            fit = len(signal) * np.log(np.mean(residuals**2 / shape) + 1e-300) + np.log(shape).sum()
            return float(fit + UNEVEN_COST * bool(law.power))

        # A few readings cannot vouch for a vast range of weights.
        floors = [floor for floor in FLOORS if floor * len(signal) ** 2.3 > 1]
        return min([cls(), *[cls(power, floor) for power in (1, 2) for floor in floors]], key=deviance)

    def shape(self, signal: Array) -> Array:
        size = np.sqrt(np.mean(signal**2)) or 1.0
        return np.asarray(self.floor + np.abs(signal / size) ** self.power)

    @property
    def kind(self) -> str:
        return ("of one size", "that of counts", "relative to the reading")[self.power]


def inflation_of(residuals: Sequence[Array]) -> float:
    """Of the variance of a mean, under a first-order autoregression with their correlation."""
    correlation = sum(one[1:] @ one[:-1] for one in residuals) / (sum(one @ one for one in residuals) or 1.0)
    correlation = np.clip(correlation, 0, 0.6)
    return float((1 + correlation) / (1 - correlation))


def pattern_in(residuals: Array) -> float:
    """By how many standard deviations the slowest waves hold more than white noise would give them."""
    power = dct(residuals / (np.sqrt(np.mean(residuals**2)) or 1.0), norm="ortho") ** 2
    counts = [count for count in 4 * 2 ** np.arange(12) if count <= max(len(power) / 2, 4)]
    # Against the power of the faster waves, which a pattern does not inflate.
    chance = min(fdtrc(n, len(power) - n, power[:n].mean() / (power[n:].mean() or 1.0)) for n in counts)
    return float(-ndtri(np.clip(chance * np.sqrt(len(counts)), 1e-300, 0.5)))
