"""SymPy expressions as NumPy functions. The tree is walked, so no source text is generated or run."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from pdesmith.language.functions import FUNCTIONS

_OPERATIONS: dict[Any, Callable[..., Any]] = {
    **{function.symbolic: function.numeric for function in FUNCTIONS.values() if function.numeric},
    sp.Add: lambda *terms: reduce(operator.add, terms),
    sp.Mul: lambda *factors: reduce(operator.mul, factors),
    sp.Pow: np.power,
    sp.Lt: np.less,
    sp.Le: np.less_equal,
    sp.Gt: np.greater,
    sp.Ge: np.greater_equal,
    sp.Eq: np.equal,
    sp.Ne: np.not_equal,
    sp.And: lambda *tests: reduce(np.logical_and, tests),
    sp.Or: lambda *tests: reduce(np.logical_or, tests),
    sp.Not: np.logical_not,
    sp.ITE: np.where,
    sp.Piecewise: lambda *parts: np.select(parts[1::2], parts[::2], np.nan),
    sp.DiracDelta: lambda z, *_: np.zeros_like(z),  # its value almost everywhere
}


class Program:
    """Evaluates several expressions at once, each shared part once.

    Parts that depend only on numbers and on the `fixed` values are computed here, not at each call.
    A result has the broadcast shape of what its expression uses, so a constant stays a scalar.
    """

    def __init__(
        self,
        expressions: Sequence[sp.Expr],
        arguments: Sequence[sp.Symbol],
        fixed: Mapping[sp.Symbol, Any] | None = None,
    ) -> None:
        fixed = fixed or {}
        self._arity = len(arguments)
        self._slots = {symbol: slot for slot, symbol in enumerate([*arguments, *fixed])}
        self._values: list[Any] = [*[None] * len(arguments), *fixed.values()]
        self._steps: list[tuple[int, Callable[..., Any], list[int]]] = []
        with np.errstate(all="ignore"):
            self._outputs = [self._slot(expression) for expression in expressions]

    def __call__(self, *arguments: Any) -> list[Any]:
        values = [*arguments, *self._values[self._arity :]]
        for slot, operation, inputs in self._steps:
            values[slot] = operation(*[values[i] for i in inputs])
        return [values[slot] for slot in self._outputs]

    def _slot(self, node: sp.Basic) -> int:
        if node not in self._slots:
            value = None if node.args else _constant(node)
            if node.args:
                operation, operands = _operation(node)
                inputs = [self._slot(operand) for operand in operands]
                if any(self._values[i] is None for i in inputs):
                    self._steps.append((len(self._values), operation, inputs))
                else:
                    value = operation(*[self._values[i] for i in inputs])
            self._slots[node] = len(self._values)
            self._values.append(value)
        return self._slots[node]


def to_function(expression: sp.Expr, arguments: Sequence[sp.Symbol | str]) -> Callable[..., NDArray[Any]]:
    """A function of `arguments` that takes numbers or arrays and returns their broadcast shape."""
    program = Program([expression], [sp.Symbol(str(argument)) for argument in arguments])

    def evaluate(*values: Any) -> NDArray[Any]:
        arrays = [np.asarray(value) + 0.0 for value in values]
        with np.errstate(all="ignore"):
            return np.asarray(program(*arrays)[0] + np.zeros(np.broadcast_shapes(*(a.shape for a in arrays))))

    return evaluate


def _constant(node: sp.Basic) -> Any:
    if node.is_Symbol:
        raise ValueError(f"no value was given for {node}")
    if node in (sp.true, sp.false):
        return bool(node)
    value = complex(node) if node is not sp.zoo else complex("nan")
    return np.complex128(value) if value.imag else np.float64(value.real)


def _operation(node: sp.Basic) -> tuple[Callable[..., Any], Sequence[sp.Basic]]:
    if node.is_Pow and node.exp.is_Integer and 0 < abs(node.exp) <= 8:
        return _whole_power(int(node.exp)), [node.base]
    if node.is_Piecewise:
        return _OPERATIONS[sp.Piecewise], [part for pair in node.args for part in pair.args]
    return _OPERATIONS[node.func], node.args


def _whole_power(exponent: int) -> Callable[[Any], Any]:
    """By multiplication: NumPy's general power is many times slower, above all for negative bases."""

    def power(base: Any) -> Any:
        product = reduce(operator.mul, [base] * abs(exponent))
        return product if exponent > 0 else np.divide(1.0, product)

    return power
