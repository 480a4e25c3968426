"""A curved mesh of triangles or tetrahedra, with the arrays that sampling and marking need."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import Any

import ngsolve as ng
import numpy as np

from pdesmith.numerics import Array

_ON_EDGE = 1e-6
"""How far outside an element, in its own coordinates, a point still counts as inside."""


@cache
def lattice(dimension: int, degree: int) -> Array:
    """Even points on the reference simplex, its corners included."""
    steps = [step for step in product(range(degree + 1), repeat=dimension) if sum(step) <= degree]
    return np.asarray(np.array(steps) / degree)


def shrunk(local: Array, margin: float) -> Array:
    """Local points drawn in from the sides of the simplex."""
    return np.asarray(margin + (1 - (local.shape[-1] + 1) * margin) * local)


def least(function: Callable[[Array], Array], dimension: int) -> Array:
    """In each element, the local point at which `function` is least, by ever smaller lattices."""
    pattern = lattice(dimension, 4)
    local = pattern
    for level in range(1, 22):
        values = np.nan_to_num(function(local), nan=np.inf)
        spread = np.broadcast_to(local, (*values.shape, dimension))
        best = np.take_along_axis(spread, values.argmin(axis=-1)[..., None, None], axis=-2)
        local = np.maximum(best + (pattern - 0.25) / 1.7**level, 0)
        local = local / np.maximum(local.sum(axis=-1, keepdims=True), 1)
    return np.asarray(best)


@dataclass(frozen=True)
class BoundaryPiece:
    """One of the parts into which the mesher divides the boundary."""

    index: int
    name: str
    points: Array
    normals: Array
    """Outward, at `points`."""
    sign: float
    """Turns NGSolve's normal outward."""
    is_inner: Array
    """Which of `points` lie well inside their facets."""


