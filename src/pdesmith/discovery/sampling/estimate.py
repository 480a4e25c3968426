"""One variable at the nodes of a grid, from samples anywhere, with the size of its errors."""

from dataclasses import dataclass

import numpy as np

from pdesmith.discovery.noise import FAINTEST_NOISE, MEDIAN_TO_DEVIATION, MeasurementErrors
from pdesmith.discovery.sampling.kriging import KrigingPrediction
from pdesmith.discovery.sampling.outliers import Screening
from pdesmith.weakform import Array, Coverage, Grid

FEW = 10
LARGEST_GROWTH = 1e3
"""Of the variance, from the samples to a node between them. Beyond it the kernel is not believed."""
PATCH = 6.0
"""The number of samples over whose area the error of a prediction stays alike."""


@dataclass(frozen=True)
class GriddedVariable:
    values: Array
    """Measured where a sample is at the node or beside it, and predicted elsewhere. NaN outside."""
    errors: MeasurementErrors
    coverage: Coverage | None = None


def estimated(screening: Screening, grid: Grid, inside: Array, is_on_grid: bool) -> GriddedVariable:
    nodes = _Nodes(screening, grid, inside, is_on_grid)
    return nodes.balanced() if nodes.is_noisy() else nodes.filled()


class _Nodes:
    def __init__(self, screening: Screening, grid: Grid, inside: Array, is_on_grid: bool) -> None:
        self.points, self.trusted, self.own = screening.points, screening.trusted, screening.prediction
        self.residuals, self.inside, self.is_on_grid = screening.residuals, inside, is_on_grid
        nearest = [
            np.searchsorted((axis.nodes[1:] + axis.nodes[:-1]) / 2, along)
            for axis, along in zip(grid.axes, self.points.places.T, strict=True)
        ]
        flat = np.ravel_multi_index(nearest, grid.shape)
        self.used = np.flatnonzero(self.trusted & inside.ravel()[flat])
        self.homes = (np.cumsum(inside) - 1)[flat[self.used]]
        """For each point in use, its node among those inside."""
        places = np.column_stack([np.broadcast_to(mesh, grid.shape)[inside] for mesh in grid.mesh.values()])
        is_open = np.ones(len(places), bool)
        is_open[self.homes] = not is_on_grid
        found = screening.predictor.at(places[is_open])
        self.at = KrigingPrediction(*[np.empty((len(places), *part.shape[1:]), part.dtype) for part in found])
        for whole, left_out, new in zip(self.at, self.own, found, strict=True):
            whole[self.homes], whole[is_open] = left_out[self.used], new
        self.spread = float(np.std(self.points.values[self.trusted])) or 1.0
        self.squares = np.abs(self.residuals) ** 2 / (self.points.variances + self.own.gain)
        """Each one's estimate of the variance of the noise."""

    def is_noisy(self) -> bool:
        """Smoothing pays only against noise. The best prediction of clean data amplifies it."""
        typical = MEDIAN_TO_DEVIATION * np.sqrt(np.median(self.squares[self.trusted]))
        local = self.squares[self.own.neighbours].mean(1)
        low, high = np.quantile(local[self.trusted], [0.25, 0.75])
        is_even = high < 4 * low or np.median(self.own.gain) < 0.5
        return bool(typical > FAINTEST_NOISE * self.spread and is_even)

    def filled(self) -> GriddedVariable:
        """For clean data. The errors of the filling serve as weights."""
        values = self.at.values.copy()
        near, doubts = self.at.neighbours, self.points.variances + self.own.doubt
        growth = np.minimum((1 + self.at.doubt) / doubts[near].mean(1), LARGEST_GROWTH)
        variance = (np.abs(self.residuals) ** 2)[near].mean(1) * growth
        if self.is_on_grid:
            values[self.homes], variance[self.homes] = self.points.values[self.used], 0
        size = np.sqrt(variance + (FAINTEST_NOISE * self.spread) ** 2)
        return GriddedVariable(
            self._on_grid(values, np.nan), MeasurementErrors(self._on_grid(size, np.median(size)), 0.0)
        )

    def balanced(self) -> GriddedVariable:
        """For noisy data. Each sample corrects the prediction for as many nodes as it stands for.

        So the bias of the prediction cancels in any integral, and what is left is white noise.
        """
        used, variances, gain = self.used, self.points.variances, self.own.gain
        areas, level = self._areas(), self._noise_variances()
        weight = np.bincount(self.homes, areas[used], len(self.at.values))
        shares = areas[used] / np.maximum(weight[self.homes], 1e-300)
        guess = self.at.values.copy()
        if not self.is_on_grid:  # a guess must not hold the noise of the samples that correct it
            pull = self.own.doubt / (self.own.doubt + variances)
            np.subtract.at(guess, self.homes, shares * (pull * self.residuals)[used])
        values = guess.copy()
        np.add.at(values, self.homes, shares * self.residuals[used])
        scatter = np.sqrt(np.bincount(self.homes, shares**2 * (level * variances)[used], len(guess)))

        added = level * (areas**2 * variances + gain * ((areas - 1) ** 2 + np.maximum(areas - 1, 0)))
        near = self.at.neighbours
        variance = added[near].sum(1) / areas[near].sum(1).clip(1e-9)
        # Far from the samples nothing corrects the prediction, and its error is alike over a whole patch.
        excess = np.maximum(self.at.doubt - 2 * np.median(self.own.doubt), 0)
        size = np.sqrt(variance + PATCH * excess * np.maximum(areas, 1)[near].mean(1) * level[near].mean(1))
        typical = float(np.sqrt(np.median((level * variances)[self.trusted])))
        return GriddedVariable(
            self._on_grid(values, np.nan),
            MeasurementErrors(self._on_grid(size, np.median(size)), typical, self._on_grid(scatter, 0)),
            Coverage(self._on_grid(guess, np.nan), self._on_grid(weight, 0)),
        )

    def _areas(self) -> Array:
        """How many nodes each sample stands for: every node is shared among its neighbours, by precision."""
        precision = 1 / (self.points.variances + np.median(self.own.gain))
        shares = precision[self.at.neighbours]
        shares /= shares.sum(1, keepdims=True)
        return np.bincount(self.at.neighbours.ravel(), shares.ravel(), len(precision))

    def _noise_variances(self) -> Array:
        """One level for all, but for where the residuals depart from it by more than chance."""
        near = self.own.neighbours
        narrow = np.column_stack([self.squares * self.trusted, self.squares[near[:, :FEW]]]).mean(1)
        usual = MEDIAN_TO_DEVIATION**2 * np.median(self.squares[self.trusted])
        is_calm = self.trusted & (narrow < 3 * usual)
        usual = float(self.squares[is_calm].mean()) if is_calm.any() else usual
        wide = self.squares[near].mean(1)[near].mean(1)
        level = np.where(
            np.abs(np.log(wide / usual + 1e-300)) < 4 / np.sqrt(near.shape[1] * 1.5), usual, wide
        )
        return np.maximum(np.where(narrow > 3 * level, narrow, level), 0.01 * usual)

    def _on_grid(self, values: Array, outside: float) -> Array:
        whole = np.full(self.inside.shape, outside, values.dtype)
        whole[self.inside] = values
        return whole
