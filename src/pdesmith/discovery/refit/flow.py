"""A system of ordinary differential equations, integrated across many intervals at once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import sympy as sp
from scipy.linalg import LinAlgError, cholesky_banded
from scipy.linalg.lapack import dtbtrs

from pdesmith.discovery.refit.simulation import Fitted, NotSimulatedError
from pdesmith.discovery.terms import LibraryTerm, order_of, written_out
from pdesmith.language import Jets
from pdesmith.weakform import Array
from pdesmith.weakform.integrals import compiled, slope_of

MOST_SUBSTEPS = 24


class Intervals(Protocol):
    starts: Array
    """The node at which each begins."""
    steps: Array

    def at(self, fractions: Array) -> dict[sp.Symbol, Array]: ...


class FlowMap:
    """Every interval integrated from its first node by classical Runge-Kutta, and linearised there."""

    def __init__(
        self,
        intervals: Intervals,
        jets: Jets,
        laws: Sequence[Fitted],
        states: Array,
        variances: Array,
        precision: float,
    ) -> None:
        self.intervals, self.laws, self.jets, self.shape = intervals, laws, jets, states.shape
        self.symbols, starts = components(laws, jets), intervals.starts
        # The component whose rate each law gives.
        self.rows = [self.symbols.index(self._below(candidate.target)) for candidate, _ in laws]
        self.substeps = count = self._substeps(states[:, starts], precision)
        known, h = intervals.at(np.linspace(0, 1, 2 * count + 1)), intervals.steps / count
        path = np.empty((len(states), 2 * count + 1, len(starts)))
        path[:, 0] = state = states[:, starts]
        for index in range(0, 2 * count, 2):
            before, middle, after = ({s: v[index + k] for s, v in known.items()} for k in range(3))
            a = self._rates(state, before)
            b = self._rates(state + h / 2 * a, middle)
            c = self._rates(state + h / 2 * b, middle)
            d = self._rates(state + h * c, after)
            path[:, index + 1] = state + h / 24 * (5 * a + 4 * (b + c) - d)
            path[:, index + 2] = state = state + h / 6 * (a + 2 * (b + c) + d)
        self.defects = (states[:, starts + 1] - state).T
        self.values = known | dict(zip(self.symbols, path, strict=True))
        slopes = self._slopes(self.values)
        halves, eye = (slopes[:-1] + slopes[1:]) * h[:, None, None] / 4, np.eye(len(states))
        halves = eye + halves @ (eye + halves @ (eye / 2 + halves / 6))
        onward = np.empty_like(slopes)
        onward[-1] = eye
        for index in reversed(range(2 * count)):
            onward[index] = onward[index + 1] @ halves[index]
        simpson = np.array([1, *[4, 2] * (count - 1), 4, 1])[:, None] * h / 6
        self.transition, self.influence = onward[0], onward * simpson[..., None, None]
        self.factor = self._factor(variances)

    def carried(self, change: Array) -> Array:
        """What a change of the states does to the defects."""
        starts = self.intervals.starts
        return np.asarray(change.T[starts + 1] - np.einsum("nij,jn->ni", self.transition, change[:, starts]))

    def whiten(self, defects: Array) -> Array:
        return np.asarray(dtbtrs(self.factor, defects.reshape(-1, 1), uplo="L")[0][:, 0])

    def spread(self, whitened: Array) -> Array:
        """The transpose of whitening what is carried."""
        weights = dtbtrs(self.factor, whitened[:, None], uplo="L", trans="T")[0].reshape(self.defects.shape)
        states, starts = np.zeros(self.shape), self.intervals.starts
        states[:, starts + 1] = weights.T
        states[:, starts] -= np.einsum("nij,ni->jn", self.transition, weights)
        return states

    def column(self, law: int, term: LibraryTerm) -> Array:
        values = self._evaluate(written_out(term.expression, self.jets), term, self.values)
        values = np.broadcast_to(values, self.influence.shape[:2])
        return self.whiten(np.einsum("kn,kni->ni", values, self.influence[..., self.rows[law]]))

    def tangents(self, index: int, law: Fitted) -> Array:
        """The columns, then the change per relative change of each inner constant."""
        terms, step = law[0].terms, 1e-6
        columns = [self.column(index, term) for term in terms]
        slopes = [
            (self.column(index, replace(term, inner=tuple(term.inner * (1 + step * unit)))) - column)
            * c
            / step
            for term, c, column in zip(terms, law[1], columns, strict=True)
            for unit in np.eye(len(term.inner))
        ]
        return np.reshape([*columns, *slopes], (-1, self.defects.size)).T

    def _below(self, target: sp.Symbol) -> sp.Symbol:
        name, subscript = self.jets.found_in(target)[target]
        return self.jets.symbol(name, subscript[1:])

    def _evaluate(self, expression: sp.Expr, term: LibraryTerm, values: dict[sp.Symbol, Array]) -> Any:
        symbols, program = compiled(expression)
        known = values | term.constants if term.inner else values
        return program(*[known[symbol] for symbol in symbols])[0]

    def _rates(self, state: Array, known: dict[sp.Symbol, Array]) -> Array:
        values, rates = known | dict(zip(self.symbols, state, strict=True)), np.zeros_like(state)
        for index, (row, (candidate, coefficients)) in enumerate(zip(self.rows, self.laws, strict=True)):
            if row != index:
                rates[index] = state[row]
            for coefficient, term in zip(coefficients, candidate.terms, strict=True):
                rates[row] += coefficient * self._evaluate(
                    written_out(term.expression, self.jets), term, values
                )
        return rates

    def _slopes(self, values: dict[sp.Symbol, Array]) -> Array:
        slopes = np.zeros((*values[self.symbols[0]].shape, len(self.symbols), len(self.symbols)))
        for index, (row, (candidate, coefficients)) in enumerate(zip(self.rows, self.laws, strict=True)):
            slopes[..., index, row] += row != index
            for coefficient, term in zip(coefficients, candidate.terms, strict=True):
                expression = written_out(term.expression, self.jets)
                for symbol in {*self.symbols} & {*compiled(expression)[0]}:
                    slope = self._evaluate(slope_of(expression, symbol, 1, self.jets), term, values)
                    slopes[..., row, self.symbols.index(symbol)] += coefficient * slope
        return slopes

    def _substeps(self, states: Array, precision: float) -> int:
        """Enough to keep the integrator's error well under the noise."""
        known = {symbol: values[0] for symbol, values in self.intervals.at(np.zeros(1)).items()}
        slopes = np.abs(self._slopes(known | dict(zip(self.symbols, states, strict=True))))
        # The fastest rate, by a bound that does not depend on the units of the fields.
        rates = np.einsum("nij,nji->n", slopes, slopes) ** 0.5
        reach = np.nan_to_num(rates * self.intervals.steps, nan=np.inf).max()
        if reach > 2 * MOST_SUBSTEPS:
            raise NotSimulatedError("the equation is too stiff for the steps of the data")
        return int(np.clip(np.ceil(reach / min(1.2 * precision**0.25, 0.6)), 1, MOST_SUBSTEPS))

    def _factor(self, variances: Array) -> Array:
        """The Cholesky factor of the defects' covariance, which is block tridiagonal."""
        starts, size = self.intervals.starts, len(variances)
        weighted = self.transition * variances.T[starts, None]
        blocks = np.zeros((len(starts), 3 * size, size))
        blocks[:, :size] = weighted @ self.transition.swapaxes(1, 2) + variances.T[starts + 1, None] * np.eye(
            size
        )
        blocks[:-1, size : 2 * size] = -weighted[1:] * (np.diff(starts) == 1)[:, None, None]
        within = np.arange(size)
        bands = np.array([blocks[:, within + offset, within].ravel() for offset in range(2 * size)])
        bands[0] *= 1 + 1e-13
        try:
            return np.asarray(cholesky_banded(bands, lower=True))
        except (LinAlgError, ValueError):
            raise NotSimulatedError("the equation is unstable") from None


def components(laws: Sequence[Fitted], jets: Jets) -> list[sp.Symbol]:
    rates = [jets.symbol(c.field, "t") for c, _ in laws if order_of(c.target, "t", jets) > 1]
    return [*[sp.Symbol(candidate.field) for candidate, _ in laws], *rates]
