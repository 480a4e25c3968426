"""Finite volumes: the densities, fluxes and wave speeds of a conservation law, read off its equations."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import sympy as sp

from pdesmith.development.algorithm import Algorithm
from pdesmith.development.draft import Draft
from pdesmith.development.generators.evolution import Evolution
from pdesmith.development.generators.family import refusal
from pdesmith.development.generators.stepping import choose_stepper
from pdesmith.development.generators.writing import (
    ArrayPrinter,
    Definition,
    Module,
    bindings,
    unpacked,
    written,
)
from pdesmith.development.libraries import Library
from pdesmith.development.source import Verbatim
from pdesmith.development.task import ProblemBlock
from pdesmith.errors import InputError
from pdesmith.language import Condition
from pdesmith.weakform.parts import by_parts

_ORDERS = {"constant": 1, "muscl": 2, "weno5": 5}
_STEPPERS = {
    1: ["euler", "ssprk2", "ssprk3"],
    2: ["ssprk2", "ssprk3", "euler"],
    5: ["ssprk3", "ssprk2", "euler"],
}
_FLUXES = {"hll": "HLL", "rusanov": "Rusanov"}
_LIMITED_ORDER = 1.8
"""A limiter clips each extremum, which costs a little of the second order in a root mean square."""
_FORM = "finite volumes need dt(density) + dx(flux) = source, with no derivative inside these"
_PLACE = "t: float, point: Sequence[Any]"


def generate(block: ProblemBlock, library: Library) -> Draft:
    return written(partial(_derive, block.algorithm), block, library)


def _derive(algorithm: Algorithm, evolution: Evolution) -> Module:
    problem, law = evolution.problem, _Law(evolution)
    by_order = {order: name for name, order in _ORDERS.items()}
    kind = algorithm.reconstruction or ("muscl" if algorithm.limiter else by_order.get(algorithm.order or 2))
    if kind is None or (algorithm.order or 0) > _ORDERS[kind] or (algorithm.limiter and kind != "muscl"):
        raise InputError(
            "algorithm: finite volumes are constant (order 1), muscl with a limiter (2) or weno5 (5)"
        )
    if algorithm.precision != "float64":
        raise InputError("algorithm.precision: finite volumes are built in float64 only")
    order, limiter, flux = _ORDERS[kind], algorithm.limiter or "mc", algorithm.flux or "hll"
    stepper = choose_stepper(algorithm, [*_STEPPERS[order], "rk4", "midpoint"])[1]
    settings = {
        "states": problem.fields,
        "periodic": problem.periodic and repr("".join(sorted(problem.periodic))),
        "order": order,
        "reconstruction": f"muscl({limiter})" if kind == "muscl" else kind,
        "riemann": flux,
        "stepper": stepper.constant,
        "courant": algorithm.cfl,
    }
    titles = {"constant": "constant states", "muscl": f"MUSCL and the {limiter} limiter", "weno5": "WENO5"}
    methods = list(law.methods())
    return Module(
        "finite_volume",
        f"Finite volumes with {titles[kind]}, the {_FLUXES[flux]} flux and {stepper.title} steps",
        "volumes",
        ["Volumes", kind, limiter, flux],
        law.evaluated,
        {key: value for key, value in settings.items() if value},
        methods,
        order=_LIMITED_ORDER if kind == "muscl" else order,
        time_order=stepper.order,
        shrink=order / stepper.order - 1,
    )


class _Law:
    def __init__(self, evolution: Evolution) -> None:
        self.evolution, self.evaluated = evolution, list[sp.Expr]()
        problem = self.problem = evolution.problem
        self.fields = list(map(sp.Symbol, problem.fields))
        self.parts: dict[str, list[sp.Expr]] = defaultdict(lambda: [sp.S.Zero] * len(self.fields))
        """By the coordinate along which each is differentiated; the sources are under the empty name."""
        if problem.steady or problem.jets.is_complex:
            raise refusal(problem.equations[0], "this problem", "finite volumes need time, and real fields")
        for row, equation in enumerate(problem.equations):
            for outer, inner in by_parts(equation.left - equation.right, problem.jets):
                derived = [symbol for symbol, (_, sub) in problem.unknowns.found_in(inner).items() if sub]
                if len(outer) > 1 or derived:
                    raise refusal(equation, derived[0] if derived else f"a derivative along {outer}", _FORM)
                self.parts[outer][row] = evolution.named(inner)
        self.density = sp.Matrix(self.parts["t"])
        held = {symbol.name for symbol in self.density.free_symbols}
        if held & {*problem.coordinates, *evolution.varies} or self.density.jacobian(self.fields).det() == 0:
            raise refusal(
                problem.equations[0], "its density", "that must fix the fields, and be the same everywhere"
            )

    def methods(self) -> Iterator[Definition]:
        by_axis = {axis: self.parts[axis] for axis in self.problem.axes}
        head = f"(self, axis: str, {_PLACE}, q: Array) -> Sequence[Any]"
        yield self._method("flux" + head, "axis", by_axis)
        yield self._method(
            "speeds" + head, "axis", {axis: self._speeds(flux) for axis, flux in by_axis.items()}
        )
        if any(part != 0 for part in self.parts[""]):
            signature = f"production(self, {_PLACE}, q: Array) -> Sequence[Any]"
            yield self._method(signature, "", {"": [-part for part in self.parts[""]]})
        if list(self.density) != self.fields:
            yield from self._conversions()
        sides = {side: [c for c in given if not c.surplus] for side, given in self.problem.boundary.items()}
        if outside := {side: self._outside(side, given) for side, given in sides.items() if given}:
            signature = f"outside(self, side: str, {_PLACE}, face: Array, cell: Array) -> Sequence[Any]"
            is_open = len(outside) < len(sides) or len(outside) < 2 * (
                len(by_axis) - len(self.problem.periodic)
            )
            yield self._method(signature, "side", outside | ({"": self.fields} if is_open else {}), "face")

    def _method(
        self, signature: str, key: str, cases: Mapping[str, Sequence[sp.Expr]], state: str = "self.fields(q)"
    ) -> Definition:
        text, every = ArrayPrinter().doprint, sp.Tuple(*sp.flatten(cases.values()))
        self.evaluated += every
        body = [unpacked(self.problem.fields, state)]
        body += (
            [unpacked(self.problem.axes, "point")] if every.has(*map(sp.Symbol, self.problem.axes)) else []
        )
        body += bindings(self.evolution, every, "t, *point")
        for place, (name, values) in enumerate(cases.items(), 1):
            result = f"return [{', '.join(map(text, values))}]"
            body += [result] if place == len(cases) else [f'if {key} == "{name}":', f"    {result}"]
        return Definition(signature, body)

    def _speeds(self, flux: Sequence[sp.Expr]) -> list[sp.Expr]:
        """The roots of the characteristic polynomial, whose factors must be of first or second degree."""
        speed, jets = sp.Dummy(), self.problem.jets
        rows = [
            [jets.slope(f - speed * d, field) for field in self.fields]
            for f, d in zip(flux, self.density, strict=True)
        ]
        if len(rows) == 1:
            return [jets.slope(flux[0], self.fields[0]) / jets.slope(self.density[0], self.fields[0])]
        matrix = sp.Matrix(rows).applyfunc(lambda entry: sp.nsimplify(entry, rational=True))
        opaque = {
            part: sp.Dummy()
            for part in matrix.atoms(sp.Function, sp.Pow)
            if not (part.is_Pow and part.exp.is_Integer)
        }
        polynomial = sp.numer(sp.together(matrix.xreplace(opaque).det(method="berkowitz")))
        roots = []
        for factor, _ in sp.factor_list(polynomial)[1]:
            match sp.Poly(factor, speed).all_coeffs():
                case [a, b]:
                    roots.append(sp.factor(-b / a))
                case [a, b, c]:
                    middle, spread = (
                        sp.factor(-b / (2 * a)),
                        sp.sqrt(sp.factor((b**2 - 4 * a * c) / (4 * a**2))),
                    )
                    roots += [middle - spread, middle + spread]
                case [_, _, _, *_]:
                    raise refusal(
                        self.problem.equations[0], "this system", "its wave speeds have no plain formula"
                    )
        return [root.xreplace({dummy: part for part, dummy in opaque.items()}) for root in roots]

    def _conversions(self) -> Iterator[Definition]:
        text, totals = ArrayPrinter().doprint, [Verbatim(f"q[{row}]") for row in range(len(self.fields))]
        found = sp.solve(list(self.density - sp.Matrix(totals)), self.fields, dict=True)
        if len(found) != 1 or len(found[0]) < len(totals):
            raise refusal(
                self.problem.equations[0], "its density", "the fields must follow from it in one way"
            )
        self.evaluated += self.density
        names = bindings(self.evolution, self.density, "")
        body = [
            unpacked(self.problem.fields, "fields"),
            *names,
            f"return np.array([{', '.join(map(text, self.density))}])",
        ]
        yield Definition("conserved(self, fields: Array) -> Array", body)
        fields = ", ".join(text(found[0][field]) for field in self.fields)
        yield Definition("fields(self, q: Array) -> Array", [*names, f"return np.array([{fields}])"])

    def _outside(self, side: str, conditions: Sequence[Condition]) -> list[sp.Expr]:
        """A given value is the mean of the states inside and outside, so nothing crosses a wall."""
        jets, outside = self.problem.jets, dict(zip(self.fields, self.fields, strict=True))
        for condition in conditions:
            field, operator = (
                sp.Symbol(condition.field),
                self.evolution.named(jets.expand(condition.operator)),
            )
            given = Verbatim(f'self.boundary["{side}"]["{condition.key}"](t, *point)')
            fixed = slope if operator.has(slope := jets.symbol(condition.field, side[0])) else field
            factor, rest = operator.diff(fixed), operator.xreplace({fixed: sp.S.Zero})
            if (
                factor == 0
                or factor.has(fixed)
                or any(sub for _, sub in jets.found_in(rest, factor).values())
            ):
                raise refusal(condition.text, operator, "a condition gives a field or its normal derivative")
            value = (given - rest) / factor
            if fixed == slope:
                reach = Verbatim(f'self.spacing["{side[0]}"]') / (2 if side[1] == "+" else -2)
                outside[field] = Verbatim(f"cell[{self.fields.index(field)}]") + reach * value
            else:
                outside[field] = value if len(conditions) == len(self.fields) else 2 * value - field
        return list(outside.values())
