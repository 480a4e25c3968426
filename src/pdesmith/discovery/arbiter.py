"""The Equation Arbiter: fits every candidate, and decides whether the best one stands."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import log

import sympy as sp

from pdesmith.discovery.explorer import CORE, FUNCTIONS, Explorer
from pdesmith.discovery.frame import TOLERATED, CandidateFit, RegressionFrame
from pdesmith.discovery.grammar import Grammar
from pdesmith.discovery.holdout import Holdout, Score
from pdesmith.discovery.ruling import Ruling
from pdesmith.discovery.search import Standing, ranked
from pdesmith.discovery.settings import Settings
from pdesmith.discovery.simulation import NotSimulatedError, Simulator
from pdesmith.discovery.symmetry import Symmetry, symmetry
from pdesmith.discovery.terms import Candidate, cost, order_of
from pdesmith.discovery.trajectory import Trajectories
from pdesmith.runs import emit

NOISY_MARGIN, CLEAN_MARGIN, EXTENSION_MARGIN = 7.0, 14.0, 2.0
"""The lead in loss that sets a rival aside; 7 is odds of 33 to 1. An extension has failed a test already."""
FINALIST = 14.0
ORDER_COST = 10.0
MOST_RIVALS = 5


class Arbiter:
    """With `adopts`, a challenger that beats every proposal takes the lead; otherwise it only blocks them."""

    def __init__(self, explorer: Explorer, settings: Settings, adopts: bool) -> None:
        self.explorer, self.settings, self.adopts = explorer, settings, adopts
        self.samples, self.jets = explorer.samples, explorer.samples.jets
        self.seconds = settings.simulation_seconds
        self._standings: dict[sp.Symbol, Standing] = {}
        self._holdouts: dict[object, Holdout] = {}

    def judge(self, field: str, candidates: Sequence[Candidate]) -> Ruling:
        emit("progress", f"Judging {len(candidates)} candidates for {field}")
        targets = dict.fromkeys(c.target for c in candidates) or [self.explorer.target(field, 1)]
        standings = [self._fitted(field, t, [c for c in candidates if c.target == t]) for t in targets]
        self._standings |= zip(targets, standings, strict=True)
        standing = min(standings, key=self._preference)
        found = self.explorer.explore(field, standing.frame.anchor.target, FUNCTIONS * (not self.adopts))
        is_same = found.standing.frame is standing.frame
        return self._rule(
            standing, found.standing if is_same else self.explorer.search(standing.frame, found.library)
        )

    def scores(self, proposals: Sequence[Candidate]) -> list[tuple[CandidateFit, Score]]:
        """Each proposal as last fitted, with its score on held-out blocks."""
        forms = {candidate.form for candidate in proposals}
        standings = [self._standings[target] for target in dict.fromkeys(c.target for c in proposals)]
        pairs = [
            (fit, self._holdout(s.best)) for s in standings for fit in s.fits if fit.candidate.form in forms
        ]
        return [(fit, holdout.score(fit.candidate)) for fit, holdout in pairs]

    def simulate(self, rulings: Mapping[str, Ruling]) -> dict[str, Ruling]:
        """Fit simulations of the finalists to the raw data, where noise is what limits the weak form."""
        rulings = dict(rulings)
        for field, ruling in rulings.items():
            try:
                if not ruling.is_simulated:
                    rulings[field] = self._simulated(ruling, list(rulings.values()))
            except NotSimulatedError as error:
                rulings[field] = replace(ruling, simulation=f"not simulated: {error}")
        return rulings

    def _fitted(self, field: str, target: sp.Symbol, candidates: Sequence[Candidate]) -> Standing:
        compare = partial(self._compare, candidates=candidates or [Candidate(field, target)])
        start = self.explorer.explore(field, target, CORE).standing
        if any(candidate.origin not in ("search", "pruned") for candidate in candidates):
            return self.explorer.hill_climb(field, target).climb(start.frame, compare)
        standing = compare(start.frame)
        if standing.best.candidate.form == start.best.candidate.form:
            return standing
        return self.explorer.hill_climb(field, target).settle(standing, compare)

    def _compare(self, frame: RegressionFrame, candidates: Sequence[Candidate]) -> Standing:
        """Every term must earn its place, so the leaders also run without each of their terms."""
        fits = ranked(frame, candidates).fits
        standing = ranked(frame, [frame.refined(fit.candidate) for fit in fits])
        while True:
            shorter = [candidate for fit in standing.fits[:3] for candidate in fit.candidate.shortened()]
            allowed = [candidate for candidate in shorter if not self.explorer.rules.objection(candidate)]
            pruned = ranked(frame, [*[fit.candidate for fit in standing.fits], *allowed])
            if [f.candidate for f in pruned.fits[:3]] == [f.candidate for f in standing.fits[:3]]:
                return pruned
            standing = pruned

    def _holdout(self, leader: CandidateFit) -> Holdout:
        if (form := leader.candidate.form) not in self._holdouts:
            self._holdouts[form] = Holdout(self.explorer.system(leader.candidate.target).blocks(leader))
        return self._holdouts[form]

    def _preference(self, standing: Standing) -> tuple[float, ...]:
        """A law of first order in time implies one of second order, so the lower order goes first."""
        frame, best = standing.frame, standing.best
        if not (standing.is_explained and best.candidate.terms):
            return 1, 0, best.loss
        order = order_of(best.candidate.target, "t", self.jets)
        if self.samples.space:
            return 0, order, best.loss
        # A time series may keep a misfit, so both orders can pass: weigh what each leaves and what it costs.
        share = best.squares / (frame.target @ frame.target) + TOLERATED**2
        return 0, ORDER_COST * (order + 2 * log(share)) + sum(
            cost(t, self.jets) for t in best.candidate.terms
        )

    def _rule(self, standing: Standing, challengers: Standing, is_weak: bool = True) -> Ruling:
        changes = self.samples.changes(standing.best.candidate.field)
        if self.adopts and changes and challengers.best.loss < standing.best.loss - 1e-6:
            standing = _merged(standing, challengers)
        frame, best = standing.frame, standing.best
        holdout, is_sound = self._holdout(best), standing.is_explained and best.candidate.terms
        shape = symmetry(self.explorer, best.candidate.field, frame, best) if is_sound and is_weak else None
        score = holdout.score(best.candidate)
        field = self._entrants(standing, challengers) if is_weak else _merged(standing, challengers)
        rivals = self._rivals(field, best) if standing.is_explained else self._better(best.candidate)
        rivals = rivals if changes else []
        status, reason = self._verdict(standing, score, rivals)
        if shape and status != "exhausted":
            status, reason = "ambiguous", f"the data is {shape.name}, which many equations share"
            rivals = self._alike(field, best, shape)
        return Ruling(status, reason, standing, challengers, rivals[:MOST_RIVALS], holdout, score, shape)

    def _entrants(self, standing: Standing, challengers: Standing) -> Standing:
        hill_climb = self.explorer.hill_climb(standing.best.candidate.field, standing.best.candidate.target)
        contenders = Standing(standing.frame, hill_climb.contenders(standing.frame, standing.best))
        return _merged(standing, challengers, contenders)

    def _verdict(self, standing: Standing, score: Score, rivals: Sequence[CandidateFit]) -> tuple[str, str]:
        best, threshold = standing.best, self.settings.threshold
        structure = best.candidate.structure(self.jets)
        if not self.samples.changes(best.candidate.field):
            return "exhausted", f"the data does not change along {self.samples.grid.names[0]}"
        if not best.candidate.terms:
            return "exhausted", f"no term explains {best.candidate.target} better than noise would"
        if not standing.is_explained:
            limit = "the grid spacing" if self.samples.space else "the errors of measuring"
            return "exhausted", f"the residual is larger than the noise and {limit} can explain"
        if not all(part.admits(best) for part in standing.frame.parts):
            return "exhausted", "the data sets do not share these coefficients"
        if (rivals and rivals[0].loss < best.loss - NOISY_MARGIN) or self._has_lower_order(best.candidate):
            return "exhausted", "an equation that was not proposed fits the data better"
        if score.confidence < threshold:
            return "exhausted", f"the confidence, {score.confidence:.4g}%, is under {threshold:g}%"
        if variable := self._missing_function(standing):
            return "exhausted", f"the residual follows a function of {variable} that the equation lacks"
        if not self.samples.space and any(sp.Symbol("t") in p.free_symbols for p in structure):
            return "ambiguous", "a function of time can stand for any force; give a known drive with --input"
        if variable := self._patched_variable(standing):
            return "ambiguous", f"several functions of {variable} may stand for one that was not tried"
        if rivals:
            return "ambiguous", "other equations fit the data about as well"
        return "accepted", "every term earns its place, and no rival comes close"

    def _missing_function(self, standing: Standing) -> str | None:
        frame, best = standing.frame, standing.best
        if not standing.is_patchwork and (frame.is_noise(best) or best.squares < 1e4 * frame.slack):
            return None
        grammar = Grammar(self.samples, best.candidate.field, best.candidate.target)
        series = grammar.series(best.candidate.terms)
        return next((variable for variable, terms in series if frame.is_improved(best, terms)), None)

    def _patched_variable(self, standing: Standing) -> str | None:
        """Two unusual functions can follow almost any curve to within noise or a misfit."""
        frame, best = standing.frame, standing.best
        if not (frame.noise_dof or frame.misfit(best)) or best.candidate.origin == "hypothesis":
            return None
        rate = self.jets.symbol(best.candidate.field, "t") if not self.samples.space else None
        pairs = zip(best.coefficients, best.candidate.terms, strict=True)
        if len({c > 0 for c, t in pairs if self.jets.expand(t.expression).free_symbols == {rate}}) > 1:
            return str(rate)  # two dampings of opposite sign, as dry friction gives
        unusual = {t.expression for t in best.candidate.terms if t.inner or t.expression.has(sp.log)}
        sources = [e for e in unusual if not order_of(e, "".join(self.jets.coordinates), self.jets)]
        return next((u for u in self.samples.fields if sum(e.has(sp.Symbol(u)) for e in sources) > 1), None)

    def _has_lower_order(self, candidate: Candidate) -> bool:
        first = self.explorer.target(candidate.field, 1)
        if self.adopts or order_of(candidate.target, "t", self.jets) <= 1:
            return False
        return self.explorer.explore(candidate.field, first, CORE).is_explained

    def _rivals(self, field: Standing, best: CandidateFit) -> list[CandidateFit]:
        own = best.candidate.structure(self.jets)
        # A fitted constant lets a function pass for its neighbours, so such a term needs the wider lead too.
        is_plain = not any(term.inner for term in best.candidate.terms)
        margin = NOISY_MARGIN if field.frame.is_noise(best) and is_plain else CLEAN_MARGIN
        close = [fit for fit in field.fits if field.frame.is_close(fit, best, margin)]
        return [
            fit
            for structure, fit in self._by_structure(close).items()
            if structure != own and (not structure > own or fit.loss < best.loss + EXTENSION_MARGIN)
        ]

    def _better(self, candidate: Candidate) -> list[CandidateFit]:
        found = self.explorer.explore(candidate.field, candidate.target, CORE)
        return [found.standing.best] if found.is_explained and found.standing.best.candidate.terms else []

    def _alike(self, field: Standing, best: CandidateFit, shape: Symmetry) -> list[CandidateFit]:
        """Equations that fit as well, however many more terms they need."""
        frame, candidate = field.frame, best.candidate
        own, library = candidate.structure(self.jets), self.explorer.library(candidate)
        hill_climb = self.explorer.hill_climb(candidate.field, candidate.target)
        fits = [*filter(None, [shape.law]), *field.fits]
        for term in candidate.terms:
            if frame.noise_dof:  # under noise, a rival shows its worth only in a frame of its own
                others = self.explorer.search_without(hill_climb.neutral, library, term)
                fits += [
                    hill_climb.own_frame(fit).own for size in (1, 2, 3) for fit in others.of_size(size)[:2]
                ]
            else:
                fits += self.explorer.search_without(frame, library, term).fits[:3]
        equal = 1.1 * frame.noise or 10 * max(best.squares, frame.slack)
        alike = [fit for fit in fits if fit is shape.law or fit.squares <= equal]
        found = self._by_structure(alike)
        return [fit for s, fit in found.items() if s != own and not any(s > other for other in [own, *found])]

    def _by_structure(self, fits: Sequence[CandidateFit]) -> dict[frozenset[sp.Expr], CandidateFit]:
        found: dict[frozenset[sp.Expr], CandidateFit] = {}
        for fit in fits:
            found.setdefault(fit.candidate.structure(self.jets), fit)
        return found

    def _simulated(self, ruling: Ruling, rulings: Sequence[Ruling]) -> Ruling:
        weak, best = ruling.standing.frame, ruling.best
        Simulator.check(self.samples)
        if weak.parts or not self.samples.is_complete:
            raise NotSimulatedError("simulations are fitted only to one data set on a full grid")
        if not weak.noise_dof:
            raise NotSimulatedError("the data is clean, so the weak form is the more accurate")
        if ruling.symmetry or not all(r.standing.is_explained and r.best.candidate.terms for r in rulings):
            raise NotSimulatedError("there are no finalists to choose among")
        if weak.truncation > 12 or best.first_order:
            raise NotSimulatedError("the data's own discretisation error stands above its noise")
        laws = [(r.best.candidate, r.best.coefficients) for r in rulings]
        fits = Trajectories(self.samples, laws, best.candidate.field, self.seconds / len(rulings))
        entrants = self._entrants(ruling.standing, ruling.challengers).fits
        finalists = [fit for fit in entrants if fit.loss < best.loss + FINALIST]
        try:
            challengers = fits.contest(finalists, self.explorer.library(best.candidate), self.explorer.search)
        finally:
            self.seconds -= fits.spent
        if not challengers.frame.is_noise(challengers.best):
            raise NotSimulatedError("no simulation comes as close to the data as its noise allows")
        proposed = {fit.candidate.form for fit in ruling.standing.fits}
        kept = [fit for fit in challengers.fits if self.adopts or fit.candidate.form in proposed]
        if not kept or (kept[0].candidate.form != challengers.frame.anchor.form and self.adopts):
            raise NotSimulatedError("the time budget ran out before the finalists were ranked")
        ruling = self._rule(Standing(challengers.frame, kept), challengers, is_weak=False)
        account = f"{fits.count} simulated and fitted to the raw data"
        return replace(ruling, is_simulated=True, simulation=account)


def _merged(*standings: Standing) -> Standing:
    """Each form once, at its best, in the frame of the first."""
    fits = (fit for standing in standings for fit in standing.fits)
    return Standing.of(standings[0].frame, fits)
