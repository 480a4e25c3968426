"""The parent's side of a case: the functions that a solver reads, and tables of them in time."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp
from numpy.polynomial import chebyshev

from pdesmith.data.formulas import formula
from pdesmith.language import Problem
from pdesmith.verification.child import MAX_MESSAGE, Array, Function
from pdesmith.verification.meshes import geometry_of, with_bounds
from pdesmith.verification.waves import Waves, evaluator, plain

Name = tuple[str, ...]
"""The path of a function in a case, such as ``("boundary", "x-", "u")``."""

FRAMES = 9
_CHUNK = 2**14
_TABLE_NODES = 256
_TABLE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Inputs:
    """Everything in a case but `n`. The functions take ``problem.coordinates``."""

    problem: Problem
    times: Array | None
    functions: Mapping[Name, Function]
    """On a region, those of the boundary take the outward normal as well."""
    expression: Callable[[Name], sp.Expr] | None = None
    """The formula of a function."""
    longest_step: Callable[[int], float] | None = None
    """For each n; None leaves the step to the solver."""

    def outline(self, n: int) -> dict[str, Any]:
        problem = self.problem
        return {
            "n": n,
            "domain": {axis: problem.domain[axis] for axis in problem.axes},
            "times": None if self.times is None else self.times.tolist(),
            "parameters": {name: (float(v.real), float(v.imag)) for name, v in problem.parameters.items()},
            "functions": [list(name) for name in self.functions],
            "keys": [*problem.coordinates, *problem.fields],
        }

    def dt(self, n: int) -> float | None:
        """A whole number of steps leads from each output time to the next."""
        if self.times is None or self.longest_step is None:
            return None
        gap = float(self.times[1] - self.times[0])
        return gap / math.ceil(gap / self.longest_step(n) - 1e-9)

    def answer(self, n: int, what: str, name: Sequence[str], arguments: list[Array]) -> list[Array]:
        if what == "dt":
            return [] if (dt := self.dt(n)) is None else [np.array(dt)]
        if what == "mesh":
            return (
                geometry.arrays(n, self.problem.boundary) if (geometry := geometry_of(self.problem)) else []
            )
        if what == "table":
            return self._table(n, tuple(name), arguments)
        return [self.values(n, tuple(name), *arguments)]

    def values(self, n: int, name: Name, *arguments: Array) -> Array:
        """Initial data answers only for the start and boundary data only for its side, wherever it is
        asked: their formulas may be the solution itself."""
        shape = np.broadcast_shapes(*map(np.shape, arguments))
        if 8 * math.prod(shape) > MAX_MESSAGE:
            raise ValueError("a request for too many values")
        point: list[Any] = list(map(_without_repeats, arguments))
        if name[0] == "initial" and self.times is not None:
            point.insert(0, self.times[0])
        if name[0] == "boundary" and (geometry := geometry_of(self.problem)):
            first = not self.problem.steady
            places = np.stack(np.broadcast_arrays(*point[first:]), axis=-1)
            found = geometry.facets(name[1], n).nearest(places.reshape(-1, places.shape[-1]))
            point[first:] = [row.reshape(places.shape[:-1]) for rows in found for row in rows.T]
        elif name[0] == "boundary":
            axis, end = name[1][0], name[1][1]
            point[self.problem.coordinates.index(axis)] = self.problem.domain[axis][end == "+"]
        return in_chunks(self.functions[name], point, shape)

    def _table(self, n: int, name: Name, points: list[Array]) -> list[Array]:
        """Snapshots at a few times, with the Chebyshev series of their weights at any time; or nothing,
        if that would not reproduce the function to rounding."""
        from scipy.linalg import qr

        assert self.times is not None
        nodes = chebyshev.chebpts1(_TABLE_NODES)
        moments = self.times[0] + (nodes + 1) / 2 * (self.times[-1] - self.times[0])
        spread = np.broadcast_arrays(*points)
        size = spread[0].size if spread else 1
        picks = np.random.default_rng(0).integers(size, size=min(96, 4 * size))
        sample = self.values(n, name, moments[:, None], *[axis.flat[picks] for axis in spread])
        if not np.isfinite(sample).all():
            return []
        noise = _TABLE_TOLERANCE * abs(sample).max()
        triangle, order = qr(sample.T, mode="r", pivoting=True)
        rank = max(1, np.count_nonzero(abs(triangle.diagonal()) > noise))
        weights = np.linalg.lstsq(sample[order[:rank]].T, sample.T)[0].T
        series = chebyshev.chebvander(nodes, _TABLE_NODES - 1).T @ weights * (2 / _TABLE_NODES)
        series[0] /= 2
        felt = abs(series @ sample[order[:rank]]).max(axis=1) > noise / 10
        series = series[: 1 + np.flatnonzero(felt).max(initial=0)]
        if len(series) > 0.8 * _TABLE_NODES:
            return []
        checks = [10, 100, 200]
        both = moments[[*checks, *order[:rank]]].reshape(-1, *[1] * (spread[0].ndim if spread else 0))
        truth, snapshots = np.split(self.values(n, name, both, *points), [len(checks)])
        misfit = np.tensordot(chebyshev.chebval(nodes[checks], series).T, snapshots, 1) - truth
        return [np.arange(float(len(series))), series, snapshots] if abs(misfit).max() <= 1e3 * noise else []


def _without_repeats(values: Array) -> Array:
    """One row of a coordinate that is the same in all, as from ``meshgrid``."""
    for axis in range(np.ndim(values)):
        if values.shape[axis] > 1 and (values == (first := values.take([0], axis))).all():
            values = first
    return values


def in_chunks(function: Function, point: Sequence[Any], shape: tuple[int, ...]) -> Array:
    """``function(*point)`` with the given shape, in pieces: a long formula keeps many temporaries."""
    if math.prod(shape) <= _CHUNK:
        return np.asarray(function(*point) + np.zeros(shape))
    axis = int(np.argmax(shape))
    full = [np.reshape(p, (1,) * (len(shape) - np.ndim(p)) + np.shape(p)) for p in point]
    halves = []
    for part in np.array_split(np.arange(shape[axis]), 2):
        piece = [p.take(part, axis) if p.shape[axis] > 1 else p for p in full]
        halves.append(in_chunks(function, piece, (*shape[:axis], len(part), *shape[axis + 1 :])))
    return np.concatenate(halves, axis)


def statements_of(problem: Problem) -> dict[Name, tuple[sp.Expr, sp.Expr]]:
    """Each function of a case is the right side of a statement ``operator = value``."""
    statements: dict[Name, tuple[sp.Expr, sp.Expr]] = {}
    for name, value in problem.initial.items():
        statements["initial", name] = sp.Symbol(name), value
    for field, residual in zip(problem.fields, problem.residuals, strict=True):
        statements["source", field] = residual, sp.S.Zero
    for side, conditions in problem.boundary.items():
        for condition in conditions:
            statements["boundary", side, condition.key] = condition.operator, condition.value
    for name, value in {**problem.definitions, **{name: sp.Symbol(name) for name in problem.data}}.items():
        is_given = isinstance(value, sp.Expr) and not problem.unknowns.found_in(value)
        if is_given and "." not in name and name not in problem.on_sides:
            statements["definitions", name] = value, value
    return statements


def inputs_of(
    problem: Problem, times: Array | None, expressions: Mapping[Name, sp.Expr], waves: Waves | None = None
) -> Inputs:
    """The problem's own data, but for `expressions`, in which `waves` stand for the fields."""
    given = {name: value for name, (_, value) in statements_of(problem).items()} | dict(expressions)

    def function(name: Name, expression: sp.Expr) -> Function:
        has_normal = name[0] == "boundary" and not problem.is_box
        if not (has_normal or problem.unknowns.found_in(expression)):
            return formula(problem, expression)
        evaluate = evaluator(problem, [expression], has_normal)
        return lambda *point: evaluate(waves, *point)[0]

    def spelled_out(name: Name) -> sp.Expr:
        place = {"t": float(times[0])} if name[0] == "initial" and times is not None else {}
        if name[0] == "boundary" and problem.is_box:
            place = {name[1][0]: problem.domain[name[1][0]][name[1][1] == "+"]}
        if waves:
            return waves.substituted(given[name], place)
        return plain(problem, given[name]).xreplace({sp.Symbol(k): sp.Float(v) for k, v in place.items()})

    return Inputs(problem, times, {name: function(name, e) for name, e in given.items()}, spelled_out)


def written_case(problem: Problem, times: Sequence[float] | Array | None = None) -> Inputs:
    """The problem as written: its own data and no source. By default at nine even times."""
    if problem.steady:
        times = None
    else:
        times = np.linspace(*problem.domain["t"], FRAMES) if times is None else np.asarray(times, float)
    return inputs_of(with_bounds(problem), times, {})
