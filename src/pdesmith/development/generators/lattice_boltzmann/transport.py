"""Advection–diffusion–reaction, read off the equations in whatever form they were written."""

from dataclasses import dataclass

import sympy as sp

from pdesmith.development.generators.family import (
    is_constant,
    linear_in,
    refusal,
    samples,
    terms_of,
    vanishes,
)
from pdesmith.language import Condition, Equation, Problem, separate

_FORM = "it solves c_t + div(v*c) = div(D*grad(c)) + R, where only R depends on the fields"


@dataclass(frozen=True)
class Species:
    """``scale * (name_t + div(velocity*name) - div(diffusivity*grad(name)) - reaction - source)``"""

    name: str
    scale: sp.Expr
    velocity: list[sp.Expr]
    diffusivity: sp.Expr
    anisotropy: list[sp.Expr]
    reaction: sp.Expr
    source: sp.Expr
    sides: dict[str, tuple[sp.Expr, sp.Expr]]
    """The a and b of ``a*name + b*name_n = g``."""


def read_transport(problem: Problem) -> list[Species]:
    return [_species(problem, *pair) for pair in zip(problem.fields, problem.equations, strict=True)]


def _species(problem: Problem, name: str, equation: Equation) -> Species:
    jets, axes, field = problem.jets, problem.axes, sp.Symbol(name)
    derivatives = [jets.symbol(name, subscript) for subscript in ("t", *axes, *[axis * 2 for axis in axes])]
    (scale, *coefficients), others = linear_in(problem, equation.residual, derivatives)
    for term in others:
        if derived := [
            symbol for symbol, (_, subscript) in problem.unknowns.found_in(term).items() if subscript
        ]:
            raise refusal(equation, next(part for part in terms_of(term) if part.has(*derived)), _FORM)
    slopes, curvatures = coefficients[: len(axes)], coefficients[len(axes) :]
    if problem.steady:
        scale = -sp.S.One if samples(problem, *curvatures).sum() > 0 else sp.S.One
    if vanishes(problem, scale) or (problem.steady and vanishes(problem, sum(curvatures))):
        raise refusal(
            equation, name, "each species needs a time derivative, or diffusion in a steady problem"
        )

    diffusivities = [-part / scale for part in curvatures]
    # D c_xx is (D c_x)_x - D_x c_x, and v c_x is (v c)_x - v_x c.
    velocity = [
        _sum(problem, slope / scale, jets.differentiate(diffusivity, axis))
        for axis, slope, diffusivity in zip(axes, slopes, diffusivities, strict=True)
    ]
    spreading = _sum(problem, *[jets.differentiate(*pair) for pair in zip(velocity, axes, strict=True)])
    held, free = separate(-sp.Add(*others) / scale, problem.unknowns)
    reaction = held if spreading == 0 else _sum(problem, held, spreading * field)
    if sp.Add(*velocity, reaction).has(sp.DiracDelta):
        raise refusal(equation, name, "a coefficient that jumps must stand inside dx(...) or div(...)")

    diffusivity, anisotropy = _split_diffusion(problem, equation, name, diffusivities, velocity)
    sides = {
        side: _robin(problem, side, condition, anisotropy)
        for side, conditions in problem.boundary.items()
        for condition in conditions
        if condition.field == name and not condition.surplus
    }
    return Species(name, scale, velocity, diffusivity, anisotropy, reaction, free, sides)


def _sum(problem: Problem, *parts: sp.Expr) -> sp.Expr:
    total = sp.Add(*[term for part in parts for term in terms_of(part)])
    if not total.has(sp.DiracDelta) and vanishes(problem, *parts) and not is_constant(problem, total):
        return sp.S.Zero
    return sp.factor_terms(total)


def _split_diffusion(
    problem: Problem, equation: Equation, name: str, diffusivities: list[sp.Expr], velocity: list[sp.Expr]
) -> tuple[sp.Expr, list[sp.Expr]]:
    """One diffusivity, and a constant factor for each axis."""
    common = next((part for part in diffusivities if not vanishes(problem, part)), sp.S.Zero)
    factors = []
    for axis, part, speed in zip(problem.axes, diffusivities, velocity, strict=True):
        term = part * problem.jets.symbol(name, axis * 2)
        if (samples(problem, part) < 0).any():
            raise refusal(equation, term, "the diffusivity is negative")
        if common == 0:
            factors.append(sp.S(int(speed != 0)))
            continue
        factors.append(sp.S.One if vanishes(problem, part, -common) else sp.cancel(part / common))
        if not is_constant(problem, factors[-1]):
            raise refusal(equation, term, "the diffusivities along the axes must be in a constant ratio")
        if factors[-1] == 0 and speed != 0:
            raise refusal(equation, speed * problem.jets.symbol(name, axis), "add diffusion along this axis")
    return common, factors


def _robin(
    problem: Problem, side: str, condition: Condition, anisotropy: list[sp.Expr]
) -> tuple[sp.Expr, sp.Expr]:
    name, axis = condition.field, side[0]
    (a, b), others = linear_in(
        problem, condition.operator, [sp.Symbol(name), problem.jets.symbol(name, axis)]
    )
    if others or condition.key != name:
        reason = f"a side takes one condition a*{name} + b*{name}_n = g"
        raise refusal(condition.text, others[0] if others else condition.operator, reason)
    if problem.space_order(name, axis) < 2 or anisotropy[problem.axes.index(axis)] == 0:
        raise refusal(
            condition.text, name, f"a species without diffusion along {axis} must be periodic there"
        )
    return a, b if side[1] == "+" else -b
