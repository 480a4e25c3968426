"""Equations as conservation laws, ``q_t + div(flux(q)) = source(q)``.

The speed of a shock depends on what is conserved, so a quantity written under ``dt(...)`` and a flux
written under ``dx(...)`` are taken as they stand. Terms such as ``u*u_x`` are integrated to a flux.
"""

from dataclasses import dataclass

import sympy as sp

from pdesmith.language import Partial
from pdesmith.solving.stops import OutOfScope, Unsuitable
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
    jacobians: list[list[sp.Expr]]
    """Of the fluxes along each axis, row by row."""
    waves: list[list[sp.Expr]]
    """Along each axis, the mean and the variance of the speeds."""
    reaction: list[sp.Expr]
    """The same for the rates of the sources, and then the slope of each source in its own quantity."""
    densities: list[sp.Expr]
    """What must not become negative, such as a depth."""
    floors: list[sp.Symbol]
    """For each density, the least value by which anything is divided."""


def conservation_law(system: System) -> ConservationLaw:
    problem = system.problem
    if not system.is_first_order or system.dtype is complex or not system.axes:
        raise OutOfScope("it needs real equations of first order in both time and space")
    fields = list(map(sp.Symbol, system.fields))
    written = [problem.with_constants(equation.left - equation.right) for equation in problem.equations]
    # Exact numbers let the factors cancel that the change of variables brings in.
    exact = {number: sp.Rational(repr(float(number))) for number in sp.Tuple(*written).atoms(sp.Float)}
    laws = [_divergence(system, equation.xreplace(exact), fields) for equation in written]
    conserved = [under[TIME] for under, _ in laws]
    symbols = [sp.Dummy() for _ in fields]
    inverse = {field: _simplest(value) for field, value in _invert(conserved, fields, symbols).items()}
    fluxes = [
        [_simplest(under[sp.Symbol(axis)].xreplace(inverse)) for under, _ in laws] for axis in system.axes
    ]
    sources = [-rest.xreplace(inverse) for _, rest in laws]
    recovered = [inverse[field] for field in fields]
    parts = [*recovered, *sources, *[flux for along in fluxes for flux in along]]
    densities = _densities(system, parts, dict(zip(symbols, conserved, strict=True)))
    floors = {density: sp.Dummy() for density in densities}

    def floored(parts: list[sp.Expr]) -> list[sp.Expr]:
        return [_floored(part, floors) for part in parts]

    def jacobian(parts: list[sp.Expr]) -> list[sp.Expr]:
        return floored([problem.jets.slope(part, symbol) for part in parts for symbol in symbols])

    return ConservationLaw(
        conserved,
        symbols,
        floored(recovered),
        list(map(floored, fluxes)),
        floored(sources),
        list(map(jacobian, fluxes)),
        [_moments(jacobian(along)) for along in fluxes],
        _moments(jacobian(sources)) + jacobian(sources)[:: len(fields) + 1],
        densities,
        list(floors.values()),
    )


def _simplest(expression: sp.Expr) -> sp.Expr:
    """Of a small rational function, the form that takes the fewest operations."""
    is_rational = all(power.exp.is_Integer and abs(power.exp) < 5 for power in expression.atoms(sp.Pow))
    if not is_rational or sp.count_ops(expression) > 60 or expression.atoms(sp.Function, sp.Max, sp.Min):
        return expression
    factored = sp.factor(expression)
    is_monomial = not any(power.base.is_Add and power.exp < 0 for power in factored.atoms(sp.Pow))
    return min([expression, factored, *([sp.expand(factored)] if is_monomial else [])], key=sp.count_ops)


def _moments(entries: list[sp.Expr]) -> list[sp.Expr]:
    """The mean and the variance of a matrix's eigenvalues, which need no more than its traces."""
    count = round(len(entries) ** 0.5)
    mean = sp.Add(*entries[:: count + 1]) / count
    centred = [entry if index % (count + 1) else entry - mean for index, entry in enumerate(entries)]
    products = [centred[i * count + j] * centred[j * count + i] for i in range(count) for j in range(count)]
    return [mean, sp.Add(*products) / count]


def _divergence(
    system: System, written: sp.Expr, fields: list[sp.Symbol]
) -> tuple[dict[sp.Symbol, sp.Expr], sp.Expr]:
    """What stands under the derivative along each coordinate, and the remainder, which has no derivative."""
    jets = system.problem.jets
    under = {sp.Symbol(name): sp.S.Zero for name in system.problem.coordinates}
    for partial in written.atoms(Partial):
        mark = sp.Dummy()
        weight = jets.slope(written.xreplace({partial: mark}), mark)
        if weight.free_symbols <= {TIME} - {partial.args[1]}:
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
        raise Unsuitable(
            "a coefficient that jumps must stand inside the flux, as in dx(a*u); "
            "make a step in the bed a short ramp"
        )
    return under, rest


