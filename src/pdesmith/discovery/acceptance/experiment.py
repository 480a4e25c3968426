"""The further record that would tell two equations apart."""

from collections.abc import Iterator, Mapping

import numpy as np
import sympy as sp

from pdesmith.discovery.laws import Law
from pdesmith.discovery.samples import SampledFields
from pdesmith.language import to_function
from pdesmith.language.calculus import Nonlocal

GENERAL = "data with less noise, or a wider range of amplitudes and scales would decide"
TELLING = 3.0
"""Times as much as the equations differ on the data in hand."""
MOST_SAMPLES = 20_000


def separating(law: Law, rival: Law, samples: SampledFields) -> str:
    """Of a few changes to the fields, the one under which the two right sides differ most."""
    sides = sp.Tuple(law.right_side, rival.right_side)
    if law.target != rival.target or sides.has(Nonlocal):
        return GENERAL
    found, grid = samples.jets.found_in(sides), samples.grid
    known = np.ones(grid.shape, bool) if samples.inside is None else samples.inside
    chosen = np.flatnonzero(known)[:: 1 + known.sum() // MOST_SAMPLES]
    places = [np.broadcast_to(mesh, grid.shape).ravel()[chosen] for mesh in grid.mesh.values()]
    jets = [grid.differentiate(samples.smooth[name], s, 4).ravel()[chosen] for name, s in found.values()]
    first, second = (to_function(side, [*grid.names, *found]) for side in sides)

    def gap(factors: Mapping[str, float]) -> float:
        """A factor for a field scales it, and one for a coordinate makes its features so much finer."""
        scaled = [
            values * np.prod([factors.get(key, 1.0) for key in (name, *subscript)])
            for values, (name, subscript) in zip(jets, found.values(), strict=True)
        ]
        one, other = first(*places, *scaled), second(*places, *scaled)
        size = max(np.linalg.norm(one), np.linalg.norm(other))
        return float(np.nan_to_num(np.linalg.norm(one - other) / size)) if size else 0.0

    with np.errstate(all="ignore"):
        share, words = max((gap(factors), words) for words, factors in _changes(samples))
        if share < TELLING * gap({}):
            return GENERAL
    return f"data with {words} would decide: there the first two differ by {100 * share:.2g}%"


def _changes(samples: SampledFields) -> Iterator[tuple[str, dict[str, float]]]:
    for name in samples.values:
        yield f"{name} twice as large", {name: 2}
        yield f"{name} a quarter as large", {name: 0.25}
    if samples.space:
        yield "features half as wide", dict.fromkeys(samples.space, 2)
        yield "features twice as wide", dict.fromkeys(samples.space, 0.5)
