"""Run a solve, and say honestly how it ended."""

import numpy as np

from pdesmith.errors import InputError, suggestion
from pdesmith.language import Problem
from pdesmith.runs import emit
from pdesmith.solving.approximation import Task
from pdesmith.solving.boxes import advice, try_methods
from pdesmith.solving.features import find_features
from pdesmith.solving.methods import METHODS
from pdesmith.solving.refinement import Diagnosis, Outcome
from pdesmith.solving.request import DEFAULT_RTOL, Budget, OutOfBudget, Request, Unsuitable
from pdesmith.solving.solution import Solution, output_points
from pdesmith.solving.system import System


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
            try_methods(task, outcome)
            message = ""
        except Diagnosis as diagnosis:
            message = str(diagnosis)
        except (Unsuitable, OutOfBudget, MemoryError, KeyboardInterrupt) as error:
            stopped = {KeyboardInterrupt: "interrupted", MemoryError: "the memory ran out"}.get(type(error))
            message = (stopped or str(error)) + advice(task, outcome)
    return Solution(problem, request, outcome, message, budget.seconds)
