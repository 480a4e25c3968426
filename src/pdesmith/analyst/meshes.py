"""The analyst's loop on a region or a mesh, where an experiment is a solve on one mesh."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

from pdesmith.analyst.client import ServerConnection
from pdesmith.analyst.loop import MAX_EXPERIMENTS, Method, Move, Results
from pdesmith.llm import Call


@dataclass(frozen=True)
class MeshExperiment:
    action: str
    elements: int
    order: int
    unknowns: int
    max_error: float
    runtime: float
    error_kind: str = "estimate"
    stable: bool = True
    cost_name: ClassVar[str] = "unknowns"

    @property
    def cost(self) -> int:
        return self.unknowns

    @property
    def setting(self) -> str:
        return f"a mesh of {self.elements} elements of order {self.order}"

    def columns(self, with_method: bool) -> dict[str, str]:
        counts = {name: str(getattr(self, name)) for name in ("action", "elements", "order", "unknowns")}
        return {**counts, "error estimate": f"{self.max_error:.2e}", "runtime": f"{self.runtime:.2f} s"}


def _recorded(_: ServerConnection, report: dict[str, Any], action: str) -> MeshExperiment:
    return MeshExperiment(
        action, **{f.name: report[f.name] for f in fields(MeshExperiment) if f.name in report}
    )


ON_MESHES = Method(("solve_on_mesh", "refine_mesh"), _recorded, "meshes.txt")


class MarkingAnalyst:
    """Asks for the built-in marking rule until the estimate meets the tolerance."""

    def __init__(self, problem: str, tol: float) -> None:
        self._problem, self._tol, self._solves = problem, tol, 0

    def move(self, results: Results) -> Move:
        if not results:
            return self._solve("Solve on a coarse mesh", "solve_on_mesh", name=self._problem)
        _, seen = results[-1]
        if seen.content is None:
            return Move(f"The last mesh could not be solved on: {seen.text}")
        error, worst = seen.content["max_error"], seen.content["regions"][0]
        place = ", ".join(f"{x:.3g}" for x in worst["centre"])
        if error <= self._tol or self._solves == MAX_EXPERIMENTS:
            return Move(f"After {self._solves} meshes the estimate is {error:.3g}, largest near ({place}).")
        return self._solve("Refine by the marking rule", "refine_mesh", mesh_id=seen.content["mesh_id"])

    def _solve(self, action: str, tool: str, **arguments: str) -> Move:
        self._solves += 1
        return Move(action, [Call("", tool, arguments)])
