"""A problem as the numerics see it: numbers for parameters, and its structure worked out once."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from pdesmith.data.formulas import Formula, formula, sampled_function
from pdesmith.errors import InputError
from pdesmith.language import Problem, Program
from pdesmith.solving.request import Array

TIME = sp.Symbol("t")


class Jet(NamedTuple):
    """A field, by its index, differentiated `rate` times in time and `orders` times along each axis."""

    field: int
    rate: int
    orders: tuple[int, ...]


class System:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.fields, self.axes, self.residuals = problem.fields, problem.axes, problem.residuals
        self.ranges = [problem.domain[axis] for axis in self.axes]
        self.lengths = np.array([high - low for low, high in self.ranges])
        self.start = problem.domain.get("t", (0.0,))[0]
        self.dtype = complex if problem.jets.is_complex else float
        self.rates = [problem.time_order(field) for field in self.fields]
        self.jets = cache(self._jets)
        self.slopes = cache(self._slopes)
        self._initial = cache(self._initial_formula)

    def _jets(self, expression: sp.Expr) -> dict[sp.Symbol, Jet]:
        return {
            symbol: Jet(
                self.fields.index(field), subscript.count("t"), tuple(map(subscript.count, self.axes))
            )
            for symbol, (field, subscript) in self.problem.unknowns.found_in(expression).items()
        }

    def _slopes(self, expression: sp.Expr) -> list[sp.Expr]:
        """The derivative with respect to each of `jets`; for a complex field, its holomorphic part."""
        slope = self.problem.jets.slope
        if self.dtype is complex and expression.has(sp.Abs, sp.conjugate, sp.re, sp.im, sp.arg, sp.sign):
            return [
                (slope(expression, s) - sp.I * slope(expression, s, sp.I)) / 2 for s in self.jets(expression)
            ]
        return [slope(expression, symbol) for symbol in self.jets(expression)]

    def is_linear(self, expression: sp.Expr) -> bool:
        holomorphic = not any(
            self.jets(part) for part in expression.atoms(sp.conjugate, sp.re, sp.im, sp.sign)
        )
        switches = any(
            self.jets(test) for choice in expression.atoms(sp.Piecewise) for _, test in choice.args
        )
        return holomorphic and not switches and not any(map(self.jets, self.slopes(expression)))

    @cached_property
    def orders(self) -> Array:
        """``orders[axis, equation, field]``: the highest derivative along the axis, or -1 if absent."""
        orders = np.full((len(self.axes), len(self.fields), len(self.fields)), -1)
        for index, residual in enumerate(self.residuals):
            for jet in self.jets(residual).values():
                orders[:, index, jet.field] = np.maximum(orders[:, index, jet.field], jet.orders)
        return orders

    @cached_property
    def is_first_order(self) -> bool:
        """Time-dependent, with no derivative beyond the first."""
        jets = [jet for residual in self.residuals for jet in self.jets(residual).values()]
        return not self.problem.steady and all(jet.rate + sum(jet.orders) <= 1 for jet in jets)

    @cached_property
    def may_shock(self) -> bool:
        """Whether waves of first order have speeds that depend on the solution."""
        return self.is_first_order and any(
            any(jet.orders) and self.jets(slope)
            for residual in self.residuals
            for jet, slope in zip(self.jets(residual).values(), self.slopes(residual), strict=True)
        )

    @cached_property
    def may_blow_up(self) -> bool:
        """Whether a nonlinear source can feed a field. Without one, runaway growth on a grid is far more
        likely a front that the grid cannot hold."""
        flat = [
            residual.xreplace({symbol: 0 for symbol, jet in self.jets(residual).items() if any(jet.orders)})
            for residual in self.residuals
        ]
        return not all(map(self.is_linear, flat))

    def driven(self, magnitudes: Array) -> Array:
        """How large the other fields, at these magnitudes, could make each field through its equation."""
        return np.asarray(self._coupling @ magnitudes)

    @cached_property
    def _coupling(self) -> Array:
        count = len(self.fields)
        sizes, duration = np.zeros((count, count)), np.ptp(self.problem.domain.get("t", (0, 1)))
        for index, residual in enumerate(self.residuals if count > 1 else ()):
            for jet, slope in self.frozen_slopes(residual).items():
                sizes[index, jet.field] += (
                    abs(slope).mean() / (self.lengths**jet.orders).prod() / duration**jet.rate
                )
        own = sizes.diagonal()[:, None]
        return np.asarray((1 - np.eye(count)) * sizes / np.where(own > 0, own, np.inf))

    def compile(
        self, expressions: Sequence[sp.Expr], symbols: Sequence[sp.Symbol], mesh: Sequence[Array]
    ) -> "Compiled":
        return Compiled(self, expressions, symbols, mesh)

    def initial(self, jet: Jet, mesh: Sequence[Array]) -> Array:
        """The initial values, or those of a space derivative, on a mesh; zero where none are given."""
        return self._initial(jet)(*([] if self.problem.steady else [self.start]), *mesh)

    def _initial_formula(self, jet: Jet) -> Formula:
        jets = self.problem.jets
        name = jets.symbol(self.fields[jet.field], "t" * jet.rate).name
        subscript = "".join(axis * order for axis, order in zip(self.axes, jet.orders, strict=True))
        return formula(self.problem, jets.differentiate(self.problem.initial.get(name, sp.S.Zero), subscript))

    def initial_state(self, mesh: Sequence[Array]) -> Array:
        """Shape ``(rate, field, *mesh)``, with every time derivative below the highest."""
        flat = (0,) * len(self.axes)
        rates, fields = range(max(1, *self.rates)), range(len(self.fields))
        state = np.array([[self.initial(Jet(f, r, flat), mesh) for f in fields] for r in rates], self.dtype)
        if not np.isfinite(state).all():
            field = self.fields[np.argwhere(~np.isfinite(state))[0][1]]
            raise InputError(f"initial.{field}: not a finite real number everywhere in the domain")
        return state

    @cached_property
    def scattered(self) -> list[Array]:
        """A few points spread over the box, as one array for each axis."""
        random = np.random.default_rng(0)
        return [
            low + (high - low) * random.permutation(np.linspace(0.004, 0.993, 64))
            for low, high in self.ranges
        ]

    def frozen_slopes(self, expression: sp.Expr) -> dict[Jet, Array]:
        """The coefficients of the linearisation about the initial state, at the `scattered` points."""
        jets, slopes = self.jets(expression), self.slopes(expression)
        used = [symbol for symbol in jets if any(symbol in slope.free_symbols for slope in slopes)]
        state = [self.initial(jets[symbol], self.scattered) for symbol in used]
        with np.errstate(all="ignore"):
            values = self.compile(slopes, used, self.scattered)(self.start, *state)
        return {jet: np.nan_to_num(v + np.zeros(64)) for jet, v in zip(jets.values(), values, strict=True)}


class Compiled:
    """Expressions on a fixed mesh, as a function of time and of the values of `symbols`."""

    def __init__(
        self,
        system: System,
        expressions: Sequence[sp.Expr],
        symbols: Sequence[sp.Symbol],
        mesh: Sequence[Array],
    ) -> None:
        problem, self._mesh = system.problem, mesh
        fixed: dict[sp.Symbol, Any] = dict(zip(map(sp.Symbol, system.axes), mesh, strict=True))
        found = problem.jets.found_in(*expressions) if problem.data else {}
        data = {
            s: sampled_function(problem, *parts) for s, parts in found.items() if parts[0] in problem.data
        }
        if problem.steady:
            fixed |= {symbol: function(*mesh) for symbol, function in data.items()}
        self._data = {symbol: function for symbol, function in data.items() if symbol not in fixed}
        self._program = Program(expressions, [TIME, *symbols, *self._data], fixed)

    def __call__(self, time: Any, *values: Array) -> list[Any]:
        return self._program(
            time, *values, *[function(time, *self._mesh) for function in self._data.values()]
        )
