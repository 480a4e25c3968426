"""Choosing a solution to manufacture: in the problem's own range, and such that every term matters."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import sympy as sp

from pdesmith.language import Problem
from pdesmith.verification.cases import Name
from pdesmith.verification.child import Array
from pdesmith.verification.flows import flow_of
from pdesmith.verification.ranges import Range, scatter
from pdesmith.verification.terms import terms_of
from pdesmith.verification.walls import Walls
from pdesmith.verification.waves import Waves, evaluator

LEAST_SHARE = 0.02
"""A term weaker than this, relative to its whole equation, is held to the accuracy of one this strong."""
_SWING = 2.4
"""The most that a wave's phase advances during a case."""
_SPEEDS = (0.7, 0.3, 0.12)
"""A flow may be slower than the problem's own, so that its viscosity matters."""
_PERIODS = ((), (0.5, 1, 2, 4, 8, 16), (0.5, 1, 2, 4), (0.5, 1, 2))
"""How many of the longest waves may lie along an axis, by the number of axes."""
_PARTNER_SHARE = 0.2


class CannotManufacture(Exception):
    """No smooth solution suits this problem. The message says why."""


@dataclass(frozen=True)
class Design:
    waves: Waves
    detail: int
    """How much finer than usual a grid must be to hold the waves."""
    duration: float
    """How long the case lasts; zero if it is steady."""
    weakest: dict[str, tuple[float, str]]
    """For each field, the least share that a term has of its equation, and that term's name."""
    singular: tuple[str, ...]
    """The sides on which a coefficient is infinite, as 1/r is on an axis."""
    satisfied: tuple[str, ...]
    """The fields whose equation the waves satisfy with no source."""


def design(
    problem: Problem,
    ranges: Mapping[str, Range],
    seed: int,
    lifetimes: float,
    built_in: Set[Name] = frozenset(),
) -> Design:
    """The case lasts `lifetimes` of the equation's own time scale, or as long as the problem if shorter. The
    fields meet the statements that are `built_in`."""
    walls = Walls(problem, built_in)
    if walls.conditions and not problem.is_box:
        raise CannotManufacture("its conditions are built in, and the domain is no box")
    designer = _Designer(problem, ranges, seed, lifetimes, walls)
    counts = _PERIODS[len(problem.axes)]
    choices = product(*[counts[axis in problem.periodic :] for axis in problem.axes])
    speeds = _SPEEDS if designer.flow else _SPEEDS[:1]
    tried = [attempt for choice in product(choices, speeds) if (attempt := designer.attempt(*choice))]
    if not tried:
        raise CannotManufacture("the equation has no finite value for smooth fields in the problem's range")
    best = min(tried, key=lambda pair: pair[0])[1]
    if (waves := walls.lifted(best.waves, best.duration)) is None or not designer.admits(waves):
        raise CannotManufacture(
            "no smooth fields were found that meet the data which the solver has built in"
        )
    return replace(best, waves=waves)


