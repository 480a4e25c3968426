"""The difference between two runs: its size in the norm asked for, and where it is largest."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from pdesmith.numerics import Array
from pdesmith.solving.discretisations.grids.axis import open_mesh, per_field
from pdesmith.solving.discretisations.grids.runs import GridRun, interpolated
from pdesmith.solving.task import Task

MARGIN = 0.05
"""How far from a trouble spot counts as away from it, as a share of each axis."""


@dataclass(frozen=True)
class Trouble:
    """The few places where two runs disagree, when they agree much better everywhere else."""

    places: list[dict[str, float]]
    elsewhere: Array
    """The largest difference in each field away from them."""


def difference(task: Task, fine: GridRun, coarse: GridRun) -> Array:
    """For each field, the largest over the frames of the norm of the difference."""
    points = [axis.check_points for axis in fine.grid]
    space, largest = tuple(range(2, 2 + len(points))), np.zeros(len(task.system.fields))
    for _, gap in _gaps(task, fine, coarse, points):
        if task.request.norm == "max":
            norms = gap.max(axis=space)
        else:
            weights = reduce(np.multiply.outer, [_trapezoid(at) for at in points], np.ones(()))
            power = 2 if task.request.norm == "l2" else 1
            norms = (weights * gap**power).sum(axis=space) ** (1 / power)
        largest = np.maximum(largest, norms.max(axis=0))
    return np.where(np.isnan(largest), np.inf, largest)


def trouble(task: Task, fine: GridRun, coarse: GridRun) -> Trouble | None:
    system, points = task.system, [axis.check_points for axis in fine.grid]
    mesh, aim = open_mesh(points), task.aim(fine.magnitudes).reshape(-1, *[1] * len(points))
    worst, places, elsewhere = 0.0, [], np.zeros(len(system.fields))
    for first, gaps in _gaps(task, fine, coarse, points):
        for frame, gap in enumerate(gaps, first):
            peak = (gap / aim).max()
            spots: list[dict[str, float]] = []
            while len(spots) < 4 and (excess := (gap / aim).max(axis=0)).max() > max(1, peak / 100):
                spot = [
                    at[i]
                    for at, i in zip(points, np.unravel_index(excess.argmax(), excess.shape), strict=True)
                ]
                gaps_to = [
                    abs(x - at) / length for x, at, length in zip(mesh, spot, system.lengths, strict=True)
                ]
                near = [
                    np.minimum(to, 1 - to if name in system.problem.periodic else 1) < MARGIN
                    for name, to in zip(system.axes, gaps_to, strict=True)
                ]
                gap = np.where(reduce(np.logical_and, near, np.True_), 0, gap)
                when = {} if task.times is None else {"t": float(task.times[frame])}
                digits = 3 - np.floor(np.log10(system.lengths)).astype(int)
                spots.append(dict(zip(system.axes, map(round, spot, digits), strict=True)) | when)
            elsewhere = np.maximum(elsewhere, per_field(gap, len(points)))
            if peak > worst:
                worst, places = peak, spots
    is_local = places and points and (elsewhere / aim.ravel()).max() < worst / 20
    return Trouble(places, elsewhere) if is_local else None


def _gaps(task: Task, fine: GridRun, coarse: GridRun, points: list[Array]) -> Iterator[tuple[int, Array]]:
    """A few frames at a time, each batch with the number of its first frame."""
    frames = min(len(fine.frames), len(coarse.frames))
    batch = max(1, int(2e6 / math.prod(map(len, points))))
    is_given = task.times is not None and min(task.system.rates) > 0
    for first in range(is_given, frames, batch):
        some = slice(first, min(first + batch, frames))
        if fine.grid == coarse.grid:
            gap = abs(interpolated(fine.grid, fine.frames[some] - coarse.frames[some], points))
        else:
            gap = abs(fine.sampled(points, some) - coarse.sampled(points, some))
        if fine.undefined is not None:
            gap *= interpolated(fine.grid, fine.undefined[some], points) < 0.5
        if first == 0 and task.times is not None:
            # The first frame is given, and is reported as given.
            gap[
                0, (np.array(task.system.rates) > 0) | np.isin(task.system.fields, task.problem.auxiliary)
            ] = 0
        yield first, gap


def _trapezoid(points: Array) -> Array:
    steps = np.diff(points) / np.ptp(points)
    return np.convolve(steps, [0.5, 0.5])
