"""Explicit and diagonally implicit Runge-Kutta methods. A method is a tableau."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pdesmith.numerics import Array
from pdesmith.numerics.stepping import Step, Stepper


@dataclass(frozen=True)
class Tableau:
    """Each row gives the next state from the slopes so far, and the last row gives the step's result.

    A row's last weight belongs to a new slope. An explicit method takes that slope at the state before, and
    an implicit one at the state that the row defines.
    """

    rows: tuple[tuple[float, ...], ...]
    is_explicit: bool


_G2 = 1 - 0.5**0.5
_G3 = 0.435866521508459  # the root of 6g^3 - 18g^2 + 9g - 1 that makes the method L-stable

TABLEAUX = {
    "forward_euler": Tableau(((1,),), is_explicit=True),
    "rk4": Tableau(((1 / 2,), (0, 1 / 2), (0, 0, 1), (1 / 6, 1 / 3, 1 / 3, 1 / 6)), is_explicit=True),
    "backward_euler": Tableau(((1,),), is_explicit=False),
    "sdirk2": Tableau(((_G2,), (1 - _G2, _G2)), is_explicit=False),
    "sdirk3": Tableau(
        (
            (_G3,),
            ((1 - _G3) / 2, _G3),
            (-(6 * _G3**2 - 16 * _G3 + 1) / 4, (6 * _G3**2 - 20 * _G3 + 5) / 4, _G3),
        ),
        is_explicit=False,
    ),
}


class Stage(NamedTuple):
    """Find the state y at `time` whose slope is ``(y - base)/size``. The last stage ended at `before`."""

    time: float
    base: Array
    size: float
    before: tuple[float, Array]


def runge_kutta(tableau: Tableau, solve: Callable[[Stage], Array | None]) -> Stepper:
    """For any system whose stages `solve` can find. It leaves the slopes in `Step.stages`."""

    def step(last: Step, size: float) -> Step | None:
        slopes: list[Array] = []
        latest = last.time, last.state
        for row in tableau.rows:
            base = last.state + _combined(size, row, slopes)
            stage = Stage(last.time + sum(row) * size, base, row[-1] * size, latest)
            if (state := solve(stage)) is None:
                return None
            latest = stage.time, state
            slopes.append((state - base) / stage.size)
        return Step(*latest, size, stages=slopes)

    return step


def strong_stability_preserving(euler: Callable[[float, Array, float], Array | None]) -> Stepper:
    """Ketcheson's method of order four (2008), from ``euler(time, state, size)``.

    It is a mean of ten Euler steps of a sixth of its size, so it keeps any convex bound that they keep.
    """

    def advanced(time: float, state: Array, size: float) -> Array | None:
        for stage in range(5):
            if (moved := euler(time + stage * size / 6, state, size / 6)) is None:
                return None
            state = moved
        return state

    def step(last: Step, size: float) -> Step | None:
        if (first := advanced(last.time, last.state, size)) is None:
            return None
        if (second := advanced(last.time + size / 3, 0.6 * last.state + 0.4 * first, size)) is None:
            return None
        return Step(last.time + size, 0.04 * last.state + 0.36 * first + 0.6 * second, size)

    return step


def _combined(size: float, weights: Sequence[float], slopes: Sequence[Array]) -> Array | float:
    return sum(size * weight * slope for weight, slope in zip(weights, slopes, strict=False) if weight)
