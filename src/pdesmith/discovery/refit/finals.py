"""Which equations are simulated, and when the outcome may stand in place of the weak form's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pdesmith.discovery.acceptance import criteria
from pdesmith.discovery.acceptance.checks import Check
from pdesmith.discovery.explorer import Explorer
from pdesmith.discovery.frame import CandidateFit
from pdesmith.discovery.measurement.variance import pattern_in
from pdesmith.discovery.refit.contest import LocalSearch
from pdesmith.discovery.refit.shooting import Shooting
from pdesmith.discovery.refit.simulation import NotSimulatedError, Simulator
from pdesmith.discovery.refit.trajectory import Trajectories
from pdesmith.discovery.ruling import Ruling
from pdesmith.discovery.search import Standing
from pdesmith.discovery.terms import PROPOSERS, is_local

FINALIST = 14.0
"""The loss by which one may trail the leader."""
MOST_PROPOSALS = 5
CLEAN = "the data is clean, so the weak form is the more accurate"
NO_FINALISTS = "there are no finalists to choose among"
NO_NOISE = "no simulation comes as close to the data as its noise allows"


@dataclass(frozen=True)
class Final:
    """For one field."""

    standing: Standing
    count: int
    """Of simulations."""
    checks: Sequence[Check] = ()
    remarks: Sequence[str] = ()


class Finals:
    """Each method raises `NotSimulatedError` if the weak form is to keep the last word."""

    def __init__(self, explorer: Explorer, seconds: float) -> None:
        self.explorer, self.samples, self.seconds = explorer, explorer.samples, seconds

    def of_series(self, rulings: Mapping[str, Ruling], proposed: Sequence[Standing]) -> dict[str, Final]:
        """All the equations at once."""
        records = self.explorer.records
        if not all(samples.noisy or samples.is_short for samples in records):
            raise NotSimulatedError(CLEAN)
        if np.isfinite(self.samples.history):
            raise NotSimulatedError("the search simulates no delay")
        if self.seconds <= 0 or not all(map(self.samples.changes, rulings)):
            raise NotSimulatedError(f"{NO_FINALISTS}, or no time")
        contest = LocalSearch(fitter := Shooting(records), self.explorer, self.seconds)
        self.seconds = 0  # a later round would only repeat this search
        leader = contest.run({field: self._starts(ruling, proposed) for field, ruling in rulings.items()})
        pattern = criteria.PATTERN.check(
            max(map(pattern_in, leader.residuals)), "what its simulation leaves of the data is no noise"
        )
        if not (pattern.passed or self.samples.is_short):
            raise NotSimulatedError(NO_NOISE)
        unfinished = "the time ran out before its rivals were simulated; --simulation-seconds gives more"
        checks = [pattern, criteria.SEARCH.check(not contest.is_finished, unfinished)]
        standings = {field: contest.standing(field) for field in rulings}
        for standing in standings.values() if records[1:] else ():  # each record is shown in the weak form
            best = standing.best
            system = self.explorer.system(best.candidate.target)
            standing.frame.parts = system.frame(best.candidate, best.coefficients).parts
        return {f: Final(one, contest.count, checks, fitter.remarks(f)) for f, one in standings.items()}

    def on_a_line(
        self, ruling: Ruling, rulings: Sequence[Ruling], entrants: Standing, proposed: Sequence[Standing]
    ) -> Final:
        """One field's equation, while the others keep their terms."""
        best, readings, is_short = ruling.best, self.samples.readings, self.samples.is_short
        Simulator.check(self.samples)
        if ruling.standing.frame.parts or not readings.is_complete:
            raise NotSimulatedError(
                "simulations are fitted only to one whole grid, with no fault of the instrument"
            )
        finalists = self._starts(ruling, proposed) if is_short else _close(ruling, rulings, entrants)
        laws = [(one.best.candidate, one.best.coefficients) for one in rulings]
        fits = Trajectories(readings, laws, best.candidate.field, self.seconds / len(rulings))
        library = (self.explorer.widest if is_short else self.explorer.library)(best.candidate)
        try:
            standing = fits.contest(
                fits.screened(finalists) if is_short else finalists, library, self.explorer.search
            )
        finally:
            self.seconds -= fits.spent
        if not standing.frame.is_noise(standing.best):
            raise NotSimulatedError(NO_NOISE)
        one_shape = "the data is one profile that grows or fades; data from a more varied start would decide"
        checks = [criteria.SYMMETRY.check(readings.has_one_shape(best.candidate.field), one_shape)]
        return Final(standing, fits.count, checks if is_short else ())

    def _starts(self, ruling: Ruling, proposed: Sequence[Standing]) -> list[CandidateFit]:
        """Proposals, the leader, and the best of each size: of polynomials alone, and of all terms."""
        field, is_short = ruling.best.candidate.field, self.samples.is_short
        own = [standing for standing in proposed if standing.best.candidate.field == field]
        given = [fit for s in own for fit in s.fits[:MOST_PROPOSALS] if fit.candidate.origin in PROPOSERS]
        first = self.explorer.target(field, 1)
        # Curves through a few readings cannot tell the order of each equation in a system.
        targets = [first] if is_short and self.samples.fields[1:] else [s.best.candidate.target for s in own]
        plain = [self.explorer.polynomials(field, target) for target in targets]
        standings = plain if is_short and not self.samples.space else [ruling.challengers, *plain]
        sized = [fit for k in (0, 1) for n in (2, 3, 1, 4) for s in standings for fit in s.of_size(n)[k:][:1]]
        leader = [ruling.best] if ruling.best.candidate.target in targets else []
        fits = [*given, *sized[:3], *leader, *sized] if is_short else [*given, *leader, *sized]
        return list({fit.candidate.form: fit for fit in fits if fit.candidate.terms}.values())


def _close(ruling: Ruling, rulings: Sequence[Ruling], entrants: Standing) -> list[CandidateFit]:
    """Where noise is what limits the weak form."""
    weak, best = ruling.standing.frame, ruling.best
    if not weak.noise_dof:
        raise NotSimulatedError(CLEAN)
    if ruling.symmetry or not all(one.standing.is_explained and one.best.candidate.terms for one in rulings):
        raise NotSimulatedError(NO_FINALISTS)
    if weak.truncation > 12 or best.first_order:
        raise NotSimulatedError("the data's own discretisation error stands above its noise")
    finalists = [fit for fit in entrants.fits if fit.loss < best.loss + FINALIST]
    if not all(is_local(term) for fit in finalists for term in fit.candidate.terms):
        raise NotSimulatedError("a finalist holds a fractional Laplacian")
    return finalists