class Mesh:
    def __init__(self, generated: Any, scale: float = 1.0, is_exact: bool = True) -> None:
        """NGSolve's unit of length is `scale`. `is_exact` if there is a geometry to curve elements to."""
        self.ng, self.scale, self.is_exact = ng.Mesh(generated), scale, is_exact
        self.dimension: int = self.ng.dim
        self.position = scale * ng.CF((ng.x, ng.y, ng.z)[: self.dimension])
        self.vertices = scale * np.array(generated.Coordinates())
        tables = [generated.Elements1D, generated.Elements2D, generated.Elements3D]
        cells, facets = tables[self.dimension - 1]().NumPy(), tables[self.dimension - 2]().NumPy()
        self.cells = np.array(cells["nodes"][:, : self.dimension + 1]) - 1
        self.facets = np.array(facets["nodes"][:, : self.dimension]) - 1
        self.facet_pieces = np.array(facets["index"]) - 1
        self.diameter = float(np.ptp(self.vertices, axis=0).max())
        self._order = 1

    def curve(self, order: int) -> None:
        if self.is_exact and order != self._order:
            self.ng.Curve(order)
            self._order = order

    def refined(self, marked: Array, once: bool = False) -> Mesh:
        """A new mesh in which the marked elements are halved in size, or with `once`, cut in two."""
        working = ng.Mesh(self.ng.ngmesh.Copy())
        working.SetRefinementFlags(marked.tolist())
        working.Refine(onlyonce=once)
        return Mesh(working.ngmesh.Copy(), self.scale, self.is_exact)

    def halved(self) -> Mesh:
        """A new mesh with every edge cut in two, so that the elements keep their shapes."""
        finer = self.ng.ngmesh.Copy()
        finer.Refine()
        return Mesh(finer, self.scale, self.is_exact)

    @cached_property
    def centres(self) -> Array:
        return np.asarray(self.vertices[self.cells].mean(axis=1))

    @cached_property
    def sizes(self) -> Array:
        return np.asarray(np.ptp(self.vertices[self.cells], axis=1).max(axis=1))

    @cached_property
    def shares(self) -> Array:
        """Each element's share of the volume, taken as straight."""
        volumes = abs(np.linalg.det(np.diff(self.vertices[self.cells], axis=1)))
        return np.asarray(volumes / volumes.sum())

    @cached_property
    def stretches(self) -> Array:
        """In each element, the least determinant of its curved map over the mean one."""
        ratios = np.ones(len(self.cells))
        if self.is_exact:
            self.curve(max(self._order, 4))
            curved = np.flatnonzero(np.isin(self.cells, self.facets).sum(axis=1) > 1)
            volumes = np.linalg.det(self.jacobians(self.points(curved[:, None], lattice(self.dimension, 4))))
            ratios[curved] = (volumes / volumes.mean(axis=1, keepdims=True)).min(axis=1)
        return ratios

    @property
    def is_folded(self) -> bool:
        return bool(self.stretches.min() < -0.05)

    def points(self, elements: Array, local: Array) -> Array:
        """NGSolve's records for the `local` points of `elements`; of facets, with one coordinate fewer."""
        kind = ng.VOL if local.shape[-1] == self.dimension else ng.BND
        shape = np.broadcast_shapes(elements.shape, local.shape[:-1])
        points = np.repeat(self._records[kind], int(np.prod(shape))).reshape(shape)
        points["nr"] = elements
        for axis, values in zip("xyz", np.moveaxis(local, -1, 0), strict=False):
            points[axis] = values
        return points

    def everywhere(self, local: Array) -> Array:
        """The same `local` points in every element, with shape ``(element, point)``."""
        return self.points(np.arange(len(self.cells))[:, None], local)

    def values(self, function: Any, points: Array) -> Array:
        """Shape ``(*points, component)``."""
        found = function(points.ravel()) if points.size else np.zeros(0)
        return np.asarray(found).reshape(*points.shape, function.dim)

    def jacobians(self, points: Array) -> Array:
        square = (self.dimension, self.dimension)
        return self.scale * self.values(ng.specialcf.JacobianMatrix(self.dimension), points).reshape(
            *points.shape, *square
        )

    def locate(self, places: Array) -> tuple[Array, Array]:
        """Which of `places` lie in the mesh, and the records of those. NGSolve's own search is too rough."""
        from scipy.spatial import KDTree

        elements, local = np.full(len(places), -1), np.zeros(places.shape)
        # Among elements of like size, the one that holds a point has one of the nearest centres.
        levels = np.floor(np.log2(self.sizes) / 2)
        for level in np.unique(levels):
            group, missing = np.flatnonzero(levels == level), np.flatnonzero(elements < 0)
            tree, reach = KDTree(self.centres[group]), 1.5 * self.sizes[group].max()
            for first in range(1, min(len(group), 6**self.dimension) + 1, 36):
                ranked = tree.query(places[missing], range(first, first + 36), distance_upper_bound=reach)[1]
                for candidates in ranked.T:
                    open_ = (candidates < len(group)) & (elements[missing] < 0)
                    asked, cells = missing[open_], group[candidates[open_]]
                    is_near = (abs(places[asked] - self.centres[cells]) < self._reaches[cells]).all(axis=1)
                    asked, cells = asked[is_near], cells[is_near]
                    inside, found = self._inverse(cells, places[asked])
                    elements[asked[inside]], local[asked[inside]] = cells[inside], found[inside]
                missing = missing[(elements[missing] < 0) & (ranked[:, -1] < len(group))]
        return elements >= 0, self.points(elements[elements >= 0], local[elements >= 0])

    @cached_property
    def _reaches(self) -> Array:
        """How far each element may extend from its centre along each axis, even if it is curved."""
        offsets = abs(self.vertices[self.cells] - self.centres[:, None]).max(axis=1)
        return np.asarray(offsets + 0.3 * self.sizes[:, None])

    def _inverse(self, elements: Array, places: Array) -> tuple[Array, Array]:
        """Whether each place lies in its element, and its local coordinates there, by Newton's method."""

        def depth(local: Array) -> Array:
            return np.asarray(np.minimum(local.min(axis=1), 1 - local.sum(axis=1)))

        corners = self.vertices[self.cells[elements]]
        edges = (corners[:, :-1] - corners[:, -1:]).swapaxes(1, 2)
        local = np.linalg.solve(edges, (places - corners[:, -1])[..., None])[..., 0]
        moving, misses = np.flatnonzero(depth(local) > -1), np.full(len(places), np.inf)
        for _ in range(12):
            points = self.points(elements[moving], local[moving])
            gaps = places[moving] - self.values(self.position, points)
            misses[moving] = abs(gaps).max(axis=1, initial=0) / abs(self.vertices).max()
            off = misses[moving] > 4e-15
            if not len(moving := moving[off]):
                break
            steps = np.linalg.solve(self.jacobians(points[off]), gaps[off, :, None])[..., 0]
            local[moving] += steps / np.maximum(3 * abs(steps).max(axis=1, keepdims=True), 1)
            moving = moving[depth(local[moving]) > -1]
        return (depth(local) > -_ON_EDGE) & (misses < 1e-11), local

    def bounds(self) -> list[tuple[float, float]]:
        """The range along each axis, with the bulge of curved sides."""
        facets, ends = np.arange(len(self.facets))[:, None], []
        for direction in (sign * unit for unit in np.eye(self.dimension) for sign in (1, -1)):

            def height(local: Array, direction: Array = direction) -> Array:
                return np.asarray(self.values(self.position, self.points(facets, local)) @ direction)

            least_height = min(
                height(least(height, self.dimension - 1)).min(), (self.vertices @ direction).min()
            )
            rounded = round(float(least_height), 8 - int(np.ceil(np.log10(self.diameter))))
            is_flat = least_height > (self.vertices @ direction).min() - 1e-13 * self.diameter
            ends.append(float(f"{least_height:.14g}") if is_flat and rounded else rounded)
        return [(low + 0.0, -high + 0.0) for low, high in zip(ends[::2], ends[1::2], strict=True)]

    @cached_property
    def _records(self) -> dict[Any, Array]:
        rule = ng.IntegrationRule([(0.0, 0.0, 0.0)], [1.0])
        return {kind: self.ng.MapToAllElements(rule, kind)[:1].copy() for kind in (ng.VOL, ng.BND)}

    @cached_property
    def pieces(self) -> list[BoundaryPiece]:
        """Those of the outer boundary; an interface inside the domain is left out."""
        pieces, names = [], self.ng.GetBoundaries()
        local = np.vstack([shrunk(lattice(self.dimension - 1, n), by) for n, by in ((6, 1e-5), (2, 0.02))])
        for index in np.unique(self.facet_pieces):
            facets = np.flatnonzero(self.facet_pieces == index)
            beside = np.flatnonzero(np.isin(self.cells, self.facets[facets[0]]).sum(axis=1) == self.dimension)
            if len(beside) == 1:
                points = self.points(facets[:, None], local).ravel()
                places = self.values(self.position, points)
                normals = self.values(ng.specialcf.normal(self.dimension), points)
                middle = len(local) // 2
                sign = float(np.sign(normals[middle] @ (places[middle] - self.centres[beside[0]])))
                is_inner = np.tile(np.minimum(local.min(axis=1), 1 - local.sum(axis=1)) > 0.01, len(facets))
                pieces.append(BoundaryPiece(int(index), names[index], places, sign * normals, sign, is_inner))
        return pieces

    @cached_property
    def corners(self) -> Array:
        """The vertices at which a solution may be singular: where pieces meet, or a plane polygon bends."""
        is_corner = self._pieces_at >= self.dimension
        if self.dimension == 2 and not self.is_exact:
            is_corner[self.facets] |= abs(self.angles[self.facets] - np.pi) > 1e-6
        return np.flatnonzero(is_corner)

    @cached_property
    def creases(self) -> Array:
        """The `corners`, and in a solid the vertices on its edges."""
        return np.union1d(self.corners, np.flatnonzero(self._pieces_at > 1))

    @cached_property
    def _pieces_at(self) -> Array:
        pairs = np.unique(np.stack([self.facets.ravel(), self.facet_pieces.repeat(self.dimension)]), axis=1)
        return np.bincount(pairs[0], minlength=len(self.vertices))

    @cached_property
    def angles(self) -> Array:
        """In the plane, the angle that the domain fills at each vertex."""
        corners = np.array([[1.0, 0], [0, 1], [0, 0]])
        jacobians = self.jacobians(self.everywhere(corners))
        first, second = (
            np.einsum("ecij,cj->eci", jacobians, np.roll(corners, turn, 0) - corners) @ [1, 1j]
            for turn in (1, 2)
        )
        return np.bincount(self.cells.ravel(), abs(np.angle(first / second)).ravel(), len(self.vertices))
