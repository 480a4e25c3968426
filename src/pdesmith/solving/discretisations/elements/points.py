"""Point sources: terms such as ``q*delta(x - a)*delta(y - b)``."""

from dataclasses import dataclass
from itertools import combinations

import sympy as sp

from pdesmith.language import Jets, Partial
from pdesmith.solving.stops import Unsuitable


@dataclass(frozen=True)
class PointSource:
    strength: sp.Expr
    """In the coordinates and in data."""
    place: tuple[float, ...]


def without_point_sources(
    equation: sp.Expr, jets: Jets, unknowns: Jets, axes: tuple[str, ...]
) -> tuple[sp.Expr, list[PointSource]]:
    """A single delta stays, for it is the derivative of a flux."""
    steps = {p: found for p in sorted(equation.atoms(Partial), key=str) if (found := _step(jets, p, axes))}
    marks = {step: sp.Dummy() for step in steps}
    marked, absent, sources = equation.xreplace(marks), dict.fromkeys(marks.values(), sp.S.Zero), []

    def weight(*chosen: Partial) -> sp.Expr:
        slope = marked
        for step in chosen:
            slope = jets.slope(slope, marks[step])
        return slope.xreplace(absent)

    for chosen in (c for count in range(2, len(axes) + 1) for c in combinations(steps, count)):
        if (strength := jets.expand(weight(*chosen))) != 0:
            places = {step.args[1].name: steps[step][0] for step in chosen}
            if len(places) < len(axes) or unknowns.found_in(strength):
                raise Unsuitable("a product of deltas must have one for each axis, and hold no field")
            heights = sp.Mul(*[steps[step][1] for step in chosen])
            sources.append(PointSource(strength * heights, tuple(places[axis] for axis in axes)))
    if not sources:
        return equation, []
    return sp.Add(weight(), *[weight(step) * step for step in steps]), sources


def _step(jets: Jets, partial: Partial, axes: tuple[str, ...]) -> tuple[float, sp.Expr] | None:
    """The place and the height, if this is the derivative of a single step in space."""
    axis, (height, delta) = partial.args[1], jets.expand(partial).as_coeff_Mul()
    if axis.name not in axes or not isinstance(delta, sp.DiracDelta) or delta.args[1:]:
        return None
    slope, offset = jets.slope(delta.args[0], axis), delta.args[0].xreplace({axis: sp.S.Zero})
    return (float(-offset / slope), height / abs(slope)) if slope.is_number and offset.is_number else None
