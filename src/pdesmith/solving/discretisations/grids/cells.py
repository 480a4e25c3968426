"""Equal cells with values at their centres, for solutions that may jump."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pdesmith.numerics import Array


@dataclass(frozen=True)
class CellAxis:
    low: float
    length: float
    size: int
    periodic: bool

    @property
    def step(self) -> float:
        return self.length / self.size

    @property
    def centres(self) -> Array:
        return self.low + self.step * (np.arange(self.size) + 0.5)

    @property
    def check_points(self) -> Array:
        return self.low + np.linspace(0, self.length, 2 * self.size + 1)

    @property
    def quadrature(self) -> tuple[Array, Array]:
        return self.centres, np.full(self.size, self.step)

    def spacing(self, points: Array) -> Array:
        return np.full_like(points, self.step)

    def stretched(self, old: Array, new: Array) -> Self:
        return replace(self, low=float(new[0]), length=float(np.ptp(new)))

    def slopes(self, unknowns: Array) -> Array:
        if self.periodic:
            return np.asarray((np.roll(unknowns, -1, -1) - np.roll(unknowns, 1, -1)) / (2 * self.step))
        return np.asarray(np.gradient(unknowns, self.step, axis=-1, edge_order=2))

    def interpolate(self, unknowns: Array, points: Array, dimension: int) -> Array:
        """Of degree five where the values are smooth, without overshoot at a jump, and of their sign."""
        position = (points - self.low) / self.step - 0.5
        values, left = np.moveaxis(unknowns, dimension, -1), np.floor(position).astype(int)
        if not self.periodic:
            left = left.clip(0, self.size - 2)

        def stencil(count: int) -> tuple[Array, list[Array]]:
            first = left + 1 - count // 2
            first = first if self.periodic else first.clip(0, self.size - count)
            return position - first, [values[..., (first + k) % self.size] for k in range(count)]

        (offset, six), (share, (a, b)), (_, (p, q, r, s)) = stencil(6), stencil(2), stencil(4)
        weights = [np.prod([(offset - j) / (k - j) for j in range(6) if j != k], axis=0) for k in range(6)]
        smooth = sum(weight * value for weight, value in zip(weights, six, strict=True))
        slack = abs(minmod(p - 2 * q + r, q - 2 * r + s))
        reach = a + share * (b - a)  # beyond the last centre, the straight line goes on
        low, high = np.minimum(np.minimum(a, b), reach), np.maximum(np.maximum(a, b), reach)
        least = values.min(axis=-1, keepdims=True)
        is_positive = least >= -1e-9 * values.max(axis=-1, keepdims=True)
        floor = np.where(is_positive, least.clip(0) / 2, -np.inf)
        limited: Array = np.maximum(np.clip(smooth, low - slack, high + slack), floor)
        return np.moveaxis(limited, -1, dimension)


def minmod(a: Array, b: Array) -> Array:
    return np.where(a * b > 0, np.where(abs(a) < abs(b), a, b), 0.0)
