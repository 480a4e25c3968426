"""From files or arrays to records, with every assumption said aloud."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from pdesmith.data.choosing import Flags, records_of
from pdesmith.data.contents import Contents, check_size, variable
from pdesmith.data.cropping import Crop, parsed_crop
from pdesmith.data.dialect import Dialect, parsed_dialect
from pdesmith.data.fields import Choices, parsed, with_complex_pairs
from pdesmith.data.formats import read_files
from pdesmith.data.formats.netcdf import from_xarray
from pdesmith.data.groups import experiments
from pdesmith.errors import InputError
from pdesmith.runs import emit

Source: TypeAlias = (
    str | PathLike[str] | ArrayLike | Mapping[str, ArrayLike] | xr.DataArray | xr.Dataset | pd.DataFrame
)
Data: TypeAlias = Source | Sequence[Source]
Coords = Mapping[str, str | PathLike[str] | tuple[float, float] | ArrayLike]

__all__ = ["Coords", "Crop", "Data", "opened", "parsed_flags", "read_records", "understood"]


def read_records(source: Data, **arguments: Any) -> list[xr.Dataset]:
    """One Dataset for each record: each source, sheet, group or run, and each item of a source with ``[*]``.

    On a grid the dimensions are single letters, t first, on increasing coordinates. Scattered samples have
    the one dimension ``point``, and the letters as coordinates on it. Every variable has all dimensions,
    holds float64 or complex128 with NaN for what is missing, and has the attributes ``role`` (field, input,
    or uncertainty, then with ``of``), ``source``, ``precision`` and, if known, ``units``. The Dataset has a
    ``name``, ``assumptions``, which are also emitted as notes, and ``lazy`` if its values are still on disk.
    `arguments` are those of `parsed_flags`.
    """
    flags = parsed_flags(**arguments)
    sets = opened(source, flags.dialect)
    records = [record for name, contents in sets for record in understood(name, contents, flags)]
    said = [record.attrs["assumptions"] for record in records]
    common = [note for note in said[0] if all(note in notes for notes in said)]
    for note in common:
        emit("note", note)
    for record, notes in zip(records, said, strict=True):
        if own := [note for note in notes if note not in common]:
            emit("note", f"{record.attrs['name']}: {'; '.join(own)}")
    return records


def parsed_flags(
    fields: Choices = (),
    inputs: Choices = (),
    axes: str | Sequence[str] | None = None,
    coords: Coords | None = None,
    crop: Crop | None = None,
    uncertainty: Choices = (),
    **dialect: Any,
) -> Flags:
    return Flags(
        fields=parsed(fields or ()),
        inputs=parsed(inputs or ()),
        uncertainty=parsed(uncertainty or ()),
        axes=[label.strip() for label in axes.split(",")] if isinstance(axes, str) else axes,
        coords=coords or {},
        crop=parsed_crop(crop or {}),
        dialect=parsed_dialect(**dialect),
    )


def opened(source: Data, dialect: Dialect) -> Iterator[tuple[str, Contents]]:
    """The name and the variables of each data set. Files that are frames of one series make one."""
    kinds = str | PathLike | Mapping | xr.DataArray | xr.Dataset | pd.DataFrame
    is_several = isinstance(source, list | tuple) and all(isinstance(item, kinds) for item in source)
    several: list[Any] = list(source) if is_several else [source]  # type: ignore[arg-type]
    if not several:
        raise InputError("no data was given")
    if all(isinstance(item, str | PathLike) for item in several):
        yield from read_files(several, dialect)
        return
    for number, item in enumerate(several, 1):
        if isinstance(item, str | PathLike):
            yield from read_files([item], dialect)
        else:
            yield f"data {number}" if several[1:] else "", _in_memory(item, dialect)


def understood(name: str, contents: Contents, flags: Flags) -> list[xr.Dataset]:
    """The records of one data set that `opened` gave."""
    records, place = [], name
    try:
        for part, members in experiments(contents, flags.sources, bool(flags.fields)).items():
            place = ", ".join(filter(None, (name, part)))
            found = list(records_of(with_complex_pairs(members), flags))
            for index, record in enumerate(found):
                record.attrs["name"] = (place or "data") + (f" [{index}]" if found[1:] else "")
                record.attrs["assumptions"] = list(dict.fromkeys(record.attrs["assumptions"]))
            records += found
    except InputError as error:
        raise InputError(f"{place}: {error}" if place else str(error)) from None
    return records


def _in_memory(source: Any, dialect: Dialect) -> Contents:
    if isinstance(source, xr.DataArray):
        source = source.to_dataset(name="u" if source.name is None else source.name)
    if isinstance(source, pd.Series):
        source = source.to_frame(source.name or "u")
    try:
        if isinstance(source, xr.Dataset):
            return from_xarray(source)
        if isinstance(source, pd.DataFrame):
            from pdesmith.data.tables import from_frame

            return from_frame(source, dialect)
        arrays = source if isinstance(source, Mapping) else {"u": source}
        check_size(np.shape(values) for values in arrays.values())
        return {str(name): variable(values, getattr(values, "dims", None)) for name, values in arrays.items()}
    except ValueError as error:
        raise InputError(f"the data cannot be used: {error}") from None
