"""Regions that are a box less some shapes: a problem on the box, and an obstacle in it."""

from dataclasses import dataclass

import sympy as sp

from pdesmith.errors import InputError
from pdesmith.language import Problem
from pdesmith.language.domain import sides_named
from pdesmith.language.regions import Combination, Region, Shape

SIDE = "obstacle"
"""The obstacle's key in ``case.boundary``."""


@dataclass(frozen=True)
class Obstacle:
    inside: sp.Basic
    """A test on the coordinates."""
    values: dict[str, sp.Expr]
    """The value of each field on its surface."""


def without_obstacles(problem: Problem) -> tuple[Problem, Obstacle | None]:
    """The outer sides are named as on a box, and ``all`` covers the rest and the obstacles."""
    if problem.is_box:
        return problem, None
    outer = problem.region
    holes: list[Region] = []
    while isinstance(outer, Combination) and outer.operator == "-":
        holes.append(outer.second)
        outer = outer.first
    if not isinstance(outer, Shape) or outer.kind not in ("rectangle", "box"):
        raise InputError(
            "domain: a task needs ranges, or a region that is a rectangle or box less some shapes"
        )
    ranges = {axis: list(outer.numbers[2 * a : 2 * a + 2]) for a, axis in enumerate(problem.axes)}
    times = {} if problem.steady else {"t": problem.document["domain"]["t"]}
    for key in problem.boundary.keys() - {"all"}:
        sides_named(key, problem.axes)
    box = problem.replaced(domain=ranges | times)
    if not holes:
        return box, None
    values = {}
    for condition in problem.boundary.get("all", ()):
        factor = sp.cancel(condition.operator / sp.Symbol(condition.field))
        if problem.unknowns.found_in(factor):
            raise InputError(f"boundary.all: an obstacle takes given values, not {condition.text!r}")
        values[condition.field] = condition.value / factor
    if missing := [field for field in box.fields if field not in (*values, *box.constraints)]:
        raise InputError(f'boundary.all: the obstacle needs a condition such as "{missing[0]} = 0"')
    point = [sp.Symbol(axis) for axis in problem.axes]
    return box, Obstacle(sp.Or(*[_contains(hole, point) for hole in holes]), values)


def _contains(region: Region, point: list[sp.Symbol]) -> sp.Basic:
    if isinstance(region, Combination):
        first, second = _contains(region.first, point), _contains(region.second, point)
        return {"+": first | second, "*": first & second, "-": first & ~second}[region.operator]
    numbers = region.numbers
    if region.kind in ("disk", "ball"):
        return sum((x - centre) ** 2 for x, centre in zip(point, numbers, strict=False)) <= numbers[-1] ** 2
    if region.kind == "ellipse":
        return sum(((x - numbers[a]) / numbers[a + 2]) ** 2 for a, x in enumerate(point)) <= 1
    if region.kind == "cylinder":
        start, end = sp.Matrix(numbers[:3]), sp.Matrix(numbers[3:6])
        offset, length = sp.Matrix(point) - start, (end - start).norm()
        along = offset.dot(end - start) / length
        return sp.And(along >= 0, along <= length, offset.dot(offset) - along**2 <= numbers[-1] ** 2)
    if region.kind != "polygon":
        return sp.And(*[(x >= numbers[2 * a]) & (x <= numbers[2 * a + 1]) for a, x in enumerate(point)])
    (x, y), corners = point, list(zip(numbers[::2], numbers[1::2], strict=True))
    winding = sp.S.Zero
    for (x0, y0), (x1, y1) in zip(corners, corners[1:] + corners[:1], strict=True):
        if y0 != y1:
            crosses = (y >= min(y0, y1)) & (y < max(y0, y1)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
            winding += sp.Piecewise((1 if y1 > y0 else -1, crosses), (0, True))
    return sp.Abs(winding) > 0
