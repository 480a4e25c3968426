"""Boxes of indices, and the blocks in which a stored record is read."""

from collections.abc import Sequence
from itertools import product
from math import lcm, prod

import xarray as xr

Box = tuple[slice, ...]
BLOCK = 2**22
"""About so many values are read at once."""


def dimensions(record: xr.Dataset) -> tuple[str, ...]:
    return tuple(map(str, next(iter(record.values())).dims))


def shape_of(record: xr.Dataset) -> tuple[int, ...]:
    return next(iter(record.values())).shape


def part(record: xr.Dataset, box: Box) -> xr.Dataset:
    """Still on disk, if the record is."""
    return record.isel(dict(zip(dimensions(record), box, strict=True)))


def boxes(shape: Sequence[int], lengths: Sequence[int]) -> list[Box]:
    """They fill `shape` without overlap."""
    spans = [
        [slice(start, min(start + length, size)) for start in range(0, size, length)]
        for size, length in zip(shape, lengths, strict=True)
    ]
    return list(product(*spans))


def blocks(record: xr.Dataset, units: Sequence[int]) -> list[Box]:
    """Whole multiples of `units`, as long as can be along the axes that are contiguous in the file."""
    names, shape, encoding = dimensions(record), shape_of(record), next(iter(record.values())).encoding
    stored = [names.index(name) for name in encoding.get("stored_dims", names)]
    chunks, most = encoding.get("preferred_chunks", {}), BLOCK // len(record)
    # A compressed chunk is unpacked whole, so it should not be split among blocks.
    lengths = [
        min(lcm(unit, chunks.get(name, 1)), n) for name, unit, n in zip(names, units, shape, strict=True)
    ]
    if prod(lengths) > 2 * most:
        lengths = list(units)
    for axis in reversed(stored):
        lengths[axis] = min(lengths[axis] * max(most // prod(lengths), 1), shape[axis])
    return boxes(shape, lengths)
