from collections.abc import Sequence
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from pdesmith import discovery
from pdesmith.data.dialect import Markers
from pdesmith.data.fields import Choices
from pdesmith.data.reading import Coords, Crop, Data, read_records
from pdesmith.discovery import DataDiagnostics, Discovery, Settings
from pdesmith.discovery.posing import FILES
from pdesmith.jobs.recording import StrPath, recorded, replayed, sources_of
from pdesmith.llm import Model, connect
from pdesmith.runs import scheduled


def discover(
    data: Data,
    *,
    fields: Choices = (),
    inputs: Choices = (),
    axes: str | Sequence[str] | None = None,
    coords: Coords | None = None,
    crop: Crop | None = None,
    uncertainty: Choices = (),
    own_coefficients: bool = False,
    unknown_fields: bool = False,
    hypotheses: Sequence[str] = (),
    require: Sequence[str] = (),
    forbid: Sequence[str] = (),
    threshold: float = Settings.threshold,
    rounds: int = Settings.rounds,
    simulation_seconds: float = Settings.simulation_seconds,
    vision: bool = True,
    without_panels: Sequence[str] = (),
    finite_differences: bool = False,
    model: str | Model | None = None,
    scheduler: str | None = None,
    out: StrPath | None = None,
    force: bool = False,
    report: bool = True,
    separator: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    date_format: str | None = None,
    header_rows: int | None = None,
    missing: Markers = (),
) -> Discovery:
    """Find the equation that governs data: a file, an array, arrays by name, a DataFrame or an xarray
    object, or a list of these for several experiments.

    `fields`, `inputs`, `axes` and `coords` are needed only where the data leaves a doubt, and so are a
    table's `separator`, `decimal` and `thousands` marks, `date_format` and `header_rows`. `missing` lists
    what stands for no reading. `crop` keeps a range of some coordinates, and `uncertainty` names standard
    deviations to weight by.

    Data sets share their coefficients unless `own_coefficients`; with `unknown_fields` they vary in space.
    `hypotheses` are equations to try beside the proposer's, such as ``"u_t = a*u_xx + b*sin(c*u)"``;
    `require` and `forbid` are terms. An equation is accepted only at a held-out confidence of `threshold` or
    more, within `rounds`. `vision`, `without_panels` and `finite_differences` switch parts of the method off.
    Without `model` the built-in search proposes. `scheduler` is the address of a Dask cluster, or
    ``"local"``. Files are written only if `out` names a run folder.
    """
    settings = Settings(
        hypotheses=_listed(hypotheses),
        require=_listed(require),
        forbid=_listed(forbid),
        threshold=threshold,
        rounds=rounds,
        simulation_seconds=simulation_seconds,
        vision=vision,
        without_panels=_listed(without_panels),
        finite_differences=finite_differences,
        own_coefficients=own_coefficients,
        unknown_fields=unknown_fields,
    )

    def run(folder: Path | None) -> Discovery:
        datasets = read_records(
            data,
            fields=fields,
            inputs=inputs,
            axes=axes,
            coords=coords,
            crop=crop,
            uncertainty=uncertainty,
            separator=separator,
            decimal=decimal,
            thousands=thousands,
            date_format=date_format,
            header_rows=header_rows,
            missing=missing,
        )
        with scheduled(scheduler), threadpool_limits(1):  # the matrices are too small for threads to pay
            result = discovery.discover(datasets, settings, connect(model))
        if folder:
            result.save_problem(folder)
        return result

    read = [*replayed(model), *sources_of(data)]
    return recorded("discover", run, out=out, files=FILES, inputs=read, force=force, report=report)


def observe_data(data: Data, **layout: Any) -> DataDiagnostics:
    """The Observer alone, on the first data set. `layout` holds the reading arguments of `discover`."""
    return discovery.observe(read_records(data, **layout)[0])


def score_equations(data: Data, equations: Sequence[str], **layout: Any) -> Discovery:
    """The Arbiter alone, on equations that the caller proposes."""
    settings = Settings(hypotheses=_listed(equations))
    with threadpool_limits(1):
        return discovery.score(read_records(data, **layout), settings)


def _listed(texts: Sequence[str]) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts
