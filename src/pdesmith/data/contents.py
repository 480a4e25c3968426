"""What a reader hands over: a file's variables by name, before any of them has a meaning."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdesmith.errors import InputError

MAX_VALUES = 200_000_000
MAX_VARIABLES = 10_000
MAX_NESTING = 8


@dataclass(frozen=True, eq=False)
class Array:
    """Numbers, with the names of their axes if the format has such names."""

    values: NDArray[Any]
    dims: tuple[str, ...] | None = None
    units: str = ""

    def squeezed(self) -> "Array":
        """Without axes of length one: MATLAB has no other way to store a vector."""
        sizes = self.values.shape
        dims = self.dims and tuple(dim for dim, size in zip(self.dims, sizes, strict=True) if size != 1)
        return Array(self.values.squeeze(), dims, self.units)


@dataclass(frozen=True)
class Cells:
    """A MATLAB cell array, in MATLAB's own linear order."""

    items: tuple["Variable", ...]


@dataclass(frozen=True)
class Unusable:
    """Something other than numbers. `reason` completes a sentence that starts with its name."""

    reason: str


Variable = Array | Cells | Unusable
Contents = dict[str, Variable]


def variable(values: Any, dims: tuple[str, ...] | None = None, units: str = "") -> Array | Unusable:
    """Masked values become NaN, and dates and durations become seconds."""
    array = np.asarray(values)
    if array.size == 0:
        return Unusable("is empty")
    if array.dtype.kind == "M":
        array, units = (array - array.min()) / np.timedelta64(1, "s"), f"seconds since {array.min()}"
    elif array.dtype.kind == "m":
        array, units = array / np.timedelta64(1, "s"), "seconds"
    if array.dtype.kind not in "fciu":
        return Unusable("does not hold numbers")
    if np.ma.is_masked(values):
        array = np.where(values.mask, np.nan, array)
    return Array(array, dims, units)


def check_size(shapes: Iterable[Iterable[int]]) -> None:
    """Readers call this with the shapes in a file's headers, before they load any values."""
    sizes = [math.prod(map(int, shape)) for shape in shapes]
    if len(sizes) > MAX_VARIABLES:
        raise InputError(f"it holds {len(sizes):,} variables, more than the limit of {MAX_VARIABLES:,}")
    if sum(sizes) > MAX_VALUES:
        raise InputError(f"it holds {sum(sizes):,} values, more than the limit of {MAX_VALUES:,}")


def shape_text(values: NDArray[Any]) -> str:
    return " x ".join(map(str, values.shape)) or "one number"


def listing(contents: Contents, most: int = 12) -> str:
    """``u (256 x 201), t (201)``, for messages."""
    entries = [_described(name, item) for name, item in list(contents.items())[:most]]
    return ", ".join(entries) + (", ..." if len(contents) > most else "") or "no variables"


def _described(name: str, item: Variable) -> str:
    if isinstance(item, Array):
        return f"{name} ({shape_text(item.values.squeeze())})"
    return f"{name} ({len(item.items)} cells)" if isinstance(item, Cells) else f"{name}, which {item.reason}"
