"""Equal time steps. Each stage of any scheme is one sparse system for the stage's new state."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from pdesmith.solving.experiments.equations import Equations, Rows
from pdesmith.solving.experiments.schemes import Scheme
from pdesmith.solving.request import Array, Budget

NEWTON_ITERATIONS = 40
NEWTON_TOLERANCE = 1e-11
ROUNDING_FLOOR = 1e-7
"""Newton steps that stop shrinking below this relative size are the rounding of an ill-conditioned system."""


class Breakdown(Exception):
    """The equations of a stage have no solution that Newton's method can find."""


@dataclass(frozen=True)
class Stage:
    """Find the state y at `time` whose rate is ``(y - base)/step``.

    An explicit stage evaluates its differential equations at the known time and state in `before`.
    """

    time: float
    base: Array
    step: float
    before: tuple[float, Array] | None = None

    def point(self, state: Array, is_algebraic: bool) -> tuple[float, Array]:
        return (self.time, state) if is_algebraic or self.before is None else self.before

    def weights(self, is_algebraic: bool) -> tuple[float, float]:
        return float(is_algebraic or self.before is None), 1 / self.step


class Stepper:
    def __init__(self, equations: Equations, scheme: Scheme, budget: Budget) -> None:
        self._equations, self._scheme, self._budget = equations, scheme, budget
        self._factors: dict[float, Any] = {}
        self._is_linear = all(map(self._has_fixed_jacobian, equations.parts))

    def states(self, times: Array | None) -> Iterator[Array]:
        """The state at each of the even `times`, or the one steady state."""
        state = self._equations.initial_state()
        if times is None:
            yield self._solved(Stage(0.0, state, 1.0), state)
            return
        yield state
        for time in times[:-1]:
            yield (state := self._advanced(time, state, times[1] - times[0]))

    def _advanced(self, time: float, start: Array, step: float) -> Array:
        slopes: list[Array] = []
        latest = time, start
        for row in self._scheme.rows:
            base = (
                start + step * sum(w * slope for w, slope in zip(row, slopes, strict=False))
                if slopes
                else start
            )
            stage = Stage(
                time + sum(row) * step, base, row[-1] * step, latest if self._scheme.is_explicit else None
            )
            latest = stage.time, self._solved(stage, latest[1])
            slopes.append((latest[1] - base) / stage.step)
        return latest[1]

    def _solved(self, stage: Stage, state: Array) -> Array:
        """Newton's method, which keeps its factorisation from stage to stage while that converges fast."""
        previous = np.inf
        for _ in range(NEWTON_ITERATIONS):
            self._budget.check()
            if is_fresh := stage.step not in self._factors:
                self._factors[stage.step] = self._factorised(stage, state)
            change: Array = self._factors[stage.step].solve(self._residual(stage, state))
            state = state - change
            if self._is_linear:
                return state
            size = np.abs(change).max() / (np.abs(state).max() or 1.0)
            is_slow = not size < 0.1 * previous
            if size <= NEWTON_TOLERANCE or (is_slow and is_fresh and size <= ROUNDING_FLOOR):
                return state
            if is_slow:
                del self._factors[stage.step]
            previous = size
        raise Breakdown

    def _residual(self, stage: Stage, state: Array) -> Array:
        rate = (state - stage.base) / stage.step
        residual, chained = np.empty_like(state), self._equations.chained
        for part in self._equations.parts:
            residual[part.rows] = part.values(*stage.point(state, part.is_algebraic), rate)
        if len(chained):
            residual[chained] = (
                rate[chained] - stage.point(state, False)[1][chained + self._equations.grid.size]
            )
        return residual

    def _factorised(self, stage: Stage, state: Array) -> Any:
        equations, rate = self._equations, (state - stage.base) / stage.step
        blocks = [
            part.jacobian(*stage.point(state, part.is_algebraic), rate, stage.weights(part.is_algebraic))
            for part in equations.parts
        ]
        on_state, on_rate = stage.weights(False)
        chain = on_rate * sparse.eye_array(equations.size) - on_state * sparse.eye_array(
            equations.size, k=equations.grid.size
        )
        blocks.append(sparse.csr_array(chain)[equations.chained])
        order = np.argsort(np.concatenate([*(part.rows for part in equations.parts), equations.chained]))
        matrix = sparse.vstack(blocks, format="csr", dtype=state.dtype)[order].tocsc()
        matrix.eliminate_zeros()
        if not np.isfinite(matrix.data).all():
            raise Breakdown
        try:
            return splu(matrix)
        except RuntimeError:  # singular
            raise Breakdown from None

    def _has_fixed_jacobian(self, part: Rows) -> bool:
        return part.has_fixed_jacobian(state_is_known=self._scheme.is_explicit and not part.is_algebraic)
