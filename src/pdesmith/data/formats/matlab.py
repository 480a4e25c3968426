"""MATLAB files. A member of a struct, or a column of a table, is named as in MATLAB: ``run.u``."""

import math
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from scipy.io import matlab

from pdesmith.data.contents import MAX_NESTING, Cells, Contents, Unusable, Variable, check_size, variable
from pdesmith.errors import InputError

MAX_CELLS = 100_000
_PLAIN = re.compile(r"(complex )?(double|single|u?int\d+|char|logical|sparse)")
_OBJECT = Unusable("is a MATLAB object that cannot be read; save its numbers as plain arrays")
_COMPRESSED = 15
_HEADER = re.compile(rb"(?s)\x06\0\0\0\x08\0\0\0(.).{7}\x05\0\0\0(?=([\x08\x0c\x10]\0\0\0.{16}))")
"""An array's flags, which begin with its class, and then up to four lengths."""
_HEADER_BYTES = 40


def read(path: Path) -> Contents:
    with path.open("rb") as file:
        if matlab.matfile_version(file)[0] == 2:
            from pdesmith.data.formats import matlab73

            return matlab73.read(path)
        listed = _listed(path, file)
        check_size(shape for shape, _ in listed.values())
        if nested := [name for name, (_, kind) in listed.items() if not _PLAIN.fullmatch(kind)]:
            _check_nested(file)
        try:
            stored = matlab.loadmat(file)
        except (TypeError, OSError):  # SciPy fails on an emoji, and on some function handles
            stored = _by_mat_io(path)
    if "__function_workspace__" in stored:  # where MATLAB keeps its objects, which SciPy cannot decode
        with suppress(Exception):  # one that mat-io cannot decode either must not cost the plain arrays
            stored |= _by_mat_io(path, nested)
    contents: Contents = {}
    for name, (_, kind) in listed.items():
        if kind == "logical":
            contents[name] = Unusable("does not hold numbers")
        elif not name.startswith("__"):
            contents.update(_members(name, stored[name], 0) if name in stored else {name: _OBJECT})
    return contents


def _by_mat_io(path: Path, names: list[str] | None = None) -> dict[str, Any]:
    import matio

    return dict(matio.load_from_mat(path, variable_names=names, add_table_attrs=True))


def _listed(path: Path, file: IO[bytes]) -> dict[str, tuple[tuple[int, ...], str]]:
    """The shape and class of each variable."""
    try:
        return {name: (shape, kind) for name, shape, kind in matlab.whosmat(file)}
    except TypeError:  # SciPy cannot list a string, a datetime, a table or any other object
        import matio

        _check_nested(file)  # mat-io reads part of each object to list it
        return dict(matio.whosmat(path))


def _check_nested(file: IO[bytes]) -> None:
    """No library tells the size of what cells, structs and objects hold, so their headers are sought out."""
    cells = values = size = 0
    tail = b""
    for piece in _unpacked(file):
        for kind, dims in _HEADER.findall(tail + piece):
            count = math.prod(struct.unpack(f"<{dims[0] // 4}i", dims[4 : 4 + dims[0]]))
            cells, values = cells + (count if kind in b"\1\2\3" else 0), values + count
        tail, size = piece[-_HEADER_BYTES + 1 :], size + len(piece)
        if cells > MAX_CELLS:
            raise InputError(f"it holds more than the limit of {MAX_CELLS:,} cells and structs")
        check_size([[max(values, size // 16)]])


def _unpacked(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(126)
    order = "<" if file.read(2) == b"IM" else ">"
    while len(tag := file.read(8)) == 8:
        kind, left = struct.unpack(f"{order}II", tag)
        unpacker = zlib.decompressobj()
        while left and (piece := file.read(min(left, 1 << 14 if kind == _COMPRESSED else 1 << 22))):
            left -= len(piece)
            yield unpacker.decompress(piece) if kind == _COMPRESSED else piece


def _members(name: str, value: Any, depth: int) -> Iterator[tuple[str, Variable]]:
    if isinstance(value, pd.DataFrame):
        yield from _columns(name, value)
    elif type(value) is np.ndarray and value.dtype.names and value.dtype.hasobject and depth < MAX_NESTING:
        for member in value.dtype.names:
            if value.size == 1:
                yield from _members(f"{name}.{member}", value[member].item(), depth + 1)
            else:
                yield f"{name}.{member}", _variable(value[member], depth + 1)
    else:
        yield name, _variable(value, depth)


def _columns(name: str, table: pd.DataFrame) -> Iterator[tuple[str, Variable]]:
    if table.index.dtype.kind in "mM":
        yield f"{name}.{table.index.name or 'Time'}", variable(table.index.to_numpy())
    units = table.attrs.get("VariableUnits") or table.attrs.get("varUnits", ())
    if len(units) != table.shape[1]:  # mat-io splits a matrix into columns, and then none can be matched
        units = [""] * table.shape[1]
    for (column, values), unit in zip(table.items(), units, strict=True):
        yield f"{name}.{column}", variable(values.to_numpy(), units=str(unit))


def _variable(value: Any, depth: int) -> Variable:
    if depth >= MAX_NESTING:
        return Unusable(f"is nested deeper than the limit of {MAX_NESTING} levels")
    if isinstance(value, pd.DataFrame):
        return Unusable("is a table inside a cell; save it as a variable of its own")
    if hasattr(value, "toarray"):
        check_size([value.shape])
        return variable(value.toarray())
    if type(value) is not np.ndarray:
        return _OBJECT
    if value.dtype.kind == "O":
        return Cells(tuple(_variable(item, depth + 1) for item in value.ravel(order="F")))
    if value.dtype == "m8[Y]":  # NumPy's years do not divide into seconds
        value = value.astype("m8[s]")
    return variable(value)
