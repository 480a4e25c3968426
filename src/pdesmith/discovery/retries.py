"""Searches under other assumptions, where the first has failed or looks suspect."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from pdesmith.discovery.acceptance import criteria
from pdesmith.discovery.acceptance.checks import STATUSES
from pdesmith.discovery.findings import Findings
from pdesmith.discovery.loop import search
from pdesmith.discovery.measurement.accounts import with_background, with_random_forcing
from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.sampling.roughness import with_rough_errors
from pdesmith.discovery.search import PLAIN_SIZE
from pdesmith.discovery.sensors.delays import with_found_delays
from pdesmith.discovery.settings import Settings
from pdesmith.llm import Session

FAIR_MISFIT = 0.02
FAINT_RESIDUAL = 25.0
"""Times that allowed. A faint background leaves no more."""


def reconsidered(
    records: Sequence[SampledFields], findings: Findings, settings: Settings, session: Session | None
) -> Findings:
    """Each search costs a model its calls again, so with one only errors that are not white are tried."""
    for others, own_settings in _other_accounts(records, findings, settings, is_dear=session is not None):
        again = search(others, own_settings, session)
        # A background gives a long law so much freedom that it can imitate one outside the grammar.
        is_lax = len(others[0].shared) > len(records[0].shared) and _length(again) > PLAIN_SIZE
        findings = again if _is_better(again, findings) and not is_lax else findings
        if findings is again and again.status == "accepted":
            break
    if not session and _leaves_room_for_a_delay(findings) and (delayed := with_found_delays(records)):
        again = search(delayed, replace(settings, rounds=1))
        findings = again if again.status == "accepted" and not again.misfit else findings
    return findings


def _leaves_room_for_a_delay(findings: Findings) -> bool:
    """A delay can imitate an oscillator or a decay, so it is not tried against a short law that fits."""
    rulings, samples = findings.memory.rulings.values(), findings.samples
    if samples.space or samples.delays:
        return False
    is_long = any(len(ruling.best.candidate.terms) > PLAIN_SIZE for ruling in rulings)
    if findings.status == "accepted":
        return (findings.misfit or 0) > FAIR_MISFIT
    return bool(findings.misfit) or is_long


def _length(findings: Findings) -> int:
    return max(len(law.grouped) for law in findings.laws)


def _is_better(again: Findings, first: Findings) -> bool:
    """Against a law that fits, another account of the errors must also spare two terms."""
    gain = STATUSES.index(again.status) - STATUSES.index(first.status)
    is_disguised = any(not check.passed for check in first.checks if check.criterion is criteria.OPERATOR)
    if first.status == "exhausted" or is_disguised:
        return gain > 0
    return gain >= 0 and _length(again) <= _length(first) - 2


def _other_accounts(
    records: Sequence[SampledFields], findings: Findings, settings: Settings, is_dear: bool
) -> Iterator[tuple[Sequence[SampledFields], Settings]]:
    """Further searches that the failed checks call for, each under another model of the measurement."""
    samples, once = records[0], replace(settings, rounds=1)
    if not samples.space or settings.finite_differences:
        return
    failed = [ruling.best for ruling in findings.memory.rulings.values() if ruling.status == "exhausted"]
    filters = [
        f"{u}_{2 * axis}{rate}" for u in samples.fields for axis in samples.space for rate in ("t", "tt")
    ]
    refuted = {check.criterion: check.statistic for check in findings.checks if not check.passed}
    is_filtered = any(str(product.expression) in filters for law in findings.laws for product in law.products)
    may_reduce = criteria.OPERATOR in refuted or (is_filtered and findings.status != "accepted")

    def each(account: Callable[[SampledFields], SampledFields | None]) -> list[list[SampledFields]]:
        others = list(map(account, records))
        return [[new or old for new, old in zip(others, records, strict=True)]] if any(others) else []

    if failed and failed[0].candidate.terms:
        leader = failed[0]
        yield from (
            (one, settings)
            for one in each(lambda s: with_rough_errors(s, leader.candidate, leader.coefficients))
        )
        if samples.noisy and not records[1:] and not is_dear:
            yield from ((one, once) for one in each(lambda s: with_random_forcing(s, leader)))
    if is_dear:
        return
    is_reduced = may_reduce and not settings.require and not settings.hypotheses
    reduced = replace(settings, forbid=[*settings.forbid, *filters]) if is_reduced else settings
    is_suspect = (
        criteria.OPERATOR in refuted
        or criteria.RESIDUAL in refuted
        or _length(findings) + bool(refuted) > PLAIN_SIZE
    )
    if is_suspect and refuted.get(criteria.RESIDUAL, 0) < FAINT_RESIDUAL:
        yield from ((one, replace(reduced, rounds=1)) for one in each(with_background))
    if is_reduced:
        yield records, reduced
