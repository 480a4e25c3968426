"""Answers from `solve`, for the cases that have no formula."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pdesmith.errors import PdesmithError
from pdesmith.language import Problem
from pdesmith.runs import emit, listening, muted
from pdesmith.solving import Request, Solution, solve
from pdesmith.solving.stops import MEMORY_LIMIT, TIME_LIMIT
from pdesmith.solving.system import System
from pdesmith.verification.child import Array
from pdesmith.verification.meshes import geometry_of
from pdesmith.verification.work import WorkLimit
from pdesmith.weakform.grid import GridAxis, along

FRAMES = 33
LEAST_BLUR = 1e-5


@dataclass(frozen=True)
class ReferenceSolution:
    problem: Problem
    solution: Solution
    blurs: Mapping[str, float]
    """The estimate of each field's error, relative to its largest magnitude."""

    @property
    def blur(self) -> float:
        return max(blur for field, blur in self.blurs.items() if field not in self.problem.constraints)

    def truth(self, field: str, times: Array | None, points: Sequence[Array]) -> Array:
        """Zero outside a region."""
        axes = self.problem.axes
        inside = {axis: x.clip(*self.problem.domain[axis]) for axis, x in zip(axes, points, strict=True)}
        values = np.nan_to_num(self.solution.evaluate(field, **inside))
        if times is None or self.solution.times is None:
            return np.asarray(values)
        return along(GridAxis("t", self.solution.times).interpolation(times, 6), values, 0)

    def samples(self, field: str) -> Array:
        count = round(2000 ** (1 / max(len(self.problem.axes), 1)))
        points = np.ix_(*[np.linspace(*self.problem.domain[axis], count) for axis in self.problem.axes])
        values, geometry = self.truth(field, self.solution.times, points), geometry_of(self.problem)
        return values[..., geometry.contains(points)] if geometry else values


@dataclass(frozen=True)
class NoReference:
    reason: str
    is_out_of_time: bool = False


def reference_for(
    problem: Problem, rtol: float, roughest: float, norm: str, work: float, seconds: float
) -> ReferenceSolution | NoReference:
    """The solution to `rtol`, or to `roughest` if `work` allows no better. `seconds` is the clock's limit."""
    emit("progress", "Solving the problem for comparison")
    limit = WorkLimit(work)
    try:
        with muted(), listening(limit):
            solution = solve(
                Problem.replaced(problem) if geometry_of(problem) else problem,
                Request(rtol=rtol, norm=norm, frames=FRAMES, max_seconds=seconds),
            )
    except PdesmithError as error:
        return NoReference(str(error))
    if solution._interrupted:
        raise KeyboardInterrupt
    system = System(problem) if problem.is_box and solution.method != "fourier" else None
    if system and (floating := sorted({*system.floating} - {*system.pressures})):
        return NoReference(f"it fixes {problem.fields[floating[0]]} only up to a constant")
    if solution._run and solution._run.caveat:
        return NoReference(solution._run.caveat)
    if solution._stopped_by in TIME_LIMIT and not limit.is_reached:  # how far it got depends on the machine
        return NoReference(
            f"time ran out, for it does not converge within {seconds:g} s", is_out_of_time=True
        )
    if solution._errors:
        unrated = ReferenceSolution(problem, solution, {})
        sizes = {field: abs(unrated.samples(field)).max() + 1e-300 for field in problem.fields}
        blurs = {
            field: max(error / sizes[field], min(rtol, LEAST_BLUR))
            for field, error in solution._errors.items()
        }
        reference = replace(
            unrated, blurs={f: min(b, rtol) for f, b in blurs.items()} if solution.ok else blurs
        )
        if reference.blur <= roughest:
            return reference
    # These flags are solve's own. The user never gave them, and verify's of the same names would not help.
    if limit.is_reached:
        return NoReference("it needs more work than a comparison is given")
    if solution._stopped_by in MEMORY_LIMIT:
        return NoReference(f"it does not converge within {Request.max_memory:g} GB")
    return NoReference(solution.message)
