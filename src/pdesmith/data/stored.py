"""Arrays that stay in their file, and are read a block at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike, NDArray
from xarray.core import indexing

Block = tuple[slice, ...]
"""A rising slice for each axis, with its start, stop and step given."""
Reader = Callable[[Block], NDArray[Any]]
"""Gives a block of a file's array. It opens the file each time and can be pickled, so a worker can use it."""


def lazy_variable(dims: Sequence[str], reader: Reader, shape: Sequence[int], dtype: DTypeLike) -> xr.Variable:
    return xr.Variable(dims, indexing.LazilyIndexedArray(_Backend(reader, tuple(shape), np.dtype(dtype))))


class _Backend(xr.backends.BackendArray):
    def __init__(self, reader: Reader, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.reader, self.shape, self.dtype = reader, shape, dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def _read(self, key: tuple[int | slice, ...]) -> NDArray[Any]:
        picks = [range(size)[part] for size, part in zip(self.shape, key, strict=True)]
        shape = [len(pick) for pick in picks if isinstance(pick, range)]
        if 0 in shape:
            return np.empty(shape, self.dtype)
        spans = [pick if isinstance(pick, range) else range(pick, pick + 1) for pick in picks]
        return self.reader(tuple(slice(span.start, span.stop, span.step) for span in spans)).reshape(shape)


@dataclass(frozen=True, eq=False)
class Stored:
    """A lazy xarray variable with NumPy's interface, which is transposed only after it is read.

    Blocks of a lazily transposed array take xarray 20 times as long to read, and Dask 4 times.
    """

    variable: xr.Variable
    """In the file's order of axes."""
    dims: tuple[str, ...]

    @classmethod
    def whole(
        cls, reader: Reader, shape: Sequence[int], dtype: DTypeLike, chunks: Sequence[int] | None = None
    ) -> "Stored":
        dims = tuple(map(str, range(len(shape))))
        variable = lazy_variable(dims, reader, shape, dtype)
        variable.encoding["preferred_chunks"] = dict(zip(dims, chunks or (), strict=False))
        return cls(variable, dims)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.variable.sizes[dim] for dim in self.dims)

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self.variable.dtype
        return dtype

    @property
    def ndim(self) -> int:
        return len(self.dims)

    @property
    def size(self) -> int:
        return self.variable.size

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: tuple[Any, ...]) -> "Stored":
        """Index arrays act on each axis separately."""
        parts = indexing.expanded_indexer(key, self.ndim)  # type: ignore[no-untyped-call]
        variable = self.variable.isel(dict(zip(self.dims, parts, strict=True)))
        return Stored(variable, tuple(dim for dim in self.dims if dim in variable.dims))

    def squeeze(self) -> "Stored":
        return self[tuple(0 if size == 1 else slice(None) for size in self.shape)]

    def transpose(self, order: Sequence[int]) -> "Stored":
        return replace(self, dims=tuple(self.dims[axis] for axis in order))


Values = NDArray[Any] | Stored


def loaded(values: Values) -> NDArray[Any]:
    if not isinstance(values, Stored):
        return values
    return values.variable.values.transpose(values.variable.get_axis_num(values.dims))


def glimpse(values: Values, most: int = 12) -> NDArray[Any]:
    """All of an array in memory, and of a stored one a lattice of at most `most` nodes along each axis."""
    if not isinstance(values, Stored):
        return values
    return loaded(values[tuple(slice(None, None, -(-size // most)) for size in values.shape)])


def complex_from(real: Values, imaginary: Values) -> Values:
    if isinstance(real, Stored) or isinstance(imaginary, Stored):
        return Stored.whole(partial(_complex_block, real, imaginary), real.shape, complex)
    return real + 1j * imaginary


def _complex_block(real: Values, imaginary: Values, block: Block) -> NDArray[Any]:
    return np.asarray(loaded(real[block]) + 1j * loaded(imaginary[block]))
