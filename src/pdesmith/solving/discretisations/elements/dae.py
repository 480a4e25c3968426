"""The weak form on one space, as Newton's method and the time stepper see it."""

from collections.abc import Sequence

import numpy as np

from pdesmith.numerics import Array
from pdesmith.solving.discretisations.elements.linear import Factorisation, is_iterative
from pdesmith.solving.discretisations.elements.space import ElementSpace


class ElementJacobian:
    """About one state, with a factorisation for each shift."""

    def __init__(self, space: ElementSpace, time: float, state: Sequence[Array]) -> None:
        self.space, self._time, self._state = space, time, state
        self.is_factorised = not is_iterative(space)
        self._factors: dict[complex, Factorisation] = {}

    def at(self, shift: complex) -> Factorisation:
        if shift not in self._factors:
            self.space.set_time(self._time)
            self.space.set_state(*[batch[0] for batch in self._state])
            self._factors[shift] = Factorisation(self.space, shift)
        return self._factors[shift]

    def solve(self, shift: complex, right: Array, accuracy: float) -> Array:
        return self.at(shift).solve(right, accuracy)


class ElementDae:
    """Follows `pdesmith.numerics.dae.Dae`. Boundary values are set, not solved for."""

    def __init__(self, space: ElementSpace) -> None:
        self.space, task = space, space.task
        self.is_real, self.is_linear = not space.is_complex, task.is_linear
        self.has_fixed_jacobian, self.aim = task.has_fixed_jacobian, task.aim
        self.jacobian: ElementJacobian | None = None
        """The latest."""

    def residual(self, times: Array, state: Sequence[Array]) -> Array:
        self.space.task.budget.check()
        rows = []
        for time, *vectors in zip(times, *state, strict=True):
            self.space.set_time(time)
            rows.append(self.space.residual(*vectors))
        return np.array(rows)

    def linearised(self, time: float, state: Sequence[Array]) -> ElementJacobian:
        self.jacobian = ElementJacobian(self.space, time, state)
        return self.jacobian

    def constrained(self, times: Array, values: Array) -> Array:
        rows = []
        for time, vector in zip(times, values, strict=True):
            self.space.set_time(time)
            rows.append(self.space.with_boundary_values(vector))
        return np.array(rows)

    def magnitudes(self, values: Array) -> Array:
        """Roughly: of several vectors, only the largest entries are sampled."""
        return self.space.sizes(values[0] if len(values) == 1 else abs(values).max(axis=0))

    def rounding(self, magnitudes: Array) -> Array:
        return 0.1 * self.aim(magnitudes)
