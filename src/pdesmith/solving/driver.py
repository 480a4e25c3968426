"""Try the discretisations that may suit a problem, each in turn, until one converges."""

from functools import partial
from typing import Any

import numpy as np

from pdesmith.errors import InputError, suggestion
from pdesmith.language import Problem
from pdesmith.runs import emit
from pdesmith.solving.choice import candidates
from pdesmith.solving.controller import Best, Controller
from pdesmith.solving.discretisations import DISCRETISATIONS, discretised
from pdesmith.solving.protocol import Discretisation
from pdesmith.solving.request import Request
from pdesmith.solving.singularities import Fence, require_regular
from pdesmith.solving.solution import Solution, check_output_size
from pdesmith.solving.stops import (
    BUDGET,
    DISPROVED,
    NO_SOLUTION,
    OutOfScope,
    Reason,
    Stop,
    Unsuitable,
    attempt,
)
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
    fence = Fence(problem)
    stop = attempt(lambda: _try_each(task, best, fence if fence.limits else None))
    if stop and stop.reason is Reason.STRAYED:
        best.withdraw()
        stop = attempt(lambda: _try_each(Task(fence.raised(), request, task.budget), best, fence))
    if stop and stop.reason is Reason.STRAYED:  # the solution really does come that near to a pole
        best.withdraw()
        stop = attempt(lambda: _try_each(task, best, None))
    if stop and stop.reason in NO_SOLUTION:
        best.withdraw()
    return Solution(best.discretisation.task if best.discretisation else task, best, stop)


def _try_each(task: Task, best: Best, fence: Fence | None) -> None:
    """Returns only if one converges; `best` holds the best solution either way."""
    refusals: dict[str, Unsuitable] = {}
    gave_up: Stop | None = None
    for name in candidates(task):
        if name == "elements" and gave_up and not task.system.pressures:
            # On a box they only take what no other method will.
            continue
        if name == "monotone" and gave_up and gave_up.reason is Reason.ROUNDING:
            continue
        try:
            discretisation = discretised(name, task)
        except Unsuitable as refusal:
            refusals[name] = refusal
            continue
        if gave_up:
            discretisation.reason += f" (after another method stopped: {gave_up})"
        emit("method", discretisation.reason, method=name)
        earlier, gave_up = gave_up, attempt(partial(_converge, discretisation, best, fence))
        if gave_up is None:
            return
        if gave_up.reason in DISPROVED:
            best.withdraw()
        if (
            earlier
            and earlier.reason is not Reason.NO_ROOT
            and (name, gave_up.reason) == ("monotone", Reason.UNSUITABLE)
        ):
            gave_up = earlier  # that a last resort ran out of nodes explains less
        elif gave_up.reason is Reason.CONFLICT and task.system.may_shock:  # a shock may yet reconcile the two
            best.run = None
            best.withdraw()
        elif gave_up.reason in BUDGET | NO_SOLUTION | {Reason.CONFLICT, Reason.STRAYED}:
            break
    if gave_up is None:
        raise InputError(_refused(refusals))
    raise InputError(str(gave_up)) if gave_up.reason is Reason.CONFLICT else gave_up


def _converge(discretisation: Discretisation[Any, Any, Any], best: Best, fence: Fence | None) -> None:
    task, watch = discretisation.task, fence.watch if fence else None
    run = Controller(discretisation, best, watch).converge()
    if fence:
        fence.require_unnoticed(task, run)
    require_regular(task, run)
    # Nor may the solution break a condition that could be checked but not imposed.
    for complaint, misfit in run.violations.items():
        if misfit > 2 * (task.allowed(run.magnitudes) / np.maximum(run.magnitudes, 1e-300)).max():
            raise Stop(Reason.CONFLICT, complaint=complaint)


def _refused(refusals: dict[str, Unsuitable]) -> str:
    if list(refusals) == ["elements"]:
        return f"finite elements cannot take this problem: {refusals['elements']}"
    telling = {name: why for name, why in refusals.items() if not isinstance(why, OutOfScope)} or refusals
    names = {str(why): name for name, why in reversed(telling.items())}
    reasons = "; ".join(f"{name}: {why}" for why, name in names.items())
    return f"no method can take this problem ({reasons})"
