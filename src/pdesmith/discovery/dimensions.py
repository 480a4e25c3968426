"""The unit of a coefficient, from the units of the data."""

from collections import defaultdict
from fractions import Fraction

import sympy as sp

from pdesmith.data.units import unit_text
from pdesmith.discovery.samples import SampledFields
from pdesmith.language import Jets
from pdesmith.language.calculus import Delay, Fractional

Powers = dict[str, Fraction]


def coefficient_unit(target: sp.Expr, term: sp.Expr, samples: SampledFields) -> str | None:
    """None if a variable that matters has no unit, or the term has a fitted exponent."""
    if term.has(Fractional):
        return None
    powers = _powers(target / term.replace(Delay, lambda field, _: field), samples.jets)
    if powers is None or not samples.units or any(p and n not in samples.units for n, p in powers.items()):
        return None
    return unit_text([(samples.units[name], power) for name, power in powers.items() if power])


def _powers(expression: sp.Expr, jets: Jets) -> Powers | None:
    """The power of each field and coordinate. A function and a sum such as 1 + a*u are pure numbers."""
    total: Powers = defaultdict(Fraction)
    for factor in sp.Mul.make_args(expression):
        base, exponent = factor.as_base_exp()
        while isinstance(base, sp.Abs | sp.conjugate):
            base = base.args[0]
        if not base.is_Symbol:
            continue
        if not exponent.is_Rational or not (jets.split(base) or base.name in jets.coordinates):
            return None
        name, subscript = jets.split(base) or (base.name, "")
        for variable, sign in [(name, 1), *[(letter, -1) for letter in subscript]]:
            total[variable] += sign * Fraction(exponent.p, exponent.q)
    return total
