"""The values that a problem's fields take, so that manufactured ones can stay among them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import sympy as sp

from pdesmith.data.formulas import formula
from pdesmith.language import Problem
from pdesmith.verification.child import Array

MARGIN = 0.8


class Range(NamedTuple):
    centre: complex
    radius: float
    """Zero if the problem gives no hint of it."""


def scatter(problem: Problem, count: int) -> list[Array]:
    """Fixed random points, one array for each of ``problem.coordinates``."""
    random = np.random.default_rng(0)
    return [random.uniform(*problem.domain[name], size=count) for name in problem.coordinates]


def range_of(problem: Problem, field: str, solved: Array | None) -> Range:
    """From the field's initial and boundary values, and from those of its solution if that is known."""
    values = np.concatenate(
        [np.ravel(part) for part in (*_given(problem, field), [] if solved is None else solved)]
    )
    values = values[np.isfinite(values)]
    if not len(values):
        return Range(0.0, 0.0)
    centre = (values.real.max() + values.real.min()) / 2
    if problem.jets.is_complex:
        centre += 0.5j * (values.imag.max() + values.imag.min())
    radius = float(abs(values - centre).max())
    is_flat = radius <= 1e-7 * abs(centre) or radius < 1e-13
    return Range(centre, 0.2 * abs(centre) * (abs(centre) > 1e-13) if is_flat else MARGIN * radius)


def _given(problem: Problem, field: str) -> Iterator[Array]:
    points = dict(zip(problem.coordinates, scatter(problem, 4096), strict=True))
    if field in problem.initial:
        start = {} if problem.steady else {"t": problem.domain["t"][0]}
        yield formula(problem, problem.initial[field])(*{**points, **start}.values())
    for (axis, end), conditions in problem.boundary.items():  # type: ignore[str-unpack]
        for condition in conditions:
            if condition.operator == sp.Symbol(field):
                place = {axis: problem.domain[axis][end == "+"]}
                yield formula(problem, condition.value)(*{**points, **place}.values())
