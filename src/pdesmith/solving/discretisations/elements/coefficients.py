"""SymPy expressions as NGSolve coefficient functions."""

import operator
from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import ngsolve as ng
import sympy as sp

from pdesmith.language import to_text
from pdesmith.solving.stops import Unsuitable

Coefficient = Any


def to_coefficient(expression: sp.Expr, leaf: Callable[[sp.Basic], Coefficient | None]) -> Coefficient:
    """`leaf` gives the meaning of each symbol, and of any other node that it wants; else None."""

    @cache
    def convert(node: sp.Basic) -> Coefficient:
        if (known := leaf(node)) is not None:
            return known
        if node in (sp.true, sp.false):
            return ng.CF(float(bool(node)))
        if not node.args:
            value = complex(node)
            return ng.ParameterC(value) if value.imag else ng.CF(value.real)
        if node.is_Pow and node.exp.is_Integer:
            return _whole_power(convert(node.base), int(node.exp))
        if node.is_Pow and node.exp.is_Number and abs(float(node.exp)) == 0.5:
            return _whole_power(ng.sqrt(convert(node.base)), round(2 * node.exp))
        if node.is_Piecewise:
            (value, test), *rest = node.args
            return ng.IfPos(convert(test), convert(value), convert(sp.Piecewise(*rest)) if rest else 0)
        if node.func not in _OPERATIONS:
            raise Unsuitable(f"{to_text(node, 4):.80} is not available as a function of a field")
        return _OPERATIONS[node.func](*map(convert, node.args))

    return convert(expression)


def _whole_power(base: Coefficient, exponent: int) -> Coefficient:
    if exponent < 0:
        return 1 / _whole_power(base, -exponent)
    if exponent == 1:
        return base
    half = _whole_power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def _above(a: Coefficient, b: Coefficient) -> Coefficient:
    return ng.IfPos(a - b, 1, 0)


def _folded(function: Callable[[Coefficient], Coefficient], parity: int) -> Callable[..., Coefficient]:
    """An odd or even function, from its form in exp(-|z|), which cannot overflow."""
    return lambda z: ng.IfPos(z.real, 1, parity) * function(ng.exp(ng.IfPos(z.real, -z, z)))


_tanh = _folded(lambda decay: (1 - decay * decay) / (1 + decay * decay), -1)
_OPERATIONS: dict[Any, Callable[..., Coefficient]] = {
    **{getattr(sp, n): getattr(ng, n) for n in ("sin", "cos", "tan", "sinh", "cosh", "exp", "log", "erf")},
    **{getattr(sp, n): getattr(ng.fem, n) for n in ("asin", "acos", "atan", "atan2", "asinh", "acosh")},
    sp.Add: lambda *terms: reduce(operator.add, terms),
    sp.Mul: lambda *factors: reduce(operator.mul, factors),
    sp.Pow: operator.pow,
    sp.tanh: _tanh,
    sp.coth: lambda z: 1 / _tanh(z),
    sp.sech: _folded(lambda decay: 2 * decay / (1 + decay * decay), 1),
    sp.csch: _folded(lambda decay: 2 * decay / (1 - decay * decay), -1),
    sp.atanh: lambda z: ng.log((1 + z) / (1 - z)) / 2,
    sp.cot: lambda z: 1 / ng.tan(z),
    sp.sec: lambda z: 1 / ng.cos(z),
    sp.csc: lambda z: 1 / ng.sin(z),
    sp.erfc: lambda z: 1 - ng.erf(z),
    sp.sign: lambda z: z / ng.Norm(z) if z.is_complex else _above(z, 0) - _above(0, z),
    sp.Abs: ng.Norm,
    sp.conjugate: ng.Conj,
    sp.re: lambda z: z.real,
    sp.im: lambda z: z.imag,
    sp.arg: lambda z: ng.atan2(z.imag, z.real),
    sp.Max: lambda *values: reduce(lambda a, b: ng.IfPos(a - b, a, b), values),
    sp.Min: lambda *values: reduce(lambda a, b: ng.IfPos(a - b, b, a), values),
    sp.Gt: _above,
    sp.Lt: lambda a, b: _above(b, a),
    sp.Ge: lambda a, b: 1 - _above(b, a),
    sp.Le: lambda a, b: 1 - _above(a, b),
    sp.And: lambda *tests: reduce(operator.mul, tests),
    sp.Or: lambda *tests: _above(reduce(operator.add, tests), 0),
    sp.Not: lambda test: 1 - test,
    sp.ITE: ng.IfPos,
}
