"""Solve, estimate, mark and refine: in order where the solution is smooth, and in size where it is not."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import ngsolve as ng
import numpy as np
import psutil

from pdesmith.runs import emit
from pdesmith.solving.elements.discretisation import Discretisation
from pdesmith.solving.elements.estimates import SMOOTH, Estimate, estimate, plate_doubt, time_error
from pdesmith.solving.elements.linear import Breakdown, is_iterative
from pdesmith.solving.elements.mesh import Mesh
from pdesmith.solving.elements.model import Model
from pdesmith.solving.elements.runs import Run
from pdesmith.solving.elements.sides import described
from pdesmith.solving.elements.steady import solve_steady
from pdesmith.solving.elements.stepping import History, Stepper, subdivided, time_grid
from pdesmith.solving.refinement import Diagnosis, Experiment
from pdesmith.solving.request import Array, OutOfBudget, Unsuitable
from pdesmith.solving.stability import dispersion

NAME = "elements"
ORDERS = {2: (2, 4, 6, 8, 10, 12), 3: (2, 3, 4, 5, 6, 7, 8, 9, 10)}
SMALLEST = 1e-10
"""No element is split below this share of the domain's size."""
_FASTEST_PACE = 2**12


class Adaptation:
    def __init__(self, model: Model) -> None:
        self.model, self.mesh = model, model.first_mesh
        self.orders, self.rung = ORDERS[self.mesh.dimension], 2
        """The solution has the order at `rung`, and is compared with the two below it."""
        self.pace = 1
        self.experiments: list[Experiment] = []
        self.run: Run | None = None
        """The best so far, with its `estimate` in space and its `errors` in all, once they are known."""
        self.estimate: Estimate | None = None
        self.errors: Array | None = None
        self._runs: dict[int, Run] = {}
        self._least_excess = np.inf
        self.in_time = np.zeros(len(model.problem.fields)) if model.times is None else None
        self._grid = None if model.times is None else time_grid(model)

    def converge(self) -> None:
        """Returns only if `run` meets the tolerance."""
        self.begin()
        while True:
            found = self.assess()
            is_met = found.excess <= 0.7  # the rest is for the error in time
            if (
                self._grid is not None
                and (is_met or self._is_time_overdue())
                and not self.steps_suffice(found)
            ):
                continue
            if is_met:
                return
            self.improve(found)

    def begin(self) -> None:
        """Refine the first mesh until it sees the data, and every wave that could grow."""
        waves = dispersion(self.model.system)
        if waves.ill_posed:
            raise Diagnosis(waves.ill_posed)
        self.use(self.model.sight.resolved(self.mesh, self.model.budget))
        while (
            waves.unstable_up_to is not None
            and (coarse := self.mesh.sizes * waves.unstable_up_to.max() > 8).any()
        ):
            self._discretised(self.orders[0])  # stops at the budget
            self.use(self.mesh.refined(coarse))

    def use(self, mesh: Mesh) -> None:
        self.mesh, self._runs = mesh, {}

    def raise_order(self) -> bool:
        """Whether there was a higher one."""
        if self.rung + 1 == len(self.orders):
            return False
        self.rung, self._runs = self.rung + 1, dict(self._runs)
        return True

    def assess(self) -> Estimate:
        """Solve on the present mesh, or on a finer one or with shorter steps if that breaks down."""
        failures = 0
        while True:
            try:
                found = estimate(
                    *[self._solved(order) for order in self.orders[self.rung - 2 : self.rung + 1]]
                )
            except Diagnosis:
                self.estimate = self.errors = None
                raise
            except Breakdown as breakdown:
                if (failures := failures + 1) > (2 if self._grid is None else 4):
                    raise Unsuitable(str(breakdown)) from None
                if self._grid is not None and failures % 3:
                    self.pace, self._runs = 3 * self.pace, {}
                else:
                    self.use(self.mesh.refined(self.mesh.sizes > self.mesh.sizes.max() / 3))
            else:
                self.experiments[-1].space_error = float(found.by_field.max())
                self._offer(found)
                return found

    def improve(self, found: Estimate) -> None:
        mesh, magnitudes = self.mesh, found.run.magnitudes
        is_rounding = found.by_field <= 1e-12 * (magnitudes + self.model.driven(magnitudes))
        if is_rounding[found.by_field > 0.7 * found.allowed].all():
            raise Unsuitable("rounding errors are larger than the tolerance")
        marked = marks(found)
        rough = marked & (found.decay > SMOOTH)
        is_smooth = found.by_element[rough].sum() < 0.2 * found.by_element[marked].sum()
        # An error that is rough nearly everywhere is a wave not yet resolved, rather than a singularity.
        is_widespread = mesh.shares[marked].sum() > 0.4 and self.rung < 4 and not _is_cornered(mesh, found)
        if (is_smooth or is_widespread) and self.raise_order():
            return
        if mesh.sizes[found.by_element.argmax()] < SMALLEST * mesh.diameter:
            raise Unsuitable(self._stall(found))
        self.use(_graded(mesh, found, marked & (mesh.sizes >= SMALLEST * mesh.diameter), rough))

    def _stall(self, found: Estimate) -> str:
        worst = found.by_element.argmax()
        place = described(
            self.model.problem.axes,
            self.mesh.vertices[self.mesh.cells[worst, 0]].round(8 - int(np.log10(self.mesh.diameter))),
        )
        if plate_doubt(found.run)[worst] > 1:
            return (
                f"at the re-entrant corner {place} the solution has infinite bending energy. It solves "
                "the two equations for the field and its Laplacian, but is not the plate's deflection"
            )
        return (
            f"smaller elements do not lower the error at {place}. If the solution jumps or is unbounded "
            "there, bound the mean with --norm l2 or --norm l1"
        )

    def _is_time_overdue(self) -> bool:
        """So that a solve that is cut short has an estimate, time is checked once in a long one."""
        return self.in_time is None and self.model.budget.seconds > self.model.request.max_seconds / 10

    def steps_suffice(self, found: Estimate) -> bool:
        """Measure the error in time, and shorten the steps if it is too large."""
        run = self._solved(self.orders[self.rung - 1])
        try:
            self.in_time = time_error(run, self._marched(run.discrete, 2 * self.pace))
        except Breakdown as breakdown:
            raise Unsuitable(str(breakdown)) from None
        self.experiments[-1].time_error = float(self.in_time.max())
        excess = float((self.in_time / found.allowed).max())
        if suffice := excess <= max(0.28, found.excess / 3):
            self._least_excess = np.inf
        else:
            self.pace, self._runs = int(np.ceil(self.pace * np.clip((excess / 0.15) ** 0.25, 1.5, 8))), {}
        self._offer(found)
        if self.pace > _FASTEST_PACE:
            raise Unsuitable("shorter time steps no longer help")
        return suffice

    def _offer(self, found: Estimate) -> None:
        """Keep the run if it is the best so far, or later and not much worse: estimates are rough."""
        if found.excess <= max(1, 30 * self._least_excess):
            self.run, self.estimate = found.run, found
            self._least_excess = min(found.excess, self._least_excess)
            self.errors = None if self.in_time is None else found.by_field + self.in_time

    def _solved(self, order: int) -> Run:
        if order not in self._runs:
            if self._grid is None:
                self._runs[order] = self._steady(order)
            else:
                self._runs[order] = self._marched(self._discretised(order), self.pace)
            if self.estimate is None:
                self.run = self._runs[order]
        return self._runs[order]

    def _steady(self, order: int) -> Run:
        """Newton's method climbs from the lowest order, where its many first steps are cheap."""
        is_climbing = not self.model.is_linear and order > self.orders[0]
        lower = self._solved(max(self._runs, default=self.orders[0])) if is_climbing else None
        discrete = self._discretised(order)
        with self._recorded(discrete, 0):
            return Run(discrete, [solve_steady(discrete, lower.raised(discrete) if lower else None)])

    def _discretised(self, order: int) -> Discretisation:
        discrete = Discretisation(self.model, self.mesh, order)
        self.model.budget.check()
        self.model.budget.reserve(_bytes_needed(discrete))
        if self.experiments and self.mesh.dimension == 3 and not is_iterative(discrete):
            last, limit = (
                self.experiments[-1],
                self.model.request.max_seconds,
            )  # a factorisation cannot be stopped
            if (
                self.model.budget.seconds + last.seconds * (discrete.space.ndof / last.unknowns[0]) ** 1.5
                > limit
            ):
                raise OutOfBudget(f"going on needs more than the {limit:g} s of --max-seconds")
        return discrete

    def _marched(self, discrete: Discretisation, pace: int) -> Run:
        assert self._grid is not None
        grid, history = subdivided(self._grid, pace), History()
        discrete.mesh.curve(discrete.order)
        try:
            with self._recorded(discrete, len(grid) - 1):
                Stepper(discrete).run(grid, history)
        finally:
            if len(history.frames) > (len(self.run.frames) if self.run else 0):
                self.run = Run(discrete, history.frames)
        return Run(discrete, history.frames, history.opening)

    @contextmanager
    def _recorded(self, discrete: Discretisation, steps: int) -> Iterator[None]:
        unknowns, began = discrete.space.ndof, self.model.budget.seconds
        note = f"{len(self.mesh.cells)} elements of order {discrete.order}"
        emit("progress", f"Solving on {note}, {unknowns} unknowns")
        self.experiments.append(experiment := Experiment(NAME, [unknowns], steps, 0, note=note))
        try:
            with threads_for(discrete):
                yield
        except Breakdown as breakdown:
            experiment.note += f": {breakdown}"
            raise
        finally:
            experiment.seconds = self.model.budget.seconds - began
        emit("experiment", **vars(experiment))


