"""Terms of the problem language, integrated over windows, and how noise passes through them."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from pdesmith.language import Jets, Program
from pdesmith.language.calculus import Nonlocal
from pdesmith.language.numeric import atoms
from pdesmith.weakform.grid import Array, Grid
from pdesmith.weakform.operators import applied, local_likeness
from pdesmith.weakform.parts import by_parts
from pdesmith.weakform.windows import Operator, Windows

Constants = Mapping[sp.Symbol, float]
Weighted = tuple[complex, sp.Expr, Constants]
Stencil = Mapping[int, float]
KEPT_INTEGRANDS = 8
# Gaussian noise blurs f(u) by exp(σ²/2 d²/du²). This stencil, at steps of σ, undoes that up to degree 5.
UNBLUR: Stencil = {-2: 1 / 6, -1: -7 / 6, 0: 2, 1: -7 / 6, 2: 1 / 6}
# The sizes of the second and third Hermite polynomials of the noise in f(u): σ²f''/√2 and σ³f'''/√6.
HERMITE: tuple[Stencil, ...] = (
    {-1: 2**-0.5, 0: -(2**0.5), 1: 2**-0.5},
    {-2: -(24**-0.5), -1: 6**-0.5, 1: -(6**-0.5), 2: 24**-0.5},
)


class Noise(NamedTuple):
    """One independent source of white noise. `size` is imaginary for a field's imaginary part."""

    field: str
    size: Any


class Coverage(NamedTuple):
    """For a noisy field that is not measured equally well at every node."""

    guess: Array
    """Of each node, from the measurements at other nodes."""
    weight: Array
    """How many nodes each one's measurement stands for; zero where there is none."""

    def balanced(self, measured: Array) -> Array:
        """Rough from node to node, but in an integral neither the gaps nor a poor guess leave a bias."""
        return np.asarray(self.guess + self.weight * (measured - self.guess))


