"""The condition that a solver really keeps on each side."""

from collections.abc import Iterator, Mapping

import numpy as np
import sympy as sp

from pdesmith.data.formulas import sampled_function
from pdesmith.language import Condition, to_function, to_text
from pdesmith.numerics.extrapolation import rms
from pdesmith.verification.child import Array
from pdesmith.verification.study import Study
from pdesmith.verification.verdict import Finding

LEAST_DEFECT = 0.004
Fields = Mapping[str, Array]


def wrong_sides(study: Study) -> list[tuple[float, Finding]]:
    """The sides whose condition fails in the limit, the worst first, each with its defect as a multiple of
    the error in the whole domain."""
    solutions, constraints = study.solutions(), study.problem.constraints
    error = max(limit.size for field, limit in study.limits().items() if field not in constraints) + 1e-300
    found = []
    for side, operator, condition in _statements(study):
        values = solutions.map(_measure, study, side, operator)
        expected = _measure(study.expected, study, side, operator)
        defect = values.map(np.subtract, expected).map(np.divide, _scale(study, operator))
        if defect.exceeds(max(LEAST_DEFECT, 0.1 * error)):
            message = f"{operator} differs between {side} and {side[0]}+, but {side[0]} is periodic"
            if condition:
                message = _describe(study, side, condition, values.best, expected)
            found.append((defect.size / error, Finding("boundary", message, side=side)))
    found.sort(key=lambda pair: -pair[0])
    return [pair for pair in found if pair[0] > 0.15 * found[0][0]]


def _statements(study: Study) -> Iterator[tuple[str, sp.Expr, Condition | None]]:
    problem = study.problem
    for side, conditions in problem.boundary.items() if problem.is_box else ():
        yield from ((side, c.operator, c) for c in conditions if not c.surplus)
    for axis in sorted(problem.periodic):
        for field in (field for field in problem.fields if field not in problem.constraints):
            for order in range(min(problem.space_order(field, axis), 2)):
                yield f"{axis}-", problem.jets.symbol(field, axis * order), None


def _measure(fields: Fields, study: Study, side: str, operator: sp.Expr) -> Array:
    """An operator on a side; on a periodic axis, its jump between the two sides."""
    values = _apply(study, fields, operator)
    if side[0] in study.problem.periodic:
        return _on_side(study, values, side) - _on_side(study, values, f"{side[0]}+")
    return _on_side(study, values, side)


def _apply(study: Study, fields: Fields, operator: sp.Expr) -> Array:
    problem, mesh = study.problem, list(study.grid.mesh.values())
    operator = problem.with_values(operator)
    jets = problem.jets.found_in(operator)
    values = [
        study.grid.differentiate(fields[name], subscript, 4)
        if name in fields
        else sampled_function(problem, name, subscript)(*mesh)
        for name, subscript in jets.values()
    ]
    return to_function(operator, [*problem.coordinates, *jets])(*mesh, *values)


def _on_side(study: Study, values: Array, side: str) -> Array:
    """After the start, and away from the corners, which belong to two sides."""
    index = [
        -(side[1] == "+")
        if name == side[0]
        else slice(1, None)
        if name == "t"
        else slice(size // 8, -(size // 8))
        for name, size in zip(study.grid.names, study.grid.shape, strict=True)
    ]
    return np.atleast_1d(values[tuple(index)])


def _scale(study: Study, operator: sp.Expr) -> float:
    """How much the operator varies over the whole case."""
    values = _apply(study, study.expected, operator)
    return float(max(float(np.nanstd(values)), 1e-3 * rms(np.nan_to_num(values))) or np.inf)


def _describe(study: Study, side: str, condition: Condition, found: Array, expected: Array) -> str:
    statement = f"{to_text(condition.operator, 4)} = g"
    gap = rms(found - expected)
    guesses = [(rms(misfit), text) for misfit, text in _guesses(study, side, condition, found, expected)]
    near = min(1.3 * min(guesses)[0] + 0.005 * gap, 0.4 * gap)
    how = next((text for misfit, text in guesses if misfit < near), None)
    how = how or f"it is off by {gap / _scale(study, condition.operator):.1%} of its variation"
    return f"on {side}, {statement} does not hold: {how}"


def _guesses(
    study: Study, side: str, condition: Condition, found: Array, expected: Array
) -> Iterator[tuple[Array, str]]:
    """The usual slips, each with what is left if the solver made it."""
    problem, fields, left = study.problem, study.solutions().best, to_text(condition.operator, 4)

    wanted = _apply(study, study.expected, condition.operator)

    def kept(operator: sp.Expr) -> Array:
        return _on_side(study, _apply(study, fields, operator), side)

    jets = problem.unknowns.found_in(condition.operator)
    flipped = condition.operator.xreplace({s: -s for s, (_, sub) in jets.items() if sub.count(side[0]) % 2})
    if flipped != condition.operator:
        yield (
            kept(flipped) - expected,
            f"the normal is flipped, and the solver keeps {to_text(flipped, 4)} = g",
        )
    yield found, f"the solver keeps {left} = 0"
    plain = [sp.Symbol(condition.field), problem.jets.symbol(condition.field, side[0])]
    for other, conditions in problem.boundary.items():
        for theirs in (c for c in conditions if (other, c.key) != (side, condition.key)):
            data = _on_side(study, _apply(study, study.expected, theirs.operator), other)
            text = (
                f'the solver applies case.boundary["{other}"]["{theirs.key}"] here, which belongs to {other}'
            )
            for operator in (condition.operator, theirs.operator, *plain, -plain[1]):
                yield kept(operator) - data, text
    for operator in (*plain, -plain[1]):
        yield kept(operator) - expected, f"the solver keeps {operator} = g instead"
    for operator in plain:
        yield kept(operator), f"the solver keeps {operator} = 0 instead"
    if not problem.steady:
        start = _on_side(study, np.broadcast_to(wanted[:1], wanted.shape), side)
        yield found - start, f"{left} stays at its first value, while g changes with time"
    for position in range(not problem.steady, expected.ndim if len(problem.axes) > 1 else 0):
        yield found - np.flip(expected, position), "g is applied in reverse order along the side"
    if not study.trial.is_rough:  # or g may be so plain that any fault is a multiple of it
        factor = np.real_if_close(np.vdot(expected, found) / np.vdot(expected, expected))
        yield found - factor * expected, f"the solver keeps {left} = {factor:.3g}*g"
