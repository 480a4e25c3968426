"""The search for a delay, which is tried only where no law of the present explains a record."""

from collections.abc import Sequence
from copy import copy

import numpy as np

from pdesmith.discovery.acceptance import criteria
from pdesmith.discovery.explorer import Explorer
from pdesmith.discovery.frame import CandidateFit
from pdesmith.discovery.hypotheses import TermRules, read_candidate
from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.terms import Candidate
from pdesmith.errors import InputError
from pdesmith.language.calculus import Delay

LONGEST = 0.2
"""Of the shortest record."""
TRIED = 24
MARGIN = 1.2


def with_found_delays(records: Sequence[SampledFields]) -> list[SampledFields]:
    """Ready for a search with the delays that a scan finds. Empty if none stands out."""
    longest, step = _longest(records), records[0].grid["t"].step
    if longest < 8 * step:
        return []
    scanned = _with_history(records, np.geomspace(4 * step, longest, TRIED).tolist(), longest)
    explorer, delays = Explorer(scanned, TermRules(scanned[0]), differences=False), []
    try:
        for field in scanned[0].fields:
            fits = explorer.polynomials(field, explorer.target(field, 1)).fits
            if _lead(fits) > criteria.WIDE_LEAD:
                delays += _delays_in(fits[0].candidate)
    except InputError:  # the gaps leave too little once the start is set aside
        return []
    return _with_history(records, delays, min(MARGIN * max(delays), longest)) if delays else []


def with_given_delays(records: Sequence[SampledFields], hypotheses: Sequence[str]) -> Sequence[SampledFields]:
    """The start of each record serves only as the history of any delay in the hypotheses."""
    delays = [d for text in hypotheses for d in _delays_in(read_candidate(text, records[0], "hypothesis"))]
    if not delays:
        return records
    history = MARGIN * max(delays) if np.isfinite(delays).all() else _longest(records)
    if history > 2.5 * _longest(records):
        raise InputError(f"a delay of {max(delays):g} leaves too little of the record to judge it on")
    return _with_history(records, [delay for delay in delays if np.isfinite(delay)], history)


def _delays_in(candidate: Candidate) -> list[float]:
    return [
        complex(delay.args[1].xreplace(term.constants)).real
        for term in candidate.terms
        for delay in term.expression.atoms(Delay)
    ]


def _lead(fits: Sequence[CandidateFit]) -> float:
    return min((fit.loss for fit in fits if not _delays_in(fit.candidate)), default=np.inf) - fits[0].loss


def _longest(records: Sequence[SampledFields]) -> float:
    return LONGEST * min(record.grid["t"].length for record in records)


def _with_history(
    records: Sequence[SampledFields], delays: list[float], history: float
) -> list[SampledFields]:
    copies = list(map(copy, records))
    for record in copies:
        times = record.grid["t"].nodes
        record.delays, record.history, record.is_complete = delays, times[0] + history, False
    return copies
