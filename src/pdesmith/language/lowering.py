"""A problem with lumped unknowns, moving or infinite ends or an eigenvalue, rewritten as a plain one.

A lumped unknown becomes a field without derivatives in space. A functional in an equation becomes a field
that is constant along the line, and that a condition at an end ties to its meaning. A delayed value or a
fractional Laplacian becomes a marked parameter.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp
from numpy.polynomial import legendre

from pdesmith.errors import InputError
from pdesmith.language.calculus import Fractional, Nonlocal, Partial
from pdesmith.language.ends import AxisMap, axis_map
from pdesmith.language.functionals import Functional
from pdesmith.language.numeric import to_function
from pdesmith.language.printing import to_text
from pdesmith.language.problem import Problem

_T = sp.Symbol("t")


@dataclass(frozen=True)
class Lowered:
    plain: Problem
    maps: dict[str, AxisMap]
    is_squared: bool = False
    """Whether the plain problem's parameter is the square of the eigenvalue."""

    def with_parameters(self, values: Mapping[str, float]) -> "Lowered":
        """Under the same maps."""
        plain, old = self.plain.with_parameters(values), self.plain
        plain.auxiliary, plain.initial = old.auxiliary, old.initial | plain.initial
        return replace(self, plain=plain)


def lowered(problem: Problem) -> Lowered:
    return _Lowering(problem).result() if problem.is_extended else Lowered(problem, {})


