"""Fitted equations as text: written out for programs, and compact for people."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import sympy as sp

from pdesmith.discovery.frame import Fit
from pdesmith.discovery.terms import written_out
from pdesmith.language import Jets, to_latex, to_text
from pdesmith.weakform import Array

Weighted = Iterable[tuple[complex, sp.Expr]]


@dataclass(frozen=True)
class Product:
    """One term of the written-out equation."""

    expression: sp.Expr
    coefficient: complex
    standard_error: float


def products_of(fit: Fit, jets: Jets, covariance: Array | None = None) -> list[Product]:
    weights: dict[sp.Expr, Array] = defaultdict(lambda: np.zeros(len(fit.coefficients), complex))
    for index, term in enumerate(fit.candidate.terms):
        values = {symbol: sp.Float(value) for symbol, value in term.constants.items()}
        for addend in sp.Add.make_args(written_out(term.expression, jets)):
            factor, rest = addend.as_independent(*addend.free_symbols - values.keys(), as_Add=False)
            weights[rest.xreplace(values)][index] += term.unit * complex(factor.xreplace(values))
    covariance = np.diag(fit.standard_errors**2) if covariance is None else covariance
    return [
        Product(e, _plain(complex(w @ fit.coefficients)), float(np.sqrt(abs(w @ covariance @ w.conj()))))
        for e, w in weights.items()
    ]


def in_full(fit: Fit, jets: Jets) -> str:
    """In the problem language, at full precision and with every derivative as a subscript."""
    return _text(fit, ((p.coefficient, p.expression) for p in products_of(fit, jets)), None)


def compact(fit: Fit) -> str:
    return _text(fit, _grouped(fit), 5)


def latex(fit: Fit) -> str:
    addends = [to_latex(sp.Mul(sp.S(c), e, evaluate=False) if e != 1 else sp.S(c)) for c, e in _grouped(fit)]
    return f"{to_latex(fit.candidate.target)} = {' + '.join(addends) or 0}".replace("+ -", "-")


def _grouped(fit: Fit) -> Weighted:
    sums: dict[sp.Expr, complex] = defaultdict(complex)
    for coefficient, term in zip(fit.coefficients, fit.candidate.terms, strict=True):
        sums[term.filled()] += coefficient * term.unit
    return [(_plain(coefficient), expression) for expression, coefficient in sums.items()]


def _text(fit: Fit, weighted: Weighted, digits: int | None) -> str:
    def number(value: float) -> str:
        return to_text(sp.Float(value), digits)

    addends = []
    for c, expression in weighted:
        parts = [*[number(c.real)] * bool(c.real or not c.imag), *[f"{number(c.imag)}*I"] * bool(c.imag)]
        factor = parts[0] if len(parts) == 1 else f"({' + '.join(parts)})"
        body = f"({to_text(expression, digits)})" if expression.is_Add else to_text(expression, digits)
        addends.append(
            factor if expression == 1 else factor + (body[1:] if body.startswith("1/") else f"*{body}")
        )
    return f"{fit.candidate.target} = {' + '.join(addends) or 0}".replace("+ -", "- ")


def _plain(value: complex) -> complex:
    return complex(value) if value.imag else float(value.real)
