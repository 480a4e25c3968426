"""Prediction from the nearest samples: ordinary kriging, with a kernel chosen by cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree

from pdesmith.weakform import Array

NEIGHBOURS = {1: 12, 2: 32, 3: 56, 4: 72}
"""By the number of axes along which neighbours are sought."""
NUGGETS = 1e-13, 3.0
LAYER_GAP = 30.0
"""In kernel lengths: so wide that layers do not see one another."""
ENTRIES_A_BATCH = 200_000
TRIAL_ENTRIES = 400_000


class Points(NamedTuple):
    places: Array
    values: Array
    variances: Array
    """Of the noise, up to one common factor."""

    def take(self, chosen: Array) -> "Points":
        return Points(self.places[chosen], self.values[chosen], self.variances[chosen])


class KrigingPrediction(NamedTuple):
    values: Array
    gain: Array
    """The variance that it takes from its neighbours' noise, in the units of `Points.variances`."""
    doubt: Array
    """Its whole variance under the kernel, in the same units."""
    neighbours: Array
    """Nearest first."""


@dataclass(frozen=True)
class Kernel:
    """A Gaussian covariance. `nugget` is the variance of the noise over that of the signal."""

    lengths: Array
    nugget: float = 1e-3
    layer: int | None = None
    """An axis across which nothing is predicted, such as time when the sensors stand still."""

    @property
    def free(self) -> Array:
        return np.array([axis != self.layer for axis in range(len(self.lengths))])

    def stretched(self, factors: Array | float, nugget: float) -> "Kernel":
        lengths = self.lengths.copy()
        lengths[self.free] *= factors
        return replace(self, lengths=lengths, nugget=float(np.clip(nugget, *NUGGETS)))


class Predictor:
    """Predicts from the `trusted` ones among some points."""

    def __init__(self, points: Points, kernel: Kernel, trusted: Array | None = None) -> None:
        self.points, self.kernel = points, kernel
        self.trusted = np.arange(len(points.values)) if trusted is None else np.flatnonzero(trusted)
        self.count = min(NEIGHBOURS[min(int(kernel.free.sum()), 4)], len(self.trusted) - 1)
        self._tree = KDTree(points.places[self.trusted] / kernel.lengths, balanced_tree=False)

    def at(self, places: Array) -> KrigingPrediction:
        return _kriged(self.points, self.kernel, places, self._nearest(places, np.full(len(places), -1)))

    def left_out(self, chosen: Array) -> KrigingPrediction:
        """Each of the chosen points, from the others."""
        return _kriged(self.points, self.kernel, self.points.places[chosen], self.around(chosen))

    def around(self, chosen: Array) -> Array:
        return self._nearest(self.points.places[chosen], chosen)

    def _nearest(self, places: Array, own: Array) -> Array:
        nearest = np.empty((len(places), self.count), np.int32)
        for rows in _batches(len(places), self.count):
            found = self.trusted[self._tree.query(places[rows] / self.kernel.lengths, self.count + 1)[1]]
            is_own = found == own[rows, None]
            is_own[:, -1] = ~is_own[:, :-1].any(1)
            nearest[rows] = found[~is_own].reshape(-1, self.count)
        return nearest


