"""All experiments together: the predictions and their slopes at any values of the unknowns."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pdesmith.calibration.forward import Forward, FrozenGrid, Goal
from pdesmith.calibration.noise import NoiseModel
from pdesmith.calibration.unknowns import Unknowns
from pdesmith.errors import InputError
from pdesmith.numerics import Array
from pdesmith.solving.stops import TIME_LIMIT, Reason, Stop, Unsuitable

ROUGH = 1e-2
"""Of the readings' range: the error allowed while the minimum is sought."""


@dataclass(frozen=True)
class Iterate:
    z: Array
    predicted: Array
    slopes: Array
    """With respect to z."""
    grids: tuple[FrozenGrid, ...]
    anchor: Array
    """The z for which the grids were made."""
    accuracy: float
    """Of the slopes, relative."""
    sizes: Array
    """The typical changes of z, of which the slopes come from a small share."""
    has_tangents: bool
    """Whether any slopes are from the linearised equations."""


@dataclass(frozen=True)
class Objective:
    unknowns: Unknowns
    forwards: Sequence[Forward]
    ranges: Array
    """Of each reading's quantity."""
    by_tangents: bool = True

    @property
    def rows(self) -> list[slice]:
        """Of each experiment."""
        ends = np.cumsum([0, *(len(forward.readings) for forward in self.forwards)])
        return list(map(slice, ends, ends[1:]))

    def values(self, z: Array, experiment: int) -> dict[str, float]:
        values = self.unknowns.values(z)
        return {name: float(values[k]) for name, k in self.unknowns.of_experiment[experiment].items()}

    def hasty(self) -> "Objective":
        """One that gives up on values at which a solve is much harder."""
        forwards = list(map(copy.copy, self.forwards))
        for forward in forwards:
            forward.is_hasty = True
        return replace(self, forwards=forwards)

    def rough_goals(self) -> list[Goal]:
        return self._goals(ROUGH * self.ranges, np.zeros((0, len(self.ranges))))

    def fine_goals(self, spreads: Array, influence: Array, shift: float) -> list[Goal]:
        """`influence` takes errors in the predictions to those of the unknowns, over what is allowed.

        Each prediction is held to a share of its noise too, for the sake of the profiles and the residuals.
        """
        allowed = np.minimum(min(10 * shift, 1) * spreads, min(shift / 10, ROUGH) * self.ranges)
        return self._goals(allowed, influence * np.sqrt(len(self.forwards)))

    def refined(
        self, z: Array, goals: Sequence[Goal], like: Iterate | None = None, most: float = np.inf
    ) -> Iterate:
        """On new grids. This and `at` raise `Stop` if there is no solution."""
        pairs = enumerate(zip(self.forwards, goals, strict=True))
        grids = tuple(forward.refined(self.values(z, k), goal, most)[0] for k, (forward, goal) in pairs)
        return self._linearised(z, grids, z, like)

    def at(self, z: Array, like: Iterate) -> Iterate:
        """On the grids of `like`."""
        return self._linearised(z, like.grids, like.anchor, like)

    def on_finer_grids(self, point: Iterate) -> Iterate:
        return self._linearised(
            point.z, [replace(one, grid=one.finer) for one in point.grids], point.anchor, point
        )

    def tried(self, z: Array, like: Iterate, regrid: bool = False) -> Iterate | None:
        """None if the problem cannot be solved at these values."""
        try:
            if not regrid:
                return self.at(z, like)
            most = 5 * max(grid.checks for grid in like.grids) + 3000
            return self.refined(z, [grid.goal for grid in like.grids], like, most)
        except (Stop, InputError) as failure:
            reraise_if_final(failure)
            return None

    def predicted(self, z: Array, like: Iterate) -> Array | None:
        try:
            pairs = enumerate(zip(self.forwards, like.grids, strict=True))
            return np.concatenate(
                [forward.predicted(self.values(z, k), grid)[1] for k, (forward, grid) in pairs]
            )
        except (Stop, InputError) as failure:
            reraise_if_final(failure)
            return None

    def room(self, z: Array, sizes: Array, experiment: int) -> dict[str, tuple[float, float]]:
        """As `Forward.linearised` takes it."""
        unknowns, values = self.unknowns, self.unknowns.values(z)
        below, above = values - unknowns.low, unknowns.high - values
        changes = np.minimum(sizes * abs(unknowns.slopes(z)), 10 * np.maximum(below, above))
        changes, distances = np.where(above < below, -changes, changes), np.minimum(below, above)
        return {name: (changes[k], distances[k]) for name, k in unknowns.of_experiment[experiment].items()}

    def _linearised(
        self, z: Array, grids: Sequence[FrozenGrid], anchor: Array, like: Iterate | None
    ) -> Iterate:
        had_tangents = bool(like and like.has_tangents and self.by_tangents)
        sizes, slopes, responses = self._sizes(z, like), np.zeros((len(self.ranges), len(z))), []
        for k, (forward, grid, rows) in enumerate(zip(self.forwards, grids, self.rows, strict=True)):
            responses.append(
                forward.linearised(
                    self.values(z, k), grid, self.room(z, sizes, k), self.by_tangents, had_tangents
                )
            )
            slopes[rows, list(self.unknowns.of_experiment[k].values())] = responses[-1].slopes
        predicted = np.concatenate([one.values for one in responses])
        if not (abs(predicted) < 1e100).all() or not (abs(slopes) < 1e100).all():
            raise Unsuitable("a prediction is not a finite number")
        accuracy, used = max(one.accuracy for one in responses), tuple(one.grid for one in responses)
        return Iterate(
            z,
            predicted,
            slopes * self.unknowns.slopes(z),
            used,
            anchor,
            accuracy,
            sizes,
            any(one.has_tangents for one in responses),
        )

    def _sizes(self, z: Array, like: Iterate | None) -> Array:
        """Under 1 for an unknown that acts strongly, such as a date; over 1 for one that has all but gone."""
        if like is None:
            return np.ones(len(z))
        ratio = abs(self.unknowns.slopes(z) / self.unknowns.slopes(like.z))
        effects = abs(like.slopes / np.maximum(self.ranges, abs(like.predicted))[:, None]).max(axis=0) * ratio
        largest = np.where(self.unknowns.is_log & (z < -3), np.exp(-z - 3), 1)
        return np.asarray(np.clip(3 / (effects + 1e-300), 1e-4, largest))

    def _goals(self, allowed: Array, influence: Array) -> list[Goal]:
        goals = []
        for forward, rows in zip(self.forwards, self.rows, strict=True):
            data = forward.readings.values
            sizes = np.array([abs(data[own]).max() for own in forward.sampler.rows.values()])
            shares = [allowed[rows][own].min() for own in forward.sampler.rows.values()] / (sizes + 1e-300)
            rtol = float(np.clip(shares.min() / 3, 1e-11, 1e-3))
            goals.append(
                Goal(rtol, partial(_groups, forward, rtol / allowed[rows], rtol * influence[:, rows], rtol))
            )
        return goals


