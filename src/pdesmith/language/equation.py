"""One equation, and reading one outside a problem file."""

import re
from collections.abc import Iterable, Sequence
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
    """As understood, in the plain spelling."""

    def __str__(self) -> str:
        return self.text


def echo(equations: Iterable[Equation | str], warnings: Iterable[str]) -> list[str]:
    """The lines of a summary that say how a problem was understood."""
    return [f"equation: {equation}" for equation in equations] + [f"warning: {text}" for text in warnings]


def equations_in(text: str) -> list[str]:
    r"""Those of a system, between semicolons. LaTeX's ``\;`` is a space."""
    return [part for part in re.split(r"(?<!\\);", text) if part.strip()]


def read_equation(source: Source, scope: Scope) -> Equation:
    left, right = (scope.scalar(source, tree) for tree in source.equation())
    return Equation(left, right, scope.jets.expand(left - right), source.understood())


def parse_equation(text: str, jets: Jets, unknowns: Sequence[str] = (), key: str = "equation") -> Equation:
    """`unknowns` names constants that have no value yet; `key` opens any error message."""
    scope = Scope(jets, unknowns=unknowns)
    return read_equation(Source(key, text, scope.vocabulary), scope)


def parse_expression(text: str, jets: Jets, unknowns: Sequence[str] = (), key: str = "expression") -> sp.Expr:
    scope = Scope(jets, unknowns=unknowns)
    source = Source(key, text, scope.vocabulary)
    return scope.scalar(source, source.expression())
