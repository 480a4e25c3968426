"""`solve` by finite elements, and its result."""

from pathlib import Path

import numpy as np

from pdesmith.errors import InputError
from pdesmith.language import Problem
from pdesmith.runs import emit
from pdesmith.solving.elements.adaptivity import NAME, Adaptation
from pdesmith.solving.elements.model import Model
from pdesmith.solving.elements.vtu import write_vtu
from pdesmith.solving.request import Array, Budget, Request, Unsuitable
from pdesmith.solving.solution import Findings, MeshView, Solution
from pdesmith.solving.stopping import attempt


def solve(problem: Problem, request: Request, budget: Budget, reason: str) -> Solution:
    adaptation = adaptation_of(problem, request, budget)
    reason += "".join(f"; {name} is given a mean of zero" for name in adaptation.model.floating)
    emit("method", reason, method=NAME)
    return ElementSolution(adaptation, reason, attempt(adaptation.converge))


def adaptation_of(problem: Problem, request: Request, budget: Budget) -> Adaptation:
    try:
        with np.errstate(all="ignore"):
            return Adaptation(Model(problem, request, budget))
    except Unsuitable as refusal:
        raise InputError(f"finite elements cannot take this problem: {refusal}") from None


class ElementSolution(Solution):
    def __init__(self, adaptation: Adaptation, reason: str, message: str) -> None:
        self._model, self._run, self._estimate = adaptation.model, adaptation.run, adaptation.estimate
        findings = Findings(adaptation.experiments, adaptation.errors, NAME, reason)
        if self._run:
            findings.magnitudes = self._run.magnitudes
            findings.finest = int(self._run.discrete.space.ndof ** (1 / self._run.discrete.mesh.dimension))
        super().__init__(
            self._model.problem, self._model.request, findings, message, self._model.budget.seconds
        )

    def _write_mesh(self, path: Path) -> None:
        if self._run:
            write_vtu(path, self._run, self._estimate)

    def _mesh_view(self) -> MeshView | None:
        return self._estimate.view() if self._estimate else None

    def _on(self, points: list[Array]) -> Array:
        grid = np.meshgrid(*points, indexing="ij")
        values = self._at([coordinate.ravel() for coordinate in grid])
        return values.reshape(*values.shape[:2], *grid[0].shape)

    def _scattered(self, field: int, points: list[Array]) -> Array:
        return self._at(points)[:, field]

    def _at(self, points: list[Array]) -> Array:
        values = self._blank(len(points[0]))
        if self._run:
            inside, reached = self._run.at(np.stack(points, axis=-1))
            values[: len(reached), :, inside] = reached
            values[..., inside] = self._with_initial(values[..., inside], [x[inside] for x in points])
        return values
