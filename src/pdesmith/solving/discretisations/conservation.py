"""Equations as conservation laws, ``q_t + div(flux(q)) = source(q)``.

The speed of a shock depends on what is conserved, so a quantity written under ``dt(...)`` and a flux
written under ``dx(...)`` are taken as they stand. Terms such as ``u*u_x`` are integrated to a flux.
"""

from dataclasses import dataclass

import sympy as sp

from pdesmith.language import Partial
from pdesmith.solving.stops import Unsuitable
from pdesmith.solving.system import TIME, System


@dataclass(frozen=True)
class ConservationLaw:
    conserved: list[sp.Expr]
    """In the fields. The rest are in `symbols`, which stand for these."""
    symbols: list[sp.Symbol]
    fields: list[sp.Expr]
    fluxes: list[list[sp.Expr]]
    """By axis, then by equation."""
    sources: list[sp.Expr]


def conservation_law(system: System) -> ConservationLaw:
    problem = system.problem
    if not system.is_first_order or system.dtype is complex or not system.axes:
        raise Unsuitable("it needs real equations of first order in both time and space")
    fields = list(map(sp.Symbol, system.fields))
    laws = [_divergence(system, problem.with_constants(e.left - e.right), fields) for e in problem.equations]
    conserved = [under[TIME] for under, _ in laws]
    symbols = [sp.Dummy() for _ in fields]
    inverse = _invert(conserved, fields, symbols)
    fluxes = [[under[sp.Symbol(axis)].xreplace(inverse) for under, _ in laws] for axis in system.axes]
    sources = [-rest.xreplace(inverse) for _, rest in laws]
    return ConservationLaw(conserved, symbols, [inverse[field] for field in fields], fluxes, sources)


def _divergence(
    system: System, written: sp.Expr, fields: list[sp.Symbol]
) -> tuple[dict[sp.Symbol, sp.Expr], sp.Expr]:
    """What stands under the derivative along each coordinate, and the remainder, which has no derivative."""
    jets = system.problem.jets
    under = {sp.Symbol(name): sp.S.Zero for name in system.problem.coordinates}
    for partial in written.atoms(Partial):
        mark = sp.Dummy()
        weight = jets.slope(written.xreplace({partial: mark}), mark)
        if not weight.free_symbols:
            under[partial.args[1]] += weight * jets.expand(partial.args[0])
            written = written.xreplace({partial: sp.S.Zero})
    written = jets.expand(written)
    derivatives = {symbol: sp.S.Zero for symbol in system.jets(written) if symbol not in fields}
    rest = written.xreplace(derivatives)
    for coordinate in under:
        slopes = [jets.slope(written, jets.symbol(field.name, coordinate.name)) for field in fields]
        if any(slope.free_symbols & derivatives.keys() for slope in slopes):
            raise Unsuitable("the equation is not linear in its derivatives")
        potential = _potential(system, slopes, fields)
        under[coordinate] += potential
        held = {jets.symbol(field.name, coordinate.name): sp.S.Zero for field in fields}
        rest -= jets.differentiate(potential, coordinate.name).xreplace(held)
    if rest.has(sp.DiracDelta):
        raise Unsuitable("a coefficient that jumps must stand inside the flux, as in dx(a*u)")
    return under, rest


def _potential(system: System, slopes: list[sp.Expr], fields: list[sp.Symbol]) -> sp.Expr:
    """The function of the fields that has these partial derivatives."""
    potential = sp.S.Zero
    for index, (slope, field) in enumerate(zip(slopes, fields, strict=True)):
        missing = sp.expand(slope - system.problem.jets.slope(potential, field))
        if missing.free_symbols & {*fields[:index]}:  # it may cancel at these values of the parameters
            missing = sp.expand(system.problem.with_values(missing))
        if missing.free_symbols & {*fields[:index]} or not missing.is_polynomial(field):
            raise Unsuitable("no flux can be found for these terms; write them as dx(flux)")
        potential += sp.Add(
            *[c * field ** (k + 1) / (k + 1) for (k,), c in sp.Poly(missing, field, domain="EX").terms()]
        )
    return potential


def _invert(
    conserved: list[sp.Expr], fields: list[sp.Symbol], symbols: list[sp.Symbol]
) -> dict[sp.Symbol, sp.Expr]:
    """The fields in terms of the conserved quantities, found one at a time: h from h, then u from h*u."""
    inverse: dict[sp.Symbol, sp.Expr] = {}
    for _ in fields:
        for quantity, symbol in zip(conserved, symbols, strict=True):
            unknown = [field for field in fields if field in quantity.free_symbols and field not in inverse]
            if len(unknown) == 1 and unknown[0] not in (slope := quantity.diff(unknown[0])).free_symbols:
                inverse[unknown[0]] = (
                    (symbol - quantity.xreplace({unknown[0]: sp.S.Zero})) / slope
                ).xreplace(inverse)
    if len(inverse) < len(fields):
        raise Unsuitable("the fields cannot be recovered from the quantities under dt(...)")
    return inverse
