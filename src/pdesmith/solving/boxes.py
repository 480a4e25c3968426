"""Try the methods for boxes in turn."""

import numpy as np

from pdesmith.errors import InputError
from pdesmith.runs import emit
from pdesmith.solving.approximation import Approximation, Task
from pdesmith.solving.comparison import MARGIN, trouble
from pdesmith.solving.methods import METHODS, method_named
from pdesmith.solving.refinement import Diagnosis, Outcome, Refinement
from pdesmith.solving.request import Unsuitable
from pdesmith.solving.stability import dispersion, ill_posedness


class _Conflict(Unsuitable):
    """The solution breaks a condition that could be checked but not imposed."""


def try_methods(task: Task, outcome: Outcome) -> None:
    """Returns only if one converges; `outcome` holds the best solution either way."""
    if reason := ill_posedness(task.system):
        raise Diagnosis(reason)
    for name, found in task.features.items():
        if found.unresolvable is not None:
            raise Diagnosis(
                f"something changes at {name} = {found.unresolvable:.6g} within 1e-10 of the range, "
                "which no grid can resolve; write it as a jump with where(...), or shorten the range"
            )
    if (reach := dispersion(task.system).unstable_up_to) is not None:
        for name, wavenumber, ends in zip(task.system.axes, reach, task.system.ranges, strict=True):
            if wavenumber:  # a growing wave must fit on the grid, however small it starts
                task.features[name].add(np.linspace(*ends, 65), np.full(65, 1 / wavenumber))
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
    # A mean norm is asked for when jumps are expected, and a series would only spend the budget on them.
    if task.request.norm != "max" and task.request.allowed(np.ones(1))[0] >= 1e-4:
        return ("volumes",)
    return tuple(name for name in METHODS if name != "adaptive")


def _check_surplus(task: Task, run: Approximation) -> None:
    accuracy = (task.allowed(run.magnitudes) / np.maximum(run.magnitudes, 1e-300)).max()
    for complaint, misfit in run.violations.items():
        if misfit > 2 * accuracy:
            raise _Conflict(complaint)


def advice(task: Task, outcome: Outcome) -> str:
    """Where the error sits, if it sits in a few places, as the tail of a message."""
    run, other = outcome.run, outcome.compared_with
    if run is None or other is None or outcome.errors is None:
        return ""
    found = trouble(task, run, other) if task.request.norm == "max" else None
    if found is None:
        return ""
    places = " and ".join(f"({', '.join(f'{k} = {v + 0:g}' for k, v in p.items())})" for p in found.places)
    return (
        f". The largest error sits at {places}. More than {MARGIN:.0%} of the domain away from such places, "
        f"the last two grids differ by {found.elsewhere.max():.1e}. If the solution jumps there, no grid "
        "can lower the largest error: bound the mean with --norm l2 or --norm l1"
    )
