"""One NumPy array, named after its file."""

from pathlib import Path
from typing import IO

from numpy.lib import format as npy

from pdesmith.data.contents import Contents, Unusable, Variable, check_size, variable


def read(path: Path) -> Contents:
    with path.open("rb") as file:
        check_size([stored_shape(file)])
        return {path.stem: load(file)}


def stored_shape(file: IO[bytes]) -> tuple[int, ...]:
    return _header(file)[0]


def load(file: IO[bytes]) -> Variable:
    _, kind = _header(file)
    if kind == "O":
        return Unusable(
            "holds pickled Python objects, which are never loaded; save plain arrays with np.savez"
        )
    if kind in "SUV":
        return Unusable("does not hold plain numbers")
    file.seek(0)
    return variable(npy.read_array(file, allow_pickle=False))


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], str]:
    file.seek(0)
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    return shape, dtype.kind
