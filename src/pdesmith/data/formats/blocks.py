"""What the formats that can be read in blocks share: the headers of their arrays, and the choice to load."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdesmith.data.contents import MAX_VALUES, Array, Contents, Unusable, Variable, left_in_file, variable
from pdesmith.data.formats.cf import Coding, text_of
from pdesmith.data.stored import Block, Reader, Stored, Values
from pdesmith.errors import InputError

MAPPED_BYTES = 32_000_000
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
    is_prefilled: bool = False
    """Whether an integer that was never written holds NetCDF's default fill value."""


def contents_of(entries: Mapping[str, Entry | Variable]) -> Contents:
    """Small arrays are loaded, and large ones stay in the file."""
    arrays = {n: e for n, e in entries.items() if isinstance(e, Entry) and e.dtype.kind in "fciumM"}
    for name, entry in arrays.items():
        if math.prod(entry.chunks or ()) > MAX_VALUES:
            raise InputError(f"a chunk of {name} holds more than the limit of {MAX_VALUES:,} values")
    large = left_in_file({name: entry.shape for name, entry in arrays.items()})
    others = {n: Unusable("does not hold numbers") if isinstance(e, Entry) else e for n, e in entries.items()}
    return others | {name: _variable(name, entry, name in large) for name, entry in arrays.items()}


def spacings(prefix: str, attributes: Mapping[str, Any]) -> Contents:
    """A step or a time that is kept as an attribute."""
    names = [name for name in attributes if str(name).lower() in _SPACINGS]
    return {prefix + n.lower(): variable(attributes[n]) for n in names if np.size(attributes[n]) == 1}


def mapped_block(read: Reader, row_bytes: int, block: Block) -> NDArray[Any]:
    """For a `read` that maps the file: a few rows at a time, because the pages touched count as memory."""
    rows = range(block[0].start, block[0].stop, block[0].step)
    count = max(1, MAPPED_BYTES // row_bytes)
    parts = (rows[start : start + count] for start in range(0, len(rows), count))
    return np.concatenate([read((slice(part.start, part.stop, part.step), *block[1:])) for part in parts])


def _variable(name: str, entry: Entry, is_large: bool) -> Variable:
    is_coordinate = entry.dims == (name.rpartition(".")[2],)
    coding = Coding.of(name, entry.dtype, entry.attributes, entry.is_prefilled, is_coordinate)
    if isinstance(coding, Unusable):
        return coding
    values: Values
    if is_large:
        reader = partial(_decoded_block, entry.detached(), coding)
        values = Stored.whole(reader, entry.shape, coding.decoded_type(entry.dtype), entry.chunks)
        notes = coding.rules()
    else:
        values, notes = coding.decoded(np.asarray(entry.read(tuple(slice(0, n, 1) for n in entry.shape))))
    if entry.is_reversed:
        values = values.transpose(range(values.ndim)[::-1])
    keys = [key for key in entry.attributes if str(key).lower() in ("units", "unit")]
    item = variable(values, entry.dims, text_of(entry.attributes[keys[0]]) if keys else "")
    return replace(item, notes=notes) if isinstance(item, Array) else item


def _decoded_block(read: Reader, coding: Coding, block: Block) -> NDArray[Any]:
    return coding.decoded(np.asarray(read(block)))[0]
