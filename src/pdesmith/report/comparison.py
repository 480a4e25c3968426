"""A discovery's data beside a simulation of its equations."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pdesmith.discovery import Discovery, SampledFields
from pdesmith.discovery.posing import has_region
from pdesmith.errors import PdesmithError
from pdesmith.figures.fields import Field, fields_of, spread
from pdesmith.figures.panels import Array, Curves, Plot, range_of
from pdesmith.report.blocks import Block, Gallery, Text, picture
from pdesmith.report.films import films
from pdesmith.runs import listening, muted
from pdesmith.runs.flags import keeping_flags
from pdesmith.solving import Solution
from pdesmith.solving.stops import TIME_LIMIT
from pdesmith.verification.work import WorkLimit

WORK = 3.0
"""Counted, so that a busy machine seldom changes the page."""
SECONDS = 6.0
RTOL = 1e-2
"""As fine as a picture shows."""
TOO_SLOW = "it takes longer than a report waits. Run pdesmith solve on problem.toml for one"
MOST_FIELDS = 2
MOST_SWINGS = 16
"""How often a time series may cross its mean in the stretch that is shown."""
MOST_NODES = {0: 301, 1: 257, 2: 97, 3: 25}
"""Along each axis of a picture, by the number of axes in space."""


def beside_simulation(result: Discovery) -> Iterator[Block]:
    samples = result._findings.samples
    simulation = _simulated(result)
    if isinstance(simulation, str):
        yield Text(f"There is no simulation here: {simulation}")
        return
    coordinates, data, simulated = _on_shared_nodes(result, simulation)
    worst = max(
        np.sqrt(np.nanmean(abs(v - simulated[n]) ** 2)) / (np.nanstd(v) or 1) for n, v in data.items()
    )
    is_cut = simulation.times is not None and simulation.times[-1] < samples.grid["t"].nodes[-1]
    stretch = " over its first stretch" if is_cut else ""
    start = "boundary" if samples.steady else "initial and boundary" if samples.space else "initial"
    yield Text(
        f"Solved from the data's {start} values{stretch}, with an estimated "
        f"error of {simulation.error_estimate:.1e}. "
        f"The difference from the data, noise included, is {worst:.2g} of the data's standard deviation. "
        "This is the data that was fitted, so it is no independent test"
    )
    pairs = zip(*[fields_of(arrays, coordinates, samples.units) for arrays in (data, simulated)], strict=True)
    for pair in list(pairs)[: MOST_FIELDS if samples.space else None]:
        yield _gallery(*pair)


def _simulated(result: Discovery) -> Solution | str:
    samples = result._findings.samples
    if has_region(samples) and not samples.steady:  # finite elements in time
        return TOO_SLOW
    frames = 2 if samples.steady else min(len(samples.grid["t"]), 101 if samples.space else MOST_NODES[0])
    try:
        with muted(), listening(WorkLimit(WORK)), keeping_flags():
            solution = result.simulate(
                until=_end_of_stretch(samples), rtol=RTOL, frames=frames, max_seconds=SECONDS
            )
    except PdesmithError as error:
        return str(error)
    if solution._interrupted:
        raise KeyboardInterrupt
    if solution._stopped_by in TIME_LIMIT:
        return TOO_SLOW
    return solution if solution.ok else f"it did not converge ({solution.message})"


def _end_of_stretch(samples: SampledFields) -> float | None:
    """A long time series would be slow to solve and a blur to look at. Any ends at its first gap."""
    if samples.space:
        return None
    times, last = samples.grid["t"].nodes, [-1]
    for name in samples.fields:
        values = samples.smooth[name].real
        clear = np.flatnonzero(abs(values - values.mean()) > 3 * samples.deviation(name))  # noise is no swing
        last += clear[1:][np.diff(values[clear] > values.mean())][MOST_SWINGS:][:1].tolist()
    if samples.inside is not None:
        last += (np.flatnonzero(~samples.inside)[:1] - 1).clip(1).tolist()
    return float(times[last].min())


def _on_shared_nodes(
    result: Discovery, solution: Solution
) -> tuple[dict[str, Array], dict[str, Array], dict[str, Array]]:
    """Some of the data's own nodes in space, at the simulation's times."""
    samples = result._findings.samples
    dataset, most = result.to_xarray()[list(samples.fields)], MOST_NODES[len(samples.space)]
    dataset = dataset.sel({axis: slice(*solution.problem.domain[axis]) for axis in samples.space})
    dataset = dataset.isel({axis: spread(dataset.sizes[axis], most) for axis in samples.space})
    if solution.times is not None:
        dataset = dataset.interp(t=solution.times, method="cubic" if samples.inside is None else "linear")
    coordinates = {axis: dataset[axis].values for axis in samples.grid.names}
    places = dict(zip(samples.space, np.ix_(*[coordinates[axis] for axis in samples.space]), strict=True))
    data = {name: dataset[name].values for name in samples.fields}
    return coordinates, data, {name: solution.evaluate(name, **places) for name in samples.fields}


def _gallery(data: Field, simulated: Field) -> Gallery:
    fields = [
        replace(data, name=f"{data.name}: data"),
        replace(simulated, name=f"{data.name}: simulation"),
        replace(data, name="data − simulation", values=data.values - simulated.values),
    ]
    shared, reach = range_of(data.values, simulated.values), range_of(abs(fields[2].values))[1]
    limits = [shared, shared, (-reach, reach)]
    if data.values.ndim == 3:
        return films(fields, limits)
    plots: list[Plot] = [field.overview(scale) for field, scale in zip(fields, limits, strict=True)]
    if data.values.ndim == 1:
        curves = {"data": data.values, "simulation": simulated.values}
        plots[:2] = [Curves(data.name, data.times or data.space[0], curves, has_ghost=True)]
    return Gallery([picture(plot) for plot in plots])
