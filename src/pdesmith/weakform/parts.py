"""Integration by parts: a term as a sum of derivatives, with as few as can be left inside."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

import sympy as sp

from pdesmith.language import Jets, Partial

Parts = tuple[tuple[str, sp.Expr], ...]
MAX_STEPS = 12


@lru_cache(maxsize=4096)
def by_parts(term: sp.Expr, jets: Jets) -> Parts:
    """``u*u_xx`` becomes ``(("xx", u^2/2), ("", -u_x^2))``: dxx(u^2/2) - u_x^2."""
    total: dict[str, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for subscript, integrand in _pieces(term, jets, MAX_STEPS):
        total["".join(sorted(subscript))] += integrand
    return tuple((subscript, integrand) for subscript, integrand in total.items() if integrand != 0)


def _pieces(term: sp.Expr, jets: Jets, steps: int) -> Iterator[tuple[str, sp.Expr]]:
    for addend in sp.Add.make_args(term):
        if steps and (step := _one_step(addend, jets)):
            letter, flux, rest = step
            yield from ((letter + s, inner) for s, inner in _pieces(flux, jets, steps - 1))
            yield from _pieces(rest, jets, steps - 1)
        elif steps and (opened := sp.expand_mul(jets.expand(addend), deep=False)) != addend:
            yield from _pieces(opened, jets, steps - 1)
        elif addend != 0:
            yield "", jets.expand(addend)


def _one_step(term: sp.Expr, jets: Jets) -> tuple[str, sp.Expr, sp.Expr] | None:
    """(letter, flux, rest) with term = d(flux) + rest, if that lowers the highest derivative."""
    found = jets.found_in(term)
    factor, core = term.as_independent(*found, as_Add=False)
    if isinstance(core, Partial):
        inner, letter = core.args[0], core.args[1].name
        return letter, factor * inner, -jets.differentiate(jets.expand(factor), letter) * inner
    if term.has(Partial) or not (order := _order(term, jets)):
        return None
    top, (name, subscript) = next(item for item in found.items() if len(item[1][1]) == order)
    coefficient = term / top
    for letter in dict.fromkeys(subscript):
        lower = jets.symbol(name, subscript.replace(letter, "", 1))
        others, power = coefficient.as_coeff_exponent(lower)
        if others.has(lower) or power == -1 or _order(coefficient, jets) >= order:
            continue
        primitive = lower ** (power + 1) / (power + 1)
        rest = -jets.differentiate(others, letter) * primitive
        if _order(rest, jets) < order:
            return letter, others * primitive, rest
    return None


def _order(expression: sp.Expr, jets: Jets) -> int:
    return max((len(subscript) for _, subscript in jets.found_in(expression).values()), default=0)
