"""Pictures of a field on a grid, and of a refinement history."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

Array = NDArray[Any]


def field_figure(name: str, values: Array, coordinates: Mapping[str, Array]) -> Figure:
    """`values` has one dimension for each coordinate, t first. A solid is cut through its middle."""
    axes, times = [axis for axis in coordinates if axis != "t"], coordinates.get("t")
    if np.iscomplexobj(values):
        name, values = f"|{name}|", abs(values)
    if len(axes) == 3:
        middle = values.shape[-1] // 2
        name, values = f"{name} at {axes[2]} = {coordinates[axes[2]][middle]:.3g}", values[..., middle]
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    if values.ndim == 1:
        panel, (along, points) = figure.subplots(), next(iter(coordinates.items()))
        panel.plot(points, values)
        panel.set(xlabel=along, ylabel=name)
    elif times is None:
        _image(figure.subplots(), name, values.T, coordinates, axes[0], axes[1])
    elif len(axes) == 1:
        image, profiles = figure.subplots(1, 2)
        _image(image, name, values, coordinates, axes[0], "t")
        for frame in _spread(len(times), 5):
            colour = colormaps["viridis"](0.9 * frame / len(times))
            profiles.plot(coordinates[axes[0]], values[frame], color=colour, label=f"t = {times[frame]:.3g}")
        profiles.set(xlabel=axes[0], ylabel=name)
        profiles.legend(frameon=False, fontsize="small")
    else:
        frames = _spread(len(times), 3)
        for panel, frame in zip(figure.subplots(1, len(frames)), frames, strict=True):
            _image(panel, f"{name}, t = {times[frame]:.3g}", values[frame].T, coordinates, axes[0], axes[1])
    return figure


def history_figure(errors: Mapping[str, Sequence[float | None]]) -> Figure:
    """Each kind of error estimate against the number of the experiment that gave it."""
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    panel = figure.subplots()
    for label, values in errors.items():
        if known := [(number, value) for number, value in enumerate(values, 1) if value]:
            panel.semilogy(*zip(*known, strict=True), "o-", label=label)
    panel.set(xlabel="experiment", ylabel="estimated error")
    panel.locator_params(axis="x", integer=True)
    panel.legend(frameon=False)
    return figure


def _spread(count: int, most: int) -> Array:
    return np.unique(np.linspace(0, count - 1, most).round().astype(int))


def _image(
    panel: Axes, title: str, values: Array, coordinates: Mapping[str, Array], across: str, up: str
) -> None:
    extent = (coordinates[across][0], coordinates[across][-1], coordinates[up][0], coordinates[up][-1])
    panel.figure.colorbar(panel.imshow(values, origin="lower", aspect="auto", extent=extent))
    panel.set(xlabel=across, ylabel=up, title=title)
