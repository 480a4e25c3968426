"""Terms and candidate equations, before their coefficients are known."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache

import sympy as sp

from pdesmith.language import Jets, Partial, to_text

PLAIN_COST = 14.0
CONSTANT_COST = 16.0
MOST_CONSTANTS = 4


def inner(index: int) -> sp.Symbol:
    """A fitted constant inside a term. No user can type its name."""
    return sp.Symbol(f"#{index}")


@dataclass(frozen=True)
class Term:
    """An expression with a real coefficient. A complex coefficient takes two terms, one with the factor I."""

    expression: sp.Expr
    inner: tuple[float, ...] = ()
    """The values of its inner constants, such as the rate in exp(a*t)."""
    imaginary: bool = False

    @property
    def unit(self) -> complex:
        return 1j if self.imaginary else 1

    @property
    def constants(self) -> dict[sp.Symbol, float]:
        return {inner(index): value for index, value in enumerate(self.inner)}

    @property
    def form(self) -> tuple[sp.Expr, bool]:
        """What the term is, whatever its inner constants."""
        return self.expression, self.imaginary

    def moved(self, index: int, value: float) -> "Term":
        return replace(self, inner=(*self.inner[:index], value, *self.inner[index + 1 :]))

    def filled(self) -> sp.Expr:
        return self.expression.xreplace({symbol: sp.Float(v) for symbol, v in self.constants.items()})

    def __str__(self) -> str:
        return "I*" * self.imaginary + to_text(self.filled(), 4)


@dataclass(frozen=True)
class Candidate:
    """``target = sum of coefficient * term``, an equation for one field."""

    field: str
    target: sp.Symbol
    terms: tuple[Term, ...] = ()
    origin: str = field(default="search", compare=False)

    def with_terms(self, terms: Iterable[Term]) -> "Candidate":
        return replace(self, terms=tuple(terms))

    @property
    def form(self) -> tuple[sp.Symbol, frozenset[tuple[sp.Expr, bool]]]:
        return self.target, frozenset(term.form for term in self.terms)

    def structure(self, jets: Jets) -> frozenset[sp.Expr]:
        """The products that the equation holds when written out. Two spellings of one law share it."""
        return frozenset([self.target]).union(*(products(term.expression, jets) for term in self.terms))

    def __str__(self) -> str:
        return f"{self.target} ~ {', '.join(map(str, self.terms)) or '0'}"


@lru_cache(maxsize=4096)
def written_out(expression: sp.Expr, jets: Jets) -> sp.Expr:
    """With derivatives as subscripts and brackets multiplied out, but not inside functions or denominators."""
    expanded = jets.expand(expression)
    sealed = {
        part: sp.Dummy()
        for part in expanded.atoms(sp.Function, sp.Pow)
        if not (part.is_Pow and part.exp.is_Integer and (part.exp > 0 or part.base.is_Symbol))
    }
    return sp.expand(expanded.xreplace(sealed)).xreplace({dummy: part for part, dummy in sealed.items()})


@lru_cache(maxsize=4096)
def products(expression: sp.Expr, jets: Jets) -> frozenset[sp.Expr]:
    addends = sp.Add.make_args(written_out(expression, jets))
    constants = [inner(index) for index in range(MOST_CONSTANTS)]
    return frozenset(a.as_independent(*a.free_symbols - {*constants}, as_Add=False)[1] for a in addends)


@lru_cache(maxsize=4096)
def order_of(expression: sp.Expr, letters: str, jets: Jets) -> int:
    """The most derivatives along `letters` that any field carries."""
    if parts := expression.is_Symbol and jets.split(expression):
        return sum(map(parts[1].count, letters))
    own = isinstance(expression, Partial) and expression.args[1].name in letters
    return own + max((order_of(part, letters, jets) for part in expression.args), default=0)


@lru_cache(maxsize=4096)
def _cost(expression: sp.Expr, jets: Jets) -> float:
    def size(part: sp.Expr) -> float:
        if part.is_Symbol:
            parts = jets.split(part)
            if parts is None:
                return 4.0 * (part.name in jets.coordinates)
            return 1.5 + 0.6 * len(parts[1]) + 2.0 * (len(set(parts[1])) > 1)
        if isinstance(part, Partial):
            return (
                0.6
                + size(part.args[0])
                + 3.0 * part.args[0].has(part.args[1]) * (not part.args[0].has(Partial))
            )
        if part.is_Pow and part.exp.is_Number:
            coordinate = part.base.is_Symbol and part.base.name in jets.coordinates
            extra = abs(float(part.exp)) - 1
            return size(part.base) + (3 * extra if coordinate else size(part.base) * max(extra, 0))
        sizes = [size(argument) for argument in part.args]
        if part.is_Add:  # a sum over the axes, such as the Laplacian, is as plain as one of its parts
            return max(sizes)
        return sum(sizes) + 3.0 * (part.is_Function and not isinstance(part, sp.Abs))

    derivatives = [symbol for symbol, (_, subscript) in jets.found_in(expression).items() if subscript]
    is_flux = (
        not derivatives or expression.is_Symbol or order_of(expression, "".join(jets.coordinates), jets) == 1
    )
    is_flux = is_flux and not any(p.base in derivatives for p in expression.atoms(sp.Pow))
    return PLAIN_COST + (size(expression) or 3.0) + 2.0 * (not is_flux and not expression.is_Add)


def cost(term: Term, jets: Jets) -> float:
    """What a term must gain in χ² to earn its place: about twice the log of the number of terms as
    plain as it, on top of what the best of them would gain by chance."""
    return _cost(term.expression, jets) + CONSTANT_COST * len(term.inner)
