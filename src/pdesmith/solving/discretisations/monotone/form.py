"""Each equation as ``dx(flux) + sum(capacity*dt(quantity)) + source = 0``, with a flux of first order."""

from dataclasses import dataclass

import sympy as sp

from pdesmith.language import Partial
from pdesmith.language.numeric import atoms
from pdesmith.solving.stops import OutOfScope, Unsuitable
from pdesmith.solving.system import TIME, System


@dataclass(frozen=True)
class DivergenceForm:
    flux: sp.Expr
    storage: list[tuple[sp.Expr, sp.Expr]]
    """Each capacity with its quantity."""
    source: sp.Expr

    @property
    def parts(self) -> list[sp.Expr]:
        return [self.flux, self.source, *[part for pair in self.storage for part in pair]]


def divergence_forms(system: System) -> list[DivergenceForm]:
    if len(system.axes) != 1 or system.dtype is complex or max(system.rates) > 1:
        raise OutOfScope("it needs real equations on a line, of first order in time at most")
    forms = [_divergence_form(system, index) for index in range(len(system.fields))]
    if any(form.flux.has(sp.DiracDelta) for form in forms):
        _require_clear_jumps(system, forms)
    for part in (part for form in forms for part in form.parts[1:]):
        _require_clear_sources(system, part)
    storage = [pair for form in forms for pair in form.storage]

    def jumps(part: sp.Expr) -> bool:
        return bool(system.problem.jets.differentiate(part, "t").has(sp.DiracDelta))

    # The step across a jump never shrinks, so no refinement would mend the mean of a capacity over it.
    if any(jumps(quantity) for _, quantity in storage) and any(
        system.jets(capacity) or jumps(capacity) for capacity, _ in storage
    ):
        raise Unsuitable("a factor of a time derivative changes in a jump; put it under dt(...) too")
    return forms


def _divergence_form(system: System, index: int) -> DivergenceForm:
    """What stands under dt(...) and dx(...) is conserved as it stands."""
    jets, equation, x = system.problem.jets, system.problem.equations[index], sp.Symbol(system.axes[0])
    written = system.problem.with_constants(equation.left - equation.right)
    derivatives = {partial: partial.args for partial in sorted(written.atoms(Partial), key=str)}
    for name in system.fields:
        derivatives[jets.symbol(name, "t")] = sp.Symbol(name), TIME
        derivatives[jets.symbol(name, 2 * x.name)] = jets.symbol(name, x.name), x
    marks = {derivative: sp.Dummy() for derivative in derivatives}
    marked = written.xreplace(marks)
    expanded = {mark: jets.expand(derivative) for derivative, mark in marks.items()}
    terms = {
        marks[derivative]: (
            jets.slope(marked, marks[derivative]).xreplace(expanded),
            jets.expand(inner),
            along,
        )
        for derivative, (inner, along) in derivatives.items()
        if marks[derivative] in marked.free_symbols
    }
    weight = next((w for w, inner, along in terms.values() if along == x and _order(system, inner)), sp.S.One)
    flux, storage = sp.S.Zero, []
    for mark, (factor, inner, along) in terms.items():
        if along == TIME:
            storage.append((factor / weight, inner))
        elif not (ratio := sp.S.One if factor == weight else factor / weight).free_symbols:
            flux += ratio * inner
        else:
            continue
        marked = marked.xreplace({mark: sp.S.Zero})
    form = DivergenceForm(flux, storage, marked.xreplace(expanded) / weight)
    own = jets.symbol(system.fields[index], x.name)
    if (
        any(_order(system, part) > 1 for part in form.parts)
        or any(_order(system, part) for pair in storage for part in pair)
        or (own not in flux.free_symbols and (flux != 0 or own in form.source.free_symbols))
    ):
        raise OutOfScope("each equation must diffuse its own field, as in dx(k*u_x), or have no flux at all")
    if any(d.free_symbols != {x} or d.args[1:] for part in form.parts for d in part.atoms(sp.DiracDelta)):
        raise Unsuitable("a jump is differentiated outside dt(...), twice, or as it moves")
    return form


def _order(system: System, expression: sp.Expr) -> int:
    """The highest in space; a derivative in time counts as two."""
    return max((sum(jet.orders) + 2 * jet.rate for jet in system.jets(expression).values()), default=0)


def _require_clear_sources(system: System, part: sp.Expr) -> None:
    """A point source has no one strength where a factor of it jumps."""
    x, jets = sp.Symbol(system.axes[0]), system.problem.jets
    for delta in atoms(part, sp.DiracDelta):
        place = (x - delta.args[0] / jets.slope(delta.args[0], x)).xreplace({x: sp.S.Zero})
        strength = part.xreplace({delta: (mark := sp.Dummy())}).diff(mark)
        for step in jets.differentiate(strength.xreplace({mark: sp.S.One}), x.name).atoms(sp.DiracDelta):
            argument = step.args[0]
            if (
                argument.free_symbols == {x}
                and abs(system.value(argument.xreplace({x: place}))) < 1e-12 * system.lengths[0]
            ):
                raise Unsuitable("the derivative of a jump multiplies something that jumps in the same place")


def _require_clear_jumps(system: System, forms: list[DivergenceForm]) -> None:
    """A step in a potential makes the field jump by a factor, whatever the shape of the step. With any other
    product of a jump and its derivative, the answer depends on that shape."""
    for name, form in zip(system.fields, forms, strict=True):
        field, slope = sp.Symbol(name), system.problem.jets.symbol(name, system.axes[0])
        drift = sp.expand(
            form.flux.xreplace({slope: sp.S.Zero}) / system.problem.jets.slope(form.flux, slope)
        )
        heights = [drift.coeff(delta) for delta in drift.atoms(sp.DiracDelta)]
        if (
            not (system.is_linear(form.flux) and system.jets(form.flux).keys() <= {field, slope})
            or any(height.has(sp.Piecewise, sp.sign, sp.DiracDelta) for height in heights)
            or form.source.has(sp.DiracDelta)
            or _order(system, form.source)
        ):
            raise Unsuitable("the derivative of a jump multiplies something that jumps in the same place")