def tuned(points: Points, kernel: Kernel, stages: int = 3) -> Kernel:
    """The kernel that best predicts some of the points from the others. `kernel` gives the first metric.

    The neighbours depend on the metric, so they are sought afresh at each stage.
    """
    random = np.random.default_rng(0)
    for stage in range(stages):
        predictor = Predictor(points, kernel)
        count = max(TRIAL_ENTRIES // predictor.count**2, 150) * (1 + (stage == stages - 1))
        chosen = spread_evenly(points.places / kernel.lengths, int(kernel.free.sum()), count, random)
        trial = _CrossValidation(points, chosen, predictor.around(chosen))
        kernel = trial.improved(trial.scanned(kernel) if stage == 0 else kernel)
    return kernel


def spread_evenly(places: Array, dimensions: int, count: int, random: np.random.Generator) -> Array:
    """Some of the places, drawn by the room around them, so that a crowd counts no more than its area."""
    pool = random.choice(len(places), min(8 * count, len(places)), replace=False)
    if len(pool) <= count:
        return pool
    room = KDTree(places, balanced_tree=False).query(places[pool], [12])[0][:, 0] ** dimensions
    room = np.clip(room / np.quantile(room, 0.9), 1e-9, 1)
    return random.choice(pool, count, replace=False, p=room / room.sum())


class _CrossValidation(NamedTuple):
    points: Points
    chosen: Array
    neighbours: Array

    def miss(self, kernel: Kernel) -> float:
        places, values, variances = self.points.take(self.chosen)
        errors = np.abs(values - _kriged(self.points, kernel, places, self.neighbours).values)
        return float(np.log(np.mean(errors / np.sqrt(np.maximum(variances, 1))) + 1e-300))

    def scanned(self, kernel: Kernel) -> Kernel:
        offsets = self.points.places[self.neighbours[:, -1]] - self.points.places[self.chosen]
        reach = float(np.median(np.linalg.norm((offsets / kernel.lengths)[:, kernel.free], axis=1))) or 1.0
        starts = product((0.7, 2.0), (1e-11, 1e-7, 1e-4, 1e-2, 0.3))
        return min((kernel.stretched(reach * factor, nugget) for factor, nugget in starts), key=self.miss)

    def improved(self, kernel: Kernel) -> Kernel:
        def moved(steps: Array) -> Kernel:
            return kernel.stretched(np.exp(steps[1:]), kernel.nugget * np.exp(4 * steps[0]))

        size = 1 + int(kernel.free.sum())
        simplex = 0.5 * np.vstack([np.zeros(size), np.eye(size)])
        options = {"initial_simplex": simplex, "maxfev": 7 * size, "xatol": 0.3, "fatol": 0.003}
        found = minimize(
            lambda steps: self.miss(moved(steps)) + 0.003 * steps @ steps,  # no drift where nothing is gained
            simplex[0],
            method="Nelder-Mead",
            bounds=[(-1.2, 1.2)] * size,
            options=options,
        )
        return moved(found.x)


def _kriged(points: Points, kernel: Kernel, places: Array, neighbours: Array) -> KrigingPrediction:
    count = neighbours.shape[1]
    values, (gain, doubt) = np.empty(len(places), points.values.dtype), np.empty((2, len(places)))
    for rows in _batches(len(places), count**2):
        near = points.take(neighbours[rows])
        offsets = (near.places - places[rows, None]) / kernel.lengths
        halves, ones = -0.5 * np.sum(offsets**2, -1, keepdims=True), np.ones((*near.values.shape, 1))
        left, right = np.dstack([offsets, halves, ones]), np.dstack([offsets, ones, halves])
        matrix = left @ right.transpose(0, 2, 1)  # -|a - b|²/2, in one product
        np.exp(np.maximum(matrix, -60, out=matrix), out=matrix)
        matrix.reshape(len(matrix), -1)[:, :: count + 1] = 1 + NUGGETS[0] + kernel.nugget * near.variances
        towards = np.exp(halves)
        simple, level = np.moveaxis(np.linalg.solve(matrix, np.dstack([towards, ones])), -1, 0)
        lacking = 1 - simple.sum(1)
        weights = simple + level * (lacking / level.sum(1))[:, None]
        values[rows] = near.values[:, 0] + np.sum(weights * (near.values - near.values[:, :1]), 1)
        gain[rows] = np.sum(weights**2 * near.variances, 1)
        doubt[rows] = 1 - np.sum(simple * towards[..., 0], 1) + lacking**2 / level.sum(1)
    return KrigingPrediction(values, gain, np.maximum(doubt / kernel.nugget, gain), neighbours)


def _batches(rows: int, entries: int) -> Iterator[slice]:
    step = max(ENTRIES_A_BATCH // entries, 1)
    return (slice(start, start + step) for start in range(0, rows, step))
