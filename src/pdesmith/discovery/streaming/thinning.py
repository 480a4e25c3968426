"""An oversampled record on fewer nodes, with less noise that is still white.

Each axis is cut into cells, and a polynomial fitted to a cell gives the value at its middle sample. A plain
mean would blur the signal; a filter that overlaps its neighbours would correlate the noise.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import xarray as xr

from pdesmith.discovery.streaming.blocks import blocks, dimensions, part, shape_of
from pdesmith.discovery.streaming.polynomials import normal_equations
from pdesmith.runs import as_finished
from pdesmith.weakform import Array

TERMS = 5
NOISIER = 4.0
"""A cell counts as a gap once its own gaps raise the variance of its value by this factor."""


def thinned(record: xr.Dataset, cells: Sequence[int]) -> xr.Dataset:
    """In memory, with one node for so many samples along each axis, which must hold whole cells."""
    names = dimensions(record)
    middles = part(record, tuple(slice(cell // 2, None, cell) for cell in cells))
    values = {n: np.empty(shape_of(middles), np.result_type(v.dtype, float)) for n, v in record.items()}
    boxes = blocks(record, cells)
    items = [part(record, box) for box in boxes]
    for index, block in as_finished(partial(_thinned_block, cells=cells), items, "Reading the data"):
        place = tuple(slice(s.start // c, s.stop // c) for s, c in zip(boxes[index], cells, strict=True))
        for name, array in zip(values, block, strict=True):
            values[name][place] = array
    variables = {name: (names, array, record[name].attrs) for name, array in values.items()}
    return xr.Dataset(variables, middles.coords, {"name": record.attrs.get("name", "")})


def _thinned_block(block: xr.Dataset, cells: Sequence[int]) -> list[Array]:
    names, arrays = dimensions(block), [variable.values for variable in block.values()]
    for axis in np.argsort(cells)[::-1]:  # the longest cells first: they bridge gaps best
        nodes = np.asarray(block[names[axis]], float).reshape(-1, cells[axis])
        arrays = [np.moveaxis(_middles(np.moveaxis(a, axis, 0), nodes), 0, axis) for a in arrays]
    return arrays


def _middles(values: Array, nodes: Array) -> Array:
    """Along the first axis of `values`. `nodes` has one row a cell."""
    count, length = nodes.shape
    if length <= TERMS:  # the polynomial passes through every sample
        return values[length // 2 :: length]
    offsets = nodes - nodes[:, length // 2, None]
    design = (offsets / np.abs(offsets).max(1, keepdims=True))[..., None] ** np.arange(TERMS)
    weights, runs = np.linalg.pinv(design)[:, :1], values.reshape(count, length, -1)
    middles = (weights @ runs)[:, 0]
    for cell in np.flatnonzero(np.isnan(middles).any(1)):
        broken = np.isnan(middles[cell])
        middles[cell, broken] = _across_gaps(
            runs[cell][:, broken].T, design[cell], np.sum(weights[cell] ** 2)
        )
    return np.asarray(middles.reshape(count, *values.shape[1:]))


def _across_gaps(runs: Array, design: Array, usual_variance: float) -> Array:
    matrices, sides = normal_equations(runs, design)
    first_row = np.linalg.solve(matrices, np.eye(TERMS)[0])
    return np.where(first_row[:, 0] < NOISIER * usual_variance, np.sum(first_row * sides, 1), np.nan)
