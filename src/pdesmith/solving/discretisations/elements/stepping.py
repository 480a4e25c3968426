"""The weak form in time, by three-stage Radau IIA on a fixed grid of times."""

import math
from collections.abc import Iterator

import numpy as np
import sympy as sp

from pdesmith.errors import InputError
from pdesmith.numerics import Array
from pdesmith.numerics.radau import Radau
from pdesmith.numerics.stepping import EqualSteps, Step, Stuck, march
from pdesmith.solving.discretisations.elements.dae import ElementDae
from pdesmith.solving.discretisations.elements.space import ElementSpace
from pdesmith.solving.discretisations.elements.task import ElementTask
from pdesmith.solving.stops import Breakdown, Reason

_FEWEST_STEPS = 10


def time_grid(task: ElementTask) -> Array:
    """The frames, the jumps of the data, and enough times between to see each pulse."""
    assert task.times is not None
    features = task.features["t"]
    growth = task.dispersion.growth
    grid = _subdivided(task.times, math.ceil(_FEWEST_STEPS * task.longest_gap / np.ptp(task.times) - 1e-9))
    grid = np.union1d(grid, [b for b in features.breaks if abs(grid - b).min() > 1e-10 * np.ptp(grid)])
    while True:
        holding = np.clip(np.searchsorted(grid, features.places), 1, len(grid) - 1)
        long = np.unique(holding[features.missed_by(grid[holding] - grid[holding - 1])])
        # A long step damps even a mode that should grow, but any seed shows within 40 e-folds.
        is_damping = np.diff(grid) > np.maximum(2 / (growth + 1e-300), (grid[:-1] - grid[0]) / 20)
        # Neighbours stay alike, so that the flanks of a pulse are seen too.
        steps = np.pad(np.diff(grid), 1, constant_values=np.inf)
        steep = np.flatnonzero(is_damping | (steps[1:-1] > 4.1 * np.minimum(steps[:-2], steps[2:]))) + 1
        if not len(split := np.union1d(long, steep)):
            return grid
        grid = np.union1d(grid, (grid[split] + grid[split - 1]) / 2)


def _subdivided(grid: Array, parts: int) -> Array:
    return np.append(grid[:-1, None] + np.diff(grid)[:, None] * np.arange(parts) / parts, grid[-1])


def states(space: ElementSpace, stops: Array, substeps: int) -> Iterator[tuple[Array, bool]]:
    """The state at the start and after each step, and whether it is a frame."""
    task, start = space.task, float(stops[0])
    # A jump at the end of a step belongs to the next.
    margin = 1e-13 * np.diff(stops).min() + 4 * np.spacing(abs(stops).max())
    radau = Radau(ElementDae(space), 3, margin=margin, persists=True)
    given = [_initial(space, subscript, start)[None] for subscript in ("", "t")]
    last = first = Step(start, [*given, *[0 * given[0]] * (max(task.system.rates) - 1)])
    try:
        for step, is_frame in task.framed(march(radau, EqualSteps(substeps), first, stops[1:].tolist())):
            stages = step.stages[0]
            _check_stride(space, np.concatenate([last.state[0], stages]))
            if last is first:
                yield _consistent(space, given[0][0], radau.tableau.nodes, stages), True
                step.stages = None  # it may have jumped to meet the boundary values, so it predicts nothing
            yield step.state[0][0], is_frame
            last = step
    except Stuck as stuck:
        raise Breakdown(Reason.MAY_BLOW_UP, time=stuck.time) from None


def _check_stride(space: ElementSpace, vectors: Array) -> None:
    """A step must not pass over a narrow range of values in which a term changes, as latent heat does."""
    for index, name in enumerate(space.task.problem.fields):
        if len((features := space.task.features[name]).places):
            path = np.array([space.probed(vector)[index] for vector in vectors])
            if features.stepped_over(path[:-1], path[1:]).any():
                raise Breakdown(Reason.STEPPED_OVER, name=name)


def _initial(space: ElementSpace, subscript: str, start: float) -> Array:
    problem, laws = space.task.problem, space.laws
    formulas = {
        f: problem.initial.get(laws.jets.symbol(f, subscript).name, sp.S.Zero) for f in problem.fields
    }
    for name, laplacian in laws.laplacians.items():
        if max(laws.jets.order(residual, laplacian, "t") for residual in laws.residuals) > 0:
            formulas[laplacian] = sum(laws.jets.differentiate(formulas[name], a * 2) for a in laws.axes)
    space.set_time(start)
    if not np.isfinite(vector := space.projected(formulas)).all():
        raise InputError("initial: not a finite real number everywhere in the domain")
    return vector


def _consistent(space: ElementSpace, state: Array, nodes: Array, stages: Array) -> Array:
    """A field without a derivative in time has no initial value; it is read off the first step."""
    state, back = state.copy(), np.linalg.inv(np.vander(nodes))[-1] @ stages
    for name, rate in zip(space.task.problem.fields, space.task.system.rates, strict=True):
        if not rate:
            state[space.span(name)] = back[space.span(name)]
    return state
