"""One mesh at a time, for someone else to refine. They propose; the estimate judges."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from pdesmith.errors import InputError
from pdesmith.language import Problem
from pdesmith.runs import emit
from pdesmith.solving.controller import Best, Controller
from pdesmith.solving.discretisations.elements.adaptivity import SMALLEST, Elements, MeshLevel
from pdesmith.solving.discretisations.elements.estimates import SMOOTH, SPACE_SHARE, ElementEstimate
from pdesmith.solving.discretisations.elements.mesh import Mesh
from pdesmith.solving.request import Budget, Request
from pdesmith.solving.stops import Unsuitable, attempt
from pdesmith.solving.task import Task

MAX_ELEMENTS = 200_000
REGIONS_LISTED = 6
Ball = tuple[Sequence[float], float, int]
"""A centre, a radius, and how often to halve the elements that reach into it."""


class MeshStudy:
    """A solve on one mesh. It never changes: a refinement is a new study."""

    def __init__(self, task: Task, prepare: Callable[[], Controller]) -> None:
        task.budget = Budget(task.request)

        def work() -> None:
            self._controller = controller = prepare()
            while True:
                self.estimate = found = cast(ElementEstimate, controller.assess())
                goal = max(1 - SPACE_SHARE, found.excess / 3)
                if task.times is None or controller.measure_time(found.coarse) <= goal:
                    return
                controller.shorten_steps(found.coarse, goal)

        if stop := attempt(work):
            raise InputError(str(stop))
        self.axes, self._seconds = task.problem.axes, task.budget.seconds

    @classmethod
    def first(cls, problem: Problem, tol: float) -> MeshStudy:
        elements = elements_for(problem, Request(tol=tol))
        return cls(elements.task, lambda: Controller(elements, Best()))

    def refined(self, balls: Sequence[Ball], raise_order: bool) -> MeshStudy:
        """With nothing asked for, the built-in rule decides."""

        def prepare() -> Controller:
            controller = copy.copy(self._controller)
            level = controller.resolution
            if not balls and not raise_order:
                level = controller.discretisation.refined(level, self.estimate)
            if raise_order and not (level := level.raised()):
                raise InputError(f"the order is at its limit of {self.estimate.run.space.order}")
            for ball in balls:
                level = MeshLevel(_split(level.mesh, *ball), level.raises)
            controller.resolution, controller.best = level, Best()
            return controller

        return MeshStudy(self._controller.task, prepare)

    def figures(self) -> dict[str, Any]:
        space = self.estimate.run.space
        return {
            "elements": len(space.mesh.cells),
            "order": space.order,
            "unknowns": space.ng.ndof,
            "max_error": float((self.estimate.errors + self._controller.in_time).max()),
            "runtime": self._seconds,
            "regions": self._regions(),
        }

    def _regions(self) -> list[dict[str, Any]]:
        """Balls about the worst elements, each taken from what the earlier ones leave."""
        mesh, errors = self.estimate.run.space.mesh, self.estimate.view().errors
        left, regions = np.ones(len(errors), bool), list[dict[str, Any]]()
        while left.any() and len(regions) < REGIONS_LISTED:
            worst = np.where(left, errors, -1).argmax()
            distances = np.linalg.norm(mesh.centres - mesh.centres[worst], axis=1)
            near = left & (distances < max(mesh.diameter / 8, mesh.sizes[worst]))
            regions.append(
                {
                    "centre": mesh.centres[worst].tolist(),
                    "radius": float(
                        distances[near & (errors >= errors[worst] / 10)].max() + mesh.sizes[worst]
                    ),
                    "error": float(errors[worst]),
                    "smooth": bool(self.estimate.decay[worst] <= SMOOTH),
                }
            )
            left &= ~near
        return regions


def elements_for(problem: Problem, request: Request) -> Elements:
    try:
        with np.errstate(all="ignore"):
            return Elements(Task(problem, request))
    except Unsuitable as refusal:
        raise InputError(f"finite elements cannot take this problem: {refusal}") from None


def _split(mesh: Mesh, centre: Sequence[float], radius: float, levels: int) -> Mesh:
    if len(centre) != mesh.dimension:
        raise InputError(f"a centre needs {mesh.dimension} coordinates")
    for _ in range(levels):
        emit("progress", f"Refining {len(mesh.cells)} elements")
        marked = np.linalg.norm(mesh.centres - centre, axis=1) <= radius + mesh.sizes * 0.8
        if not (marked := marked & (mesh.sizes >= SMALLEST * mesh.diameter)).any():
            raise InputError(f"no element that can be split lies within {radius:g} of {list(centre)}")
        if len(mesh.cells) + 2**mesh.dimension * marked.sum() > MAX_ELEMENTS:
            raise InputError(f"that would pass the limit of {MAX_ELEMENTS} elements")
        mesh = mesh.refined(marked)
    return mesh
