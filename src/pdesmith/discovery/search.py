"""The built-in search: the best subsets of a library that grows around the best equation so far."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pdesmith.discovery.frame import Fit, Frame
from pdesmith.discovery.subsets import best_subsets
from pdesmith.discovery.terms import Candidate, Term, cost
from pdesmith.weakform import Array

MOST_TERMS = 9
KEPT = 24
STEPS = 5
HOPS = 3
FRAME_SCATTER = 30.0
"""How much a loss may differ by chance between two frames, which see different parts of the noise."""
Linearise = Callable[[Candidate, Array], Frame]


@dataclass(frozen=True)
class Standing:
    """Fits in one frame, best first."""

    frame: Frame
    fits: Sequence[Fit]

    @property
    def best(self) -> Fit:
        return self.fits[0]

    def best_of_size(self, size: int) -> Fit | None:
        return next((fit for fit in self.fits if len(fit.candidate.terms) == size), None)


def ranked(frame: Frame, candidates: Iterable[Candidate]) -> Standing:
    """Each form once, at its best inner constants."""
    best: dict[object, Fit] = {}
    for fit in sorted(map(frame.fit, dict.fromkeys(candidates)), key=lambda fit: fit.loss):
        best.setdefault(fit.candidate.form, fit)
    return Standing(frame, list(best.values()))


def climb(linearise: Linearise, frame: Frame, compare: Callable[[Frame], Standing]) -> Standing:
    """The best of the candidates that lead in their own frames.

    A frame favours its anchor: terms that cancel on the true solution do not quite cancel on its
    estimate. So shorter rivals get a frame of their own, and while nothing fits, longer ones do too.
    """
    first = compare(frame)
    if _is_settled(first) and frame.is_explained(first.best):
        return first
    standing = settle(linearise, first, compare)
    tried = {standing.best.candidate.form}
    for _ in range(HOPS):
        is_explained, size = standing.frame.is_explained(standing.best), len(standing.best.candidate.terms)
        if is_explained and not standing.frame.freedom:
            break
        sizes = range(1, size) if is_explained else range(2, 7)
        fits = (source.best_of_size(count) for source in (first, standing) for count in sizes)
        starts = {f.candidate.form: f for f in fits if f and f.candidate.form not in tried}.values()
        tried |= {fit.candidate.form for fit in starts}
        frames = [linearise(fit.candidate, fit.coefficients) for fit in starts]
        frame = min(frames, key=own_loss, default=standing.frame)
        if frame is standing.frame or (is_explained and own_loss(frame) > standing.best.loss + FRAME_SCATTER):
            break
        rival = settle(linearise, compare(frame), compare)
        is_shorter = len(rival.best.candidate.terms) < size
        if own_loss(rival.frame) >= own_loss(standing.frame) + is_shorter * FRAME_SCATTER / 2:
            break
        standing = rival
    return standing


def own_loss(frame: Frame) -> float:
    """In a candidate's own frame, the residual is its distance from the data."""
    return frame.fit(frame.anchor).loss


def settle(linearise: Linearise, standing: Standing, compare: Callable[[Frame], Standing]) -> Standing:
    """Move the frame to the best candidate, until that candidate is still the best in its own frame."""
    visited: list[Standing] = []
    while not _is_settled(standing):
        leader = standing.best
        if len(visited) > STEPS or sum(v.frame.anchor.form == leader.candidate.form for v in visited) > 1:
            return min(visited, key=lambda visit: own_loss(visit.frame))  # the leaders take turns
        standing = compare(linearise(leader.candidate, leader.coefficients))
        visited.append(standing)
    return standing


def _is_settled(standing: Standing) -> bool:
    frame, best = standing.frame, standing.best
    if best.candidate.form != frame.anchor.form:
        return False
    before = dict(zip((term.form for term in frame.anchor.terms), frame.coefficients, strict=True))
    change = best.coefficients - [before[term.form] for term in best.candidate.terms]
    return bool(np.all(np.abs(change) <= np.maximum(best.standard_errors, 0.01 * np.abs(best.coefficients))))


def search(frame: Frame, library: Sequence[Term], required: Sequence[Term], with_anchor: bool) -> Standing:
    """The best equations that `library` holds, with the inner constants of the promising ones fitted."""
    library = list(dict.fromkeys([*required, *frame.anchor.terms * with_anchor, *library]))
    found = _subsets(frame, library, required)
    for _ in range(2):
        promising = _promising(found)
        if not promising:
            break
        tuned = [frame.refined(candidate) for candidate in promising]
        library = list(dict.fromkeys([*library, *[term for candidate in tuned for term in candidate.terms]]))
        found = _subsets(frame, library, required)
        if not any(term.inner for candidate in found[:3] for term in candidate.terms):
            break
    anchors = [frame.anchor] * (with_anchor and {term.form for term in required} <= frame.anchor.form[1])
    of_each_size = {len(candidate.terms): candidate for candidate in reversed(found)}.values()
    standing = ranked(frame, [*found[:KEPT], *of_each_size, *anchors])
    return ranked(frame, [frame.refined(standing.best.candidate), *[fit.candidate for fit in standing.fits]])


def _subsets(frame: Frame, library: Sequence[Term], required: Sequence[Term]) -> list[Candidate]:
    columns, costs = frame.columns(library), np.array([cost(term, frame.jets) for term in library])
    scored = []
    for first_order in (False, True) if frame.first_order_cost < 10 else (False,):
        design, target = (frame.without_truncation(v, first_order) for v in (columns, frame.target))
        subsets = best_subsets(design, target, costs, frame.loss, range(len(required)), MOST_TERMS)
        scored += [(total + first_order * frame.first_order_cost, chosen) for total, chosen in subsets]
    forms: dict[object, Candidate] = {}
    for _, chosen in sorted(scored):
        candidate = Candidate(
            frame.anchor.field, frame.anchor.target, tuple(library[index] for index in chosen)
        )
        if len(candidate.form[1]) == len(chosen):
            forms.setdefault(candidate.form, candidate)
    return list(forms.values())


def _promising(found: Sequence[Candidate], most: int = 8) -> list[Candidate]:
    """The best candidate for each shape of term. An untuned constant hides a good shape among longer
    equations that patch its error, so short equations get their turn as well."""
    chosen: dict[object, Candidate] = {}
    for candidate in found:
        shapes = frozenset(term.expression for term in candidate.terms if term.inner)
        if 0 < len(shapes) <= 2 and len(chosen) < most // 2:
            chosen.setdefault(shapes, candidate)
    for size in range(1, 6):
        shaped = (c for c in found if len(c.terms) == size and any(term.inner for term in c.terms))
        chosen |= {size: candidate for candidate in [next(shaped, None)] if candidate}
    return list(dict.fromkeys(chosen.values()))
