"""The search for one field's equation of one order in time, through as many frames as it needs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import sympy as sp

from pdesmith.discovery.coefficient_fields.contest import Contest
from pdesmith.discovery.coefficient_fields.fitting import StructureFit
from pdesmith.discovery.coefficient_fields.frame import StructureFrame
from pdesmith.discovery.coefficient_fields.grammar import HIGHEST_ORDER, StructureGrammar
from pdesmith.discovery.coefficient_fields.modes import CoefficientModes
from pdesmith.discovery.coefficient_fields.records import Division
from pdesmith.discovery.coefficient_fields.search import StructureSearch
from pdesmith.discovery.coefficient_fields.stretch import Stretch
from pdesmith.discovery.coefficient_fields.structure import COEFFICIENT, Part, Structure
from pdesmith.discovery.hypotheses import TermRules
from pdesmith.discovery.terms import Candidate, LibraryTerm, order_of
from pdesmith.runs import emit

MOST_FRAMES = 6


class Pursuit:
    """`best` is the best fit of any origin so far, and `contest` holds all that it was compared with."""

    def __init__(
        self, division: Division, modes: CoefficientModes, field: str, target: sp.Symbol, rules: TermRules
    ) -> None:
        samples = division.records[0]
        self.division, self.modes, self.target, self.jets = division, modes, target, samples.jets
        self.orders = dict.fromkeys(samples.space, HIGHEST_ORDER) | {"t": order_of(target, "t", self.jets)}
        self.stretches = [Stretch(piece, modes, self.orders) for piece in division.open]
        self.objection = _objections(rules, field, target)
        self._grammar = StructureGrammar(division.open[0].samples, field, target, division.has_one_excitation)
        self._proposals: list[Structure] = []
        self._is_explored = False
        required = tuple(
            Part((COEFFICIENT * term.expression,), inner=term.inner) for term in rules.required[field]
        )
        self.contest = self._contest(None)
        self.best = self._searched(Structure(field, target, required))

    def explore(self) -> None:
        """Linearise about the best fit and search on from it, until that changes nothing."""
        for _ in range(0 if self._is_explored else MOST_FRAMES):
            anchor = self.best
            if not anchor.structure.parts:
                break
            self.contest = self._contest(anchor)
            self.best = self._searched(anchor.structure)
            if _is_settled(anchor, self.best) or _is_stuck(anchor, self.best):
                break
        self._is_explored = True

    def consider(self, proposals: Sequence[Structure]) -> None:
        """The search goes on from a proposal that beats it."""
        self._proposals += proposals
        for _ in range(2):
            self.explore()
            leader = min(
                self.proposed(), key=lambda fit: self.contest.lead(self.best, fit), default=self.best
            )
            if self.contest.lead(leader, self.best) <= 0:
                break
            self.best, self._is_explored = leader, False
        self.explore()

    def fitted(self, proposal: Structure) -> StructureFit:
        """With as many modes as it needs."""
        return self.contest.improved(self.contest.fit(proposal), self.contest.refined)

    def proposed(self) -> list[StructureFit]:
        """Each proposal, without what does not earn its place."""
        contest = self.contest
        return [
            contest.improved(self.fitted(p), contest.refined, contest.simplified) for p in self._proposals
        ]

    def alone(self, fit: StructureFit, frames: int = MOST_FRAMES) -> tuple[Contest, StructureFit]:
        """In a frame of its own."""
        for _ in range(frames):
            anchor, contest = fit, self._contest(fit)
            fit = contest.improved(contest.fit(anchor.structure), contest.refined)
            if _is_settled(anchor, fit):
                break
        return contest, fit

    def _contest(self, anchor: StructureFit | None) -> Contest:
        frame = StructureFrame(self.stretches, self.target, anchor.summands() if anchor else [])
        return Contest(frame, lambda structure: not self.objection(structure.products(self.jets)))

    def _searched(self, start: Structure) -> StructureFit:
        best = StructureSearch(self.contest, self._grammar).best_from(self.contest.fit(start))
        emit("progress", f"Estimating fields: {best.structure}")
        return best


def _is_settled(anchor: StructureFit, fit: StructureFit) -> bool:
    """The same terms, and estimates that have stopped moving."""
    before, after = ({replace(part, rung=0) for part in f.structure.parts} for f in (anchor, fit))
    return before == after and fit.frame.anchor_misfit < 1.05 * fit.cost + 10


def _is_stuck(anchor: StructureFit, fit: StructureFit) -> bool:
    """The data is not explained, and a whole search has done little about that."""
    return not fit.is_explained and fit.excess > 0.7 * fit.frame.excess(fit.frame.anchor_misfit)


def _objections(
    rules: TermRules, field: str, target: sp.Symbol
) -> Callable[[frozenset[sp.Expr]], str | None]:
    return cache(
        lambda products: rules.objection(Candidate(field, target, tuple(map(LibraryTerm, products))))
    )
