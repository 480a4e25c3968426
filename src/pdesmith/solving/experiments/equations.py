"""A problem on an even grid, as one equation for each unknown: F(t, y, y') = 0.

The unknowns y are the nodal values of each field and of its time derivatives below the highest. At the
nodes next to a side, the side's conditions take the place of the field's equation.
"""

from collections import Counter
from typing import Any

import numpy as np
import sympy as sp
from scipy import sparse

from pdesmith.errors import InputError
from pdesmith.numerics import Array
from pdesmith.solving.experiments.differences import EvenGrid
from pdesmith.solving.system import TIME, Jet, System


class Rows:
    """One expression, evaluated at some nodes, as the equations numbered `rows`."""

    def __init__(
        self, equations: "DifferenceEquations", expression: sp.Expr, nodes: Array, rows: Array
    ) -> None:
        system, self.rows = equations.system, rows
        jets, points = system.jets(expression), [along[nodes] for along in equations.grid.points]
        self._operators = [equations.operator(jet)[nodes] for jet in jets.values()]
        self._on_rate = [0 < system.rates[jet.field] <= jet.rate for jet in jets.values()]
        self._slopes = system.slopes(expression)
        self._value_at = system.compile([expression], list(jets), points)
        self._slopes_at = system.compile(self._slopes, list(jets), points)
        self._is_linear = system.is_linear(expression)
        self._varying = {TIME, *system.problem.jets.found_in(expression)}
        self.is_algebraic = not any(self._on_rate)

    def has_fixed_jacobian(self, state_is_known: bool) -> bool:
        pairs = zip(self._slopes, self._on_rate, strict=True)
        slopes = [slope for slope, on_rate in pairs if on_rate or not state_is_known]
        return (state_is_known or self._is_linear) and not any(s.free_symbols & self._varying for s in slopes)

    def values(self, time: float, state: Array, rate: Array) -> Array:
        return self._value_at(time, *self._jets(state, rate))[0]  # type: ignore[no-any-return]

    def jacobian(self, time: float, state: Array, rate: Array, weights: tuple[float, float]) -> Any:
        """The change per unit change of the unknown, which moves the state and the rate by `weights`."""
        slopes = self._slopes_at(time, *self._jets(state, rate))
        return sum(
            sparse.diags_array(np.broadcast_to(weights[on_rate] * slope, len(self.rows))) @ operator
            for slope, operator, on_rate in zip(slopes, self._operators, self._on_rate, strict=True)
        )

    def _jets(self, state: Array, rate: Array) -> list[Array]:
        pairs = zip(self._operators, self._on_rate, strict=True)
        return [operator @ (rate if on_rate else state) for operator, on_rate in pairs]


class DifferenceEquations:
    def __init__(self, system: System, grid: EvenGrid) -> None:
        self.system, self.grid = system, grid
        self._depths = [max(1, rate) for rate in system.rates]
        self._starts = grid.size * np.cumsum([0, *self._depths])
        self.size = int(self._starts[-1])
        self.field_values = self._starts[:-1, None] + np.arange(grid.size)
        """Where the fields themselves are among the unknowns, with shape ``(field, node)``."""
        self.parts = [part for field in range(len(system.fields)) for part in self._rows_of(field)]
        chained = [
            start + np.arange(grid.size * (d - 1))
            for start, d in zip(self._starts, self._depths, strict=False)
        ]
        self.chained = np.concatenate(chained)
        """The unknowns whose rate is another unknown, one grid further on."""

    def operator(self, jet: Jet) -> Any:
        """The matrix that takes the unknowns, or their rates for a highest time derivative, to a jet."""
        start = self._starts[jet.field] + self.grid.size * min(jet.rate, self._depths[jet.field] - 1)
        return self.grid.derivative(jet.orders) @ sparse.eye_array(
            self.grid.size, self.size, k=start, format="csr"
        )

    def initial_state(self) -> Array:
        given = self.system.initial_state(self.grid.points)
        return np.concatenate([given[:depth, field].ravel() for field, depth in enumerate(self._depths)])

    def _rows_of(self, field: int) -> list[Rows]:
        start = self._starts[field + 1] - self.grid.size
        is_free, parts = np.ones(self.grid.size, bool), []
        for expression, at, replaced in self._conditions(field):
            if (keep := is_free[replaced]).any():
                parts.append(Rows(self, expression, at[keep], start + replaced[keep]))
                is_free[replaced] = False
        inner = np.flatnonzero(is_free)
        return [*parts, Rows(self, self.system.residuals[field], inner, start + inner)]

    def _conditions(self, field: int) -> list[tuple[sp.Expr, Array, Array]]:
        """Each condition, with its nodes and those whose rows it takes. At a corner the first wins."""
        problem, found, taken = self.system.problem, [], Counter[str]()
        for side, conditions in problem.boundary.items():
            own = [c for c in conditions if c.field == problem.fields[field] and not c.surplus]
            for condition in own:
                expression, axis = problem.with_values(condition.residual), problem.axes.index(side[0])
                rate = max(jet.rate for jet in self.system.jets(expression).values())
                if rate > self.system.rates[field]:
                    raise InputError(
                        f"{condition.text}: experiments need a lower time derivative in a condition"
                    )
                # For u_tt the rows are those of u_t, so the condition must be one on u_t.
                expression = problem.jets.differentiate(expression, "t" * (self._depths[field] - 1 - rate))
                at, replaced = (self.grid.layer(axis, side[1] == "+", depth) for depth in (0, taken[side]))
                order = problem.jets.order(expression, condition.field, side[0])
                found.append((taken[side], order, expression, at, replaced))
                taken[side] += 1
        return [item[2:] for item in sorted(found, key=lambda item: item[:2])]
