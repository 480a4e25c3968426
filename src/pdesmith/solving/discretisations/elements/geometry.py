"""The first mesh of a region or a box, cut along the lines where its data jump."""

from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Any

import numpy as np
import sympy as sp
from netgen import occ
from netgen.meshing import NgException

from pdesmith.errors import InputError
from pdesmith.language import Problem
from pdesmith.language.regions import Combination, Region, Shape
from pdesmith.numerics import Array
from pdesmith.solving.discretisations.elements.mesh import Mesh
from pdesmith.solving.discretisations.elements.quiet import silenced

MAX_CUTS = 40


def mesh_of_region(problem: Problem, switches: Iterable[sp.Expr]) -> Mesh:
    """Element edges follow the zeros of each of `switches` that is a line, a plane, a circle or a sphere."""
    dimension = len(problem.axes)
    ends = tuple(end for axis in problem.axes for end in problem.domain.get(axis, ()))
    region = problem.region or Shape("rectangle" if dimension == 2 else "box", ends)
    # OpenCascade's tolerances are absolute, so it is given a shape of about unit size.
    scale = 2.0 ** round(float(np.log2(_extent(region))))
    shape = _solid(region, scale)
    if sum(part.mass for part in _parts(shape, dimension)) < 1e-12:
        raise InputError("domain.region is empty: nothing is left of its shapes")
    if isinstance(region, Combination):
        shape = shape.UnifySameDomain()
    size = float(np.ptp([tuple(corner) for corner in shape.bounding_box], axis=0).max())
    coordinates = list(map(sp.Symbol, problem.axes))
    zeros = list(dict.fromkeys(zero for switch in switches for zero in _unwrapped(switch)))
    for zero in zeros[:MAX_CUTS]:
        cutter = _cutter(zero, coordinates, shape, scale)
        if cutter is not None:
            halves = [half for part in _parts(shape, dimension) for half in (part * cutter, part - cutter)]
            shape = occ.Glue([part for half in halves for part in _parts(half, dimension)])
    for number, side in enumerate(shape.edges if dimension == 2 else shape.faces):
        side.name = f"piece{number}"
    # With two sides on one smooth wall an element is flat between them. At a cusp that cannot be helped.
    unfolded: list[Mesh] = []
    for fineness in 1.2 ** np.arange(10):
        mesh = _meshed(shape, dimension, size / fineness, fineness, scale)
        if mesh and mesh.stretches.min() > 0.05:
            return mesh
        unfolded += [mesh] if mesh and not mesh.is_folded else []
        if len(unfolded) > 4:
            break
    if not unfolded:
        raise InputError("domain.region could not be meshed; do two shapes touch, or barely miss each other?")
    return unfolded[0]


def _meshed(shape: Any, dimension: int, size: float, fineness: float, scale: float) -> Mesh | None:
    """None if the mesher fails."""
    try:
        with silenced():
            generated = occ.OCCGeometry(shape, dim=dimension).GenerateMesh(
                maxh=size / (4 if dimension == 2 else 2),
                grading=0.6,
                curvaturesafety=(3.5 - dimension / 2) * fineness,
            )
    except NgException:
        return None
    (mesh := Mesh(generated, scale)).curve(8)
    return mesh


def _parts(shape: Any, dimension: int) -> list[Any]:
    return list(shape.faces if dimension == 2 else shape.solids)


def _extent(region: Region) -> float:
    if isinstance(region, Combination):
        return max(_extent(region.first), _extent(region.second))
    numbers = np.array(region.numbers)
    if region.kind == "polygon":
        return float(np.ptp(numbers.reshape(-1, 2), axis=0).max()) or 1.0
    if region.kind == "ellipse":
        return float(2 * numbers[2:].max())
    if region.kind == "cylinder":
        return float(max(2 * numbers[-1], np.linalg.norm(numbers[3:6] - numbers[:3])))
    return float(2 * numbers[-1] if region.kind in ("disk", "ball") else (numbers[1::2] - numbers[::2]).max())


def _solid(region: Region, scale: float) -> Any:
    if isinstance(region, Combination):
        first, second = _solid(region.first, scale), _solid(region.second, scale)
        if not _parts(first, region.dimension) or not _parts(second, region.dimension):
            raise InputError("domain.region: a part of it is empty")
        return (
            first + second
            if region.operator == "+"
            else first - second
            if region.operator == "-"
            else first * second
        )
    numbers = np.array(region.numbers) / scale
    match region.kind:
        case "rectangle":
            return _polygon(numbers[[0, 2, 1, 2, 1, 3, 0, 3]].reshape(-1, 2))
        case "polygon":
            return _polygon(numbers.reshape(-1, 2))
        case "disk":
            return occ.WorkPlane().Circle(*numbers).Face()
        case "ellipse":  # OpenCascade wants the longer half axis first
            plane = occ.WorkPlane().MoveTo(*numbers[:2]).Rotate(90 if numbers[3] > numbers[2] else 0)
            return plane.Ellipse(numbers[2:].max(), numbers[2:].min()).Face()
        case "cylinder":
            axis = numbers[3:6] - numbers[:3]
            return occ.Cylinder(tuple(numbers[:3]), occ.Dir(*axis), numbers[6], float(np.linalg.norm(axis)))
        case "box":
            return occ.Box(tuple(numbers[::2]), tuple(numbers[1::2]))
    return occ.Sphere(tuple(numbers[:3]), numbers[3])


