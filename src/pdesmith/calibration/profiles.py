"""Profile-likelihood intervals: one unknown is held ever further out, and the others are fitted again.

The root of the rise in cost, in standard errors, is linear in the unknown where the fit is quadratic. So
Newton's method on it ends at once there, and follows the profile elsewhere.
"""

from dataclasses import dataclass, field

import numpy as np

from pdesmith.calibration.descent import descend
from pdesmith.calibration.noise import NoiseModel
from pdesmith.calibration.objective import Iterate, LinearModel, Objective
from pdesmith.numerics import Array

_REACH = 9.2
"""A profile that is still low four decades away is taken to stay so."""
_STRIDE = 2.3


@dataclass
class HalfProfile:
    end: float = np.nan
    """In z; infinite if the profile stays low as far as the bound."""
    points: list[tuple[float, float]] = field(default_factory=list)
    """Each z, with the root of the rise there."""
    better: Array | None = None
    """A place that fits better than the one from which the profile began."""
    heading: Array | None = None
    """The last step along it, in z."""
    is_cut: bool = False
    """Whether it ends where the problem can no longer be solved."""


def profiled(objective: Objective, best: Iterate, noise: NoiseModel, which: tuple[int, int]) -> HalfProfile:
    """`which` is the unknown, and the direction in z."""
    (k, side), unknowns, profile = which, objective.unknowns, HalfProfile()
    unit, floor, target = noise.unit(best.predicted), noise.cost(best.predicted), noise.quantile
    bound = (unknowns.least if side < 0 else unknowns.most)[k]
    limit = min(abs(bound - best.z[k]), _REACH + max(0, side * (unknowns.start[k] - best.z[k])))
    inside, outside, point, root, distance = 0.0, np.inf, best, 0.0, 0.0
    for _ in range(16):
        slope, curvature, trace = _local(objective, point, noise, k, unit)
        # The rise is taken as quadratic from here, in the parameter itself if that moves it less far.
        gap = target**2 - root**2
        reach = np.sqrt(max(slope**2 + curvature * gap, 0))
        step = (
            gap / (side * slope + reach + 1e-300)
            if root < 0.3 or side * slope <= 0
            else (target - root) * root / (side * slope)
        )
        # On a plateau just under the level, the root is near its target and the end still far off.
        if abs(root - target) < 0.04 * target and side * slope > 0 and abs(step) < 0.1 * min(distance, 1):
            profile.end = float(np.clip(best.z[k] + side * (distance + step), *sorted([best.z[k], bound])))
            return profile
        step = np.log1p(step) if unknowns.is_log[k] and side > 0 and step > 0 else step
        step = min(step, _STRIDE + max(0, side * (unknowns.start[k] - point.z[k]) - 7))
        goal = min(distance + step, limit)
        if inside >= limit:
            profile.end = side * np.inf
            return profile
        goal = goal if inside < goal < outside else (inside + min(outside, inside + 2 * _STRIDE)) / 2
        z = point.z + np.clip(trace * side * (goal - distance), -_STRIDE, _STRIDE)
        z[k] = best.z[k] + side * goal
        plain = np.where(np.arange(len(z)) == k, z, point.z)
        trial = objective.tried(z.clip(unknowns.least, unknowns.most), point) or objective.tried(plain, point)
        if trial and abs(trial.z - trial.anchor).max() > 1.6 and any(grid.outline for grid in trial.grids):
            trial = objective.tried(trial.z, trial, regrid=True) or trial
        if trial is None:
            outside, profile.is_cut = goal, True
            continue
        found = descend(objective, trial, noise, tolerance=0.15, evaluations=20, held=k)
        rise = (noise.cost(found.point.predicted) - (found.gain if found.is_settled else 0) - floor) / unit
        if rise < -0.2 * noise.variance(best.predicted) / unit:
            profile.better = found.point.z
            return profile
        profile.heading = found.point.z - point.z
        point, distance, root = found.point, goal, float(np.sqrt(max(rise, 0)))
        profile.points.append((float(z[k]), root))
        inside, outside, profile.is_cut = (
            (goal, outside, profile.is_cut) if root < target else (inside, goal, False)
        )
    profile.end = best.z[k] + side * outside
    return profile


def _local(
    objective: Objective, point: Iterate, noise: NoiseModel, k: int, unit: float
) -> tuple[float, float, Array]:
    """Of the profile at a point on it: half the slope of the rise, half its curvature, and how z follows."""
    least, most = objective.unknowns.room(point.z)
    whole = LinearModel(point, noise)
    # One that rests on a bound stays there.
    free = np.minimum(-least, most) * np.linalg.norm(whole.matrix, axis=0) > 0.05 * np.sqrt(unit)
    free[k] = False
    model, column, trace = LinearModel(point, noise, free), whole.matrix[:, k], np.zeros(len(free))
    shared = model.left.T @ column
    own = column - model.left @ shared
    trace[free] = -(model.right.T @ (shared / model.values)) / model.norms
    return float(-own @ whole.residuals / unit), float(own @ own / unit), trace
