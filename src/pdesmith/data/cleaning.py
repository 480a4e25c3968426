"""Stored values as float64 or complex128, with NaN for every value that stands for a missing one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdesmith.errors import InputError

NEGLIGIBLE_IMAGINARY = 1e-5
"""An imaginary part under this share of the largest magnitude is the residue of an inverse FFT."""

_NINES = [sign * (10**digits - gap) for sign in (1, -1) for digits in range(3, 10) for gap in (1, 0.1, 0.01)]
MARKERS = np.array([*_NINES, -99, -99.9, -99.99, -999.25, -7999, -8888, -32767, -32768, -(2**31)])
"""What loggers write for no reading. So is anything of the size `HUGE` or more."""
HUGE = 0.999e20


def cleaned(source: str, stored: NDArray[Any], notes: list[str]) -> NDArray[Any]:
    values = stored.astype(complex if stored.dtype.kind == "c" else float)
    missing = ~np.isfinite(values)
    if missing.all():
        raise InputError(f"{source} holds no finite value")
    if missing.any():
        values[missing] = np.nan
        notes.append(f"{missing.sum():,} values of {source} are missing or infinite")
    if values.dtype.kind != "c":
        return without_markers(source, values, notes)
    residue = np.nanmax(np.abs(values.imag))
    if residue <= NEGLIGIBLE_IMAGINARY * np.nanmax(np.abs(values)):
        notes.append(f"{source} is taken as real: its imaginary part is at most {residue:.1e}")
        return values.real
    return values


def without_markers(source: str, values: NDArray[Any], notes: list[str]) -> NDArray[Any]:
    for marker in markers_in(values):
        marked = values == marker
        notes.append(f"{marker:g} in {source} is taken to mark a missing value, {marked.sum():,} times")
        values = np.where(marked, np.nan, values)
    return values


def markers_in(values: NDArray[Any]) -> list[float]:
    """The customary markers that lie far beyond all other values. Among them, -999 is just a number."""
    finite = np.isfinite(values)
    if not finite.any() or not any(map(_is_marker, (values[finite].min(), values[finite].max()))):
        return []
    distinct, counts = np.unique(values[finite], return_counts=True)
    suspect = np.zeros(len(distinct), bool)
    for end in (range(len(distinct))[:4], range(len(distinct))[:-5:-1]):
        suspect[list(end)] |= np.logical_and.accumulate([_is_marker(distinct[place]) for place in end])
    others = distinct[~suspect].astype(float)
    if len(others) < 3:
        return []
    gaps = np.maximum(others[0] - distinct, distinct - others[-1]) / np.ptp(others)
    is_far = gaps > np.where((counts > 1) | (distinct < 0) & (others[0] >= 0), 0.05, 2)
    is_apart = gaps * np.ptp(others) > 5 * np.diff(others).max()
    return [float(marker) for marker in distinct[suspect & is_far & is_apart]]


def _is_marker(value: float) -> bool:
    return bool(abs(float(value)) >= HUGE or np.isclose(MARKERS, value, rtol=1e-7).any())
