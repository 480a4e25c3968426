"""Whether two fits are one law in two spellings."""

from collections import Counter, defaultdict

import numpy as np
import sympy as sp

from pdesmith.discovery.coefficient_fields.fitting import StructureFit
from pdesmith.weakform import Array

POINTS = 200
SHARED, CANCELLED, ALONE = 9.0, 5.0, 2.0
"""The mean squared difference, in standard errors, up to which a coefficient counts as the other fit's; or,
if the other fit lacks it, as zero: where several fields can cancel in it, and where one makes it alone."""


def is_same(first: StructureFit, second: StructureFit) -> bool:
    """Written out by the product rule, they agree on every coefficient.

    So dx(k*u_x) is k*u_xx + b*u_x if b is k_x, and div(v*u) is dot(v, grad(u)) if v has no divergence.
    """
    if first.structure.target != second.structure.target:
        return False
    one, other = _coefficients(first), _coefficients(second)
    parts = [*first.structure.parts, *second.structure.parts]
    makers = Counter(p for part in parts for p in {each[2] for each in part.written_out(first.frame.jets)})
    for product in one.keys() | other.keys():
        (a, a_variance), (b, b_variance) = (each.get(product, np.zeros((2, POINTS))) for each in (one, other))
        limit = SHARED if product in one and product in other else CANCELLED if makers[product] > 1 else ALONE
        if np.mean((a - b) ** 2 / (a_variance + b_variance + 1e-300)) > limit:
            return False
    return True


def _coefficients(fit: StructureFit) -> dict[sp.Expr, Array]:
    """For each product, its coefficient and the variance of that, at points all over the domain."""
    modes, random = fit.frame.modes, np.random.default_rng(0)
    times = np.concatenate([stretch.nodes["t"] for stretch in fit.frame.stretches])
    points = {name: line.start + line.length * random.random(POINTS) for name, line in modes.lines.items()}
    points["t"] = random.choice(times, POINTS)
    designs: dict[sp.Expr, Array] = defaultdict(lambda: np.zeros((POINTS, len(fit.spreads))))
    for part, place in fit.places.items():
        for index, subscript, product, number in part.written_out(fit.frame.jets):
            design = modes.design(part.axes, place.stop - place.start, points, subscript)
            designs[product][:, place] += number * part.ratios[index] * design * fit.spreads[place]
    mean, covariance = fit.joint.mean, fit.joint.covariance
    return {p: np.array([d @ mean, np.sum(d @ covariance * d, 1)]) for p, d in designs.items()}
