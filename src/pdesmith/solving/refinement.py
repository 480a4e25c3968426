"""Refine one method in space and in time until its error estimate meets the tolerance.

Write u(g, p) for the run on grid g at pace p, and g' for a grid that is finer everywhere. Then

    error of u(g', p)  <=  |u(g', p) - u(g, p)|  +  |u(g, p) - u(g, 2p)|  +  error of u(g, 2p).

The first difference measures the error in space and the second the error in time. The safety factors
on them cover the last term, and grow when successive differences shrink slowly.
"""

from dataclasses import dataclass, field

import numpy as np

from pdesmith.runs import emit
from pdesmith.solving.approximation import Approximation, Grid, Method, Task
from pdesmith.solving.comparison import Trouble, difference, trouble
from pdesmith.solving.request import Array, Unsuitable

_ROUNDING = 2e-15
_SINGULAR = 1e10
_FASTEST_PACE = 2**14


@dataclass
class Experiment:
    """One run. Its errors are the estimates that it led to, for the worst field."""

    method: str
    unknowns: list[int]
    """Along each axis."""
    steps: int
    seconds: float
    space_error: float | None = None
    time_error: float | None = None
    note: str = ""


@dataclass
class Outcome:
    """The best that is known so far."""

    method: Method | None = None
    run: Approximation | None = None
    errors: Array | None = None
    """The estimate for each field; None until both parts of it are measured."""
    excess: float = np.inf
    """The estimate over the error allowed, for the worst field."""
    compared_with: Approximation | None = None
    experiments: list[Experiment] = field(default_factory=list)


class Diagnosis(Exception):
    """The problem itself has no solution to find, so no other method need be tried."""


