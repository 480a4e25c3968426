"""What the scheme evaluates: the equations' parts, changed only so that Newton's method can find the root."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from pdesmith.solving.discretisations.monotone.form import DivergenceForm
from pdesmith.solving.singularities import is_root
from pdesmith.solving.system import Jet, System

CELL = sp.Dummy("cell")
"""The length of a cell."""
RAMP = 20
"""The width of a step in a field, in floors of that field."""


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
        self.ramps: list[set[tuple[float, float]]] = [set() for _ in fields]
        """For each field, the values at which a step became a ramp, and the direction in which that runs."""

        def ramped(expression: sp.Expr) -> sp.Expr:
            steps = expression.replace(sp.sign, lambda z: sp.Piecewise((1, z > 0), (-1, z < 0), (0, True)))
            return prepared(steps.replace(lambda part: part.is_Piecewise, partial(self._ramp, system, least)))

        self.sources = [ramped(form.source) for form in forms]
        self.owners = [index for index, form in enumerate(forms) for _ in form.storage]
        self.capacities = [prepared(capacity) for form in forms for capacity, _ in form.storage]
        self.quantities = [ramped(quantity) for form in forms for _, quantity in form.storage]
        self.diffusing = [index for index, form in enumerate(forms) if form.flux != 0]
        self.means = [sp.Dummy() for _ in fields]
        """Of the fields over the cell at an end."""

        def on_side(condition: sp.Expr) -> sp.Expr:
            """A flux may be a small difference of large terms, so it is taken where the balance takes it."""
            means = dict(zip(fields, self.means, strict=True)) if condition.has(*slopes) else {}
            return prepared(condition).xreplace(means)

        self.conditions = [
            [on_side(problem.with_constants(c.residual)) for c in problem.boundary.get(axis + side, ())]
            for side in "-+"
        ]

    def _ramp(self, system: System, floors: dict[sp.Symbol, sp.Expr], choice: sp.Piecewise) -> sp.Expr:
        """A step in a field, as in an enthalpy, has no root for Newton's method to find.

        The ramp lies on the side that leaves the value at the step itself as it was written.
        """
        for test in sorted(choice.atoms(Relational), key=str):
            gap, jets = test.gts - test.lts, system.problem.jets
            if len(gap.free_symbols) == 1 and (field := next(iter(gap.free_symbols))).name in system.fields:
                if (slope := jets.slope(gap, field)).free_symbols:
                    continue
                is_strict = "=" not in test.rel_op
                place = system.value(-gap.xreplace({field: sp.S.Zero}) / slope).real
                side = np.sign(system.value(slope).real) * (1 if is_strict else -1)
                self.ramps[system.fields.index(field.name)].add((place, side))
                along = gap / (sp.Abs(slope) * RAMP * floors[field]) + int(not is_strict)
                share = sp.Min(sp.Max(along, 0, evaluate=False), 1, evaluate=False)
                holds, fails = (choice.xreplace({test: truth}) for truth in (sp.true, sp.false))
                holds, fails = (
                    self._ramp(system, floors, p) if p.is_Piecewise else p for p in (holds, fails)
                )
                return fails + share * (holds - fails)
        return choice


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
