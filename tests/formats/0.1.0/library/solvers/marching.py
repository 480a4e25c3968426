"""Time stepping in physical units, for any lattice Boltzmann scheme."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .grid import Array, Grid

Fields = dict[str, Array]
Inputs = dict[str, Any]
RESTARTS = 2
MAX_CYCLES, DEPTH = 40, 10


class Simulation(ABC):
    """`run` and `settle` choose the step. `start` and `advance` leave that to the caller."""

    grid: Grid
    t: float
    dt: float

    def run(self, times: Sequence[float] | Array) -> Fields:
        """Each field at each of the increasing `times`, the first of which is the start."""
        times = np.asarray(times, float)
        # Every limit on the step goes with the square of the cell size, so the error does too.
        longest = min(
            self._longest_step(times),
            (times[-1] - times[0]) / max(16, self.grid.n**2 / 32),
        )
        return self._with_restarts(lambda dt: self._run(times, dt), longest)

    def settle(self, tolerance: float = 1e-6) -> Fields:
        """The steady state. The inputs must not depend on time."""
        return self._with_restarts(
            lambda dt: self._settle(tolerance, dt), self._longest_step(np.zeros(1))
        )

    def start(self, t: float, dt: float) -> None:
        """Go to the initial state."""
        self.t, self.dt = t, dt
        self._now = self._inputs(t)
        self._initialise()

    def advance(self, steps: int) -> None:
        """Take some steps, over which the inputs vary linearly between their values at the two ends."""
        later = self._inputs(self.t + steps * self.dt)
        self._step(steps, self._now, later)
        self.t, self._now = self.t + steps * self.dt, later

    @abstractmethod
    def fields(self) -> Fields:
        """The present state in physical units."""

    @abstractmethod
    def _longest_step(self, times: Array) -> float:
        """The step that suits the initial state and the inputs."""

    @abstractmethod
    def _step_for(self, fields: Fields) -> float:
        """The step that suits a state."""

    @abstractmethod
    def _inputs(self, t: float) -> Inputs:
        """Coefficients, sources and boundary values in lattice units."""

    @abstractmethod
    def _initialise(self) -> None: ...

    @abstractmethod
    def _step(self, steps: int, first: Inputs, last: Inputs) -> None: ...

    @abstractmethod
    def _snapshot(self) -> list[Array]:
        """A copy of the state, the populations first."""

    @abstractmethod
    def _restore(self, snapshot: list[Array]) -> None: ...

    def _watched(self, fields: Fields) -> Array:
        """A row of values for each field that tells whether the state is finite and whether it changes."""
        return np.array([values.ravel() for values in fields.values()], float)

    def _with_restarts(self, march: Callable[[float], Fields], dt: float) -> Fields:
        """The solution may outgrow the step that suited its start."""
        with np.errstate(all="ignore"):
            self._slack = 2.5
            for _ in range(RESTARTS):
                try:
                    return march(dt)
                except FloatingPointError:
                    dt /= 4
            self._slack = math.inf
            return march(dt)

    def _checked_fields(self) -> Fields:
        fields = self.fields()
        if not (
            abs(self._watched(fields)) < 1e30
        ).all() or self.dt > self._slack * self._step_for(fields):
            raise FloatingPointError(
                f"unstable on {self.grid.shape} cells; use more cells"
            )
        return fields

    def _run(self, times: Array, longest: float) -> Fields:
        # Sampling the inputs once in a stride of steps is as accurate as the grid, and much cheaper.
        interval = (times[-1] - times[0]) / (len(times) - 1)
        steps = math.ceil(interval / longest - 1e-9)
        stride = max(
            1,
            int(
                min(
                    steps, self.grid.n / 8, steps * (len(times) - 1) / (8 * self.grid.n)
                )
            ),
        )
        strides = math.ceil(steps / stride)
        self.start(times[0], interval / (strides * stride))
        frames, done = [], 0
        before = after = self.fields()
        for position in np.round((times - times[0]) / (stride * self.dt), 6):
            while done < position:
                if done + 1 >= position:
                    before = self.fields()
                self.advance(stride)
                done += 1
                if done >= position or done % 32 == 0:
                    after = self._checked_fields()
            back = done - position
            frames.append(
                {name: (1 - back) * after[name] + back * before[name] for name in after}
            )
        return {name: np.stack([frame[name] for frame in frames]) for name in frames[0]}

    def _settle(self, tolerance: float, dt: float) -> Fields:
        """March, and now and then jump to the blend of recent states that changes least (reduced rank
        extrapolation). That is several times faster, and also ends oscillations."""
        self.start(0.0, dt)
        stride, scale = 6 * max(self.grid.shape) + 1, 0.0
        for _ in range(MAX_CYCLES):
            states, seen = [], [self._watched(self.fields())]
            for _ in range(DEPTH):
                self._step(stride, self._now, self._now)
                states.append(self._snapshot())
                seen.append(self._watched(self._checked_fields()))
            scale = np.maximum(scale, np.abs(seen[-1]).max(axis=1, keepdims=True))
            history = (
                np.array(seen) / np.maximum(scale, 1e-3 * scale.max() or 1)
            ).reshape(DEPTH + 1, -1)
            changes = np.diff(history, axis=0)
            blend = np.linalg.lstsq(
                (changes[-1] - changes[:-1]).T, changes[-1], rcond=1e-7
            )[0]
            jump = np.abs(blend @ (history[1:-1] - history[-1])).max()
            if max(jump, np.abs(history - history[-1]).max()) < max(
                tolerance, 1e3 * np.finfo(states[0][0].dtype).eps
            ):
                return self.fields()
            blend *= min(1, 0.3 / (jump or 1))
            self._restore(
                [
                    now + np.tensordot(blend, np.array(past) - now, 1)
                    for *past, now in zip(*states, strict=True)
                ]
            )
        raise RuntimeError(
            f"no steady state after {MAX_CYCLES * DEPTH * stride} steps on {self.grid.shape} cells"
        )
