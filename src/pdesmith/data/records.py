"""The Dataset of one record: fields on a grid, or at scattered points."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from pdesmith.data import coordinates, units
from pdesmith.data.axes import Grid, dims_of
from pdesmith.data.cleaning import cleaned, markers_in
from pdesmith.data.contents import LAZY_ABOVE, Array, Caveat
from pdesmith.data.cropping import Ranges, by_letter, kept
from pdesmith.data.stored import Block, Stored, Values, glimpse, lazy_variable, loaded
from pdesmith.errors import InputError


@dataclass(frozen=True)
class Role:
    """What a chosen array is for: a field, an input, or the uncertainty `of` a field."""

    name: str
    source: str
    kind: str
    of: str = ""
    has_markers: bool = True
    """Whether a value such as -9999 may stand for a missing one."""

    @property
    def label(self) -> str:
        return self.source or "the array"


def on_grid(arrays: Mapping[Role, Array], grid: Grid, crop: Ranges, notes: list[str]) -> xr.Dataset:
    """The first of `arrays` is the one whose axes `grid` describes."""
    first = next(iter(arrays.values()))
    sizes = dict(zip(grid, first.values.shape, strict=True))
    dims = _in_order(list(grid))
    crop = by_letter(crop, {letter: grid[letter].origin for letter in dims})
    nodes, picks, remarks = {}, {}, []
    for letter in dims:
        values, order = coordinates.in_order(letter, grid[letter].values(sizes[letter]))
        inside = kept(letter, values, crop[letter]) if letter in crop else slice(None)
        nodes[letter], picks[letter] = values[inside], order[inside]
        done = {"sorted": (order[1:] < order[:-1]).any(), "cropped": letter in crop}
        remark = _extent(letter, grid[letter].origin, nodes[letter], done)
        is_from_step = grid[letter].nodes is None and grid[letter].ends is None
        remarks.append(Caveat(remark) if is_from_step else remark)
    shape = tuple(len(nodes[letter]) for letter in dims)
    is_lazy = math.prod(shape) * len(arrays) > LAZY_ABOVE and any(
        isinstance(array.values, Stored) for array in arrays.values()
    )

    variables = {}
    for role, array in arrays.items():
        own = dims_of(role.source, array, first, sizes)
        axes = f", with the axes {','.join(own)}" if own else ""
        notes += [*array.notes, f"the {role.kind} {role.name} is {role.label}{axes}"]
        taken = _taken(array.values, own, picks)
        absent = [axis for axis, letter in enumerate(dims) if letter not in own]
        if is_lazy:
            kind = _lazy_type(role, taken)
            variable = lazy_variable(dims, partial(_block, taken, absent, kind), shape, kind)
            variable.encoding = _storage(taken, [letter for letter in dims if letter in own])
        else:
            data = np.expand_dims(_cleaned(role, array, loaded(taken), notes), absent)
            data = np.broadcast_to(data, shape).copy() if absent else np.ascontiguousarray(data)
            variable = xr.Variable(dims, data)
        variable.attrs = _attributes(role, array)
        variables[role.name] = variable
    notes += remarks
    coords = {letter: (letter, nodes[letter], _units(grid[letter].units)) for letter in dims}
    if is_lazy:
        notes.append(f"the {math.prod(shape):,} values of each variable are read a block at a time")
        return xr.Dataset(variables, coords, {"assumptions": notes, "lazy": True})
    return _with_checked_uncertainties(xr.Dataset(variables, coords, {"assumptions": notes}))


def at_points(arrays: Mapping[Role, Array], places: Grid, crop: Ranges, notes: list[str]) -> xr.Dataset:
    """`arrays` and the coordinates in `places` have one value a point."""
    letters = _in_order(list(places))
    nodes = {letter: places[letter].values(0).astype(float) for letter in letters}
    crop = by_letter(crop, {letter: places[letter].origin for letter in letters})
    inside = np.ones(len(nodes[letters[0]]), bool)
    for letter, ends in crop.items():
        inside &= kept(letter, nodes[letter], ends)
    if not inside.any():
        raise InputError("--crop leaves no point")
    variables = {}
    for role, array in arrays.items():
        notes += [
            *array.notes,
            f"the {role.kind} {role.name} is {role.label}, at {inside.sum():,} scattered points",
        ]
        values = _cleaned(role, array, loaded(array.values)[inside], notes)
        variables[role.name] = ("point", values, _attributes(role, array))
    notes += [_extent(c, places[c].origin, nodes[c][inside], {"cropped": c in crop}) for c in letters]
    coords = {letter: ("point", nodes[letter][inside], _units(places[letter].units)) for letter in letters}
    return _with_checked_uncertainties(xr.Dataset(variables, coords, {"assumptions": notes}))


def _in_order(letters: Sequence[str]) -> list[str]:
    ordered = sorted(letters, key=lambda letter: (letter != "t", letter))
    if len(set(letters) - {"t"}) > 3:
        raise InputError(f"the axes {', '.join(ordered)} are more than the limit of three in space")
    return ordered


def _taken(values: Values, own: Sequence[str], picks: Mapping[str, NDArray[np.intp]]) -> Values:
    """With the nodes and the order of axes that `picks` has."""
    for axis, letter in enumerate(own):
        order = picks[letter]
        before: tuple[Any, ...] = (slice(None),) * axis
        step = 1 if order[0] <= order[-1] else -1
        low, high = sorted((order[0], order[-1]))
        if high - low == len(order) - 1 and coordinates.is_monotonic(order):
            # As slices, so that a stride reads no more than it takes.
            values = values[(*before, slice(low, high + 1))][(*before, slice(None, None, step))]
        else:
            values = values[(*before, order)]
    return values.transpose([own.index(letter) for letter in picks if letter in own])


def _cleaned(role: Role, array: Array, values: NDArray[Any], notes: list[str]) -> NDArray[Any]:
    """If no value is left, the reader's caveats may say why."""
    try:
        return cleaned(role.label, values, notes, role.has_markers)
    except InputError as error:
        caveats = [note for note in array.notes if isinstance(note, Caveat)]
        raise InputError("; ".join([str(error), *caveats])) from None


