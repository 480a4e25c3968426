"""The pictures of a verification: errors against the grid, and where the error lies."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray


def convergence(errors: Mapping[str, Mapping[int, float]], slopes: Sequence[int] = (1, 2)) -> Figure:
    """One line for each case, and guides of the given orders from the start of the first."""
    figure = Figure(figsize=(6.4, 3.8))
    figure.subplots_adjust(0.13, 0.13, 0.97, 0.97)
    axes = figure.add_subplot(xlabel="n", ylabel="log₁₀ of the relative error")
    for name, by_n in errors.items():
        axes.plot(np.log2(list(by_n)), np.log10(np.maximum(list(by_n.values()), 1e-17)), "o-", label=name)
    cells, heights = np.asarray(axes.lines[0].get_data())
    for slope, style in zip(slopes, (":", "--"), strict=False):
        guide = heights[0] - slope * np.log10(2) * (cells - cells[0])
        axes.plot(cells, guide, style, color="0.6", label=f"order {slope}")
    ticks = sorted({n for by_n in errors.values() for n in by_n})
    axes.set_xticks(np.log2(ticks), [str(n) for n in ticks])
    axes.legend(frameon=False, loc="lower left")
    return figure


def error_map(name: str, coordinates: Mapping[str, NDArray[Any]], values: NDArray[Any]) -> Figure:
    """With more than two coordinates, the plane of the last two that holds the largest error."""
    figure = Figure(figsize=(6.4, 3.8))
    figure.subplots_adjust(0.13, 0.13, 0.97, 0.91)
    axes = figure.add_subplot()
    values = abs(values) if np.iscomplexobj(values) else values
    names, rows = list(coordinates), list(coordinates.values())
    cut = np.unravel_index(abs(values).argmax(), values.shape)[:-2]
    places = [f"{axis} = {row[i]:.4g}" for axis, row, i in zip(names, rows, cut, strict=False)]
    axes.set_title(", ".join([f"error in {name}", *places]), fontsize=10)
    if values.ndim == 1:
        axes.plot(rows[0], values)
        axes.set_xlabel(names[0])
        return figure
    across, up, plane = (-1, -2, values[cut]) if names[-2] == "t" else (-2, -1, values[cut].T)
    reach = abs(plane).max() or 1
    image = axes.pcolormesh(rows[across], rows[up], plane, cmap="RdBu_r", vmin=-reach, vmax=reach)
    axes.set(xlabel=names[across], ylabel=names[up])
    figure.colorbar(image)
    return figure
