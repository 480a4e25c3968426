"""The ruling on one field's equation, and its audit on the sealed interval."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from pdesmith.discovery.holdout import Score
from pdesmith.discovery.media.contest import Contest
from pdesmith.discovery.media.fitting import Fit
from pdesmith.discovery.media.frame import Frame
from pdesmith.discovery.media.pursuit import Pursuit
from pdesmith.discovery.media.sameness import is_same
from pdesmith.discovery.media.stretch import Stretch
from pdesmith.discovery.terms import order_of

MARGIN = 10.0
"""In χ², the lead that sets a structure apart from a rival."""
MOST_RIVALS = 3
HOME_ADVANTAGE = 0.15
"""The share of the noise's χ² by which a frame can favour its own anchor."""
ONE_EXCITATION = (
    "there is only one excitation, so the fields were merely carried from one part of it to another, and they "
    "can stand in for a missing term; a data set from another start would decide"
)


@dataclass(frozen=True)
class Audit:
    r2: float
    passed: bool
    is_informative: bool


@dataclass(frozen=True)
class Ruling:
    status: str
    reason: str
    pursuit: Pursuit
    fit: Fit
    """To the open pieces."""
    rivals: Sequence[Fit] = ()
    audit: Audit | None = None


def transfer_score(fit: Fit, among: list[int] | None = None) -> Score:
    """The share of each piece's target that the estimates from the others predict."""
    among = among or list(range(len(fit.left_out)))
    missed = sum(fit.misfit(index, fit.left_out[index]) for index in among)
    return Score(fit.frame.r2(missed, among), len(fit.structure.parts))


def rule(pursuit: Pursuit, adopts_fields: bool, adopts_constants: bool, threshold: float) -> Ruling | None:
    """On the best eligible structure, before its audit. One from the search that is not eligible can still
    stand in its way."""
    contest, best = pursuit.contest, _plainest(pursuit.contest, pursuit.best)
    proposed = sorted(pursuit.proposed(), key=lambda fit: contest.lead(best, fit))
    adopts = adopts_fields or (adopts_constants and not best.structure.fields)
    spelt = [fit for fit in proposed if is_same(fit, best) and _is_as_plain(fit, best)]
    if not adopts and not proposed:
        return None
    fit = spelt[0] if spelt and (spelt[0].structure.fields or not adopts) else best if adopts else proposed[0]
    if (
        fit is not best
        and not spelt
        and contest.lead(best, fit) > MARGIN
        and not _is_rival(pursuit, best, fit)
    ):
        reason = f"the built-in search has an equation that transfers better: {best.structure}"
        return Ruling("exhausted", reason, pursuit, pursuit.alone(fit, 2)[1], [best])
    if not fit.structure.parts or not fit.frame.excess(fit.frame.energies.sum()):
        return Ruling("exhausted", "no term stands out from the noise", pursuit, fit)
    if not fit.is_explained:
        share = np.sqrt(fit.excess / fit.frame.energies.sum())
        reason = f"no one medium explains the data: the best leaves {share:.1%} of {pursuit.target} beyond the noise"
        return Ruling("exhausted", reason, pursuit, fit)
    rivals = _rivals(pursuit, fit)
    doubt = _doubt(pursuit, fit, rivals, threshold, is_proposed=bool(spelt))
    reason = doubt or "it transfers between the data sets to within the noise, and no rival does"
    return Ruling("ambiguous" if doubt else "accepted", reason, pursuit, fit, rivals)


def audited(ruling: Ruling) -> Ruling:
    """The one look at the sealed interval. The estimates may move only within their errors to meet it."""
    pursuit, fit = ruling.pursuit, ruling.fit
    sealed = [Stretch(piece, pursuit.modes, pursuit.orders) for piece in pursuit.division.sealed]
    frame = Frame([*pursuit.stretches, *sealed], pursuit.target, fit.summands())
    seen, unseen = list(range(len(pursuit.stretches))), list(range(len(pursuit.stretches), len(frame.rows)))
    both = Fit(frame, fit.structure)
    missed = both.joint.cost - both.posterior(seen).cost
    audit = Audit(
        frame.r2(missed, unseen),
        frame.explains(missed, unseen),
        frame.excess(frame.energies[unseen].sum(), unseen) > 0,
    )
    if not audit.passed:
        times = float(min(stretch.nodes["t"][0] for stretch in sealed))
        return replace(
            ruling,
            status="exhausted",
            reason=f"it fails its audit on the sealed interval from t = {times:.4g}",
            audit=audit,
        )
    if ruling.status == "accepted" and not audit.is_informative:
        reason = "the sealed interval shows nothing but noise, so the audit could not fail; data that is still changing at its end would decide"
        return replace(ruling, status="ambiguous", reason=reason, audit=audit)
    return replace(
        ruling,
        reason=ruling.reason + "; it passes its audit on the sealed interval" * (ruling.status == "accepted"),
        audit=audit,
    )


