"""Sensitivities: the gaps between one solution and those of problems that differ from it only slightly.

The gaps solve the linearised equations, so they share the run's steps and factorisations (Bock's internal
numerical differentiation). A neighbour may differ in anything, even in where its grid lies.
"""

from collections.abc import Callable, Sequence

import numpy as np

from pdesmith.numerics import Array
from pdesmith.solving.discretisations.collocation.dae import CollocationDae
from pdesmith.solving.discretisations.collocation.equations import Equations


class Neighbours:
    """Gaps are states with a second dimension for the neighbours: ``(batch, neighbour, field, *grid)``."""

    def __init__(self, dae: CollocationDae, others: Sequence[Equations]) -> None:
        self.dae, self.equations, self.others = dae, dae.equations, others

    def initial(self) -> list[Array]:
        own = self.equations
        given = list(np.stack([other.initial - own.initial for other in self.others], axis=1)[:, None])
        return given + [0 * given[0]] * (own.highest_rate + 1 - len(given))

    def residual(self, times: Array, state: Sequence[Array]) -> Callable[[list[Array]], Array]:
        """As a function of the gaps from `state`, with shape ``(batch, neighbour, equation)``."""
        own, count = self.equations, len(self.others)
        base = own.residual(times, state)[:, None]
        forcing = np.stack([other.residual(times, state) for other in self.others], axis=1) - base

        def of(gaps: list[Array]) -> Array:
            moved = [(y[:, None] + gap).reshape(-1, *own.shape) for y, gap in zip(state, gaps, strict=True)]
            return np.asarray(
                own.residual(times.repeat(count), moved).reshape(forcing.shape) - base + forcing
            )

        return of

    def steady(self, state: Sequence[Array]) -> Array:
        return self.corrected(0.0, state, [0 * self.initial()[0]], 0.0, np.array(True))[0]

    def corrected(
        self, time: float, state: Sequence[Array], gaps: list[Array], shift: float, rows: Array
    ) -> list[Array]:
        """So that these rows hold."""
        right = np.where(rows, self.residual(np.array([time]), state)(gaps)[0], 0)
        return [gaps[0] - self.dae.linearised(time, state).solve(shift, right, 1e-8), *gaps[1:]]

    def sizes(self, gaps: Array) -> Array:
        """By neighbour and by field."""
        return np.asarray(abs(gaps).reshape(*gaps.shape[:3], -1).max(axis=(0, 3)))
