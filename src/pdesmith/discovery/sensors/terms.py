"""The part of the grammar that only time series have."""

from collections.abc import Iterator
from itertools import combinations, permutations, product

import numpy as np
import sympy as sp

from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.terms import LibraryTerm, inner
from pdesmith.language import to_function
from pdesmith.language.calculus import Delay

A = inner(0)


def delayed(samples: SampledFields, own: sp.Symbol) -> Iterator[LibraryTerm]:
    """A past value alone, as a rate, and in the usual laws of feedback."""
    for u, delay in product(map(sp.Symbol, samples.values), samples.delays):
        past, values = Delay(u, A), samples.smooth[u.name]
        yield from (LibraryTerm(past, (delay,)), LibraryTerm(own * past, (delay,)))
        if u == own and values.min() > 0:
            scale = float(1 / values.mean())
            yield LibraryTerm(past * sp.exp(inner(1) * past), (delay, -2 * scale))
            yield LibraryTerm(past / (1 + (inner(1) * past) ** inner(2)), (delay, scale, 6.0))


def angles_in(samples: SampledFields) -> list[sp.Symbol]:
    """The sensors that could be in radians, and turn far enough for a sine to differ from a line."""
    reaches = {u: np.ptp(samples.smooth[u.name]) for u in map(sp.Symbol, samples.fields) if not samples.space}
    return [u for u, reach in reaches.items() if reach > 0.8 and abs(samples.smooth[u.name]).min() < 7]


def kinetics(samples: SampledFields) -> Iterator[LibraryTerm]:
    """Quotients, products with functions of an angle, and switches."""
    symbols = list(map(sp.Symbol, samples.fields))
    smooth, angles = samples.smooth, angles_in(samples)
    signed = [u for u in symbols if smooth[u.name].min() * smooth[u.name].max() > 0]
    factors = [sp.S.One, *symbols, *[1 / u for u in signed]]
    yield from (LibraryTerm(a / u) for u in signed for a in (sp.S.One, *symbols) if a != u)
    for u in angles:
        others = [f(v) for v in angles if v != u for f in (sp.sin, sp.cos)]
        shapes = [sp.sin(u), sp.cos(u), sp.sin(u) * sp.cos(u), sp.sin(u) ** 2]
        shapes += [a / b for a, b in permutations(shapes[:2]) if _keeps_its_sign(b, u, smooth[u.name])]
        for shape, factor in product(shapes, [*factors, *others]):
            yield from [] if factor.has(u) else [LibraryTerm(shape * factor)]
    for u, v in combinations(angles, 2):
        yield from (LibraryTerm(sp.sin(u - v)), LibraryTerm(sp.cos(u - v)))
    for u in symbols:
        low, high = smooth[u.name].min(), smooth[u.name].max()
        for steepness, middle in product((4, 10), (0.2, 0.5, 0.8)) if 0 <= low < 5 * (high - low) else ():
            rate = steepness / (high - low)
            offset = float(np.exp(-rate * (low + middle * (high - low))))
            yield LibraryTerm(1 / (1 + inner(1) * sp.exp(A * u)), (float(rate), offset))


def _keeps_its_sign(expression: sp.Expr, symbol: sp.Symbol, values: np.ndarray) -> bool:
    return bool(np.ptp(np.sign(to_function(expression, [symbol])(values))) == 0)
