"""Solve, estimate, mark and refine: in order where the solution is smooth, and in size where it is not."""

import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import ngsolve as ng
import numpy as np
import psutil

from pdesmith.numerics import Array
from pdesmith.runs import emit
from pdesmith.solving.discretisations.elements.dae import ElementDae
from pdesmith.solving.discretisations.elements.estimates import (
    SMOOTH,
    SPACE_SHARE,
    ElementEstimate,
    estimate,
    plate_doubt,
    time_gap,
)
from pdesmith.solving.discretisations.elements.linear import factor_bytes, is_iterative
from pdesmith.solving.discretisations.elements.mesh import Mesh
from pdesmith.solving.discretisations.elements.probe import ElementProbe
from pdesmith.solving.discretisations.elements.runs import ElementRun
from pdesmith.solving.discretisations.elements.sides import described
from pdesmith.solving.discretisations.elements.space import ElementSpace
from pdesmith.solving.discretisations.elements.steady import solve_steady
from pdesmith.solving.discretisations.elements.stepping import states, time_grid
from pdesmith.solving.discretisations.elements.task import ElementTask
from pdesmith.solving.protocol import Discretisation, Probe
from pdesmith.solving.spectrum import blend, eigenpairs
from pdesmith.solving.stops import Reason, Stop, attempt
from pdesmith.solving.task import Task

ORDERS = {2: (2, 4, 6, 8, 10, 12), 3: (2, 3, 4, 5, 6, 7, 8, 9, 10)}
SMALLEST = 1e-10
"""No element is split below this share of the domain's size."""


@dataclass(frozen=True)
class MeshLevel:
    mesh: Mesh
    raises: int = 0
    """How often the order has been raised."""
    failures: int = 0
    """Of runs, since the last estimate."""

    @property
    def orders(self) -> tuple[int, ...]:
        """The solution has the last, and is compared with the two below it."""
        return ORDERS[self.mesh.dimension][self.raises : self.raises + 3]

    def raised(self) -> "MeshLevel | None":
        """If there is a higher order."""
        return (
            MeshLevel(self.mesh, self.raises + 1)
            if self.orders[-1] < ORDERS[self.mesh.dimension][-1]
            else None
        )


