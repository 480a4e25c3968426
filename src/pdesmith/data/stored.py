"""Arrays that stay in their file, and are read a block at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

Reader = Callable[[tuple[slice, ...]], NDArray[Any]]
"""Gives a block of a file's array. It opens the file each time and can be pickled, so a worker can use it."""


@dataclass(frozen=True, eq=False)
class Stored:
    """A view of an array in a file. Only `load` reads; index arrays act on each axis separately."""

    reader: Reader
    dtype: np.dtype[Any]
    picks: tuple[range | NDArray[np.intp], ...]
    """The positions taken along each of the file's axes."""
    axes: tuple[int, ...]
    """The file's axis behind each axis of the view. One position is taken along any other."""
    chunks: tuple[int, ...] | None = None
    """The shape of the file's chunks, in its own order of axes."""

    @classmethod
    def whole(cls, reader: Reader, shape: Sequence[int], dtype: np.dtype[Any]) -> "Stored":
        return cls(reader, dtype, tuple(map(range, shape)), tuple(range(len(shape))))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self.picks[axis]) for axis in self.axes)

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: tuple[Any, ...]) -> "Stored":
        gap = next((place for place, part in enumerate(key) if part is ...), len(key))
        before, after = key[:gap], key[gap + 1 :]
        if len(before) + len(after) > self.ndim:
            raise IndexError("too many indices")
        parts = [*before, *[slice(None)] * (self.ndim - len(before) - len(after)), *after]
        picks, axes = list(self.picks), []
        for axis, part in zip(self.axes, parts, strict=True):
            if isinstance(part, slice):
                picks[axis] = picks[axis][part]
            elif np.ndim(part):
                picks[axis] = np.asarray(picks[axis])[part]
            else:
                picks[axis] = np.array([picks[axis][part]])
            if isinstance(part, slice) or np.ndim(part):
                axes.append(axis)
        return replace(self, picks=tuple(picks), axes=tuple(axes))

    def squeeze(self) -> "Stored":
        return replace(self, axes=tuple(axis for axis in self.axes if len(self.picks[axis]) != 1))

    def transpose(self, order: Sequence[int]) -> "Stored":
        return replace(self, axes=tuple(self.axes[place] for place in order))

    def load(self) -> NDArray[Any]:
        if not self.size:
            return np.empty(self.shape, self.dtype)
        spans, within = zip(*map(_span, self.picks), strict=True)
        block = self.reader(spans)
        for axis, part in enumerate(within):
            block = block[(slice(None),) * axis + (part,)]
        dropped = [axis for axis in range(len(self.picks)) if axis not in self.axes]
        return block.transpose([*self.axes, *dropped]).reshape(self.shape)


Values = NDArray[Any] | Stored


def loaded(values: Values) -> NDArray[Any]:
    return values.load() if isinstance(values, Stored) else values


def glimpse(values: Values, most: int = 12) -> NDArray[Any]:
    """All of an array in memory, and of a stored one a lattice of at most `most` nodes along each axis."""
    if not isinstance(values, Stored):
        return values
    return values[tuple(slice(None, None, -(-size // most)) for size in values.shape)].load()


def complex_from(real: Values, imaginary: Values) -> Values:
    if isinstance(real, Stored) or isinstance(imaginary, Stored):
        return Stored.whole(partial(_complex_block, real, imaginary), real.shape, np.dtype(complex))
    return real + 1j * imaginary


def _complex_block(real: Values, imaginary: Values, block: tuple[slice, ...]) -> NDArray[Any]:
    return np.asarray(loaded(real[block]) + 1j * loaded(imaginary[block]))


def _span(picks: range | NDArray[np.intp]) -> tuple[slice, slice | NDArray[np.intp]]:
    """The rising slice that covers the positions, which every format can read, and their places in it."""
    positions = np.arange(picks.start, picks.stop, picks.step) if isinstance(picks, range) else picks
    low, high = int(positions.min()), int(positions.max())
    step = int(np.gcd.reduce(positions - low)) or 1
    places = (positions - low) // step
    rising = np.array_equal(places, np.arange(len(places)))
    return slice(low, high + 1, step), slice(None) if rising else places
