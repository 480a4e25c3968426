"""A local search among whole systems of equations, each scored by its own simulation."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Protocol

import numpy as np

from pdesmith.discovery.explorer import Explorer
from pdesmith.discovery.frame import CandidateFit, RegressionFrame
from pdesmith.discovery.measurement.variance import inflation_of
from pdesmith.discovery.refit.simulation import Fitted, NotSimulatedError
from pdesmith.discovery.search import Standing
from pdesmith.discovery.terms import PLAIN_COST, LibraryTerm, cost, order_of
from pdesmith.runs import emit
from pdesmith.weakform import Array

MOST_STARTS = 24
HOPELESS = 60.0
"""The loss behind the leader at which a fit is given up."""
PROMISING = 25.0
"""The same, at which a linearised estimate earns a simulation."""
ORDER_COST = PLAIN_COST + 4
"""A further initial value can do the work of a constant term."""
SHARED_TERM = 0.5 * PLAIN_COST
"""What a term costs less in a second equation: what one field loses, another often gains."""


@dataclass(frozen=True, eq=False)
class Simulation:
    laws: Sequence[Fitted]
    deviance: float
    """Twice the negative log-likelihood of the readings, up to a constant."""
    residuals: Sequence[Array]
    """Of each field, in units of its noise."""
    state: Array
    frame: Callable[[str, float], RegressionFrame]
    """The regression for one field's equation, linearised here, with the variances inflated by a factor."""


class Fitter(Protocol):
    spent: float

    def fit(self, laws: Sequence[Fitted], near: Simulation | None, bar: float) -> Simulation: ...

    def allows(self, laws: Sequence[Fitted], term: LibraryTerm) -> bool: ...

    def reweigh(self, leader: Simulation) -> bool: ...


