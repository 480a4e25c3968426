"""Rulings as the findings of a run."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from pdesmith.discovery.coefficient_fields.estimates import FieldEstimate, Named
from pdesmith.discovery.coefficient_fields.judge import PRAISE, StructureRuling, refitted
from pdesmith.discovery.coefficient_fields.records import Division
from pdesmith.discovery.findings import Findings
from pdesmith.discovery.memory import Memory
from pdesmith.discovery.observer import DataDiagnostics
from pdesmith.discovery.samples import SampledFields
from pdesmith.runs import emit


def findings_of(
    rulings: Sequence[StructureRuling], division: Division, memory: Memory, source: Mapping[str, Any]
) -> Findings:
    samples, laws, estimates = division.records[0], [], list[FieldEstimate]()
    shown = copy(samples)
    for ruling in rulings:
        fit, field = ruling.fit, ruling.fit.structure.field
        if ruling.audit and ruling.audit.passed:
            fit = refitted(ruling)
            # A problem starts better from the nearest solution than from splines, above all its u_t.
            shown.smooth = {**shown.smooth, field: fit.frame.views[0].nearest.fields[field]}
        named = Named(fit, [estimate.name for estimate in estimates])
        laws.append(named.law())
        estimates += named.estimates(samples)
        details = {"field": field, "status": ruling.status, "reason": ruling.reason}
        emit("ruling", str(laws[-1]), round=memory.round, **details, **ruling.fit.score().to_dict())
    memory.observation = DataDiagnostics(shown)
    return Findings(
        [replace(check, field=ruling.fit.structure.field) for ruling in rulings for check in ruling.checks],
        PRAISE,
        laws,
        min((ruling.fit.score() for ruling in rulings), key=lambda score: score.r2),
        memory,
        source,
        alternatives=[Named(fit).law() for ruling in rulings for fit in ruling.rivals],
        prediction="not simulated: with unknown fields, the audit takes its place",
        remarks=[*(estimate.remark for estimate in estimates if estimate.remark), *_artefacts(rulings)],
        notes=[note for record in division.records for note in record.notes],
        misfit=max(ruling.fit.misfit for ruling in rulings) or None,
        coefficient_fields=_dataset(estimates, samples) if estimates else None,
        details={
            "media": [_described(estimate) for estimate in estimates],
            "transfer": [entry for ruling in rulings for entry in _transfers(ruling, division)],
            "audit": [_audit(ruling, division) for ruling in rulings if ruling.audit],
        },
    )


def _artefacts(rulings: Sequence[StructureRuling]) -> list[str]:
    return [
        f"{share:.1g} of {ruling.pursuit.target} has the form and size of a finite-difference error on this "
        "grid, and is kept out of the equation."
        for ruling in rulings
        if ruling.status != "exhausted" and (share := ruling.fit.frame.artefact)
    ]


def _dataset(estimates: Sequence[FieldEstimate], samples: SampledFields) -> xr.Dataset:
    """The standard errors are coordinates, so that the variables are just what the equations name."""
    axes = {name: nodes for estimate in estimates for name, nodes in estimate.nodes.items()}
    coordinates = {
        **{
            n: (n, nodes, {"units": samples.units[n]} if n in samples.units else {})
            for n, nodes in axes.items()
        },
        **{f"{e.name}_error": (tuple(e.nodes), e.errors) for e in estimates},
        **{f"{e.name}_determined": (tuple(e.nodes), ~e.undetermined) for e in estimates},
    }
    return xr.Dataset({e.name: (tuple(e.nodes), e.values) for e in estimates}, coordinates)


def _described(estimate: FieldEstimate) -> dict[str, Any]:
    return {
        "name": estimate.name,
        "coordinates": list(estimate.nodes),
        "min": float(estimate.values.min()),
        "max": float(estimate.values.max()),
        "standard_error": float(np.median(estimate.errors)),
        "undetermined": float(estimate.undetermined.mean()),
    }


def _transfers(ruling: StructureRuling, division: Division) -> list[dict[str, Any]]:
    return [
        {
            "field": ruling.fit.structure.field,
            **_span(piece.samples),
            "r2": ruling.fit.score([index]).r2,
        }
        for index, piece in enumerate(division.open)
    ]


def _audit(ruling: StructureRuling, division: Division) -> dict[str, Any]:
    assert ruling.audit
    sealed = [_span(piece.samples) for piece in division.sealed]
    return {
        "field": ruling.fit.structure.field,
        "passed": ruling.audit.passed,
        "r2": ruling.audit.r2,
        "sealed": sealed,
    }


def _span(samples: SampledFields) -> dict[str, Any]:
    times = samples.grid["t"].nodes
    return {"data_set": samples.name, "start": float(times[0]), "end": float(times[-1])}
