"""What the scheme evaluates: the equations' parts, changed only so that Newton's method can find the root."""

from collections.abc import Sequence

import numpy as np
import sympy as sp

from pdesmith.solving.discretisations.monotone.form import DivergenceForm
from pdesmith.solving.singularities import is_root
from pdesmith.solving.system import Jet, System

CELL = sp.Dummy("cell")
"""The length of a cell."""


class Formulas:
    """In the fields, their slopes, their floors and the length of the cell."""

    def __init__(self, system: System, forms: Sequence[DivergenceForm]) -> None:
        problem, jets, axis = system.problem, system.problem.jets, system.axes[0]
        fields = [sp.Symbol(name) for name in system.fields]
        slopes, floors = [jets.symbol(name, axis) for name in system.fields], [sp.Dummy() for _ in fields]
        least = dict(zip(fields + slopes, floors + [f / system.lengths[0] for f in floors], strict=True))
        self.symbols = [*fields, *slopes, *floors, CELL]

        def prepared(expression: sp.Expr) -> sp.Expr:
            return _on_cells(system, expression, least)

        self.fluxes, self.diffusion, self.drift, self.signs = [], [], [], []
        for form, field, slope in zip(forms, fields, slopes, strict=True):
            flux, written = prepared(form.flux), jets.slope(form.flux, slope)
            diffusion, level = jets.slope(flux, slope), flux.xreplace({slope: sp.S.Zero})
            sign = _typical_sign(system, written)
            if system.jets(written) and slope not in written.free_symbols:
                # An iterate may stray to where diffusion runs backwards, and find a false root there.
                flux = level + sign * sp.Abs(diffusion, evaluate=False) * slope
            self.fluxes.append(flux)
            self.diffusion.append(diffusion)
            self.drift.append(jets.slope(level, field))
            self.signs.append(sign)
        self.sources = [prepared(form.source) for form in forms]
        self.owners = [index for index, form in enumerate(forms) for _ in form.storage]
        self.capacities = [prepared(capacity) for form in forms for capacity, _ in form.storage]
        self.quantities = [prepared(quantity) for form in forms for _, quantity in form.storage]
        self.diffusing = [index for index, form in enumerate(forms) if form.flux != 0]
        self.conditions = [
            [prepared(problem.with_constants(c.residual)) for c in problem.boundary.get(axis + side, ())]
            for side in "-+"
        ]


def _typical_sign(system: System, coefficient: sp.Expr) -> int:
    """At the initial state, or if it vanishes there, just above that."""
    jets = system.jets(coefficient)
    start = [system.initial(Jet(jet.field, 0, (0,)), system.scattered) for jet in jets.values()]
    evaluate = system.compile([coefficient], list(jets), system.scattered)
    signs = (np.nansum(np.sign(evaluate(system.start, *[s + lift for s in start])[0])) for lift in (0, 0.5))
    return int(np.sign(next(filter(None, signs), 1)))


def _on_cells(system: System, expression: sp.Expr, floors: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
    """With each delta spread over its cell, and each root made a straight line below its fields' `floors`.

    A root has no finite slope at zero, where Newton's method would stand still.
    """
    jets, x = system.problem.jets, sp.Symbol(system.axes[0])

    def spread(argument: sp.Expr) -> sp.Expr:
        width = sp.Abs(jets.slope(argument, x)) * CELL
        return sp.Piecewise((1 / width, sp.Abs(argument) < width / 2), (0, True))

    def rounded(power: sp.Expr) -> sp.Expr:
        base, exponent = power.args
        if exponent > 1:
            return sp.Max(base, 0, evaluate=False) ** exponent
        floor = sum(sp.Abs(jets.slope(base, symbol)) * floors[symbol] for symbol in system.jets(base))
        return base * (base**2 + floor**2 + 1e-290) ** ((exponent - 1) / 2)

    return expression.replace(sp.DiracDelta, spread).replace(lambda part: is_root(system, part), rounded)
