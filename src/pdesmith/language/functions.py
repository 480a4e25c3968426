"""The built-in constants and functions: their names, their SymPy forms and their NumPy forms."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

CONSTANTS = {"pi": sp.pi, "π": sp.pi, "E": sp.E, "I": sp.I}


class Function(NamedTuple):
    symbolic: Any
    numeric: Callable[..., Any] | None = None
    """None for a function that SymPy rewrites in terms of others."""
    arguments: range = range(1, 2)


def _special(name: str) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        import scipy.special  # slow to import, and rarely needed

        return getattr(scipy.special, name)(*arguments)

    return call


def _sech(z: Any) -> Any:
    decay = np.exp(np.where(np.real(z) < 0, z, -z))  # cosh would overflow
    return 2 * decay / (1 + decay**2)


_TWO, _SEVERAL = range(2, 3), range(2, 9)
FUNCTIONS = {
    **{n: Function(getattr(sp, n), getattr(np, n)) for n in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{n: Function(getattr(sp, n), getattr(np, n)) for n in ("asin", "acos", "atan", "exp", "log")},
    **{n: Function(getattr(sp, n), getattr(np, n)) for n in ("asinh", "acosh", "atanh", "sign")},
    **{n: Function(getattr(sp, n), _special(n)) for n in ("erf", "erfc")},
    "cot": Function(sp.cot, lambda z: 1 / np.tan(z)),
    "sec": Function(sp.sec, lambda z: 1 / np.cos(z)),
    "csc": Function(sp.csc, lambda z: 1 / np.sin(z)),
    "coth": Function(sp.coth, lambda z: 1 / np.tanh(z)),
    "csch": Function(sp.csch, lambda z: 1 / np.sinh(z)),
    "sech": Function(sp.sech, _sech),
    "sqrt": Function(sp.sqrt),
    "log10": Function(lambda z: sp.log(z) / sp.log(10)),
    "abs": Function(sp.Abs, np.abs),
    "conj": Function(sp.conjugate, np.conj),
    "real": Function(sp.re, np.real),
    "imag": Function(sp.im, np.imag),
    "arg": Function(sp.arg, np.angle),
    "atan2": Function(sp.atan2, np.atan2, _TWO),
    "besselj": Function(sp.besselj, _special("jv"), _TWO),
    "besseli": Function(sp.besseli, _special("iv"), _TWO),
    "min": Function(sp.Min, lambda *values: reduce(np.minimum, values), _SEVERAL),
    "max": Function(sp.Max, lambda *values: reduce(np.maximum, values), _SEVERAL),
    "where": Function(lambda test, a, b: sp.Piecewise((a, test), (b, True)), arguments=range(3, 4)),
}
OTHER_SPELLINGS = {"Abs": "abs", "ln": "log", "arcsin": "asin", "arccos": "acos", "arctan": "atan"}
