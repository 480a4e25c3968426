"""Steps of any length for ``K y + C y' + M y'' + f(t) = 0``, by squaring the matrix of a short one.

A million oscillations then cost twenty products, and only the forcing limits the length of a step.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from pdesmith.numerics import Array
from pdesmith.numerics.linear import dense_lu
from pdesmith.numerics.radau import radau_tableau
from pdesmith.numerics.stepping import Step

_NODES = (1 + chebyshev.chebpts2(9)) / 2
"""Within a step, the forcing is the polynomial through these times."""


class _Map(NamedTuple):
    """Rows give the changes of y and its lower derivatives, and then the value of the highest.

    Changes keep the digits that a matrix close to the identity would lose.
    """

    of_state: Array
    of_forcing: Array


class Propagator:
    """A stepper, whose `Step.state` lists y and its time derivatives.

    `matrices` are K, C and perhaps M. ``forcing(times)`` has a row for each time, and its rows at `samples`
    must span all the others. Steps are built from Radau steps no longer than `shortest`.
    """

    def __init__(
        self, matrices: Array, forcing: Callable[[Array], Array], samples: Array, shortest: float
    ) -> None:
        self.forcing, self.shortest = forcing, shortest
        # The unknowns become what each row differentiates most. Else the rounding of a constraint,
        # divided by the square of a short step, would act as a force.
        rows = np.arange(matrices.shape[1])
        rates = len(matrices) - 1 - matrices[::-1].any(axis=2).argmax(axis=0)
        self._to_rows = matrices[rates, rows]
        self._from_rows = dense_lu(self._to_rows)(np.eye(len(rows)))
        self.matrices = matrices @ self._from_rows
        self.matrices[rates, rows] = np.eye(len(rows))
        seen = forcing(samples)
        self._scales = np.where(seen.any(axis=0), abs(seen).max(axis=0), 1e-300)
        _, strengths, shapes = np.linalg.svd(seen / self._scales, full_matrices=False)
        self._shapes = shapes[strengths > 1e-14 * strengths[0]]
        self._maps: dict[str, _Map] = {}

    def __call__(self, last: Step, size: float, margin: float = 0.0) -> Step | None:
        """None if it cannot serve, as for a forcing that no sample had. That is read `margin` inside."""
        loads = self.forcing(last.time + (size * _NODES).clip(margin, size - margin)) / self._scales
        weights = loads @ self._shapes.conj().T
        if not abs(weights @ self._shapes - loads).max() < 1e-11:
            return None
        start = np.ravel([self._to_rows @ part.ravel() for part in last.state[:-1]])
        step = self._map(size)
        end = step.of_state @ start + step.of_forcing @ weights.ravel()
        end[: len(start)] += start
        end = end.reshape(len(last.state), -1) @ self._from_rows.T
        state = list(end.reshape(-1, *last.state[0].shape))
        return Step(last.time + size, state, size) if np.isfinite(end).all() else None

    def _map(self, size: float) -> _Map:
        if (key := f"{size:.11e}") not in self._maps:
            self._maps[key] = self._short(size) if size <= self.shortest else self._twice(self._map(size / 2))
        return self._maps[key]

    def _twice(self, half: _Map) -> _Map:
        count, each = half.of_state.shape[1], np.eye(len(self._shapes))
        first, second = (half.of_forcing @ np.kron(_interpolation((k + _NODES) / 2), each) for k in (0, 1))
        of_state = half.of_state + half.of_state @ half.of_state[:count]
        of_forcing = second + half.of_state @ first[:count]
        of_state[:count] += half.of_state[:count]
        of_forcing[:count] += first[:count]
        return _Map(of_state, of_forcing)

    def _short(self, size: float) -> _Map:
        """The unknowns are the highest derivatives at the stages, of which the others are integrals."""
        tableau, (*lower, _) = radau_tableau(5), self.matrices
        order, unknowns = len(lower), len(lower[0])
        integrals = [np.linalg.matrix_power(size * tableau.integral, k) for k in range(order + 1)]
        drifts = [integral.sum(axis=1, keepdims=True) for integral in integrals]
        stages = sum(np.kron(integrals[order - rate], matrix) for rate, matrix in enumerate(self.matrices))
        given = [sum(np.kron(drifts[k - r], lower[r]) for r in range(k + 1)) for k in range(order)]
        loads = np.kron(_interpolation(tableau.nodes), (self._shapes * self._scales).T)
        highest = -dense_lu(np.asarray(stages))(np.hstack([*given, loads])).reshape(5, unknowns, -1)
        rows = np.vstack([np.tensordot(integral[-1], highest, 1) for integral in integrals[::-1]])
        of_state, of_forcing = np.hsplit(rows, [order * unknowns])
        if order == 2:
            of_state[:unknowns, unknowns:] += size * np.eye(unknowns)
        return _Map(of_state, of_forcing)


def _interpolation(shares: Array) -> Array:
    """From values at the `_NODES` of a step to those at other shares of it."""
    vandermonde = (chebyshev.chebvander(2 * at - 1, len(_NODES) - 1) for at in (shares, _NODES))
    return np.asarray(next(vandermonde) @ np.linalg.inv(next(vandermonde)))
