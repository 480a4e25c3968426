"""SymPy expressions as NumPy functions. The tree is walked, so no source text is generated or run."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from pdesmith.language.functions import FUNCTIONS

_OPERATIONS: dict[Any, Callable[..., Any]] = {
    **{function.symbolic: function.numeric for function in FUNCTIONS.values() if function.numeric},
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
    sp.Piecewise: lambda *parts: _first_that_holds(parts[1::2], parts[::2]),
    sp.DiracDelta: lambda z, *_: np.zeros_like(z),  # its value almost everywhere
}


class Parameter(sp.Symbol):  # type: ignore[misc]
    """A constant whose value is given only when an expression is evaluated. Like pi, it is no free symbol."""

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return set()


class Program:
    """Evaluates several expressions at once, each shared part once.

    Parts that depend only on the `fixed` values are computed here, not at each call. The tree is walked once
    for all such values. A result has the broadcast shape of what its expression uses, so a constant stays
    a scalar.
    """

    def __init__(
        self,
        expressions: Sequence[sp.Expr],
        arguments: Sequence[sp.Symbol],
        fixed: Mapping[sp.Symbol, Any] | None = None,
    ) -> None:
        fixed = fixed or {}
        self._plan = plan = _planned(tuple(expressions), tuple(arguments), tuple(fixed))
        self._values = [*plan.values]
        self._values[len(arguments) : len(arguments) + len(fixed)] = fixed.values()
        if plan.setup:
            with np.errstate(all="ignore"):
                _execute(plan.setup, self._values)
        del self._values[: len(arguments)]

    def __call__(self, *arguments: Any) -> list[Any]:
        values = [*arguments, *self._values]
        _execute(self._plan.steps, values)
        return list(map(values.__getitem__, self._plan.outputs))


_Instruction = tuple[int, Callable[..., Any], list[int]]
"""The slot of a result, an operation, and the slots of its operands."""
_NUMBER, _PARAMETER, _FIXED, _ARGUMENT = range(4)


def _execute(instructions: Sequence[_Instruction], values: list[Any]) -> None:
    for slot, operation, inputs in instructions:
        if len(inputs) == 2:  # on small grids a list of operands would cost as much as the operation
            values[slot] = operation(values[inputs[0]], values[inputs[1]])
        elif len(inputs) == 1:
            values[slot] = operation(values[inputs[0]])
        else:
            values[slot] = operation(*[values[i] for i in inputs])


class _Plan:
    """Straight-line code: `setup` needs the fixed values only, and `steps` the arguments too."""

    def __init__(
        self, expressions: Sequence[sp.Expr], arguments: Sequence[sp.Symbol], fixed: Sequence[sp.Symbol]
    ) -> None:
        self._slots = {symbol: slot for slot, symbol in enumerate([*arguments, *fixed])}
        self._kinds = [_ARGUMENT] * len(arguments)
        self._kinds += [_PARAMETER if isinstance(symbol, Parameter) else _FIXED for symbol in fixed]
        self.values: list[Any] = [None] * len(self._kinds)
        self.setup: list[_Instruction] = []
        self.steps: list[_Instruction] = []
        with np.errstate(all="ignore"):
            self.outputs = [self._slot(with_whole_exponents(expression)) for expression in expressions]

    def _slot(self, node: sp.Basic) -> int:
        if node not in self._slots:
            self._slots[node] = self._compile(node)
        return self._slots[node]

    def _compile(self, node: sp.Basic) -> int:
        if not node.args:
            return self._step(partial(_constant, node), [])
        if node.is_Mul and (safe := _without_overflow(node)) is not None:
            return self._step(operator.mul, [self._slot(part) for part in safe])
        if node.is_Add or node.is_Mul:  # the operands that are known first are combined first, and only once
            inputs = sorted(map(self._slot, node.args), key=self._kinds.__getitem__)
            return reduce(
                lambda a, b: self._step(operator.add if node.is_Add else operator.mul, [a, b]), inputs
            )
        operation, operands = _operation(node)
        return self._step(operation, [self._slot(operand) for operand in operands])

    def _step(self, operation: Callable[..., Any], inputs: list[int]) -> int:
        kind, slot = max((self._kinds[i] for i in inputs), default=_NUMBER), len(self.values)
        self._kinds.append(kind)
        self.values.append(operation(*[self.values[i] for i in inputs]) if kind == _NUMBER else None)
        if kind != _NUMBER:
            (self.steps if kind == _ARGUMENT else self.setup).append((slot, operation, inputs))
        return slot


_planned = lru_cache(maxsize=1024)(_Plan)


def to_function(
    expression: sp.Expr, arguments: Sequence[sp.Symbol | str], fixed: Mapping[sp.Symbol, Any] | None = None
) -> Callable[..., NDArray[Any]]:
    """A function of `arguments` that takes numbers or arrays and returns their broadcast shape."""
    program = Program([expression], [sp.Symbol(str(argument)) for argument in arguments], fixed)

    def evaluate(*values: Any) -> NDArray[Any]:
        arrays = [np.asarray(value) + 0.0 for value in values]
        with np.errstate(all="ignore"):
            return np.asarray(program(*arrays)[0] + np.zeros(np.broadcast(0, *arrays).shape))

    return evaluate


@lru_cache(maxsize=2048)
def atoms(expression: sp.Basic, *kinds: type) -> frozenset[sp.Basic]:
    """As SymPy's method, which walks the whole tree each time."""
    return frozenset(expression.atoms(*kinds))


