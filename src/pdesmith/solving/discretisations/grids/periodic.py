"""An even periodic grid with trigonometric interpolation. The unknowns are the values at its nodes."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from pdesmith.numerics import Array
from pdesmith.solving.discretisations.grids.axis import Nodes, along


@dataclass(frozen=True)
class PeriodicAxis:
    low: float
    length: float
    size: int

    @property
    def modes(self) -> Array:
        return np.fft.fftfreq(self.size, 1 / self.size)

    @property
    def finest(self) -> Array:
        """Which modes make up the tail of the spectrum."""
        return np.asarray(abs(self.modes) > min(self.size * 7 // 16, self.size // 2 - 1) - 0.5)

    def symbol(self, order: int) -> Array:
        """What a derivative multiplies each mode by. The shortest wave has no odd derivative."""
        wavenumbers = 2 * np.pi / self.length * self.modes
        wavenumbers[self.size // 2] *= 1 - order % 2
        return np.asarray(1j**order * wavenumbers**order)

    def spacing(self, points: Array) -> Array:
        return np.full_like(points, self.length / self.size)

    @property
    def check_points(self) -> Array:
        return self.low + np.linspace(0, self.length, 3 * self.size // 2 + 1)

    @property
    def weights(self) -> Array:
        return np.full(self.size, 1 / self.size)

    def nodes(self, which: Nodes = 0) -> Array:
        count = self.size if isinstance(which, int) else 0
        return self.low + self.length * np.arange(count) / self.size

    def basis(self, which: Nodes, order: int) -> Array:
        return _derivative_matrix(self, order)

    def fit(self, values: Array, dimension: int) -> Array:
        return values

    @property
    def quadrature(self) -> tuple[Array, Array]:
        count = 2 * self.size
        return self.low + self.length * np.arange(count) / count, np.full(count, self.length / count)

    def stretched(self, old: Array, new: Array) -> Self:
        return replace(self, low=float(new[0]), length=float(np.ptp(new)))

    def slopes(self, unknowns: Array) -> Array:
        values = np.fft.ifft(self.symbol(1) * np.fft.fft(unknowns))
        return values if np.iscomplexobj(unknowns) else values.real

    def interpolate(self, unknowns: Array, points: Array, dimension: int) -> Array:
        spectrum = np.moveaxis(np.fft.fft(unknowns, axis=dimension, norm="forward"), dimension, 0)
        spectrum[self.size // 2] /= 2
        spectrum = np.concatenate([spectrum, spectrum[[self.size // 2]]])
        modes = np.append(self.modes, self.size // 2).round().astype(int)
        phases, count = (points - self.low) / self.length, len(points) - 1
        if count > 0 and abs(phases - np.linspace(0, 1, count + 1)).max() < 1e-15 * (
            4 + abs(self.low) / self.length
        ):
            folded = np.zeros((count, *spectrum.shape[1:]), complex)
            for first in range(0, len(modes), count):  # an even grid takes an FFT; modes fold onto it
                chunk = np.argsort(modes)[first : first + count]
                folded[modes[chunk] % count] += spectrum[chunk]
            values = np.fft.ifft(folded, axis=0, norm="forward")[np.arange(count + 1) % count]
        else:
            chunks = np.array_split(phases, 1 + len(phases) * self.size // 2**20)
            waves = (np.exp(2j * np.pi * np.outer(chunk, modes)) for chunk in chunks)
            values = np.concatenate([along(matrix, spectrum, -spectrum.ndim) for matrix in waves])
        return np.moveaxis(values if np.iscomplexobj(unknowns) else values.real, 0, dimension)

    def tail(self, unknowns: Array, dimension: int) -> Array:
        spectrum = np.fft.fft(unknowns, axis=dimension, norm="forward")
        return np.asarray(abs(spectrum.compress(self.finest, dimension)).sum(axis=dimension, keepdims=True))


@lru_cache(maxsize=16)
def _derivative_matrix(axis: PeriodicAxis, order: int) -> Array:
    column, index = np.fft.ifft(axis.symbol(order)).real, np.arange(axis.size)
    return np.asarray(column[index[:, None] - index]) if order else np.eye(axis.size)


def fast_size(least: float) -> int:
    """The smallest size from `least` up on which the FFT is quick."""
    return min(base << max(0, int(np.ceil(np.log2(least / base)))) for base in (8, 10, 12, 18, 30))
