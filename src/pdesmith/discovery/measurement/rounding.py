"""Values in a few levels, as from a converter of few bits."""

import numpy as np
from scipy import ndimage

from pdesmith.discovery.noise import MeasurementErrors
from pdesmith.weakform import Array

MOST_LEVELS = 1100
LEAST_FLAT = 0.55
"""The share of samples that equal a neighbour. With less, noise has made the rounding errors white."""


def rounded(name: str, values: Array, notes: list[str]) -> MeasurementErrors | None:
    """Where the field crosses many levels, the errors cancel in an integral. On a plateau they add up."""
    levels = np.unique(values)
    if not 4 <= len(levels) <= MOST_LEVELS:
        return None
    gaps = np.diff(levels)
    step = float(np.median(gaps))
    repeats = max((np.diff(values, axis=axis) == 0).mean() for axis in range(values.ndim))
    if repeats < LEAST_FLAT or abs(gaps / step - np.round(gaps / step)).max() > 0.05:
        return None
    is_flat = ndimage.maximum_filter(values, 3, mode="nearest") == ndimage.minimum_filter(
        values, 3, mode="nearest"
    )
    reach = ndimage.distance_transform_edt(is_flat)
    width = ndimage.gaussian_filter(ndimage.maximum_filter(reach, 7), 2)
    error = step / np.sqrt(12)
    notes.append(f"Values of {name} are rounded to steps of {step:.3g}; that is allowed for.")
    return MeasurementErrors(
        error * (1 + width.clip(max=25)) ** (values.ndim / 2), error, error, is_bound=True
    )