class _Lowering:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.jets = problem, problem.jets
        self.maps = {a: axis_map(a, *ends, self._length(a)) for a, ends in problem.ends.items()}
        self.moves = any(problem.unknowns.found_in(*ends) for ends in problem.ends.values())
        is_infinite = any(end.is_infinite for ends in problem.ends.values() for end in ends)
        for symbol, functional in problem.functionals.items():
            if is_infinite and functional.kind == "mean" and not functional.side:
                raise InputError(f"{symbol}: an infinite domain has no mean; take the integral")
        self.equations: list[str] = []
        self.boundary: dict[str, list[str]] = {side: [] for side in problem.boundary}
        self.helpers: dict[sp.Symbol, sp.Expr] = {}
        self.added: list[str] = []
        self.guesses: dict[str, sp.Expr] = {}
        self.operators = self._operators()
        self.powers = self._eigenvalue_powers()

    def result(self) -> Lowered:
        problem, tables = self.problem, dict[str, Any](self.problem.document)
        own = self._own_equations()
        for side, conditions in problem.boundary.items():
            self.boundary[side][:0] = [f"{self._law(c.operator)} = {self._law(c.value)}" for c in conditions]
        tables["equations"], tables["fields"] = own + self.equations, None
        tables["boundary"] = self.boundary | dict.fromkeys(sorted(problem.periodic), "periodic")
        tables["definitions"] = {n: v for n, v in tables.get("definitions", {}).items() if n in problem.data}
        tables["domain"] = tables["domain"] | {axis: list(m.range) for axis, m in self.maps.items()}
        given = tables.get("initial", {})
        tables["initial"] = {
            name: given[name] if isinstance(given[name], dict) else to_text(self._at_start(value))
            for name, value in problem.initial.items()
        }
        tables["outputs"] = {name: self._quantity(value) for name, value in problem.outputs.items()}
        tables["events"] = {
            name: f"{self._quantity(event.gap)} {'>=' if event.is_inequality else '='} 0"
            for name, event in problem.events.items()
        }
        if problem.eigenvalue:
            tables["parameters"] = tables.get("parameters", {}) | {problem.eigenvalue: 0.75}
        if self.operators:
            tables["parameters"] = tables.get("parameters", {}) | dict.fromkeys(
                map(str, self.operators.values()), 0.75
            )
        plain = problem.replaced(**tables | dict.fromkeys(("lumped", "eigenvalue", "exact")))
        plain.auxiliary, plain.initial = tuple(self.added), plain.initial | self.guesses
        plain.operators = {symbol: operator for operator, symbol in self.operators.items()}
        return Lowered(plain, self.maps, bool(self.powers))

    def _own_equations(self) -> list[str]:
        """On a line, one that fixes a lumped unknown without a rate becomes a condition at an end."""
        problem, spread = self.problem, {*self.problem.fields, *self.problem.axes} - {*self.problem.lumped}
        unrated = [name for name in problem.lumped if not problem.time_order(name)]
        equations, count = [], 0
        for equation in problem.equations:
            text, held = (
                f"{self._law(equation.left)} = {self._law(equation.right)}",
                problem.unknowns.found_in(equation.residual),
            )
            is_lumped = not spread & {
                *(name for name, _ in held.values()),
                *map(str, equation.residual.free_symbols),
            }
            count += is_lumped
            if (
                is_lumped
                and unrated
                and len(problem.axes) == 1
                and not problem.periodic
                and not any(sub for _, sub in held.values())
            ):
                self.boundary.setdefault(f"{problem.axes[0]}+", []).append(text)
                text = f"{unrated.pop()}_{problem.axes[0]} = 0"
            equations.append(text)
        if count != len(problem.lumped):
            raise InputError(
                f"lumped: each of {', '.join(problem.lumped)} needs one equation in which nothing varies in "
                "space; take the fields in it by at(...), integral(...) or mean(...)"
            )
        return equations

    def _law(self, expression: sp.Expr) -> str:
        """A side of an equation or of a condition."""
        if self.operators:
            expression = self.jets.expand(expression).xreplace(self.operators)
        return self._text(self._with_helpers(self._mapped(expression)).xreplace(self.powers))

    def _operators(self) -> dict[Nonlocal, sp.Symbol]:
        """A parameter stands for each, which the one method that takes it knows how to fill."""
        problem = self.problem
        found = sorted(sp.Tuple(*[e.residual for e in problem.equations]).atoms(Nonlocal), key=str)
        for operator in found:
            if str(operator.args[0]) not in problem.fields:
                raise InputError(
                    f"{to_text(operator)}: this must act on an unknown field, and stand under no derivative"
                )
            is_periodic = problem.is_box and set(problem.axes) == problem.periodic and not problem.steady
            if isinstance(operator, Fractional) and not is_periodic:
                raise InputError(
                    f"{to_text(operator)} needs a problem in time that is periodic along every axis"
                )
        taken = str(problem.document)
        names = (sp.Symbol(name) for k in range(1, 10**4) if (name := f"nonlocal{k}") not in taken)
        return dict(zip(found, names, strict=False))

    def _text(self, expression: sp.Expr) -> str:
        if expression.has(sp.DiracDelta):
            raise InputError(
                "a jump is differentiated together with a lumped unknown, or beside a moving end"
            )
        return to_text(expression)

    def _mapped(self, expression: sp.Expr) -> sp.Expr:
        """In the mapped coordinates. A lumped unknown must not come to stand under a derivative in space."""
        jets, lumped = self.jets, set(map(sp.Symbol, self.problem.lumped))
        if expression.is_Symbol and (parts := jets.split(expression)):
            name, subscript = parts
            if name in self.problem.lumped:
                return sp.S.Zero if subscript.strip("t") else expression
            mapped = sp.Symbol(name)
            for letter in subscript:
                mapped = self._derivative(mapped, letter)
            return mapped
        if expression.is_Symbol:
            return self.maps[expression.name].outer if expression.name in self.maps else expression
        if isinstance(expression, Partial):
            inner, letter = self._mapped(expression.args[0]), expression.args[1].name
            if self.moves or inner.free_symbols & {*lumped, *self.problem.functionals}:
                return self._derivative(jets.expand(inner), letter)
            return Partial(inner, expression.args[1]) / self._stretch(letter)
        return expression.func(*map(self._mapped, expression.args)) if expression.args else expression

    def _derivative(self, expression: sp.Expr, letter: str) -> sp.Expr:
        def plain(along: str, of: sp.Expr = expression) -> sp.Expr:
            found = self.jets.found_in(change := self.jets.differentiate(of, along)).items()
            return change.xreplace(
                {s: 0 for s, (n, sub) in found if n in self.problem.lumped and sub.strip("t")}
            )

        if letter != "t":
            return plain(letter) / self._stretch(letter)
        drifts = [plain("t", m.outer) / self._stretch(axis) * plain(axis) for axis, m in self.maps.items()]
        return plain("t") - sp.Add(*drifts)

    def _stretch(self, letter: str) -> sp.Expr:
        if letter not in self.maps:
            return sp.S.One
        return sp.together(self.jets.slope(self.maps[letter].outer, sp.Symbol(letter)))

    def _at_start(self, expression: sp.Expr) -> sp.Expr:
        initial = {sp.Symbol(name): self.problem.initial.get(name, sp.S.Zero) for name in self.problem.lumped}
        return self._mapped(expression).xreplace(initial)

    def _place(self, axis: str, place: sp.Expr) -> sp.Expr:
        if axis not in self.maps:
            return place
        ends = dict(zip(self.problem.ends[axis], map(sp.Float, self.maps[axis].range), strict=True))
        return ends.get(place, self.maps[axis].inner.xreplace({sp.Symbol(axis): place}))

    def _volume(self, functional: Functional) -> sp.Expr:
        across = functional.side[0] if functional.side and self.maps else None
        return sp.Mul(*[self._stretch(axis) for axis in self.maps if axis != across])

    def _quantity(self, expression: sp.Expr) -> str:
        """With each functional as its text, and each lumped unknown taken at a point."""
        problem = self.problem
        ranges = [
            self.maps[a].range if a in self.maps else problem.domain.get(a, (0, 0)) for a in problem.axes
        ]
        middle = ", ".join(f"{a} = {sum(ends) / 2!r}" for a, ends in zip(problem.axes, ranges, strict=True))

        def named(expression: sp.Expr) -> sp.Expr:
            held = expression.free_symbols & problem.functionals.keys()
            return expression.xreplace(
                {symbol: sp.Symbol(call(problem.functionals[symbol])) for symbol in held}
            )

        def number(expression: sp.Expr) -> str:
            at = {
                sp.Symbol(name): sp.Symbol(f"at({name}, {middle})") for name in problem.lumped if problem.axes
            }
            return self._text(named(expression).xreplace(at))

        def call(functional: Functional) -> str:
            inner, volume = named(self._mapped(functional.expression)), self._volume(functional)
            names = {test: name for name, test in problem.sides.items()}
            side = f", {names.get(functional.side, functional.side)}" if functional.side else ""
            if functional.kind == "at":
                places = [
                    f"{a} = {number(self._place(a, x))}"
                    for a, x in zip(problem.axes, functional.point, strict=True)
                ]
                return f"at({', '.join([self._text(inner), *places])})"
            if functional.kind == "mean" and volume != 1:
                return f"(integral({self._text(inner * volume)}{side})/integral({self._text(volume)}{side}))"
            weighted = inner * volume if functional.kind == "integral" else inner
            return f"{functional.kind}({self._text(weighted)}{side})"

        return number(expression)

    def _with_helpers(self, expression: sp.Expr) -> sp.Expr:
        for symbol in sorted(
            expression.free_symbols & self.problem.functionals.keys() - self.helpers.keys(), key=str
        ):
            self.helpers[symbol] = self._helper(symbol)
        return expression.xreplace(self.helpers)

    def _helper(self, symbol: sp.Symbol) -> sp.Expr:
        problem, functional = self.problem, self.problem.functionals[symbol]
        if (
            len(problem.axes) != 1
            or problem.periodic
            or functional.kind in ("maximum", "minimum")
            or functional.side
        ):
            raise InputError(
                f"{symbol} cannot stand in an equation or a condition; at(...), integral(...) and mean(...) "
                "over the whole domain can, on a line with two ends"
            )
        (axis,), inner = problem.axes, self._with_helpers(self._mapped(functional.expression))
        low, high = self.maps[axis].range if self.maps else problem.domain[axis]
        if functional.kind != "at":
            density, (nodes, weights) = inner * self._volume(functional), legendre.leggauss(40)
            points = low + (high - low) * (nodes + 1) / 2
            total = self._guessed(self._total(density), density, points, (high - low) * weights / 2)
            return total if functional.kind == "integral" else total / self._volume(functional) / (high - low)
        place = self._place(axis, functional.point[0])
        if problem.with_values(place).free_symbols:
            raise InputError(
                f"{symbol}: in an equation or a condition, the point must be an end or keep its place"
            )
        for side, end in (("-", low), ("+", high)):
            if abs(float(problem.with_values(place)) - end) < 1e-12 * (high - low):
                return self._guessed(self._field("0", axis + side, self._text(inner)), inner, [end], 1)
        step = Partial(sp.Piecewise((0, sp.Symbol(axis) < place), (1, True)), sp.Symbol(axis))
        return self._guessed(self._total(inner * step), inner, [float(problem.with_values(place))], 1)

    def _guessed(self, helper: sp.Symbol, density: sp.Expr, points: Any, weights: Any) -> sp.Symbol:
        """Newton's method starts a helper from its value for ``[initial]``, since it may be a divisor."""
        problem, (axis,) = self.problem, self.problem.axes
        states = {name: self._at_start(problem.initial.get(name, sp.S.Zero)) for name in problem.fields}
        known = {sp.Symbol(name): value for name, value in self.guesses.items()}
        known[_T] = sp.Float(problem.domain.get("t", (0,))[0])
        start = problem.with_values(self.jets.substitute(self.jets.expand(density), states).xreplace(known))
        if start.free_symbols <= {sp.Symbol(axis)}:
            value = np.sum(weights * to_function(start, [axis])(points)).real
            self.guesses |= {helper.name: sp.Float(value)} if np.isfinite(value) and value else {}
        return helper

    def _total(self, density: sp.Expr) -> sp.Expr:
        (axis,) = self.problem.axes
        return self._field("0", f"{axis}+", self._field(self._text(density), f"{axis}-", "0").name)

    def _field(self, slope: str, side: str, value: str) -> sp.Symbol:
        taken = " ".join(map(str, [self.problem.document, *self.added]))
        name = next(name for k in range(1, 10**4) if (name := f"aux{k}") not in taken)
        self.added.append(name)
        self.equations.append(f"{name}_{side[0]} = {slope}")
        self.boundary.setdefault(side, []).append(f"{name} = {value}")
        return sp.Symbol(name)

    def _eigenvalue_powers(self) -> dict[sp.Symbol, sp.Expr]:
        """The change from the eigenvalue to its square, if the problem is linear only in that."""
        problem, jets = self.problem, self.jets
        if not problem.eigenvalue:
            return {}
        if not problem.steady or problem.lumped or problem.functionals or problem.outputs or not problem.axes:
            raise InputError(
                "eigenvalue: such a problem has space, and no t, lumped unknowns, integrals or outputs"
            )
        value, laws = sp.Symbol(problem.eigenvalue), [e.residual for e in problem.equations]
        laws += [c.residual for conditions in problem.boundary.values() for c in conditions]
        for law in laws:
            fields = problem.unknowns.found_in(law)
            is_linear = not problem.unknowns.found_in(*[jets.slope(law, field) for field in fields])
            if not is_linear or problem.with_values(law.xreplace(dict.fromkeys(fields, sp.S.Zero))) != 0:
                raise InputError(
                    f"eigenvalue: each term must hold one field, once; {to_text(law, 4):.80} does not"
                )
        for change in ({}, {value: sp.sqrt(value)}):
            slopes = sp.Tuple(*[jets.slope(law.xreplace(change), value) for law in laws])
            if any(slope != 0 for slope in slopes) and not slopes.has(value):
                return change
        raise InputError(f"eigenvalue: the equations must be linear in {value}, or in its square")

    def _length(self, axis: str) -> float:
        """The least at which derivatives along an infinite axis no longer outweigh the other terms."""
        problem, jets, lengths = self.problem, self.jets, np.geomspace(1e-15, 1e15, 121)
        if not (finite := [end for end in problem.domain[axis] if np.isfinite(end)] or [0.0])[1:]:
            place = finite[0] + lengths * (1 if np.isinf(problem.domain[axis][1]) else -1)
            duration, (along, rest) = np.ptp(problem.domain.get("t", (0, 1))), np.zeros((2, len(lengths)))
            residual = problem.residuals[0].xreplace({sp.Symbol(problem.eigenvalue or " "): sp.S.Zero})
            for symbol, (_, subscript) in problem.unknowns.found_in(residual).items():
                slope = jets.slope(residual, symbol)
                others = dict.fromkeys(slope.free_symbols - {sp.Symbol(axis)}, np.array(0.5))
                size = np.nan_to_num(abs(to_function(slope, [axis], others)(place)))
                size = size / lengths ** subscript.count(axis) / duration ** subscript.count("t")
                along, rest = (along + size, rest) if axis in subscript else (along, rest + size)
            if (rest >= along)[1:].any() and rest[0] < along[0]:
                return 2 * float(lengths[(rest >= along).argmax()])
        return abs(finite[0]) or 1.0
