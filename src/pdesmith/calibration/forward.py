"""What a problem predicts for some readings, and how that changes with its parameters.

The solver's controller chooses a grid for the readings. Until the parameters have moved far, every run is
on that grid, so that predictions vary smoothly.
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pdesmith import solving
from pdesmith.calibration.sampling import MODE, Sampler
from pdesmith.data.readings import Readings
from pdesmith.language import Problem
from pdesmith.language.lowering import Lowered
from pdesmith.numerics import Array
from pdesmith.runs import muted
from pdesmith.solving.controller import Best
from pdesmith.solving.discretisations import discretised
from pdesmith.solving.driver import as_plain, solved
from pdesmith.solving.goals import GoalOriented, MeasuredRun
from pdesmith.solving.protocol import STEP_OVERHEAD, Approximation, Discretisation
from pdesmith.solving.request import Budget, Request
from pdesmith.solving.stops import BUDGET, Reason, Stop, Unsuitable
from pdesmith.solving.task import Task

Values = Mapping[str, float]
Posed = tuple[Lowered, Discretisation[Any, Any, Any], Any]
"""A problem at some values, with its discretisation and its grid."""
_TANGENT, _ON_ONE_GRID, _ON_NEW_GRIDS = 1e-6, 2e-3, 1e-2
"""The share by which a parameter is moved to find its effect, in each way of doing that."""


@dataclass(frozen=True)
class Limits:
    max_seconds: float
    deadline: float
    """By the wall clock, which the workers of a cluster share."""
    max_memory: float = Request.max_memory


class CountedBudget(Budget):
    """Parameters far from any fit can make a run endless, so its steps are counted too."""

    def __init__(self, limits: Limits, most: float = np.inf) -> None:
        super().__init__(Request(max_seconds=limits.max_seconds, max_memory=limits.max_memory))
        self.started -= limits.max_seconds - (limits.deadline - time.time())
        self.count, self.most = 0, most

    def check(self) -> None:
        super().check()
        self.count += 1
        if self.count > self.most:
            raise Unsuitable("a solve takes far more steps than those before it")


@dataclass(frozen=True)
class Goal:
    """How closely predictions must be known."""

    rtol: float
    groups: Callable[[Array], list[tuple[Array, float]]]
    """From the predictions to groups of numbers, each with the magnitude to which `rtol` is relative."""


@dataclass(frozen=True)
class FrozenGrid:
    goal: Goal
    lowering: Lowered
    ranges: Mapping[str, tuple[float, float]]
    """Of the domain, or of its bounding box."""
    excess: Array
    """For each group of the goal, the estimated error over that allowed."""
    work: float
    """About the seconds of one run, from its unknowns and steps."""
    checks: int
    """Of the budget, while it was refined."""
    method: str
    request: Request
    grid: Any = None
    """None if each prediction takes a solve of its own."""
    outline: list[Array] | None = None
    substeps: int = 1
    run: Approximation | None = None
    """For Newton's method to start from, on the same branch."""
    caveat: str = ""
    is_low_order: bool = False
    finer: Any = None
    """The grid with which it was compared."""

    def __getstate__(self) -> dict[str, Any]:
        """A mesh stays in its process."""
        return vars(self) | (dict.fromkeys(("grid", "finer", "run")) if self.method == "elements" else {})


@dataclass(frozen=True)
class Response:
    values: Array
    slopes: Array
    """With a column for each parameter."""
    accuracy: float
    """Of the slopes, relative."""
    grid: FrozenGrid
    has_tangents: bool


