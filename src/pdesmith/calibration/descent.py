"""Levenberg–Marquardt steps within bounds and a trust region.

`scipy.optimize.least_squares` needs one smooth function throughout. Here the grid and the weights change
between steps, and the end is judged in standard errors.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import lsq_linear

from pdesmith.calibration.noise import NoiseModel
from pdesmith.calibration.objective import Iterate, LinearModel, Objective
from pdesmith.numerics import Array

_LONGEST = 2.3
_REGRID = 1.6
"""A grid serves while no parameter changes by more than a factor of five."""
_JITTER = 0.05
"""Of the cost, in its units: what other time steps may change it by."""


@dataclass(frozen=True)
class Descent:
    point: Iterate
    noise: NoiseModel
    is_settled: bool
    gain: float
    """By how much the linear model says that the cost could still fall."""


def descend(
    objective: Objective,
    point: Iterate,
    noise: NoiseModel,
    *,
    tolerance: float,
    evaluations: int = 80,
    held: int | None = None,
    regrids: bool = True,
    rows: Array | None = None,
    watch: Callable[[Iterate, NoiseModel], bool | None] | None = None,
) -> Descent:
    """Until a step would move less than `tolerance` standard errors, or `watch` says so.

    With an unknown `held`, the noise model is held too. `rows` picks the readings that count.
    """
    unknowns, radius, promised, gain = objective.unknowns, 1.0, 0.0, np.inf
    free = np.arange(len(unknowns)) != held

    def cost(at: Iterate) -> float:
        return noise.cost(at.predicted if rows is None else np.where(rows, at.predicted, noise.data))

    for _ in range(evaluations):
        before, noise = noise, noise.reestimated(point.predicted) if held is None else noise
        model, unit = LinearModel(point, noise, free, rows), noise.variance(point.predicted)
        if rows is not None:
            unit = max(cost(point) / rows.sum(), noise.least_variance)
        least, most = (end[free] for end in unknowns.room(point.z))
        earlier, gain = gain, _gain(model, _bounded(model, 0.0, least, most))
        step = _within(model, radius, (unknowns.least - point.z)[free], (unknowns.most - point.z)[free])
        expected, negligible = _gain(model, step), tolerance**2 * unit
        # On a plateau the gain stays large, but no step realises any of it.
        is_flat = radius == _LONGEST and expected < min(negligible, promised)
        is_steady = np.allclose(
            [*noise.levels, noise.width], [*before.levels, before.width], rtol=0.03, atol=0
        )
        if (gain < negligible or is_flat) and is_steady:
            return Descent(point, noise, True, 0.0 if is_flat else gain)
        if (watch and watch(point, noise)) or (radius < 1 and expected < 1e-3 * negligible):
            break
        z = point.z.copy()
        z[free] += step
        trial, length, promised = objective.tried(z, point), float(np.linalg.norm(step)), expected
        actual = cost(point) - cost(trial) if trial else -np.inf
        is_slight = expected < _JITTER * unit and actual > -_JITTER * unit
        if actual > 0.6 * expected or (is_slight and length > 0.9 * radius and gain > unit):
            radius = min(max(radius, 2 * length), _LONGEST)
        elif actual < 0.25 * expected and not (is_slight and gain < earlier / 2):
            radius = length / (2 if actual > -expected else 4)
        if trial and (actual > 0 or is_slight):
            is_far = regrids and abs(z - point.anchor).max() > _REGRID and any(g.outline for g in trial.grids)
            point = (objective.tried(z, trial, regrid=True) if is_far else None) or trial
    return Descent(point, noise, gain < 25 * tolerance**2 * noise.variance(point.predicted), gain)


def remaining(objective: Objective, point: Iterate, noise: NoiseModel) -> float:
    """The length of the next Gauss-Newton step, in standard errors."""
    model = LinearModel(point, noise)
    gain = _gain(model, _bounded(model, 0.0, *objective.unknowns.room(point.z)))
    return float(np.sqrt(max(gain, 0) / noise.unit(point.predicted)))


def _gain(model: LinearModel, step: Array) -> float:
    change = model.reduced @ step
    return float(change @ (2 * model.target - change))


def _within(model: LinearModel, radius: float, least: Array, most: Array) -> Array:
    """The step of least damping that is no longer than `radius`."""
    if not len(model.values):
        return np.zeros(len(least))
    left, values, _ = np.linalg.svd(model.reduced, full_matrices=False)
    pulls = values * (left.T @ model.target)
    dampings = np.append(0, np.linalg.norm(pulls) / radius * np.geomspace(1e-30, 1, 1400))
    lengths = np.linalg.norm(pulls / (values**2 + dampings[:, None] + 1e-300), axis=1)
    return _bounded(model, dampings[(lengths <= 1.001 * radius).argmax()], least, most).clip(-radius, radius)


def _bounded(model: LinearModel, damping: float, least: Array, most: Array) -> Array:
    norms, count = model.norms, len(least)
    if not len(model.values):
        return np.zeros(count)
    # The small ridge keeps still what the data leave free.
    ridge = np.diag(np.sqrt(damping / norms**2 + 1e-6 * model.values.min() ** 2))
    size = np.linalg.norm(model.target) + 1e-300
    matrix, target = (
        np.vstack([model.reduced / norms, ridge]),
        np.append(model.target / size, np.zeros(count)),
    )
    ends = np.minimum(least, 0) * norms / size - 1e-300, np.maximum(most, 0) * norms / size + 1e-300
    scale = 1 / np.linalg.norm(matrix, axis=0)
    found = lsq_linear(matrix * scale, target, (ends[0] / scale, ends[1] / scale), method="bvls")
    return np.asarray(found.x * scale * size / norms)
