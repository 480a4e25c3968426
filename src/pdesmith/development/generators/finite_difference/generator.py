"""The choice of order and stepper, and the module that has them."""

from functools import partial

import sympy as sp

from pdesmith.development.draft import Draft
from pdesmith.development.generators.evolution import Evolution
from pdesmith.development.generators.family import refusal, terms_of
from pdesmith.development.generators.finite_difference import py_pde
from pdesmith.development.generators.finite_difference.closures import Closures
from pdesmith.development.generators.finite_difference.kernels import LoopNest, kernel
from pdesmith.development.generators.finite_difference.stencils import StencilForm
from pdesmith.development.generators.stepping import STEPPERS, TimeStepper, choose_stepper, of_kinds
from pdesmith.development.generators.writing import Definition, Module, written
from pdesmith.development.libraries import Library
from pdesmith.development.source import Verbatim
from pdesmith.development.task import ProblemBlock
from pdesmith.errors import InputError
from pdesmith.language import Problem

_SPARE = {6: 3, 8: 11}
"""By the order. With these, no eigenvalue of a wave, a beam or advection has a positive real part."""
_ORDER_AT_SIDES = 2.25
"""What is left of a Runge-Kutta method's order where a flux that changes with time drives diffusion."""
_ARRAYS = {"state": "Array", "out": "Array"}


def generate(block: ProblemBlock, library: Library) -> Draft:
    derive = py_pde.derive if library.profile.generator == "py-pde" else _derive
    return written(partial(derive, block), block, library)


def _derive(block: ProblemBlock, evolution: Evolution) -> Module:
    problem, algorithm, rates = evolution.problem, block.algorithm, evolution.rates
    if (order := algorithm.order or 2) not in (2, 4, 6, 8):
        raise InputError(f"algorithm.order: central differences have order 2, 4, 6 or 8, not {order}")
    algebraic = tuple(field for field in problem.fields if not problem.time_order(field))
    form, closures = StencilForm(evolution, list(rates), order), Closures(evolution)
    _require_no_rates_at_sides(problem)
    highest = max(problem.space_order(field, axis) for field in problem.fields for axis in problem.axes)
    stepper = (
        STEPPERS["backward_euler"] if problem.steady else _stepper(block, evolution, closures, order, highest)
    )
    parts = {state: _split(problem, rate, stepper) for state, rate in rates.items()}
    lowered = [[form.at(pair[half], form.centre) for pair in parts.values()] for half in (0, 1)]
    kernels = {
        name: kernel(
            form,
            name,
            meaning,
            {f"out[{row}": r for row, r in enumerate(results) if r != 0},
            _ARRAYS,
            "state",
        )
        for name, meaning, results in zip(
            ("_rates", "_stiff_rates"),
            ("What is stepped explicitly.", "What is solved for."),
            lowered,
            strict=True,
        )
        if any(result != 0 for result in results)
    }
    calls = [one.call for one in kernels.values()]
    if len(calls) > 1:
        calls = ["if stiff:", f"    {calls[1]}", "else:", f"    {calls[0]}"]
    elif stepper.kind == "imex":
        calls = ["if stiff:" if "_stiff_rates" in kernels else "if not stiff:", f"    {calls[0]}"]
    methods = [Definition("evaluate(self, t: float, state: Array, out: Array, stiff: bool) -> None", calls)]
    if stepper.kind == "leapfrog":
        kernels["_leap"] = leap = _leap(form, lowered[0])
        methods.append(
            Definition(
                "leap(self, t: float, dt: float, now: Array, old: Array) -> None",
                ["self.fill(t, now)", leap.call],
            )
        )
    is_complex, is_single = problem.jets.is_complex, algorithm.precision == "float32"
    if is_single and stepper.kind in ("implicit", "imex"):
        raise InputError("algorithm.precision: Newton's method needs float64; choose an explicit stepper")
    is_damped = highest % 2 == 0 and not is_complex and all(problem.time_order(f) < 2 for f in problem.fields)
    has_stiff_sides = is_damped and order > 4 and any(closures.slopes.values())
    settings = {
        "states": tuple(rates),
        "algebraic": algebraic,
        "periodic": problem.periodic and repr("".join(sorted(problem.periodic))),
        "held": closures.held,
        "ghosts": form.radius,
        "closure": max(order + highest - 1, 2),
        "spare": _SPARE.get(order) if closures.held and not is_damped else 0,
        "steps_values": order > 2 and stepper.kind == "explicit" and closures.has_plain_values,
        "needs_corners": form.has_corners,
        "steady": problem.steady,
        "stepper": not problem.steady and stepper.constant,
        "courant": algorithm.cfl,
        "dtype": (is_complex or is_single)
        and f"np.{'complex' if is_complex else 'float'}{(32 if is_single else 64) * (1 + is_complex)}",
    }
    # The stable step falls as this power of the cell.
    power = (
        max(1, highest / max(1, *map(problem.time_order, problem.fields)))
        if stepper.kind in ("explicit", "leapfrog")
        else 1
    )
    steps = "Newton's method" if problem.steady else f"{stepper.title} steps"
    return Module(
        "finite_difference",
        f"Central differences of order {order} with {steps}",
        "differences",
        ["Differences", "LEAPFROG"],
        [*rates.values(), *closures.expressions],
        {key: value for key, value in settings.items() if value},
        [*methods, *closures.methods()],
        [one.definition for one in kernels.values()],
        order,
        None if problem.steady else stepper.order,
        order / (min(stepper.order, _ORDER_AT_SIDES) if has_stiff_sides else stepper.order) - power,
    )