@contextmanager
def threads_for(discrete: Discretisation) -> Iterator[None]:
    """A large problem gets the idle cores. NGSolve's threads wait by spinning, which on a busy machine
    makes them many times slower than one alone."""
    idle = 0.0
    if discrete.space.ndof > 100_000:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        idle = min(cores, sum(1 - load / 100 for load in psutil.cpu_percent(0.2, percpu=True)))
    if (threads := round(idle)) < 2:
        yield
    else:
        ng.SetNumThreads(threads)
        with ng.TaskManager():
            yield


def marks(found: Estimate) -> Array:
    """The built-in marking rule: the elements near the worst, or in a mean norm, those that hold the bulk."""
    parts = found.by_element
    if found.run.discrete.model.request.norm == "max":
        return np.asarray(parts >= min(max(0.5, parts.max() / 12), parts.max()))
    ranked = np.sort(parts)[::-1]
    return np.asarray(parts >= ranked[np.searchsorted(ranked.cumsum(), 0.8 * ranked.sum())])


def _is_cornered(mesh: Mesh, found: Estimate) -> bool:
    """Whether most of the error lies in the elements around one corner."""
    around = np.bincount(mesh.cells.ravel(), found.by_element.repeat(mesh.dimension + 1))
    return bool(around[mesh.corners].max(initial=0) > 0.8 * found.by_element.sum())


