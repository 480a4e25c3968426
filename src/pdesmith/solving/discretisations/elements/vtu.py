"""The mesh and the last frame, for ParaView."""

from pathlib import Path

import numpy as np

from pdesmith.numerics import Array
from pdesmith.solving.discretisations.elements.space import ElementSpace

_EDGES = [(0, 1), (1, 2), (2, 0), (0, 3), (1, 3), (2, 3)]
"""In the order in which VTK lists the middle nodes of a quadratic element."""


def write_vtu(path: Path, space: ElementSpace, vector: Array, errors: Array | None) -> None:
    """One quadratic cell for each element, with the estimate of its error if there is one."""
    import meshio

    mesh = space.mesh
    mesh.curve(space.order)
    corners = np.eye(mesh.dimension + 1, mesh.dimension)[[1, 0, 2, 3] if mesh.dimension == 3 else slice(None)]
    middles = corners[_EDGES[: 3 * mesh.dimension - 3]].mean(axis=1)
    points = mesh.everywhere(np.vstack([corners, middles]))
    places = mesh.values(mesh.position, points).reshape(-1, mesh.dimension)
    fields = dict(zip(space.task.problem.fields, space.sampled(vector, points.ravel()), strict=True))
    if space.is_complex:
        fields = {
            f"{name}_{part}": getattr(v, part) for name, v in fields.items() for part in ("real", "imag")
        }
    meshio.Mesh(
        np.pad(places, [(0, 0), (0, 3 - mesh.dimension)]),
        [("triangle6" if mesh.dimension == 2 else "tetra10", np.arange(points.size).reshape(points.shape))],
        point_data=fields,
        cell_data={} if errors is None else {"error_estimate": [errors]},
    ).write(path, file_format="vtu")
