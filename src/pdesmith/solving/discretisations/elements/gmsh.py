"""Meshes from Gmsh files, whose physical groups name the sides."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from math import comb
from pathlib import Path

import numpy as np
from netgen import meshing

from pdesmith.numerics import Array
from pdesmith.solving.discretisations.elements.mesh import Mesh
from pdesmith.solving.discretisations.elements.msh import MshFile, Tag, read_msh, refusal

_SIMPLICES = ("vertex", "line", "triangle", "tetra")
_ENTITIES = ("point", "curve", "surface", "volume")


@dataclass(frozen=True)
class Groups:
    """The physical groups, each under its name and under its number."""

    of_piece: dict[str, list[str]]
    """By the name of a piece of the boundary."""
    unusable: dict[str, str]
    """Why a group cannot take a condition."""


def mesh_of_file(path: Path, dimension: int, classify: Callable[[Array], Array]) -> tuple[Mesh, Groups]:
    """`classify` gives a number for each point; facets that differ in it fall in different pieces."""
    stored = read_msh(path)
    vertices, cells = _body(path, stored, dimension)
    facets = _outer_facets(path, vertices, cells)
    labels, unusable = _labels(stored, facets)
    pieces = defaultdict(list)
    for facet, kind in enumerate(zip(labels, classify(vertices[facets].mean(axis=1)).tolist(), strict=True)):
        pieces[kind].append(facet)
    used, renumbered = np.unique(cells, return_inverse=True)
    generated = meshing.Mesh(dim=dimension)
    generated.AddPoints(np.ascontiguousarray(np.pad(vertices[used], [(0, 0), (0, 3 - dimension)])))
    body = generated.AddRegion("body", dim=dimension)
    generated.AddElements(dimension, body, renumbered.reshape(cells.shape).astype(np.int32), base=0)
    of_piece = {}
    for number, ((names, _), members) in enumerate(pieces.items()):
        of_piece[f"piece{number}"] = list(names)
        region = generated.AddRegion(f"piece{number}", dim=dimension - 1)
        nodes = np.searchsorted(used, facets[members]).astype(np.int32)
        generated.AddElements(dimension - 1, region, nodes, base=0)
    return Mesh(generated, is_exact=False), Groups(of_piece, unusable)


def _body(path: Path, stored: MshFile, dimension: int) -> tuple[Array, Array]:
    """The vertices, and each element once."""
    if others := {b.type for b in stored.blocks if b.type.rstrip("0123456789") not in _SIMPLICES}:
        kinds = ", ".join(sorted(others))
        raise refusal(path, f"has {kinds} elements; mesh it with triangles or tetrahedra, without Recombine")
    highest = max((block.dim for block in stored.blocks), default=0)
    if highest > dimension:
        raise refusal(
            path, "is a solid, but the problem never uses z; write u_xx + u_yy + u_zz for laplace(u)"
        )
    if highest < dimension:
        raise refusal(
            path,
            f"has no {'triangles' if dimension == 2 else 'tetrahedra'}, and the problem is in {dimension} "
            f"dimensions; mesh the {_ENTITIES[dimension]}, and put it in a physical group too",
        )
    blocks = [block.data for block in stored.blocks if block.dim == dimension]
    is_missing = any(block.min() < 0 or block.max() >= len(stored.points) for block in blocks)
    if is_missing or not np.isfinite(stored.points).all():
        raise refusal(path, "has an element with a missing or infinite node")
    cells = np.concatenate([block[:, : dimension + 1] for block in blocks])
    spans = np.ptp(stored.points[np.unique(cells)], axis=0)
    if spans[dimension:].sum() > 1e-12 * spans.max():
        raise refusal(path, "does not lie in a plane of constant z")
    vertices, cells = stored.points[:, :dimension].astype(float), np.unique(np.sort(cells), axis=0)
    edges = np.diff(vertices[cells], axis=1)
    volumes = np.linalg.det(edges)
    if (abs(volumes) <= 1e-12 * abs(edges).max(axis=(1, 2)) ** dimension).any():
        raise refusal(path, "has an element of no volume")
    if any(_is_curved(stored.points[block], dimension) for block in blocks):
        raise refusal(
            path,
            "has curved elements of a higher order, and their corners alone would make another domain; "
            "save it with Mesh.ElementOrder = 1, or give the shape as a region",
        )
    turned = (volumes < 0) == (dimension == 2)  # Netgen's tetrahedra are left-handed
    cells[turned, :2] = cells[turned, 1::-1]
    return vertices, cells


def _is_curved(nodes: Array, dimension: int) -> bool:
    """Whether any node of these elements lies off the even lattice that their corners span."""
    if nodes.shape[1] == dimension + 1:
        return False
    order = next(p for p in range(2, 20) if comb(p + dimension, dimension) >= nodes.shape[1])
    offsets = nodes[:, 1:] - nodes[:, :1]
    local = order * offsets[..., :dimension] @ np.linalg.inv(offsets[:, :dimension, :dimension])
    steps = local.round()
    is_outside = steps.min() < 0 or steps.sum(axis=-1).max() > order
    return bool(is_outside or abs(local - steps).max() > 1e-7)


def _outer_facets(path: Path, vertices: Array, cells: Array) -> Array:
    """The facets of only one element, all turned the same way."""
    count = cells.shape[1]
    facets = np.sort(np.concatenate([np.delete(cells, apex, axis=1) for apex in range(count)]))
    sides = np.sign(np.linalg.det(vertices[facets] - vertices[cells.T.ravel(), None]))
    _, which, uses = np.unique(facets, axis=0, return_inverse=True, return_counts=True)
    if (uses > 2).any() or (abs(np.bincount(which, sides)) > 1).any():
        raise refusal(path, "has elements that overlap")
    outer, turned = facets[uses[which] == 1], sides[uses[which] == 1] < 0
    if len(np.unique(vertices[outer].mean(axis=1), axis=0)) < len(outer):
        raise refusal(path, "has parts that touch but share no nodes; merge them in Gmsh")
    outer[turned, :2] = outer[turned, 1::-1]
    return np.asarray(outer)


def _labels(stored: MshFile, facets: Array) -> tuple[list[tuple[str, ...]], dict[str, str]]:
    """The groups of each facet, and what is wrong with those that are not sides."""
    dimension = facets.shape[1] - 1
    index = {tuple(facet): number for number, facet in enumerate(np.sort(facets).tolist())}
    labels: list[tuple[str, ...]] = [()] * len(facets)
    sides: set[str] = set()
    off_boundary: dict[str, str] = {}
    for tag in sorted(tag for tag in stored.members if tag[0] == dimension):
        keys, members = _keys(stored, tag), np.sort(np.concatenate(stored.members[tag])).tolist()
        found = {index.get(tuple(member)) for member in members}
        if None in found:
            share = "wholly" if len(found) == 1 else "partly"
            reason = f"this group lies {share} off the outer boundary, where no condition can be imposed"
            off_boundary |= dict.fromkeys(keys, reason)
        sides.update(keys)
        for number in found:
            if number is not None:
                labels[number] += keys
    lost = "the file names this group but gives it no elements; with Mesh.SaveAll, only format 4.1 keeps them"
    others = {
        key: lost if tag[0] == dimension else f"this is a physical {_ENTITIES[tag[0]]}, not a side"
        for tag in sorted({*stored.members, *stored.names}, key=lambda tag: tag[0] == dimension)
        for key in _keys(stored, tag)
        if key not in sides
    }
    return labels, others | off_boundary


def _keys(stored: MshFile, tag: Tag) -> tuple[str, ...]:
    """Its name and its number, unless that is the name of another group."""
    number = str(tag[1])
    is_taken = any(name == number for other, name in stored.names.items() if other[0] == tag[0])
    return tuple(filter(None, [stored.names.get(tag), None if is_taken else number]))
