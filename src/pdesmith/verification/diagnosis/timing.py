"""A wrong start, and the right solution at the wrong times."""

import numpy as np

from pdesmith.numerics.extrapolation import rms
from pdesmith.verification.child import Array
from pdesmith.verification.study import Study
from pdesmith.verification.verdict import Finding
from pdesmith.weakform.grid import GridAxis, along

PUNCTUAL = 0.005
"""How far a frame may be from its time in the limit, as a part of the span."""


def wrong_start(study: Study) -> list[Finding]:
    if study.times is None:
        return []
    findings = []
    for field, limit in study.limits().items():
        start = limit.map(lambda error: _inner(error[0]))
        if start.exceeds(max(1e-4, 0.05 * limit.size)):
            expected = _inner(study.expected[field][0])
            how = _how_it_differs(expected + study.scales[field] * start.best, expected, start.size)
            findings.append(Finding("initial", f'{field} does not start from case.initial["{field}"]: {how}'))
    return findings


def lost_start(study: Study) -> list[Finding]:
    """For a solver that satisfies the equation and the conditions: only the start is left to be wrong."""
    field = study.last.worst.field
    limit, order = study.limits()[field], study.problem.time_order(field)
    if not order or not limit.exceeds(1e-3) or rms(limit.best[1]) < 0.35 / order * limit.size:
        return []
    if order == 1:
        message = f"the first frame of {field} is right, but the steps begin from another state"
        return [Finding("initial", message)]
    message = f'{field}_t does not start from case.initial["{field}_t"]: check the first step'
    return [Finding("initial", message, f"{field}_t")]


def wrong_labels(study: Study) -> list[Finding]:
    """Times rounded to whole steps are no fault: they draw nearer to those asked for as n grows."""
    lateness, returned = [level.lateness for level in study.levels], study.last.output.times
    if study.times is None or returned is None:
        return []
    is_rounding = lateness[-1] < 1 / study.steps_per_frame and study.step_shrinks  # a step for each frame
    if is_rounding or lateness[-1] <= max(0.6 * max(lateness[-3:]), PUNCTUAL):
        return []
    return [_wrong_times(study.last.worst.field, study.times, returned, "is returned for")]


def wrong_clock(study: Study) -> list[Finding]:
    """Looks for the time at which each frame would be right."""
    field = study.last.worst.field
    limit = study.limits()[field]
    if study.times is None or not limit.exceeds(1e-3):
        return []
    span, found = np.ptp(study.times), study.solutions().best[field]
    first, last = (-0.25, 2.25) if study.trial.has_source else (0.0, 1.0)
    coarse = study.times[0] + span * np.linspace(first, last, 41)
    dense = study.times[0] + span * np.linspace(first, last, 2001)
    picks = np.random.default_rng(0).integers(found[0].size, size=200)
    history = study.truth(field, coarse, study.nodes).reshape(len(coarse), -1)[:, picks]
    history = along(GridAxis("t", coarse).interpolation(dense, 6), history, 0)
    gaps = np.array([(abs(history - frame.flat[picks]) ** 2).mean(axis=1) for frame in found])
    if np.sqrt(gaps.min(axis=1).mean()) > 0.1 * limit.size * study.scales[field]:
        return []
    reached = dense[gaps.argmin(axis=1)]
    if abs(reached - study.times).max() <= PUNCTUAL * span:
        return []
    if abs(reached[0] - study.times[0]) > PUNCTUAL * span:
        start = f"the frame for t = {study.times[0]:.4g} holds the state at t = {reached[0]:.4g}"
        return [Finding("initial", f"the start time is wrong: {start}")]
    return [_wrong_times(field, study.times, reached, "holds the state at")]


def wrong_frame(study: Study) -> list[Finding]:
    field = study.last.worst.field
    limit = study.limits()[field]
    sizes = np.array([rms(frame) for frame in np.atleast_1d(limit.best)])
    if study.times is None or not limit.exceeds(1e-3) or np.sort(sizes)[-2] > 0.02 * sizes[1:].max():
        return []
    message = (
        f"the frame for t = {study.times[sizes.argmax()]:.4g} is wrong, although all the others are right"
    )
    return [Finding("equation", message, term=f"{field}_t")]


def onset(study: Study, field: str) -> str:
    """For a solver that is right at first and wrong later: when that begins, and what else happens then."""
    if study.times is None:
        return ""
    sizes = np.array([rms(frame) for frame in study.limits()[field].best])
    last = int(np.argmax(sizes > 0.02 * sizes.max())) - 1
    if last < len(sizes) // 4 or sizes[last // 2 + 1] > 0.003 * sizes.max():
        return ""
    around = study.times[[max(last - 1, 0), last + 1]].reshape(-1, *[1] * len(study.nodes))
    turning = [
        name[1]
        for name, function in study.trial.inputs.functions.items()
        if name[0] == "definitions"
        and (np.prod(np.real(function(around, *np.ix_(*study.nodes))), axis=0) < 0).any()
    ]
    when = (
        f"; it is right until t = {study.times[last]:.3g}, and wrong from t = {study.times[last + 1]:.3g} on"
    )
    return when + (f", about when {' and '.join(turning)} changes sign" if turning else "")


def _wrong_times(field: str, asked: Array, reached: Array, verb: str) -> Finding:
    gaps = abs(reached - asked)
    worst = np.flatnonzero(gaps >= 0.8 * gaps.max())[-1]
    what = "the end time is wrong" if worst == len(asked) - 1 else "the output times are wrong"
    message = f"{what}: the frame for t = {asked[worst]:.4g} {verb} t = {reached[worst]:.4g}"
    return Finding("equation", message, term=f"{field}_t")


def _inner(values: Array) -> Array:
    """Without the edges, where boundary values may have replaced the initial ones."""
    return values[tuple(slice(size // 10, size - size // 10) for size in values.shape)]


def _how_it_differs(found: Array, expected: Array, size: float) -> str:
    factor, gap = np.vdot(expected, found) / np.vdot(expected, expected), rms(found - expected)
    if rms(found - factor * expected) < 0.1 * gap:
        return f"it is {np.real_if_close(factor):.4g} times that"
    for axis in range(found.ndim):
        if rms(found - np.flip(expected, axis)) < 0.1 * gap:
            return "it is the mirror image of that"
    return f"it differs by {size:.2%} of the field's variation"
