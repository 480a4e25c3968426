"""One mesh at a time, for someone else to refine. They propose; the estimate judges."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pdesmith.errors import InputError
from pdesmith.language import Problem
from pdesmith.runs import emit
from pdesmith.solving.elements.adaptivity import SMALLEST, Adaptation
from pdesmith.solving.elements.estimates import SMOOTH
from pdesmith.solving.elements.solving import adaptation_of
from pdesmith.solving.request import Budget, Request
from pdesmith.solving.stopping import attempt

MAX_ELEMENTS = 200_000
REGIONS_LISTED = 6
Ball = tuple[Sequence[float], float, int]
"""A centre, a radius, and how often to halve the elements that reach into it."""


class Study:
    """A solve on one mesh. It never changes: a refinement is a new study."""

    def __init__(self, adaptation: Adaptation, change: Callable[[Adaptation], None]) -> None:
        self._adaptation, model = adaptation, adaptation.model
        model.budget = Budget(model.request)

        def work() -> None:
            change(adaptation)
            self.estimate = adaptation.assess()
            while model.times is not None and not adaptation.steps_suffice(self.estimate):
                self.estimate = adaptation.assess()

        if message := attempt(work):
            raise InputError(message)
        self.axes, self._seconds = model.problem.axes, model.budget.seconds

    @classmethod
    def first(cls, problem: Problem, tol: float) -> Study:
        request = Request(tol=tol)
        return cls(adaptation_of(problem, request, Budget(request)), Adaptation.begin)

    def refined(self, balls: Sequence[Ball], raise_order: bool) -> Study:
        """With nothing asked for, the built-in rule decides."""

        def change(adaptation: Adaptation) -> None:
            if not balls and not raise_order:
                adaptation.improve(self.estimate)
            if raise_order and not adaptation.raise_order():
                raise InputError(f"the order is at its limit of {adaptation.orders[-1]}")
            for ball in balls:
                _split(adaptation, *ball)

        return Study(copy.copy(self._adaptation), change)

    def figures(self) -> dict[str, Any]:
        discrete = self.estimate.run.discrete
        return {
            "elements": len(discrete.mesh.cells),
            "order": discrete.order,
            "unknowns": discrete.space.ndof,
            "max_error": float((self.estimate.by_field + self._adaptation.in_time).max()),
            "runtime": self._seconds,
            "regions": self._regions(),
        }

    def _regions(self) -> list[dict[str, Any]]:
        """Balls about the worst elements, each taken from what the earlier ones leave."""
        mesh, errors = self.estimate.run.discrete.mesh, self.estimate.view().errors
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


def _split(adaptation: Adaptation, centre: Sequence[float], radius: float, levels: int) -> None:
    if len(centre) != adaptation.mesh.dimension:
        raise InputError(f"a centre needs {adaptation.mesh.dimension} coordinates")
    for _ in range(levels):
        mesh = adaptation.mesh
        emit("progress", f"Refining {len(mesh.cells)} elements")
        marked = np.linalg.norm(mesh.centres - centre, axis=1) <= radius + mesh.sizes * 0.8
        if not (marked := marked & (mesh.sizes >= SMALLEST * mesh.diameter)).any():
            raise InputError(f"no element that can be split lies within {radius:g} of {list(centre)}")
        if len(mesh.cells) + 2**mesh.dimension * marked.sum() > MAX_ELEMENTS:
            raise InputError(f"that would pass the limit of {MAX_ELEMENTS} elements")
        adaptation.use(mesh.refined(marked))
