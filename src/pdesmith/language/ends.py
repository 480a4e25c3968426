"""Ends that move or lie at infinity, and the maps that bring them to fixed, finite places."""

from dataclasses import dataclass

import sympy as sp

_NEARLY_ONE = 1 + sp.Float(2**-46)
"""It keeps the image of an infinite end finite, at about 1e14 lengths."""


@dataclass(frozen=True)
class AxisMap:
    """The coordinate keeps its letter: `outer` is the user's in terms of the mapped one, and `inner` the
    reverse. Both may hold lumped unknowns."""

    outer: sp.Expr
    inner: sp.Expr
    range: tuple[float, float]
    """Of the mapped coordinate."""


def axis_map(axis: str, low: sp.Expr, high: sp.Expr, length: float) -> AxisMap:
    """Half of the mapped range of an infinite axis lies within about `length` of its end, or of zero."""
    x = sp.Symbol(axis)
    if low.is_infinite and high.is_infinite:
        root = sp.sqrt(length**2 + 4 * _NEARLY_ONE * x**2)
        return AxisMap(length * x / (_NEARLY_ONE - x**2), 2 * _NEARLY_ONE * x / (length + root), (-1, 1))
    if high.is_infinite:
        return AxisMap(
            low + length * x / (_NEARLY_ONE - x), _NEARLY_ONE * (x - low) / (length + x - low), (0, 1)
        )
    if low.is_infinite:
        return AxisMap(
            high + length * x / (_NEARLY_ONE + x), _NEARLY_ONE * (x - high) / (length + high - x), (-1, 0)
        )
    return AxisMap(low + (high - low) * x, (x - low) / (high - low), (0, 1))
