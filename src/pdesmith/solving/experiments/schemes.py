"""Runge-Kutta methods, as tableaux."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scheme:
    """Each row gives the next state from the slopes so far, and the last row gives the step's result.

    A row's last weight belongs to a new slope. An explicit scheme takes that slope at the state before, and
    an implicit one at the state that the row defines.
    """

    rows: tuple[tuple[float, ...], ...]
    is_explicit: bool


_G2 = 1 - 0.5**0.5
_G3 = 0.435866521508459  # the root of 6g^3 - 18g^2 + 9g - 1 that makes the scheme L-stable

SCHEMES = {
    "forward_euler": Scheme(((1,),), is_explicit=True),
    "rk4": Scheme(((1 / 2,), (0, 1 / 2), (0, 0, 1), (1 / 6, 1 / 3, 1 / 3, 1 / 6)), is_explicit=True),
    "backward_euler": Scheme(((1,),), is_explicit=False),
    "sdirk2": Scheme(((_G2,), (1 - _G2, _G2)), is_explicit=False),
    "sdirk3": Scheme(
        (
            (_G3,),
            ((1 - _G3) / 2, _G3),
            (-(6 * _G3**2 - 16 * _G3 + 1) / 4, (6 * _G3**2 - 20 * _G3 + 5) / 4, _G3),
        ),
        is_explicit=False,
    ),
}
