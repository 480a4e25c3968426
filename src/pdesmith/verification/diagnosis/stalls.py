"""Reasons for an error that stops falling although the equation and the conditions are right."""

import numpy as np

from pdesmith.verification.meshes import geometry_of
from pdesmith.verification.study import Study
from pdesmith.verification.verdict import Finding


def fixed_grid() -> Finding:
    return Finding("spurious", "the solver ignores case.n: its grid stays the same as n grows")


def fixed_step(study: Study) -> Finding | None:
    step = study.last.output.step
    if study.times is None or study.step_shrinks:
        return None
    # Even a first-order method cannot err by much more than the share of the span that one step takes.
    if not study.last.error < 5 * step / np.ptp(study.times):
        return None
    return Finding("order", f"the time step stays near {step:.3g} as n grows; make it shrink with the cells")


def growth(study: Study) -> Finding | None:
    errors = [level.error for level in study.levels]
    if errors[-1] < 5 * min(errors) or errors[-1] < errors[-2]:
        return None
    message = (
        f"the error grows with n, from {min(errors):.1e} to {errors[-1]:.1e}; look for an unstable step, an "
        "iteration that is stopped too soon, or a wrong power of the cell size"
    )
    return Finding("order", message)


def worst_place(study: Study) -> Finding:
    error = study.last.worst
    index = np.unravel_index(abs(error.values).argmax(), error.values.shape)
    places, edges = [], []
    for (name, row), i in zip(error.coordinates.items(), index, strict=True):
        places.append(f"{name} = {row[i]:.4g}")
        if name != "t" and min(i, len(row) - 1 - i) < 2:
            edges.append(f"{name}-" if i < 2 else f"{name}+")
    if geometry := geometry_of(study.problem):
        place = np.array([row[i] for row, i in zip(error.coordinates.values(), index, strict=True)])
        reach = 2 * max(row[1] - row[0] for row in study.nodes)
        edges = geometry.sides_near(place[not study.problem.steady :], reach)
    message = f"the error in {error.field} does not fall as n grows; it is largest at {', '.join(places)}"
    if edges:
        return Finding("boundary", f"{message}, beside the side {edges[0]}", side=edges[0])
    return Finding("order", message)