def _storage(values: Values, dims: Sequence[str]) -> dict[str, Any]:
    """How the file lays the values out, slowest axis first, for those who choose blocks to read."""
    if not isinstance(values, Stored):
        return {}
    letters, chunks = dict(zip(values.dims, dims, strict=True)), values.variable.encoding["preferred_chunks"]
    return {
        "stored_dims": tuple(letters[str(dim)] for dim in values.variable.dims),
        "preferred_chunks": {letter: chunks[dim] for dim, letter in letters.items() if dim in chunks},
    }


def _block(values: Values, absent: Sequence[int], kind: type, block: Block) -> NDArray[Any]:
    """`values` is repeated along the axes that are `absent` from it."""
    part = loaded(values[tuple(span for axis, span in enumerate(block) if axis not in absent)])
    if absent or not isinstance(values, Stored):
        sizes = [len(range(span.start, span.stop, span.step)) for span in block]
        part = np.broadcast_to(np.expand_dims(part, absent), sizes)
    part = np.require(part, kind, ["C_CONTIGUOUS", "WRITEABLE"])
    part[np.isinf(part)] = np.nan
    return part


def _lazy_type(role: Role, values: Values) -> type:
    """Also checks what can be checked without reading everything."""
    seen = glimpse(values)
    if seen.dtype.kind == "c":
        return complex
    if role.has_markers and (markers := markers_in(seen)):
        raise InputError(
            f"{role.label} seems to mark missing values with {markers[0]:g}; in a file this large, "
            f"say so with --missing {markers[0]:.9g}, or else pass --missing none"
        )
    _check_positive(role.kind, role.source, seen)
    return float


def _with_checked_uncertainties(record: xr.Dataset) -> xr.Dataset:
    for spread in record.filter_by_attrs(role="uncertainty").values():
        field = record[spread.attrs["of"]]
        measured = np.isfinite(field.values)
        _check_positive("uncertainty", spread.attrs["source"], spread.values[measured])
        if len({item.attrs["units"] for item in (field, spread) if "units" in item.attrs}) > 1:
            raise InputError(
                f"the uncertainty {spread.attrs['source']} is in {spread.attrs['units']}, "
                f"but its field is in {field.attrs['units']}; give both in one unit"
            )
        if (unknown := measured & np.isnan(spread.values)).any():
            field.values[unknown] = np.nan
            record.attrs["assumptions"].append(
                f"{unknown.sum():,} values of {field.name} have no uncertainty, and count as missing"
            )
    return record


def _check_positive(kind: str, source: str, values: NDArray[Any]) -> None:
    if kind == "uncertainty" and (values.dtype.kind == "c" or (values <= 0).any()):
        raise InputError(
            f"the uncertainty {source} must hold standard deviations above zero, but it holds "
            f"{np.nanmin(values):g}"
        )


def _attributes(role: Role, array: Array) -> dict[str, Any]:
    attributes = {"role": role.kind, "source": role.source, "precision": coordinates.precision(array.values)}
    return attributes | _units(array.units) | ({"of": role.of} if role.of else {})


def _units(text: str) -> dict[str, str]:
    return {"units": units.plain(text)} if text.strip() else {}


def _extent(letter: str, origin: str, nodes: NDArray[Any], steps: Mapping[str, Any]) -> str:
    done = [step for step, is_done in steps.items() if is_done]
    named = letter if origin == letter else f"{letter} is {origin}"
    once = f", once {' and '.join(done)}" if done else ""
    return f"{named}: {len(nodes)} values from {nodes.min():g} to {nodes.max():g}{once}"
