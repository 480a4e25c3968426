"""Eigenproblems. The eigenvalue is a parameter, set to a shift, so any linear discretisation can serve."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import sympy as sp

from pdesmith.errors import InputError
from pdesmith.language import Problem
from pdesmith.numerics import Array
from pdesmith.numerics.dae import Dae
from pdesmith.numerics.eigen import dominant
from pdesmith.numerics.scatter import scatter
from pdesmith.solving.features import Features
from pdesmith.solving.request import Request
from pdesmith.solving.stops import Breakdown, Reason
from pdesmith.solving.system import System

_SPARE = 3
"""Modes beyond those asked for, to show where a cluster ends."""
_NEEDS_NEAR = "eigenvalue: {}, so the lowest cannot be told; say where to look with --near"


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


def pencil_for(
    system: System, features: dict[str, Features], name: str, count: int, near: complex | None
) -> Pencil:
    """Without `near`, the shift lies below every plane wave of the equations with frozen coefficients."""
    problem, value = system.problem, sp.Symbol(name)
    shares = (np.arange(count_along := {1: 2000, 2: 120, 3: 24}[len(system.axes)]) + 0.5) / count_along
    lines = [
        np.append(low + (high - low) * shares, features[a].places[:200])
        for a, (low, high) in zip(system.axes, system.ranges, strict=True)
    ]
    mesh = np.meshgrid(*lines, indexing="ij", sparse=True)
    waves = np.pi * np.geomspace(1, 1e4, 33)
    quotients = []
    for index, equation in enumerate(problem.equations):
        parts, flat = np.zeros((2, 1 + len(waves), *map(len, lines)), complex), 0.0
        for symbol, jet in system.jets(equation.residual).items():
            slope = problem.jets.slope(equation.residual, symbol)
            terms = [slope.xreplace({value: sp.S.Zero}), -problem.jets.slope(slope, value)]
            found = [
                v + np.zeros(parts.shape[2:])
                for v in system.compile(list(map(problem.with_values, terms)), [], mesh)(0.0)
            ]
            if jet.field == index and sum(jet.orders) % 2 == 0:
                factors = (
                    np.append(0, waves) ** sum(jet.orders)
                    * 1j ** sum(jet.orders)
                    / (system.lengths**jet.orders).prod()
                )
                parts += np.array([np.multiply.outer(factors, term) for term in found])
            elif jet.field != index and not any(jet.orders):
                flat += abs(found[0])
        if parts[1].any():
            quotients.append((parts[0] / parts[1], flat / abs(parts[1, 0])))
    typical = np.array([np.nanmedian((q[2] - q[1]).real.reshape(-1)) for q, _ in quotients])
    scale = float(np.nan_to_num(abs(typical).min())) if len(typical) else 0.0
    scale = scale or abs(near or 0) or 1 / system.lengths.max()
    if near is not None:  # not on it, where the matrix may be singular
        return Pencil(name, near + 1.3e-3 * min(scale, abs(near) or scale), scale, count, near)
    direction = _direction(system, [quotient[-1] for quotient, _ in quotients])
    lows = [direction * q.real - np.nan_to_num(coupling, posinf=0) for q, coupling in quotients]
    lowest = min((low[np.isfinite(low)].min(initial=np.inf) for low in lows), default=0.0)
    return Pencil(name, direction * (lowest - scale / 3), scale, count, None, direction)


def _direction(system: System, shortest: list[Array]) -> float:
    """From the eigenvalue of the `shortest` waves at each place."""
    problem = system.problem
    if problem.jets.is_complex:
        raise InputError(_NEEDS_NEAR.format("the problem is complex"))
    if any(
        residual.has(sp.DiracDelta) and _has_point_mass(system, residual) for residual in system.residuals
    ):
        raise InputError(_NEEDS_NEAR.format("a delta may hold a mode far below the others"))
    if any(_feeds(system, side, c.operator) for side, given in problem.boundary.items() for c in given):
        raise InputError(_NEEDS_NEAR.format("a condition may hold a mode at its side, far below the others"))
    signs = {sign for values in shortest for sign in np.sign(values.real[np.isfinite(values)]).tolist()} - {0}
    if len(signs) > 1:
        raise InputError(_NEEDS_NEAR.format("its factor changes sign"))
    return signs.pop() if signs else 1.0


def _has_point_mass(system: System, residual: sp.Expr) -> bool:
    marks = {delta: sp.Dummy() for delta in residual.atoms(sp.DiracDelta)}
    strengths = [residual.xreplace(marks).diff(mark) for mark in marks.values()]
    return any(not any(jet.orders) for strength in strengths for jet in system.jets(strength).values())


def _feeds(system: System, side: str, operator: sp.Expr) -> bool:
    """Whether a condition is like u_n = k*u with k > 0."""
    problem = system.problem
    normal, outward = (side[0], 1 if side[1] == "+" else -1) if problem.is_box else ("n", 1)
    for name in problem.fields:
        own, across = (problem.jets.slope(operator, problem.jets.symbol(name, sub)) for sub in ("", normal))
        if own != 0 and across != 0:
            ratio = problem.with_values(own / across * outward)
            if not ratio.xreplace(dict.fromkeys(ratio.free_symbols, sp.Float(0.5))).is_positive:
                return True
    return False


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
    if (found := dominant(operator, starts, pencil.count + _SPARE, accuracy)) is None or len(
        found[0]
    ) < pencil.count:
        raise Breakdown(Reason.NO_MODES)
    values, vectors = pencil.shift + 1 / found[0], found[1]
    if dae.is_real:  # rounding can turn a double eigenvalue into a conjugate pair
        is_real = abs(values.imag) < 1e-7 * abs(values - pencil.shift)
        vectors = np.where(
            is_real[:, None], np.where(values.imag[:, None] < 0, vectors.imag, vectors.real), vectors
        )
        values = np.where(is_real, values.real, values)
    distances = abs(values - (pencil.shift if pencil.near is None else pencil.near))
    order = np.lexsort((-values.imag, np.log(distances + 1e-300).round(9)))
    kept = order[distances[order] <= 1.02 * distances[order[pencil.count - 1]]]
    first = kept[: pencil.count]
    if pencil.near is None:
        kept[: pencil.count] = first[
            np.argsort((pencil.direction * values[first].real / pencil.scale).round(7), kind="stable")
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
