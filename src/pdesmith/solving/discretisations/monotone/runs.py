"""One run of the scheme: steady, by Newton's method, pseudo-time or a homotopy, or in time, by BDF2."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pdesmith.numerics import Array
from pdesmith.numerics.least_squares import gauss_newton
from pdesmith.numerics.newton import continuation
from pdesmith.numerics.stepping import AdaptiveSteps, Step, Stuck, march
from pdesmith.solving.discretisations.grids.axis import per_field
from pdesmith.solving.discretisations.grids.runs import GridRun
from pdesmith.solving.discretisations.monotone.formulas import RAMP
from pdesmith.solving.discretisations.monotone.scheme import Past, VolumeScheme
from pdesmith.solving.stability import growing, wave_rates
from pdesmith.solving.stops import Breakdown, Reason, Unsuitable
from pdesmith.solving.system import Jet
from pdesmith.solving.task import Task

_FEWEST_STEPS = 48


@dataclass(frozen=True)
class Landmarks:
    """The values of one field that an iteration must not jump."""

    kinks: Array
    """It stops just past one, to take up the slope there."""
    poles: Array
    """It never reaches one."""


class MonotoneRun:
    def __init__(
        self, task: Task, scheme: VolumeScheme, landmarks: Sequence[Landmarks], is_linear: bool
    ) -> None:
        self.task, self.scheme, self.landmarks, self.is_linear = task, scheme, landmarks, is_linear
        self.initial = task.system.initial_state([scheme.axis.nodes])[0]
        if scheme.is_periodic:
            self.initial[:, -1] = self.initial[:, 0]
        self.magnitudes = per_field(self.initial, 1)

    def steady(self, previous: GridRun | None) -> GridRun:
        guesses = [previous.on([self.scheme.axis.nodes])[0]] if previous else []
        roots = (self._root(0.0, guess, None, 300) for guess in (*guesses, self.initial))
        state = next((root for root in roots if root is not None), None)
        if state is None and (state := self._relaxed(self.initial)) is None:
            state = self._continued(self.initial)
        if state is None:
            return self._finished([], Breakdown(Reason.ILL_CONDITIONED if self.is_linear else Reason.NO_ROOT))
        scales = self._scales(state)
        if not (per_field(self.scheme.response(state, self._steps(state), scales), 1) < 1e4 * scales).all():
            raise Unsuitable("the problem is too near to a singular one")
        return self._finished([state])

    def in_time(self, substeps: int) -> GridRun:
        """Steps grow with the time since the start or the last jump, as diffusion slows."""
        task, times, moments = self.task, self.task.times, self.task.features["t"]
        assert times is not None
        span, count = task.system.duration, _FEWEST_STEPS * substeps
        self._instant = 1e-11 * max(span, *abs(times[[0, -1]]))
        jumps = np.add.outer(moments.breaks, [-self._instant, self._instant])
        starts = np.array([times[0], *jumps[:, 1]])

        def limit(last: Step) -> float:
            age = last.time - starts[starts <= last.time].max()
            distance = abs(moments.places - last.time) / 4
            longest = min(task.longest_gap, np.maximum(moments.widths, distance).min(initial=np.inf))
            longest = min(longest, 0.5 / (self._growth(last) + 1e-300)) / substeps
            graded = span * (2.5 * (age / span) ** 0.6 / count + count**-2.5)
            return float(min(longest, graded, 2 * last.size if self._has_history(last) else np.inf))

        start: Array | None = self.initial
        if min(task.system.rates) == 0:  # a field without a time derivative follows from the others
            start = self._root(times[0], self.initial, Past(times[0], self.initial, 1 / self._instant), 300)
        if start is None:
            return self._finished([], Breakdown(Reason.STUCK, time=times[0]))
        stops = np.union1d(times[1:], jumps).tolist()
        steps = march(self._step, AdaptiveSteps(2, limit), Step(float(times[0]), start), stops)
        frames, taken = [start], 0
        try:
            for step, is_frame in task.framed(steps):
                taken += 1
                frames += [step.state] if is_frame else []
                if step.size < self._instant / 2 or taken > 1000 * (count + len(times) * substeps):
                    raise Stuck(step.time)
        except Stuck as stuck:
            return self._finished(frames, Breakdown(Reason.STUCK, time=stuck.time), taken)
        return self._finished(frames, steps=taken)

    def _finished(self, frames: list[Array], failure: Breakdown | None = None, steps: int = 0) -> GridRun:
        values = np.array(frames).reshape(-1, *self.initial.shape)
        magnitudes = per_field(values, 1) if frames else self.magnitudes
        return GridRun(
            grid=(self.scheme.axis,), frames=values, magnitudes=magnitudes, steps=steps, failure=failure
        )

    def _has_history(self, last: Step) -> bool:
        """A step across a jump says nothing of the next."""
        return last.size > 3 * self._instant

    def _step(self, last: Step, size: float) -> Step | None:
        past, guess = Past(last.time, last.state, 1 / size), last.state
        if self._has_history(last):
            (before, stored), ratio = last.stages, size / last.size
            weight = (1 + 2 * ratio) / (1 + ratio) / size
            past = Past(last.time, last.state, weight, -(ratio**2) / (1 + ratio) / size * stored)
            guess = self._limited(guess, guess + ratio * (guess - before), self._steps(guess))
        if (state := self._root(last.time + size, guess, past, 40)) is None:
            return None
        self.magnitudes = np.maximum(self.magnitudes, per_field(state, 1))
        return Step(
            last.time + size,
            state,
            size,
            stages=(last.state, self.scheme.stored(last.time + size, state, past)),
        )

    def _growth(self, last: Step) -> float:
        """The fastest rate at which the sources amplify. A longer implicit step would damp that growth."""
        system = self.task.system
        if not any(map(system.jets, self.scheme.formulas.sources)):
            return 0.0
        storage, sources = self.scheme.reaction_slopes(last.time, last.state, self._steps(last.state))
        picks = slice(None, None, 1 if len(storage) == 1 else 1 + storage.shape[-1] // 50)
        slopes = [
            {
                Jet(field, rate, (0,)): part[index, field, picks]
                for field, rates in enumerate(system.rates)
                for rate, part in enumerate((sources, storage)[: 1 + rates])
            }
            for index in range(len(storage))
        ]
        rates = growing(wave_rates(system, slopes, np.zeros((1, 1))))
        return float(abs(rates[rates.real * system.duration > 1]).max(initial=0))

    def _relaxed(self, state: Array) -> Array | None:
        """Ever longer steps in pseudo-time, from a hundredth of the time to diffuse across one cell."""
        damping = 100 * (self.task.system.lengths[0] / self.scheme.axis.lengths.mean()) ** 2
        while damping > 1e-3:
            self.task.budget.check()
            steps = self._steps(state)
            moved = state - self.scheme.correction(0.0, state, None, steps, damping)
            if not np.isfinite(moved).all():
                return None
            state, damping = self._limited(state, moved, steps), damping / 1.2
        return self._root(0.0, state, None, 300)

    def _continued(self, start: Array) -> Array | None:
        """The root of R(u) = (1 - s) R(start) moves from `start` to the one sought, as s goes to 1."""
        misfit = self.scheme.residual(start, self._steps(start))

        def solve(share: float, guess: Array) -> Array | None:
            self.scheme.offset = (1 - share) * misfit
            return self._root(0.0, guess, None, 30)

        return continuation(solve, start, stride=0.25, least_stride=1e-3)

    def _root(self, time: float, guess: Array, past: Past | None, iterations: int) -> Array | None:
        """Full Newton steps, each value held back at its landmarks. A front gains about one cell in each, so
        no test of progress applies."""
        is_met, last, has_kinks = False, 0.0, any(len(marks.kinks) for marks in self.landmarks)

        def trials(state: Array) -> Iterator[Array]:
            nonlocal is_met, last
            self.task.budget.check()
            steps = self._steps(state)
            correction = self.scheme.correction(time, state, past, steps)
            size = float((abs(correction).max(axis=1) / self.scheme.floors).max())
            if np.isfinite(size):
                # Beside a root, only a correction under the floor shows that a value is not just stuck.
                is_met = size < 1 or bool(past and (self.is_linear or (size**2 < last and not has_kinks)))
                last = size
                moved = (
                    state - correction if self.is_linear else self._limited(state, state - correction, steps)
                )
                # On a ramp a small correction may stand for much heat, which must not be cut off at its end.
                if is_met and any(self.scheme.formulas.ramps):
                    is_met = bool(
                        (abs(moved - state + correction).max(axis=1) < self.scheme.floors / 50).all()
                    )
                yield moved

        state, _ = gauss_newton(guess, trials, iterations, is_settled=lambda *_: is_met)
        return state if is_met else None

    def _scales(self, state: Array) -> Array:
        sizes = np.maximum(self.magnitudes, abs(state).max(axis=1))
        sizes = np.maximum(sizes, 1e-3 * self.task.driven(sizes))
        return np.where(sizes > 0, sizes, 1.0)

    def _steps(self, state: Array) -> Array:
        """For the differences of the Jacobian, well under the floors, which this sets.

        Newton's method ends at the floors. They fall with the grid, so comparing grids measures their effect.
        """
        self.scheme.floors = max(1e-4 / 4**self.scheme.axis.level, 1e-9) * self._scales(state)
        return np.asarray(1e-8 * abs(state) + self.scheme.floors[:, None] / 100)

    def _limited(self, state: Array, moved: Array, steps: Array) -> Array:
        reach = np.maximum(self.magnitudes, abs(state).max(axis=1))[:, None]
        reach = np.where(reach > 0, reach / 2, np.inf)
        moved, nudges = moved.clip(state - reach, state + reach), 2 * steps
        for field, (old, new, nudge, marks) in enumerate(
            zip(state, moved, nudges, self.landmarks, strict=True)
        ):
            width = RAMP * self.scheme.floors[field]
            for kink in [
                *marks.kinks,
                *[place + side * width for place, side in self.scheme.formulas.ramps[field]],
            ]:
                past = kink + np.sign(new - old) * nudge
                np.copyto(new, past, where=((old - kink) * (new - kink) < 0) & (abs(new - kink) > nudge))
            for pole in marks.poles:
                np.copyto(new, pole + (old - pole) / 10, where=(new - pole) / (old - pole) < 0.1)
        return moved
