"""Tables and point sources, written in terms of kinks and steps so that every method knows them."""

from collections.abc import Sequence
from itertools import pairwise

import sympy as sp

from pdesmith.language.calculus import Partial

MAX_ROWS = 200


def interpolated(argument: sp.Expr, rows: Sequence[tuple[sp.Expr, sp.Expr]]) -> sp.Expr:
    """Straight between rows that are in order, and level beyond the first and the last."""
    slopes = [0, *[(b[1] - a[1]) / (b[0] - a[0]) for a, b in pairwise(rows)], 0]
    bends = zip(rows, pairwise(slopes), strict=True)
    kinks = [(after - before) / 2 * sp.Abs(argument - at) for (at, _), (before, after) in bends]
    return sp.Add((rows[0][1] + rows[-1][1]) / 2, *kinks)


def impulse(coordinate: sp.Symbol, place: sp.Expr) -> sp.Expr:
    """Dirac's delta, as the derivative of a step."""
    return Partial(sp.Piecewise((0, coordinate < place), (1, True)), coordinate)
