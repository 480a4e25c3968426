"""Numbers made from fields: ``at``, ``integral``, ``mean``, ``maximum`` and ``minimum``.

In an expression each is a symbol, whose name is its text.
"""

from dataclasses import dataclass

import sympy as sp

KINDS = ("at", "integral", "mean", "maximum", "minimum")


@dataclass(frozen=True)
class Functional:
    kind: str
    expression: sp.Expr
    point: tuple[sp.Expr, ...] = ()
    """For ``at``: a place along each axis."""
    side: str | None = None
    """As a key of ``[boundary]`` would name it."""


@dataclass(frozen=True)
class Threshold:
    """An event. It happens when `gap` first is zero or, if `is_inequality`, not negative."""

    gap: sp.Expr
    is_inequality: bool
