"""From a file or arrays to fields on a grid, with every assumption said aloud."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from pdesmith.data import coordinates, sources
from pdesmith.data.axes import Grid, axis_letter, grid_of
from pdesmith.data.contents import Array, Contents, Unusable, check_size, shape_text, variable
from pdesmith.data.coordinates import Coordinate
from pdesmith.data.fields import SYSTEM, Choices, likely_fields, named, parsed, with_complex_pairs
from pdesmith.data.formats import read_file
from pdesmith.data.formats.netcdf import from_xarray
from pdesmith.errors import InputError
from pdesmith.runs import emit

Data = str | PathLike[str] | ArrayLike | Mapping[str, ArrayLike] | xr.DataArray | xr.Dataset
Coords = Mapping[str, str | PathLike[str] | tuple[float, float] | ArrayLike]

NEGLIGIBLE_IMAGINARY = 1e-5
"""An imaginary part under this share of the largest magnitude is the residue of an inverse FFT."""


def read_records(
    source: Data,
    fields: Choices = (),
    inputs: Choices = (),
    axes: str | Sequence[str] | None = None,
    coords: Coords | None = None,
) -> list[xr.Dataset]:
    """One Dataset, or one for each record of a source with ``[*]``.

    Its dimensions are single letters, t first, on increasing coordinates. Every variable has all of them,
    holds float64 or complex128, and has the attributes ``role`` (field or input), ``source`` and
    ``precision``. The Dataset's ``assumptions`` are also emitted as notes.
    """
    contents = with_complex_pairs(_contents(source))
    labels = [label.strip() for label in axes.split(",")] if isinstance(axes, str) else axes
    try:
        records = _records(contents, parsed(fields or ()), parsed(inputs or ()), labels, coords or {})
    except InputError as error:
        raise InputError(f"{source}: {error}" if isinstance(source, str | PathLike) else str(error)) from None
    for note in dict.fromkeys(note for record in records for note in record.attrs["assumptions"]):
        emit("note", note)
    return records


def _contents(source: Data) -> Contents:
    if isinstance(source, str | PathLike):
        return read_file(Path(source))
    if isinstance(source, xr.DataArray):
        source = source.to_dataset(name="u" if source.name is None else source.name)
    try:
        if isinstance(source, xr.Dataset):
            return from_xarray(source)
        arrays = source if isinstance(source, Mapping) else {"u": source}
        check_size(np.shape(values) for values in arrays.values())
        return {str(name): variable(values, getattr(values, "dims", None)) for name, values in arrays.items()}
    except ValueError as error:
        raise InputError(f"the data cannot be used: {error}") from None


def _records(
    contents: Contents,
    fields: list[tuple[str | None, str]],
    inputs: list[tuple[str | None, str]],
    axes: Sequence[str] | None,
    coords: Coords,
) -> list[xr.Dataset]:
    notes: list[str] = []
    given = {_letter(key): _coordinates(key, value, contents) for key, value in coords.items()}
    if not fields:
        claimed = [source for _, source in inputs] + [v for v in coords.values() if isinstance(v, str)]
        free = _without(contents, claimed)
        fields = [(None, name) for name in likely_fields(free, notes)]
    if len(fields) == 1:
        fields = [(fields[0][0] or "u", fields[0][1])]
    chosen = [sources.select(source, contents) for _, source in fields + inputs]
    counts = {*map(len, chosen), *map(len, given.values())}
    if len(counts - {1}) > 1:
        raise InputError("the sources with [*] hold different numbers of records")

    others, records = _without(contents, [source for _, source in fields + inputs]), []
    for index in range(max(counts)):
        arrays = [parts[index % len(parts)] for parts in chosen]
        stated = {letter: parts[index % len(parts)] for letter, parts in given.items()}
        grid = grid_of(fields[0][1], arrays[0], others, axes, stated)
        of_fields = named(fields, SYSTEM, [*grid, *(name for name, _ in inputs if name)])
        of_inputs = named(inputs, "fgh", [*grid, *of_fields])
        roles = [(n, s, "field") for n, s in of_fields.items()] + [
            (n, s, "input") for n, s in of_inputs.items()
        ]
        records.append(_dataset(dict(zip(roles, arrays, strict=True)), grid, list(notes)))
    return records


def _without(contents: Contents, claimed: Sequence[str]) -> Contents:
    names = {sources.split(source)[0] for source in claimed}
    return {name: item for name, item in contents.items() if name not in names}


def _letter(key: str) -> str:
    if letter := axis_letter(key):
        return letter
    raise InputError(f"--coord {key}: a coordinate is one letter other than n, such as t or x")


def _coordinates(key: str, value: Any, contents: Contents) -> list[Coordinate]:
    """One for each record."""
    if isinstance(value, tuple) and len(value) == 2:
        return [coordinates.between(key, *value)]
    if not isinstance(value, str | PathLike):
        item = variable(value)
        if isinstance(item, Unusable):
            raise InputError(f"--coord {key} {item.reason}")
        return [coordinates.given(key, "the given array", item.squeezed())]
    text = str(value)
    if ":" in sources.split(text)[0] and not sources.is_known(text, contents):
        if text.count(":") != 1:
            raise InputError(
                f"--coord {key}={text}: a range is LOW:HIGH, with both ends included and no step"
            )
        return [coordinates.between(key, *text.split(":"))]
    return [coordinates.given(key, text, array) for array in sources.select(text, contents)]


def _dataset(arrays: Mapping[tuple[str, str, str], Array], grid: Grid, notes: list[str]) -> xr.Dataset:
    """`arrays` are keyed by name, source and role. The first is the one whose axes `grid` describes."""
    first = next(iter(arrays.values()))
    sizes = dict(zip(grid, first.values.shape, strict=True))
    dims = sorted(grid, key=lambda letter: (letter != "t", letter))
    if len(set(dims) - {"t"}) > 3:
        raise InputError(f"the axes {', '.join(dims)} are more than the limit of three in space")
    nodes, orders = {}, {}
    for letter in dims:
        nodes[letter], order = coordinates.in_order(letter, grid[letter].values(sizes[letter]))
        if (np.diff(order) < 0).any():
            orders[letter] = order

    variables = {}
    for (name, source, role), array in arrays.items():
        own = _dims_of(source, array, first, sizes)
        notes.append(f"the {role} {name} is {source or 'the array'}, with the axes {','.join(own)}")
        attributes = {"role": role, "source": source, "precision": coordinates.precision(array.values)}
        spread = xr.Variable(own, _cleaned(source, array.values, notes)).set_dims(sizes)  # type: ignore[no-untyped-call]
        variables[name] = (
            dims,
            np.ascontiguousarray(spread.isel(orders).transpose(*dims).values),
            attributes,
        )
    for letter, values in nodes.items():
        extent = f"{len(values)} values from {values[0]:g} to {values[-1]:g}"
        origin = "" if grid[letter].origin == letter else f" is {grid[letter].origin}"
        notes.append(f"{letter}{origin}: {extent}{', once sorted' if letter in orders else ''}")
    return xr.Dataset(variables, nodes, {"assumptions": notes})


def _dims_of(source: str, array: Array, first: Array, sizes: Mapping[str, int]) -> tuple[str, ...]:
    """A later variable may have its axes in another order, or lack some, as a forcing f(t) does."""
    shape = array.values.shape
    if array.dims and first.dims:
        letters = dict(zip(first.dims, sizes, strict=True))
        options = [[letters[dim]] if dim in letters else [] for dim in array.dims]
    elif shape == first.values.shape:
        return tuple(sizes)
    else:
        options = [[letter for letter, size in sizes.items() if size == length] for length in shape]
    dims = tuple(letters[0] for letters in options if len(letters) == 1)
    if len(set(dims)) != len(shape) or tuple(sizes[dim] for dim in dims) != shape:
        raise InputError(
            f"{source} ({shape_text(array.values)}) cannot be matched with the axes of the first field "
            f"({shape_text(first.values)}); store it in that shape"
        )
    return dims


def _cleaned(source: str, stored: NDArray[Any], notes: list[str]) -> NDArray[Any]:
    values = stored.astype(complex if stored.dtype.kind == "c" else float)
    missing = ~np.isfinite(values)
    if missing.all():
        raise InputError(f"{source} holds no finite value")
    if missing.any():
        values[missing] = np.nan
        notes.append(f"{missing.sum():,} values of {source} are missing or infinite")
    if values.dtype.kind == "c":
        residue = np.nanmax(np.abs(values.imag))
        if residue <= NEGLIGIBLE_IMAGINARY * np.nanmax(np.abs(values)):
            notes.append(f"{source} is taken as real: its imaginary part is at most {residue:.1e}")
            return values.real
    return values
