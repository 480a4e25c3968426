"""Meshes from Gmsh files, whose physical groups name the sides."""

import contextlib
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from netgen import meshing

from pdesmith.errors import InputError
from pdesmith.solving.elements.mesh import Mesh
from pdesmith.solving.request import Array

MAX_BYTES = 200_000_000
UNNAMED = "(unnamed)"
_KINDS = ("vertex", "line", "triangle", "tetra")


def mesh_of_file(path: Path, dimension: int, classify: Callable[[Array], Array]) -> Mesh:
    """`classify` gives a number for each point; facets that differ in it fall in different pieces."""
    stored = _read(path)
    vertices, cells = _body(path, stored, dimension)
    facets = _outer_facets(path, vertices, cells)
    names = _facet_names(stored, dimension)
    labels = [names.get(tuple(sorted(facet)), UNNAMED) for facet in facets.tolist()]
    groups = list(zip(labels, classify(vertices[facets].mean(axis=1)).tolist(), strict=True))
    used, renumbered = np.unique(cells, return_inverse=True)
    generated = meshing.Mesh(dim=dimension)
    generated.AddPoints(np.ascontiguousarray(np.pad(vertices[used], [(0, 0), (0, 3 - dimension)])))
    body = generated.AddRegion("body", dim=dimension)
    generated.AddElements(dimension, body, renumbered.reshape(cells.shape).astype(np.int32), base=0)
    for group in dict.fromkeys(groups):
        members = np.searchsorted(used, facets[[other == group for other in groups]]).astype(np.int32)
        generated.AddElements(
            dimension - 1, generated.AddRegion(group[0], dim=dimension - 1), members, base=0
        )
    return Mesh(generated, is_exact=False)


def _read(path: Path) -> Any:
    import meshio

    if not path.is_file():
        raise InputError(f"domain.mesh: the file {path} does not exist")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"domain.mesh: {path} is past the limit of {MAX_BYTES // 10**6} MB")
    try:
        with contextlib.redirect_stderr(io.StringIO()) as complaints:
            stored = meshio.gmsh.read(path)
    except Exception as error:  # meshio raises whatever its parsing happens to meet
        raise InputError(f"domain.mesh: {path} is not a readable Gmsh file of format 2.2 or 4.1") from error
    if "not closed" in complaints.getvalue():
        raise InputError(f"domain.mesh: {path} is cut short")
    return stored


def _body(path: Path, stored: Any, dimension: int) -> tuple[Array, Array]:
    """The vertices, and each element once."""
    kinds = {block.type for block in stored.cells}
    if others := kinds - set(_KINDS):
        raise InputError(
            f"domain.mesh: {path} has {', '.join(sorted(others))} elements; "
            "save it with first-order triangles or tetrahedra"
        )
    if _KINDS[dimension] not in kinds or (dimension == 2 and "tetra" in kinds):
        wanted = "triangles alone" if dimension == 2 else "tetrahedra"
        raise InputError(
            f"domain.mesh: the equations are in {dimension} dimensions, so {path} must be of {wanted}"
        )
    cells = np.concatenate([block.data for block in stored.cells if block.type == _KINDS[dimension]])
    if cells.min() < 0 or cells.max() >= len(stored.points) or not np.isfinite(stored.points).all():
        raise InputError(f"domain.mesh: {path} has an element with a missing or infinite node")
    spans = np.ptp(stored.points[np.unique(cells)], axis=0)
    if spans[dimension:].sum() > 1e-12 * spans.max():
        raise InputError(f"domain.mesh: {path} does not lie in a plane of constant z")
    vertices, cells = stored.points[:, :dimension].astype(float), np.unique(np.sort(cells), axis=0)
    edges = np.diff(vertices[cells], axis=1)
    volumes = np.linalg.det(edges)
    if (abs(volumes) <= 1e-12 * abs(edges).max(axis=(1, 2)) ** dimension).any():
        raise InputError(f"domain.mesh: {path} has an element of no volume")
    turned = (volumes < 0) == (dimension == 2)  # Netgen's tetrahedra are left-handed
    cells[turned, :2] = cells[turned, 1::-1]
    return vertices, cells


def _outer_facets(path: Path, vertices: Array, cells: Array) -> Array:
    """The facets of only one element, all turned the same way."""
    count = cells.shape[1]
    facets = np.sort(np.concatenate([np.delete(cells, apex, axis=1) for apex in range(count)]))
    sides = np.sign(np.linalg.det(vertices[facets] - vertices[cells.T.ravel(), None]))
    _, which, uses = np.unique(facets, axis=0, return_inverse=True, return_counts=True)
    if (uses > 2).any() or (abs(np.bincount(which, sides)) > 1).any():
        raise InputError(f"domain.mesh: {path} has elements that overlap")
    outer, turned = facets[uses[which] == 1], sides[uses[which] == 1] < 0
    if len(np.unique(vertices[outer].mean(axis=1), axis=0)) < len(outer):
        raise InputError(f"domain.mesh: {path} has parts that touch but share no nodes; merge them in Gmsh")
    outer[turned, :2] = outer[turned, 1::-1]
    return np.asarray(outer)


def _facet_names(stored: Any, dimension: int) -> dict[tuple[int, ...], str]:
    """A group without a name goes by its number."""
    known = {int(tag): name for name, (tag, kind) in stored.field_data.items() if kind == dimension - 1}
    return {
        tuple(sorted(facet)): known.get(tag, str(tag))
        for block, tags in zip(stored.cells, stored.cell_data.get("gmsh:physical", ()), strict=False)
        if block.type == _KINDS[dimension - 1]
        for facet, tag in zip(block.data.tolist(), tags.tolist(), strict=True)
        if tag
    }
