"""Small diagnostic plots, arranged in rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

Array = NDArray[Any]
Scale = tuple[str, Array]
"""The label of an axis, and its values."""
MOST_PIXELS = 500


@dataclass(frozen=True)
class Image:
    title: str
    x: Scale
    y: Scale
    values: Array
    signed: bool = True

    def draw(self, axes: Axes) -> None:
        rows, columns = (slice(None, None, -(-size // MOST_PIXELS)) for size in self.values.shape)
        low, high = float(self.values.min()), float(self.values.max())
        reach = max(-low, high)
        centred: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}
        style = centred if self.signed and min(-low, high) > 0.05 * reach else {}
        mesh = axes.pcolormesh(self.x[1][columns], self.y[1][rows], self.values[rows, columns], **style)
        axes.figure.colorbar(mesh, ax=axes)
        axes.set_ylabel(self.y[0])


@dataclass(frozen=True)
class Curves:
    title: str
    x: Scale
    curves: Mapping[str, Array]

    def draw(self, axes: Axes) -> None:
        for label, values in self.curves.items():
            axes.plot(self.x[1], values, label=label, linewidth=1.2)
        if len(self.curves) > 1:
            axes.legend(fontsize="x-small")


@dataclass(frozen=True)
class Dots:
    title: str
    x: Scale
    y: Scale
    marks: Mapping[str, Array]

    def draw(self, axes: Axes) -> None:
        for label, marked in self.marks.items():
            rows, columns = np.nonzero(marked)
            axes.plot(self.x[1][columns], self.y[1][rows], ".", markersize=2, label=label)
        axes.set(xlim=self.x[1][[0, -1]], ylim=self.y[1][[0, -1]], ylabel=self.y[0])
        axes.legend(fontsize="x-small", markerscale=4, loc="upper right")


Plot = Image | Curves | Dots


def arranged(rows: Sequence[Sequence[Plot]]) -> Figure:
    width = max(map(len, rows))
    figure = Figure(figsize=(4.6 * width, 3.1 * len(rows)))
    figure.subplots_adjust(0.15 / width, 0.16 / len(rows), 0.96, 1 - 0.1 / len(rows), 0.3, 0.45)
    for row, plots in enumerate(rows):
        for column, plot in enumerate(plots):
            axes = figure.add_subplot(len(rows), width, row * width + column + 1)
            plot.draw(axes)
            axes.set_title(plot.title, fontsize="medium")
            axes.set_xlabel(plot.x[0])
    return figure
