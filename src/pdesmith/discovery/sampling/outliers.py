"""Gross outliers: samples far from what their neighbours predict, where the neighbours agree.

At a front the neighbours predict one another no better, so it is kept.
"""

from itertools import product

import numpy as np

from pdesmith.discovery.noise import MEDIAN_TO_DEVIATION, differences
from pdesmith.discovery.sampling.kriging import Kernel, Points, Predictor, tuned
from pdesmith.weakform import Array, Grid

SUSPECT, GROSS = 4.0, 6.0
"""In local standard deviations."""
SMALLEST = 1e-4
"""Of the field's spread. Below it, an outlier does no harm."""
ROUNDS = 6
MOST_EXAMINED = 300


def has_spikes(values: Array, grid: Grid) -> bool:
    """A quick look for nodes that stand out along every axis, while the lines beside them do not."""
    sizes = [
        np.abs(differences(values, axis.nodes, 4, index)).take(
            np.clip(np.arange(len(axis)) - 2, 0, len(axis) - 5), index
        )
        for index, axis in enumerate(grid.axes)
    ]
    least = np.nan_to_num(np.minimum.reduce(sizes))
    examined = np.flatnonzero(least > 10 * SMALLEST * np.nanstd(values))
    if not len(examined):
        return False
    examined = examined[np.argsort(least.ravel()[examined])]
    # The largest may all lie on a front, so some are taken from further down.
    ranks = np.unique(np.geomspace(1, len(examined), 2 * MOST_EXAMINED).astype(int))
    centres = np.column_stack(np.unravel_index(examined[-ranks], least.shape))
    half = {1: 16, 2: 4}.get(least.ndim, 2)
    offsets = np.array(list(product(range(-half, half + 1), repeat=least.ndim)))
    stands_out = np.ones(len(centres), bool)
    for index, size in enumerate(sizes):
        is_touched = (np.abs(offsets[:, index]) <= 2) & ~np.delete(offsets, index, 1).any(1)
        patches = centres[stands_out, None] + offsets[~is_touched]
        around = size.ravel()[np.ravel_multi_index(tuple(patches.T), size.shape, mode="clip").T]
        around[((patches < 0) | (patches >= size.shape)).any(-1)] = np.nan
        own = size[tuple(centres[stands_out].T)]
        calm, known = np.sum(GROSS * around < own[:, None], 1), np.isfinite(around).sum(1)
        stands_out[stands_out] = (calm >= 0.8 * known) & (known >= 16)
    return bool(stands_out.any())


class Screening:
    """Every point as the trusted others predict it. With `drops`, the outliers lose that trust."""

    def __init__(self, points: Points, metric: Kernel, drops: bool) -> None:
        self.points, self._all = points, np.arange(len(points.values))
        self.trusted = ~self._far_from_median(metric) if drops else np.ones(len(self._all), bool)
        self._floor = SMALLEST * float(np.std(points.values[self.trusted]))
        self._tune(metric, stages=3)
        if drops:
            before = self.trusted
            self._weed()
            if np.mean(before & ~self.trusted) > 2e-4 and self._is_mistuned():
                self._tune(self.kernel, stages=2)
                self._weed()

    @property
    def predictor(self) -> Predictor:
        return Predictor(self.points, self.kernel, self.trusted)

    @property
    def residuals(self) -> Array:
        return np.asarray(self.points.values - self.prediction.values)

    def _tune(self, metric: Kernel, stages: int) -> None:
        self.kernel = tuned(self.points.take(self.trusted), metric, stages)
        self.prediction = self.predictor.left_out(self._all)

    def _is_mistuned(self) -> bool:
        """Whether the outliers that were left had made the kernel smooth more than the rest needs."""
        chosen = np.flatnonzero(self.trusted)[:: max(len(self._all) // 1000, 1)]
        sharper = Predictor(self.points, self.kernel.stretched(1, self.kernel.nugget / 100), self.trusted)
        misses = np.abs(self.points.values[chosen] - sharper.left_out(chosen).values)
        return bool(misses.mean() < 0.8 * np.abs(self.residuals[chosen]).mean())

    def _far_from_median(self, metric: Kernel) -> Array:
        """A first guess, which no outlier can mislead. Sharp peaks are caught too, and come back later."""
        values = self.points.values
        neighbours = Predictor(self.points, metric).around(self._all)[:, :12]
        far = np.zeros(len(values), bool)
        for part in (values.real, values.imag) if np.iscomplexobj(values) else (values,):
            low, middle, high = np.quantile(part[neighbours], [0.2, 0.5, 0.8], axis=1)
            usual = (high - low) * np.sqrt(np.maximum(self.points.variances, 1))
            far |= np.abs(part - middle) > 3 * usual + SMALLEST * np.ptp(np.quantile(part, [0.1, 0.9]))
        return far

    def _weed(self) -> None:
        """Set aside the worst of each neighbourhood, again and again; then hear each one's case."""
        for _ in range(ROUNDS):
            scores, neighbours = self._scores(), self.prediction.neighbours
            usual = MEDIAN_TO_DEVIATION * np.median(scores[self.trusted])
            is_large = (scores > SUSPECT * usual) & (np.abs(self.residuals) > self._floor)
            chosen = np.flatnonzero(self.trusted & is_large)
            around = scores[neighbours[chosen]]
            is_worst = scores[chosen] >= around[:, :12].max(1)
            stands_out = scores[chosen] > SUSPECT * np.quantile(around, 0.4, axis=1)
            if not self._toggle(chosen[is_worst & stands_out]):
                break
        for _ in range(2 * ROUNDS):
            scores, chosen = self._scores(), np.flatnonzero(~self.trusted)
            around = scores[self.prediction.neighbours[chosen]]
            usual = np.maximum(np.sqrt(np.mean(around**2, 1)), np.sqrt(np.mean(around[:, :6] ** 2, 1)))
            usual = np.maximum(usual, MEDIAN_TO_DEVIATION * np.median(scores[self.trusted]))
            is_fair = (scores[chosen] <= GROSS * usual) | (np.abs(self.residuals[chosen]) <= self._floor)
            if not self._toggle(chosen[is_fair]):
                break

    def _scores(self) -> Array:
        return np.asarray(np.abs(self.residuals) / np.sqrt(self.points.variances + self.prediction.doubt))

    def _toggle(self, chosen: Array) -> bool:
        """Trust these points, or stop trusting them, and predict again where that matters."""
        if not len(chosen):
            return False
        self.trusted = self.trusted ^ np.isin(self._all, chosen)
        neighbours = self.prediction.neighbours
        is_stale = np.asarray(~self.trusted[neighbours].all(1))
        is_stale[neighbours[chosen]] = True
        is_stale |= ~self.trusted & is_stale[neighbours[:, 0]]
        stale = np.flatnonzero(is_stale)
        fresh = self.predictor.left_out(stale)
        for old, new in zip(self.prediction, fresh, strict=True):
            old[stale] = new
        return True
