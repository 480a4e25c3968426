"""A step in time under a derivative, as a condition on the jump of the solution."""

from collections.abc import Sequence
from typing import cast

import sympy as sp
from sympy.core.relational import Relational

from pdesmith.language.numeric import atoms
from pdesmith.numerics import Array
from pdesmith.solving.stops import OutOfScope, Unsuitable
from pdesmith.solving.system import TIME, System
from pdesmith.solving.task import Task

Impulses = dict[float, list[sp.Expr]]
"""At each time, the integral across it of each equation's given terms."""


def impulses(task: Task) -> Impulses:
    system, found = task.system, Impulses()
    deltas = [d for r in system.residuals for d in atoms(r, sp.DiracDelta) if d.free_symbols == {TIME}]
    for delta in sorted(set(deltas), key=str):
        slope, mark = system.problem.jets.slope(delta.args[0], TIME), sp.Dummy()
        if delta.args[1:] or slope.free_symbols:
            raise Unsuitable("a step in time must be at a plain time, as in t < 5, and under one dt(...)")
        time = system.value(-delta.args[0].xreplace({TIME: sp.S.Zero}) / slope).real
        strengths = [
            residual.xreplace({delta: mark}).diff(mark) / abs(slope) for residual in system.residuals
        ]
        _require_clear(system, strengths)
        if (moment := _among(time, task.features["t"].breaks, system)) is not None:
            found[moment] = list(map(sp.Add, strengths, found.get(moment, [0] * len(strengths))))
        elif _among(time, system.problem.domain["t"], system) is not None:
            raise Unsuitable("a step under dt(...) lies at an end of the time range; put it into [initial]")
    is_diffusion = len(system.axes) == 1 and max(system.rates) == 1 and not system.is_first_order
    if (
        found
        and is_diffusion
        and any(_among(t, list(found), system) is not None for t in cast(Array, task.times))
    ):
        raise OutOfScope("a step under dt(...) falls on an output time")  # `monotone` reads the formula there
    return found


def _among(time: float, others: Sequence[float], system: System) -> float | None:
    return next((float(other) for other in others if abs(other - time) < 1e-9 * system.duration), None)


def _require_clear(system: System, strengths: list[sp.Expr]) -> None:
    """If a factor changes within the jump, the answer depends on the shape of the step."""
    for residual, strength in zip(system.residuals, strengths, strict=True):
        pairs = zip(system.jets(residual).values(), system.slopes(residual), strict=True)
        factors = sp.Tuple(strength, *[slope for jet, slope in pairs if jet.rate])
        switches = factors.atoms(Relational, sp.sign)
        if system.jets(factors) or factors.has(sp.DiracDelta) or any(s.has(TIME) for s in switches):
            raise Unsuitable("a factor of a time derivative changes in a jump; put it under dt(...) too")
        if strength != 0 and len(factors) == 1:
            raise Unsuitable("an impulse stands in an equation without a time derivative")
