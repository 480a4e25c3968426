"""The time steppers that generated modules may use, and the choice among them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from pdesmith.development.algorithm import Algorithm
from pdesmith.errors import InputError

Kind = Literal["explicit", "implicit", "imex", "leapfrog", "exponential"]


class TimeStepper(NamedTuple):
    constant: str
    """Its name in the generated modules."""
    order: int
    kind: Kind
    title: str


STEPPERS = {
    "rk4": TimeStepper("RK4", 4, "explicit", "classical Runge-Kutta"),
    "ssprk3": TimeStepper("SSPRK3", 3, "explicit", "SSP-RK3"),
    "ssprk2": TimeStepper("SSPRK2", 2, "explicit", "SSP-RK2"),
    "midpoint": TimeStepper("MIDPOINT", 2, "explicit", "explicit midpoint"),
    "euler": TimeStepper("EULER", 1, "explicit", "forward Euler"),
    "sdirk2": TimeStepper("SDIRK2", 2, "implicit", "SDIRK2"),
    "crank_nicolson": TimeStepper("CRANK_NICOLSON", 2, "implicit", "Crank-Nicolson"),
    "bdf2": TimeStepper("BDF2", 2, "implicit", "BDF2"),
    "backward_euler": TimeStepper("BACKWARD_EULER", 1, "implicit", "backward Euler"),
    "imex2": TimeStepper("IMEX2", 2, "imex", "IMEX Runge-Kutta (2, 2, 2)"),
    "imex3": TimeStepper("IMEX3", 3, "imex", "IMEX Runge-Kutta (4, 4, 3)"),
    "imex_euler": TimeStepper("IMEX1", 1, "imex", "IMEX Euler"),
    "sbdf2": TimeStepper("SBDF2", 2, "imex", "semi-implicit BDF2"),
    "convex_splitting": TimeStepper("IMEX1", 1, "imex", "Eyre's linearly stabilised convex splitting"),
    "leapfrog": TimeStepper("LEAPFROG", 2, "leapfrog", "leapfrog"),
    "etdrk4": TimeStepper("ETDRK4", 4, "exponential", "ETDRK4"),
}
_FAMILIES = {
    "runge_kutta": "explicit",
    "ssp": "explicit",
    "explicit": "explicit",
    "implicit": "implicit",
    "imex": "imex",
}


def of_kinds(*kinds: Kind) -> list[str]:
    return [
        name
        for kind in kinds
        for name, one in STEPPERS.items()
        if one.kind == kind and name != "convex_splitting"
    ]


def choose_stepper(algorithm: Algorithm, suitable: Sequence[str]) -> tuple[str, TimeStepper]:
    """The first of `suitable` that is what the task asks for."""
    asked, order = algorithm.stepper, algorithm.time_order
    named = [
        name
        for name in suitable
        if asked in (None, name) or _FAMILIES.get(asked or "") == STEPPERS[name].kind
    ]
    if not named:
        raise InputError(
            f"algorithm.stepper: {asked} is not built in for this method and problem; "
            f"use {', '.join(dict.fromkeys(suitable))}, or pass --model"
        )
    if not (exact := [name for name in named if order in (None, STEPPERS[name].order)]):
        orders = " or ".join(sorted({str(STEPPERS[name].order) for name in named}))
        raise InputError(
            f"the task asks for order {order} in time, but {asked or 'a built-in stepper'} has {orders} here"
        )
    return exact[0], STEPPERS[exact[0]]
