"""MATLAB files. A member of a struct is named as in MATLAB: ``run.u``."""

import math
import re
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy.io import matlab

from pdesmith.data.contents import MAX_NESTING, Cells, Contents, Unusable, Variable, check_size, variable
from pdesmith.errors import InputError

MAX_CELLS = 100_000
_COMPRESSED = 15
_HEADER = re.compile(rb"(?s)\x06\0\0\0\x08\0\0\0(.).{7}\x05\0\0\0(?=([\x08\x0c\x10]\0\0\0.{16}))")
"""An array's flags, which begin with its class, and then up to four lengths."""
_HEADER_BYTES = 40


def read(path: Path) -> Contents:
    with path.open("rb") as file:
        if matlab.matfile_version(file)[0] == 2:
            from pdesmith.data.formats import matlab73

            return matlab73.read(path)
        listed = matlab.whosmat(file)
        check_size(shape for _, shape, _ in listed)
        if any(kind in ("cell", "struct", "object", "opaque", "function") for _, _, kind in listed):
            _check_nested(file)
        stored = matlab.loadmat(file)
    contents: Contents = {}
    for name, _, kind in listed:
        if kind == "logical":
            contents[name] = Unusable("does not hold numbers")
        elif not name.startswith("__"):
            contents.update(_members(name, stored[name], 0))
    return contents


def _check_nested(file: IO[bytes]) -> None:
    """The list of variables says nothing of what cells and structs hold, so their headers are sought out."""
    cells = values = size = 0
    tail = b""
    for piece in _unpacked(file):
        for kind, dims in _HEADER.findall(tail + piece):
            count = math.prod(struct.unpack(f"<{dims[0] // 4}i", dims[4 : 4 + dims[0]]))
            cells, values = cells + count * (kind in b"\1\2\3"), values + count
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
    is_struct = type(value) is np.ndarray and value.dtype.names
    if not is_struct or depth >= MAX_NESTING:
        yield name, _variable(value, depth)
        return
    for member in value.dtype.names:
        if value.size == 1:
            yield from _members(f"{name}.{member}", value[member].item(), depth + 1)
        else:
            yield f"{name}.{member}", _variable(value[member], depth + 1)


def _variable(value: Any, depth: int) -> Variable:
    if depth >= MAX_NESTING:
        return Unusable(f"is nested deeper than the limit of {MAX_NESTING} levels")
    if hasattr(value, "toarray"):
        check_size([value.shape])
        return variable(value.toarray())
    if type(value) is np.ndarray and value.dtype.kind == "O":
        return Cells(tuple(_variable(item, depth + 1) for item in value.ravel(order="F")))
    if isinstance(value, matlab.MatlabOpaque):
        return Unusable("is a MATLAB table or other object; save its numbers as plain arrays")
    return variable(value)
