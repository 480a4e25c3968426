"""Refine one method, in space or in time as the larger error demands, until it meets the tolerance."""

from dataclasses import dataclass, field

import numpy as np

from pdesmith.runs import emit
from pdesmith.solving.approximation import Approximation, Grid, Method, Task
from pdesmith.solving.comparison import trouble
from pdesmith.solving.estimates import ROUNDING, SpaceEstimate, TimeEstimate
from pdesmith.solving.request import Array, Unsuitable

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
    least_excess: float = np.inf
    """The lowest ratio so far of an estimate to the error allowed."""
    compared_with: Approximation | None = None
    experiments: list[Experiment] = field(default_factory=list)


class Diagnosis(Exception):
    """The problem itself has no solution to find, so no other method need be tried."""


class Refinement:
    def __init__(self, task: Task, method: Method, outcome: Outcome) -> None:
        self.task, self.method, self.outcome = task, method, outcome
        self.space, self.time = SpaceEstimate(task), TimeEstimate(task)
        self.pace = 1.0
        self._responses: list[float] = []
        self.in_time: Array | None = np.zeros(len(task.system.fields)) if task.times is None else None
        self._timed: tuple[Approximation, Array, Approximation] | None = None

    def converge(self) -> Approximation:
        """A run that meets the tolerance. Raises `Unsuitable`, `Diagnosis` or `OutOfBudget` otherwise."""
        task = self.task
        coarse = self._run_to_the_end(self.method.first_grid(), None)
        while True:
            (grid, is_finer_everywhere), pace = self.method.next_grid(coarse), self.pace
            fine = self._run_to_the_end(grid, coarse)
            if self.pace != pace or fine.grid is not grid:  # it failed at first, so the two do not compare
                coarse = fine
                continue
            in_space = self.space.errors(fine, coarse)
            self.outcome.experiments[-1].space_error = float(in_space.max())
            # A response that keeps growing is a resonance that finer grids are homing in on.
            change = fine.response / coarse.response
            is_proof = is_finer_everywhere and (abs(change - 1) < 0.01 if fine.response > 1e8 else change < 2)
            space = self._excess(in_space, fine)
            may_end = is_proof and space <= 1
            if task.times is not None and (
                may_end or self._is_resolved(coarse) or self._is_time_overdue(fine)
            ):
                self._measure_time(coarse)
            excess = self._offer(fine, coarse, None if self.in_time is None else in_space + self.in_time)
            if may_end and excess <= 1:
                return fine
            is_timed = self._timed is not None and self._timed[0] is coarse
            if is_timed and self._is_gross(self.in_time, coarse):
                coarse = self._quicken(coarse, goal=self._excess(coarse.magnitudes / 10, coarse), most=4)
            elif is_timed and excess > 2 * space:
                coarse = self._quicken(coarse, goal=max(0.5, 1 - space, space), most=64)
            else:
                self._check_progress(fine, coarse)
                coarse = fine

    def _measure_time(self, run: Approximation) -> tuple[Array, Approximation]:
        """The error in time, and the run at half the step that showed it."""
        if self._timed is None or self._timed[0] is not run:
            halved = self._run_to_the_end(run.grid, run, faster=2)
            self._timed = run, self.time.errors(run, halved, self.pace), halved
            self.outcome.experiments[-1].time_error = float(self._timed[1].max())
        _, self.in_time, halved = self._timed
        return self.in_time, halved

    def _quicken(self, run: Approximation, goal: float, most: float) -> Approximation:
        """The same grid with steps short enough for the error in time to be `goal` of that allowed."""
        self.space.retract()
        while True:
            errors, halved = self._measure_time(run)
            factor = float(
                np.clip((self._excess(errors, run) / (0.4 * goal)) ** (1 / self.method.time_order), 2, most)
            )
            self.pace = float(np.ceil(self.pace * factor))
            if self.pace > _FASTEST_PACE or (errors <= 1e3 * ROUNDING * run.magnitudes).all():
                raise Unsuitable("shorter time steps no longer help")
            run = halved if factor == 2 else self._run_to_the_end(run.grid, run)
            if self._excess(self._measure_time(run)[0], run) <= goal:
                return run

    def _is_time_overdue(self, run: Approximation) -> bool:
        """Time is always checked before a claim. So that a solve that is cut short has an estimate, it is
        checked once in a long one; and also when several grids disagree grossly, which long steps can cause.
        """
        is_long = self.task.budget.seconds > self.task.request.max_seconds / 20
        is_lost = len(self.space.gaps) > 1 and self._is_gross(self.space.gaps[-1], run)
        return self.in_time is None and (is_long or is_lost)

    def _is_gross(self, errors: Array | None, run: Approximation) -> bool:
        return errors is not None and self._excess(errors, run) > max(
            1, self._excess(run.magnitudes / 5, run)
        )

    def _is_singular(self, run: Approximation) -> bool:
        """A huge response is a real one if grids agree on it, and else is rounding error or a resonance."""
        self._responses.append(run.response)
        last = np.array(self._responses[-3:])
        is_erratic = len(last) == 3 and (last > _SINGULAR).all() and (abs(np.diff(np.log(last))) > 0.01).all()
        return bool(is_erratic or run.response == np.inf or (run.response > _SINGULAR and run.failure))

    def _is_resolved(self, run: Approximation) -> bool:
        return bool(run.tails) and all(excess.max() < 0.1 for excess in run.excess(self.task))

    def _excess(self, errors: Array, run: Approximation) -> float:
        return float((errors / self.task.allowed(run.magnitudes)).max())

    def _offer(self, run: Approximation, compared_with: Approximation, errors: Array | None) -> float:
        """Keep the run if it is the best so far, or later and not much worse: estimates are rough."""
        outcome, excess = self.outcome, np.inf if errors is None else self._excess(errors, run)
        if excess <= max(1, 30 * outcome.least_excess):
            outcome.method, outcome.run, outcome.compared_with = self.method, run, compared_with
            outcome.errors, outcome.least_excess = errors, min(excess, outcome.least_excess)
        return excess

    def _check_progress(self, fine: Approximation, coarse: Approximation) -> None:
        history = [self._excess(gap, fine) for gap in self.space.gaps]
        recent, earlier = min(history[-3:]), history[:-3]
        if not earlier or recent < earlier[-1] / 2:
            return
        scales = fine.magnitudes + self.task.system.driven(fine.magnitudes)
        if (self.space.gaps[-1] <= 1e-11 * scales).all():
            raise Unsuitable("rounding errors are larger than the tolerance")
        if len(earlier) > 1 and recent > earlier[-1] / 1.3 and self.task.request.norm == "max":
            found = trouble(self.task, fine, coarse)
            if found and (len(earlier) > 3 or self._excess(found.elsewhere, fine) < 1):
                raise Unsuitable("finer grids do not lower the largest error")

    def _run_to_the_end(self, grid: Grid, previous: Approximation | None, faster: float = 1) -> Approximation:
        """A run that reaches the last frame, with shorter steps or on a finer grid if it must."""
        failed: list[Approximation] = []
        refinements, start = 0, self.task.system.start
        while (run := self._run(grid, previous, faster)).failure:
            failed.append(run)
            blow_ups = [f.blow_up - start for f in failed[-2:] if f.blow_up is not None]
            is_real = len(blow_ups) == 2 and np.ptp(blow_ups) < 3e-3 * blow_ups[-1]
            if is_real and self.task.system.may_blow_up:
                self.outcome.method, self.outcome.run, self.outcome.errors = self.method, run, None
                raise Diagnosis(f"the solution blows up at t = {run.blow_up:.4g}")
            if faster > 1 or refinements > (1 if self.task.times is None else 3) or self.pace > _FASTEST_PACE:
                raise Unsuitable(run.failure)
            # An instability that comes at the same time whatever the step is the grid's, or the problem's.
            onsets = [f.unstable_at - start for f in failed[-3:] if f.unstable_at is not None]
            if onsets and (len(onsets) < 3 or np.ptp(onsets) > 0.05 * max(onsets)):
                self.pace *= 2
            else:
                self.pace *= 2 if run.blow_up is not None else 1  # a real blow-up depends on neither
                grid, refinements = self.method.next_grid(run)[0], refinements + 1
        return run

    def _run(self, grid: Grid, previous: Approximation | None, faster: float) -> Approximation:
        task, outcome, sizes = self.task, self.outcome, [axis.size for axis in grid]
        emit("progress", f"Solving by {self.method.name} on {' × '.join(map(str, sizes))} unknowns")
        frames = 1 if task.times is None else len(task.times)
        values = np.prod(sizes, dtype=float) * len(task.system.fields)
        task.budget.reserve(np.dtype(task.system.dtype).itemsize * values * (3 * frames + 60))
        task.budget.check()
        began = task.budget.seconds
        run = self.method.run(grid, self.pace * faster, previous)
        seconds = task.budget.seconds - began
        outcome.experiments.append(Experiment(self.method.name, sizes, run.steps, seconds, note=run.failure))
        emit("experiment", **vars(outcome.experiments[-1]))
        if outcome.run is None or len(run.unknowns) > len(outcome.run.unknowns):
            outcome.method, outcome.run = self.method, run
        if self._is_singular(run):
            outcome.errors = None
            raise Diagnosis(
                "the problem is singular, or within rounding of it: it has no solution or many. "
                "Give the field's value in place of a flux, or move a coefficient off its resonance"
            )
        return run
