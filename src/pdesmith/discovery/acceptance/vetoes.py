"""General objections to an equation that has passed every test of its fit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sympy as sp

from pdesmith.discovery.acceptance import criteria
from pdesmith.discovery.acceptance.checks import Check
from pdesmith.discovery.grammar import HIGHEST_ORDER
from pdesmith.discovery.holdout import Prediction
from pdesmith.discovery.laws import Law
from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.terms import order_of, written_out
from pdesmith.language import Partial, to_text

ALIKE = 0.2
"""The share by which two coefficients may differ and still count as one law under an operator."""


def vetoes(law: Law, samples: SampledFields, forecast: Prediction | str) -> list[Check]:
    return [
        replace(check, field=law.field, objection=f"the best equation fits, but {check.objection}")
        for check in _vetoes(law, samples, forecast)
    ]


def _vetoes(law: Law, samples: SampledFields, forecast: Prediction | str) -> Iterator[Check]:
    if products := [product for product in law.products if product.standard_error]:
        least = min(products, key=lambda product: abs(product.coefficient) / product.standard_error)
        yield criteria.SIGNIFICANCE.check(
            abs(least.coefficient) / least.standard_error,
            f"the coefficient of {to_text(least.expression, 3)} is within its error of zero",
        )
    if isinstance(forecast, Prediction):
        trivial = max(forecast.unchanged, criteria.FAIR_FORECAST / criteria.FORECAST.threshold)
        yield criteria.FORECAST.check(
            forecast.error / trivial,
            "its simulation predicts the last part of the data worse than no change would",
        )
    if samples.steady:
        return
    if order_of(law.target, "t", samples.jets) == 2:
        damping = _coefficient(law, samples.jets.differentiate(sp.Symbol(law.field), "t"))
        yield criteria.DAMPING.check(
            abs(damping) * samples.readings.grid["t"].step,
            f"{law.target} acts for less than one time step, as a delay in the measurement would",
        )
    if samples.space:
        found = list(disguises(law, samples))
        yield criteria.OPERATOR.check(len(found), "".join(found[:1]))
    if len(samples.space) == 1:
        yield from _one_power(law, samples)


def _coefficient(law: Law, expression: sp.Expr) -> complex:
    return sum(product.coefficient for product in law.products if product.expression == expression)


def _one_power(law: Law, samples: SampledFields) -> Iterator[Check]:
    """Three even derivatives or more can imitate any power of the wavenumber over the data's own band."""
    jets, (axis,), own = samples.jets, samples.space, sp.Symbol(law.field)
    orders = np.arange(0, HIGHEST_ORDER + 1, 2)
    direct, mixed = (
        np.real([_coefficient(law, jets.differentiate(base, order * axis)) for order in orders.tolist()])
        for base in (own, law.target)
    )
    values = samples.values[law.field]
    amplitudes = np.sqrt((abs(np.fft.fft(values - values.mean(axis=1, keepdims=True))) ** 2).mean(axis=0))
    wavenumbers = 2 * np.pi * np.fft.fftfreq(len(amplitudes), samples.grid[axis].step)
    floor = max(3 * samples.deviation(law.field) * np.sqrt(len(amplitudes)), 0.02 * amplitudes.max())
    k = wavenumbers[(wavenumbers > 0) & (amplitudes > floor)]
    if np.count_nonzero([direct, mixed]) < 3 or len(k) < 3:
        return
    powers = ((1j * k[:, None]) ** orders).real
    rates = powers @ direct / (1 - powers @ mixed)
    if rates.max() >= 0:
        return
    line = np.polyfit(np.log(k), np.log(-rates), 1)
    yield criteria.ONE_POWER.check(
        abs(np.polyval(line, np.log(k)) - np.log(-rates)).max(),
        f"its linear terms together act as a fractional Laplacian of order {line[0]:.2g}",
    )


def disguises(law: Law, samples: SampledFields) -> Iterator[str]:
    """Differentiating a law filters out a defect of the data, and so fits better than the law itself."""
    jets = samples.jets
    rates = [order_of(product.expression, "t", jets) for product in law.products]
    if order_of(law.target, "t", jets) > 1 and rates and min(rates):
        yield "it is the time derivative of a simpler law, which a fixed source or background would hide"
    terms = {product.expression: product.coefficient for product in law.products}
    for axis in (name for name in jets.coordinates if name != "t"):
        if (factor := terms.get(mixed := jets.differentiate(law.target, 2 * axis))) is None:
            continue
        rest, x = {term: value for term, value in terms.items() if term != mixed}, sp.Symbol(axis)
        filtered = [
            written_out(term - factor * Partial(Partial(term, x), x), jets).as_coefficients_dict()
            for term in rest
        ]
        # The simpler law holds the terms whose filtered forms need nothing that the equation lacks.
        usable = {term: form for term, form in zip(rest, filtered, strict=True) if {*form} <= {*rest}}
        design = np.array([[complex(form.get(term, 0)) for form in usable.values()] for term in rest])
        if usable and len(rest) > len(usable):
            scaled = design / np.array([*rest.values()])[:, None]
            if abs(scaled @ np.linalg.lstsq(scaled, np.ones(len(rest)))[0] - 1).max() <= ALIKE:
                terms_kept = ", ".join(map(to_text, usable))
                yield f"it is a law in {terms_kept} with a filter along {axis} on both sides"
        if np.isreal(factor) and factor.real < 0 and abs(factor) * (np.pi / samples.grid[axis].step) ** 2 > 1:
            length = 2 * np.pi * abs(factor) ** 0.5
            yield f"it says nothing of waves of length {length:.3g} in {axis}, which {mixed} filters out"
