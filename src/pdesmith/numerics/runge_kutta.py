"""Explicit and diagonally implicit Runge-Kutta methods. A method is a tableau."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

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
    error: tuple[float, ...] = ()
    """The weights of an embedded estimate. The last is for the slope at the step's end."""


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
DORMAND_PRINCE = Tableau(
    (
        (1 / 5,),
        (3 / 40, 9 / 40),
        (44 / 45, -56 / 15, 32 / 9),
        (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
        (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
        (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
    ),
    is_explicit=True,
    error=(71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40),
)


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


def explicit(
    tableau: Tableau, rate: Callable[[float, Array], Array], allowed: Callable[[Array], Array]
) -> Stepper:
    """For ``y' = rate(t, y)``. The embedded error is a root mean square, relative to ``allowed(y)``."""

    def step(last: Step, size: float) -> Step | None:
        def solve(stage: Stage) -> Array:
            is_known = last.size and tableau.error and stage.before[1] is last.state
            return np.asarray(
                stage.base + stage.size * (last.stages[-1] if is_known else rate(*stage.before))
            )

        taken = runge_kutta(tableau, solve)(last, size)
        if taken is not None and tableau.error:
            taken.stages.append(rate(taken.time, taken.state))
            error = _combined(size, tableau.error, taken.stages) / allowed(taken.state)
            taken.error = float(np.sqrt(np.mean(abs(error) ** 2)))
        return taken

    return step


def _combined(size: float, weights: Sequence[float], slopes: Sequence[Array]) -> Array | float:
    return sum(size * weight * slope for weight, slope in zip(weights, slopes, strict=False) if weight)