class Refinement:
    def __init__(self, task: Task, method: Method, outcome: Outcome) -> None:
        self.task, self.method, self.outcome = task, method, outcome
        self.pace = 1.0
        self.gaps: list[Array] = []
        self.history: list[float] = []
        self.time_errors: Array | None = np.zeros(len(task.system.fields)) if task.times is None else None

    def converge(self) -> Approximation:
        """A run that meets the tolerance. Raises `Unsuitable`, `Diagnosis` or `OutOfBudget` otherwise."""
        coarse = self._run_to_the_end(self.method.first_grid(), None)
        while True:
            grid, is_finer_everywhere = self.method.next_grid(coarse)
            pace = self.pace
            fine = self._run_to_the_end(grid, coarse)
            if self.pace != pace or fine.grid is not grid:
                coarse = fine
                continue
            space = self._space_errors(fine, coarse, is_finer_everywhere)
            in_space = self._excess(space, fine)
            if self.task.times is not None and self._is_time_to_check(fine, in_space):
                halved = self._run_to_the_end(coarse.grid, coarse, 2)
                self.time_errors = 2.5 * difference(self.task, coarse, halved)
                self.outcome.experiments[-1].time_error = float(self.time_errors.max())
                if (in_time := self._excess(self.time_errors, fine)) > max(1 - in_space, 0.5):
                    self._offer(fine, coarse, space + self.time_errors)
                    if self._quicken(in_time, in_space, fine):
                        coarse = (
                            halved if self.pace == 2 * pace else self._run_to_the_end(coarse.grid, coarse)
                        )
                        continue
            if self._offer(fine, coarse, None if self.time_errors is None else space + self.time_errors) <= 1:
                return fine
            self._check_progress(fine, coarse, in_space)
            coarse = fine

    def _is_time_to_check(self, fine: Approximation, in_space: float) -> bool:
        """Before any claim of success, and whenever the grid's own detail cannot explain the difference."""
        detail = max((excess.max() for excess in fine.excess(self.task.request)), default=np.inf)
        return self.time_errors is None or in_space <= 1 or detail < 1

    def _quicken(self, in_time: float, in_space: float, fine: Approximation) -> bool:
        """Shorten the steps, unless the error in space is so much larger that it should go first."""
        is_resolved = bool(fine.tails) and max(excess.max() for excess in fine.excess(self.task.request)) < 1
        if in_time < in_space and not is_resolved and in_space > 1:
            return False
        factor = float(np.clip((in_time / 0.4) ** (1 / self.method.time_order), 1.5, 16))
        self.pace = np.ceil(self.pace * (2 if factor < 2.2 else factor))
        if self.pace > _FASTEST_PACE or (self.time_errors <= 1e3 * _ROUNDING * fine.magnitudes).all():
            raise Unsuitable("shorter time steps no longer help")
        self.time_errors = self.time_errors if in_space > 1 and not is_resolved else None
        return True

    def _space_errors(self, fine: Approximation, coarse: Approximation, is_finer_everywhere: bool) -> Array:
        gap = difference(self.task, fine, coarse)
        # If each difference is `ratio` times the last, those still to come add up to ratio/(1 - ratio).
        ratio = np.minimum(gap / np.maximum(self.gaps[-1], 1e-300), 0.95) if self.gaps else 0.95
        errors = np.maximum(3, 2 * ratio / (1 - ratio)) * gap
        if any(self.task.features[axis].rough for axis in self.task.system.axes) or not fine.tails:
            # A jump that the grid does not follow makes convergence erratic: one small difference is luck.
            errors = np.maximum(errors, 1.5 * self.gaps[-1]) if self.gaps and fine.grid else errors
        if self.task.request.norm == "max":
            errors = np.maximum(errors, sum(tail.max(axis=1) for tail in fine.tails))
        errors = errors + _ROUNDING * fine.magnitudes * np.sqrt(1 + fine.steps)
        self.gaps.append(gap)
        self.outcome.experiments[-1].space_error = float(errors.max())
        is_regular = 0.5 < fine.response / coarse.response < 2
        if not (is_finer_everywhere and is_regular):
            errors = np.maximum(errors, 1.01 * self.task.request.allowed(fine.magnitudes))
        return np.asarray(errors)

    def _excess(self, errors: Array, run: Approximation) -> float:
        return float((errors / self.task.request.allowed(run.magnitudes)).max())

    def _offer(self, run: Approximation, compared_with: Approximation, errors: Array | None) -> float:
        """Keep the run if it is the best so far, or nearly so and later."""
        outcome, excess = self.outcome, np.inf if errors is None else self._excess(errors, run)
        if excess <= outcome.excess * (30 if outcome.method is self.method else 1):
            outcome.method, outcome.run, outcome.compared_with = self.method, run, compared_with
            outcome.errors, outcome.excess = errors, excess
        return excess

    def _check_progress(self, fine: Approximation, coarse: Approximation, in_space: float) -> None:
        self.history.append(self._excess(self.gaps[-1], fine))
        recent, earlier = self.history[-3:], self.history[:-3]
        if not earlier or min(recent) < min(earlier[-1:]) / 2:
            return
        if (self.gaps[-1] <= 1e-11 * fine.magnitudes.max()).all():
            raise Unsuitable("rounding errors are larger than the tolerance")
        if len(earlier) > 1 and min(recent) > earlier[-1] / 1.3 and self.task.request.norm == "max":
            found: Trouble | None = trouble(self.task, fine, coarse)
            if found and (len(earlier) > 3 or self._excess(found.elsewhere, fine) < 1):
                raise Unsuitable("finer grids do not lower the largest error")

    def _run_to_the_end(self, grid: Grid, previous: Approximation | None, faster: float = 1) -> Approximation:
        """A run that reaches the last frame, with shorter steps or on a finer grid if it must."""
        failed: list[Approximation] = []
        while (run := self._run(grid, previous, faster)).failure:
            if run.blow_up is not None and failed and (earlier := failed[-1].blow_up) is not None:
                span = run.blow_up - self.task.system.start
                if abs(run.blow_up - earlier) < 3e-3 * span:
                    self.outcome.method, self.outcome.run, self.outcome.errors = self.method, run, None
                    raise Diagnosis(f"the solution blows up at t = {run.blow_up:.4g}")
            failed.append(run)
            if faster > 1 or len(failed) > (8 if run.unstable else 2):
                raise Unsuitable(run.failure)
            if run.unstable:
                self.pace *= 2
            else:
                grid = self.method.next_grid(run)[0]
        return run

    def _run(self, grid: Grid, previous: Approximation | None, faster: float) -> Approximation:
        task, sizes = self.task, [axis.size for axis in grid]
        emit("progress", f"Solving by {self.method.name} on {' × '.join(map(str, sizes))} unknowns")
        frames = 1 if task.times is None else len(task.times)
        values = np.prod(sizes, dtype=float) * len(task.system.fields)
        task.budget.reserve(np.dtype(task.system.dtype).itemsize * values * (3 * frames + 60))
        task.budget.check()
        began = task.budget.seconds
        run = self.method.run(grid, self.pace * faster, previous)
        experiment = Experiment(
            self.method.name, sizes, run.steps, task.budget.seconds - began, note=run.failure
        )
        self.outcome.experiments.append(experiment)
        emit("experiment", **vars(experiment))
        if self.outcome.run is None or len(run.unknowns) > len(self.outcome.run.unknowns):
            self.outcome.method, self.outcome.run = self.method, run
        if run.response > _SINGULAR and (previous is not None or run.failure):
            self.outcome.errors = None
            raise Diagnosis(
                "the problem is singular, or within rounding of it: it has no solution or many. "
                "Fix the field's value on some side, or move a coefficient off its resonance"
            )
        return run
