"""Pictures of a mesh, and of the error on it."""

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from pdesmith.figures.fields import Array


def mesh_figure(vertices: Array, cells: Array, errors: Array, axes: tuple[str, ...]) -> Figure:
    """The mesh beside the error in each element. A solid is seen along its last axis, the worst in front."""
    figure = Figure(figsize=(9, 4), layout="constrained")
    left, right = figure.subplots(1, 2, sharex=True, sharey=True)
    order = np.argsort(errors)
    triangles, errors = cells[order], errors[order].clip(1e-300, 1e300)
    if cells.shape[1] == 4:
        triangles = triangles[:, [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]].reshape(-1, 3)
        errors = errors.repeat(4)
    x, y = vertices.T[:2]
    left.triplot(x, y, triangles, color="black", linewidth=0.3)
    colours = right.tripcolor(x, y, triangles, facecolors=errors, norm=LogNorm(errors[-1] / 1e4, errors[-1]))
    figure.colorbar(colours, extend="min")
    for panel, title in ((left, f"{len(cells)} elements"), (right, "estimated error")):
        panel.set(xlabel=axes[0], ylabel=axes[1], title=title, aspect="equal")
    return figure
