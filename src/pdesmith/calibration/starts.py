"""Other places to start from, and the minima to which they lead."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pdesmith.calibration.descent import descend
from pdesmith.calibration.noise import NoiseModel
from pdesmith.calibration.objective import ROUGH, Iterate, LinearModel, Objective
from pdesmith.calibration.unknowns import Unknowns
from pdesmith.numerics import Array

_DECADE = np.log(10)


@dataclass(frozen=True)
class Start:
    z: Array
    grows: bool = False
    """Whether to fit the early readings first. Those of an oscillation then keep it in step."""


def mirrored(unknowns: Unknowns, best: Iterate, model: LinearModel) -> list[Start]:
    """With a sign changed, or with two values exchanged: the usual symmetries of a problem."""
    values, found = unknowns.values(best.z), []
    columns = model.matrix / (np.linalg.norm(model.matrix, axis=0) + 1e-300)
    for a, b in sorted(
        combinations(range(len(values)), 2), key=lambda pair: -abs(columns[:, pair].prod(axis=1).sum())
    ):
        if 1.05 < max(abs(values[[a, b]])) / (min(abs(values[[a, b]])) + 1e-300) < 300:
            found.append(values.copy())
            found[-1][[a, b]] = values[[b, a]]
    found[:0] = [values * np.where(np.arange(len(values)) == k, -1, 1) for k in range(len(values))]
    return [
        Start(unknowns.to_z(one)) for one in found if ((unknowns.low < one) & (one < unknowns.high)).all()
    ]


def scattered(
    unknowns: Unknowns, best: Array, count: int, decades: float, random: np.random.Generator, grows: bool
) -> list[Start]:
    """A Latin hypercube over the bounds or, where there are none, around the start and the best fit."""
    low = np.where(np.isfinite(unknowns.low) & (unknowns.least > -20), unknowns.least, np.nan)
    high = np.where(np.isfinite(unknowns.high) & (unknowns.most < 20), unknowns.most, np.nan)
    near = np.clip(best, unknowns.start - 7, unknowns.start + 7)
    low = np.where(np.isnan(low), np.minimum(unknowns.start, near) - decades * _DECADE, low)
    high = np.where(np.isnan(high), np.maximum(unknowns.start, near) + decades * _DECADE, high)
    shares = (
        random.permuted(np.tile(np.arange(count), (len(best), 1)), axis=1).T
        + random.random((count, len(best)))
    ) / count
    points = (low + (high - low) * shares).clip(unknowns.least, unknowns.most)
    return [Start(z, grows and index % 2 == 0) for index, z in enumerate(points)]


def ever_further(unknowns: Unknowns, random: np.random.Generator) -> list[Start]:
    """In place of a start at which there is no solution: in opposite pairs, up to four decades from it."""
    ways = random.uniform(-1, 1, (8, len(unknowns)))
    moves = ways / abs(ways).max(axis=1, keepdims=True) * np.geomspace(0.5, 4 * _DECADE, 8)[:, None]
    return [
        Start((unknowns.start + sign * move).clip(unknowns.least, unknowns.most))
        for move in moves
        for sign in (1, -1)
    ]


def explored(
    objective: Objective, best: Iterate, noise: NoiseModel, start: Start
) -> tuple[Array, float, bool] | None:
    """Where a descent on the grids of `best` ends, its score, and whether the two `are_alike`.

    None if it fails, or leads to `best`.
    """
    matrix, unit = LinearModel(best, noise).matrix, noise.variance(best.predicted)
    misfit = noise.cost(best.predicted)

    def is_home(point: Iterate, _: NoiseModel) -> bool:
        """Whether it fits worse than `best`, and a Gauss-Newton step would all but take it there."""
        model, offset = LinearModel(point, noise), point.z - best.z
        left = offset + model.right.T @ (model.target / model.values) / model.norms
        before, after = np.linalg.norm(matrix @ offset), np.linalg.norm(matrix @ left)
        is_near = after < 0.2 * before + 0.5 * np.sqrt(unit) and (len(model.null) or abs(left).max() < 0.3)
        return bool(is_near and noise.cost(point.predicted) > misfit - unit)

    if (point := objective.tried(start.z, best)) is None:
        return None
    for rows in horizons(objective) if start.grows else ():
        point = descend(objective, point, noise, tolerance=1, evaluations=5, regrids=False, rows=rows).point
    point = descend(
        objective, point, noise, tolerance=0.3, evaluations=25, regrids=False, watch=is_home
    ).point
    return (
        None
        if is_home(point, noise)
        else (point.z, noise.score(point.predicted), are_alike(point, best, noise))
    )


def are_alike(one: Iterate, other: Iterate, noise: NoiseModel) -> bool:
    """Whether rough grids could be all that parts their predictions, however precise the readings are."""
    return bool(np.mean(((one.predicted - other.predicted) / noise.ranges) ** 2) < (2 * ROUGH) ** 2)


def horizons(objective: Objective) -> list[Array]:
    """The readings up to ever later times."""
    sets = [forward.readings for forward in objective.forwards]
    times = np.concatenate([one.places.get("t", np.full(len(one), np.nan)) for one in sets])
    known = times[np.isfinite(times)]
    masks = [times <= np.quantile(known, 2.0**-k) for k in (4, 3, 2, 1) if len(known)]
    return [rows for rows in masks if rows.sum() > len(objective.unknowns)]
