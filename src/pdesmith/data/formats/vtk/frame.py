"""What one VTK file holds, whichever of its two encodings it is in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[Any]
TIME_NAMES = ("time", "timevalue", "t")


@dataclass
class Frame:
    """A box has `axes`, and any other mesh `points`. Data has one row a point or cell, x running fastest."""

    axes: Sequence[Numbers] = ()
    points: Numbers | None = None
    extent: Sequence[int] = ()
    """The number of points along each axis of a curved grid."""
    cells: tuple[Numbers, Numbers] | None = None
    """The points of all cells in a row, and where each cell's begin."""
    point_data: dict[str, Numbers] = field(default_factory=dict)
    cell_data: dict[str, Numbers] = field(default_factory=dict)
    time: float | None = None

    def places(self, of_cells: bool) -> list[Numbers]:
        """For a box the nodes of x, y and z, and otherwise the x, y and z of each point or cell."""
        if self.points is None:
            return [_middles(axis, 0) if of_cells else axis for axis in self.axes]
        points = self.points
        if of_cells and self.cells:
            corners, starts = self.cells
            counts = np.diff(starts, append=len(corners))
            points = np.add.reduceat(points[corners].astype(float), starts) / counts[:, None]
        elif of_cells:
            points = points.reshape(*self.extent[::-1], 3)
            points = _middles(_middles(_middles(points, 0), 1), 2).reshape(-1, 3)
        return list(points.T)

    def components(self, of_cells: bool) -> dict[str, Numbers]:
        """Each in the shape that `places` gives. A vector U is U_x, U_y and U_z."""
        sizes = [len(place) for place in self.places(of_cells)]
        shape = sizes if self.points is None else sizes[:1]
        found: dict[str, Numbers] = {}
        for name, values in (self.cell_data if of_cells else self.point_data).items():
            columns = values.reshape(math.prod(shape), -1).T
            suffixes = (
                [""] if len(columns) == 1 else [f"_{s}" for s in ("xyz" if len(columns) < 4 else range(99))]
            )
            if not name.startswith("vtk"):
                found |= {
                    name + s: c.reshape(shape, order="F") for s, c in zip(suffixes, columns, strict=False)
                }
        return found


def _middles(values: Numbers, axis: int) -> Numbers:
    lines = np.moveaxis(values, axis, 0)
    return np.moveaxis((lines[1:] + lines[:-1]) / 2, 0, axis) if len(lines) > 1 else values
