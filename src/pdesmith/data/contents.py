"""What a reader hands over: a file's variables by name, before any of them has a meaning."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pdesmith.data.stored import Stored, Values
from pdesmith.errors import InputError

MAX_VALUES = 200_000_000
MAX_STORED_VALUES = 100_000_000_000
MAX_VARIABLES = 10_000
MAX_NESTING = 8
LAZY_ABOVE = 20_000_000
"""With more values than this, a format that can be read in blocks stays in its file."""
ROW = ("row",)
"""The axes of a table's column."""


class NoValues(InputError):
    """A table has no numbers, as in a sheet of notes."""


class Caveat(str):
    """A note on a default that changes the numbers or their meaning, so the result repeats it."""


@dataclass(frozen=True, eq=False)
class Array:
    """Numbers, with the names of their axes if the format has such names."""

    values: Values
    dims: tuple[str, ...] | None = None
    units: str = ""
    notes: tuple[str, ...] = ()
    """What the reader assumed, to be said if the array is used."""
    doubt: str = ""
    """Why the array cannot be used until ``--axes`` says what its axes are."""

    def squeezed(self) -> "Array":
        """Without axes of length one: MATLAB has no other way to store a vector."""
        sizes = self.values.shape
        dims = self.dims and tuple(dim for dim, size in zip(self.dims, sizes, strict=True) if size != 1)
        return replace(self, values=self.values.squeeze(), dims=dims)


@dataclass(frozen=True)
class Cells:
    """A MATLAB cell array, in MATLAB's own linear order."""

    items: tuple["Variable", ...]


@dataclass(frozen=True)
class Unusable:
    """Something other than numbers. `reason` completes a sentence that starts with its name."""

    reason: str
    damaged: bool = False
    """Whether it was meant to hold numbers, so that to pass over it unasked would change the data."""


@dataclass(frozen=True, eq=False)
class Labels:
    """A table's column of words, such as the names of runs."""

    words: Any
    reason: str = "holds text"


Variable = Array | Cells | Unusable | Labels
Contents = dict[str, Variable]


def variable(values: Any, dims: tuple[str, ...] | None = None, units: str = "") -> Array | Unusable:
    """Masked values become NaN, and dates and durations become seconds."""
    array = values if isinstance(values, Stored) else np.asarray(values)
    if array.size == 0:
        return Unusable("is empty")
    if isinstance(array, np.ndarray) and array.dtype.kind == "M":
        start = np.nanmin(array)
        array, units = (array - start) / np.timedelta64(1, "s"), f"s since {start}"
    elif isinstance(array, np.ndarray) and array.dtype.kind == "m":
        array, units = array / np.timedelta64(1, "s"), "s"
    if array.dtype.kind not in "fciu":
        return Unusable("does not hold numbers")
    if np.ma.is_masked(values):
        array = np.where(values.mask, np.nan, np.asarray(array))
    return Array(array, dims, units)


def check_size(shapes: Iterable[Iterable[int]], most: int = MAX_VALUES) -> None:
    """Readers call this with the shapes in a file's headers, before they load any values."""
    sizes = [math.prod(map(int, shape)) for shape in shapes]
    if len(sizes) > MAX_VARIABLES:
        raise InputError(f"it holds {len(sizes):,} variables, more than the limit of {MAX_VARIABLES:,}")
    if sum(sizes) > most:
        raise InputError(f"it holds {sum(sizes):,} values, more than the limit of {most:,}")


def left_in_file(shapes: Mapping[str, tuple[int, ...]]) -> set[str]:
    """For a format that can be read in blocks: the largest arrays, until the rest fit in memory.

    Vectors are always loaded, because they may be coordinates.
    """
    check_size(shapes.values(), MAX_STORED_VALUES)
    sizes = {name: math.prod(shape) for name, shape in shapes.items()}
    arrays = sorted((n for n in sizes if sizes[n] > max(shapes[n], default=1)), key=sizes.__getitem__)
    check_size(shapes[name] for name in sizes.keys() - arrays)
    if sum(sizes[name] for name in arrays) <= LAZY_ABOVE:
        return set()
    totals = np.cumsum([sizes[name] for name in arrays])
    return {name for name, total in zip(arrays, totals, strict=True) if total > LAZY_ABOVE // 4}


def arrays_in(contents: Contents) -> dict[str, Array]:
    return {name: item.squeezed() for name, item in contents.items() if isinstance(item, Array)}


def shape_text(values: Values) -> str:
    return " x ".join(map(str, values.shape)) or "one number"


def listing(contents: Mapping[str, Variable], most: int = 12) -> str:
    """``u (256 x 201), t (201)``, for messages."""
    entries = [_described(name, item) for name, item in list(contents.items())[:most]]
    return ", ".join(entries) + (", ..." if len(contents) > most else "") or "no variables"


def _described(name: str, item: Variable) -> str:
    if isinstance(item, Array):
        return f"{name} ({shape_text(item.values.squeeze())})"
    return f"{name} ({len(item.items)} cells)" if isinstance(item, Cells) else f"{name}, which {item.reason}"