def _stepper(
    block: ProblemBlock, evolution: Evolution, closures: Closures, order: int, highest: int
) -> TimeStepper:
    problem, rates = evolution.problem, evolution.rates
    orders = set(map(problem.time_order, problem.fields))
    if 0 in orders:
        return choose_stepper(block.algorithm, of_kinds("implicit"))[1]
    explicit, others = of_kinds("explicit"), of_kinds("implicit", "imex")
    suitable = others + explicit if highest > 2 * min(orders) else explicit + others
    speeds = [sp.Symbol(state) for state in list(rates)[len(problem.fields) :]]
    accelerations = list(rates.values())[len(problem.fields) :]
    is_plain = orders == {2} and not sp.Tuple(*closures.expressions).has(*speeds)
    for speed, rate in zip(speeds, accelerations, strict=True) if is_plain else ():
        others_held = [
            s for s, (_, sub) in problem.unknowns.found_in(rate).items() if "t" in sub and s != speed
        ]
        is_plain &= not (others_held or rate.diff(speed).has(speed, sp.Derivative))
    if is_plain:
        suitable = ["leapfrog", *suitable] if order == 2 else [*suitable, "leapfrog"]
    return choose_stepper(block.algorithm, suitable)[1]


def _split(problem: Problem, rate: sp.Expr, stepper: TimeStepper) -> tuple[sp.Expr, sp.Expr]:
    """The explicit and the implicit part. For IMEX the latter has the second and higher derivatives."""
    if stepper.kind != "imex":
        return (sp.S.Zero, rate) if stepper.kind == "implicit" else (rate, sp.S.Zero)

    def is_stiff(term: sp.Expr) -> bool:
        found = problem.unknowns.found_in(problem.jets.expand(term)).values()
        is_velocity = term.is_Symbol and any("t" in subscript for _, subscript in found)
        return is_velocity or any(len(subscript.replace("t", "")) > 1 for _, subscript in found)

    terms = terms_of(rate)
    return sp.Add(*[t for t in terms if not is_stiff(t)]), sp.Add(*filter(is_stiff, terms))


def _leap(form: StencilForm, rates: list[sp.Expr]) -> LoopNest:
    """With the velocity as (new - old)/(2 dt), each equation is linear in its new value."""
    count, dt, results = len(rates) // 2, Verbatim("dt"), {}
    here = ", ".join(f"i{axis}" for axis in form.axes)
    for row, (speed, acceleration) in enumerate(zip(rates[:count], rates[count:], strict=True)):
        now, old = form.at(sp.Symbol(form.states[row]), form.centre), Verbatim(f"old[{row}, {here}]")
        friction = -acceleration.diff(speed) * dt / 2
        results[f"old[{row}"] = (
            2 * now - (1 - friction) * old + dt**2 * acceleration.xreplace({speed: sp.S.Zero})
        ) / (1 + friction)
    own = {"now": "Array", "old": "Array", "dt": "float"}
    return kernel(form, "_leap", "The next values, written over the old ones.", results, own, "now")


def _require_no_rates_at_sides(problem: Problem) -> None:
    for equation in problem.equations if problem.boundary else ():
        for symbol, (_, subscript) in problem.unknowns.found_in(equation.residual).items():
            if "t" in subscript and set(subscript) - {"t"} - problem.periodic:
                raise refusal(equation, symbol, "a rate may be differentiated only along a periodic axis")
