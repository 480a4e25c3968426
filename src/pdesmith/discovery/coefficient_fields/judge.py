"""The ruling on one field's equation, and its audit on the sealed interval."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import sympy as sp

from pdesmith.discovery.acceptance import criteria
from pdesmith.discovery.acceptance.checks import Check, decide, until_refuted
from pdesmith.discovery.coefficient_fields.contest import Contest
from pdesmith.discovery.coefficient_fields.fitting import StructureFit
from pdesmith.discovery.coefficient_fields.frame import StructureFrame
from pdesmith.discovery.coefficient_fields.pursuit import Pursuit
from pdesmith.discovery.coefficient_fields.rivals import is_rival, plainest, rivals_of, spells
from pdesmith.discovery.coefficient_fields.stretch import Stretch
from pdesmith.discovery.terms import order_of

PRAISE = (
    "it transfers between the data sets to within the noise, and no rival does; it passes its audit on the "
    "sealed interval"
)
ONE_EXCITATION = (
    "there is only one excitation, so the fields were merely carried from one part of it to another, where "
    "they can stand in for a missing term; a data set from another start would decide"
)
RIVALS = "another structure transfers as well; data with less noise or a more varied start would decide"
IMITATION = "its functions of {} may only imitate one that the search lacks; a hypothesis would decide"
WEAK_TRANSFER = (
    "each data set predicts the others with a confidence of only {:.3g}%, under the threshold of {:g}%: a "
    "term is missing, the medium differs, or the excitations do not cover the same ground"
)
IDLE_AUDIT = (
    "the sealed interval shows nothing but noise, so the audit could not fail; data that is still changing "
    "at its end would decide"
)


@dataclass(frozen=True)
class SealedAudit:
    r2: float
    passed: bool
    is_informative: bool


@dataclass(frozen=True)
class StructureRuling:
    checks: Sequence[Check]
    pursuit: Pursuit
    fit: StructureFit
    """To the open pieces."""
    rivals: Sequence[StructureFit] = ()
    audit: SealedAudit | None = None

    @property
    def status(self) -> str:
        return decide(self.checks, PRAISE)[0]

    @property
    def reason(self) -> str:
        return decide(self.checks, PRAISE)[1]


def rule(
    pursuit: Pursuit, adopts_fields: bool, adopts_constants: bool, threshold: float
) -> StructureRuling | None:
    """On the best eligible structure, before its audit. One from the search that is not eligible can still
    stand in its way."""
    contest, best = pursuit.contest, plainest(pursuit.contest, pursuit.best)
    proposed = sorted(pursuit.proposed(), key=lambda fit: contest.lead(best, fit))
    spelt = next((fit for fit in proposed if spells(contest, fit, best)), None)
    if adopts_fields or (adopts_constants and not best.structure.fields):
        fit = spelt if spelt and spelt.structure.fields else best
    elif proposed:
        fit = spelt or proposed[0]
    else:
        return None
    if fit not in (best, spelt) and not is_rival(pursuit, best, fit):
        objection = f"the built-in search has an equation that transfers better: {best.structure}"
        return StructureRuling(
            [criteria.BETTER.check(1, objection)], pursuit, pursuit.alone(fit, 2)[1], [best]
        )
    checks = list(until_refuted(_refutations(pursuit, fit, threshold)))
    if not checks[-1].passed:
        return StructureRuling(checks, pursuit, fit)
    rivals = rivals_of(pursuit, fit) if fit in (best, spelt) else [best]
    excitations = 1 if pursuit.division.has_one_excitation else len(pursuit.division.records)
    checks += [
        criteria.EXCITATIONS.check(excitations, ONE_EXCITATION),
        criteria.RIVALS.check(len(rivals), RIVALS),
    ]
    if spelt is None:
        checks.append(criteria.PATCHWORK.check(_unusual(fit), IMITATION.format(fit.structure.field)))
    return StructureRuling(checks, pursuit, fit, rivals)


def audited(ruling: StructureRuling) -> StructureRuling:
    """The one look at the sealed interval. The estimates may move only within their errors to meet it."""
    pursuit, fit = ruling.pursuit, ruling.fit
    sealed = [Stretch(piece, pursuit.modes, pursuit.orders) for piece in pursuit.division.sealed]
    frame = StructureFrame([*pursuit.stretches, *sealed], pursuit.target, fit.summands())
    seen, unseen = list(range(len(pursuit.stretches))), list(range(len(pursuit.stretches), len(frame.rows)))
    both = StructureFit(frame, fit.structure)
    missed = both.cost - both.posterior(seen).cost
    audit = SealedAudit(
        frame.r2(missed, unseen),
        frame.explains(missed, unseen),
        frame.excess(frame.energies[unseen].sum(), unseen) > 0,
    )
    start = min(stretch.nodes["t"][0] for stretch in sealed)
    checks = [
        criteria.AUDIT.check(
            not audit.passed, f"it fails its audit on the sealed interval from t = {start:.4g}"
        ),
        criteria.SEALED.check(audit.is_informative, IDLE_AUDIT),
    ]
    return replace(ruling, audit=audit, checks=[*checks[:1], *ruling.checks, *checks[1:]])


def refitted(ruling: StructureRuling) -> StructureFit:
    """To all the data, with windows that reach as near the edges as this structure allows."""
    pursuit, fit = ruling.pursuit, ruling.fit
    products = [pursuit.target, *fit.structure.products(pursuit.jets)]
    orders = {name: max(1, *(order_of(p, name, pursuit.jets) for p in products)) for name in pursuit.orders}
    stretches = [Stretch(piece, pursuit.modes, orders) for piece in pursuit.division.whole()]
    for _ in range(1 + any("t" in part.axes for part in fit.structure.parts)):
        contest = Contest(StructureFrame(stretches, pursuit.target, fit.summands()), lambda _: True)
        fit = contest.finest(fit.structure)
    return fit


def _refutations(pursuit: Pursuit, fit: StructureFit, threshold: float) -> Iterator[Check]:
    terms = len(fit.structure.parts) if fit.frame.excess(fit.frame.energies.sum()) else 0
    yield criteria.TERMS.check(terms, "no term stands out from the noise")
    left = f"{fit.misfit:.1%} of {pursuit.target} beyond the noise"
    yield criteria.MEDIUM.check(fit.is_explained, f"no one medium explains the data: the best leaves {left}")
    if not pursuit.division.has_one_excitation:
        confidence = fit.score().confidence
        yield criteria.CONFIDENCE.check(confidence, WEAK_TRANSFER.format(confidence, threshold), threshold)


def _unusual(fit: StructureFit) -> int:
    """The functions of the field that may be the series of some other one."""
    u, jets = sp.Symbol(fit.structure.field), fit.frame.jets
    functions = [p for p in fit.structure.products(jets) if [*jets.found_in(p)] == [u]]
    if not all(f.is_polynomial(u) for f in functions):
        return len(functions)
    return len(functions) if len(functions) > 2 and any(sp.degree(f, u) > 3 for f in functions) else 0