class WeakForm:
    """Fields on a grid, seen through windows.

    With `noise`, the bias that it leaves in nonlinear terms is removed. Derivatives that cannot be
    moved onto the windows are taken from `smooth`, and then corrected to first order towards `fields`.
    `wobble` gives the standard deviation that noise leaves in such a derivative, whose bias is removed too.
    A field with `coverage` counts at each node by its weight there.
    """

    def __init__(
        self,
        fields: Mapping[str, Array],
        grid: Grid,
        windows: Windows,
        noise: Sequence[Noise] = (),
        smooth: Mapping[str, Array] | None = None,
        coverage: Mapping[str, Coverage] | None = None,
        wobble: Callable[[sp.Symbol], Array] | None = None,
    ) -> None:
        self.grid, self.windows, self.noise = grid, windows, noise
        self.wobble = wobble
        self.measured, self.coverage = fields, coverage or {}
        balanced = {name: covered.balanced(fields[name]) for name, covered in self.coverage.items()}
        self.fields = {**fields, **balanced} if balanced else fields
        self.smooth = smooth or self.fields
        self.jets = Jets(tuple(fields), grid.names, any(map(np.iscomplexobj, fields.values())))
        self._jets: dict[sp.Symbol, Array] = {}
        self._integrands: dict[Any, Array] = {}

    def column(self, term: sp.Expr, constants: Constants | None = None) -> Array:
        """The mean of a term in each window; NaN where it has no value."""
        with np.errstate(all="ignore"):
            pieces = self.pieces(term, constants or {})
            return sum((self.windows.integrate(v, s) for s, v in pieces), np.zeros(len(self.windows)))

    def pieces(self, term: sp.Expr, constants: Constants) -> Iterator[tuple[str, Array]]:
        """Subscripts, each with the samples whose derivative adds to the term."""
        for subscript, factor, core in _factored(term, self.jets):
            scale = self.evaluate(factor, constants)
            yield subscript, scale * self._integrand(core, constants)
            if self.smooth is not self.fields and self._holds_derivative(core):
                for name, field in self.fields.items():
                    for unit in (1, 1j) if np.iscomplexobj(field) else (1,):
                        change = ((field - self.smooth[name]) / unit).real
                        for outer, slope in self._linearised(core, constants, scale, name, unit):
                            yield subscript + outer, slope * change

    def response(self, terms: Sequence[Weighted], noise: Sequence[Noise]) -> Operator:
        """How a weighted sum of terms changes with noise.

        The first rows are the linear change for each source. If the form has noise, further rows follow for
        its squares and cubes, which are uncorrelated with it once their bias is removed.
        """
        kind = complex if self.jets.is_complex else float
        rows = len(noise) + len(HERMITE) * len(self.noise)
        total: dict[str, Array] = defaultdict(lambda: np.zeros((rows, *self.grid.shape), kind))
        for weight, term, constants in terms:
            for subscript, factor, core in _factored(self._localised(term, constants), self.jets):
                scale = weight * self.evaluate(factor, constants)
                for row, (name, size) in enumerate(noise):
                    unit = 1j if np.iscomplexobj(size) else 1
                    for outer, slope in self._linearised(core, constants, scale, name, unit):
                        total["".join(sorted(subscript + outer))][row] += slope * abs(size)
                if not (core.is_Symbol or self._holds_derivative(core)):
                    for row, (stencil, source) in enumerate(product(HERMITE, self.noise), len(noise)):
                        change = self._change(core, constants, self.smooth, source, stencil)
                        if source.field in self.coverage:
                            change = change * self.coverage[source.field].weight
                        total[subscript][row] += scale * change
        return {subscript: np.nan_to_num(g, posinf=0, neginf=0) for subscript, g in total.items()}

    def jet(self, symbol: sp.Symbol) -> Array:
        """A field or a derivative of it, from the smooth samples."""
        if symbol not in self._jets:
            name, subscript = self.jets.found_in(symbol)[symbol]
            self._jets[symbol] = self.grid.differentiate(self.smooth[name], subscript)
        return self._jets[symbol]

    def _holds_derivative(self, core: sp.Expr) -> bool:
        return any(symbol.name not in self.fields for symbol in self.jets.found_in(core))

    def evaluate(self, core: sp.Expr, known: Mapping[sp.Symbol, Any]) -> Any:
        if operators := atoms(core, Nonlocal):
            stand_ins = {operator: sp.Symbol(f"#{operator}") for operator in operators}
            known = {**known, **{symbol: self._applied(o, known) for o, symbol in stand_ins.items()}}
            core = core.xreplace(stand_ins)
        symbols, program = compiled(core)
        mesh = self.grid.mesh
        values = [
            known[s] if s in known else mesh[s.name] if s.name in mesh else self.jet(s) for s in symbols
        ]
        with np.errstate(all="ignore"):
            return program(*values)[0]

    def _applied(self, operator: Nonlocal, known: Mapping[sp.Symbol, Any]) -> Array:
        """Its noise is that of other samples, so it is not moved with the field to remove a bias."""
        field, constant = operator.args[0], float(self.evaluate(operator.args[1], known))
        values = self.fields[field.name] if field in known else self.jet(field)
        return applied(operator, constant, values, self.grid)

    def _localised(self, term: sp.Expr, constants: Constants) -> sp.Expr:
        if not (operators := atoms(term, Nonlocal)):
            return term
        counts = self.windows.picture(np.zeros(len(self.windows))).shape  # type: ignore[attr-defined]
        highest = max(np.pi * n / a.length for n, a in zip(counts[1:], self.grid.axes[1:], strict=True))
        values = {o: round(float(self.evaluate(o.args[1], constants)), 2) for o in operators}
        return term.xreplace({o: local_likeness(o, value, highest, self.jets) for o, value in values.items()})

    def _integrand(self, core: sp.Expr, constants: Constants) -> Any:
        if core.is_Symbol and core.name in self.fields:
            return self.fields[core.name]
        key = core, *[value for symbol, value in constants.items() if symbol in _symbols(core)]
        if key not in self._integrands:
            if len(self._integrands) >= KEPT_INTEGRANDS:
                del self._integrands[next(iter(self._integrands))]
            holds = self._holds_derivative(core)
            self._integrands[key] = (self._steadied if holds else self._unbiased)(core, constants)
        return self._integrands[key]

    def _steadied(self, core: sp.Expr, constants: Constants) -> Any:
        """Less what the wobble of each derivative adds on average, as it does to u_x^2."""
        total = plain = self.evaluate(core, constants)
        for symbol, (_, subscript) in self.jets.found_in(core).items() if self.wobble else ():
            if subscript and self.wobble and slope_of(core, symbol, 1, self.jets).has(symbol):
                moved = (self.jet(symbol) + sign * self.wobble(symbol) for sign in (1, -1))
                total = total + plain - sum(self.evaluate(core, {**constants, symbol: m}) for m in moved) / 2
        return total

    def _unbiased(self, core: sp.Expr, constants: Constants) -> Any:
        def value(fields: Mapping[str, Array], noisy: Container[str]) -> Any:
            plain = self.evaluate(core, {**constants, **{sp.Symbol(n): v for n, v in fields.items()}})
            sources = (source for source in self.noise if source.field in noisy)
            return plain + sum(self._change(core, constants, fields, source, UNBLUR) for source in sources)

        guesses = {**self.measured, **{name: covered.guess for name, covered in self.coverage.items()}}
        even = self.measured.keys() - self.coverage.keys()
        guessed = value(guesses, even)
        return guessed + sum(
            covered.weight * (value({**guesses, name: self.measured[name]}, {*even, name}) - guessed)
            for name, covered in self.coverage.items()
            if sp.Symbol(name) in _symbols(core)
        )

    def _change(
        self,
        core: sp.Expr,
        constants: Constants,
        fields: Mapping[str, Array],
        source: Noise,
        stencil: Stencil,
    ) -> Any:
        """A weighted sum of `core`, with one field moved by whole steps of its noise."""
        known = {**constants, **{sp.Symbol(name): values for name, values in fields.items()}}
        if (moved := sp.Symbol(source.field)) not in _symbols(core):
            return 0.0
        return sum(
            weight * self.evaluate(core, {**known, moved: known[moved] + steps * source.size})
            for steps, weight in stencil.items()
        )

    def _linearised(
        self, core: sp.Expr, constants: Constants, scale: Any, name: str, unit: complex
    ) -> Iterator[tuple[str, Array]]:
        """Pairs (D, g): a small change e of one field changes scale*core by the sum of D(g*e)."""
        for symbol, (field, subscript) in self.jets.found_in(core).items():
            if field == name:
                slope = self.evaluate(slope_of(core, symbol, unit, self.jets), constants)
                yield from self._moved_out(scale * slope, subscript)

    def _moved_out(self, slope: Array, subscript: str) -> Iterator[tuple[str, Array]]:
        """g*e_x = dx(g*e) - g_x*e, repeated until e stands bare."""
        if not subscript:
            yield "", slope
            return
        letter, rest = subscript[0], subscript[1:]
        yield from ((letter + outer, inner) for outer, inner in self._moved_out(slope, rest))
        yield from self._moved_out(-self.grid.differentiate(slope, letter, 4), rest)


@lru_cache(maxsize=4096)
def _symbols(expression: sp.Expr) -> frozenset[sp.Symbol]:
    return frozenset(expression.free_symbols)


@lru_cache(maxsize=4096)
def compiled(expression: sp.Expr) -> tuple[list[sp.Symbol], Program]:
    """An expression's symbols, and the program that takes their values."""
    symbols = sorted(expression.free_symbols, key=lambda symbol: symbol.name)
    return symbols, Program([expression], symbols)


@lru_cache(maxsize=4096)
def slope_of(expression: sp.Expr, symbol: sp.Symbol, unit: complex, jets: Jets) -> sp.Expr:
    """The change per unit step of a symbol's real part (`unit` 1) or imaginary part (`unit` 1j)."""
    return jets.slope(expression, symbol, sp.S.One if unit == 1 else sp.I)


@lru_cache(maxsize=4096)
def _factored(term: sp.Expr, jets: Jets) -> list[tuple[Any, ...]]:
    """(subscript, factor without fields, the rest) for each part, so that terms share their integrands."""
    return [
        (subscript, *addend.as_independent(*jets.found_in(addend), as_Add=False))
        for subscript, integrand in by_parts(term, jets)
        for addend in sp.Add.make_args(integrand)
    ]
