"""Answers from `solve`, for the cases that have no formula."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pdesmith.errors import PdesmithError
from pdesmith.language import Problem
from pdesmith.runs import emit, muted
from pdesmith.solving import Request, Solution, solve
from pdesmith.verification.child import Array
from pdesmith.weakform.grid import Axis, along

FRAMES = 33


@dataclass(frozen=True)
class Reference:
    problem: Problem
    solution: Solution
    blur: float

    def truth(self, field: str, times: Array | None, nodes: Sequence[Array]) -> Array:
        axes = self.problem.axes
        inside = [row.clip(*self.problem.domain[axis]) for axis, row in zip(axes, nodes, strict=True)]
        values = self.solution.evaluate(field, **dict(zip(axes, np.ix_(*inside), strict=True)))
        if times is None or self.solution.times is None:
            return np.asarray(values)
        return along(Axis("t", self.solution.times).interpolation(times, 6), values, 0)

    def samples(self, field: str) -> Array:
        count = round(2000 ** (1 / max(len(self.problem.axes), 1)))
        nodes = [np.linspace(*self.problem.domain[axis], count) for axis in self.problem.axes]
        return self.truth(field, self.solution.times, nodes)


def reference_for(
    problem: Problem, rtol: float, roughest: float, norm: str, seconds: float
) -> Reference | str:
    """The solution to `rtol`, or failing that to `roughest`; or the reason why there is none."""
    emit("progress", "Solving the problem for comparison")
    try:
        with muted():
            solution = solve(problem, Request(rtol=rtol, norm=norm, frames=FRAMES, max_seconds=seconds))
    except PdesmithError as error:
        return str(error)
    if solution._interrupted:
        raise KeyboardInterrupt
    if solution.ok:
        return Reference(problem, solution, rtol)
    if solution.error_estimate is not None:
        reference = Reference(problem, solution, roughest)
        least = np.min([abs(reference.samples(field)).max() for field in problem.fields])
        if solution.error_estimate <= roughest * least:
            return replace(reference, blur=max(rtol, solution.error_estimate / least))
    # These flags are solve's own. The user never gave them, and verify's of the same names would not help.
    if "--max-seconds" in solution.message:
        return f"it does not converge within {seconds:g} s"
    if "--max-memory" in solution.message:
        return f"it does not converge within {Request.max_memory:g} GB"
    return solution.message
