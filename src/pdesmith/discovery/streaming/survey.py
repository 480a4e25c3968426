"""One pass over a record, for a thumbnail of it and for the scale of its signal along each axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import xarray as xr

from pdesmith.discovery.streaming.blocks import Box, blocks, part, shape_of
from pdesmith.discovery.streaming.polynomials import normal_equations
from pdesmith.errors import InputError
from pdesmith.runs import as_finished
from pdesmith.weakform import Array

KEPT = 2**20
"""About so many values make the thumbnail, and the lines along each axis."""
SHORTEST, LONGEST, MOST_STRETCHES = 16, 2**16, 8000
SMOOTH_TERMS, FURTHER_TERMS = 8, 4
NEGLIGIBLE, ROUNDING = 3e-3, 1e-7
"""Of how much the signal curves within a stretch, and of its whole spread."""

Pick = list[Array]
"""Increasing indices along each axis, which stand for all their combinations."""


@dataclass(frozen=True)
class Survey:
    stretches: tuple[int, ...]
    """Along each axis, the most samples over which the signal is a polynomial of `SMOOTH_TERMS` terms."""
    thumbnail: dict[str, Array]
    pick: Pick

    @classmethod
    def of(cls, record: xr.Dataset) -> "Survey":
        shape = shape_of(record)
        picks = [_spread(shape, KEPT), *[_lines(shape, axis) for axis in range(len(shape))]]
        thumbnail, *lines = _gathered(record, picks)
        for name, values in thumbnail.items():
            if not np.isfinite(values).any():
                raise InputError(f"{name} has no values, or almost none")
        stretches = (
            min(_stretch(np.moveaxis(values, axis, -1).reshape(-1, shape[axis])) for values in own.values())
            for axis, own in enumerate(lines)
        )
        return cls(tuple(stretches), thumbnail, picks[0])

    def activities(self, boxes: Sequence[Box]) -> Array:
        """How much there is to see in each box: the variance of each variable, and less amid gaps."""
        totals = np.zeros(len(boxes))
        for values in self.thumbnail.values():
            overall = np.nanvar(values) or 1.0
            for index, box in enumerate(boxes):
                own = values[tuple(map(_within, self.pick, box))]
                if (present := np.isfinite(own)).any():
                    totals[index] += present.mean() ** 2 * own[present].var() / overall
        return totals


def _spread(shape: Sequence[int], count: int) -> Pick:
    """About `count` places, the same number of samples apart along each axis that is long enough."""
    kept = list(shape)
    for rank, axis in enumerate(order := np.argsort(shape)):
        step = (prod(kept) / count) ** (1 / (len(order) - rank))
        kept[axis] = int(np.clip(shape[axis] / step, min(2, shape[axis]), shape[axis]))
    return [((np.arange(n) + 0.37) * size / n).astype(int) for size, n in zip(shape, kept, strict=True)]


def _lines(shape: Sequence[int], axis: int) -> Pick:
    across = _spread([*shape[:axis], *shape[axis + 1 :]], max(KEPT // shape[axis], 1))
    return [*across[:axis], np.arange(shape[axis]), *across[axis:]]


def _within(indices: Array, span: slice) -> slice:
    return slice(*np.searchsorted(indices, [span.start, span.stop]))


def _gathered(record: xr.Dataset, picks: Sequence[Pick]) -> list[dict[str, Array]]:
    gathered = [
        {str(name): np.empty([*map(len, pick)], np.result_type(v.dtype, float)) for name, v in record.items()}
        for pick in picks
    ]
    places, items = [], []
    for box in blocks(record, [1] * len(picks[0])):
        spans = [tuple(map(_within, pick, box)) for pick in picks]
        local = [
            [indices[own] - span.start for indices, own, span in zip(pick, within, box, strict=True)]
            for pick, within in zip(picks, spans, strict=True)
        ]
        places.append(spans)
        items.append((part(record, box), local))
    for index, pieces in as_finished(_picked, items, "Surveying the data"):
        for whole, place, piece in zip(gathered, places[index], pieces, strict=True):
            for name, values in piece.items():
                whole[name][place] = values
    return gathered


def _picked(item: tuple[xr.Dataset, Sequence[Pick]]) -> list[dict[str, Array]]:
    block, picks = item[0].compute(), item[1]
    return [{str(name): v.values[np.ix_(*pick)] for name, v in block.items()} for pick in picks]


def _stretch(lines: Array) -> int:
    """Noise puts as much into the further terms on any length. Where more comes, it is signal."""
    if np.iscomplexobj(lines):
        lines = np.vstack([lines.real, lines.imag])
    longest = min(lines.shape[1], LONGEST)
    if longest <= SHORTEST or not np.isfinite(lines).any():
        return min(longest, SHORTEST)
    lines, rounding = lines - np.nanmean(lines), ROUNDING**2 * np.nanvar(lines)
    lengths = np.geomspace(SHORTEST, longest, 2 + int(2 * np.log2(longest / SHORTEST))).round().astype(int)
    passed, noise = SHORTEST, None
    for length in lengths.tolist():
        if not len(energies := _energies(lines, length)):
            continue
        further, curved = energies[:, SMOOTH_TERMS:], energies[:, 2:SMOOTH_TERMS]
        noise = further.mean() if noise is None else noise
        negligible = NEGLIGIBLE**2 * curved.mean() + rounding * length
        if further.mean() > noise * (1.5 + 5 / np.sqrt(further.size)) + negligible:
            break
        passed = length
    return passed


def _energies(lines: Array, length: int) -> Array:
    """What each term in turn takes off the squared residual, in stretches that reach both ends."""
    lines, terms = lines[:: -(-len(lines) // MOST_STRETCHES)], SMOOTH_TERMS + FURTHER_TERMS
    count = min(-(-lines.shape[1] // length), max(MOST_STRETCHES // len(lines), 2))
    starts = np.linspace(0, lines.shape[1] - length, count).astype(int)
    runs = lines[:, starts[:, None] + np.arange(length)].reshape(-1, length)
    runs = runs[np.isfinite(runs).sum(1) >= max(terms + 2, length / 3)]
    design = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, length), terms - 1))[0]
    matrices, sides = normal_equations(runs, design * np.sqrt(length))
    return np.asarray(np.linalg.solve(np.linalg.cholesky(matrices), sides[..., None])[..., 0] ** 2)
