"""One equation, and reading one outside a problem file."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import sympy as sp

from pdesmith.language.calculus import Jets
from pdesmith.language.meaning import Scope
from pdesmith.language.syntax import Source


@dataclass(frozen=True)
class Equation:
    """`left` and `right` are as written, with definitions filled in and ``dx(...)`` kept as `Partial`."""

    left: sp.Expr
    right: sp.Expr
    residual: sp.Expr
    """Left minus right, with every derivative expanded to subscripts."""
    text: str = field(compare=False)

    def __str__(self) -> str:
        return self.text


def read_equation(source: Source, scope: Scope) -> Equation:
    left, right = (scope.scalar(source, tree) for tree in source.equation())
    return Equation(left, right, scope.jets.expand(left - right), source.text.strip())


def parse_equation(text: str, jets: Jets, unknowns: Sequence[str] = (), key: str = "equation") -> Equation:
    """`unknowns` names constants that have no value yet; `key` opens any error message."""
    return read_equation(Source(key, text), Scope(jets, unknowns=unknowns))


def parse_expression(text: str, jets: Jets, unknowns: Sequence[str] = (), key: str = "expression") -> sp.Expr:
    source = Source(key, text)
    return Scope(jets, unknowns=unknowns).scalar(source, source.expression())
