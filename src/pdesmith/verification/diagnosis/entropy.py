"""Characteristic speeds, and jumps from which they diverge: expansion shocks."""

from collections.abc import Sequence

import numpy as np
import sympy as sp
from numpy.polynomial.legendre import leggauss

from pdesmith.language import Problem, to_function
from pdesmith.verification.child import Array
from pdesmith.verification.outputs import Output
from pdesmith.verification.verdict import Finding

LEAST_JUMP = 0.01
"""In speed, over the fastest."""
_SPREAD = 0.5
"""The speeds at the edges of a fan, over that of the state from which it is found."""


class Characteristics:
    """Of a system of first order along one axis. A state has the fields along its last axis."""

    def __init__(self, problem: Problem, axis: str) -> None:
        self.problem, self.axis, jets = problem, axis, problem.jets
        entries = [
            jets.slope(residual, jets.symbol(field, letter))
            for letter in ("t", axis)
            for residual in problem.residuals
            for field in problem.fields
        ]
        held, fields = sp.Tuple(*entries).free_symbols, set(map(sp.Symbol, problem.fields))
        self.may_break = bool(held) and held <= fields and not jets.is_complex
        """Whether the speeds depend on the state, and on nothing else."""
        self._entries = [to_function(entry, problem.fields) for entry in entries] if self.may_break else []

    def waves(self, states: Array) -> tuple[Array, Array]:
        """The speeds in rising order, and their eigenvectors as columns. NaN where it is not hyperbolic."""
        matrices = self._matrices(states)
        is_sound = np.isfinite(matrices).reshape(*states.shape[:-1], -1).all(axis=-1, keepdims=True)
        values = np.nan_to_num(matrices, posinf=0, neginf=0)
        speeds, vectors = np.linalg.eig(np.linalg.pinv(values[..., 0, :, :]) @ values[..., 1, :, :])
        order = speeds.real.argsort(axis=-1)
        is_sound = is_sound & (abs(speeds.imag) <= 1e-6 * abs(speeds)).all(axis=-1, keepdims=True)
        speeds = np.where(is_sound, np.take_along_axis(speeds.real, order, -1), np.nan)
        return speeds, np.take_along_axis(vectors.real, order[..., None, :], -1)

    def transonic_fan(self, start: Array, scale: Array) -> tuple[Array, Array] | None:
        """The states to the left and right of a fan that spreads both ways, found along an integral curve
        from `start`. They have one flux if they can, so that a scheme with no entropy fix keeps the jump."""
        for family, first in enumerate(self.waves(start)[0]):
            state, near, speed = start, start, first
            for _ in range(400 if abs(first) > 0 else 0):
                step = self.waves(state)[1][:, family]
                trials = state + 0.01 * np.outer([1, -1], step / np.linalg.norm(step / scale))
                speeds = self.waves(trials)[0][:, family]
                if not (speeds / first).min() < speed / first - 1e-6:
                    break
                state, speed = trials[(speeds / first).argmin()], speeds[(speeds / first).argmin()]
                near = state if speed / first > _SPREAD else near
                if speed / first < -_SPREAD:
                    far = self._with_the_flux_of(near, state, scale)
                    return (near, far) if first < 0 else (far, near)
        return None

    def _with_the_flux_of(self, state: Array, guess: Array, scale: Array) -> Array:
        from scipy.optimize import root

        places, weights = leggauss(12)

        def jump(other: Array) -> Array:
            path = state + np.outer((places + 1) / 2, other - state)
            return np.asarray(np.tensordot(weights, self._matrices(path)[:, 1], 1) @ (other - state))

        found = root(jump, guess)
        is_near = np.linalg.norm((found.x - guess) / scale) < np.linalg.norm((state - guess) / scale) / 2
        return np.asarray(found.x) if found.success and is_near else guess

    def _matrices(self, states: Array) -> Array:
        """Those of the derivatives in time and in space."""
        count = len(self.problem.fields)
        values = np.stack([entry(*np.moveaxis(states, -1, 0)) for entry in self._entries], axis=-1)
        return values.reshape(*states.shape[:-1], 2, count, count)

    def along(self, output: Output) -> Array:
        """The speeds on a line through the middle, with the shape (frame, node, family)."""
        line = [
            slice(None) if axis == self.axis else len(row) // 2
            for axis, row in zip(self.problem.axes, output.nodes, strict=True)
        ]
        return self.waves(
            np.stack([output.fields[name][:, *line] for name in self.problem.fields], -1).astype(float)
        )[0]


def solid_walls(problem: Problem, state: Array) -> set[tuple[str, ...]]:
    """The conditions ``field = 0`` along which a wave of a conservation law travels, as entropy does at
    the wall of a gas. With any other value that wave would enter, and need a condition of its own."""
    found: set[tuple[str, ...]] = set()
    for side, conditions in problem.boundary.items():
        waves = Characteristics(problem, side[0])
        for condition in (c for c in conditions if waves.may_break and c.operator.is_Symbol and c.value == 0):
            speeds = abs(waves.waves(np.where([f == condition.field for f in problem.fields], 0, state))[0])
            if speeds.min() < 1e-9 * speeds.max():
                found.add(("boundary", side, condition.key))
    return found


def expansion_shocks(characteristics: Characteristics, outputs: Sequence[Output]) -> list[Finding]:
    """A standing jump that stays as it is over the last three grids, where a fan would be resolved."""
    sizes, place = [], 0.0
    for output in outputs[-3:]:
        speeds = np.nan_to_num(characteristics.along(output))
        later = speeds[len(speeds) // 2 :]
        spread = np.minimum(-later[:, :-3], later[:, 3:]).min(axis=0).max(axis=-1) / (abs(speeds).max() or 1)
        row = output.nodes[characteristics.problem.axes.index(characteristics.axis)]
        sizes.append(spread.max())
        place = row[spread.argmax() :][:4].mean()
    if not sizes[2] > max(LEAST_JUMP, 0.85 * sizes[1], 0.75 * sizes[0]):
        return []
    message = (
        f"the entropy condition is broken: an expansion shock stands near {characteristics.axis} = "
        f"{place:.3g} however fine the grid, where a fan should open; the flux needs an entropy fix"
    )
    return [Finding("invariant", message)]
