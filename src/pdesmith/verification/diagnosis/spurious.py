"""Programs that compute nothing, and right answers stored in the wrong way."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from pdesmith.numerics.extrapolation import rms
from pdesmith.verification.child import Array
from pdesmith.verification.study import Study
from pdesmith.verification.verdict import Finding


def of_output(study: Study) -> list[Finding]:
    """Faults that a single run proves."""
    output, problem = study.last.output, study.problem
    if study.last.error < 0.05:
        return []
    for field, values in output.fields.items():
        if field in problem.constraints:
            continue
        # A program that does nothing else may still write boundary values.
        inner = values[tuple(slice(None) if c == "t" else slice(1, -1) for c in problem.coordinates)]
        later = inner if problem.steady else inner[1:]
        least = 1e-6 * study.scales[field]
        if later.std() < least < study.expected[field].std() * 1e-3:
            return [
                Finding("spurious", f"{field} is the constant {later.flat[0]:.6g}, whatever the inputs are")
            ]
        if (
            not problem.steady
            and rms(later - inner[0]) < least < study.expected[field].std(axis=0).max() * 1e-3
        ):
            is_start = (
                rms(values[0] - study.truth(field, output.times, output.nodes)[0])
                < 0.05 * study.scales[field]
            )
            why = (
                "the initial state is returned at every time" if is_start else "every frame is the same array"
            )
            message = f"{field} never changes: {why}"
            return [Finding("spurious", message)]
    return []


def rearranged(study: Study) -> list[Finding]:
    output, field = study.last.output, study.last.worst.field
    if study.last.error < 0.2 or not study.problem.is_box:
        return []
    truth = study.truth(field, output.times, output.nodes)
    for message, values in _rearrangements(study, field):
        if values.shape == truth.shape and rms(values - truth) < 0.2 * study.last.error * study.scales[field]:
            return [Finding("spurious", message)]
    return []


def _rearrangements(study: Study, field: str) -> Iterator[tuple[str, Array]]:
    fields, names = study.last.output.fields, study.problem.coordinates
    first = not study.problem.steady
    for order in list(permutations(range(first, len(names))))[1:]:
        stored = ", ".join(names[i] for i in (*range(first), *np.argsort(order) + first))
        message = (
            f"the output is transposed: {field} is right but stored as ({stored}), not ({', '.join(names)})"
        )
        yield message, fields[field].transpose(*range(first), *order)
    for position, name in enumerate(names):
        yield f"{field} is right but stored in reverse order along {name}", np.flip(fields[field], position)
    for other in fields.keys() - {field}:
        yield f"the fields are mixed up: {field} is returned under the name {other}", fields[other]
    yield f"{field} is right but has the wrong sign", -fields[field]
