"""Incompressible flow and its viscosity law, read off the equations."""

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
from pdesmith.language import Equation, Problem, separate

SHEAR_RATE = sp.Symbol("shear rate", positive=True)
_FORM = "it solves u_t + (u·grad) u = -grad(p) + div(2*mu*E) + force, with mu a function of sqrt(2 E:E)"
_SIDES = "a side gives the velocity, or its normal part and tangential gradients, or the pressure as well"


@dataclass(frozen=True)
class Given:
    """``factor * quantity = case.boundary[side][key]``; a gradient is along the outward normal."""

    key: str
    factor: sp.Expr
    is_gradient: bool = False


@dataclass(frozen=True)
class Side:
    velocity: list[Given | None]
    pressure: Given | None
    strain: sp.Expr
    """The factor of ∂u_n/∂n beside the kinematic pressure."""

    @property
    def is_wall(self) -> bool:
        return all(part and not part.is_gradient for part in self.velocity)


@dataclass(frozen=True)
class Flow:
    """The momentum equation of each axis is `scales` times the one per unit of density."""

    velocity: list[str]
    pressure: str
    source_keys: list[str]
    scales: list[sp.Expr]
    density: sp.Expr
    has_inertia: bool
    viscosity: sp.Expr
    force: list[sp.Expr]
    sides: dict[str, Side]


def is_flow(problem: Problem) -> bool:
    return bool(problem.constraints)


def read_flow(problem: Problem) -> Flow:
    jets, axes, pressure = problem.jets, problem.axes, problem.constraints[0]
    equations = dict(zip(problem.fields, problem.equations, strict=True))
    velocity = _velocity(problem, equations.pop(pressure))
    keys = []
    for axis in axes:
        slope = jets.symbol(pressure, axis)
        pushed = [key for key, equation in equations.items() if equation.residual.has(slope)]
        if len(pushed) != 1:
            raise refusal(problem.equations[0], slope, "it must stand in exactly one momentum equation")
        keys += pushed
    for key in equations.keys() - keys:
        raise refusal(equations[key], key, "flow cannot be coupled to another field")
    momentum = [equations[key] for key in keys]

    scales, pushes, inertia = zip(
        *[_scales(problem, *parts, pressure) for parts in zip(momentum, velocity, axes, strict=True)],
        strict=True,
    )
    density, has_inertia = sp.cancel(scales[0] / pushes[0]), inertia[0] != 0
    viscosity = _viscosity(problem, momentum[0], velocity, scales[0])
    force = []
    for a, (equation, scale) in enumerate(zip(momentum, scales, strict=True)):
        held, free = separate(equation.residual / scale, problem.unknowns)
        expected = (
            _momentum(problem, velocity, a, viscosity, has_inertia) + jets.symbol(pressure, axes[a]) / density
        )
        _require_same(problem, equation, velocity, held, expected)
        force.append(-free)
    sides = {side: _side(problem, side, velocity, pressure, density) for side in problem.boundary}
    return Flow(velocity, pressure, keys, list(scales), density, has_inertia, viscosity, force, sides)


def _velocity(problem: Problem, continuity: Equation) -> list[str]:
    """The component along each axis is the one that continuity differentiates along it."""
    found = problem.unknowns.found_in(continuity.residual)
    by_axis = {subscript: name for name, subscript in found.values()}
    coefficients, others = linear_in(problem, continuity.residual, list(found))
    is_divergence = sorted(by_axis) == sorted(problem.axes) and len(found) == len(set(by_axis.values())) > 1
    if others or not is_divergence or not all(vanishes(problem, c, -coefficients[0]) for c in coefficients):
        term = others[0] if others else continuity.residual
        raise refusal(continuity, term, "the only constraint that it knows is div(u) = 0, in 2-D or 3-D")
    return [by_axis[axis] for axis in problem.axes]


def _scales(
    problem: Problem, equation: Equation, name: str, axis: str, pressure: str
) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """The factors of the acceleration, of the pressure gradient, and of advection."""
    jets, across = problem.jets, next(other for other in problem.axes if other != axis)
    push, rate = (
        jets.slope(equation.residual, jets.symbol(*pair)) for pair in ((pressure, axis), (name, "t"))
    )
    # Across the axis, since (u u)_x has twice the factor of u u_x.
    carrier = _velocity(problem, problem.equations[problem.fields.index(pressure)])[
        problem.axes.index(across)
    ]
    inertia = jets.slope(jets.slope(equation.residual, sp.Symbol(carrier)), jets.symbol(name, across))
    scale = rate if not problem.steady else inertia if inertia != 0 else push
    for factor, symbol in ((push, jets.symbol(pressure, axis)), (scale, jets.symbol(name, "t"))):
        if factor == 0 or not is_constant(problem, factor):
            raise refusal(equation, (factor or 1) * symbol, "its factor must be a constant, not zero")
    return scale, push, inertia


