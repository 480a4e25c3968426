"""Each record's time, divided into what the fits may see and what is sealed for the audit."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from pdesmith.discovery.samples import SampledFields
from pdesmith.errors import InputError
from pdesmith.weakform import Noise

SEALED_SHARE = 0.2
AT_REST = 0.1
"""Data has come to rest once it stays this near its last frame, relative to the farthest it has been."""
VISIBLE = 300.0
"""The χ² of change that the sealed interval should hold, beyond the noise that smoothing leaves."""
FEWEST_FRAMES = 8
MOST_RECORDS = 8
MOST_SAMPLES = 5_000_000
ALIKE = 0.995


class Piece(NamedTuple):
    samples: SampledFields
    doubt: float
    """The relative standard error of the noise's variance."""


class Division:
    """The pieces that are fitted, at least two, and those that are sealed."""

    def __init__(self, records: Sequence[SampledFields]) -> None:
        _check(records)
        self.records = records
        seals = [_seal(samples) for samples in records]
        self.sealed = [_piece(r, slice(seal, None)) for r, seal in zip(records, seals, strict=True)]
        self.open = [_piece(r, slice(seal)) for r, seal in zip(records, seals, strict=True)]
        first, *others = (piece.samples for piece in self.open)
        self.has_one_excitation = all(_repeats(first, other) for other in others)
        if not others:
            middle = seals[0] // 2
            self.open = [_piece(records[0], slice(middle)), _piece(records[0], slice(middle, seals[0]))]

    def whole(self) -> list[Piece]:
        return [_piece(samples, slice(None)) for samples in self.records]


def _check(records: Sequence[SampledFields]) -> None:
    if len(records) > MOST_RECORDS:
        raise InputError(
            f"with unknown fields, {len(records)} data sets are past the limit of {MOST_RECORDS}"
        )
    for samples in records:
        name, fewest = samples.name or "the data", FEWEST_FRAMES * (2 if len(records) > 1 else 3)
        if samples.steady or not samples.space:
            axes = ", ".join(samples.grid.names)
            raise InputError(f"unknown fields need data in time and space, but {name} has only {axes}")
        if samples.jets.is_complex:
            raise InputError(
                f"unknown fields need real data, but {name} is complex; give its two parts as fields"
            )
        if samples.grid.shape[0] < fewest:
            raise InputError(
                f"{name} has {samples.grid.shape[0]} times; unknown fields need {fewest}, as some are sealed"
            )
        if (count := prod(samples.grid.shape)) > MOST_SAMPLES:
            raise InputError(
                f"with unknown fields, the {count} samples of {name} are past the limit of {MOST_SAMPLES}"
            )


def _seal(samples: SampledFields) -> int:
    """The first sealed frame. It comes earlier if the data is at rest by then, or changes too little to be
    seen through the noise, so that the audit can fail."""
    count = samples.grid.shape[0]
    seal = count - max(round(SEALED_SHARE * count), FEWEST_FRAMES)
    for field in samples.fields:
        frames = samples.smooth[field].reshape(count, -1)
        distances = np.linalg.norm(frames - frames[-1], axis=1)
        moving = np.flatnonzero(distances >= AT_REST * distances.max())
        seal = min(seal, max(int(moving[-1]), 2 * FEWEST_FRAMES, count // 4))
        if samples.noisy:
            modes = prod(samples.smoother.counts[axis] for axis in samples.space)
            visible = (VISIBLE + 4 * modes) * samples.deviation(field) ** 2
            while (
                seal > max(count // 2, 2 * FEWEST_FRAMES)
                and frames[seal:].var(0).sum() * (count - seal) < visible
            ):
                seal -= 1
    return seal


def _piece(record: SampledFields, rows: slice) -> Piece:
    """With the noise measured again from what smoothing removes. Differences give it to a few percent,
    which is too coarse for a test on thousands of windows."""
    samples = record.during(rows)
    count, kept = (
        prod(samples.grid.shape),
        prod(samples.smoother.counts.values()) if samples.noisy else np.inf,
    )
    if samples.is_complete and not samples.errors and kept < count / 2:
        ratios = [
            np.sum(((samples.values[n] - samples.smooth[n]) / s) ** 2) / (count - kept)
            for n, s in samples.noise
        ]
        if all(0.75 < ratio < 1.25 for ratio in ratios):
            samples.noise = [
                Noise(n, s * np.sqrt(r)) for (n, s), r in zip(samples.noise, ratios, strict=True)
            ]
            return Piece(samples, float(np.sqrt(2 / (count - kept))))
    independent = min(prod((n - 6) / 4 for n in record.grid.shape), record.most_windows)
    return Piece(samples, float(np.sqrt(2 / max(independent, 100))))


def _repeats(first: SampledFields, other: SampledFields) -> bool:
    """Whether the second is the first again, apart from noise, an offset and a factor."""
    if first.grid.shape[1:] != other.grid.shape[1:]:
        return False
    frames = min(first.grid.shape[0], other.grid.shape[0])
    pairs = [
        [s.smooth[field][:frames] - s.smooth[field][:frames].mean() for s in (first, other)]
        for field in first.fields
    ]
    return all(abs(np.vdot(a, b)) >= ALIKE * np.linalg.norm(a) * np.linalg.norm(b) for a, b in pairs)
