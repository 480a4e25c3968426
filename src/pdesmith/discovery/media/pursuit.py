"""The search for one field's equation of one order in time, through as many frames as it needs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations

import sympy as sp

from pdesmith.discovery.hypotheses import Rules
from pdesmith.discovery.media import grammar
from pdesmith.discovery.media.contest import Contest
from pdesmith.discovery.media.fitting import Fit
from pdesmith.discovery.media.frame import Frame
from pdesmith.discovery.media.modes import Modes
from pdesmith.discovery.media.records import Division
from pdesmith.discovery.media.search import Search
from pdesmith.discovery.media.stretch import Stretch
from pdesmith.discovery.media.structure import MEDIUM, Part, Structure
from pdesmith.discovery.terms import Candidate, Term, order_of
from pdesmith.runs import emit

MOST_FRAMES = 6


class Pursuit:
    """`best` is the best fit of any origin so far, and `contest` holds all that it was compared with."""

    def __init__(self, division: Division, modes: Modes, field: str, target: sp.Symbol, rules: Rules) -> None:
        samples = division.records[0]
        self.division, self.modes, self.target, self.jets = division, modes, target, samples.jets
        self.orders = dict.fromkeys(samples.space, grammar.HIGHEST_ORDER) | {
            "t": order_of(target, "t", self.jets)
        }
        self.stretches = [Stretch(piece, modes, self.orders) for piece in division.open]
        self.objection = _objections(rules, field, target)
        self._grammar = *grammar.shapes(samples, field, target), _domains(division)
        self._proposals: list[Structure] = []
        self._is_explored = False
        required = tuple(Part((MEDIUM * term.filled(),)) for term in rules.required[field])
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
            if _is_settled(anchor, self.best):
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

    def proposed(self, pruned: bool = True) -> list[Fit]:
        """Each proposal with as many modes as it needs, and without what does not earn its place."""
        contest = self.contest
        moves = [contest.refined, contest.simplified] if pruned else [contest.refined]
        return [contest.improved(contest.fit(proposal), *moves) for proposal in self._proposals]

    def alone(self, fit: Fit, frames: int = MOST_FRAMES) -> tuple[Contest, Fit]:
        """In a frame of its own."""
        for _ in range(frames):
            anchor, contest = fit, self._contest(fit)
            fit = contest.improved(contest.fit(anchor.structure), contest.refined)
            if _is_settled(anchor, fit):
                break
        return contest, fit

    def _contest(self, anchor: Fit | None) -> Contest:
        frame = Frame(self.stretches, self.target, anchor.summands() if anchor else [])
        return Contest(frame, lambda structure: not self.objection(structure.products(self.jets)))

    def _searched(self, start: Structure) -> Fit:
        best = Search(self.contest, *self._grammar).best_from(self.contest.fit(start))
        emit("progress", f"Estimating fields: {best.structure}")
        return best


def _is_settled(anchor: Fit, fit: Fit) -> bool:
    """The same terms, and estimates that have stopped moving."""
    before, after = ({replace(part, rung=0) for part in f.structure.parts} for f in (anchor, fit))
    return before == after and fit.frame.anchor_misfit < 1.05 * fit.joint.cost + 10


def _objections(rules: Rules, field: str, target: sp.Symbol) -> Callable[[frozenset[sp.Expr]], str | None]:
    return cache(lambda products: rules.objection(Candidate(field, target, tuple(map(Term, products)))))


def _domains(division: Division) -> list[str]:
    """The coordinates that a field may have. A field of them all would fit any one excitation."""
    space = division.records[0].space
    parts = ["".join(axes) for count in range(len(space), 0, -1) for axes in combinations(space, count)]
    both = [f"t{space[0]}"] * (len(space) == 1 and not division.has_one_excitation)
    return [parts[0], "t", *parts[1:], *both]
