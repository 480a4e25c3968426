"""Grows a library of terms around the best equation so far, and searches it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import sympy as sp

from pdesmith.discovery.frame import RegressionFrame
from pdesmith.discovery.grammar import Grammar
from pdesmith.discovery.hill_climbing import HillClimb
from pdesmith.discovery.hypotheses import TermRules
from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.search import Standing, search
from pdesmith.discovery.systems import RegressionSystem, system_of
from pdesmith.discovery.terms import Candidate, LibraryTerm, order_of, products
from pdesmith.runs import emit

CORE, FACTORS, FUNCTIONS, WAVES, BOLD = range(5)
"""How far the library has grown. Each depth includes those before it."""
GROWTHS = 3


@dataclass(frozen=True)
class Exploration:
    standing: Standing
    library: list[LibraryTerm]
    depth: int

    @property
    def is_explained(self) -> bool:
        return self.standing.is_explained


class Explorer:
    """The built-in Synthesizer proposes from it, and the Arbiter draws from it the rivals of any proposal."""

    def __init__(self, records: Sequence[SampledFields], rules: TermRules, differences: bool) -> None:
        self.records, self.rules, self.differences = records, rules, differences
        self.samples = max(records, key=lambda samples: samples.values[samples.fields[0]].std())
        """The data set that sets the scales of the grammar."""
        self._systems: dict[object, RegressionSystem] = {}
        self._hill_climbs: dict[sp.Symbol, HillClimb] = {}
        self._explored: dict[sp.Symbol, Exploration] = {}

    def target(self, field: str, order: int) -> sp.Symbol:
        """The field's derivative of that order in time. Steady data has only the second one in space."""
        subscript = 2 * self.samples.space[0] if self.samples.steady else order * "t"
        return self.rules.targets.get(field, self.samples.jets.symbol(field, subscript))

    def system(self, target: sp.Symbol) -> RegressionSystem:
        key = order_of(target, "t", self.samples.jets) if self.samples.space else target
        if key not in self._systems:
            self._systems[key] = system_of(self.records, target, self.differences)
        return self._systems[key]

    def hill_climb(self, field: str, target: sp.Symbol) -> HillClimb:
        if target not in self._hill_climbs:
            self._hill_climbs[target] = HillClimb(self.system(target), Candidate(field, target))
        return self._hill_climbs[target]

    def explore(self, field: str, target: sp.Symbol, depth: int) -> Exploration:
        """To at least `depth`, and to the bottom if the best equation looks like a patchwork."""
        if target not in self._explored:
            self._explored[target] = self._grown(self.hill_climb(field, target).neutral, [], CORE)
        found = self._explored[target]
        for _ in range(GROWTHS if depth > found.depth else 0):
            leaders = [fit.candidate for fit in found.standing.fits[:2]]
            seeds = list(dict.fromkeys(term for candidate in leaders for term in candidate.terms))
            found = self._grown(found.standing.frame, seeds, self._depth(found, depth))
            is_stuck = not found.is_explained or found.standing.best.candidate.form == leaders[0].form
            if is_stuck and self._depth(found, depth) == found.depth:
                break
        self._explored[target] = found
        return found

    def library(self, candidate: Candidate) -> list[LibraryTerm]:
        return self.explore(candidate.field, candidate.target, CORE).library

    def polynomials(self, field: str, target: sp.Symbol) -> Standing:
        """The best equations of the plainest terms, in the frame that favours none."""
        neutral = self.hill_climb(field, target).neutral
        return self.search(neutral, self._library(neutral.anchor, [], CORE))

    def widest(self, candidate: Candidate) -> list[LibraryTerm]:
        """The library at full depth, grown around this equation."""
        return self._library(candidate, list(candidate.terms), BOLD)

    def search(
        self, frame: RegressionFrame, library: list[LibraryTerm], seeds: Sequence[LibraryTerm] = ()
    ) -> Standing:
        """Among `library`, the seeds and the anchor's own terms."""
        return search(frame, library, self._required(frame), [*frame.anchor.terms, *seeds])

    def search_without(
        self, frame: RegressionFrame, library: list[LibraryTerm], term: LibraryTerm
    ) -> Standing:
        others = [other for other in library if other.form != term.form and not other.inner]
        return search(frame, others, self._required(frame), [])

    def _required(self, frame: RegressionFrame) -> list[LibraryTerm]:
        return self._usable(frame.anchor, self.rules.required[frame.anchor.field])

    def _depth(self, found: Exploration, wanted: int) -> int:
        return BOLD if found.standing.is_patchwork and found.is_explained else max(wanted, found.depth)

    def _library(self, anchor: Candidate, seeds: list[LibraryTerm], depth: int) -> list[LibraryTerm]:
        grammar = Grammar(self.samples, anchor.field, anchor.target)
        library = grammar.core()
        if depth >= FACTORS:
            library += grammar.mixed() + grammar.fractional() + grammar.modulated(seeds, waves=depth >= WAVES)
        if depth >= FUNCTIONS:
            library += grammar.functions()
        if depth >= BOLD:
            library += grammar.bolder(seeds)
        return self._usable(anchor, library)

    def _grown(self, frame: RegressionFrame, seeds: list[LibraryTerm], depth: int) -> Exploration:
        anchor = frame.anchor
        library = self._library(anchor, seeds, depth)
        emit("progress", f"Searching {len(library)} terms for {anchor.target}")
        standing = self.hill_climb(anchor.field, anchor.target).climb(
            frame, partial(self.search, library=library, seeds=seeds)
        )
        return Exploration(standing, library, depth)

    def _usable(self, anchor: Candidate, terms: list[LibraryTerm]) -> list[LibraryTerm]:
        jets, target = self.samples.jets, anchor.target
        terms = [term for term in terms if self.rules.allows(anchor.field, term)]
        if not self.samples.steady:
            highest = order_of(target, "t", jets)
            return [
                term
                for term in terms
                if (order := order_of(term.expression, "t", jets)) < highest
                or (order == highest and not jets.expand(term.expression).has(target))
            ]
        # Nothing may outrank a steady target, or the equation's derivatives would fit as well as it does.
        space = "".join(self.samples.space)
        low = [
            term for term in terms if order_of(term.expression, space, jets) <= order_of(target, space, jets)
        ]
        return [term for term in low if not any(p.has(target) for p in products(term.expression, jets))]
