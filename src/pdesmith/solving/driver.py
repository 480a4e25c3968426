"""Try the discretisations that may suit a problem, each in turn, until one converges."""

from importlib.util import find_spec

import numpy as np

from pdesmith.errors import InputError, suggestion
from pdesmith.language import Problem
from pdesmith.runs import emit
from pdesmith.solving.controller import Best, Controller
from pdesmith.solving.discretisations import DISCRETISATIONS, discretised
from pdesmith.solving.protocol import Approximation
from pdesmith.solving.request import Request
from pdesmith.solving.solution import Solution, check_output_size
from pdesmith.solving.stops import BUDGET, NO_SOLUTION, Reason, Stop, Unsuitable, attempt
from pdesmith.solving.task import Task


def solve(problem: Problem, request: Request) -> Solution:
    """Raises `InputError` for a problem that no method takes. Not converging is a result, not an error."""
    if request.method not in (None, *DISCRETISATIONS):
        known = f"; the methods are {', '.join(DISCRETISATIONS)}"
        hint = suggestion(str(request.method), DISCRETISATIONS) or known
        raise InputError(f"unknown method {request.method!r}{hint}")
    if request.method not in (None, "elements") and not problem.is_box:
        raise InputError(f"--method {request.method} needs a box; regions and meshes take elements")
    check_output_size(problem, request)
    for warning in problem.warnings:
        emit("warning", warning)
    task, best = Task(problem, request), Best()
    stop = attempt(lambda: _try_each(task, best))
    if stop and stop.reason in NO_SOLUTION:
        best.withdraw()
    return Solution(best.discretisation.task if best.discretisation else task, best, stop)


def _try_each(task: Task, best: Best) -> None:
    """Returns only if one converges; `best` holds the best solution either way."""
    refusals: dict[str, Unsuitable] = {}
    gave_up: Stop | None = None
    for name in _candidates(task):
        if name == "elements" and gave_up:  # on a box they only take what no other method will
            continue
        try:
            discretisation = discretised(name, task)
        except Unsuitable as refusal:
            refusals[name] = refusal
            continue
        if gave_up:
            discretisation.reason += f" (after another method stopped: {gave_up})"
        emit("method", discretisation.reason, method=name)
        gave_up = attempt(lambda d=discretisation: _check_surplus(task, Controller(d, best).converge()))  # type: ignore[misc]
        if gave_up is None:
            return
        if gave_up.reason is Reason.CONFLICT and task.system.may_shock:  # a shock may yet reconcile the two
            best.run = None
            best.withdraw()
        elif gave_up.reason in BUDGET | NO_SOLUTION | {Reason.CONFLICT}:
            break
    if gave_up is None:
        raise InputError(_refused(refusals))
    raise InputError(str(gave_up)) if gave_up.reason is Reason.CONFLICT else gave_up


def _candidates(task: Task) -> list[str]:
    problem, request = task.problem, task.request
    is_plane = len(problem.axes) > 1
    is_saddle = is_plane and problem.constraints and not problem.periodic
    if request.method == "elements" or not problem.is_box or (is_saddle and not request.method):
        return ["elements"]
    task.require_well_posed()
    for name, found in task.features.items():
        if found.unresolvable is not None:
            raise Stop(Reason.UNRESOLVABLE, name=name, place=found.unresolvable)
    if request.method:
        return [request.method]
    names = [name for name in DISCRETISATIONS if name != "elements" or (is_plane and find_spec("ngsolve"))]
    if not _has_moving_jumps(task):
        return names
    # A mean norm is asked for when jumps are expected, and a series would only spend the budget on them.
    if request.norm != "max" and request.allowed(np.ones(1))[0] >= 1e-4:
        return ["volumes"]
    return [name for name in names if name != "adaptive"]  # it would refine for ever, or misplace a shock


def _has_moving_jumps(task: Task) -> bool:
    """That finite volumes can follow."""
    has_breaks = any(found.breaks or found.rough for found in task.features.values())
    if not (task.system.may_shock or (task.system.is_first_order and has_breaks)):
        return False
    try:
        discretised("volumes", task)
    except Unsuitable:
        return False
    return True


def _check_surplus(task: Task, run: Approximation) -> None:
    """The solution must not break a condition that could be checked but not imposed."""
    for complaint, misfit in run.violations.items():
        if misfit > 2 * (task.allowed(run.magnitudes) / np.maximum(run.magnitudes, 1e-300)).max():
            raise Stop(Reason.CONFLICT, complaint=complaint)


def _refused(refusals: dict[str, Unsuitable]) -> str:
    if list(refusals) == ["elements"]:
        return f"finite elements cannot take this problem: {refusals['elements']}"
    reasons = "; ".join(f"{name}: {refusal}" for name, refusal in refusals.items())
    return f"no method can take this problem ({reasons})"