def _polygon(corners: Array) -> Any:
    points = corners @ [1, 1j]
    points = points[abs(points - np.roll(points, 1)) > 1e-9]
    edges = list(zip(points, np.roll(points, -1), strict=True))
    area = sum((start.conjugate() * end).imag for start, end in edges) / 2
    for (i, first), (j, second) in combinations(enumerate(edges), 2):
        if 1 < j - i < len(edges) - 1 and _meet(*first, *second):
            raise InputError(f"domain.region: the polygon crosses itself, at its edges {i + 1} and {j + 1}")
    if abs(area) < 1e-12:
        raise InputError("domain.region: the polygon is empty, for its corners lie on one line")
    first, *rest = points if area > 0 else points[::-1]
    outline = occ.WorkPlane().MoveTo(first.real, first.imag)
    for point in rest:
        outline = outline.LineTo(point.real, point.imag)
    return outline.Close().Face()


def _meet(a: complex, b: complex, c: complex, d: complex) -> bool:
    """Whether the segments ab and cd share a point. They are first moved so that ab runs from 0 to 1."""
    c, d = (c - a) / (b - a), (d - a) / (b - a)
    if max(abs(c.imag), abs(d.imag)) < 1e-12:
        return min(c.real, d.real) <= 1 and max(c.real, d.real) >= 0
    return c.imag * d.imag <= 0 and 0 <= (c + (d - c) * c.imag / (c.imag - d.imag)).real <= 1


def _unwrapped(switch: sp.Expr) -> Iterator[sp.Expr]:
    """Expressions whose zeros cover those of `switch`, with an outer root or magnitude undone."""
    constant, rest = switch.as_independent(*switch.free_symbols, as_Add=True)
    factor, call = rest.as_independent(*switch.free_symbols, as_Add=False)
    if isinstance(call, sp.Abs):
        for sign in (1, -1):
            yield from _unwrapped(call.args[0] + sign * constant / factor)
    elif call.is_Pow and call.exp.is_Number and float(call.exp) == 0.5:
        yield from _unwrapped(call.base - (constant / factor) ** 2)
    elif switch.free_symbols:
        yield switch


def _cutter(zero: sp.Expr, coordinates: list[sp.Symbol], shape: Any, scale: float) -> Any | None:
    """A shape whose boundary within `shape` is where the expression vanishes, if there is a simple one."""
    if not zero.free_symbols <= set(coordinates) or not zero.is_polynomial(*coordinates):
        return None
    if any(power.exp > 2 for power in zero.atoms(sp.Pow) if power.free_symbols) or zero.has(sp.I):
        return None
    polynomial = sp.Poly(zero.xreplace({x: scale * x for x in coordinates}), *coordinates)
    constant, dimension = float(polynomial.coeff_monomial(1)), len(coordinates)
    linear, square = (np.array([float(polynomial.coeff_monomial(x**k)) for x in coordinates]) for k in (1, 2))
    if polynomial.total_degree() == 1:
        low, high = (np.array(tuple(corner))[:dimension] for corner in shape.bounding_box)
        normal, centre = linear / np.linalg.norm(linear), (low + high) / 2
        foot = centre - normal * (constant + linear @ centre) / np.linalg.norm(linear)
        if dimension == 3:
            return occ.HalfSpace(occ.Pnt(*foot), occ.Vec(*normal))
        frame = 2 * np.linalg.norm(high - low) * np.array([normal, [-normal[1], normal[0]]])
        return _polygon(foot + np.array([[0, -1], [1, -1], [1, 1], [0, 1]]) @ frame)
    if any(sum(powers) > 1 and sorted(powers)[-2:] != [0, 2] for powers in polynomial.monoms()):
        return None
    if not square[0] or not np.allclose(square, square[0], rtol=1e-12, atol=0):
        return None
    centre = -linear / (2 * square[0])
    if (radius_squared := centre @ centre - constant / square[0]) < 1e-10:
        return None
    return _solid(Shape("disk" if dimension == 2 else "ball", (*centre, np.sqrt(radius_squared))), 1)
