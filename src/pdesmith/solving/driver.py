"""Choose between the methods for boxes and finite elements."""

from importlib.util import find_spec

import numpy as np

from pdesmith.errors import InputError, require_extra, suggestion
from pdesmith.language import Problem
from pdesmith.runs import emit
from pdesmith.solving.approximation import Task
from pdesmith.solving.box_solution import BoxSolution
from pdesmith.solving.boxes import advice, try_methods
from pdesmith.solving.features import find_features
from pdesmith.solving.methods import METHODS
from pdesmith.solving.refinement import Outcome
from pdesmith.solving.request import DEFAULT_RTOL, Budget, Request
from pdesmith.solving.solution import Solution, check_output_size
from pdesmith.solving.stopping import attempt
from pdesmith.solving.system import System

_ALL_METHODS = (*METHODS, "elements")


def solve(problem: Problem, request: Request) -> Solution:
    """Raises `InputError` for a problem that no method takes. Not converging is a result, not an error."""
    if request.method not in (None, *_ALL_METHODS):
        hint = suggestion(str(request.method), _ALL_METHODS) or f"; the methods are {', '.join(_ALL_METHODS)}"
        raise InputError(f"unknown method {request.method!r}{hint}")
    if request.method in METHODS and not problem.is_box:
        raise InputError(f"--method {request.method} needs a box; regions and meshes take elements")
    check_output_size(problem, request)
    for warning in problem.warnings:
        emit("warning", warning)
    budget, outcome = Budget(request), Outcome()
    if request.method == "elements" or not problem.is_box:
        return _by_elements(
            problem, request, budget, "asked for" if problem.is_box else "the domain is no box"
        )
    may_use_elements = request.method is None and len(problem.axes) > 1
    if may_use_elements and problem.constraints and not problem.periodic:
        return _by_elements(problem, request, budget, f"{problem.constraints[0]} acts as a constraint")
    try:
        return _on_box(problem, request, budget, outcome)
    except InputError as refusal:
        if outcome.experiments or not (may_use_elements and find_spec("ngsolve")):
            raise
        try:
            return _by_elements(problem, request, budget, "no method for boxes takes this problem")
        except InputError as second:
            raise InputError(f"{refusal}; {second}") from None


def _on_box(problem: Problem, request: Request, budget: Budget, outcome: Outcome) -> Solution:
    with np.errstate(all="ignore"):
        times = None if problem.steady else np.linspace(*problem.domain["t"], request.frames)
        features = find_features(problem, request.rtol or DEFAULT_RTOL)
        task = Task(System(problem), request, budget, features, times)
    message = attempt(lambda: try_methods(task, outcome), lambda: advice(task, outcome))
    return BoxSolution(problem, request, outcome, message, budget.seconds)


def _by_elements(problem: Problem, request: Request, budget: Budget, reason: str) -> Solution:
    require_extra("fem", "ngsolve")
    from pdesmith.solving.elements import solving  # NGSolve takes half a second to load

    return solving.solve(problem, request, budget, reason)