class _Designer:
    def __init__(
        self, problem: Problem, ranges: Mapping[str, Range], seed: int, lifetimes: float, walls: Walls
    ) -> None:
        self.problem, self.ranges, self.seed, self.lifetimes = problem, ranges, seed, lifetimes
        self.walls = walls
        by_equation = [terms_of(problem, equation) for equation in problem.equations]
        self.terms = [term for terms in by_equation for term in terms]
        owners = np.repeat(problem.fields, list(map(len, by_equation)))
        self.of_equation = {field: owners == field for field in problem.fields}
        self.held = [problem.unknowns.found_in(problem.jets.expand(t.body)).values() for t in self.terms]
        self.orders = {
            name: np.array([max((sub.count(name) for _, sub in held), default=0) for held in self.held])
            for name in ("t", *problem.axes)
        }
        self.is_local = ~np.any([*self.orders.values()], axis=0)
        self.evaluate = evaluator(problem, [term.expression for term in self.terms])
        self.points = scatter(problem, 400)
        self.span = 0.0 if problem.steady else float(np.ptp(problem.domain["t"]))
        self.flow = flow_of(problem)
        waves = self._in_range(Waves.random(problem, [1] * len(problem.axes), seed), 1)
        sides = [axis + end for axis in problem.axes for end in "-+" if problem.is_box]
        self.singular = tuple(side for side in sides if not np.isfinite(self._peak_near(waves, side, 0)))

    def attempt(self, periods: Sequence[float], speed: float) -> tuple[float, Design] | None:
        """A guess at the work that a solver would need to show the weakest term, and the design."""
        waves = self.walls.mirrored(Waves.random(self.problem, periods, self.seed), self.singular)
        waves = self._in_range(self.flow.between(self.walls, waves) if self.flow else waves, speed)
        for field in self.problem.fields:
            if not (self.flow and field in self.flow.components):
                waves = self.walls.pinned(waves, field)
        waves, duration = self._timed(self._balanced(waves, speed))
        sizes, changes = self._sizes(waves, duration)
        is_tame = all(
            self._peak_near(waves, s, 1e-4) < 3 * self._peak_near(waves, s, 1e-2) for s in self.singular
        )
        if not (is_tame and np.isfinite(sizes).all()):
            return None
        coarseness = np.ones(len(sizes))
        for axis, count in zip(self.problem.axes, periods, strict=True):
            coarseness = np.maximum(coarseness, 2 * count * (self.orders[axis] > 0))
        weakest, efforts = {}, []
        for field, own in self.of_equation.items():
            total = changes[own].sum() or np.inf
            shares = np.where(own & (sizes > 0), sizes / total, 1)
            weakest[field] = float(min(shares.min(), 1)), self.terms[shares.argmin()].name
            share = max(shares.min(), 1e-6)
            efforts.append(
                (changes * coarseness**2)[own].sum() / total / share * max(1, 2 * LEAST_SHARE / share)
            )
        satisfied = (self.flow.pressure,) if self.flow else ()
        detail = max(1, int(max(periods, default=1)) // 4)
        chosen = Design(waves, detail, duration, weakest, self.singular, satisfied)
        return max(efforts) * np.prod(periods) ** 0.75, chosen

    def admits(self, waves: Waves) -> bool:
        """Whether the liftings leave every term finite, and a flow free of divergence."""
        if not waves.liftings:
            return True
        is_bent = self.flow is not None and not waves.liftings.keys().isdisjoint(self.flow.components)
        values = np.array(np.broadcast_arrays(*self.evaluate(waves, *self.points)))
        if self.flow and is_bent:
            parts = values[self.of_equation[self.flow.pressure]]
            return bool(abs(parts.sum(axis=0)).max() <= 1e-8 * abs(parts).max())
        return bool(np.isfinite(values).all())

    def _sizes(self, waves: Waves, duration: float) -> tuple[Array, Array]:
        """The root mean square of each term, and of its variation with the fields."""
        points = list(self.points)
        if self.span:
            start = self.problem.domain["t"][0]
            points[0] = start + (points[0] - start) * duration / self.span
        values = np.array(np.broadcast_arrays(*self.evaluate(waves, *points), points[0])[:-1])
        with np.errstate(all="ignore"):
            changes = values.std(axis=1) * list(map(bool, self.held))
            for own in self.of_equation.values():  # the parts of a reaction such as u - u^2 partly cancel
                if apart := changes[reaction := own & self.is_local & (changes > 0)].sum():
                    changes[reaction] *= max(np.sqrt(values[reaction].sum(axis=0).std() / apart), 0.3)
            return np.sqrt(np.mean(abs(values) ** 2, axis=1)), changes

    def _in_range(self, waves: Waves, speed: float) -> Waves:
        """For now the waves swing fully over the problem's whole span."""
        waves = waves.with_frequency(_SWING / (self.span or 1))
        waves, fields = self.flow.imposed_on(waves) if self.flow else waves, self.problem.fields
        values = waves.jets([(field, "") for field in fields], self.points)
        reach = {field: abs(row).max() for field, row in zip(fields, values, strict=True)}
        factors = {field: (self.ranges[field].radius or 1) / reach[field] for field in fields}
        means = {field: self.ranges[field].centre for field in fields}
        if self.flow:  # one factor for all components, or the divergence would come back
            parts = self.flow.components
            fastest = max(abs(self.ranges[field].centre) + self.ranges[field].radius for field in parts) or 1
            factors |= dict.fromkeys(parts, speed * fastest / max(reach[field] for field in parts))
            means |= dict.fromkeys([*parts, self.flow.pressure], 0.0)
        return replace(waves.scaled(factors), means=means)

    def _balanced(self, waves: Waves, speed: float) -> Waves:
        """Give each field of unknown size, such as a pressure, the size at which it meets the other terms."""
        parts, unknown = (
            self.flow.components if self.flow else [],
            [f for f, r in self.ranges.items() if not r.radius],
        )
        if parts and set(parts) <= set(unknown):
            waves = self._matched(waves, parts, np.array([not held for held in self.held]), speed)
        for field in self.problem.fields:
            if field in self.problem.constraints or (field in unknown and field not in parts):
                waves = self._matched(waves, [field], np.ones(len(self.terms), bool), _PARTNER_SHARE)
        return waves

    def _matched(self, waves: Waves, fields: Sequence[str], drivers: Array, ratio: float) -> Waves:
        holds = np.array([any(name in fields for name, _ in held) for held in self.held])
        for _ in range(3):  # in part steps, since the terms need not be linear
            sizes = self._sizes(waves, self.span)[0]
            pairs = [
                (sizes[own & drivers & ~holds].sum(), sizes[own & holds].sum())
                for own in self.of_equation.values()
            ]
            factors = [ratio * theirs / ours for theirs, ours in pairs if theirs > 0 and ours > 0]
            waves = waves.scaled(dict.fromkeys(fields, min(factors, default=1) ** 0.8))
        return waves

    def _timed(self, waves: Waves) -> tuple[Waves, float]:
        if not self.span:
            return waves, 0.0
        changes = self._sizes(waves, self.span)[1]
        rate, growth = self._rate(changes, self.orders["t"] == 0), self._rate(changes, self.is_local)
        if self.flow:  # its many terms largely cancel, and quick changes excite sound in lattice methods
            rate /= 3
        # Terms without derivatives may make errors grow, so they never get more than a few lifetimes.
        duration = min(self.span * min(self.lifetimes, 1), self.lifetimes / rate, 4 / growth)
        return waves.with_frequency(np.clip(rate * duration, _SWING / 2, _SWING) / duration), duration

    def _rate(self, changes: Array, against: Array) -> float:
        """The frequency at which the highest time derivative is as large as the terms `against`."""
        rates = [1e-9]
        for own in self.of_equation.values():
            if order := self.orders["t"][own].max():
                ratio = changes[own & against].sum() / changes[own & (self.orders["t"] == order)].sum()
                rates.append(ratio ** (1 / order))
        return float(np.nanmax(rates)) * _SWING / self.span

    def _peak_near(self, waves: Waves, side: str, depth: float) -> float:
        """The largest source at a distance from a side, given as a part of the domain."""
        points, position = list(self.points), self.problem.coordinates.index(side[0])
        place = np.interp(1 - depth if side[1] == "+" else depth, (0, 1), self.problem.domain[side[0]])
        points[position] = np.full_like(points[position], place)
        with np.errstate(all="ignore"):
            return float(np.max(np.abs(sum(self.evaluate(waves, *points)))))


def has_interfaces(problem: Problem) -> bool:
    """Whether a coefficient jumps inside a flux, so that no smooth solution has a finite source."""
    return any(residual.has(sp.DiracDelta) for residual in problem.residuals)
