"""Counted work, which decides what is run. The clock may only end a job, and the result then says so.

Work is in nominal seconds: what a NumPy code would take on an ordinary core.
"""

import math
from pkgutil import resolve_name

import numpy as np

from pdesmith.runs import Event
from pdesmith.solving.discretisations import DISCRETISATIONS
from pdesmith.solving.protocol import STEP_OVERHEAD
from pdesmith.solving.stops import Reason, Stop
from pdesmith.verification.cases import Inputs
from pdesmith.verification.outputs import Output

_PER_NODE_AND_STEP = 1e-7
_STEPS_OF_A_STEADY_SOLVE = 10


def work_of(output: Output, inputs: Inputs) -> float:
    """Nodes times steps, for one run of someone's solver."""
    counts = [len(row) for row in output.nodes]
    nodes, steps = math.prod(counts), _steps(output, inputs)
    # In 1-D, a solver that takes few steps may well factorise a dense matrix in each.
    dense = nodes**3 / 25_000 if len(counts) == 1 and steps < nodes else 0
    return _PER_NODE_AND_STEP * steps * (STEP_OVERHEAD + nodes + dense)


def _steps(output: Output, inputs: Inputs) -> float:
    problem = inputs.problem
    if inputs.times is None:  # a sparse factorisation costs about a pass for each node of a cross-section
        return math.prod(len(row) for row in output.nodes[1:])
    if not np.isnan(output.step):
        return float(np.ptp(inputs.times) / output.step)
    # The solver read no input as it stepped, so assume an explicit method at its stability limit.
    is_stiff = any(
        problem.space_order(field, axis) > problem.time_order(field)
        for field in problem.fields
        for axis in problem.axes
    )
    return max(2 * output.n, output.n**2 / 8 if is_stiff else 0)


class WorkLimit:
    """Listens to one `solve`, and stops it before the run that would take it past `work`."""

    def __init__(self, work: float) -> None:
        self._work, self._done = work, 0.0
        self.is_reached = False

    def __call__(self, event: Event) -> None:
        if event.kind == "experiment":
            run = event.details
            cost = resolve_name(DISCRETISATIONS[run["method"]]).cost
            steps = run["steps"] or _STEPS_OF_A_STEADY_SOLVE
            self._done += cost * steps * (STEP_OVERHEAD + math.prod(run["unknowns"]))
        elif event.kind == "progress" and 2 * self._done > self._work:  # a run costs as much as all before it
            self.is_reached = True
            raise Stop(Reason.TOO_SLOW, limit=self._work)
