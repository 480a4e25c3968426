"""What ``--skip-corners`` leaves out of the largest error."""

import math

import numpy as np

from pdesmith.numerics import Array
from pdesmith.solving.discretisations.elements.mesh import Mesh
from pdesmith.solving.discretisations.elements.sides import described
from pdesmith.solving.discretisations.elements.task import ElementTask
from pdesmith.solving.request import DEFAULT_RTOL

_WIDEST = 0.05
_NAMED = 8


class CornerMargin:
    """Around each corner, each edge of a solid, and each point source."""

    def __init__(self, task: ElementTask, mesh: Mesh) -> None:
        from scipy.spatial import KDTree

        request, self.axes = task.request, task.problem.axes
        share = min(math.sqrt(request.rtol or request.tol or DEFAULT_RTOL), _WIDEST)
        self.radius = float(f"{share * mesh.diameter:.2g}")
        sources = [source.place for of_field in task.laws.point_sources for source in of_field]
        # One far away, so that a domain without corners needs no case of its own.
        self._spots = np.array([*mesh.vertices[mesh.creases], *sources, mesh.vertices[0] + 9 * mesh.diameter])
        self._nearest = KDTree(self._spots).query(mesh.centres)[1]
        reach = np.linalg.norm(mesh.vertices[mesh.cells] - self._spots[self._nearest, None], axis=2)
        self.weights: Array = np.minimum(reach.max(axis=1) / self.radius, 1) ** 2
        """For the error in each element. Not zero within the margin, whose errors reach beyond it."""

    def caveat(self, excess: Array) -> str:
        """Given each element's weighted error over that allowed, which margins were needed."""
        spots = self._spots[np.unique(self._nearest[(self.weights < 1) & (excess > self.weights / 2)])]
        if not len(spots):
            return ""
        places = " and ".join(described(self.axes, spot) for spot in spots)
        if len(spots) > _NAMED:
            places = "an edge, a corner or a point source"
        return f"the estimate leaves out what lies within {self.radius:g} of {places}"
