"""Stored values as float64 or complex128, with NaN for every value that stands for a missing one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdesmith.data.contents import Array, Caveat
from pdesmith.data.stored import Block, Stored, loaded
from pdesmith.errors import InputError

NEGLIGIBLE_IMAGINARY = 1e-5
"""An imaginary part under this share of the largest magnitude is the residue of an inverse FFT."""

_NINES = [sign * (10**digits - gap) for sign in (1, -1) for digits in range(3, 10) for gap in (1, 0.1, 0.01)]
MARKERS = np.array([*_NINES, -99, -99.9, -99.99, -999.25, -7999, -8888, -32767, -32768, -(2**31)])
"""What loggers write for no reading. So is anything of the size `HUGE` or more."""
HUGE = 0.999e20


def cleaned(
    source: str, stored: NDArray[Any], notes: list[str], guess: bool = True, far: float = 1
) -> NDArray[Any]:
    """`guess` is whether the customary markers count as missing. A value that is `far` times the range of the
    others away from them is pointed out."""
    values = stored.astype(complex if stored.dtype.kind == "c" else float)
    missing = ~np.isfinite(values)
    if missing.all():
        raise InputError(f"{source} holds no finite value")
    if missing.any():
        values[missing] = np.nan
        notes.append(f"{missing.sum():,} values of {source} are missing or infinite")
    if values.dtype.kind != "c":
        values = without_markers(source, values, notes) if guess else values
        notes += _far_values(source, values, far) if guess else []
        return values
    residue = np.nanmax(np.abs(values.imag))
    if residue <= NEGLIGIBLE_IMAGINARY * np.nanmax(np.abs(values)):
        notes.append(f"{source} is taken as real: its imaginary part is at most {residue:.1e}")
        return values.real
    return values


def without_stated(array: Array, markers: Sequence[complex]) -> Array:
    """With NaN for the numbers of ``--missing``."""
    values = array.values
    if not markers or not values.ndim:
        return array
    if not isinstance(values, Stored):
        return replace(array, values=_masked(values, markers))
    dtype = np.result_type(values.dtype, np.float32)
    return replace(array, values=Stored.whole(partial(_masked_block, values, markers), values.shape, dtype))


def without_markers(source: str, values: NDArray[Any], notes: list[str]) -> NDArray[Any]:
    for marker in markers_in(values):
        marked = values == marker
        notes.append(
            Caveat(
                f"{marker:g} in {source} is taken to mark a missing value, {marked.sum():,} times; "
                "if it is a reading, pass --missing none"
            )
        )
        values = np.where(marked, np.nan, values)
    return values


def markers_in(values: NDArray[Any]) -> list[float]:
    """The customary markers that lie far beyond all other values. Among them, -999 is just a number."""
    if not any(map(_is_marker, _ends(values))):
        return []
    others, counts = values[np.isfinite(values)], {}
    for end in [np.min] * 4 + [np.max] * 4:
        if others.size and _is_marker(suspect := end(others)):
            is_other = others != suspect
            counts[float(suspect)], others = others.size - np.count_nonzero(is_other), others[is_other]
    if not others.size:
        return []
    low, high = _ends(others)
    gaps = {marker: max(low - marker, marker - high) for marker in sorted(counts)}
    far = [m for m in gaps if gaps[m] > (high - low) * (0.05 if counts[m] > 1 or m < 0 <= low else 2)]
    if not far:  # to sort is slow, and seldom needed
        return []
    steps = np.diff(np.unique(others).astype(float))
    return [marker for marker in far if len(steps) > 1 and gaps[marker] > 5 * steps.max()]


def _far_values(source: str, values: NDArray[Any], far: float) -> list[Caveat]:
    """Any logger may have its own marker: an extreme value with few digits, far from all the others."""
    low, high = _ends(values)
    for part in (values.flat[::997], values):  # a few values usually span most of the range
        first, last = _ends(np.where((part == low) | (part == high), np.nan, part))
        if last - first >= (high - low) / 2:
            return []
    suspects = [end for end in {low, high} if float(f"{end:.7g}") == end == round(end, 2)]
    return [
        Caveat(
            f"{end:g} in {source} is far from the other values, and is likely a marker for no reading; "
            f"if so, pass --missing {end:.7g}"
        )
        for end in sorted(suspects)
        if 0 < far * (last - first) < max(first - end, end - last)
    ]


def _ends(values: NDArray[Any]) -> tuple[float, float]:
    return float(np.fmin.reduce(values, None)), float(np.fmax.reduce(values, None))


def _is_marker(value: float) -> bool:
    return bool(abs(float(value)) >= HUGE or np.isclose(MARKERS, value, rtol=1e-7).any())


def _masked(values: NDArray[Any], markers: Sequence[complex]) -> NDArray[Any]:
    """A marker is compared in the values' own precision: -999.9 is another number in float32."""
    values = values.astype(np.result_type(values.dtype, np.float32))
    with np.errstate(over="ignore"):
        values[np.isin(values, np.real(markers).astype(values.dtype))] = np.nan
    return values


def _masked_block(values: Stored, markers: Sequence[complex], block: Block) -> NDArray[Any]:
    return _masked(loaded(values[block]), markers)
