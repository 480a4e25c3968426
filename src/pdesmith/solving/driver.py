"""Try the methods in turn, and say honestly how it ended."""

import numpy as np

from pdesmith.errors import InputError, suggestion
from pdesmith.language import Problem
from pdesmith.runs import emit
from pdesmith.solving.approximation import Approximation, Task
from pdesmith.solving.comparison import MARGIN, trouble
from pdesmith.solving.features import find_features
from pdesmith.solving.methods import METHODS, method_named
from pdesmith.solving.refinement import Diagnosis, Outcome, Refinement
from pdesmith.solving.request import DEFAULT_RTOL, Budget, OutOfBudget, Request, Unsuitable
from pdesmith.solving.solution import Solution, output_points
from pdesmith.solving.stability import ill_posedness
from pdesmith.solving.system import System


class _Conflict(Unsuitable):
    """The solution breaks a condition that could be checked but not imposed."""


def solve(problem: Problem, request: Request) -> Solution:
    """Raises `InputError` for a problem that no method takes. Not converging is a result, not an error."""
    if not problem.is_box:
        raise InputError("domain: solve works on boxes; regions and meshes are not supported yet")
    if request.method not in (None, *METHODS):
        hint = suggestion(str(request.method), METHODS) or f"; the methods are {', '.join(METHODS)}"
        raise InputError(f"unknown method {request.method!r}{hint}")
    output_points(problem, request, None)  # refuses an output too large to hold, before any work
    for warning in problem.warnings:
        emit("warning", warning)
    budget, outcome = Budget(request), Outcome()
    with np.errstate(all="ignore"):
        times = None if problem.steady else np.linspace(*problem.domain["t"], request.frames)
        features = find_features(problem, request.rtol or DEFAULT_RTOL)
        task = Task(System(problem), request, budget, features, times)
        try:
            _try_methods(task, outcome)
            message = ""
        except Diagnosis as diagnosis:
            message = str(diagnosis)
        except (Unsuitable, OutOfBudget, MemoryError, KeyboardInterrupt) as error:
            stopped = {KeyboardInterrupt: "interrupted", MemoryError: "the memory ran out"}.get(type(error))
            message = (stopped or str(error)) + _advice(task, outcome)
    return Solution(problem, request, outcome, message, budget.seconds)


def _try_methods(task: Task, outcome: Outcome) -> None:
    if reason := ill_posedness(task.system):
        raise Diagnosis(reason)
    refusals: dict[str, Unsuitable] = {}
    gave_up: Unsuitable | None = None
    for name in [task.request.method] if task.request.method else _order_of_methods(task):
        try:
            method = method_named(name)(task)
        except Unsuitable as refusal:
            refusals[name] = refusal
            continue
        if gave_up:
            method.reason += f" (after another method stopped: {gave_up})"
        emit("method", method.reason, method=name)
        try:
            _check_surplus(task, Refinement(task, method, outcome).converge())
        except Unsuitable as error:
            gave_up = error
            if isinstance(error, _Conflict):
                if not task.system.may_shock:  # else a shock may yet reconcile the two
                    break
                outcome.run, outcome.errors, outcome.least_excess = None, None, np.inf
        else:
            return
    if gave_up is None:
        reasons = "; ".join(f"{name}: {refusal}" for name, refusal in refusals.items())
        raise InputError(f"no method can take this problem ({reasons})")
    raise InputError(str(gave_up)) if isinstance(gave_up, _Conflict) else gave_up


def _order_of_methods(task: Task) -> tuple[str, ...]:
    """Moving jumps skip `adaptive`, which would refine for ever or settle on a wrong shock."""
    has_breaks = any(found.breaks or found.rough for found in task.features.values())
    if not (task.system.may_shock or (task.system.is_first_order and has_breaks)):
        return METHODS
    try:
        method_named("volumes")(task)
    except Unsuitable:
        return METHODS
    return tuple(name for name in METHODS if name != "adaptive")


def _check_surplus(task: Task, run: Approximation) -> None:
    accuracy = (task.allowed(run.magnitudes) / np.maximum(run.magnitudes, 1e-300)).max()
    for complaint, misfit in run.violations.items():
        if misfit > 2 * accuracy:
            raise _Conflict(complaint)


def _advice(task: Task, outcome: Outcome) -> str:
    run, other = outcome.run, outcome.compared_with
    if run is None or other is None or outcome.errors is None:
        return ""
    found = trouble(task, run, other) if task.request.norm == "max" else None
    if found is None:
        return ""
    places = " and ".join(
        f"({', '.join(f'{k} = {round(v, 12):.4g}' for k, v in p.items())})" for p in found.places
    )
    return (
        f". The largest error sits at {places}. More than {MARGIN:.0%} of the domain away from such places, "
        f"the last two grids differ by {found.elsewhere.max():.1e}. If the solution jumps there, no grid "
        "can lower the largest error: bound the mean with --norm l2 or --norm l1"
    )
