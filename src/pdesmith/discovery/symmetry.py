"""Data with a symmetry of its own, which many different equations share."""

from dataclasses import dataclass

import numpy as np
import sympy as sp

from pdesmith.discovery.explorer import Explorer
from pdesmith.discovery.frame import CandidateFit, RegressionFrame
from pdesmith.discovery.terms import Candidate, LibraryTerm

CLOSE = 30.0
"""How many times the best equation's sum of squares a symmetry may leave on clean data."""


@dataclass(frozen=True)
class Symmetry:
    name: str
    advice: str
    law: CandidateFit | None = None
    """The first-order equation that states it."""


def symmetry(explorer: Explorer, field: str, frame: RegressionFrame, best: CandidateFit) -> Symmetry | None:
    samples = explorer.samples
    if samples.steady or not samples.space:
        return None
    if len(explorer.records) == 1 and samples.has_one_shape(field):
        return Symmetry("one mode", "a start that holds several wavelengths, at more than one amplitude")
    units = (False, True) if np.iscomplexobj(samples.values[field]) else (False,)
    u, rate = sp.Symbol(field), explorer.target(field, 1)
    # About the middle of each axis, or t*u_t would be u_t itself when time starts far from zero.
    t, *centred = (sp.Symbol(axis.name) - float(axis.nodes.mean()) for axis in samples.grid.axes)
    slopes = {x: samples.jets.symbol(field, axis) for x, axis in zip(centred, samples.space, strict=True)}
    moving = [LibraryTerm(e, imaginary=unit) for e in (*slopes.values(), u, sp.S.One) for unit in units]
    stretching = [LibraryTerm(t * rate), *[LibraryTerm(x * slope) for x, slope in slopes.items()]]
    drifting = [LibraryTerm(t * slope) for slope in slopes.values()]
    kinds = (
        (
            moving,
            "one travelling wave",
            "a second wave of another height or speed, or a start that changes shape",
        ),
        (
            moving + stretching,
            "a self-similar profile",
            "a start of another shape, such as two unequal humps",
        ),
        (moving + stretching + drifting, "a drifting self-similar profile", "a start of another shape"),
    )
    for terms, name, advice in kinds if best.candidate.target == rate else ():
        own, fit = frame, frame.plain_fit(Candidate(field, rate, tuple(terms)))
        if frame.noise_dof and fit.squares < max(0.01 * frame.target @ frame.target, 3 * frame.noise):
            own = explorer.system(rate).frame(fit.candidate, fit.coefficients)
            fit = own.plain_fit(fit.candidate)
        if fit.squares <= (own.noise or CLOSE * max(best.squares, own.slack)):
            return Symmetry(name, advice, _pruned(own, fit))
    return None


def _pruned(frame: RegressionFrame, fit: CandidateFit) -> CandidateFit:
    best = min([fit, *map(frame.plain_fit, fit.candidate.shortened())], key=lambda f: f.loss)
    return fit if best is fit else _pruned(frame, best)
