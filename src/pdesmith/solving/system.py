"""A problem as the numerics see it: its structure, worked out once, with parameters left as symbols."""

import copy
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from pdesmith.data.formulas import Formula, formula, sampled_function
from pdesmith.errors import InputError
from pdesmith.language import Problem, Program
from pdesmith.language.numeric import atoms
from pdesmith.numerics import Array
from pdesmith.numerics.scatter import scatter

Compiled = Callable[..., list[Any]]
TIME = sp.Symbol("t")
_SCATTER = np.linspace(0.004, 0.993, 64)[scatter(3, 64).argsort()]


class Jet(NamedTuple):
    """A field, by its index, differentiated `rate` times in time and `orders` times along each axis."""

    field: int
    rate: int
    orders: tuple[int, ...]


class System:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.fields, self.axes = problem.fields, problem.axes
        self.residuals = [problem.with_constants(equation.residual) for equation in problem.equations]
        self.ranges = [problem.domain[axis] for axis in self.axes]
        self.lengths = np.array([high - low for low, high in self.ranges])
        self.start = problem.domain.get("t", (0.0,))[0]
        self.duration = problem.domain.get("t", (0.0, 1.0))[1] - self.start
        self.dtype = complex if problem.jets.is_complex else float
        self.rates = [problem.time_order(field) for field in self.fields]
        self.jets = cache(self._jets)
        self.slopes = cache(self._slopes)
        self.frozen_slopes = cache(self._frozen_slopes)
        self._initial = cache(self._initial_formula)

    def nudged(self, problem: Problem) -> "System":
        """For a problem from `Problem.nudged`."""
        near = copy.copy(self)
        near.problem, near._initial = problem, cache(near._initial_formula)
        return near

    def _jets(self, expression: sp.Expr) -> dict[sp.Symbol, Jet]:
        return {
            symbol: Jet(
                self.fields.index(field), subscript.count("t"), tuple(map(subscript.count, self.axes))
            )
            for symbol, (field, subscript) in self.problem.unknowns.found_in(expression).items()
        }

    def _slopes(self, expression: sp.Expr) -> list[sp.Expr]:
        """The derivative with respect to each of `jets`; for a complex field, its holomorphic part."""
        return self.problem.jets.slopes(expression, self.jets(expression))

    def is_linear(self, expression: sp.Expr) -> bool:
        awkward = atoms(expression, sp.conjugate, sp.re, sp.im, sp.sign, sp.DiracDelta)
        tests = [test for choice in atoms(expression, sp.Piecewise) for _, test in choice.args]
        return not self.problem.unknowns.found_in(*awkward, *tests, *self.slopes(expression))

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

    @cached_property
    def floating(self) -> list[int]:
        """The fields that the problem fixes only up to a constant."""
        problem = self.problem
        conditions = [c.operator for given in problem.boundary.values() for c in given if not c.surplus]
        held = sp.Tuple(*problem.residuals, *map(problem.with_values, conditions)).free_symbols
        return [i for i, name in enumerate(self.fields) if not self.rates[i] and sp.Symbol(name) not in held]

    @cached_property
    def pressures(self) -> list[int]:
        """The fields that enforce a constraint between walls, as the pressure does continuity."""
        is_saddle = len(self.axes) > 1 and not self.problem.periodic
        return list(map(self.fields.index, self.problem.constraints)) if is_saddle else []

    def driven(self, magnitudes: Array) -> Array:
        """How large the other fields, at these magnitudes, could make each field through its equation."""
        direct = self._coupling @ magnitudes
        # One velocity drives another only by way of the pressure.
        return np.asarray(self._coupling @ np.maximum(magnitudes, direct) if self.pressures else direct)

    @cached_property
    def _coupling(self) -> Array:
        count = len(self.fields)
        sizes, in_space = np.zeros((2, count, count))
        for index, residual in enumerate(self.residuals if count > 1 else ()):
            for jet, slope in self.frozen_slopes(residual).items():
                size = abs(slope).mean() / (self.lengths**jet.orders).prod()
                sizes[index, jet.field] += size / self.duration**jet.rate
                in_space[index, jet.field] += 0 if jet.rate else size
        for index in self.pressures:  # it balances the other terms of the momentum
            sizes[index] = in_space[(self.orders[:, :, index] > 0).any(axis=0)].sum(axis=0)
        own = sizes.diagonal()[:, None]
        return np.asarray((1 - np.eye(count)) * sizes / np.where(own > 0, own, np.inf))

    def compile(
        self, expressions: Sequence[sp.Expr], symbols: Sequence[sp.Symbol], mesh: Sequence[Array]
    ) -> Compiled:
        """Expressions on a fixed mesh, as a function of time and of the values of `symbols`."""
        problem = self.problem
        fixed: dict[sp.Symbol, Any] = dict(zip(map(sp.Symbol, self.axes), mesh, strict=True))
        fixed |= problem.constants
        found = problem.jets.found_in(*expressions) if problem.data else {}
        data = {
            s: sampled_function(problem, *parts) for s, parts in found.items() if parts[0] in problem.data
        }
        if problem.steady or not data:
            return Program(expressions, [TIME, *symbols], fixed | {s: f(*mesh) for s, f in data.items()})
        program = Program(expressions, [TIME, *symbols, *data], fixed)
        return lambda time, *values: program(time, *values, *[f(time, *mesh) for f in data.values()])

    def value(self, constant: sp.Expr) -> complex:
        """Of an expression in the parameters alone."""
        return complex(Program([constant], [], self.problem.constants)()[0])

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
        return [low + (high - low) * at for (low, high), at in zip(self.ranges, _SCATTER, strict=False)]

    def _frozen_slopes(self, expression: sp.Expr) -> dict[Jet, Array]:
        """The coefficients of the linearisation about the initial state, at the `scattered` points."""
        jets, slopes = self.jets(expression), self.slopes(expression)
        used = [symbol for symbol in jets if any(symbol in slope.free_symbols for slope in slopes)]
        state = [self.initial(jets[symbol], self.scattered) for symbol in used]
        with np.errstate(all="ignore"):
            values = self.compile(slopes, used, self.scattered)(self.start, *state)
        finite = (v if np.isfinite(v).all() else np.nan_to_num(v) for v in values)
        return {jet: v + np.zeros(64) for jet, v in zip(jets.values(), finite, strict=True)}
