from collections.abc import Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from pdesmith import discovery
from pdesmith.data.fields import Choices
from pdesmith.data.reading import Coords, Data, read_records
from pdesmith.discovery import Discovery, Observation, Samples, Settings
from pdesmith.discovery.posing import FILES
from pdesmith.errors import InputError
from pdesmith.jobs.recording import StrPath, recorded
from pdesmith.llm import Model, connect

Axes = str | Sequence[str] | None
ONE_DATA_SET = (
    "discover takes one data set at a time; run it on each, or put the fields of a system in one file"
)


def discover(
    data: Data,
    *,
    fields: Choices = (),
    inputs: Choices = (),
    axes: Axes = None,
    coords: Coords | None = None,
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
    out: StrPath | None = None,
    force: bool = False,
    report: bool = True,
) -> Discovery:
    """Find the equation that governs gridded data: a file, an array, arrays by name, or an xarray object.

    `fields`, `inputs`, `axes` and `coords` are needed only where the data leaves a doubt. `hypotheses` are
    equations to try beside the proposer's, such as ``"u_t = a*u_xx + b*sin(c*u)"``; `require` and `forbid`
    are terms. An equation is accepted only at a held-out confidence of `threshold` or more, within `rounds`.
    `vision`, `without_panels` and `finite_differences` switch parts of the method off. Without `model`
    the built-in search proposes. Files are written only if `out` names a run folder.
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
    )

    def run(folder: Path | None) -> Discovery:
        samples = _samples(data, fields, inputs, axes, coords)
        with threadpool_limits(1):  # the matrices are too small for threads to pay
            result = Discovery(discovery.investigate([samples], settings, connect(model)))
        if folder:
            result.save_problem(folder)
        return result

    return recorded("discover", run, out=out, files=FILES, force=force, report=report)


def observe_data(
    data: Data, fields: Choices = (), inputs: Choices = (), axes: Axes = None, coords: Coords | None = None
) -> Observation:
    """The Observer alone."""
    return Observation(_samples(data, fields, inputs, axes, coords))


def score_equations(
    data: Data,
    equations: Sequence[str],
    fields: Choices = (),
    inputs: Choices = (),
    axes: Axes = None,
    coords: Coords | None = None,
) -> Discovery:
    """The Arbiter alone, on equations that the caller proposes."""
    settings = Settings(hypotheses=_listed(equations))
    with threadpool_limits(1):
        return Discovery(discovery.score(_samples(data, fields, inputs, axes, coords), settings))


def _samples(data: Data, fields: Choices, inputs: Choices, axes: Axes, coords: Coords | None) -> Samples:
    record, *others = read_records(data, fields, inputs, axes, coords)
    if others:
        raise InputError(ONE_DATA_SET)
    return Samples.from_dataset(record)


def _listed(texts: Sequence[str]) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts
