"""An equation as a list of terms with names that a person would use."""

from collections import defaultdict
from dataclasses import dataclass

import sympy as sp

from pdesmith.language import Equation, Problem, to_text

MAX_TERMS = 16


@dataclass(frozen=True)
class EquationTerm:
    """``coefficient * body``, standing on the left (`side` 1) or the right (`side` -1) of its equation."""

    coefficient: complex
    body: sp.Expr
    side: int
    name: str

    @property
    def expression(self) -> sp.Expr:
        """Its part of left minus right."""
        return self.side * as_number(self.coefficient) * self.body


def terms_of(problem: Problem, equation: Equation) -> list[EquationTerm]:
    """Multiplied out, in subscripts; or as written, where that would give too many."""
    expand = problem.jets.expand
    sides = [problem.with_values(side) for side in (equation.left, equation.right)]
    addends = [_addends(expand(side)) for side in sides]
    if sum(len({_split(problem, addend)[1] for addend in side}) for side in addends) > MAX_TERMS:
        addends = [list(sp.Add.make_args(side)) for side in sides]
    factors: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    places: dict[sp.Expr, int] = {}
    for side, parts in zip((1, -1), addends, strict=True):
        for factor, core in (_split(problem, part) for part in parts):
            factors[core] += side * places.setdefault(core, side) * factor
    terms = []
    for core, factor in factors.items():
        number, varying = factor.as_independent(*factor.free_symbols, as_Add=False)
        if not factor.free_symbols:
            number, varying = factor, sp.S.One
        if complex(number):
            name = to_text(core if core != 1 else varying, 4)
            terms.append(EquationTerm(complex(number), varying * core, places[core], name))
    return terms


def as_number(value: complex) -> sp.Expr:
    real, imaginary = (sp.Integer(p) if p in (-1, 0, 1) else sp.Float(p) for p in (value.real, value.imag))
    return real + imaginary * sp.I


def _split(problem: Problem, addend: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The factor without fields, and the rest."""
    found = problem.unknowns.found_in(addend)
    return addend.as_independent(*found, as_Add=False) if found else (addend, sp.S.One)


def _addends(expression: sp.Expr) -> list[sp.Expr]:
    """Products of sums are multiplied out, but no power or function is opened."""
    if expression.is_Add:
        return [addend for part in expression.args for addend in _addends(part)]
    if not expression.is_Mul:
        return [expression]
    products = [sp.S.One]
    for factor in expression.args:
        parts = _addends(factor)
        products = [p * q for p in products for q in (parts if len(products) * len(parts) < 64 else [factor])]
    return products
