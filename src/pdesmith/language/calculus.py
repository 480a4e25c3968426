"""Derivatives. A field and each of its derivatives is a plain symbol: ``u``, ``u_x``, ``u_xxt``."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import sympy as sp
from sympy.core.relational import Relational

from pdesmith.errors import InputError
from pdesmith.language.numeric import atoms

MAX_ORDER = 8
MAX_SIZE = 100_000


class Partial(sp.Function):  # type: ignore[misc]
    """``Partial(flux, x)`` is dx(flux), left as written because shocks and interfaces need the flux."""

    nargs = 2


class Nonlocal(sp.Function):  # type: ignore[misc]
    """A linear operator, with one constant, that needs its field at other places or times."""

    nargs = 2


class Fractional(Nonlocal):
    """``Fractional(u, s)`` is ``(-laplace)^s*u``."""

    def _latex(self, printer: Any, exp: Any = None) -> str:
        return rf"(-\Delta)^{{{printer._print(self.args[1])}}} {printer._print(self.args[0])}"


class Delay(Nonlocal):
    """``Delay(u, tau)`` is ``u(t - tau)``."""

    def _latex(self, printer: Any, exp: Any = None) -> str:
        delayed = f"{printer._print(self.args[0])}(t - {printer._print(self.args[1])})"
        return delayed if exp is None else f"{delayed}^{{{exp}}}"


@dataclass(frozen=True)
class Jets:
    """The names that vary with the coordinates, and the calculus on expressions in them."""

    names: tuple[str, ...]
    coordinates: tuple[str, ...]
    is_complex: bool = False

    def symbol(self, name: str, subscript: str = "") -> sp.Symbol:
        """The one spelling of a derivative: space letters in alphabetical order, then t."""
        ordered = "".join(sorted(subscript, key=lambda letter: (letter == "t", letter)))
        return sp.Symbol(f"{name}_{ordered}" if ordered else name)

    def split(self, symbol: sp.Symbol) -> tuple[str, str] | None:
        """``("u", "xx")`` for ``u_xx``; None for a coordinate or a parameter."""
        if symbol.name in self.names:
            return symbol.name, ""
        name, _, subscript = symbol.name.rpartition("_")
        is_derivative = name in self.names and subscript and set(subscript) <= {*self.coordinates, "n"}
        return (name, subscript) if is_derivative else None

    def found_in(self, *expressions: sp.Expr) -> dict[sp.Symbol, tuple[str, str]]:
        """The fields and derivatives that occur, each with its `split`, in a fixed order."""
        return dict(_found_in(self, expressions))

    def order(self, expression: sp.Expr, name: str, coordinate: str) -> int:
        """How often `name` is differentiated along `coordinate`; -1 if it does not occur."""
        found = self.found_in(expression).values()
        return max((subscript.count(coordinate) for field, subscript in found if field == name), default=-1)

    def differentiate(self, expression: sp.Expr, subscript: str) -> sp.Expr:
        """The total derivative along each letter. A jump leaves a DiracDelta, never a silent zero."""
        for letter in subscript:
            expression = _derivative(self, expression, letter)
        return expression

    def slope(self, expression: sp.Expr, symbol: sp.Symbol, direction: sp.Expr = sp.S.One) -> sp.Expr:
        """The change per unit step of one symbol alone; `direction` is I for its imaginary part."""
        return _slope(self, expression, symbol, direction)

    def slopes(self, expression: sp.Expr, symbols: Iterable[sp.Symbol]) -> list[sp.Expr]:
        """The derivative with respect to each symbol; for a complex field, its holomorphic part."""
        if self.is_complex and expression.has(sp.Abs, sp.conjugate, sp.re, sp.im, sp.arg, sp.sign):
            return [(self.slope(expression, s) - sp.I * self.slope(expression, s, sp.I)) / 2 for s in symbols]
        return [self.slope(expression, symbol) for symbol in symbols]

    def expand(self, expression: sp.Expr) -> sp.Expr:
        """Carry out every `Partial`, so that only subscripts remain. Products are not multiplied out."""
        if not atoms(expression, Partial):
            return expression
        parts = [self.expand(part) for part in expression.args]
        if isinstance(expression, Partial):
            return self.differentiate(parts[0], parts[1].name)
        return expression.func(*parts)

    def as_functions(self, expression: sp.Expr) -> sp.Expr:
        """As SymPy itself writes it: ``u(t, x)`` for a field, and `Derivative` for each derivative."""
        place = [sp.Symbol(letter) for letter in self.coordinates]
        functions = {
            symbol: sp.diff(sp.Function(name)(*place), *map(sp.Symbol, subscript))
            if subscript
            else sp.Function(name)(*place)
            for symbol, (name, subscript) in self.found_in(expression).items()
        }
        written = expression.xreplace(functions).replace(Partial, sp.Derivative)
        return written.replace(Delay, lambda field, lag: field.subs(place[0], place[0] - lag))

    def substitute(self, expression: sp.Expr, formulas: dict[str, sp.Expr]) -> sp.Expr:
        """Put a formula in place of each named field, and its derivatives in place of the field's."""
        expanded = self.expand(expression)
        found = {symbol: parts for symbol, parts in self.found_in(expanded).items() if parts[0] in formulas}
        return expanded.xreplace({s: self.differentiate(formulas[n], sub) for s, (n, sub) in found.items()})


