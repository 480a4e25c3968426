"""Terms and candidate equations, before their coefficients are known."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from dataclasses import field as attribute
from functools import cached_property, lru_cache

import sympy as sp

from pdesmith.language import Jets, Partial, to_text
from pdesmith.language.calculus import Fractional, Nonlocal
from pdesmith.language.numeric import atoms
from pdesmith.weakform.parts import by_parts

PLAIN_COST = 14.0
CONSTANT_COST = 16.0
MOST_CONSTANTS = 4
REACH = 5.0
PROPOSERS = "hypothesis", "model"
"""The origins of a candidate, other than the built-in search."""


def inner(index: int) -> sp.Symbol:
    """A fitted constant inside a term. No user can type its name."""
    return sp.Symbol(f"#{index}")


@dataclass(frozen=True)
class LibraryTerm:
    """An expression with a real coefficient. A complex coefficient takes two terms, one with the factor I."""

    expression: sp.Expr
    inner: tuple[float, ...] = ()
    """The values of its inner constants, such as the rate in exp(a*t)."""
    imaginary: bool = False
    first_guess: tuple[float, ...] = attribute(default=(), compare=False)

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

    def stretched(self, factors: Iterable[float]) -> "LibraryTerm":
        """With its inner constants scaled, but never far from their first guess: out there a function
        turns into a spike that fits one sample, or into a plainer term."""
        guesses = self.first_guess or self.inner
        values = (value * factor for value, factor in zip(self.inner, factors, strict=True))
        kept = (
            g * min(max(v / g, 1 / REACH), REACH) if g else v for v, g in zip(values, guesses, strict=True)
        )
        return replace(self, inner=tuple(map(float, kept)), first_guess=guesses)

    def filled(self) -> sp.Expr:
        return self.expression.xreplace({symbol: sp.Float(v) for symbol, v in self.constants.items()})

    def __str__(self) -> str:
        return "I*" * self.imaginary + to_text(self.filled(), 4)


@dataclass(frozen=True)
class Candidate:
    """``target = sum of coefficient * term``, an equation for one field."""

    field: str
    target: sp.Symbol
    terms: tuple[LibraryTerm, ...] = ()
    origin: str = attribute(default="search", compare=False)

    def with_terms(self, terms: Iterable[LibraryTerm]) -> "Candidate":
        return replace(self, terms=tuple(terms))

    def shortened(self) -> list["Candidate"]:
        """Without each of its terms in turn."""
        return [
            Candidate(self.field, self.target, tuple(t for t in self.terms if t != term), "pruned")
            for term in self.terms
        ]

    @cached_property
    def form(self) -> tuple[sp.Symbol, frozenset[tuple[sp.Expr, bool]]]:
        return self.target, frozenset(term.form for term in self.terms)

    def structure(self, jets: Jets) -> frozenset[sp.Expr]:
        """The products that the equation holds when written out. Two spellings of one law share it."""
        return frozenset([self.target]).union(*(products(term.expression, jets) for term in self.terms))

    def __str__(self) -> str:
        return f"{self.target} ~ {', '.join(map(str, self.terms)) or '0'}"


def family(expression: sp.Expr, values: Iterable[float]) -> list[LibraryTerm]:
    """One term for each first guess of its inner constant."""
    return [LibraryTerm(expression, (float(value),)) for value in values]


def is_local(term: LibraryTerm) -> bool:
    return not atoms(term.expression, Nonlocal)


@lru_cache(maxsize=4096)
def written_out(expression: sp.Expr, jets: Jets) -> sp.Expr:
    """With subscripts for derivatives, and brackets opened outside functions and denominators."""
    expanded = jets.expand(expression)
    expanded = expanded.xreplace(dict.fromkeys(expanded.atoms(sp.DiracDelta), sp.S.Zero))  # the kink of abs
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
    if expression.is_Add:  # a sum over the axes, such as the Laplacian, is as plain as one of its parts
        return max(_cost(part, jets) for part in expression.args)
    integrands = [integrand for _, integrand in by_parts(expression, jets)]
    is_flux = not any(subscript for _, subscript in jets.found_in(*integrands).values())
    # A function of time can stand for anything that one time series does.
    is_clock = jets.coordinates == ("t",) and sp.Symbol("t") in jets.expand(expression).free_symbols
    is_rare = is_clock or expression.has(Fractional)
    return PLAIN_COST * (1 + is_rare) + (_size(expression, jets) or 3.0) + 2.0 * (not is_flux)


def _size(part: sp.Expr, jets: Jets) -> float:
    if part.is_Symbol:
        if split := jets.split(part):
            return 1.5 + 0.6 * len(split[1]) + 2.0 * (len(set(split[1])) > 1)
        return 4.0 * (part.name in jets.coordinates)
    if isinstance(part, Partial):
        flux, axis = part.args
        holds_axis = flux.has(axis) and not flux.has(Partial)  # written out, that is two terms
        return 0.6 + _size(flux, jets) + 3.0 * bool(holds_axis)
    if part.is_Pow and part.exp.is_Number:
        is_quotient = part.exp == -1 and part.base.is_Symbol and jets.split(part.base)
        return 3.0 * bool(is_quotient) + _size(part.base, jets) * max(abs(float(part.exp)), 1)
    sizes = [_size(argument, jets) for argument in part.args]
    return max(sizes) if part.is_Add else sum(sizes) + 3.0 * (part.is_Function and part.func != sp.Abs)


def cost(term: LibraryTerm, jets: Jets) -> float:
    """What a term must gain in χ² to earn its place: about twice the log of the number of terms as
    plain as it, on top of what the best of them would gain by chance."""
    return _cost(term.expression, jets) + CONSTANT_COST * len(term.inner)
