"""Which parameters can stay symbols, so that all their values share one compiled problem.

A value is put in only where it decides the form of the problem: a coefficient of zero drops a term, an
exponent of one makes a term linear, and the threshold of a switch places a jump.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from pdesmith.language.numeric import Parameter, Program

_SWITCHES = (Relational, sp.Abs, sp.sign, sp.Max, sp.Min, sp.DiracDelta, sp.re, sp.im, sp.arg, sp.conjugate)


def as_number(value: complex) -> sp.Expr:
    if value.imag:
        return as_number(value.real) + as_number(value.imag) * sp.I
    return sp.Integer(value.real) if value.real % 1 == 0 and abs(value) <= 16 else sp.Float(value.real)


def stand_ins(expressions: Sequence[sp.Expr], values: Mapping[str, complex]) -> dict[sp.Symbol, sp.Expr]:
    """For each parameter's plain symbol, a `Parameter` or a number."""
    symbols = {sp.Symbol(name): np.asarray(value) for name, value in values.items()}
    shaping, coefficients = _roles(tuple(expressions), frozenset(symbols))
    for coefficient, value in zip(coefficients, Program(coefficients, [], symbols)(), strict=True):
        if value == 0 or not np.isfinite(value):
            shaping = shaping | coefficient.free_symbols
    return {
        s: as_number(values[s.name]) if s in shaping or values[s.name].imag else Parameter(s.name)
        for s in symbols
    }


@lru_cache(maxsize=64)
def _roles(
    expressions: tuple[sp.Expr, ...], parameters: frozenset[sp.Symbol]
) -> tuple[frozenset[sp.Symbol], list[sp.Expr]]:
    """The parameters in exponents and switches, and the largest parts made of parameters alone."""
    shaping: set[sp.Symbol] = set()
    coefficients: list[sp.Expr] = []
    waiting, seen = list(expressions), set[sp.Basic]()
    while waiting:
        node = waiting.pop()
        if node in seen or not (used := node.free_symbols) & parameters:
            continue
        seen.add(node)
        if isinstance(node, _SWITCHES):
            shaping |= used
        elif used <= parameters and isinstance(node, sp.Expr):
            coefficients.append(node)
        else:
            shaping |= node.exp.free_symbols if node.is_Pow else set()
            waiting += node.args
    return frozenset(shaping), coefficients
