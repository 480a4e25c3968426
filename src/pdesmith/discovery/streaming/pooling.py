"""One equation's sums from many tiles: its coefficients in them all, and the tiles that stand out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from pdesmith.discovery.frame import SMOOTH_DOF, TOLERATED
from pdesmith.discovery.streaming.blocks import Box
from pdesmith.weakform import Array

FEWEST_TILES = 6
"""To take a standard error from their scatter."""
NOISE_DOUBT = 0.1
"""How far the measured share of the noise may be off."""
FALSE_ALARM = 1e-4
FAINT = 1e-4
"""Of a tile's terms, or of the largest target in any tile. Whatever made the data may be that far off."""
UNUSUAL = 3.0
AT_REST = 1e-2
"""Of the largest target. A state at rest fits its coefficients at any common scale."""


@dataclass(frozen=True)
class Pool:
    """`total` and `noise` have the shape (tile, term, term), with the target as the first term."""

    total: Array
    noise: Array

    def among(self, chosen: Array) -> "Pool":
        return Pool(self.total[chosen], self.noise[chosen])

    @cached_property
    def telling(self) -> Array:
        """The tiles that are not at rest, and in which every term stands clear of the noise."""
        total, noise = (sums.diagonal(axis1=1, axis2=2) for sums in (self.total, self.noise))
        moves = total[:, 0] > AT_REST**2 * np.nanmax(total[:, 0], initial=0)
        return np.flatnonzero(moves & (total > 4 * noise).all(1))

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

    def solver_error(self, coefficients: Array) -> float:
        """How much of the size of its terms an equation may leave: a few times what it does in most tiles.

        Not of the target, which vanishes where the terms come into balance.
        """
        weights, telling = _residual(coefficients), self.among(self.telling)
        excess = (telling.total - (1 + NOISE_DOUBT) * telling.noise) @ weights @ weights
        usual = np.quantile(excess / telling._sizes(weights), 0.25, method="lower") if len(excess) else 0
        return FAINT + UNUSUAL * float(np.sqrt(max(usual, 0)))

    def misfits(self, coefficients: Array) -> Array:
        """Each tile's squared residual, over what noise and a solver's error could leave."""
        weights = _residual(coefficients)
        return np.asarray(self.total @ weights @ weights / self._allowed(coefficients))

    def pulls(self, coefficients: Array) -> Array:
        """On the same scale, how much of that the tile's own coefficients would take away."""
        slopes = ((self.total - self.noise) @ _residual(coefficients))[:, 1:]
        gains = np.einsum("ij,ijk,ik->i", slopes, _inverse(self.total[:, 1:, 1:]), slopes)
        return np.asarray(gains / self._allowed(coefficients))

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
        return np.asarray(np.outer(doubt, doubt) + excess / SMOOTH_DOF * self._inverse)

    def _sizes(self, weights: Array) -> Array:
        return np.asarray(self.total.diagonal(axis1=1, axis2=2) @ weights**2)

    def _allowed(self, coefficients: Array) -> Array:
        weights, targets = _residual(coefficients), self.total[:, 0, 0]
        errors = TOLERATED**2 * targets + self.solver_error(coefficients) ** 2 * self._sizes(weights)
        floor = FAINT**2 * np.nanmax(targets, initial=0) or 1.0
        return np.asarray(self.noise @ weights @ weights + errors + floor)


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
