"""One equation's sums from many tiles: its coefficients in them all, and the tiles that stand out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from pdesmith.discovery.frame import SMOOTH_FREEDOM, TOLERATED
from pdesmith.discovery.streaming.blocks import Box
from pdesmith.weakform import Array

FEWEST_TILES = 8
"""To take a standard error from their scatter."""
NOISE_DOUBT = 0.1
"""How far the measured share of the noise may be off."""
FALSE_ALARM = 1e-4
FAINT = 1e-4
"""Of the largest target in any tile. A residual under this is lost in the error of whatever made the data."""


@dataclass(frozen=True)
class Pool:
    """`total` and `noise` have the shape (tile, term, term), with the target as the first term."""

    total: Array
    noise: Array

    def among(self, chosen: Array) -> "Pool":
        return Pool(self.total[chosen], self.noise[chosen])

    @cached_property
    def telling(self) -> Array:
        """The tiles in which every term stands clear of the noise."""
        total, noise = (sums.diagonal(axis1=1, axis2=2) for sums in (self.total, self.noise))
        return np.flatnonzero((total > 4 * noise).all(1))

    @cached_property
    def coefficients(self) -> Array:
        """Noise in the terms would pull them towards zero, so its part of the sums is taken out."""
        return _solution(self._signal.sum(0))

    @cached_property
    def covariance(self) -> Array:
        """From the scatter between tiles, with what they would all get wrong alike."""
        steps = (self._signal @ _residual(self.coefficients))[:, 1:] @ self._inverse
        scatter = steps.T @ steps * len(steps) / (len(steps) - 1)
        return np.asarray(scatter + self._systematic)

    def misfits(self, coefficients: Array) -> Array:
        """Each tile's squared residual, over what noise and a solver's error could leave."""
        weights = _residual(coefficients)
        return np.asarray(self.total @ weights @ weights / self._allowed(weights))

    def usual_error(self, coefficients: Array) -> float:
        """The share of the target that is left beyond noise, in the better part of the tiles."""
        weights, total, noise = _residual(coefficients), self.total[self.telling], self.noise[self.telling]
        shares = (total - (1 + NOISE_DOUBT) * noise) @ weights @ weights / total[:, 0, 0]
        return float(np.sqrt(max(np.quantile(shares, 0.25, method="lower"), 0))) if len(shares) else 0.0

    def pulls(self, coefficients: Array) -> Array:
        """On the same scale, how much of that the tile's own coefficients would take away."""
        weights, signal = _residual(coefficients), self.total - self.noise
        slopes = (signal @ weights)[:, 1:]
        gains = np.einsum("ij,ijk,ik->i", slopes, _inverse(self.total[:, 1:, 1:]), slopes)
        return np.asarray(gains / self._allowed(weights))

    def drifts(self, boxes: Sequence[Box]) -> Iterator[tuple[Array, Array]]:
        """Ranges of tiles, with their own coefficients, that differ by too little to show in any one."""
        for chosen in (ranges := list(_ranges(boxes, self.telling))):
            own = self.among(chosen)
            change, signal = own.coefficients - self.coefficients, own._signal.sum(0)
            limit = -stdtrit(len(chosen) - 1, FALSE_ALARM / len(ranges))
            is_significant = (change**2 > limit**2 * own.covariance.diagonal()).any()
            if is_significant and change @ signal[1:, 1:] @ change > TOLERATED**2 * signal[0, 0]:
                yield chosen, own.coefficients

    @cached_property
    def _signal(self) -> Array:
        return np.asarray((self.total - self.noise)[self.telling])

    @cached_property
    def _inverse(self) -> Array:
        return _inverse(self._signal.sum(0)[1:, 1:])

    @property
    def _systematic(self) -> Array:
        total, noise = self.total[self.telling].sum(0), self.noise[self.telling].sum(0)
        weights, doubt = _residual(self.coefficients), NOISE_DOUBT * (self.coefficients - _solution(total))
        excess = max(weights @ (total - (1 + NOISE_DOUBT) * noise) @ weights, 0)
        return np.asarray(np.outer(doubt, doubt) + excess / SMOOTH_FREEDOM * self._inverse)

    def _allowed(self, weights: Array) -> Array:
        targets = self.total[:, 0, 0]
        floor = FAINT**2 * np.nanmax(targets, initial=0) or 1.0
        return np.asarray(self.noise @ weights @ weights + TOLERATED**2 * targets + floor)


def _residual(coefficients: Array) -> Array:
    return np.append(1.0, -coefficients)


def _solution(sums: Array) -> Array:
    return np.asarray(_inverse(sums[1:, 1:]) @ sums[1:, 0])


def _inverse(matrices: Array) -> Array:
    """The terms may differ in scale by any factor."""
    matrices = np.nan_to_num(matrices)
    sizes = np.sqrt(np.abs(matrices.diagonal(axis1=-2, axis2=-1)))
    scales = np.where(sizes > 0, sizes, 1)
    scales = scales[..., None] * scales[..., None, :]
    return np.asarray(np.linalg.pinv(matrices / scales, hermitian=True) / scales)


def _ranges(boxes: Sequence[Box], tiles: Array) -> Iterator[Array]:
    """`tiles` in halves, quarters and so on along each axis, for as long as each has enough."""
    for axis in range(len(boxes[0]) if len(tiles) else 0):
        ranks = np.unique([boxes[tile][axis].start for tile in tiles], return_inverse=True)[1]
        parts = 2
        while parts <= min(ranks.max() + 1, len(tiles) / FEWEST_TILES):
            ranges = (tiles[ranks * parts // (ranks.max() + 1) == index] for index in range(parts))
            yield from (chosen for chosen in ranges if len(chosen) >= FEWEST_TILES)
            parts *= 2
