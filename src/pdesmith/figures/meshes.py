"""Pictures of a mesh, and of the error on it."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MultipleLocator

from pdesmith.figures.panels import GREY, Array, arranged, colour_bar, keep_shape, power_of_ten, range_of

DECADES = 4
MOST_FACES = 60_000


@dataclass(frozen=True)
class MeshPlot:
    """`faces` has the shape (triangle, corner, axis). They are outlined, or coloured by their `errors`."""

    title: str
    names: tuple[str, ...]
    faces: Array
    errors: Array | None = None

    def draw(self, axes: Axes) -> None:
        across, up = range_of(self.faces[..., 0]), range_of(self.faces[..., 1])
        faces = PolyCollection(self.faces, facecolors="none", edgecolors=GREY, linewidths=0.3)  # type: ignore[arg-type]
        axes.add_collection(faces, autolim=False)
        axes.set(xlabel=self.names[0], ylabel=self.names[1], xlim=across, ylim=up)
        keep_shape(axes, across[1] - across[0], up[1] - up[0])
        if self.errors is not None:
            levels = np.log10(self.errors)
            faces.set(array=levels, cmap="magma_r", clim=(levels.max() - DECADES, levels.max()))
            faces.set(facecolor=None, edgecolor="face")
            bar = colour_bar(axes, faces)
            bar.locator, bar.formatter = MultipleLocator(1), FuncFormatter(power_of_ten)


def mesh_plots(vertices: Array, cells: Array, errors: Array, axes: tuple[str, ...]) -> list[MeshPlot]:
    """The mesh, and the error in each element. A solid is seen along its last axis, the worst in front."""
    order = np.argsort(errors)
    triangles, errors = cells[order], np.nan_to_num(errors[order], nan=1e300).clip(1e-300, 1e300)
    if cells.shape[1] == 4:
        triangles = triangles[:, [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]].reshape(-1, 3)[-MOST_FACES:]
        errors = errors.repeat(4)[-MOST_FACES:]
    faces = vertices[triangles, :2]
    return [MeshPlot(f"{len(cells)} elements", axes, faces), MeshPlot("estimated error", axes, faces, errors)]


def mesh_figure(vertices: Array, cells: Array, errors: Array, axes: tuple[str, ...]) -> Figure:
    return arranged([mesh_plots(vertices, cells, errors, axes)])