def _viscosity(problem: Problem, equation: Equation, velocity: list[str], scale: sp.Expr) -> sp.Expr:
    """In simple shear the factor of u_xx is twice the viscosity, whatever the law."""
    jets, (first, second, *_) = problem.jets, problem.axes
    along, across = (
        -jets.slope(equation.residual, jets.symbol(velocity[0], a * 2)) / scale for a in (first, second)
    )
    law = across
    if held := problem.unknowns.found_in(along, across):
        simple_shear = dict.fromkeys(held, sp.S.Zero) | {jets.symbol(velocity[0], second): SHEAR_RATE}
        law = sp.powsimp(along.xreplace(simple_shear) / 2)
    at_unit_shear = law.xreplace({SHEAR_RATE: sp.S.One})
    if not is_constant(problem, at_unit_shear) or not samples(problem, at_unit_shear).min() > 0:
        term = across * jets.symbol(velocity[0], second * 2) if across != 0 else "the lack of viscosity"
        raise refusal(equation, term, "the viscosity must be positive, and depend on the shear rate alone")
    return law


def _momentum(
    problem: Problem, velocity: list[str], a: int, viscosity: sp.Expr, has_inertia: bool
) -> sp.Expr:
    """The acceleration along an axis less the viscous force."""
    jets, axes = problem.jets, problem.axes
    gradient = sp.Matrix([[jets.symbol(name, axis) for axis in axes] for name in velocity])
    twice_strain = gradient + gradient.T
    law = viscosity.xreplace({SHEAR_RATE: sp.sqrt(sum(part**2 for part in twice_strain) / 2)})
    total = sp.S.Zero if problem.steady else jets.symbol(velocity[a], "t")
    for b, axis in enumerate(axes):
        total += int(has_inertia) * sp.Symbol(velocity[b]) * gradient[a, b]
        total -= jets.differentiate(law * twice_strain[a, b], axis)
    return total


def _require_same(
    problem: Problem, equation: Equation, velocity: list[str], written: sp.Expr, expected: sp.Expr
) -> None:
    """Equal wherever the velocity has no divergence."""
    jets, last = problem.jets, problem.axes[-1]
    continuity = {
        symbol: -sum(
            jets.symbol(n, subscript.replace(last, axis, 1))
            for n, axis in zip(velocity[:-1], problem.axes, strict=False)
        )
        for symbol, (name, subscript) in problem.unknowns.found_in(written, expected).items()
        if name == velocity[-1] and last in subscript
    }
    parts = [*sp.Add.make_args(written), *sp.Add.make_args(-expected)]
    if vanishes(problem, *[part.xreplace(continuity) for part in parts]):
        return
    left_over = sp.Add(*terms_of(written), *terms_of(-expected))
    own = [term for term in terms_of(written) if term in sp.Add.make_args(left_over)]
    culprit = min(own or sp.Add.make_args(left_over), key=sp.count_ops)
    raise refusal(equation, culprit if sp.count_ops(culprit) < 12 else "the viscous term", _FORM)


def _side(problem: Problem, side: str, velocity: list[str], pressure: str, density: sp.Expr) -> Side:
    normal, way = problem.axes.index(side[0]), 1 if side[1] == "+" else -1
    values, slopes = ([problem.jets.symbol(name, s) for name in velocity] for s in ("", side[0]))
    parts: list[Given | None] = [None] * len(velocity)
    given_pressure, strain = None, sp.S.Zero
    for condition in (c for c in problem.boundary[side] if not c.surplus):
        factors, others = linear_in(problem, condition.operator, [sp.Symbol(pressure), *values, *slopes])
        used = [index for index, factor in enumerate(factors) if factor != 0]
        is_plain = not others and all(is_constant(problem, factor) for factor in factors)
        if is_plain and used in ([0], [0, 1 + len(velocity) + normal]) and not given_pressure:
            given_pressure = Given(condition.key, factors[0] * density)
            strain = factors[1 + len(velocity) + normal] / given_pressure.factor
        elif is_plain and len(used) == 1 and used[0] and not parts[(used[0] - 1) % len(velocity)]:
            is_gradient, axis = divmod(used[0] - 1, len(velocity))
            parts[axis] = Given(condition.key, factors[used[0]] * way**is_gradient, bool(is_gradient))
        else:
            raise refusal(condition.text, others[0] if others else condition.operator, _SIDES)
    through = parts[normal]
    is_wall = through is not None and not through.is_gradient
    if is_wall == bool(given_pressure) or any(part is None for a, part in enumerate(parts) if a != normal):
        written = ", ".join(condition.text for condition in problem.boundary[side])
        hint = f'write an outlet as ["{pressure} = 0", "{velocity[normal - 1]}_n = 0"]'
        raise refusal(written, f"side {side}", f"{_SIDES}; {hint}")
    return Side(parts, given_pressure, strain)