class Elements(Discretisation[MeshLevel, ElementRun, ElementEstimate]):
    name = "elements"
    time_order = 4
    cost = 1e-5
    task: ElementTask

    def __init__(self, task: Task) -> None:
        problem = task.problem
        self.task = ElementTask(task)
        self._far_off = ElementTask(task.varied(task.pencil.far_off(problem))) if task.pencil else None
        self.reason = (
            "the domain is no box"
            if not problem.is_box
            else "asked for"
            if task.request.method or task.request.skip_corners
            else f"{problem.constraints[0]} acts as a constraint"
            if problem.constraints
            else "the equations need their weak form"
        )
        self.reason += "".join(f"; {name} is given a mean of zero" for name in self.task.floating)
        self._last_cost: tuple[int, float] | None = None

    def first_resolution(self) -> MeshLevel:
        """The first mesh, refined until it sees the data, and every wave that could grow."""
        task = self.task
        task.require_well_posed()
        mesh = task.data_features.resolved(task.first_mesh, task.budget)
        while (coarse := mesh.sizes * max(task.dispersion.unstable_up_to, default=0) > 8).any():
            self._affordable(mesh, ORDERS[mesh.dimension][0])
            mesh = mesh.refined(coarse)
        return MeshLevel(mesh)

    def run(self, grid: tuple[Mesh, int], substeps: int, previous: ElementRun | None) -> ElementRun:
        task, space, began = self.task, self._affordable(*grid), self.task.budget.seconds
        emit("progress", f"Solving on {space}, {space.ng.ndof} unknowns")
        frames, opening, steps = list[Array](), list[Array](), 0

        found: dict[str, Any] = {}

        def modal() -> None:
            assert task.pencil and self._far_off
            daes = ElementDae(space), ElementDae(ElementSpace(self._far_off, *grid))
            found["eigenvalues"], vectors = eigenpairs(task.pencil, *daes, space.zeros()[None], task.request)
            found["modes"] = ElementRun(space=space, frames=list(map(space.centred, vectors)))
            frames.append(blend(task.system, np.array(found["modes"].frames), found["modes"].on))

        def steady() -> None:
            is_start = previous and previous.space.mesh is space.mesh and not task.is_linear
            frames.append(solve_steady(space, previous.raised(space) if previous and is_start else None))

        def marched() -> None:
            nonlocal steps
            for steps, (state, is_frame) in enumerate(states(space, time_grid(task), substeps)):
                if steps in (1, 2):
                    opening.append(space.centred(state))
                if is_frame:
                    frames.append(space.centred(state))

        with threads_for(space):
            failure = attempt(modal if task.pencil else steady if task.times is None else marched)
        self._last_cost = space.ng.ndof, task.budget.seconds - began
        return ElementRun(space=space, frames=frames, opening=opening, steps=steps, failure=failure, **found)

    def assess(self, resolution: MeshLevel, solve: Callable[[Hashable], ElementRun]) -> ElementEstimate:
        mesh = resolution.mesh
        if self.task.times is None and not self.task.is_linear:
            solve(
                (mesh, ORDERS[mesh.dimension][0])
            )  # Newton's many first steps are cheap at the lowest order
        return estimate(*[solve((mesh, order)) for order in resolution.orders])

    def refined(self, resolution: MeshLevel, estimate: ElementEstimate) -> MeshLevel:
        mesh, magnitudes = resolution.mesh, estimate.run.magnitudes
        is_rounding = estimate.errors <= 1e-12 * (magnitudes + self.task.driven(magnitudes))
        if (
            estimate.excess > SPACE_SHARE
            and is_rounding[estimate.errors > SPACE_SHARE * estimate.allowed].all()
        ):
            raise Stop(Reason.ROUNDING)
        marked, parts = marks(estimate), estimate.by_element
        rough = marked & (estimate.decay > SMOOTH)
        is_smooth = parts[rough].sum() < 0.2 * parts[marked].sum()
        # An error that is rough nearly everywhere is a wave not yet resolved, rather than a singularity.
        is_wave = (
            mesh.shares[marked].sum() > 0.4 and resolution.raises < 2 and not _is_cornered(mesh, estimate)
        )
        if (is_smooth or is_wave) and (higher := resolution.raised()):
            return higher
        if mesh.sizes[worst := parts.argmax()] < SMALLEST * mesh.diameter:
            corner = mesh.vertices[mesh.cells[worst, 0]].round(8 - int(np.log10(mesh.diameter)))
            reason = (
                Reason.PLATE_CORNER if plate_doubt(estimate.run)[worst] > 1 else Reason.ELEMENTS_DO_NOT_HELP
            )
            raise Stop(reason, place=described(self.task.problem.axes, corner))
        marked = marked & (mesh.sizes >= SMALLEST * mesh.diameter)
        return MeshLevel(_graded(mesh, estimate, marked, rough), resolution.raises)

    def recovered(self, resolution: MeshLevel, failed: ElementRun) -> tuple[MeshLevel, int]:
        assert failed.failure is not None
        level, is_steady = replace(resolution, failures=resolution.failures + 1), self.task.times is None
        if level.failures > (2 if is_steady else 4):
            raise failed.failure
        if not is_steady and level.failures % 3:
            return level, 3
        return replace(level, mesh=level.mesh.refined(level.mesh.sizes > level.mesh.sizes.max() / 3)), 1

    def difference(self, run: ElementRun, other: ElementRun) -> Array:
        return time_gap(run, other)

    def probe(self, run: ElementRun) -> Probe:
        return ElementProbe(run)

    def outline(self) -> list[Array]:
        return [self.task.first_mesh.vertices]

    def _affordable(self, mesh: Mesh, order: int) -> ElementSpace:
        if mesh.is_folded:
            place = described(self.task.problem.axes, mesh.centres[mesh.stretches.argmin()])
            raise Stop(Reason.FOLDED, place=place)
        space, budget = ElementSpace(self.task, mesh, order), self.task.budget
        budget.check()
        budget.reserve(_bytes_needed(space))
        if self._last_cost and mesh.dimension == 3 and not is_iterative(space):
            unknowns, seconds = self._last_cost  # a factorisation cannot be stopped once it has begun
            if budget.seconds + seconds * (space.ng.ndof / unknowns) ** 1.5 > budget.request.max_seconds:
                raise Stop(Reason.TOO_SLOW, limit=budget.request.max_seconds)
        return space


@contextmanager
def threads_for(space: ElementSpace) -> Iterator[None]:
    """A large problem gets the idle cores. NGSolve's threads wait by spinning, which on a busy machine
    makes them many times slower than one alone."""
    idle = 0.0
    if space.ng.ndof > 100_000:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        idle = min(cores, sum(1 - load / 100 for load in psutil.cpu_percent(0.2, percpu=True)))
    if (threads := round(idle)) < 2:
        yield
    else:
        ng.SetNumThreads(threads)
        with ng.TaskManager():
            yield


def marks(found: ElementEstimate) -> Array:
    """The built-in marking rule: the elements near the worst, or in a mean norm, those that hold the bulk."""
    parts = found.by_element
    if found.run.space.task.request.norm == "max" and not found.run.space.task.has_goals:
        return np.asarray(parts >= min(max(0.5, parts.max() / 12), parts.max()))
    ranked = np.sort(parts)[::-1]
    return np.asarray(parts >= ranked[np.searchsorted(ranked.cumsum(), 0.8 * ranked.sum())])


def _is_cornered(mesh: Mesh, found: ElementEstimate) -> bool:
    """Whether most of the error lies in the elements around one corner."""
    around = np.bincount(mesh.cells.ravel(), found.by_element.repeat(mesh.dimension + 1))
    return bool(around[mesh.corners].max(initial=0) > 0.8 * found.by_element.sum())


def _graded(mesh: Mesh, found: ElementEstimate, marked: Array, rough: Array) -> Mesh:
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


def _bytes_needed(space: ElementSpace) -> float:
    """Roughly: the matrix, its factors, and the frames."""
    unknowns, times = space.ng.ndof, space.task.times
    per_element = space.ng.GetFE(ng.ElementId(ng.VOL, 0)).ndof
    size = 30.0 * len(space.mesh.cells) * per_element**2
    size += 0 if is_iterative(space) else factor_bytes(space)
    return float(size if times is None else 3 * size + 32 * unknowns * len(times))