def _graded(mesh: Mesh, found: Estimate, marked: Array, rough: Array) -> Mesh:
    """Halve the marked elements, and several times more those at a corner that looks singular."""
    corners = np.intersect1d(
        mesh.corners, mesh.cells[rough & (found.by_element > found.by_element.max() / 4)]
    )
    if (elsewhere := marked & ~np.isin(mesh.cells, corners).any(axis=1)).any():
        mesh = mesh.refined(elsewhere)
    halvings = 1 + int(np.clip(1.5 * np.log2(found.excess), 0, 7 if mesh.dimension == 2 else 1))
    for _ in range(halvings * mesh.dimension):  # single cuts spread least to the neighbours
        around = np.isin(mesh.cells, corners).any(axis=1) & (mesh.sizes >= SMALLEST * mesh.diameter)
        mesh = mesh.refined(around, once=True) if around.any() else mesh
    return mesh


def _bytes_needed(discrete: Discretisation) -> float:
    """Roughly: the matrix, its factors, and the frames."""
    unknowns, times = discrete.space.ndof, discrete.model.times
    per_element = discrete.space.GetFE(ng.ElementId(ng.VOL, 0)).ndof
    size = 30.0 * len(discrete.mesh.cells) * per_element**2
    if not is_iterative(discrete):
        size += 1500 * unknowns if discrete.mesh.dimension == 2 else 300 * unknowns ** (4 / 3)
    return float(size if times is None else 3 * size + 32 * unknowns * len(times))
