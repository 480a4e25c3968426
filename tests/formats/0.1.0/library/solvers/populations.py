"""Populations that collide and stream in one pass over memory, without a second copy.

A kernel reads a cell's incoming populations and writes each outgoing one over its opposite. Streaming
then moves no data: it switches between two sets of shifted views (the AA pattern of Bailey et al., 2009).
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numba import njit

from .grid import Array, Links, opposites


class Populations:
    """One population for each velocity and cell, with a layer of ghost cells around the grid."""

    def __init__(
        self, shape: tuple[int, ...], velocities: Array, dtype: Any, reentry: Links
    ) -> None:
        """`reentry` says which outgoing population takes the place of each that streams in from outside."""
        self.shape, self.dtype, self._padded_shape = (
            shape,
            dtype,
            tuple(n + 2 for n in shape),
        )
        size, self._opposite = math.prod(self._padded_shape), opposites(velocities)
        shifts = velocities @ [
            math.prod(self._padded_shape[a + 1 :]) for a in range(len(shape))
        ]
        row = (
            (size + 2 * shifts.max()) // 1024 * 1024 + 1024 + 48
        )  # keeps the rows apart in the cache
        self._data = np.zeros(len(velocities) * row, dtype)
        starts = shifts.max() + row * np.arange(len(velocities))
        self._starts = np.array([starts, starts[self._opposite] - shifts])
        self._views = [
            tuple(self._data[start : start + size] for start in each)
            for each in self._starts
        ]
        self._parity = 0
        self._reentry = (
            self._slots(reentry.targets)[::-1],
            self._slots(reentry.sources[0], outgoing=True),
        )

    @property
    def incoming(self) -> tuple[Array, ...]:
        """One flat array for each velocity, for a kernel to collide in place."""
        return self._views[self._parity]

    def padded(self, values: Array) -> Array:
        """Values on the grid, laid out like the populations."""
        flat = np.zeros(
            (*values.shape[: -len(self.shape)], len(self.incoming[0])), self.dtype
        )
        self.inside(flat)[...] = values
        return flat

    def inside(self, flat: Array) -> Array:
        """A view on the grid of values that are laid out like the populations."""
        interior: Any = (..., *[slice(1, -1)] * len(self.shape))
        return np.asarray(flat.reshape(flat.shape[:-1] + self._padded_shape)[interior])

    def values(self) -> Array:
        return np.array([self.inside(view) for view in self.incoming])

    def fill(self, values: Iterable[Array]) -> None:
        for view, each in zip(self.incoming, values, strict=True):
            self.inside(view)[...] = each

    def locate(self, links: Links) -> Links:
        """Where the outgoing populations of `links` are stored, for `adjust`."""
        return Links(*(self._slots(indices, outgoing=True) for indices in links))

    def adjust(self, rules: Sequence[tuple[Links, Array, Array]]) -> None:
        """Between collision and streaming, add to each target its weighted sources and an offset."""
        changes = [
            _gather(self._data, links.sources[self._parity], weights, offset)
            for links, weights, offset in rules
        ]
        for (links, _, _), change in zip(rules, changes, strict=True):
            _add(self._data, links.targets[self._parity], change)

    def stream(self) -> None:
        targets, sources = self._reentry
        _copy(self._data, targets[self._parity], sources[self._parity])
        self._parity = 1 - self._parity

    def _slots(self, indices: Array, outgoing: bool = False) -> Array:
        q, *cells = np.unravel_index(
            indices.ravel(), (len(self._opposite), *self.shape)
        )
        cell = np.ravel_multi_index(
            tuple(index + 1 for index in cells), self._padded_shape
        )
        slots = self._starts[:, self._opposite[q] if outgoing else q] + cell
        return np.ascontiguousarray(slots.reshape(2, *indices.shape), np.uint64)


def ramp(
    first: dict[str, Array], last: dict[str, Array], steps: int
) -> Iterator[dict[str, Array]]:
    """The inputs at each step on a straight line from `first` to `last`."""
    changing = [
        key for key in first if first is not last and (first[key] != last[key]).any()
    ]
    slopes = {key: (last[key] - first[key]) / steps for key in changing}
    now = first | {key: first[key].copy() for key in slopes}
    for _ in range(steps):
        yield now
        for key, slope in slopes.items():
            now[key] += slope


@njit(cache=True)
def _copy(data: Array, targets: Array, sources: Array) -> None:
    for link in range(len(targets)):
        data[targets[link]] = data[sources[link]]


@njit(cache=True)
def _gather(data: Array, sources: Array, weights: Array, offset: Array) -> Array:
    change = offset.copy()
    for row in range(len(sources)):
        for link in range(len(change)):
            change[link] += weights[row, link] * data[sources[row, link]]
    return change


@njit(cache=True)
def _add(data: Array, targets: Array, change: Array) -> None:
    for link in range(len(targets)):
        if (
            change[link] != 0
        ):  # most walls are at rest, and their cells are far apart in memory
            data[targets[link]] += change[link]
