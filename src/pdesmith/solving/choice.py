"""Which discretisations to try on a problem, and in which order."""

from importlib.util import find_spec

import numpy as np
import sympy as sp

from pdesmith.errors import InputError
from pdesmith.language import Partial, to_text
from pdesmith.language.numeric import atoms
from pdesmith.solving.discretisations import DISCRETISATIONS, discretised
from pdesmith.solving.singularities import is_root
from pdesmith.solving.stops import Reason, Stop, Unsuitable
from pdesmith.solving.system import System
from pdesmith.solving.task import Task

_MONOTONE_REACH = 1e-4
"""The tightest tolerance at which a front is better served by a method of second order than by series."""


def candidates(task: Task) -> list[str]:
    problem, request = task.problem, task.request
    if problem.operators:
        name = "fourier" if problem.axes else "delays"
        if request.method not in (None, name):
            raise InputError(f"only --method {name} takes {to_text(next(iter(problem.operators.values())))}")
        return [name]
    is_plane = len(problem.axes) > 1
    is_saddle = is_plane and problem.constraints and not problem.periodic
    if request.method == "elements" or (request.skip_corners and is_plane) or not problem.is_box:
        return ["elements"]
    if is_saddle and not request.method:  # in a solid, only series reach a tight tolerance
        return ["chebyshev", "elements"] if len(problem.axes) == 3 and request.norm == "max" else ["elements"]
    task.require_well_posed()
    for name, found in task.features.items():
        if found.unresolvable is not None:
            raise Stop(Reason.UNRESOLVABLE, name=name, place=found.unresolvable)
    if request.method:
        return [request.method]
    names = [name for name in DISCRETISATIONS if name not in ("delays", "elements")]
    names += ["elements"] if is_plane and find_spec("ngsolve") else []
    is_loose = request.allowed(np.ones(1))[0] >= _MONOTONE_REACH
    if is_loose and len(problem.axes) == 1 and not problem.steady and _may_have_fronts(task.system):
        has_narrow_range = any(len(task.features[field].places) for field in problem.fields)
        has_front = has_narrow_range or _starts_dry(task.system) or _starts_abruptly(task.system)
        names.insert(0 if has_front else names.index("adaptive"), names.pop(names.index("monotone")))
    if (
        not is_plane
        and min(task.system.rates) == 2
        and (task.features["t"].breaks or _starts_with_a_kink(task.system))
    ):
        names.insert(0, names.pop(names.index("waves")))
    conservative = "elements" if is_plane else "monotone"
    if _has_kinked_flux(task.system) and (is_loose or problem.steady) and conservative in names:
        names.insert(0, names.pop(names.index(conservative)))
    if not _has_moving_jumps(task):
        return names
    # A mean norm is asked for when jumps are expected, and a series would only spend the budget on them.
    if (request.norm != "max" or task.has_goals) and request.allowed(np.ones(1))[0] >= 1e-4:
        return ["volumes"]
    return [name for name in names if name != "adaptive"]  # it would refine for ever, or misplace a shock


def _may_have_fronts(system: System) -> bool:
    """Which only the solution can place: a diffusivity or a capacity depends on it, or a term has a root."""
    roots = [part for r in system.residuals for part in atoms(r, sp.Pow) if is_root(system, part)]
    return bool(roots) or any(
        (jet.rate or sum(jet.orders) > 1) and system.jets(slope)
        for residual in system.residuals
        for jet, slope in zip(system.jets(residual).values(), system.slopes(residual), strict=True)
    )


def _has_kinked_flux(system: System) -> bool:
    """As with a table of k(T). Its derivative jumps, and the equations at single points may have no root."""
    fields = set(map(sp.Symbol, system.fields))
    for equation in system.problem.equations:
        for flux in (partial.args[0] for partial in atoms(equation.left - equation.right, Partial)):
            kinks = atoms(flux, sp.Abs, sp.Max, sp.Min) - {power.base for power in atoms(flux, sp.Pow)}
            if any(set() < system.jets(kink).keys() <= fields for kink in kinks):
                return bool(system.orders.max() == 2) and system.dtype is float
    return False


def _starts_dry(system: System) -> bool:
    """Whether a diffusivity is zero in some part of the initial state."""
    slopes = [item for residual in system.residuals for item in system.frozen_slopes(residual).items()]
    return any(jet.orders == (2,) and not slope.all() for jet, slope in slopes)


def _starts_abruptly(system: System) -> bool:
    """Whether a field is held, at an end, far from its initial value."""
    for side, conditions in system.problem.boundary.items():
        end = [np.array([system.ranges[0][side[1] == "+"]])]
        for condition in conditions:
            parts = [system.problem.with_constants(part) for part in (condition.operator, condition.value)]
            if (jet := system.jets(parts[0]).get(parts[0])) and not (jet.rate or any(jet.orders)):
                (value,) = system.compile(parts[1:], [], end)(system.start)
                if (
                    abs(system.initial(jet, end) - value)
                    > abs(system.initial(jet, system.scattered)).max() / 10
                ):
                    return True
    return False


def _starts_with_a_kink(system: System) -> bool:
    """Whether a condition at an end, or the rate of a value given there, disagrees with the initial state."""
    problem = system.problem
    for side, conditions in problem.boundary.items():
        points = [np.append(system.ranges[0][side[1] == "+"], system.scattered)]
        for condition in conditions:
            residual = problem.with_constants(condition.residual)
            is_value = not any(jet.rate or any(jet.orders) for jet in system.jets(residual).values())
            for part in [residual, problem.jets.differentiate(residual, "t")][: 1 + is_value]:
                state = [system.initial(jet, points) for jet in system.jets(part).values()]
                (misfit,) = system.compile([part], list(system.jets(part)), points)(system.start, *state)
                if abs(misfit[0]) > 1e-3 * abs(misfit).max():
                    return True
    return False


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
