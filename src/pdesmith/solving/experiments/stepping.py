"""Equal time steps. Each stage of any scheme is one sparse system for the stage's new state."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from pdesmith.numerics import Array
from pdesmith.numerics.linear import LinearMap, sparse_lu
from pdesmith.numerics.newton import Correction, Newton
from pdesmith.numerics.runge_kutta import Stage, Tableau, runge_kutta
from pdesmith.numerics.stepping import EqualSteps, Step, Stuck, march
from pdesmith.solving.experiments.equations import DifferenceEquations
from pdesmith.solving.request import Budget

_NEWTON = Newton(keeps_jacobian_below=0.1, least_damping=1 / 64)
_TOLERANCE = 1e-11
_ROUNDING = 1e-7
"""Newton steps that stop shrinking below this relative size are the rounding of an ill-conditioned system."""


class StageSolver:
    """An explicit stage evaluates its differential equations at the state before, and the rest at its own."""

    def __init__(self, equations: DifferenceEquations, tableau: Tableau, budget: Budget) -> None:
        self._equations, self._tableau, self._budget = equations, tableau, budget
        self._inverses: dict[float, LinearMap] = {}
        self._is_linear = all(
            part.has_fixed_jacobian(state_is_known=not self._is_implicit(part.is_algebraic))
            for part in equations.parts
        )

    def states(self, times: Array | None) -> Iterator[Array]:
        """The state at each of the even `times`, or the one steady state. Raises `Stuck` if there is none."""
        state = self._equations.initial_state()
        if times is not None:
            yield state
            stepper, start = runge_kutta(self._tableau, self._solved), Step(float(times[0]), state)
            yield from (step.state for step in march(stepper, EqualSteps(len(times) - 1), start, times[-1:]))
        elif (steady := self._solved(Stage(0.0, state, 1.0, (0.0, state)))) is not None:
            yield steady
        else:
            raise Stuck(0.0)

    def _solved(self, stage: Stage) -> Array | None:
        """A factorisation is kept from stage to stage while Newton's method converges fast with it."""

        def correction(state: Array) -> Array:
            self._budget.check()
            return self._inverses[stage.size](self._residual(stage, state))

        def linearise(state: Array) -> Correction:
            self._inverses[stage.size] = sparse_lu(self._jacobian(stage, state))
            return correction

        guess = stage.before[1]
        if is_new := stage.size not in self._inverses:
            linearise(guess)
        if self._is_linear:
            return np.asarray(guess - correction(guess))
        return _NEWTON.solve(
            guess,
            size=lambda y: abs(y).max(keepdims=True),
            tolerance=lambda y: _TOLERANCE * abs(y).max(keepdims=True) + 1e-300,
            rounding=lambda y: _ROUNDING * abs(y).max(keepdims=True),
            correction=correction,
            linearise=linearise,
            is_exact=is_new,
        )

    def _is_implicit(self, is_algebraic: bool) -> bool:
        return is_algebraic or not self._tableau.is_explicit or self._equations.system.problem.steady

    def _point(self, stage: Stage, state: Array, is_algebraic: bool) -> tuple[float, Array]:
        return (stage.time, state) if self._is_implicit(is_algebraic) else stage.before

    def _weights(self, stage: Stage, is_algebraic: bool) -> tuple[float, float]:
        """How the state and the rate in an equation change with the stage's state."""
        return float(self._is_implicit(is_algebraic)), 1 / stage.size

    def _residual(self, stage: Stage, state: Array) -> Array:
        rate = (state - stage.base) / stage.size
        residual, chained = np.empty_like(state), self._equations.chained
        for part in self._equations.parts:
            residual[part.rows] = part.values(*self._point(stage, state, part.is_algebraic), rate)
        if len(chained):
            residual[chained] = (
                rate[chained] - self._point(stage, state, False)[1][chained + self._equations.grid.size]
            )
        return residual

    def _jacobian(self, stage: Stage, state: Array) -> sparse.csr_array:
        equations, rate = self._equations, (state - stage.base) / stage.size
        blocks = [
            part.jacobian(
                *self._point(stage, state, part.is_algebraic), rate, self._weights(stage, part.is_algebraic)
            )
            for part in equations.parts
        ]
        on_state, on_rate = self._weights(stage, False)
        chain = on_rate * sparse.eye_array(equations.size) - on_state * sparse.eye_array(
            equations.size, k=equations.grid.size
        )
        blocks.append(sparse.csr_array(chain)[equations.chained])
        order = np.argsort(np.concatenate([*(part.rows for part in equations.parts), equations.chained]))
        matrix = sparse.vstack(blocks, format="csr", dtype=state.dtype)[order]
        matrix.eliminate_zeros()
        return matrix
