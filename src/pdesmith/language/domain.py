"""The ``[domain]`` table: a box of ranges, a region or a mesh, and the names of its sides."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from pdesmith.errors import InputError, suggestion
from pdesmith.language import document
from pdesmith.language.meaning import Scope
from pdesmith.language.regions import Region, Shape, read_region
from pdesmith.language.syntax import Source
from pdesmith.language.tree import plain_text


@dataclass(frozen=True)
class Domain:
    ranges: dict[str, tuple[float, float]]
    axes: tuple[str, ...]
    region: Region | None = None
    mesh: Path | None = None
    ends: dict[str, tuple[sp.Expr, sp.Expr]] = field(default_factory=dict)
    """Of each axis whose ends move or are infinite. Its range is infinite wherever its end is not fixed."""


def read_domain(table: Mapping[str, Any], constants: Scope, is_solid: bool, folder: Path) -> Domain:
    """`is_solid` says whether a mesh is to have three dimensions."""
    read = {key: _range(key, ends, constants) for key, ends in table.items() if key not in ("region", "mesh")}
    ranges = {key: numbers for key, (numbers, _) in read.items()}
    free = {key: ends for key, (numbers, ends) in read.items() if not math.isfinite(sum(map(abs, numbers)))}
    axes = tuple(key for key in ranges if key != "t")
    if bool(axes) + ("region" in table) + ("mesh" in table) > 1:
        raise InputError("domain: give ranges in space, a region or a mesh, but only one of them")
    if len(axes) > 3:
        raise InputError(f"domain: {', '.join(axes)} are more than the limit of three space coordinates")
    if "region" in table:
        region = read_region(
            document.source("domain.region", table["region"], constants.vocabulary), constants
        )
        return Domain(ranges, tuple("xyz"[: region.dimension]), region=region)
    if "mesh" in table:
        mesh = folder / document.source("domain.mesh", table["mesh"]).text
        return Domain(ranges, tuple("xyz" if is_solid else "xy"), mesh=mesh)
    if len(axes) > 1 and any(
        end.free_symbols & {*map(sp.Symbol, constants.unknowns)} for ends in free.values() for end in ends
    ):
        raise InputError("domain: an end can move only on a line")
    return Domain(ranges, axes, ends=free)


def with_named_sides(boundary: Mapping[str, Any], sides: Mapping[str, str], domain: Domain) -> dict[str, Any]:
    """With its test in place of each key that ``[sides]`` names."""
    for name, test in sides.items():
        document.check_name("sides", name)
        if name in side_meanings(domain.axes) or name == "all":
            raise InputError(f"sides.{name}: {name} already names a side; choose another name")
        if not is_test(test) or len(domain.axes) < 2:
            raise InputError(
                f'sides.{name}: in a plane or a solid, a side is named by a test such as "x < 0.5"'
            )
    keyed = {sides.get(key, key): value for key, value in boundary.items()}
    if len(keyed) < len(boundary):
        raise InputError("boundary: a side is named twice, by two keys that stand for the same test")
    return keyed


def with_split_sides(domain: Domain, keys: Iterable[str]) -> Domain:
    """A box is a region like any other once a test names a part of a side."""
    if len(domain.axes) < 2 or domain.region or domain.mesh or not any(map(is_test, keys)):
        return domain
    if domain.ends:
        raise InputError("boundary: a part of a side can be named only if the box is finite")
    ends = tuple(end for axis in domain.axes for end in domain.ranges[axis])
    return replace(domain, region=Shape("rectangle" if len(domain.axes) == 2 else "box", ends))


def sides_named(key: str, axes: tuple[str, ...]) -> list[str]:
    """The sides of a box that a key of ``[boundary]`` other than ``all`` stands for."""
    meanings = side_meanings(axes)
    if key not in meanings:
        ends = f" ({axes[0]}- is the low end of {axes[0]})" if axes else ""
        raise InputError(f"boundary.{key}: no such side; use {', '.join([*meanings, 'all'])}{ends}")
    return meanings[key]


def side_meanings(axes: tuple[str, ...]) -> dict[str, list[str]]:
    meanings = {axis: [f"{axis}-", f"{axis}+"] for axis in axes}
    meanings |= {side: [side] for pair in meanings.values() for side in pair}
    by_role = sorted(axes, key=lambda axis: {"x": 0, "y": 2, "z": 3}.get(axis, 1))
    for axis, (low, high) in zip(by_role, [("left", "right"), ("bottom", "top")], strict=False):
        if axis != "y" or low == "bottom":
            meanings |= {low: [f"{axis}-"], high: [f"{axis}+"]}
    return meanings


def is_test(key: str) -> bool:
    return bool(re.search(r"[<>≤≥⩽⩾]|\\[lg](t|e|eq|eqslant)(?![A-Za-z])", key))


def parted_key(key: str) -> tuple[str | None, str]:
    """The side that a key begins with, as in ``bottom and x < 0.5``, and its test."""
    found = re.fullmatch(r"\s*(\w+[-+]?)\s+and\s+(.*)", key)
    return (found[1], found[2]) if found else (None, key)


def side_test(key: str, scope: Scope) -> sp.Basic | None:
    """The condition on the coordinates by which a key names a side, such as ``x < 0.5``; None for a name."""
    if not is_test(key):
        return None
    source = document.source(f"boundary.{key}", parted_key(key)[1], scope.vocabulary)
    test = scope.value(source, source.expression())
    if not isinstance(test, Boolean) or test.is_Symbol:
        raise source.error("a side is named by a comparison, such as x < 0.5", 0)
    return test


def _range(key: str, ends: Any, constants: Scope) -> tuple[tuple[float, float], tuple[sp.Expr, sp.Expr]]:
    """As numbers and as written. The `unknowns` of the scope are those that may be an end."""
    if len(key) != 1 or not key.isalpha() or key == "n":
        hint = "; time is t" if key.lower() == "time" else suggestion(key, ["region", "mesh"])
        raise InputError(f"domain.{key}: a coordinate is one letter other than n{hint}")
    if not isinstance(ends, list) or len(ends) != 2:
        raise InputError(f"domain.{key}: expected two ends, as in {key} = [0, 1]")
    sources = document.sources(f"domain.{key}", ends, constants.vocabulary)
    (low, first), (high, last) = (
        _end(end, key, sign, constants) for end, sign in zip(sources, (-1, 1), strict=True)
    )
    if low.imag or high.imag or not low.real < high.real:
        raise InputError(f"domain.{key}: the ends must be real and the lower first, not {low} and {high}")
    return (low.real, high.real), (first, last)


def _end(source: Source, key: str, sign: int, constants: Scope) -> tuple[complex, sp.Expr]:
    tree = source.expression()
    if key != "t" and "inf" not in constants.declared and plain_text(tree) in ("inf", "-inf"):
        return float(plain_text(tree)), sp.oo * (1 if tree.kind == "name" else -1)
    written = constants.scalar(source, tree)
    if key != "t" and {symbol.name for symbol in written.free_symbols} & {*constants.unknowns}:
        return sign * math.inf, written
    return constants.number(source, tree), written
