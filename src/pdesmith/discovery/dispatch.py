"""Which search the data calls for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pdesmith.discovery.acceptance import criteria
from pdesmith.discovery.acceptance.checks import STATUSES
from pdesmith.discovery.comparison import compare
from pdesmith.discovery.findings import Findings
from pdesmith.discovery.loop import search
from pdesmith.discovery.measurement.accounts import with_background, with_random_forcing
from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.sampling.roughness import with_rough_errors
from pdesmith.discovery.search import PLAIN_SIZE
from pdesmith.discovery.sensors import Series
from pdesmith.discovery.sensors.delays import with_found_delays, with_given_delays
from pdesmith.discovery.sensors.system import as_series
from pdesmith.discovery.settings import Settings
from pdesmith.errors import InputError
from pdesmith.llm import Session
from pdesmith.runs import mapped

if TYPE_CHECKING:
    import xarray as xr

MOST_DATA_SETS = 50
FAIR_MISFIT = 0.02
FAINT_RESIDUAL = 25.0
"""Times that allowed. A faint background leaves no more."""


def prepared(datasets: Sequence[xr.Dataset]) -> list[SampledFields]:
    if len(datasets) > MOST_DATA_SETS:
        raise InputError(f"{len(datasets)} data sets are past the limit of {MOST_DATA_SETS}")
    records = mapped(_prepared, datasets, "Preparing the data")
    for number, samples in enumerate(records, 1):
        samples.name = samples.name or f"data set {number}"
        _check_alike(records[0], samples)
    return records


def investigate(
    records: Sequence[SampledFields], settings: Settings, session: Session | None = None
) -> Findings:
    if len(records) > 1 and settings.own_coefficients:
        return compare(records, settings, session)
    if not records[0].space:
        records = with_given_delays(records, settings.equations)
    if any(samples.is_short for samples in records):
        return search(records, replace(settings, rounds=1), session)
    findings = _down_to_noise(records, settings, session) or search(records, settings, session)
    for others, own_settings in _other_accounts(records, findings, settings):
        again = search(others, own_settings, session)
        findings = again if _is_better(again, findings) else findings
        if findings is again and again.status == "accepted":
            break
    if _leaves_room_for_a_delay(findings) and (delayed := with_found_delays(records)):
        again = search(delayed, replace(settings, rounds=1), session)
        findings = again if again.status == "accepted" and not again.misfit else findings
    if len(records) > 1 and findings.status == "exhausted":
        return _taken_apart(records, settings, session)
    return findings


def _down_to_noise(
    records: Sequence[SampledFields], settings: Settings, session: Session | None
) -> Findings | None:
    """Time series that white noise alone explains get the sharper tests that this allows."""
    plain = [samples for one in records if isinstance(one, Series) and (samples := one.plain())]
    if len(plain) < len(records):
        return None
    findings = search(plain, replace(settings, rounds=1), session)
    rulings = findings.memory.rulings.values()
    is_noise = all(r.best.candidate.terms and r.standing.frame.is_noise(r.best) for r in rulings)
    return findings if is_noise and all(one.agrees for one in findings.data_sets) else None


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
    records: Sequence[SampledFields], findings: Findings, settings: Settings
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
        if samples.noisy and not records[1:]:
            yield from ((one, once) for one in each(lambda s: with_random_forcing(s, leader)))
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


def _taken_apart(records: Sequence[SampledFields], settings: Settings, session: Session | None) -> Findings:
    """Who disagrees? If nobody does, the joint search has only missed what each data set shows alone."""
    apart = compare(records, settings, session)
    if not all(one.agrees for one in apart.data_sets):
        return apart
    return search(
        records, replace(settings, hypotheses=[law.equation for law in apart.laws], rounds=1), session
    )


def _prepared(dataset: xr.Dataset) -> SampledFields:
    samples = SampledFields.from_dataset(dataset)
    return samples if samples.space else as_series(samples)


def _check_alike(first: SampledFields, other: SampledFields) -> None:
    def described(samples: SampledFields) -> str:
        kind = "complex " * samples.jets.is_complex
        return f"{kind}{', '.join(samples.values)} over {', '.join(samples.grid.names)}"

    if described(first) != described(other):
        raise InputError(
            f"{first.name} holds {described(first)}, but {other.name} holds {described(other)}; "
            "data sets need the same fields and axes"
        )
    for name, unit in other.units.items():
        if first.units.get(name, unit) != unit:
            raise InputError(
                f"{name} is in {first.units[name]} in {first.name}, but in {unit} in {other.name}"
            )
