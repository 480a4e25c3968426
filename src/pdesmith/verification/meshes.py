"""A region or a mesh file: the meshes that a solver is offered, and where its boundary lies."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pdesmith.language import Problem
from pdesmith.verification.child import Array

COARSEST = 8


@dataclass(frozen=True)
class Facets:
    """Straight pieces of the boundary."""

    corners: Array
    """With the shape (facet, corner, axis)."""
    normals: Array
    """Outward, at each corner."""

    def nearest(self, points: Array) -> tuple[Array, Array]:
        """For points in rows: the nearest points of the boundary, and its outward normals there. A point
        within the bulge of a curved facet stays where it is."""
        count = min(8, len(self.corners))
        near = self._tree.query(points, count)[1].reshape(len(points), count)
        first, spans = self.corners[near, 0], self.corners[near, 1:] - self.corners[near, :1]
        local = np.linalg.solve(spans @ spans.mT, spans @ (points[:, None] - first)[..., None]).clip(0)
        local /= np.maximum(local.sum(axis=2, keepdims=True), 1)
        feet = first + (local * spans).sum(axis=2)
        gaps = np.linalg.norm(feet - points[:, None], axis=2)
        best = np.arange(len(points)), gaps.argmin(axis=1)
        is_on = gaps[best] < 0.15 * np.linalg.norm(spans[best][:, 0], axis=1)
        ends = self.normals[near[best]]
        normals = ends[:, 0] + (local[best] * (ends[:, 1:] - ends[:, :1])).sum(axis=1)
        return np.where(is_on[:, None], points, feet[best]), _unit(normals)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.corners.mean(axis=1))


class Geometry:
    """The first mesh is that of `solve`, and stands for n = 8. Each doubling of n halves every edge."""

    def __init__(self, problem: Problem) -> None:
        from pdesmith.solving.discretisations.elements.features import DataFeatures
        from pdesmith.solving.discretisations.elements.task import first_mesh

        mesh, sides = first_mesh(problem, DataFeatures(problem))
        self.bounds = dict(zip(problem.axes, mesh.bounds(), strict=True))
        self._meshes, self._pieces = [mesh], list(zip(sides.keys(mesh), mesh.pieces, strict=True))
        self._facets: dict[tuple[str, int], Facets] = {}

    def arrays(self, n: int, sides: Iterable[str]) -> list[Array]:
        """The points, the cells, and the facets of each side."""
        mesh = self._mesh(n)
        indices = [mesh.cells, *[mesh.facets[self._chosen(side, n)] for side in sides]]
        return [mesh.vertices, *[rows.astype(np.int32) for rows in indices]]

    def facets(self, side: str, n: int) -> Facets:
        if (side, n) not in self._facets:
            mesh, chosen = self._mesh(n), self._chosen(side, n)
            corners = mesh.vertices[mesh.facets[chosen]]
            spans = corners[:, 1:] - corners[:, :1]
            normals = spans[:, 0, ::-1] * [1, -1] if mesh.dimension == 2 else np.cross(*spans.swapaxes(0, 1))
            areas = np.linalg.norm(normals, axis=1, keepdims=True)
            at_corners = np.zeros(corners.shape)
            for piece in (piece for key, piece in self._pieces if key == side):
                own = np.flatnonzero(mesh.facet_pieces[chosen] == piece.index)
                gaps = np.linalg.norm(piece.points - corners[own[0]].mean(axis=0), axis=1)
                outward = piece.normals[np.where(piece.is_inner, gaps, np.inf).argmin()]
                at_corners[own] = np.sign(normals[own[0]] @ outward) * (normals / areas**2)[own, None]
                if mesh.is_exact:  # a region's piece is smooth
                    sums, vertices = np.zeros(mesh.vertices.shape), mesh.facets[chosen][own]
                    np.add.at(sums, vertices, at_corners[own])
                    at_corners[own] = sums[vertices]
            self._facets[side, n] = Facets(corners, _unit(at_corners))
        return self._facets[side, n]

    def sides_near(self, place: Array, reach: float) -> list[str]:
        """The nearest first."""
        feet = {key: self.facets(key, 4 * COARSEST).nearest(place[None])[0] for key, _ in self._pieces}
        gaps = {key: float(np.linalg.norm(foot - place)) for key, foot in feet.items()}
        return [key for key in sorted(gaps, key=gaps.__getitem__) if gaps[key] < reach]

    def contains(self, points: Sequence[Array]) -> Array:
        places = np.stack(np.broadcast_arrays(*points), axis=-1)
        return np.asarray(
            self._meshes[0].locate(places.reshape(-1, len(points)))[0].reshape(places.shape[:-1])
        )

    def _chosen(self, side: str, n: int) -> Array:
        return np.isin(
            self._mesh(n).facet_pieces, [piece.index for key, piece in self._pieces if key == side]
        )

    def _mesh(self, n: int) -> Any:
        level = max(round(np.log2(n / COARSEST)), 0)
        while len(self._meshes) <= level:
            self._meshes.append(self._meshes[-1].halved())
        return self._meshes[level]


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def with_bounds(problem: Problem) -> Problem:
    """A region or a mesh gets its `geometry`, and its bounding box as its domain."""
    if problem.is_box or isinstance(problem, _Bounded):
        return problem
    return _Bounded(problem, Geometry(problem))


def geometry_of(problem: Problem) -> Geometry | None:
    return problem.geometry if isinstance(problem, _Bounded) else None


class _Bounded(Problem):
    def __init__(self, problem: Problem, geometry: Geometry) -> None:
        vars(self).update(vars(problem), domain={**problem.domain, **geometry.bounds})
        self.geometry = geometry

    def replaced(self, **tables: Any) -> Problem:
        """The shape must stay the same."""
        return _Bounded(super().replaced(**tables), self.geometry)
