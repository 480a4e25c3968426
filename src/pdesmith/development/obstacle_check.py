"""Verification stops at boxes. This checks the surface of an obstacle with a manufactured solution."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import sympy as sp

from pdesmith.data.formulas import formula
from pdesmith.development.obstacles import SIDE, Obstacle
from pdesmith.language import Problem, to_function
from pdesmith.verification import (
    Array,
    Crash,
    Fatal,
    Finding,
    Inputs,
    Name,
    Output,
    Sandbox,
    Solver,
    Timeout,
    Verdict,
    inputs_of,
    statements_of,
)

ENOUGH = 0.02
"""The largest error that passes, relative to the solution, once it is also falling."""
_SAMPLES = {2: 800, 3: 120}


@dataclass(frozen=True, kw_only=True)
class _WithObstacle(Inputs):
    obstacle: Obstacle

    @cached_property
    def _outline(self) -> Array:
        """The points of a fine grid that lie just inside."""
        from scipy.ndimage import binary_erosion

        axes = self.problem.axes
        points = np.meshgrid(
            *[np.linspace(*self.problem.domain[a], _SAMPLES[len(axes)]) for a in axes], indexing="ij"
        )
        inside = to_function(sp.Piecewise((1, self.obstacle.inside), (0, True)), axes)(*points) > 0
        return np.asarray(np.stack(points, axis=-1)[inside & ~binary_erosion(inside, border_value=1)])

    @cached_property
    def surface(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self._outline)

    @property
    def size(self) -> float:
        """Half of its least width."""
        return float(np.ptp(self._outline, axis=0).min() / 2) if len(self._outline) else math.inf

    def values(self, n: int, name: Name, *arguments: Array) -> Array:
        if name[:2] == ("boundary", SIDE):  # its formula is the answer, so it holds only on the surface
            places = np.stack(np.broadcast_arrays(*arguments)[-len(self.problem.axes) :], axis=-1)
            astray = np.maximum(self.surface.query(places)[0] - _cell(self.problem, n), 0)
            return np.asarray(self.functions[name](*arguments) * (1 - np.minimum(4 * astray / self.size, 2)))
        values = super().values(n, name, *arguments)
        if name[0] in ("source", "initial"):  # with them, a solver that ignored the obstacle would be right
            inside = to_function(sp.Piecewise((1, self.obstacle.inside), (0, True)), self.problem.axes)
            return np.asarray(values * (1 - 3 * inside(*arguments[-len(self.problem.axes) :])))
        return values


def check_obstacle(
    verdict: Verdict, tester: Path, problem: Problem, obstacle: Obstacle, sandbox: Sandbox, seconds: float
) -> Verdict:
    exact, times = _manufactured(problem)
    data = {
        name: problem.jets.substitute(operator, exact)
        for name, (operator, _) in statements_of(problem).items()
    }
    plain = inputs_of(problem, times, data)
    surface: dict[Name, object] = {
        ("boundary", SIDE, name): formula(problem, exact[name]) for name in obstacle.values
    }
    inputs = _WithObstacle(problem, times, {**plain.functions, **surface}, obstacle=obstacle)  # type: ignore[dict-item]
    errors, why = [], "the error does not vanish"
    with Solver(tester, sandbox) as solver:
        for n in (16, 32, 64, 128) if len(problem.axes) == 2 else (12, 24, 48):
            try:
                errors.append(_error(solver.run(inputs, n, seconds), problem, obstacle, exact))
            except Timeout as late:
                message = (
                    f"time ran out: with the obstacle, the solver {late} at n = {n}; raise --max-seconds"
                )
                return replace(verdict, status="inconclusive", message=message)
            except Crash as crash:
                errors, why = [], f"the solver {crash}"
                if isinstance(crash, Fatal):
                    break
            is_resolved = _cell(problem, n) < 0.6 * inputs.size
            if is_resolved and len(errors) > 1 and errors[-1] < min(ENOUGH, errors[-2] / 1.7):
                note = (
                    f"with the obstacle, the error falls from {errors[-2]:.2g} to {errors[-1]:.2g} at n = {n}"
                )
                return replace(verdict, notes=(*verdict.notes, note))
    if errors and errors[-1] < ENOUGH and not is_resolved:
        return replace(
            verdict, status="inconclusive", message="the obstacle is too small for its size to be checked"
        )
    finding = Finding(
        "boundary", f"with the obstacle in place, {why} (errors: {np.round(errors, 4).tolist()})", side=SIDE
    )
    return replace(
        verdict, status="failed", message="the obstacle is not imposed as written", findings=(finding,)
    )


def _cell(problem: Problem, n: int) -> float:
    """About the side of a square cell."""
    return float(
        np.prod([np.ptp(problem.domain[axis]) for axis in problem.axes]) ** (1 / len(problem.axes)) / n
    )


def _manufactured(problem: Problem) -> tuple[dict[str, sp.Expr], Array | None]:
    """Plane waves at the speed of the problem's own data. Each is transverse, so it has no divergence."""
    low, high = np.array([problem.domain[axis] for axis in problem.axes]).T
    random = np.random.default_rng(0)
    points = [random.uniform(*problem.domain[name], 200) for name in problem.coordinates]
    given = [*problem.initial.values(), *(c.value for side in problem.boundary.values() for c in side)]
    size = max(float(abs(formula(problem, value)(*points)).max()) for value in given) or 1.0
    names = _in_axis_order(problem)
    exact = dict.fromkeys(problem.fields, sp.S.Zero)
    for _ in range(2):
        wave = random.uniform(1, 3, len(low)) * random.choice([-1, 1], len(low)) / (high - low)
        amplitude = random.normal(size=len(names))
        if problem.constraints:
            amplitude -= wave * (amplitude @ wave) / (wave @ wave)
        phase = sum(
            k * sp.Symbol(axis) for k, axis in zip(wave.tolist(), problem.axes, strict=True)
        ) + random.uniform(0, math.tau)
        for name, part in zip(names, (amplitude / np.linalg.norm(amplitude)).tolist(), strict=True):
            exact[name] += size / 2 * part * sp.sin(phase)
    if problem.steady:
        return exact, None
    start, end = problem.domain["t"]
    return exact, np.linspace(start, min(end, start + (high - low).min() / size), 3)


def _in_axis_order(problem: Problem) -> Sequence[str]:
    """The fields to compare: for flow, the components of the velocity."""
    if not problem.constraints:
        return problem.fields
    continuity = problem.residuals[problem.fields.index(problem.constraints[0])]
    by_axis = {subscript: name for name, subscript in problem.unknowns.found_in(continuity).values()}
    return [by_axis[axis] for axis in problem.axes if axis in by_axis]


def _error(output: Output, problem: Problem, obstacle: Obstacle, exact: dict[str, sp.Expr]) -> float:
    points = np.meshgrid(*output.nodes, indexing="ij")
    is_open = to_function(sp.Piecewise((0, obstacle.inside), (1, True)), problem.axes)(*points) > 0
    if is_open.all():
        raise Crash("has no node inside it, so it is too small to check")
    when = [] if output.times is None else [output.times[-1]]
    truth = np.array(
        [formula(problem, exact[name])(*when, *points)[is_open] for name in _in_axis_order(problem)]
    )
    found = [
        (output.fields[name][-1] if when else output.fields[name])[is_open]
        for name in _in_axis_order(problem)
    ]
    return float(abs(found - truth).max() / abs(truth).max())
