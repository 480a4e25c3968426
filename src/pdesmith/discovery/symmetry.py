"""Data with a symmetry of its own, which many different equations share."""

from dataclasses import dataclass

import numpy as np
import sympy as sp

from pdesmith.discovery.explorer import Explorer
from pdesmith.discovery.frame import Fit, Frame
from pdesmith.discovery.samples import Samples
from pdesmith.discovery.terms import Candidate, Term

ONE_SHAPE = 1e-4
CLOSE = 30.0
"""How many times the best equation's sum of squares a symmetry may leave on clean data."""


@dataclass(frozen=True)
class Symmetry:
    name: str
    advice: str
    law: Fit | None = None
    """The first-order equation that states it."""


def symmetry(explorer: Explorer, field: str, frame: Frame, best: Fit) -> Symmetry | None:
    samples = explorer.samples
    if samples.steady or not samples.space:
        return None
    if _has_one_shape(samples, field):
        return Symmetry("one mode", "a start that holds several wavelengths, at more than one amplitude")
    units = (False, True) if np.iscomplexobj(samples.values[field]) else (False,)
    u, t, rate = sp.Symbol(field), sp.Symbol("t"), explorer.target(field, 1)
    slopes = {sp.Symbol(axis): samples.jets.symbol(field, axis) for axis in samples.space}
    moving = [Term(e, imaginary=unit) for e in (*slopes.values(), u, sp.S.One) for unit in units]
    stretching = [Term(t * rate), *[Term(x * slope) for x, slope in slopes.items()]]
    drifting = [Term(t * slope) for slope in slopes.values()]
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
    system = explorer.system(rate)
    start = frame if best.candidate.target == rate else system.frame(Candidate(field, rate), np.zeros(0))
    for terms, name, advice in kinds:
        fit = start.fit(Candidate(field, rate, tuple(terms)))
        if fit.squares > max(0.01 * start.target @ start.target, 3 * start.noise):
            continue
        own = system.frame(fit.candidate, fit.coefficients)
        fit = own.fit(fit.candidate)
        if fit.squares <= (own.noise if own.freedom else CLOSE * max(best.squares, own.slack)):
            return Symmetry(name, advice, _pruned(own, fit))
    return None


def _pruned(frame: Frame, fit: Fit) -> Fit:
    terms = fit.candidate.terms
    shorter = [frame.fit(fit.candidate.with_terms(t for t in terms if t != term)) for term in terms]
    best = min([fit, *shorter], key=lambda f: f.loss)
    return fit if best is fit else _pruned(frame, best)


def _has_one_shape(samples: Samples, field: str) -> bool:
    """Whether every frame is a multiple of one profile, apart from its mean."""
    frames = samples.values[field].reshape(samples.grid.shape[0], -1)
    frames = frames[:: -(-len(frames) // 200)]
    frames = frames - frames.mean(1, keepdims=True)
    second, first = np.sqrt(np.abs(np.linalg.eigvalsh(frames @ frames.conj().T)[-2:]))
    levels = [level for part, level in zip(samples.parts, samples.levels, strict=True) if part[0] == field]
    noise = 1.03 * np.linalg.norm(levels) * np.sqrt(frames.shape).sum() * samples.noisy
    return bool(second <= max(noise, ONE_SHAPE * first, 1e-12 * np.abs(samples.values[field]).max()))
