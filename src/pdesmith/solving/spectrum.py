"""Eigenproblems. The eigenvalue is a parameter, set to a shift, so any linear discretisation can serve."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pdesmith.language import Problem
from pdesmith.numerics import Array
from pdesmith.numerics.dae import Dae
from pdesmith.numerics.eigen import dominant
from pdesmith.numerics.scatter import scatter
from pdesmith.solving.request import Request
from pdesmith.solving.stops import Breakdown, Reason, Stop
from pdesmith.solving.system import System

_SPARE = 3
"""Modes beyond those asked for, to show where a cluster ends."""


@dataclass(frozen=True)
class Pencil:
    """``A - eigenvalue*B``. The task's own problem has the eigenvalue at `shift`."""

    name: str
    shift: complex
    scale: float
    """About the distance between the lowest eigenvalues."""
    count: int
    near: complex | None
    direction: float = 1.0
    """In which the spectrum has no end."""

    def at_shift(self, problem: Problem) -> Problem:
        return problem.with_parameters({self.name: self.shift})

    def far_off(self, problem: Problem) -> Problem:
        """Its residual less the task's own is a multiple of B, in which the rounding of A is lost."""
        return problem.with_parameters({self.name: self.shift - self.reach})

    @property
    def reach(self) -> float:
        return 1e8 * (self.scale + abs(self.shift))


def eigenpairs(pencil: Pencil, dae: Dae, far_off: Dae, zeros: Array, request: Request) -> tuple[Array, Array]:
    """In the order of the answer, with any more that complete the last cluster. `zeros` is a batch of one.

    A real system gets the real parts of the modes, and then their imaginary parts.
    """
    accuracy = float(np.clip(1e-3 * (request.rtol or 1e-6), 1e-11, 1e-7))
    moment, jacobian = np.zeros(1), dae.linearised(0.0, [zeros])

    def operator(vector: Array) -> Array:
        state = [dae.constrained(moment, vector.reshape(zeros.shape))]
        pull = (far_off.residual(moment, state) - dae.residual(moment, state))[0] / pencil.reach
        return jacobian.solve(0.0, pull, 1e-2 * accuracy).ravel()

    starts = np.random.default_rng(0).normal(size=(min(pencil.count + 1, 12), zeros.size)).astype(zeros.dtype)
    if (found := dominant(operator, starts, pencil.count, accuracy, _SPARE)) is None or len(
        found[0]
    ) < pencil.count:
        raise Breakdown(Reason.NO_MODES)
    values, vectors = pencil.shift + 1 / found[0], found[1]
    # Far beyond the shift, a grid has eigenvalues of its own.
    offsets = 1 / found[2][abs(found[2]) > abs(found[0][pencil.count - 1]) / 100]
    if pencil.near is None and (beyond := (pencil.direction * offsets.real).min(initial=0)) < 0:
        raise Stop(Reason.BEYOND_SHIFT, offset=beyond)
    if dae.is_real:  # rounding can turn a double eigenvalue into a conjugate pair
        is_real = abs(values.imag) < 1e-7 * abs(values - pencil.shift)
        vectors = np.where(
            is_real[:, None], np.where(values.imag[:, None] < 0, vectors.imag, vectors.real), vectors
        )
        values = np.where(is_real, values.real, values)
    distances = abs(values - (pencil.shift if pencil.near is None else pencil.near))
    order = np.lexsort((-values.imag, np.log(distances + 1e-300).round(9)))
    first, last = distances[order[[0, pencil.count - 1]]]
    kept = order[distances[order] <= last + 0.02 * (last - first + pencil.scale)]
    asked = kept[: pencil.count]
    if pencil.near is None:
        kept[: pencil.count] = asked[
            np.argsort((pencil.direction * values[asked].real / pencil.scale).round(7), kind="stable")
        ]
    vectors = vectors[kept].reshape(-1, *zeros.shape[1:])
    return values[kept].astype(complex), np.concatenate(
        [vectors.real, vectors.imag]
    ) if dae.is_real else vectors


def blend(system: System, frames: Array, sampled: Callable[[list[Array]], Array]) -> Array:
    """The one combination of modes that is nearest to a fixed, rough function.

    It depends on neither their signs nor their basis, so that two grids can be compared by it.
    """
    count = {1: 1000, 2: 40, 3: 12}[len(system.axes)]
    shares = (np.arange(count) + 0.1 + 0.8 * scatter(count)) / count
    values = sampled([low + (high - low) * shares for low, high in system.ranges])
    columns = values.reshape(len(values), -1).T
    target, inside = np.random.default_rng(0).normal(size=len(columns)), np.isfinite(columns).all(axis=1)
    weights = np.linalg.lstsq(columns[inside], target[inside].astype(columns.dtype), rcond=1e-9)[0]
    return np.asarray(np.tensordot(weights, frames, 1))
