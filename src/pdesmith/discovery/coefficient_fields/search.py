"""The built-in search: it changes one thing at a time, and keeps what transfers better."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, permutations, product

import numpy as np
import sympy as sp
from scipy.linalg import solve_triangular

from pdesmith.discovery.coefficient_fields.contest import Contest
from pdesmith.discovery.coefficient_fields.fitting import StructureFit, moments_of, products_of, scale_of
from pdesmith.discovery.coefficient_fields.grammar import StructureGrammar
from pdesmith.discovery.coefficient_fields.smoothness import first_guess, variances
from pdesmith.discovery.coefficient_fields.structure import COEFFICIENT, MOST_FIELDS, Part, Structure, leading
from pdesmith.weakform import Array

MOST_PARTS = 9
NEAR_MISS = 12.0
"""A term is fitted in full if a quick estimate leaves it no more than this short of its cost."""


class StructureSearch:
    """The moves that bring in terms from a grammar."""

    def __init__(self, contest: Contest, grammar: StructureGrammar) -> None:
        self.contest, self.grammar, self.frame, self.jets = contest, grammar, contest.frame, contest.jets
        self.frame.prepare(block for part in grammar.offers for block in self.frame.blocks(part))

    def best_from(self, fit: StructureFit) -> StructureFit:
        contest = self.contest
        moves = self.condensed, self.extended, contest.simplified, self.respelt, self.unmixed, self.joined
        return contest.improved(fit, *moves, self.widened, self.exchanged, self.reshaped)

    def condensed(self, fit: StructureFit) -> Iterator[Structure]:
        """With one function in place of what may be the first terms of its series, or one field for them."""
        structure, u = fit.structure, sp.Symbol(fit.structure.field)
        series = [
            p for p in structure.parts if not p.inner and sp.Add(*p.shapes).free_symbols == {COEFFICIENT, u}
        ]
        if sum(len(part.shapes) for part in series) > 1:
            yield from (structure.changed(series, [function]) for function in self.grammar.functions)
            for part, power in product([part for part in series if part.axes][:1], (2, 3)):
                pair = [Part((COEFFICIENT * u,)), Part((COEFFICIENT * u**power,))]
                even = self.contest.fit(structure.changed(series, pair))
                ratios = {each.shapes[0]: float(even.weights(each)[0]) or 1.0 for each in pair}
                yield structure.changed(series, [self._shared(Part((), part.axes, part.rung), ratios)])

    def extended(self, fit: StructureFit) -> Iterator[Structure]:
        yield from self._promising(fit, 1)
        yield from self.contest.refined(fit)

    def exchanged(self, fit: StructureFit) -> Iterator[Structure]:
        for part in fit.structure.parts:
            rest = self.contest.fit(fit.structure.changed([part]), fit)
            yield from self._promising(rest, 2, part)

    def reshaped(self, fit: StructureFit) -> Iterator[Structure]:
        """With another function of the field among those that share a coefficient, or with one more that
        has had a constant of its own."""
        structure, u = fit.structure, sp.Symbol(fit.structure.field)
        functions = [
            p.shapes[0] for p in self.grammar.varying if p.shapes[0].free_symbols <= {COEFFICIENT, u}
        ]
        for part in (part for part in structure.fields if set(part.shapes) <= set(functions)):
            ratios, mean = dict(zip(part.shapes, part.ratios, strict=True)), fit.weights(part)[0]
            for old, new in product(part.shapes, functions) if len(ratios) > 1 else ():
                if new not in ratios:
                    changed = {new if shape == old else shape: ratio for shape, ratio in ratios.items()}
                    yield structure.swapped(part, [self._shared(part, changed)])
            for other in structure.parts:
                if mean and not other.axes and other.shapes[0] in set(functions) - set(ratios):
                    more = ratios | {other.shapes[0]: float(fit.weights(other)[0] / mean)}
                    yield structure.changed([part, other], [self._shared(part, more)])

    def _shared(self, part: Part, ratios: dict[sp.Expr, float]) -> Part:
        """The plainest shape comes first, and has the field as its coefficient."""
        shapes = tuple(sorted(ratios, key=lambda shape: self._rank(Part((shape,)))))
        return replace(part, shapes=shapes, ratios=tuple(ratios[s] / ratios[shapes[0]] for s in shapes))

    def widened(self, fit: StructureFit) -> Iterator[Structure]:
        """With a field of more coordinates. Only one may have them all: two would fit any two data sets."""
        everything = "".join(self.jets.coordinates)
        is_taken = any(part.axes == everything for part in fit.structure.parts)
        for part in fit.structure.fields:
            for axes in self.grammar.domains:
                if set(part.axes) < set(axes) and not (is_taken and axes == everything):
                    yield fit.structure.swapped(part, part.over(axes, self.jets))

    def respelt(self, fit: StructureFit) -> Iterator[Structure]:
        """With one coefficient in place of all that multiply the same derivatives, as k*u_xx and dx(k*u_x)
        do; and with every field moved into or out of its flux at once, as a velocity must be."""
        structure = fit.structure
        alike: dict[Part, list[Part]] = {part: [] for part in structure.fields}
        for offer in self.grammar.varying:
            own = leading(offer, self.jets)
            if covered := [part for part in structure.parts if leading(part, self.jets) <= own]:
                widest = max(covered, key=lambda part: (len(part.axes), part.rung))
                heirs = replace(offer, rung=widest.rung).over(widest.axes, self.jets)
                heirs = tuple(replace(heir, smoothness=widest.smoothness) for heir in heirs)
                yield structure.changed(covered, heirs)
                if (
                    widest.axes
                    and own == leading(widest, self.jets)
                    and len(own) == 1
                    and widest not in heirs
                ):
                    alike[widest] += heirs
        for pair in combinations([part for part in alike if alike[part]], 2):
            yield structure.changed(pair, [alike[part][0] for part in pair])
        if len(movable := [part for part in alike if alike[part]]) > 2:
            yield structure.changed(movable, [alike[part][0] for part in movable])

    def joined(self, fit: StructureFit) -> Iterator[Structure]:
        """With one field for two that are in proportion, as in r*(u - u^2), or two again for such a one."""
        structure = fit.structure
        for first, second in permutations(structure.fields, 2):
            a, b = fit.weights(first), fit.weights(second)
            a, b = a[: len(b)], b[: len(a)]
            is_first = self._rank(first) < self._rank(second)
            is_plain = first.axes == second.axes and not first.inner and not second.inner
            if is_first and is_plain and _aligned(a[1:], b[1:]) and _aligned(a, b):
                ratios = dict(zip(first.shapes, first.ratios, strict=True))
                ratios |= {
                    s: float(r * (a @ b) / (a @ a)) for s, r in zip(second.shapes, second.ratios, strict=True)
                }
                shared = self._shared(replace(first, rung=max(first.rung, second.rung)), ratios)
                yield structure.changed([first, second], [shared])
        for part in structure.fields:
            if len(part.shapes) > 1 and len(part.axes) < len(self.jets.coordinates):
                yield structure.changed(
                    [part], [replace(part.only(s), axes=part.axes, rung=part.rung) for s in part.shapes]
                )

    def unmixed(self, fit: StructureFit) -> Iterator[Structure]:
        """With a coefficient for each axis, where one for all of them stands beside one for a single axis."""
        for whole, single in permutations(fit.structure.parts, 2):
            if (rest := leading(whole, self.jets) - leading(single, self.jets)) < leading(whole, self.jets):
                for offer in (offer for offer in self.grammar.varying if leading(offer, self.jets) == rest):
                    heirs = replace(offer, rung=whole.rung).over(whole.axes, self.jets)
                    axes, rung = max(whole.axes, single.axes, key=len), max(whole.rung, single.rung)
                    own = replace(single, rung=rung).over(axes, self.jets)
                    yield fit.structure.changed([whole, single], [*heirs, *own])

    def _rank(self, part: Part) -> tuple[float, str]:
        return part.cost(self.jets), str(part.shapes)

    def _promising(self, fit: StructureFit, count: int, lost: Part | None = None) -> Iterator[Structure]:
        """With each of the constants, and of the fields, that gain the most by a quick estimate."""
        structure, strictness = fit.structure, self.contest.strictness(fit)
        held = {(s, part.axes) for part in (*structure.parts, *([lost] if lost else [])) for s in part.shapes}
        for wants_field in (False, True):
            if len(structure.parts) >= MOST_PARTS or (wants_field and len(structure.fields) >= MOST_FIELDS):
                continue
            offers = [
                p
                for p in self.grammar.offers
                if bool(p.axes) == wants_field and (p.shapes[0], p.axes) not in held
            ]
            worth = {p: _gain(fit, p) / strictness - p.cost(self.jets) for p in offers}
            moves: list[Structure] = []
            for offer in sorted(offers, key=lambda part: -worth[part]):
                if len(moves) == count or worth[offer] < -NEAR_MISS:
                    break
                rung = lost.rung if lost and offer.axes == lost.axes else 0
                absorbed = offer.over("", self.jets) if wants_field else ()
                if self.contest.allows(move := structure.changed(absorbed, [replace(offer, rung=rung)])):
                    moves.append(move)
            yield from moves


def _gain(fit: StructureFit, part: Part) -> float:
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