def _potential(system: System, slopes: list[sp.Expr], fields: list[sp.Symbol]) -> sp.Expr:
    """The function of the fields that has these partial derivatives."""
    potential = sp.S.Zero
    for index, (slope, field) in enumerate(zip(slopes, fields, strict=True)):
        missing = sp.expand(slope - system.problem.jets.slope(potential, field))
        if missing.free_symbols & {*fields[:index]}:  # it may cancel at these values of the parameters
            missing = sp.expand(system.problem.with_values(missing))
        if missing.free_symbols & {*fields[:index]} or not missing.is_polynomial(field):
            raise Unsuitable(
                "these terms are the derivative of no flux, so they do not fix the speed of a shock; write "
                "what is conserved, as in dt(rho*u) + dx(rho*u^2 + p) = 0"
            )
        potential += sp.Add(
            *[c * field ** (k + 1) / (k + 1) for (k,), c in sp.Poly(missing, field, domain="EX").terms()]
        )
    return potential


def _invert(
    conserved: list[sp.Expr], fields: list[sp.Symbol], symbols: list[sp.Symbol]
) -> dict[sp.Symbol, sp.Expr]:
    """The fields in terms of the conserved quantities, by elimination: h from h, then u from h*u."""
    left, inverse = dict(zip(symbols, conserved, strict=True)), dict[sp.Symbol, sp.Expr]()
    while left:
        choices = (
            (symbol, field, value)
            for symbol in sorted(left, key=lambda symbol: len(left[symbol].free_symbols & {*fields}))
            for field in fields
            if (value := _solved_for(field, left[symbol], symbol)) is not None
        )
        if (choice := next(choices, None)) is None:
            raise Unsuitable("the fields cannot be recovered from the quantities under dt(...)")
        symbol, field, value = choice
        left = {
            other: quantity.xreplace({field: value}) for other, quantity in left.items() if other != symbol
        }
        inverse = {known: e.xreplace({field: value}) for known, e in inverse.items()} | {field: value}
    return inverse


def _solved_for(field: sp.Symbol, quantity: sp.Expr, symbol: sp.Symbol) -> sp.Expr | None:
    """If the quantity is linear in the field, or in one power of it."""
    powers = [power for power in quantity.atoms(sp.Pow) if power.base == field and power.exp.is_positive]
    for power in (field, *powers):
        marked = quantity.xreplace({power: (mark := sp.Dummy())})
        slope = marked.diff(mark)
        if slope != 0 and field not in marked.free_symbols and mark not in slope.free_symbols:
            return ((symbol - marked.xreplace({mark: sp.S.Zero})) / slope) ** (1 / power.as_base_exp()[1])
    return None


def _densities(system: System, parts: list[sp.Expr], conserved: dict[sp.Symbol, sp.Expr]) -> list[sp.Expr]:
    """Each divisor or base of a root that is linear in the conserved quantities, and starts positive."""
    powers = sorted(sp.Tuple(*parts).atoms(sp.Pow), key=sp.default_sort_key)
    bases = dict.fromkeys(power.base for power in powers if not _is_whole(power))
    jets, found = system.problem.jets, []
    start = system.initial_state(system.scattered)[0]
    for base in bases:
        slopes = sp.Tuple(*[jets.slope(base, symbol) for symbol in conserved])
        if base.free_symbols & conserved.keys() and not slopes.free_symbols & conserved.keys():
            fields = list(map(sp.Symbol, system.fields))
            (values,) = system.compile([base.xreplace(conserved)], fields, system.scattered)(
                system.start, *start
            )
            found += [base] if (values >= -1e-12 * abs(values).max()).all() else []
    return found


def _is_whole(power: sp.Expr) -> bool:
    return bool(power.exp.is_Integer and power.exp > 0)


def _floored(expression: sp.Expr, floors: dict[sp.Expr, sp.Symbol]) -> sp.Expr:
    """With no density under its floor where it divides or stands under a root."""
    powers = [power for power in expression.atoms(sp.Pow) if power.base in floors and not _is_whole(power)]
    return expression.xreplace(
        {power: sp.Max(power.base, floors[power.base], evaluate=False) ** power.exp for power in powers}
    )