class Forward:
    """Its methods raise `Stop` if there is no solution, and `InputError` if there is no such problem."""

    is_hasty = False

    def __init__(self, problem: Problem, readings: Readings, limits: Limits) -> None:
        self.sampler, self.readings, self.limits = Sampler(problem, readings), readings, limits
        names = self.sampler.names
        events = {name: text for name, text in problem.document.get("events", {}).items() if name in names}
        outputs = problem.document.get("outputs") if events or names & problem.outputs.keys() else None
        self.problem = problem.replaced(events=events, outputs=outputs, fit=None, exact=None)
        self.sampler.problem = self.problem

    def refined(self, values: Values, goal: Goal, most: float = np.inf) -> tuple[FrozenGrid, Array]:
        """A grid that meets the goal, and the best predictions. `most` bounds the counted work."""
        problem, budget, times = (
            self.problem.with_parameters(values),
            CountedBudget(self.limits, most),
            self.sampler.times,
        )
        request = Request(rtol=goal.rtol, times=times.tolist() or None, max_memory=self.limits.max_memory)
        if self.sampler.needs_whole_solves:
            return self._wholly_solved(problem, goal, request, budget)
        lowering, best = as_plain(problem), Best()

        def groups(
            discretisation: Discretisation[Any, Any, Any], run: Approximation
        ) -> list[tuple[Array, float]]:
            return goal.groups(self.sampler.of_run(lowering, discretisation, run))

        with muted():
            stop = solved(Task(lowering.plain, request, budget, readings=groups), best)[2]
        if stop:
            raise stop
        assert isinstance(best.discretisation, GoalOriented) and isinstance(best.run, MeasuredRun)
        assert best.estimate and best.errors is not None
        used, coarse = best.discretisation.inner, best.estimate.coarse
        # The estimate is at least three gaps, and the coarser run is one gap further off.
        excess = 4 / 3 * best.errors / (goal.rtol * best.run.magnitudes)
        work = used.cost * (STEP_OVERHEAD + np.prod(coarse.counts, dtype=float)) * (coarse.steps + 10)
        frozen = FrozenGrid(
            goal, lowering, used.task.problem.domain, excess, work, budget.count, used.name, used.task.request
        )
        start = coarse.inner if problem.steady else None
        frozen = replace(
            frozen, grid=coarse.grid, outline=used.outline(), substeps=coarse.substeps, run=start
        )
        frozen = replace(frozen, caveat=coarse.inner.caveat, is_low_order=used.steps_follow_grid)
        with np.errstate(all="ignore"):
            return replace(frozen, finer=best.run.grid), self.sampler.of_run(lowering, used, best.run.inner)

    def predicted(self, values: Values, frozen: FrozenGrid) -> tuple[FrozenGrid, Array]:
        """On the grid if it can serve, and else on a new one."""
        if posed := self._posed(values, frozen):
            lowering, discretisation, grid = posed
            with muted():
                run = discretisation.run(grid, frozen.substeps, frozen.run)
            if run.failure:
                raise run.failure
            return frozen, self.sampler.of_run(lowering, discretisation, run)
        return self.refined(values, frozen.goal, self._most(frozen))

    def linearised(
        self,
        values: Values,
        frozen: FrozenGrid,
        room: Mapping[str, tuple[float, float]],
        by_tangents: bool,
        had_tangents: bool = False,
    ) -> Response:
        """`room` has a typical change of each parameter, away from its nearer bound; and how far that is."""
        moved = {name: {**values, name: values[name] + _TANGENT * size} for name, (size, _) in room.items()}
        found = self._tangents(values, frozen, moved) if by_tangents else {}
        if had_tangents and self.is_hasty and not found and self._posed(values, frozen):
            raise Unsuitable("the solution is too sensitive for its linearised equations")
        frozen, base = (frozen, found.pop("")) if found else self.predicted(values, frozen)
        slopes, accuracy = (
            {name: (found[name] - base) / (_TANGENT * room[name][0]) for name in found},
            _TANGENT,
        )
        for name in room.keys() - slopes.keys():
            size, distance = room[name]
            is_kept = frozen.grid is not None and (
                frozen.lowering.plain.nudged(name, values[name] + size) or self._posed(moved[name], frozen)
            )
            share = _ON_ONE_GRID if is_kept else _ON_NEW_GRIDS
            steps = np.array([1, -1 if distance > 2 * share * abs(size) else 2]) * share * size
            near, far = (
                self.predicted({**values, name: values[name] + step}, frozen)[1] - base for step in steps
            )
            slopes[name] = (near / steps[0] * steps[1] - far / steps[1] * steps[0]) / (steps[1] - steps[0])
            accuracy = max(accuracy, share**2 if share == _ON_ONE_GRID else 3 * share**2) + 1e-5
        return Response(base, np.column_stack([slopes[name] for name in room]), accuracy, frozen, bool(found))

    def _tangents(self, values: Values, frozen: FrozenGrid, moved: Mapping[str, Values]) -> dict[str, Array]:
        """The predictions under the key "", and after each move that the linearised equations follow."""
        if not (posed := self._posed(values, frozen)):
            return {}
        lowering, own, grid = posed

        def neighbour(name: str) -> Posed | None:
            plain = lowering.plain.nudged(name, moved[name][name])
            if plain and (near := own.nudged(plain)):
                return replace(lowering, plain=plain), near, grid
            return self._posed(moved[name], frozen) if not plain else None

        others = {name: neighbour(name) for name in moved}
        near = {
            name: one for name, one in others.items() if one and _moments(one[1].task) == _moments(own.task)
        }
        with muted():
            runs = near and own.with_neighbours(
                grid, frozen.substeps, frozen.run, [one[1:] for one in near.values()]
            )
        if runs and runs[0].failure:
            raise runs[0].failure
        pairs = zip([("", posed), *near.items()], runs or [], strict=False)
        return {name: self.sampler.of_run(one[0], one[1], run) for (name, one), run in pairs}

    def _posed(self, values: Values, frozen: FrozenGrid) -> Posed | None:
        if frozen.grid is None or frozen.outline is None:
            return None
        lowering, budget = (
            frozen.lowering.with_parameters(values),
            CountedBudget(self.limits, self._most(frozen) / 3),
        )
        budget.check()
        task = Task(lowering.plain, frozen.request, budget, readings=lambda *_: [])
        try:
            discretisation = discretised(frozen.method, task)
        except Unsuitable:
            return None
        grid = discretisation.adopted(frozen.grid, frozen.outline)
        return None if grid is None else (lowering, discretisation, grid)

    def _most(self, frozen: FrozenGrid) -> float:
        return 4 * frozen.checks + 600 if self.is_hasty else 10 * frozen.checks + 10_000

    def _wholly_solved(
        self, problem: Problem, goal: Goal, request: Request, budget: Budget
    ) -> tuple[FrozenGrid, Array]:
        """Events and eigenvalues."""
        budget.check()
        modes = int(self.readings.places[MODE].max()) if problem.eigenvalue else None
        request = replace(request, rtol=max(goal.rtol / 30, 1e-10), modes=modes, frames=2)
        with muted():
            solution = solving.solve(problem, request, budget)
        if solution._stopped_by:
            is_budget = solution._stopped_by in BUDGET and solution._stopped_by is not Reason.TOO_LARGE
            raise (
                Stop(solution._stopped_by, limit=self.limits.max_seconds)
                if is_budget
                else Unsuitable(solution.message)
            )
        values = self.sampler.of_solution(solution)
        if not np.isfinite(values).all():
            raise Unsuitable("an event does not happen within the range of t")
        pairs = zip(goal.groups(values), goal.groups(values * (1 + (request.rtol or 0))), strict=True)
        excess = np.array([abs(a - b).max() / (goal.rtol * size) for (a, size), (b, _) in pairs])
        work = sum(
            1e-5 * (STEP_OVERHEAD + np.prod(one["unknowns"])) * (one["steps"] + 10)
            for one in solution.experiments
        )
        checks, method = getattr(budget, "count", 0), solution.method or ""
        return FrozenGrid(
            goal, Lowered(problem, {}), problem.domain, excess, work, checks, method, request
        ), values


def _moments(task: Task) -> list[float]:
    """The start, and the jumps in time."""
    return [] if task.times is None else [task.system.start, *task.features["t"].breaks]
