"""Solvers that round each output time to a whole step, yet label the frame with the time asked for.

The shift in time that results vanishes with the step, but erratically, and would defeat extrapolation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from pdesmith.numerics.extrapolation import Limit, extrapolate, rms
from pdesmith.verification.child import Array
from pdesmith.weakform.grid import GridAxis, along


@dataclass(frozen=True)
class Outlook:
    """The limit of one field's error."""

    whole: Limit
    calm: Limit
    """Without a shift in time that rounding could explain."""
    lag: float = 0.0
    """A bound on the shift that was left out, as a part of the span."""


def may_round(times: Array, step: float) -> bool:
    count = (times[1] - times[0]) / step
    return not abs(count - np.round(count)) < 1e-4


def retimed(error: Array, reached: Array, times: Array) -> Array:
    """An error that is known at the times reached, moved to those asked for if they are near."""
    is_near = abs(reached - times).max() < 0.4 * (times[1] - times[0])
    return along(GridAxis("t", reached).interpolation(times, 4), error, 0) if is_near else error


def despite_rounding(
    errors: Sequence[Array], cells: Sequence[float], steps: Sequence[float], times: Array, expected: Array
) -> Outlook:
    """Undoes the usual ways to round, and sets aside what still looks like rounding after that."""
    clock, span = GridAxis("t", times), np.ptp(times)
    versions = [errors]
    if np.isfinite(steps[-3:]).all():
        for stages, whole, is_cumulative in product((1, 2), (np.round, np.floor, np.ceil), (False, True)):
            reached = [_reached(times, stages * step, whole, is_cumulative) for step in steps]
            moved = [along(clock.interpolation(row, 6), expected, 0) - expected for row in reached]
            version = [retimed(e - m, row, times) for e, m, row in zip(errors, moved, reached, strict=True)]
            if rms(version[-1]) < 1.5 * rms(errors[-1]):  # or the solver did not round in this way
                versions.append(version)
    errors = min(versions, key=lambda version: extrapolate(version, cells, steps).doubt)

    rate, space = along(clock.derivative(1, 6), expected, 0) * span, tuple(range(1, expected.ndim))
    norms = (abs(rate) ** 2).sum(space, keepdims=True) + 1e-300
    shifts = [(error * rate.conj()).sum(space, keepdims=True).real / norms * rate for error in errors]
    shift, rest = (
        extrapolate(shifts, cells, steps),
        extrapolate(list(map(np.subtract, errors, shifts)), cells, steps),
    )
    both = Limit(rest.best + shift.best, rest.earlier + shift.earlier)
    jitters = shift.doubt > 2 * rest.doubt and not shift.exceeds(0)
    is_within_steps = shift.size > 2 * rest.size and shift.size < len(times) / 2 * steps[-1] / span * rms(
        rate
    )
    return Outlook(both, rest, shift.bound / rms(rate)) if jitters or is_within_steps else Outlook(both, both)


def _reached(times: Array, step: float, whole: Any, is_cumulative: bool) -> Array:
    """`is_cumulative` is for rounding each interval by itself, so that the shifts add up."""
    if not may_round(times, step) or np.isnan(step):
        return times
    counts = (
        whole(np.round(np.diff(times) / step, 6)).cumsum()
        if is_cumulative
        else whole(np.round((times[1:] - times[0]) / step, 6))
    )
    return np.concatenate([times[:1], times[0] + counts * step])
