"""The stencil form for py-pde, which has the grid, the ghost cells and the steppers."""

import sympy as sp

from pdesmith.development.generators.evolution import Evolution
from pdesmith.development.generators.family import refusal
from pdesmith.development.generators.finite_difference.kernels import kernel
from pdesmith.development.generators.finite_difference.stencils import StencilForm
from pdesmith.development.generators.stepping import choose_stepper
from pdesmith.development.generators.writing import ArrayPrinter, Definition, Module, bindings, unpacked
from pdesmith.development.task import ProblemBlock
from pdesmith.errors import InputError
from pdesmith.language import Condition

_SOLVERS = {"rk4": "runge-kutta", "euler": "euler"}


def derive(block: ProblemBlock, evolution: Evolution) -> Module:
    problem, algorithm, rates = evolution.problem, block.algorithm, evolution.rates
    form = StencilForm(evolution, list(rates), 2)
    results = {f"out[{row}": form.at(rate, form.centre) for row, rate in enumerate(rates.values())}
    is_plain = all(map(problem.time_order, problem.fields)) and not problem.jets.is_complex
    if (
        (algorithm.order or 2) != 2
        or form.radius > 1
        or form.has_corners
        or not is_plain
        or algorithm.precision != "float64"
    ):
        raise InputError(
            "for py-pde the built-in generator writes second-order differences in float64, for real fields "
            "that evolve, with no mixed derivative and none above the second; use --library standalone, or "
            "pass --model"
        )
    name, stepper = choose_stepper(algorithm, list(_SOLVERS))
    rate = kernel(
        form, "_rates", "The rate of each field.", results, {"state": "Array", "out": "Array"}, "state"
    )
    methods = [Definition("evaluate(self, t: float, state: Array, out: Array) -> None", [rate.call])]
    body, operators = [], []
    for side, conditions in problem.boundary.items():
        for condition in (condition for condition in conditions if not condition.surplus):
            factors = _factors(evolution, side, condition)
            operators += factors
            body += [f'point = self.place("{side}")', *bindings(evolution, factors, "t, *point")]
            body += (
                [unpacked(problem.axes, "point")]
                if sp.Tuple(*factors).has(*map(sp.Symbol, problem.axes))
                else []
            )
            a, b = map(ArrayPrinter().doprint, factors)
            given = f'self.boundary["{side}"]["{condition.key}"](t, *point)'
            body.append(f'found["{side}", "{condition.field}"] = {a}, {b}, {given}')
    if body:
        signature = "conditions(self, t: float) -> dict[tuple[str, str], tuple[Any, Any, Any]]"
        methods.append(Definition(signature, ["found = {}", *body, "return found"]))
    settings = {
        "states": tuple(rates),
        "periodic": problem.periodic and repr("".join(sorted(problem.periodic))),
        "solver": repr(_SOLVERS[name]),
        "radius": 2.6 if name == "rk4" else 2,
        "courant": algorithm.cfl,
    }
    is_diffusive = all(
        problem.space_order(f, a) > problem.time_order(f) for f in problem.fields for a in problem.axes
    )
    return Module(
        "finite_difference",
        f"Central differences of order 2 on py-pde's cells, with {stepper.title} steps",
        "py_pde",
        ["StencilPDE"],
        [*rates.values(), *operators],
        {key: value for key, value in settings.items() if value},
        methods,
        [rate.definition],
        2,
        stepper.order,
        2 / stepper.order - 1 - is_diffusive,
    )


def _factors(evolution: Evolution, side: str, condition: Condition) -> list[sp.Expr]:
    """The a and b of ``a*u + b*u_n = g``."""
    operator = evolution.named(evolution.jets.expand(condition.operator))
    a, b = (operator.diff(evolution.jets.symbol(condition.field, letters)) for letters in ("", side[0]))
    found = evolution.problem.unknowns.found_in
    if found(a, b) or len(found(operator)) > (a != 0) + (b != 0) or condition.key != condition.field:
        raise refusal(condition.text, condition.operator, "py-pde takes one condition a*u + b*u_n = g")
    return [a, b if side[1] == "+" else -b]
