"""Collocation equations as Newton's method and the time stepper see them."""

from collections.abc import Sequence

import numpy as np

from pdesmith.numerics import Array
from pdesmith.solving.discretisations.collocation.equations import Equations
from pdesmith.solving.discretisations.collocation.linear import CollocationJacobian
from pdesmith.solving.task import Task


class CollocationDae:
    """Follows `pdesmith.numerics.dae.Dae`. Boundary conditions are rows of the residual."""

    def __init__(self, task: Task, equations: Equations) -> None:
        self.task, self.equations, layout = task, equations, equations.layout
        self.is_real, self.is_linear = task.system.dtype is float, layout.is_linear
        self.has_fixed_jacobian = layout.has_fixed_jacobian
        self.residual, self.magnitudes, self.aim = equations.residual, equations.magnitudes, task.aim
        self.jacobian: CollocationJacobian | None = None
        """The latest."""

    def linearised(self, time: float, state: Sequence[Array]) -> CollocationJacobian:
        if self.jacobian is None or not self.has_fixed_jacobian:
            direct = self.jacobian is not None and self.jacobian.is_direct
            self.jacobian = CollocationJacobian(self.equations, time, state, self.task.budget, direct)
        return self.jacobian

    def constrained(self, times: Array, values: Array) -> Array:
        return values

    def rounding(self, magnitudes: Array) -> Array:
        """A field that is nearly zero takes on the rounding of those that drive it."""
        noise = 1e-9 * magnitudes + self.task.negligible * self.task.driven(magnitudes)
        return np.asarray(np.maximum(0.3 * self.aim(magnitudes), noise))
