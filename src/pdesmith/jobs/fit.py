from collections.abc import Mapping, Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from pdesmith import calibration
from pdesmith.calibration import Fit, FitRequest
from pdesmith.calibration.result import FILES
from pdesmith.calibration.sampling import expected_by
from pdesmith.data.dialect import Markers
from pdesmith.data.fields import Choices
from pdesmith.data.reading import Coords, Crop, Data, parsed_flags
from pdesmith.data.readings import read_readings
from pdesmith.jobs.recording import StrPath, files_of, recorded, sources_of
from pdesmith.language import Problem
from pdesmith.language.problem import load_with_inputs
from pdesmith.runs import emit, scheduled


def fit(
    problem: Problem | StrPath,
    data: Data,
    *,
    fields: Choices = (),
    inputs: Choices = (),
    axes: str | Sequence[str] | None = None,
    coords: Coords | None = None,
    crop: Crop | None = None,
    uncertainty: Choices | float = (),
    noise: str = FitRequest.noise,
    robust: bool = False,
    own: Sequence[str] = (),
    rivals: Sequence[Problem | StrPath] = (),
    parameters: Mapping[str, complex | str] | None = None,
    starts: int | None = None,
    times: Sequence[float] | None = None,
    max_seconds: float = FitRequest.max_seconds,
    seed: int = 0,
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
) -> Fit:
    """Fit the parameters in a problem's ``[fit]`` table to data, which are read as by `discover`.

    Columns are named after coordinates, fields, outputs, events or fixed parameters; `fields` and `coords`
    name any others. `inputs` are measured forcings. A list of data sets is several experiments, which share
    every parameter but those named in `own`.

    `uncertainty` states standard deviations: a number, a percentage or a column. Without it, `noise` is
    estimated as ``"equal"``, ``"separate"`` for each quantity, or ``"relative"``; counts are ``"poisson"``.
    `robust` gives outliers little weight. `rivals` are fitted to the same readings, and ranked.

    `parameters` override fixed values and starts. `starts` counts the places to start from; by default it
    follows the cost of a solve. `times` are those of the outputs. `scheduler` is the address of a Dask
    cluster, or ``"local"``. Files are written only if `out` names a run folder.
    """
    stated = _stated(uncertainty)
    dialect = {"separator": separator, "decimal": decimal, "thousands": thousands, "date_format": date_format}
    flags = parsed_flags(
        fields, inputs, axes, coords, crop, stated, **dialect, header_rows=header_rows, missing=missing
    )
    listed = None if times is None else tuple(times)
    request = FitRequest(
        [own] if isinstance(own, str) else own,
        noise,
        robust,
        starts,
        listed,
        seed,
        max_seconds,
    )
    sources = [problem, *([rivals] if isinstance(rivals, str | Path | Problem) else rivals)]
    driven = [name or source for name, source in flags.inputs]
    problems = [one if isinstance(one, Problem) else load_with_inputs(one, driven) for one in sources]
    problems[0] = problems[0].with_parameters(parameters) if parameters else problems[0]
    named = dict(zip(_names(sources), problems, strict=True))

    def run(folder: Path | None) -> Fit:
        notes: list[str] = []
        readings = read_readings(data, expected_by(problems[0]), flags, notes)
        for note in dict.fromkeys(notes):
            emit("note", note)
        with scheduled(scheduler), threadpool_limits(1):  # the matrices are too small for threads to pay
            result = calibration.fit(named, readings, request, notes)
        if folder:
            result._save_problems(folder)
        return result

    read = [
        *sources_of(data),
        *(path for pair in zip(problems, sources, strict=True) for path in files_of(*pair)),
    ]
    return recorded("fit", run, out=out, files=FILES, inputs=read, force=force, report=report)


def _stated(uncertainty: Choices | float) -> Choices:
    if isinstance(uncertainty, Mapping):
        return {name: str(source) for name, source in uncertainty.items()}
    return str(uncertainty) if isinstance(uncertainty, int | float) else uncertainty


def _names(sources: Sequence[Problem | StrPath]) -> list[str]:
    plain = ["the problem", *(f"rival {k}" for k in range(1, len(sources)))]
    names = [
        name if isinstance(one, Problem) else Path(one).name for name, one in zip(plain, sources, strict=True)
    ]
    return names if len(set(names)) == len(names) else plain