# Symbolic work is kept, so that each grid, and each value in a sweep, does not do it again.
_kept = lru_cache(maxsize=2048)


@_kept
def _found_in(jets: Jets, expressions: tuple[sp.Expr, ...]) -> dict[sp.Symbol, tuple[str, str]]:
    symbols = sorted(set().union(*(e.free_symbols for e in expressions)), key=str)
    return {symbol: parts for symbol in symbols if (parts := jets.split(symbol))}


@_kept
def _derivative(jets: Jets, expression: sp.Expr, letter: str) -> sp.Expr:
    def step(symbol: sp.Symbol) -> sp.Expr:
        parts = jets.split(symbol)
        return jets.symbol(parts[0], parts[1] + letter) if parts else sp.S(int(symbol.name == letter))

    if size(expression) > MAX_SIZE:
        raise InputError(f"a derivative grows past the limit of {MAX_SIZE} operations")
    return _chain_rule(expression, step, jets)


@_kept
def _slope(jets: Jets, expression: sp.Expr, symbol: sp.Symbol, direction: sp.Expr) -> sp.Expr:
    change = _chain_rule(expression, lambda s: direction if s == symbol else sp.S.Zero, jets)
    return change.xreplace(dict.fromkeys(change.atoms(sp.DiracDelta), sp.S.Zero))


def size(expression: sp.Basic) -> int:
    """The number of nodes in the written-out tree, counted without writing it out."""

    @cache
    def count(node: sp.Basic) -> int:
        return 1 + sum(map(count, node.args))

    return count(expression)


def _chain_rule(expression: sp.Expr, of_symbol: Callable[[sp.Symbol], sp.Expr], jets: Jets) -> sp.Expr:
    """SymPy's own `diff` would treat plain symbols as complex in abs, and drop the jumps of where."""

    @cache
    def d(e: sp.Expr) -> sp.Expr:
        if not e.args:
            return of_symbol(e) if e.is_Symbol else sp.S.Zero
        if e.is_Piecewise:
            return sp.Piecewise(*[(d(value), test) for value, test in e.args]) + jumps(e)
        changes = [(i, change) for i, part in enumerate(e.args) if (change := d(part)) != 0]
        return sp.Add(*[through(e, i, change) for i, change in changes])

    def may_be_complex(e: sp.Expr) -> bool:
        return jets.is_complex and (e.has(sp.I) or bool(jets.found_in(e)))

    def through(e: sp.Expr, index: int, change: sp.Expr) -> sp.Expr:
        inner, others = e.args[index], e.args[:index] + e.args[index + 1 :]
        if e.is_Add:
            return change
        if e.is_Mul:
            return sp.Mul(change, *others)
        if e.is_Pow:
            return (e * sp.log(e.base) if index else e.exp * e.base ** (e.exp - 1)) * change
        if isinstance(e, Nonlocal):
            return e.func(change, e.args[1])
        if isinstance(e, sp.conjugate | sp.re | sp.im):
            return e.func(change)
        if isinstance(e, sp.Abs) and may_be_complex(inner):
            return (sp.conjugate(inner) * change + inner * sp.conjugate(change)) / (2 * e)
        if isinstance(e, sp.Abs):
            return sp.sign(inner) * change
        if isinstance(e, sp.sign):
            return d(inner / sp.Abs(inner)) if may_be_complex(inner) else 2 * sp.DiracDelta(inner) * change
        if isinstance(e, sp.arg):
            return sp.im(change / inner)
        if isinstance(e, sp.Max | sp.Min):
            lead = inner - e.func(*others) if isinstance(e, sp.Max) else e.func(*others) - inner
            return (1 + sp.sign(lead)) / 2 * change
        if isinstance(e, sp.besselj | sp.besseli) and index == 0:
            raise InputError("the order of a Bessel function must be a constant")
        return e.fdiff(index + 1) * change

    def jumps(e: sp.Piecewise) -> sp.Expr:
        total = sp.S.Zero
        for test in {test for _, tests in e.args for test in tests.atoms(Relational)}:
            height = e.xreplace({test: sp.true}) - e.xreplace({test: sp.false})
            total += height * sp.DiracDelta(test.gts - test.lts) * d(test.gts - test.lts)
        return total

    return d(expression)
