"""One NumPy array, named after its file."""

import math
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from pdesmith.data.contents import (
    LAZY_ABOVE,
    MAX_STORED_VALUES,
    Contents,
    Unusable,
    Variable,
    check_size,
    variable,
)
from pdesmith.data.formats.blocks import Entry, contents_of, mapped_block
from pdesmith.data.stored import Block
from pdesmith.errors import InputError


def read(path: Path) -> Contents:
    with path.open("rb") as file:
        shape, is_fortran, dtype = _header(file)
        if math.prod(shape) <= LAZY_ABOVE or dtype.kind not in "fciu":
            check_size([shape])
            return {path.stem: load(file)}
        check_size([shape], MAX_STORED_VALUES)
        if path.stat().st_size < file.tell() + math.prod(shape) * dtype.itemsize:
            raise InputError("it is cut short")
    shape = shape[::-1] if is_fortran else shape
    row_bytes = math.prod(shape[1:]) * dtype.itemsize
    reader = partial(mapped_block, partial(_block, path.resolve(), is_fortran), row_bytes)
    return contents_of({path.stem: Entry(shape, dtype, reader, lambda: reader, is_reversed=is_fortran)})


def stored_shape(file: IO[bytes]) -> tuple[int, ...]:
    return _header(file)[0]


def load(file: IO[bytes]) -> Variable:
    kind = _header(file)[2].kind
    if kind == "O":
        return Unusable(
            "holds pickled Python objects, which are never loaded; save plain arrays with np.savez"
        )
    if kind in "SUV":
        return Unusable("does not hold plain numbers")
    file.seek(0)
    return variable(npy.read_array(file, allow_pickle=False))


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    file.seek(0)
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    return read_header(file)


def _block(path: Path, is_fortran: bool, block: Block) -> NDArray[Any]:
    mapped = np.load(path, mmap_mode="r")
    return np.array((mapped.T if is_fortran else mapped)[block])