def _groups(
    forward: Forward, weights: Array, influence: Array, rtol: float, predicted: Array
) -> list[tuple[Array, float]]:
    """A prediction that misses its reading by far need not be known closely."""
    readings = forward.readings
    if len(lost := np.flatnonzero(~np.isfinite(predicted))):
        place = ", ".join(
            f"{c} = {x[lost[0]]:g}" for c, x in readings.places.items() if np.isfinite(x[lost[0]])
        )
        name, problem = readings.quantities[lost[0]], forward.problem
        if name in problem.events:
            raise Unsuitable(f"{name} does not come near to happening within the range of t")
        raise InputError(
            f"the reading of {name} at {place} is outside the domain, or {name} is not finite there"
        )
    misfits = weights * (predicted - readings.values)
    groups = [(misfits, max(1.0, ROUGH * float(abs(misfits).max()) / rtol))]
    return [*groups, (influence @ predicted, 1.0)] if len(influence) else groups


def reraise_if_final(failure: Exception) -> None:
    """Other values of the parameters cannot help if the time is up."""
    if isinstance(failure, Stop) and failure.reason in {*TIME_LIMIT, Reason.INTERRUPTED}:
        raise failure


class LinearModel:
    """The cost near an iterate, without the directions whose slopes cannot be told from zero."""

    def __init__(
        self, point: Iterate, noise: NoiseModel, free: Array | None = None, rows: Array | None = None
    ) -> None:
        self.point, self.free = point, np.ones(len(point.z), bool) if free is None else free
        self.residuals, self.matrix = noise.weighed(point.predicted, point.slopes)
        signal = np.linalg.norm(noise.weighed(point.predicted, point.predicted[:, None])[1])
        if rows is not None:
            self.residuals, self.matrix = self.residuals * rows, self.matrix * rows[:, None]
        columns = self.matrix[:, self.free]
        self.norms = (
            np.maximum(np.linalg.norm(columns, axis=0), 1e-2 * signal / point.sizes[self.free]) + 1e-300
        )
        left, values, right = np.linalg.svd(columns / self.norms, full_matrices=False)
        is_known = values > 10 * point.accuracy
        self.left, self.values, self.right = left[:, is_known], values[is_known], right[is_known]
        self.null = right[~is_known]
        """Rows, in the coordinates ``z*norms``."""
        self.reduced, self.target = (
            self.values[:, None] * self.right * self.norms,
            self.left.T @ self.residuals,
        )

    def covariance(self, unit: float) -> Array:
        """Of z. It means nothing along `null`."""
        root = self.right.T / self.values / self.norms[:, None]
        return np.asarray(unit * root @ root.T)

    def is_determined(self, gradients: Array) -> Array:
        """Whether each row, the gradient of some function of z, is free of the unknown directions."""
        scaled = gradients / self.norms
        leak = np.linalg.norm(scaled @ self.null.T, axis=-1)
        return np.asarray(leak <= max(1e-3, 100 * self.point.accuracy) * np.linalg.norm(scaled, axis=-1))
