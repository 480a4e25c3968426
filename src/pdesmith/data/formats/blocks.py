"""What the formats that can be read in blocks share: the choice to load, and the CF conventions."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from pdesmith.data.contents import MAX_VALUES, Contents, Unusable, Variable, left_in_file, variable
from pdesmith.data.stored import Reader, Stored
from pdesmith.errors import InputError

UNWRITTEN = 9.969209968386869e36
"""What NetCDF leaves in floating-point values that were never written."""
MAPPED_BYTES = 32_000_000
_CODING = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned")
_SPACINGS = ("t", "time", "dt", "dx", "dy", "dz")


@dataclass(frozen=True)
class Entry:
    """An array as its file's header describes it."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Reader
    """Reads from the file that is open now."""
    detached: Callable[[], Reader]
    """Makes a reader that outlives the open file."""
    dims: tuple[str, ...] | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict)
    chunks: tuple[int, ...] | None = None
    is_reversed: bool = False
    """Whether the axes are stored last first, as MATLAB and Fortran do."""


def contents_of(entries: Mapping[str, Entry | Variable]) -> Contents:
    """Small arrays are loaded, and large ones stay in the file."""
    arrays = {n: e for n, e in entries.items() if isinstance(e, Entry) and e.dtype.kind in "fciumM"}
    for name, entry in arrays.items():
        if math.prod(entry.chunks or ()) > MAX_VALUES:
            raise InputError(f"a chunk of {name} holds more than the limit of {MAX_VALUES:,} values")
    large = left_in_file({name: entry.shape for name, entry in arrays.items()})
    return {
        name: _variable(arrays[name], name in large)
        if name in arrays
        else Unusable("does not hold numbers")
        if isinstance(entry, Entry)
        else entry
        for name, entry in entries.items()
    }


def spacings(prefix: str, attributes: Mapping[str, Any]) -> Contents:
    """A step or a time that is kept as an attribute."""
    names = [name for name in attributes if str(name).lower() in _SPACINGS]
    return {prefix + n.lower(): variable(attributes[n]) for n in names if np.size(attributes[n]) == 1}


def text_of(attribute: Any) -> str:
    value = np.ravel(attribute)[0] if np.size(attribute) else ""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def mapped_block(read: Reader, row_bytes: int, block: tuple[slice, ...]) -> NDArray[Any]:
    """For a `read` that maps the file: a few rows at a time, because the pages touched count as memory."""
    rows = range(block[0].start, block[0].stop, block[0].step)
    count = max(1, MAPPED_BYTES // row_bytes)
    parts = (rows[start : start + count] for start in range(0, len(rows), count))
    return np.concatenate([read((slice(part.start, part.stop, part.step), *block[1:])) for part in parts])


def _variable(entry: Entry, is_large: bool) -> Variable:
    coding = {key: entry.attributes[key] for key in _CODING if key in entry.attributes}
    if "_Unsigned" in coding:
        coding["_Unsigned"] = text_of(coding["_Unsigned"])
    units = next(
        (text_of(entry.attributes[k]) for k in entry.attributes if k.lower() in ("units", "unit")), ""
    )
    values: Any
    if is_large:
        reader = partial(_decoded_block, entry.detached(), coding)
        values = Stored.whole(reader, entry.shape, _decoded(np.zeros(1, entry.dtype), coding).dtype)
        values = replace(values, chunks=entry.chunks)
    else:
        values = _decoded_block(entry.read, coding, tuple(slice(0, size, 1) for size in entry.shape))
    if entry.is_reversed:
        values = values.transpose(range(values.ndim)[::-1])
    return variable(values, entry.dims, units)


def _decoded_block(read: Reader, coding: Mapping[str, Any], block: tuple[slice, ...]) -> NDArray[Any]:
    return _decoded(np.asarray(read(block)), coding)


def _decoded(values: NDArray[Any], coding: Mapping[str, Any]) -> NDArray[Any]:
    if values.dtype.kind == "f" and values.itemsize > 2 and (unwritten := values == UNWRITTEN).any():
        values = np.where(unwritten, np.nan, values)
    coding = {k: v for k, v in coding.items() if not (np.asarray(v).dtype.kind == "f" and np.isnan(v).all())}
    if not coding:
        return values
    coding = {key: np.squeeze(value)[()] for key, value in coding.items()}
    coded = xr.Dataset({"values": ([f"axis{axis}" for axis in range(values.ndim)], values, coding)})
    return xr.decode_cf(coded, decode_times=False, decode_timedelta=False)["values"].to_numpy()
