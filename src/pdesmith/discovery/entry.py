"""From data sets as they were read to the search that suits them.

The searches for large files and for unknown fields are loaded only when they are needed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pdesmith.data.caveats import as_sentences
from pdesmith.discovery import loop
from pdesmith.discovery.dispatch import investigate, prepared
from pdesmith.discovery.findings import Findings
from pdesmith.discovery.noise import FEWEST_NODES
from pdesmith.discovery.observer import DataDiagnostics
from pdesmith.discovery.result import Discovery
from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.settings import Settings
from pdesmith.errors import InputError
from pdesmith.llm import Session

if TYPE_CHECKING:
    import xarray as xr


def discover(datasets: Sequence[xr.Dataset], settings: Settings, session: Session | None) -> Discovery:
    return _result(_findings(datasets, settings, session), datasets)


def observe(dataset: xr.Dataset) -> DataDiagnostics:
    """The Observer alone."""
    if _is_large([dataset]):
        from pdesmith.discovery.streaming import preview

        dataset = preview(dataset)
    return DataDiagnostics(prepared([dataset])[0])


def score(datasets: Sequence[xr.Dataset], settings: Settings) -> Discovery:
    """The Arbiter alone."""
    return _result(loop.score(_in_memory(datasets, "equations are scored"), settings), datasets)


def _findings(datasets: Sequence[xr.Dataset], settings: Settings, session: Session | None) -> Findings:
    if _is_large(datasets) and not settings.unknown_fields:
        from pdesmith.discovery.streaming import investigate_large

        return investigate_large(datasets, settings, session)
    records = _in_memory(datasets, "unknown fields are estimated")
    if settings.unknown_fields or _declares_fields(settings, records[0]):
        if records[0].is_short:
            raise InputError(f"unknown fields need space, and at least {FEWEST_NODES} nodes along each axis")
        if settings.beginnings:
            raise InputError(
                "with unknown fields, name the terms that are known with --require, not with ..."
            )
        from pdesmith.discovery.coefficient_fields import investigate_fields

        return investigate_fields(records, settings, session)
    return investigate(records, settings, session)


def _result(findings: Findings, datasets: Sequence[xr.Dataset]) -> Discovery:
    """An equation is only as right as the reading of its data, so any doubt of that stands beside it."""
    return Discovery(replace(findings, remarks=[*as_sentences(datasets), *findings.remarks]))


def _is_large(datasets: Sequence[xr.Dataset]) -> bool:
    return any(dataset.attrs.get("lazy") for dataset in datasets)


def _in_memory(datasets: Sequence[xr.Dataset], purpose: str) -> list[SampledFields]:
    if _is_large(datasets):
        raise InputError(f"{purpose} only on data that fits in memory; choose a part with --crop")
    return prepared(datasets)


def _declares_fields(settings: Settings, samples: SampledFields) -> bool:
    if not settings.hypotheses:
        return False
    from pdesmith.discovery.coefficient_fields import declares_fields

    return any(declares_fields(text, samples) for text in settings.equations)
