"""Samples that each carry their own coordinates, as a table's rows do: a grid, a series or a point cloud."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from pdesmith.data.axes import Grid
from pdesmith.data.cleaning import without_markers
from pdesmith.data.columns import LEAST_FILL, levels, nested_loops, row_keys
from pdesmith.data.contents import Array, Caveat, shape_text
from pdesmith.data.cropping import Ranges
from pdesmith.data.records import Role, at_points, on_grid
from pdesmith.data.stored import loaded
from pdesmith.errors import InputError

SAME_WITHIN = 1e-6
"""Repeated readings agree if they are within this share of the field's range."""


def from_rows(
    arrays: Mapping[Role, Array], places: Grid, ranges: Grid, crop: Ranges, notes: list[str]
) -> xr.Dataset:
    """`places` has each row's coordinates. `ranges`, from ``--coord``, replace the nodes of a grid."""
    places = dict(sorted(places.items()))
    columns = {c: without_markers(place.origin, place.values(0), notes) for c, place in places.items()}
    length = len(next(iter(columns.values())))
    for role, array in arrays.items():
        if array.values.shape not in ((length,), ()):
            raise InputError(
                f"{role.label} ({shape_text(array.values)}) should have {length} values, one a sample"
            )
    if loops := nested_loops(columns):
        shape = tuple(map(len, loops.values()))
        grid = {letter: replace(places[letter], nodes=nodes, mesh=None) for letter, nodes in loops.items()}
        blocks = {
            role: replace(
                array, values=np.broadcast_to(loaded(array.values), length).reshape(shape), dims=None
            )
            for role, array in arrays.items()
        }
        return on_grid(blocks, grid | ranges, crop, notes)
    placed = np.logical_and.reduce([np.isfinite(column) for column in columns.values()])
    if not placed.all():
        if (~placed).sum() > max(5, length / 5):
            raise InputError(
                f"{(~placed).sum():,} of {length:,} rows lack a value of {' or '.join(places)}; "
                "give every row its coordinates"
            )
        notes.append(f"{(~placed).sum():,} rows without a value of {' or '.join(places)} are left out")
    rows = slice(None) if placed.all() else placed  # a mask would copy every column
    where = {letter: column[rows] for letter, column in columns.items()}
    nodes, spots = zip(*map(levels, where.values()), strict=True)
    keys, shape = row_keys(spots), tuple(map(len, nodes))
    count = keys.max() + 1
    is_grid = count >= LEAST_FILL * math.prod(shape)

    merged = {}
    for role, array in arrays.items():
        values = np.broadcast_to(loaded(array.values), length)[rows]
        if count < len(keys):
            values = _merged(role, values, keys, where, is_grid, notes)[keys]
        if is_grid:
            kind = np.promote_types(values.dtype, np.float32) if values.dtype.kind in "fc" else float
            full = np.full(shape, np.nan, kind)
            full[spots] = values
        else:
            full = np.empty(count, values.dtype)
            full[keys] = values
        merged[role] = replace(array, values=full, dims=None)
    if count < len(keys):
        notes.append(f"{len(keys) - count:,} rows repeat an earlier point, and are merged with it")
    if is_grid:
        grid = {
            c: replace(place, nodes=n, mesh=None) for (c, place), n in zip(places.items(), nodes, strict=True)
        }
        return on_grid(merged, grid | ranges, crop, notes)
    if ranges:
        raise InputError(f"--coord {min(ranges)}: a range needs a grid, and these points are scattered")
    first = np.empty(count, np.intp)
    first[keys] = np.arange(len(keys))  # any row of each point
    points = {letter: replace(place, nodes=where[letter][first]) for letter, place in places.items()}
    return at_points(merged, points, crop, notes)


def _merged(
    role: Role,
    values: NDArray[Any],
    keys: NDArray[np.intp],
    where: Mapping[str, NDArray[Any]],
    is_grid: bool,
    notes: list[str],
) -> NDArray[Any]:
    """One value a point. Repeats that disagree are two experiments or a lost coordinate, and are refused.

    Only scattered samples may meet by chance; they are then few, and differ by no more than noise does.
    """
    if role.has_markers and values.dtype.kind != "c":
        values = without_markers(role.label, values, notes)
    finite = np.flatnonzero(np.isfinite(values))
    points = keys.max() + 1
    kept = np.full(points, np.nan, values.dtype if values.dtype.kind in "fc" else float)
    kept[keys[finite]] = values[finite]
    gaps = np.abs(values[finite] - kept[keys[finite]])
    differs = gaps > SAME_WITHIN * np.ptp(values[finite].real) if len(finite) else gaps > 0
    if not differs.any():
        return kept
    is_chance = differs.mean() < 0.25 and np.sqrt(np.mean(gaps[differs] ** 2)) < 0.3 * values[finite].std()
    if is_grid or not (is_chance or role.kind == "uncertainty"):
        row = finite[gaps.argmax()]
        point = ", ".join(f"{letter} = {column[row]:.10g}" for letter, column in where.items())
        raise InputError(
            f"rows repeat a point and disagree: at {point}, {role.label} is both {values[row]:.8g} and "
            f"{kept[keys[row]]:.8g}; remove one, name every coordinate with --axes, or tell experiments "
            "apart with a column called run"
        )
    notes.append(Caveat(f"repeated readings of {role.label} are averaged; they differ by {gaps.max():.2g}"))
    sums = np.zeros(points, kept.dtype)
    np.add.at(sums, keys[finite], values[finite])
    counts = np.bincount(keys[finite], minlength=points)
    return np.where(counts, sums / np.maximum(counts, 1), np.nan)
