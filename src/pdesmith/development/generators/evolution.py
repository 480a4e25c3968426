"""A problem's equations as the generators need them: with named coefficients, and solved for their rates."""

import keyword
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

import sympy as sp

from pdesmith.development.generators.family import refusal
from pdesmith.development.source import Verbatim
from pdesmith.errors import InputError
from pdesmith.language import Partial, Problem

_TAKEN = {
    *(
        "np",
        "special",
        "self",
        "state",
        "out",
        "now",
        "old",
        "stiff",
        "side",
        "point",
        "axis",
        "face",
        "cell",
        "dt",
    ),
    *(
        "domain",
        "cells",
        "boundary",
        "source",
        "states",
        "algebraic",
        "periodic",
        "held",
        "ghosts",
        "closure",
        "grid",
    ),
    *(
        "steady",
        "stepper",
        "courant",
        "dtype",
        "axes",
        "nodes",
        "spacing",
        "inner",
        "shape",
        "order",
        "edges",
        "at",
    ),
    *(
        "rate",
        "run",
        "start",
        "solve",
        "fill",
        "on",
        "along",
        "place",
        "values",
        "slopes",
        "flux",
        "speeds",
        "fields",
    ),
    *(
        "production",
        "linear",
        "numbers",
        "forcing",
        "forward",
        "backward",
        "range",
        "prange",
        "len",
        "found",
        "leap",
    ),
    *("conserved", "modes", "sources", "evaluate", "bc", "strip", "first"),
    *(prefix + letter for prefix in "ihkr" for letter in "xyz"),
}


def variable(name: str) -> str:
    """A user's name as one that the generated code leaves free."""
    return f"{name}_" if keyword.iskeyword(name) or name.rstrip("_") in _TAKEN else name


class Evolution:
    """Definitions that vary in space or time stay symbols, so that a module takes them as functions."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.jets, self._names = problem, problem.jets, dict[sp.Expr, sp.Symbol]()
        coordinates = set(map(sp.Symbol, problem.coordinates))
        varying = {
            name: value
            for name, value in problem.definitions.items()
            if isinstance(value, sp.Expr) and value.free_symbols & coordinates
            if not (problem.unknowns.found_in(value) or name in problem.on_sides or value.has(sp.I))
        }
        # A maximum with a huge negative number keeps the value, and keeps SymPy from multiplying it out.
        marks = {
            name: f"max({problem.document['definitions'][name]}, -{place}e299)"
            for place, name in enumerate(varying, 1)
        }
        with suppress(InputError):
            marked = (
                problem.replaced(definitions=problem.document["definitions"] | marks) if marks else problem
            )
            names = {marked.definitions[name]: sp.Symbol(name) for name in varying}
            laws = [e.left - e.right for e in marked.equations]
            laws += [c.operator for given in marked.boundary.values() for c in given]
            if not _is_marked(sp.Tuple(*laws).xreplace(names)):
                self.problem, self._names = marked, names
        self.varies = {name: value.has(sp.Symbol("t")) for name, value in varying.items()}
        """For each such coefficient, whether it changes with time."""

    def named(self, expression: sp.Expr) -> sp.Expr:
        """With coefficients by name; or by formula, where a derivative of one is needed."""
        expression = expression.xreplace(self._names)
        if _is_marked(expression):
            raise NeedsFormulas
        return expression

    def without_names(self, original: Problem) -> "Evolution":
        self.problem, self._names, self.varies = original, {}, {}
        vars(self).pop("rates", None)
        return self

    @cached_property
    def rates(self) -> dict[str, sp.Expr]:
        """By state: its rate, with the sources as symbols; for an algebraic field, its residual."""
        problem, jets = self.problem, self.jets
        residuals = {
            field: _in_time(problem, equation.left - equation.right) - source_of(field)
            for field, equation in zip(problem.fields, problem.equations, strict=True)
        }
        orders = {field: problem.time_order(field) for field in problem.fields}
        tops = {field: jets.symbol(field, "t" * order) for field, order in orders.items() if order}
        for field, equation in zip(problem.fields, problem.equations, strict=True):
            found = problem.unknowns.found_in(equation.residual).items()
            for symbol, (name, subscript) in found:
                if orders[name] and subscript.count("t") == orders[name] and symbol != tops[name]:
                    raise refusal(equation, symbol, "the highest derivative in time must have none in space")
            if field in problem.constraints:
                raise refusal(equation, field, "a constraint needs lattice_boltzmann or spectral")
        dummies = {part: sp.Dummy() for part in sp.Tuple(*residuals.values()).atoms(Partial)}
        system = sp.Matrix([residuals[field].xreplace(dummies) for field in tops])
        matrix = system.jacobian(list(tops.values())) if tops else sp.Matrix()
        if matrix.has(*tops.values()) or (tops and matrix.det() == 0):
            raise refusal(problem.equations[0], "these rates", "the equations cannot be solved for them")
        solved = matrix.LUsolve(-system.xreplace(dict.fromkeys(tops.values(), sp.S.Zero))) if tops else []
        highest = {
            f: rate.xreplace({d: p for p, d in dummies.items()}) for f, rate in zip(tops, solved, strict=True)
        }
        rates = {}
        for level in range(max(1, *orders.values())):
            for field in (field for field in problem.fields if level < max(orders[field], 1)):
                rate = (
                    highest.get(field)
                    if level + 1 == orders[field]
                    else jets.symbol(field, "t" * (level + 1))
                )
                rates[jets.symbol(field, "t" * level).name] = self.named(
                    rate if orders[field] else -residuals[field]
                )
        return rates

    def used(self, expressions: Iterable[sp.Basic]) -> tuple[list[str], list[str]]:
        """The parameters and the coefficients that occur."""
        names = {symbol.name for symbol in sp.Tuple(*expressions).free_symbols}
        return [n for n in self.problem.parameters if n in names], [n for n in self.varies if n in names]


class NeedsFormulas(Exception):
    """The scheme differentiates a coefficient, so it cannot be left to the caller."""


def source_of(field: str) -> sp.Symbol:
    return Verbatim(f"source_{field}")


def _in_time(problem: Problem, expression: sp.Expr) -> sp.Expr:
    """With each derivative in time carried out, and those in space left as they were written."""
    return expression.replace(lambda e: isinstance(e, Partial) and e.args[1].name == "t", problem.jets.expand)


def _is_marked(expression: sp.Basic) -> bool:
    return any(abs(number) > 1e298 for number in expression.atoms(sp.Float))
