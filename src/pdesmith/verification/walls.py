"""Manufactured fields that meet the conditions which a solver has built in.

A plain wall gets waves that are odd or even about it, so a method that relies on reflection keeps its order.
What then remains of a condition is removed by a polynomial lifting.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from math import factorial

import numpy as np
import sympy as sp

from pdesmith.data.formulas import formula
from pdesmith.language import Condition, Problem
from pdesmith.verification.cases import Name
from pdesmith.verification.child import Array
from pdesmith.verification.ranges import scatter
from pdesmith.verification.waves import Waves, evaluator

_ROUGH = (sp.Piecewise, sp.Abs, sp.Min, sp.Max, sp.sign, sp.DiracDelta)
_ROUNDING = 1e-8


class Walls:
    """The built-in statements of a problem on a box. Its start counts as a wall too."""

    def __init__(self, problem: Problem, built_in: Container[Name]) -> None:
        self.problem = problem
        self.conditions = [
            (side, condition)
            for side, given in problem.boundary.items()
            for condition in given
            if ("boundary", side, condition.key) in built_in
        ]
        self.starts = [name for name in problem.initial if ("initial", name) in built_in]
        self._plain: dict[str, dict[str, dict[int, Condition]]] = {}
        """By side, field and order: the conditions on a field or one normal derivative alone."""
        for side, condition in self.conditions:
            (field, subscript), *others = problem.unknowns.found_in(condition.operator).values()
            if not others and set(subscript) <= {side[0]}:
                self._plain.setdefault(side, {}).setdefault(field, {})[len(subscript)] = condition

    def mirrored(self, waves: Waves, axes: Sequence[str]) -> Waves:
        """Even about each plain wall, and about each side that is one of `axes`, such as r = 0."""
        for axis in self.problem.axes:
            if sides := [side for side in dict.fromkeys([*axes, *self._plain]) if side[0] == axis]:
                waves = (waves.fitted_to(axis) if sides[1:] else waves).mirrored(sides[0])
        return waves

    def powers(self, field: str) -> dict[str, int]:
        """The order to which a field vanishes at each wall that holds its value."""
        orders = {side: fields.get(field, {}) for side, fields in self._plain.items()}
        return {side: 1 + (1 in held) for side, held in orders.items() if 0 in held}

    def pinned(self, waves: Waves, field: str) -> Waves:
        """Drawn to the mean value of its walls, so that it stays between that and its own range."""
        if not (powers := self.powers(field)):
            return waves
        symbol, values = sp.Symbol(field), []
        for side in powers:
            condition = self._plain[side][field][0]
            if not (slope := self.problem.jets.slope(condition.operator, symbol)).has(symbol):
                values.append(formula(self.problem, condition.value / slope)(*self._points(side)).mean())
        return waves.vanishing(field, powers, complex(np.mean(values or [0])))

    def lifted(self, waves: Waves, duration: float) -> Waves | None:
        """None if no smooth fields meet all the statements, as where two walls disagree in a corner."""
        problem, given = self.problem, [c.value for _, c in self.conditions]
        given += [problem.initial[name] for name in self.starts]
        if any(value.has(*_ROUGH) or problem.jets.found_in(value) for value in given):
            return None
        for side, condition in sorted(self.conditions, key=lambda pair: (pair[0][0], self._top(*pair)[0])):
            if not self._vanishes(waves, condition.residual, condition.operator, side):
                waves = self._lifted(waves, side, condition)
        for name in sorted(self.starts, key=len):
            waves = self._started(waves, name, duration)
        is_met = all(self._vanishes(waves, c.residual, c.operator, side) for side, c in self.conditions)
        return waves if is_met and all(self._seams(waves)) else None

    def _top(self, side: str, condition: Condition) -> tuple[int, str]:
        """The order and the field of the highest normal derivative."""
        jets = self.problem.unknowns.found_in(condition.operator).values()
        normal = [(len(sub), name == condition.field, name) for name, sub in jets if set(sub) <= {side[0]}]
        order, _, field = max(normal, default=(0, True, condition.field))
        return order, field

    def _lifted(self, waves: Waves, side: str, condition: Condition) -> Waves:
        problem, x, (order, field) = self.problem, sp.Symbol(side[0]), self._top(side, condition)
        here, there = problem.domain[side[0]][:: -1 if side[1] == "+" else 1]
        residual = problem.with_values(problem.jets.expand(condition.residual))
        slope = problem.jets.slope(residual, problem.jets.symbol(field, side[0] * order))
        defect = waves.substituted(-residual / (slope or 1), {side[0]: here})
        flatness = max(3, problem.space_order(field, side[0]))
        return waves.plus(
            field,
            defect * (x - here) ** order / factorial(order) * ((x - there) / (here - there)) ** flatness,
        )

    def _started(self, waves: Waves, name: str, duration: float) -> Waves:
        problem, start = self.problem, self.problem.domain["t"][0]
        field, rate = problem.unknowns.split(sp.Symbol(name)) or (name, "")
        elapsed = sp.Symbol("t") - start
        given = problem.with_values(problem.initial[name]).xreplace({sp.Symbol("t"): start})
        gap = given - waves.formula(field, rate, {"t": start} if rate else {})
        fading = sp.exp(-((2 * elapsed / duration) ** 2))
        return waves.plus(field, gap * elapsed ** len(rate) / factorial(len(rate)) * fading)

    def _vanishes(self, waves: Waves, residual: sp.Expr, operator: sp.Expr, side: str) -> bool:
        evaluate = evaluator(self.problem, [residual, operator])
        size = abs(evaluate(waves, *scatter(self.problem, 50))[1]).max()
        return bool(abs(evaluate(waves, *self._points(side))[0]).max() <= _ROUNDING * size)

    def _seams(self, waves: Waves) -> Iterator[bool]:
        """Whether the liftings are smooth across each periodic side."""
        for axis in self.problem.periodic:
            for field in waves.liftings:
                jets = [(field, axis * order) for order in range(self.problem.space_order(field, axis) + 1)]
                low, high = (np.array(waves.jets(jets, self._points(axis + end))) for end in "-+")
                yield bool((abs(low - high).max(axis=1) <= 1e3 * _ROUNDING * abs(low).max(axis=1)).all())

    def _points(self, side: str) -> list[Array]:
        points: Mapping[str, Array] = dict(
            zip(self.problem.coordinates, scatter(self.problem, 50), strict=True)
        )
        return list({**points, side[0]: np.full(50, self.problem.domain[side[0]][side[1] == "+"])}.values())
