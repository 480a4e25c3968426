"""Radau IIA of order 5 on F(t, u, u_t, u_tt) = 0, so constraints and boundary values need nothing special."""

from dataclasses import dataclass, field

import numpy as np
import sympy as sp

from pdesmith.errors import InputError
from pdesmith.solving.elements.discretisation import Discretisation
from pdesmith.solving.elements.linear import Breakdown, Linearisation
from pdesmith.solving.elements.model import Model
from pdesmith.solving.request import Array
from pdesmith.solving.stability import dispersion

_NODES = np.array([0, (4 - 6**0.5) / 10, (4 + 6**0.5) / 10, 1])
_TO_POWERS = np.linalg.inv(np.vander(_NODES, increasing=True))
_SLOPES = ((np.vander(_NODES, 3, increasing=True) * [1, 2, 3]) @ _TO_POWERS[1:])[1:, 1:]
"""From the changes at the three stages to the derivatives there, for a unit step."""
_RATES, _MODES = np.linalg.eig(_SLOPES)
_TO_MODES = np.linalg.inv(_MODES)
_FEWEST_STEPS = 10


def time_grid(model: Model) -> Array:
    """The frames, the jumps of the data, and enough times between to see each pulse."""
    assert model.times is not None
    features = model.features["t"]
    growth = dispersion(model.system).growth
    grid = subdivided(model.times, -(-_FEWEST_STEPS // (len(model.times) - 1)))
    grid = np.union1d(grid, [b for b in features.breaks if abs(grid - b).min() > 1e-10 * np.ptp(grid)])
    while True:
        holding = np.clip(np.searchsorted(grid, features.places), 1, len(grid) - 1)
        long = np.unique(holding[features.missed_by(grid[holding] - grid[holding - 1])])
        # A long step damps even a mode that should grow, but any seed shows within 40 e-folds.
        is_damping = np.diff(grid) > np.maximum(2 / (growth + 1e-300), (grid[:-1] - grid[0]) / 20)
        # Neighbours stay alike, so that the flanks of a pulse are seen too.
        steps = np.pad(np.diff(grid), 1, constant_values=np.inf)
        steep = np.flatnonzero(is_damping | (steps[1:-1] > 4.1 * np.minimum(steps[:-2], steps[2:]))) + 1
        if not len(split := np.union1d(long, steep)):
            return grid
        grid = np.union1d(grid, (grid[split] + grid[split - 1]) / 2)


def subdivided(grid: Array, parts: int) -> Array:
    return np.append(grid[:-1, None] + np.diff(grid)[:, None] * np.arange(parts) / parts, grid[-1])


@dataclass
class History:
    frames: list[Array] = field(default_factory=list)
    opening: list[Array] = field(default_factory=list)
    """The states after the first two steps."""


class Stepper:
    def __init__(self, discrete: Discretisation) -> None:
        self.discrete, self.model = discrete, discrete.model
        self._matrices: dict[int, Linearisation] = {}
        self._step = 0.0

    def run(self, grid: Array, history: History) -> None:
        """Fills `history`, which keeps the frames that were reached if this raises."""
        discrete, times = self.discrete, self.model.times
        assert times is not None
        state, speed = self._initial("", grid[0]), self._initial("t", grid[0])
        history.frames.append(state)
        guess = np.tile(state, (3, 1))
        for number, (start, step) in enumerate(zip(grid, np.diff(grid), strict=False)):
            self.model.budget.check()
            stages = self._stages(start, step, state, speed, guess)
            self._check_stride(state, stages)
            if number == 0:
                history.frames[0] = self._consistent(state, stages)
            ahead = 1 + _NODES[1:] * np.ptp(grid[number + 1 : number + 3]) / step
            guess = np.vander(ahead, 4, increasing=True) @ _TO_POWERS @ np.vstack([state, stages])
            if number == 0:  # the first step may have jumped to meet the boundary values
                guess = np.tile(stages[-1], (3, 1))
            state, speed = stages[-1], _SLOPES[-1] @ (stages - state) / step
            if number < 2:
                history.opening.append(discrete.centred(state))
            if grid[number + 1] >= times[len(history.frames)]:
                history.frames.append(discrete.centred(state))

    def _check_stride(self, state: Array, stages: Array) -> None:
        """A step must not pass over a narrow range of values in which a term changes, as latent heat does."""
        for index, name in enumerate(self.model.problem.fields):
            if len((features := self.model.features[name]).places):
                path = np.array([self.discrete.probed(vector)[index] for vector in (state, *stages)])
                if features.stepped_over(path[:-1], path[1:]).any():
                    raise Breakdown(f"a term changes within a range of {name} that the time steps pass over")

    def _initial(self, subscript: str, start: float) -> Array:
        problem, laws = self.model.problem, self.discrete.laws
        formulas = {
            f: problem.initial.get(laws.jets.symbol(f, subscript).name, sp.S.Zero) for f in problem.fields
        }
        for name, laplacian in laws.laplacians.items():
            if max(laws.jets.order(residual, laplacian, "t") for residual in laws.residuals) > 0:
                formulas[laplacian] = sum(laws.jets.differentiate(formulas[name], a * 2) for a in laws.axes)
        self.discrete.set_time(start)
        if not np.isfinite(vector := self.discrete.projected(formulas)).all():
            raise InputError("initial: not a finite real number everywhere in the domain")
        return vector

    def _consistent(self, state: Array, stages: Array) -> Array:
        """A field without a derivative in time has no initial value; it is read off the first step."""
        state, back = state.copy(), np.linalg.inv(np.vander(_NODES[1:]))[-1] @ stages
        for name, rate in zip(self.model.problem.fields, self.model.system.rates, strict=True):
            if not rate:
                state[self.discrete.span(name)] = back[self.discrete.span(name)]
        return self.discrete.centred(state)

    def _stages(self, start: float, step: float, state: Array, speed: Array, guess: Array) -> Array:
        discrete, moments = self.discrete, start + step * _NODES[1:]
        moments[-1] -= 1e-13 * step + 4 * np.spacing(
            abs(moments[-1])
        )  # a jump there belongs to the next step
        stages = guess.copy()
        for stage, moment in zip(stages, moments, strict=True):
            discrete.set_time(moment)
            stage[:] = discrete.with_boundary_values(stage)
        if abs(step - self._step) > 1e-10 * step:
            self._matrices, self._step = {}, step
        last, renewals = np.inf, 0
        for _ in range(40):
            speeds = _SLOPES @ (stages - state) / step
            residuals = np.empty_like(stages)
            for index in (0, 2, 1):  # the middle stage last, for the matrices are made at the present state
                discrete.set_time(moments[index])
                residuals[index] = discrete.residual(
                    stages[index], speeds[index], _SLOPES[index] @ (speeds - speed) / step
                )
            if not np.isfinite(residuals).all():
                break
            stages -= (change := self._correction(residuals))
            if self.model.has_fixed_matrix:
                return stages
            aim = self.model.aim(discrete.sizes(stages[-1]))
            excess = float((discrete.sizes(abs(change).max(axis=0)) / aim).max())
            is_slow = not excess < last / 4
            if excess <= (1 if not is_slow or not renewals else 100):
                return stages
            if is_slow and (renewals := renewals + 1) > 3:
                break
            self._matrices, last = ({}, np.inf) if is_slow else (self._matrices, excess)
        raise Breakdown(f"no step succeeds beyond t = {start:.4g}; the solution may blow up there")

    def _correction(self, residuals: Array) -> Array:
        """The stages decouple in the eigenvectors of the method; for real fields, two are conjugate."""
        is_real, total = not self.discrete.is_complex, np.zeros(residuals.shape, complex)
        for index, (rate, load) in enumerate(zip(_RATES, _TO_MODES @ residuals, strict=True)):
            if is_real and rate.imag < 0:
                continue
            if index not in self._matrices:
                self._matrices[index] = Linearisation(
                    self.discrete, complex(rate / self._step) if rate.imag else float(rate.real / self._step)
                )
            solved = self._matrices[index].solve(load.real if is_real and not rate.imag else load)
            total += np.outer(_MODES[:, index], solved) * (2 if is_real and rate.imag else 1)
        return total.real if is_real else total