def refitted(ruling: Ruling) -> Fit:
    """To all the data, with windows that reach as near the edges as this structure allows."""
    pursuit, fit = ruling.pursuit, ruling.fit
    products = [pursuit.target, *fit.structure.products(pursuit.jets)]
    orders = {name: max(1, *(order_of(p, name, pursuit.jets) for p in products)) for name in pursuit.orders}
    stretches = [Stretch(piece, pursuit.modes, orders) for piece in pursuit.division.whole()]
    for _ in range(1 + any("t" in part.axes for part in fit.structure.parts)):
        contest = Contest(Frame(stretches, pursuit.target, fit.summands()), lambda _: True)
        fit = contest.finest(fit.structure)
    return fit


def _doubt(
    pursuit: Pursuit, fit: Fit, rivals: Sequence[Fit], threshold: float, is_proposed: bool
) -> str | None:
    if pursuit.division.has_one_excitation:
        return ONE_EXCITATION
    if rivals:
        return "another structure transfers as well; data with less noise, or from a more varied start, would decide"
    if (confidence := transfer_score(fit).confidence) < threshold:
        return (
            f"one medium explains the data sets, but each predicts the others with a confidence of only {confidence:.3g}%, "
            f"under the threshold of {threshold:g}%; excitations that cover the same ground would decide"
        )
    if not is_proposed and _imitates(fit):
        return f"its functions of {fit.structure.field} may only imitate one that the search lacks; a hypothesis would decide"
    return None


def _imitates(fit: Fit) -> bool:
    """Whether it looks like the series of some other function of the field."""
    u = sp.Symbol(fit.structure.field)
    functions = [p for p in fit.structure.products(fit.frame.jets) if p.free_symbols == {u}]
    if not all(f.is_polynomial(u) for f in functions):
        return len(functions) > 1
    return len(functions) > 2 and any(sp.degree(f, u) > 3 for f in functions)


def _is_as_plain(fit: Fit, other: Fit) -> bool:
    return bool(fit.is_explained or not other.is_explained) and (
        bool(other.structure.fields) or not fit.structure.fields
    )


def _near(contest: Contest, fit: Fit) -> list[Fit]:
    """Those that might transfer as well in a frame of their own, best first."""
    reach = MARGIN + HOME_ADVANTAGE * contest.frame.noise.sum()
    others = [
        other for other in contest.fits.values() if other is not fit and contest.lead(fit, other) < reach
    ]
    return sorted(others, key=lambda other: contest.lead(fit, other))


def _plainest(contest: Contest, best: Fit) -> Fit:
    """Of the spellings of the best fit, the one with the fewest products."""
    own = best.structure.products(contest.jets)
    fewer = (fit for fit in _near(contest, best) if fit.structure.products(contest.jets) < own)
    return next(
        (
            fit
            for fit in fewer
            if len(fit.structure.parts) == len(best.structure.parts) and is_same(fit, best)
        ),
        best,
    )


def _rivals(pursuit: Pursuit, fit: Fit) -> list[Fit]:
    contest, candidates = pursuit.contest, list[Fit]()
    for other in _near(contest, fit):
        if len(candidates) < MOST_RIVALS and not other.structure.holds(fit.structure, contest.jets):
            plain = (
                contest.improved(other, contest.simplified)
                if not fit.structure.holds(other.structure, contest.jets)
                else other
            )
            is_simpler = (
                fit.structure.holds(plain.structure, contest.jets) and contest.lead(fit, plain) < MARGIN
            )
            is_new = not plain.structure.holds(fit.structure, contest.jets) and not any(
                is_same(plain, c) for c in candidates
            )
            if is_new and (is_simpler or not is_same(plain, fit)):
                candidates.append(plain)
    return [other for other in candidates if _is_rival(pursuit, fit, other)]


def _is_rival(pursuit: Pursuit, fit: Fit, other: Fit) -> bool:
    """Each frame favours its own anchor, so a narrow lead must hold in the other's frame too."""
    home = pursuit.contest.lead(fit, other)
    if home < MARGIN or home > MARGIN + HOME_ADVANTAGE * fit.frame.noise.sum():
        return home < MARGIN
    contest, own = pursuit.alone(other, 1)
    away = contest.lead(contest.fit(fit.structure), own)
    return (home + away) / 2 - abs(home - away) / 4 < MARGIN
