"""The built-in search: it changes one thing at a time, and keeps what transfers better."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import sympy as sp
from scipy.linalg import solve_triangular

from pdesmith.discovery.media.contest import Contest
from pdesmith.discovery.media.fitting import Fit, moments_of, products_of, scale_of
from pdesmith.discovery.media.smoothness import first_guess, variances
from pdesmith.discovery.media.structure import MOST_FIELDS, Part, Structure, leading
from pdesmith.weakform import Array

MOST_PARTS = 9


class Search:
    """The moves that bring in terms from a grammar."""

    def __init__(
        self, contest: Contest, varying: Sequence[sp.Expr], fixed: Sequence[sp.Expr], domains: Sequence[str]
    ) -> None:
        """A new field has the first or the second of `domains` as its coordinates, and may move to any."""
        self.contest, self.frame, self.jets, self.domains = contest, contest.frame, contest.jets, domains
        self.varying = [Part((shape,), domains[0]) for shape in varying]
        constants = (
            constant for shape in (*varying, *fixed) for constant in Part((shape,)).over("", self.jets)
        )
        fields = (replace(part, axes=axes) for axes in domains[:2] for part in self.varying)
        self.offers = list(dict.fromkeys([*constants, *fields]))
        self.frame.prepare(block for part in self.offers for block in self.frame.blocks(part))

    def best_from(self, fit: Fit) -> Fit:
        contest = self.contest
        return contest.improved(
            fit, self.extended, contest.simplified, self.respelt, self.joined, self.widened, self.exchanged
        )

    def extended(self, fit: Fit) -> Iterator[Structure]:
        yield from self._promising(fit, 1)
        yield from self.contest.refined(fit)

    def exchanged(self, fit: Fit) -> Iterator[Structure]:
        for part in fit.structure.parts:
            rest = self.contest.fit(fit.structure.changed([part]), fit)
            yield from self._promising(rest, 2, part)

    def widened(self, fit: Fit) -> Iterator[Structure]:
        """With a field of more coordinates."""
        for part in fit.structure.fields:
            for axes in self.domains:
                if set(part.axes) < set(axes):
                    yield fit.structure.swapped(part, part.over(axes, self.jets))

    def respelt(self, fit: Fit) -> Iterator[Structure]:
        """With one coefficient in place of all that multiply the same derivatives, as k*u_xx and dx(k*u_x)
        do; and with every field moved into or out of its flux at once, as a velocity must be."""
        structure = fit.structure
        alike: dict[Part, list[Part]] = {part: [] for part in structure.fields}
        for offer in self.varying:
            own = leading(offer, self.jets)
            if covered := [part for part in structure.parts if leading(part, self.jets) <= own]:
                widest = max(covered, key=lambda part: (len(part.axes), part.rung))
                heir = replace(widest, shapes=offer.shapes, ratios=(1.0,), name="", power=sp.S.One)
                heirs = (heir,) if widest.axes else offer.over("", self.jets)
                yield structure.changed(covered, heirs)
                if widest.axes and own == leading(widest, self.jets) and len(own) == 1 and heir != widest:
                    alike[widest].append(heir)
        for pair in combinations([part for part in alike if alike[part]], 2):
            yield structure.changed(pair, [alike[part][0] for part in pair])
        if len(movable := [part for part in alike if alike[part]]) > 2:
            yield structure.changed(movable, [alike[part][0] for part in movable])

    def joined(self, fit: Fit) -> Iterator[Structure]:
        """With one field for two that are in proportion, as in r*(u - u^2), or two again for such a one."""
        structure = fit.structure
        for first, second in permutations(structure.fields, 2):
            a, b = fit.weights(first), fit.weights(second)
            a, b = a[: len(b)], b[: len(a)]
            is_first = self._rank(first) < self._rank(second)
            if is_first and first.axes == second.axes and _aligned(a[1:], b[1:]) and _aligned(a, b):
                ratios = (*first.ratios, *[float(r * (a @ b) / (a @ a)) for r in second.ratios])
                shapes, rung = first.shapes + second.shapes, max(first.rung, second.rung)
                yield structure.changed(
                    [first, second], [replace(first, shapes=shapes, ratios=ratios, rung=rung)]
                )
        for part in structure.fields:
            if len(part.shapes) > 1:
                yield structure.changed(
                    [part], [Part((shape,), part.axes, part.rung) for shape in part.shapes]
                )

    def _rank(self, part: Part) -> tuple[float, str]:
        return Structure("", sp.Symbol(""), (part,)).cost(self.jets), str(part.shapes)

    def _promising(self, fit: Fit, count: int, lost: Part | None = None) -> Iterator[Structure]:
        """With each of the constants, and of the fields, that gain the most by a quick estimate."""
        structure, strictness = fit.structure, self.contest.strictness(fit)
        held = {
            (shape, part.axes)
            for part in (*structure.parts, *[lost] * bool(lost))
            if part
            for shape in part.shapes
        }
        for wants_field in (False, True):
            if len(structure.parts) >= MOST_PARTS or (wants_field and len(structure.fields) >= MOST_FIELDS):
                continue
            offers = [
                p for p in self.offers if bool(p.axes) == wants_field and (p.shapes[0], p.axes) not in held
            ]
            worth = {
                p: _gain(fit, p) / strictness - structure.changed(structure.parts, [p]).cost(self.jets)
                for p in offers
            }
            moves = []
            for offer in sorted(offers, key=lambda part: -worth[part]):
                if len(moves) == count or worth[offer] < -12:
                    break
                rung = lost.rung if lost and offer.axes == lost.axes else 0
                absorbed = offer.over("", self.jets) if wants_field else ()
                if self.contest.allows(move := structure.changed(absorbed, [replace(offer, rung=rung)])):
                    moves.append(move)
            yield from moves


def _gain(fit: Fit, part: Part) -> float:
    """The fall in deviance from one more part, with a typical smoothness."""
    frame, joint = fit.frame, fit.joint
    overlap, scale = fit.overlap(part), scale_of(frame, part)
    shared = (
        solve_triangular(joint.factor, overlap.T, lower=True, check_finite=False)
        if overlap.size
        else overlap.T
    )
    spreads = np.full(len(overlap), scale)
    if part.axes:
        spreads[1:] = np.sqrt(variances(frame.modes, part.axes, len(overlap), first_guess(scale)))
    gram = (products_of(frame, part, part).sum(0) - shared.T @ shared) * np.outer(spreads, spreads)
    values, vectors = np.linalg.eigh(gram)
    pulls = (spreads * (moments_of(frame, part).sum(0) - overlap @ joint.mean)) @ vectors
    sizes = (np.logspace(-7, 2, 19) if part.axes else np.array([1e4]))[:, None]
    ratios = 1 + sizes * values.clip(0)
    occam = np.log(ratios) if part.axes else 0
    return float(np.sum(pulls**2 * sizes / ratios - occam, 1).max())


def _aligned(a: Array, b: Array) -> bool:
    return bool(abs(a @ b) > 0.7 * np.linalg.norm(a) * np.linalg.norm(b))
