"""Inputs that keep their value from one sample to the next, as a controller's do."""

from collections.abc import Sequence

import numpy as np

from pdesmith.weakform import Array


def as_integrated(name: str, values: Array, fields: Sequence[Array], notes: list[str]) -> Array:
    """The mean of both sides at each step. Taken as smooth, a held input is half a sample early."""
    steps = np.diff(values)
    at = 1 + np.flatnonzero(steps)
    if (
        not np.isfinite(steps).all()
        or not len(at)
        or np.diff(at, prepend=-1, append=len(values) + 2).min() < 4
    ):
        return values
    if not any(_bends_only_at(field, at, steps[at - 1]) for field in fields):
        return values
    notes.append(f"The input {name} is held from each sample to the next; that is allowed for.")
    return np.append(values[0], values[1:] - steps / 2)


def _bends_only_at(field: Array, at: Array, steps: Array) -> bool:
    """Had the input switched between two samples, the field would bend at the earlier one too."""
    bends = np.pad(np.diff(field, 2), 1)
    before, early, on_time = (bends[at - back] @ steps for back in (2, 1, 0))
    scatter = np.median(abs(np.diff(bends))) * np.linalg.norm(steps)
    return bool(max(abs(early - before), scatter) < 0.05 * abs(on_time - before))
