"""MATLAB files up to version 7. A member of a struct is named as in MATLAB: ``run.u``."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import matlab

from pdesmith.data.contents import MAX_NESTING, Cells, Contents, Unusable, Variable, check_size, variable
from pdesmith.errors import InputError


def read(path: Path) -> Contents:
    with path.open("rb") as file:
        if matlab.matfile_version(file)[0] == 2:
            raise InputError("MATLAB's -v7.3 format cannot be read; save it with save(FILE, '-v7')")
        listed = matlab.whosmat(file)
        check_size(shape for _, shape, _ in listed)
        stored = matlab.loadmat(file)
    contents: Contents = {}
    for name, _, kind in listed:
        if kind == "logical":
            contents[name] = Unusable("does not hold numbers")
        elif not name.startswith("__"):
            contents.update(_members(name, stored[name], 0))
    return contents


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
    return variable(value)
