"""The Equation Arbiter: fits every candidate, and decides whether the best one stands."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import log

import numpy as np
import sympy as sp

from pdesmith.discovery.acceptance import criteria
from pdesmith.discovery.acceptance.battery import Battery, by_structure
from pdesmith.discovery.acceptance.checks import Check
from pdesmith.discovery.explorer import CORE, FUNCTIONS, Explorer
from pdesmith.discovery.frame import TOLERATED, CandidateFit, RegressionFrame
from pdesmith.discovery.holdout import Holdout, Score
from pdesmith.discovery.measurement.variance import pattern_in
from pdesmith.discovery.refit.contest import Contest
from pdesmith.discovery.refit.shooting import Shooting
from pdesmith.discovery.refit.simulation import NotSimulatedError, Simulator
from pdesmith.discovery.refit.trajectory import Trajectories
from pdesmith.discovery.ruling import Ruling
from pdesmith.discovery.search import Standing, ranked
from pdesmith.discovery.settings import Settings
from pdesmith.discovery.symmetry import Symmetry, symmetry
from pdesmith.discovery.terms import Candidate, cost, is_local, order_of
from pdesmith.runs import emit

FINALIST = 14.0
ORDER_COST = 10.0
PROPOSERS = "hypothesis", "model"
MOST_RIVALS = 5


class Arbiter:
    """With `adopts`, a challenger that beats every proposal takes the lead; otherwise it only blocks them."""

    def __init__(self, explorer: Explorer, settings: Settings, adopts: bool) -> None:
        self.explorer, self.settings, self.adopts = explorer, settings, adopts
        self.samples, self.jets = explorer.samples, explorer.samples.jets
        self.seconds = settings.simulation_seconds
        self._standings: dict[sp.Symbol, Standing] = {}
        self._expected: set[object] = set()
        self._holdouts: dict[object, Holdout] = {}

    def judge(self, field: str, candidates: Sequence[Candidate]) -> Ruling:
        self._expected |= {term.form for c in candidates if c.origin == "hypothesis" for term in c.terms}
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
        pairs = [(fit, self._holdout(s)) for s in standings for fit in s.fits if fit.candidate.form in forms]
        return [(fit, holdout.score(fit.candidate)) for fit, holdout in pairs]

    def simulate(self, rulings: Mapping[str, Ruling]) -> dict[str, Ruling]:
        """Fit simulations of the finalists to the raw data, where noise is what limits the weak form."""
        if not self.samples.space and not self.samples.steady:
            try:
                return self._contested(rulings)
            except NotSimulatedError as error:
                reason = f"not simulated: {error}"
                return {f: r if r.is_simulated else replace(r, simulation=reason) for f, r in rulings.items()}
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
        if any(candidate.origin in PROPOSERS for candidate in candidates):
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

    def _holdout(self, standing: Standing) -> Holdout:
        frame, leader = standing.frame, standing.best
        if (form := leader.candidate.form) not in self._holdouts:
            blocks = Holdout(self.explorer.system(leader.candidate.target).blocks(leader))
            is_white = self.samples.space and frame.noise_dof and not frame.parts
            # An error that each pixel keeps is the same in all the blocks.
            is_unfit = blocks.is_lopsided or any(error.axis for error in self.samples.shared)
            self._holdouts[form] = Holdout.within(frame) if is_white and is_unfit else blocks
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

    def _rule(
        self,
        standing: Standing,
        challengers: Standing,
        is_weak: bool = True,
        further: Sequence[Check] = (),
    ) -> Ruling:
        changes = self.samples.changes(standing.best.candidate.field)
        if self.adopts and changes and challengers.best.loss < standing.best.loss - 1e-6:
            standing = _merged(standing, challengers)
        frame, best = standing.frame, standing.best
        holdout = (
            Holdout.within(frame)
            if not is_weak and (further or self.samples.is_short)
            else self._holdout(standing)
        )
        is_sound = standing.is_explained and best.candidate.terms
        shape = symmetry(self.explorer, best.candidate.field, frame, best) if is_sound and is_weak else None
        score = holdout.score(best.candidate)
        field = self._entrants(standing, challengers) if is_weak else _merged(standing, challengers)
        if is_weak and self.samples.is_short:
            further = [
                criteria.SHORT.check(0, "the record is so short that only a simulation can vouch for it")
            ]
        battery = Battery(
            self.explorer,
            standing,
            field,
            score,
            self.settings.threshold,
            self.adopts,
            self._expected,
            shape,
            further,
        )
        checks = battery.checks()
        is_refuted = checks[-1].status == "exhausted"
        rivals = self._alike(field, best, shape) if shape and not is_refuted else battery.rivals
        return Ruling(checks, standing, challengers, rivals[:MOST_RIVALS], holdout, score, shape)

    def _entrants(self, standing: Standing, challengers: Standing) -> Standing:
        hill_climb = self.explorer.hill_climb(standing.best.candidate.field, standing.best.candidate.target)
        contenders = Standing(standing.frame, hill_climb.contenders(standing.frame, standing.best))
        return _merged(standing, challengers, contenders)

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
        found = by_structure(alike, self.jets)
        return [fit for s, fit in found.items() if s != own and not any(s > other for other in [own, *found])]

    def _contested(self, rulings: Mapping[str, Ruling]) -> dict[str, Ruling]:
        """All the equations at once, where the readings can be fitted as they are."""
        records = self.explorer.records
        if not all(samples.noisy or samples.is_short for samples in records):
            raise NotSimulatedError("the data is clean, so the weak form is the more accurate")
        if np.isfinite(self.samples.history):
            raise NotSimulatedError("the search simulates no delay")
        if self.seconds <= 0 or not all(map(self.samples.changes, rulings)):
            raise NotSimulatedError("there are no finalists to choose among, or no time")
        fitter = Shooting(records)
        contest = Contest(fitter, self.explorer, self.seconds)
        try:
            leader = contest.run({field: self._finalists(ruling) for field, ruling in rulings.items()})
        finally:
            self.seconds = 0  # a later round would only repeat this search
        pattern = criteria.PATTERN.check(
            max(map(pattern_in, leader.residuals)), "what its simulation leaves of the data is no noise"
        )
        if not (pattern.passed or self.samples.is_short):
            raise NotSimulatedError("no simulation comes as close to the data as its noise allows")
        unfinished = "the time ran out before its rivals were simulated; --simulation-seconds gives more"
        further = [pattern, criteria.SEARCH.check(not contest.is_finished, unfinished)]
        account, contested = f"{contest.count} simulated and fitted to the raw data", {}
        for field in rulings:
            challengers = contest.standing(field)
            proposed = {fit.candidate.form for standing in self._standings.values() for fit in standing.fits}
            kept = [fit for fit in challengers.fits if self.adopts or fit.candidate.form in proposed]
            if not kept or kept[0].candidate.target != challengers.frame.anchor.target:
                raise NotSimulatedError("no proposal can be fitted to the readings")
            ruling = self._rule(Standing(challengers.frame, kept), challengers, False, further)
            contested[field] = replace(
                ruling, is_simulated=True, simulation=account, noise=fitter.noise.get(field)
            )
        return contested

    def _finalists(self, ruling: Ruling) -> list[CandidateFit]:
        """Proposals, the leader, and the best of each size: of polynomials alone, and of all terms."""
        field, is_short = ruling.best.candidate.field, self.samples.is_short
        own = [s for s in self._standings.values() if s.best.candidate.field == field]
        given = [fit for s in own for fit in s.fits[:MOST_RIVALS] if fit.candidate.origin in PROPOSERS]
        first = self.explorer.target(field, 1)
        # Curves through a few readings cannot tell the order of each equation in a system.
        targets = [first] if is_short and self.samples.fields[1:] else [s.best.candidate.target for s in own]
        plain = [self.explorer.polynomials(field, target) for target in targets]
        standings = plain if is_short and not self.samples.space else [ruling.challengers, *plain]
        sized = [fit for k in (0, 1) for n in (2, 3, 1, 4) for s in standings for fit in s.of_size(n)[k:][:1]]
        leader = [ruling.best] if ruling.best.candidate.target in targets else []
        fits = [*given, *sized[:3], *leader, *sized] if is_short else [*given, *leader, *sized]
        return list({fit.candidate.form: fit for fit in fits if fit.candidate.terms}.values())

    def _simulated(self, ruling: Ruling, rulings: Sequence[Ruling]) -> Ruling:
        weak, best = ruling.standing.frame, ruling.best
        Simulator.check(self.samples)
        readings, is_short = self.samples.readings, self.samples.is_short
        if weak.parts or not readings.is_complete:
            raise NotSimulatedError("simulations are fitted only to one data set on a full grid")
        if is_short:
            return self._on_trajectories(ruling, rulings, self._finalists(ruling))
        if not weak.noise_dof:
            raise NotSimulatedError("the data is clean, so the weak form is the more accurate")
        if ruling.symmetry or not all(r.standing.is_explained and r.best.candidate.terms for r in rulings):
            raise NotSimulatedError("there are no finalists to choose among")
        if weak.truncation > 12 or best.first_order:
            raise NotSimulatedError("the data's own discretisation error stands above its noise")
        entrants = self._entrants(ruling.standing, ruling.challengers).fits
        return self._on_trajectories(ruling, rulings, [f for f in entrants if f.loss < best.loss + FINALIST])

    def _on_trajectories(
        self, ruling: Ruling, rulings: Sequence[Ruling], finalists: Sequence[CandidateFit]
    ) -> Ruling:
        best, laws = ruling.best, [(r.best.candidate, r.best.coefficients) for r in rulings]
        if not self.samples.is_short and not all(is_local(t) for f in finalists for t in f.candidate.terms):
            raise NotSimulatedError("a finalist holds a fractional Laplacian")
        if not finalists:
            raise NotSimulatedError("there are no finalists to choose among")
        fits = Trajectories(self.samples.readings, laws, best.candidate.field, self.seconds / len(rulings))
        try:
            finalists = fits.screened(finalists) if self.samples.is_short else finalists
            library = self.explorer.widest if self.samples.is_short else self.explorer.library
            challengers = fits.contest(finalists, library(best.candidate), self.explorer.search)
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