def with_whole_exponents(expression: sp.Expr) -> sp.Expr:
    """Undo SymPy's rewriting of exp(1000.0*x - 1000.0) as 5e-435*exp(1000.0*x), which is 0*inf in doubles."""
    if all(1e-100 < abs(number) < 1e100 for number in atoms(expression, sp.Float)):
        return expression

    def is_split(node: sp.Basic) -> bool:
        is_extreme = node.is_Mul and node.args[0].is_Float and not 1e-100 < abs(node.args[0]) < 1e100
        return bool(is_extreme and any(isinstance(factor, sp.exp) for factor in node.args))

    def joined(product: sp.Expr) -> sp.Expr:
        number, *factors = product.args
        constant, varying = sp.Add(*[f.args[0] for f in factors if isinstance(f, sp.exp)]).as_coeff_Add()
        exact = sp.Rational(repr(float(constant + sp.log(abs(number)))))  # SymPy leaves a fraction inside
        return sp.Mul(
            sp.sign(number), sp.exp(varying + exact), *[f for f in factors if not isinstance(f, sp.exp)]
        )

    return expression.replace(is_split, joined)


def _without_overflow(product: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """Two factors for exp(z)/(1 + exp(z))^2 and its kin, the slopes of a logistic step, which are inf/inf."""
    for top in (factor for factor in product.args if isinstance(factor, sp.exp)):
        for bottom in (f for f in product.args if f.is_Pow and f.exp.is_negative and f.base.is_Add):
            for inner in bottom.base.atoms(sp.exp):
                plain, scaled = bottom.base.as_independent(inner, as_Add=True)
                weight = scaled.xreplace({inner: sp.S.One})
                ratio = sp.cancel(top.args[0].as_coeff_Add()[1] / inner.args[0].as_coeff_Add()[1])
                power = round(float(ratio)) if ratio.is_Number else 0
                if 0 < power <= -bottom.exp and scaled == weight * inner:
                    share = (plain * sp.exp(-inner.args[0]) + weight) ** -power
                    others = [factor for factor in product.args if factor not in (top, bottom)]
                    offset = sp.exp(sp.expand(top.args[0] - power * inner.args[0]))
                    return share, sp.Mul(offset, bottom.base ** (bottom.exp + power), *others)
    return None


@lru_cache(maxsize=4096)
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


def _first_that_holds(tests: Sequence[Any], values: Sequence[Any]) -> Any:
    """As `np.select`, which takes several times as long."""
    chosen: Any = np.nan
    for test, value in zip(tests[::-1], values[::-1], strict=True):
        chosen = value if test is True else np.where(test, value, chosen)
    return chosen


def _whole_power(exponent: int) -> Callable[[Any], Any]:
    """By multiplication: NumPy's general power is many times slower, above all for negative bases."""

    if exponent == 2:
        return np.square

    def power(base: Any) -> Any:
        product = reduce(operator.mul, [base] * abs(exponent))
        return product if exponent > 0 else np.divide(1.0, product)

    return power
