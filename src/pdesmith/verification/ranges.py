"""The values that a problem's fields take, so that manufactured ones can stay among them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import sympy as sp

from pdesmith.data.formulas import formula
from pdesmith.language import Problem
from pdesmith.verification.child import Array
from pdesmith.verification.meshes import COARSEST, geometry_of
from pdesmith.verification.waves import normal_of

MARGIN, WIDE_MARGIN = 0.8, 0.95


class Range(NamedTuple):
    centre: complex
    radius: float
    """Zero if the problem gives no hint of it."""


def scatter(problem: Problem, count: int) -> list[Array]:
    """Fixed random points, one array for each of ``problem.coordinates``."""
    random, geometry = np.random.default_rng(0), geometry_of(problem)
    points = [random.uniform(*problem.domain[name], size=count) for name in problem.coordinates]
    inside = geometry.contains(points[not problem.steady :]) if geometry else slice(None)
    return [np.resize(row[inside], count) for row in points]


def range_of(problem: Problem, field: str, solved: Array | None) -> Range:
    """From the field's initial and boundary values; or from its solution, if that goes far beyond them."""
    given = np.concatenate([np.zeros(0), *map(np.ravel, _given(problem, field))])
    found = _spread(given)
    if solved is not None and (wider := _spread(solved)).radius > 2 * found.radius:
        found = wider
    if found.radius > 1e-7 * abs(found.centre):
        return Range(found.centre, MARGIN * found.radius)
    return Range(found.centre, 0.2 * abs(found.centre))


def whole_range(problem: Problem, field: str, solved: Array | None) -> Range:
    """Of nearly all the values that the field is given or reaches."""
    found = _spread(
        np.concatenate([*map(np.ravel, _given(problem, field)), np.ravel([] if solved is None else solved)])
    )
    is_wide = found.radius > 1e-7 * abs(found.centre)
    return Range(found.centre, WIDE_MARGIN * found.radius) if is_wide else range_of(problem, field, solved)


def _spread(values: Array) -> Range:
    values = values[np.isfinite(values)]
    if not values.any():
        return Range(0.0, 0.0)
    centre = (values.real.max() + values.real.min()) / 2
    if np.iscomplexobj(values):
        centre += 0.5j * (values.imag.max() + values.imag.min())
    return Range(centre, float(abs(values - centre).max()))


def _given(problem: Problem, field: str) -> Iterator[Array]:
    points = dict(zip(problem.coordinates, scatter(problem, 4096), strict=True))
    if field in problem.initial:
        start = {} if problem.steady else {"t": problem.domain["t"][0]}
        yield formula(problem, problem.initial[field])(*{**points, **start}.values())
    for side, conditions in problem.boundary.items():
        for condition in conditions:
            if condition.operator == sp.Symbol(field):
                place: Mapping[str, Array | float]
                if geometry := geometry_of(problem):
                    corners = geometry.facets(side, 4 * COARSEST).corners[:, 0]
                    if not len(corners) or condition.value.has(*normal_of(problem)):
                        continue
                    place = dict(
                        zip(problem.axes, np.resize(corners, (4096, len(problem.axes))).T, strict=True)
                    )
                else:
                    place = {side[0]: problem.domain[side[0]][side[1] == "+"]}
                data = formula(problem, condition.value)
                values, anywhere = data(*{**points, **place}.values()), data(*points.values())
                yield values * (abs(values) > 1e-12 * np.median(abs(anywhere)))  # sin(pi*x) at x = 1