class LocalSearch:
    def __init__(self, fitter: Fitter, explorer: Explorer, seconds: float) -> None:
        self.fitter, self.explorer, self.seconds = fitter, explorer, seconds
        self.jets, self.fields = explorer.samples.jets, explorer.samples.fields
        self.count, self.is_finished = 0, False
        self.inflation = 1.0
        """Residuals that resemble their neighbours count as so many times fewer."""
        self._explored: set[tuple[object, str]] = set()
        """The systems whose promising neighbours, in one field's equation, have all been simulated."""
        self._tried: dict[object, Simulation | None] = {}
        self._searched: dict[tuple[Simulation, str], Standing] = {}

    def run(self, finalists: Mapping[str, Sequence[CandidateFit]]) -> Simulation:
        """From each field's finalists, best first. The leader is returned."""
        ranks = product(*[range(min(len(finalists[field]), 8)) for field in self.fields])
        for places in sorted(ranks, key=sum)[:MOST_STARTS]:
            fits = [finalists[field][place] for field, place in zip(self.fields, places, strict=True)]
            self._enter([(fit.candidate, fit.coefficients) for fit in fits], None)
        if not self.ranking:
            raise NotSimulatedError("no finalist can be fitted to the readings")
        for _ in range(3):
            self._reweigh()
            self._climb(finalists)
            if not self._reweigh():
                break
        self._climb(finalists)
        self.inflation, self._searched = inflation_of(self.ranking[0].residuals), {}
        self.is_finished = all((_key(self.ranking[0].laws), field) in self._explored for field in self.fields)
        return self.ranking[0]

    @property
    def ranking(self) -> list[Simulation]:
        return sorted(filter(None, self._tried.values()), key=self.loss)

    def loss(self, simulation: Simulation) -> float:
        return simulation.deviance / self.inflation + self._cost(simulation.laws)

    def standing(self, field: str) -> Standing:
        """Each equation for the field, at the loss of the best system that holds it."""
        leader, row = self.ranking[0], self.fields.index(field)
        frame = self._search(leader, field).frame
        own, fits = frame.fit(frame.anchor), []
        for simulation in self.ranking:
            candidate, coefficients = simulation.laws[row]
            squares = own.squares + (simulation.deviance - leader.deviance) / self.inflation
            loss = own.loss + self.loss(simulation) - self.loss(leader)
            errors = own.standard_errors if simulation is leader else np.zeros(len(coefficients))
            fits.append(CandidateFit(candidate, coefficients, errors, squares, loss))
        # Those that the budget did not reach keep their estimates, but cannot lead.
        waiting = [
            fit for fit in self._search(leader, field).fits if _key(_with(leader, fit)) not in self._tried
        ]
        return Standing.of(frame, [*fits, *[replace(f, loss=max(f.loss, own.loss + 0.1)) for f in waiting]])

    def _cost(self, laws: Sequence[Fitted]) -> float:
        terms = [term for candidate, _ in laws for term in candidate.terms]
        nonlinear = [term.expression for term in terms if not (term.expression.is_Atom or term.imaginary)]
        orders = sum(order_of(candidate.target, "t", self.jets) for candidate, _ in laws)
        repeats = len(nonlinear) - len(set(nonlinear))
        return sum(cost(term, self.jets) for term in terms) - SHARED_TERM * repeats + ORDER_COST * orders

    def _enter(self, laws: Sequence[Fitted], near: Simulation | None) -> None:
        if (key := _key(laws)) in self._tried or self.fitter.spent >= self.seconds:
            return
        if any(not c.terms or self.explorer.rules.objection(c) for c, _ in laws):
            return
        bar = self.loss(ranking[0]) + HOPELESS - self._cost(laws) if (ranking := self.ranking) else np.inf
        self._tried[key], self.count = None, self.count + 1
        emit("progress", f"Simulating {'; '.join(str(candidate) for candidate, _ in laws)}")
        with suppress(NotSimulatedError):  # an equation that cannot be simulated has no claim
            self._tried[key] = self.fitter.fit(laws, near, bar)

    def _reweigh(self) -> bool:
        """Losses under two accounts of the noise cannot be compared, so the best are fitted again."""
        ranking = self.ranking
        if self.fitter.spent > 0.7 * self.seconds or not self.fitter.reweigh(ranking[0]):
            return False
        self._tried = {}
        for simulation in ranking[:4]:
            self._enter(simulation.laws, simulation)
        if not self.ranking:
            raise NotSimulatedError("no finalist can be fitted to the readings")
        return True

    def _climb(self, finalists: Mapping[str, Sequence[CandidateFit]]) -> None:
        """Until the two best systems have no better neighbour."""
        while self.fitter.spent < self.seconds:
            leader, *others = self.ranking
            close = [one for one in others[:1] if self.loss(one) < self.loss(leader) + PROMISING]
            places = [(one, field) for one in (leader, *close) for field in self.fields]
            if not (place := next((place for place in places if place not in self._searched), None)):
                return
            near, field = place
            standing = self._search(near, field)
            for fit in [*_promising(standing), *finalists[field][: 4 * (near is leader)]]:
                self._enter(_with(near, fit), near)
            if self.fitter.spent < self.seconds:
                self._explored.add((_key(near.laws), field))

    def _search(self, near: Simulation, field: str) -> Standing:
        if (near, field) not in self._searched:
            frame = near.frame(field, self.inflation)
            library = [t for t in self.explorer.widest(frame.anchor) if self.fitter.allows(near.laws, t)]
            shared = [t for c, _ in near.laws for t in c.terms if self.explorer.rules.allows(field, t)]
            seeds = [term for term in shared if self.fitter.allows(near.laws, term)]
            self._searched[near, field] = self.explorer.search(frame, library, seeds)
            self.fitter.spent += 0.1
        return self._searched[near, field]


def _promising(standing: Standing) -> Iterable[CandidateFit]:
    """The best few, and the best of each smaller size, which a frame underrates."""
    bar, size = standing.frame.own.loss + PROMISING, len(standing.frame.anchor.terms)
    close = [fit for fit in standing.fits if fit.loss < bar]
    return [*close[:10], *[fit for count in range(1, size + 1) for fit in standing.of_size(count)[:2]]]


def _with(simulation: Simulation, fit: CandidateFit) -> list[Fitted]:
    new = fit.candidate, fit.coefficients
    return [new if law[0].field == fit.candidate.field else law for law in simulation.laws]


def _key(laws: Sequence[Fitted]) -> object:
    return tuple(candidate.form for candidate, _ in laws)
