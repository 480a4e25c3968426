"""Plots as plain data, and their arrangement in rows. A page sets each by itself, so that they reflow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray

from pdesmith.figures.images import NotebookFigure, keep_literal

Array = NDArray[Any]
Scale = tuple[str, Array]
"""The label of an axis, and its values."""
WIDTH, HEIGHT = 4.4, 3.2
"""Of one plot with its labels, in inches."""
PIXELS = 480
COLOURS = ("#2563a8", "#e07b1a", "#2a9461", "#c73e4c", "#7d57b3", "#1b9aaa", "#8a6b4f")
GREY, FAINT = "#5b6675", "#c9cfd8"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Plot(Protocol):
    @property
    def title(self) -> str: ...

    def draw(self, axes: Axes) -> None: ...


@dataclass(frozen=True)
class Image:
    """`values` has a row for each y. NaN is grey. `limits` give several images one colour scale."""

    title: str
    x: Scale
    y: Scale
    values: Array
    signed: bool = True
    limits: tuple[float, float] | None = None

    @property
    def colours(self) -> ScalarMappable:
        low, high = self.limits or range_of(self.values)
        reach = max(-low, high)
        if self.signed and min(-low, high) > 0.05 * reach:
            return ScalarMappable(Normalize(-reach, reach), colormaps["RdBu_r"])
        return ScalarMappable(Normalize(low, high), colormaps["viridis"])

    def pixels(self, count: int = PIXELS) -> Array:
        """Red, green and blue on an even square grid, the top row first."""
        values = _evened(_evened(self.values, self.y[1], count).T, self.x[1], count).T[::-1]
        colours = self.colours.to_rgba(values, bytes=True)[..., :3]
        return np.where(np.isfinite(values)[..., None], colours, (222, 226, 232)).astype(np.uint8)

    def draw(self, axes: Axes) -> None:
        extent = (*range_of(self.x[1]), *range_of(self.y[1]))
        axes.imshow(self.pixels(), extent=extent, aspect="auto", interpolation="nearest")
        axes.set(xlabel=self.x[0], ylabel=self.y[0])
        if {self.x[0][0], self.y[0][0]} <= set("xyz"):
            keep_shape(axes, extent[1] - extent[0], extent[3] - extent[2])
        colour_bar(axes, self.colours)


@dataclass(frozen=True)
class Curves:
    title: str
    x: Scale
    curves: Mapping[str, Array]
    limits: tuple[float, float] | None = None
    has_ghost: bool = False
    """Whether the first curve is a broad, faint one for others to lie on."""

    def draw(self, axes: Axes) -> None:
        for index, (label, values) in enumerate(self.curves.items()):
            colour, width = (FAINT, 3) if self.has_ghost and not index else (None, 1.3)
            axes.plot(self.x[1], values, label=label, color=colour, linewidth=width)
        axes.set(xlabel=self.x[0], xlim=range_of(self.x[1]))
        if self.limits:
            axes.set_ylim(self.limits)
        if len(self.curves) > 1:
            legend(axes)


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
        axes.set(xlim=range_of(self.x[1]), ylim=range_of(self.y[1]), xlabel=self.x[0], ylabel=self.y[0])
        legend(axes, markerscale=4, loc="upper right")


def arranged(rows: Sequence[Sequence[Plot]]) -> Figure:
    """With fixed margins, because a layout engine draws everything twice."""
    width, height = WIDTH * max(map(len, rows)), HEIGHT * len(rows)
    figure = NotebookFigure(figsize=(width, height), facecolor="white")
    for row, plots in enumerate(rows, 1):
        for column, plot in enumerate(plots):
            left, bottom = (column * WIDTH + 0.72) / width, 1 - (row * HEIGHT - 0.5) / height
            axes = figure.add_axes((left, bottom, (WIDTH - 1.45) / width, (HEIGHT - 0.92) / height))
            axes.set_prop_cycle(color=COLOURS)
            _quieten(axes)
            axes.locator_params(nbins=5)
            plot.draw(axes)
            axes.set_title(plot.title, fontsize=11, y=1, pad=13)
    keep_literal(figure)
    return figure


def in_rows(plots: Sequence[Plot], across: int = 2) -> Figure:
    return arranged([plots[first : first + across] for first in range(0, len(plots), across)])


def range_of(*arrays: Array) -> tuple[float, float]:
    """Of the finite values, and never empty."""
    finite = [part for values in arrays if (part := values[np.isfinite(values)]).size]
    low = min((float(part.min()) for part in finite), default=0.0)
    high = max((float(part.max()) for part in finite), default=0.0)
    slack = 0.0 if high - low > 1e-12 * max(-low, high) else abs(high) / 20 or 1.0
    return low - slack, high + slack


def keep_shape(axes: Axes, width: float, height: float) -> None:
    """Draw a plane undistorted, unless it would be a sliver."""
    if 0.15 < height / width < 4:
        axes.set_aspect("equal")


def colour_bar(axes: Axes, colours: ScalarMappable) -> Colorbar:
    bar = axes.figure.colorbar(colours, cax=axes.inset_axes((1.03, 0, 0.04, 1)))
    bar.ax.locator_params(nbins=5)
    _quieten(bar.ax)
    bar.ax.yaxis.set_offset_position("left")
    return bar


def legend(axes: Axes, **options: Any) -> None:
    axes.legend(fontsize=8.5, edgecolor="none", labelspacing=0.25, handlelength=1.5, **options)


def power_of_ten(exponent: float, _position: float | None = None) -> str:
    """A tick label. Matplotlib's own would load its parser of mathematics, which is slow."""
    return "10" + str(round(exponent)).translate(_SUPERSCRIPTS)


def _quieten(axes: Axes) -> None:
    axes.spines[:].set_color(FAINT)
    axes.tick_params(color=FAINT, labelcolor=GREY, labelsize=9, length=3)
    axes.ticklabel_format(scilimits=(-3, 4), useMathText=False)


def _evened(values: Array, nodes: Array, count: int) -> Array:
    """Linear interpolation along the first axis, to the centres of `count` equal cells."""
    centres = nodes[0] + (nodes[-1] - nodes[0]) * (np.arange(count) + 0.5) / count
    places = np.interp(centres, nodes, np.arange(len(nodes)))
    below, share = places.astype(int), (places % 1)[:, None]
    with np.errstate(invalid="ignore"):
        return np.asarray(values[below] * (1 - share) + values[(below + 1).clip(max=len(nodes) - 1)] * share)
