"""Five-stage Radau IIA, of order nine, for ``F(t, u, u_t, u_tt) = 0`` (after Hairer and Wanner).

SciPy's Radau takes only ``u_t = f(t, u)`` with a matrix that it can factorise. Here boundary
conditions are algebraic rows, terms such as u_xxt give a mass matrix, and beyond one dimension
there is no matrix. Steps are halves of halves of the distance between stops, so that they land on
every frame and factorisations can be used again.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from pdesmith.runs import emit
from pdesmith.solving.approximation import Approximation, Task
from pdesmith.solving.collocation.equations import Equations
from pdesmith.solving.collocation.guards import Guards
from pdesmith.solving.collocation.linear import Jacobian
from pdesmith.solving.request import Array
from pdesmith.solving.stability import dispersion
from pdesmith.solving.system import TIME

STAGES = 5
_NODES = np.append((np.sort(legendre.legroots([0] * (STAGES - 1) + [-1, 1]).real)[:-1] + 1) / 2, 1.0)
_POWERS = np.arange(1, STAGES + 1)
_TO_POLYNOMIAL = np.linalg.inv(_NODES[:, None] ** _POWERS)
_DIFFERENTIATE = _POWERS * _NODES[:, None] ** (_POWERS - 1) @ _TO_POLYNOMIAL
_EIGENVALUES, _FROM_MODES = np.linalg.eig(_DIFFERENTIATE)
_TO_MODES = np.linalg.inv(_FROM_MODES)
_REAL_EIGENVALUE = float(_EIGENVALUES[abs(_EIGENVALUES.imag).argmin()].real)
_DEEPEST = 46


def _combine(weights: Array, stages: Array) -> Array:
    return np.asarray(weights @ stages.reshape(STAGES, -1)).reshape(-1, *stages.shape[1:])


@dataclass
class _Step:
    size: float
    changes: Array
    """Of the unknowns, from the start to each stage."""
    end: list[Array]
    error: float


class _Stuck(Exception):
    """No step size works."""


class Radau:
    def __init__(self, task: Task, equations: Equations, pace: float) -> None:
        self.task, self.equations, self.pace = task, equations, pace
        system = task.system
        self.time = self.restarted = system.start
        start = equations.fit(system.initial_state(equations.mesh))[:, None]
        self.state = [*start, *np.zeros((equations.highest_rate + 1 - len(start), *start.shape[1:]))]
        self.magnitudes = equations.magnitudes(self.state[0])
        self.jacobian = Jacobian(equations, self.time, self.state, task.budget, direct=False)
        self.jacobian_is_fresh = True
        slopes = [slope for rule in equations.layout.rules for slope in system.slopes(rule.expression)]
        uses_data = any(system.problem.jets.found_in(slope) for slope in slopes)
        self.jacobian_is_constant = (
            equations.layout.is_linear and not uses_data and not any(s.has(TIME) for s in slopes)
        )
        self.guards = Guards(task, equations, pace, self.jacobian_is_constant)
        self.is_dissipative = dispersion(system).is_dissipative
        self.last: _Step | None = None
        self.steps = 0
        self.tails = [0 * tail for tail in equations.tails(self.state[0][0])]
        self.violations: dict[str, float] = {}
        self.history: list[tuple[float, float, bool]] = []
        """After each step: the time, how fast the solution changes, and whether the grid resolves it."""

    def integrate(self) -> Approximation:
        times, features = self.task.times, self.task.features["t"]
        assert times is not None
        self.frame_step = times[1] - times[0]
        nearest = [times[abs(times - moment).argmin()] for moment in features.breaks]
        breaks = [
            n if abs(n - b) < 1e-12 * np.ptp(times) else b
            for n, b in zip(nearest, features.breaks, strict=True)
        ]
        frames, failure, blow_up = [], "", None
        try:
            self._restart()
            frames.append(self.state[0][0])
            for stop in np.union1d(times[1:], breaks):
                self._advance(stop)
                if stop in times:
                    frames.append(self.state[0][0])
                    self._note_violations()
                    emit("progress", "Stepping in time", done=len(frames), total=len(times))
                if stop in breaks:
                    self._restart()
        except _Stuck:
            self.equations.require_finite(self.time + (times[-1] - self.time) * 1e-6)
            failure = f"no time step gets past t = {self.time:.6g}"
            blow_up = self.time if self._has_blown_up() else None
        unknowns = np.array(frames).reshape(-1, *self.equations.shape)
        magnitudes = self.equations.magnitudes(unknowns) if frames else self.magnitudes
        return Approximation(
            self.equations.grid, unknowns, magnitudes, self.steps, self.tails, failure, blow_up,
            violations=self.violations,
        )  # fmt: skip

    def _restart(self) -> None:
        """Make the algebraic rows hold, moving the rest as little as an instant of time would."""
        system, equations = self.task.system, self.equations
        self.restarted, self.last = self.time, None
        # In equations of first order some unknowns act as multipliers, which a shorter instant would inflate.
        shift = (1e3 * self.pace if system.is_first_order and min(system.rates) else 1e14) / self.frame_step
        time = self.time + self._nudge(self.time)
        for attempt in range(30):
            if attempt or self.time > system.start:
                self._refresh(time, self.state)
            residual = np.where(equations.algebraic, equations.residual(np.array([time]), self.state)[0], 0)
            update = self.jacobian.solve(shift, residual, 1e-8)
            self.state[0] = self.state[0] - update
            self.magnitudes = np.maximum(self.magnitudes, equations.magnitudes(self.state[0]))
            size = (equations.magnitudes(update) / self.task.aim(self.magnitudes)).max()
            if not np.isfinite(size):
                break
            if size < (1 if attempt > 2 else 1e-3) or (equations.layout.is_linear and self.jacobian.direct):
                return
        raise _Stuck

    def _advance(self, stop: float) -> None:
        """Step to `stop`. The position is `done` steps of ``span / 2**depth``."""
        start, span = self.time, stop - self.time
        least = max(0, int(np.ceil(np.log2(span * self.pace / self.frame_step) - 1e-9)))
        depth = (
            least
            if self.last is None
            else max(least, int(np.log2(span / self.last.size) + 1e-9 - (self.last.error < 0.01)))
        )
        done = 0
        while done < 2**depth:
            self.task.budget.check()
            size = float(f"{span / 2**depth:.15g}")
            step = None if self.guards.forbid(self.time, size) else self._try(size)
            # Rough data has no smooth first moment to resolve; skipping it is safe if it dies out.
            is_first = (
                self.last is None and self.is_dissipative and depth >= least + 18 + 2 * np.log2(self.pace)
            )
            if step is None or not (step.error <= 1 or (is_first and np.isfinite(step.error))):
                halvings = (
                    1 if step is None else int(np.clip(np.log2(np.nan_to_num(step.error, nan=1e9)) / 5, 1, 4))
                )
                depth, done = depth + halvings, done << halvings
                if depth > _DEEPEST or size < 8 * np.spacing(abs(self.time)):
                    raise _Stuck
                continue
            done += 1
            self._accept(step, stop if done == 2**depth else start + span * done / 2**depth)
            if step.error < 0.01 and done % 2 == 0 and depth > least:
                depth, done = depth - 1, done // 2

    def _accept(self, step: _Step, time: float) -> None:
        self.time, self.state, self.last, self.jacobian_is_fresh = time, step.end, step, False
        self.steps += 1
        # Detail that rough data has only at its first moments matters that much less.
        weight = min(1.0, (time - self.restarted) / self.frame_step)
        tails = self.equations.tails(self.state[0][0])
        self.tails = [np.maximum(old, weight * new) for old, new in zip(self.tails, tails, strict=True)]
        size, speed = (self.equations.magnitudes(derivative).max() for derivative in self.state[:2])
        self.history.append((time, speed, all(tail.max() <= 1e-2 * size for tail in tails)))
        if not size < 1e150:
            raise _Stuck

    def _has_blown_up(self) -> bool:
        """The rate of change soared at the very end, and not because the grid had become too coarse."""
        times, speeds, resolved = np.array(self.history).reshape(-1, 3).T
        share = (times - self.restarted) / (self.time - self.restarted)
        before = (share > 0.5) & (share < 0.98)
        return bool(before.any() and resolved[before].all() and speeds[-1] > 1e3 * speeds[before].max())

    def _note_violations(self) -> None:
        for label, misfit in self.equations.violations(self.time, self.state, self.magnitudes).items():
            self.violations[label] = max(misfit, self.violations.get(label, 0.0))

    def _try(self, size: float) -> _Step | None:
        changes = self._newton(size, self._predict(size))
        if changes is None and not (self.jacobian_is_fresh or self.jacobian_is_constant):
            self._refresh(self.time, self.state)
            changes = self._newton(size, None)
        if changes is None:
            return None
        stages = self._stages(size, changes)
        magnitudes = np.maximum(self.magnitudes, self.equations.magnitudes(stages[0][-1:]))
        relative = (self.task.aim(magnitudes) / np.maximum(magnitudes, 1e-300)).min()
        if self.guards.object_to(self.time, size, self.state[0], stages, relative):
            return None
        self.magnitudes = magnitudes
        # The stage polynomial misses the equation at the step's start; damp that defect as the step would.
        slopes = [
            _combine(_TO_POLYNOMIAL[:1], stage - start) / size
            for stage, start in zip(stages[:-1], self.state, strict=False)
        ]
        defect = self.equations.residual(
            np.array([self.time + self._nudge(self.time)]), [self.state[0], *slopes]
        )
        damped = self.jacobian.solve(_REAL_EIGENVALUE / size, defect[0], 0.1)
        error = (self.equations.inner_magnitudes(damped) / self.task.aim(magnitudes)).max()
        # The estimate is of order five only, so it may be well above the error that is allowed.
        room = 0.5 * min(relative, 1) ** -0.25 / self.pace**6
        if self.pace > 1 and not self.is_dissipative:  # a fast wave that is damped away errs by its full size
            room = min(room, 0.1 / (self.pace / 2) ** 6)
        room = max(room, 3e-13 / relative)
        return _Step(size, changes, [stage[-1:] for stage in stages], error / room)

    def _stages(self, size: float, changes: Array) -> list[Array]:
        stages = [self.state[0] + changes]
        for start in self.state[1:]:
            stages.append(_combine(_DIFFERENTIATE / size, changes))
            changes = stages[-1] - start
        return stages

    def _predict(self, size: float) -> Array | None:
        if self.last is None or self.equations.layout.is_linear:
            return None
        ahead = (1 + _NODES[:, None] * size / self.last.size) ** _POWERS - 1
        return _combine(ahead @ _TO_POLYNOMIAL, self.last.changes)

    def _newton(self, size: float, guess: Array | None) -> Array | None:
        equations, is_real = self.equations, self.task.system.dtype is float
        changes: Array = (
            np.zeros((STAGES, *equations.shape), self.task.system.dtype) if guess is None else guess
        )
        times = self.time + size * _NODES
        times[-1] -= min(self._nudge(times[-1]), size / 100)
        # An old Jacobian limits the rate of convergence anyway, so it is not worth inverting closely.
        previous, accuracy = np.inf, 1e-3 if self.jacobian_is_constant else 3e-2
        for iteration in range(10):
            residual = _combine(_TO_MODES, equations.residual(times, self._stages(size, changes)))
            update = np.zeros((STAGES, *equations.shape), complex)
            for mode, eigenvalue in enumerate(_EIGENVALUES):
                if is_real and eigenvalue.imag == 0:
                    update[mode] = self.jacobian.solve(_REAL_EIGENVALUE / size, residual[mode].real, accuracy)
                elif eigenvalue.imag >= 0 or not is_real:  # for real equations, the conjugate mode mirrors it
                    update[mode] = (1 + is_real) * self.jacobian.solve(
                        eigenvalue / size, residual[mode], accuracy
                    )
            update = _combine(_FROM_MODES, update)
            changes = changes - (update.real if is_real else update)
            if self.jacobian_is_constant and self.jacobian.direct:
                return np.asarray(changes) if np.isfinite(changes).all() else None
            # Against the present size, not the largest: a field that has dwindled may grow back.
            present = equations.magnitudes(self.state[0] + changes)
            correction = equations.magnitudes(update.real if is_real else update)
            current = (correction / self.task.aim(present)).max()
            rate = current / previous
            # A small correction from an old Jacobian proves nothing until the next shows its rate.
            is_trusted = self.jacobian_is_constant or current < 1e-9
            left = current * (rate / (1 - rate) if 0 < rate < 0.7 else 1 if is_trusted else np.inf)
            if left < 1e-3 / self.pace**2:
                if iteration > 3 and not self.jacobian_is_fresh:
                    self._refresh(self.time, self.state)
                return np.asarray(changes)
            if not rate < 0.7:
                is_rounding = (correction < 0.05 * self.task.aim(np.maximum(present, self.magnitudes))).all()
                return (
                    changes if is_rounding and (self.jacobian_is_fresh or self.jacobian_is_constant) else None
                )
            previous = current
        return None

    def _refresh(self, time: float, state: list[Array]) -> None:
        if not self.jacobian_is_constant:
            self.jacobian = Jacobian(self.equations, time, state, self.task.budget, self.jacobian.direct)
        self.jacobian_is_fresh = True

    def _nudge(self, time: float) -> float:
        """How far to stay from a moment at which the data may jump or be infinite."""
        return 1e-13 * max(abs(time), self.frame_step) if self.task.features["t"].singular else 0.0
