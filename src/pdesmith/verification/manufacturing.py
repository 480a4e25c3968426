"""Choosing a solution to manufacture: in the problem's own range, and such that every term matters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import sympy as sp

from pdesmith.language import Problem
from pdesmith.verification.child import Array
from pdesmith.verification.ranges import Range, scatter
from pdesmith.verification.terms import Term, terms_of
from pdesmith.verification.waves import Waves, evaluator

LEAST_SHARE = 0.02
"""A term weaker than this, relative to its whole equation, is held to the accuracy of one this strong."""
_SWING = 2.4
"""The most that a wave's phase advances during a case."""


class CannotManufacture(Exception):
    """No smooth solution suits this problem. The message says why."""


@dataclass(frozen=True)
class Design:
    waves: Waves
    duration: float
    """How long the case lasts; zero if it is steady."""
    weakest: dict[str, tuple[float, str]]
    """For each field, the least share that a term has of its equation, and that term's name."""
    singular: tuple[str, ...]
    """The sides on which a coefficient is infinite, as 1/r is on an axis."""
    satisfied: tuple[str, ...]
    """The fields whose equation the waves satisfy with no source."""


def design(problem: Problem, ranges: Mapping[str, Range], seed: int, lifetimes: float) -> Design:
    """The case lasts `lifetimes` of the equation's own time scale, or as long as the problem if shorter."""
    designer = _Designer(problem, ranges, seed, lifetimes)
    counts = (0.5, 1, 2, 4, 8)[: 6 - len(problem.axes)]
    choices = product(*[counts[axis in problem.periodic :] for axis in problem.axes])
    tried = [designer.attempt(periods) for periods in choices]
    effort, best = min(tried, key=lambda pair: pair[0])
    if not np.isfinite(effort):
        raise CannotManufacture("the equation has no finite value for smooth fields in the problem's range")
    return best


class _Designer:
    def __init__(self, problem: Problem, ranges: Mapping[str, Range], seed: int, lifetimes: float) -> None:
        self.problem, self.ranges, self.seed, self.lifetimes = problem, ranges, seed, lifetimes
        self.terms: list[Term] = []
        owners = []
        for field, equation in zip(problem.fields, problem.equations, strict=True):
            self.terms += (own := terms_of(problem, equation))
            owners += [field] * len(own)
        self.of_equation = {field: np.array(owners) == field for field in problem.fields}
        self.held = [problem.unknowns.found_in(problem.jets.expand(t.body)).values() for t in self.terms]
        self.rates = self._orders("t")
        self.is_local = np.array([not any(subscript for _, subscript in held) for held in self.held])
        self.evaluate = evaluator(problem, [term.expression for term in self.terms])
        self.points = scatter(problem, 600)
        self.span = 0.0 if problem.steady else float(np.ptp(problem.domain["t"]))
        self.singular = self._singular_sides()

    def attempt(self, periods: tuple[float, ...]) -> tuple[float, Design]:
        """A design, and a guess at the cells that a solver would need to show its weakest term."""
        waves = Waves.random(self.problem, periods, self.seed)
        for side in self.singular:
            waves = waves.mirrored(side)
        waves = self._balanced(self._in_range(waves))
        duration = 0.0
        if self.span:
            # Terms without derivatives may make errors grow, so they never get more than a few lifetimes.
            rate, growth = self._rate(waves, self.rates == 0), self._rate(waves, self.is_local)
            duration = min(self.span, self.lifetimes / rate, 4 / growth)
            waves = waves.at_pace(np.clip(rate * duration, 1.2, _SWING) / duration)
        if self.singular and not self._is_finite_beside_sides(waves):
            return np.inf, Design(waves, duration, {}, self.singular, ())
        sizes, changes = self._sizes(waves, duration)
        coarseness = np.max(
            [
                np.ones(len(sizes)),
                *[(self._orders(a) > 0) * 2.0 * p for a, p in zip(self.problem.axes, periods, strict=True)],
            ],
            axis=0,
        )
        weakest, efforts = {}, []
        for field, own in self.of_equation.items():
            shares = np.where(own & (sizes > 0), sizes / changes[own].sum(), np.inf)
            weakest[field] = float(min(shares.min(), 1)), self.terms[shares.argmin()].name
            roughness = (changes * coarseness**2)[own].sum() / changes[own].sum()
            efforts.append(roughness / max(weakest[field][0], LEAST_SHARE / 10))
        effort = np.max(efforts) * np.prod(periods) ** 0.75 if np.isfinite(sizes).all() else np.inf
        return float(np.nan_to_num(effort, nan=np.inf, posinf=np.inf)), Design(
            waves, duration, weakest, self.singular, self.problem.constraints if self.flowing else ()
        )

    def _orders(self, coordinate: str) -> Array:
        return np.array([max((sub.count(coordinate) for _, sub in held), default=0) for held in self.held])

    def _sizes(self, waves: Waves, duration: float) -> tuple[Array, Array]:
        """The root mean square of each term, and of its variation with the fields."""
        points = list(self.points)
        if self.span:
            start = self.problem.domain["t"][0]
            points[0] = start + (points[0] - start) * duration / self.span
        values = np.array(np.broadcast_arrays(*self.evaluate(waves, *points), points[0])[:-1])
        with np.errstate(all="ignore"):
            return np.sqrt(np.mean(abs(values) ** 2, axis=1)), values.std(axis=1) * [
                bool(h) for h in self.held
            ]

    def _in_range(self, waves: Waves) -> Waves:
        """Frequencies are set so that the waves swing fully over the problem's span."""
        waves = waves.at_pace(_SWING / (self.span or 1))
        waves, flowing = _solenoidal(waves)
        fields = self.problem.fields
        reach = dict(
            zip(fields, np.abs(waves.jets([(f, "") for f in fields], self.points)).max(axis=1), strict=True)
        )
        factors = {field: (self.ranges[field].radius or 1) / reach[field] for field in fields}
        means = {field: self.ranges[field].centre for field in fields}
        if flowing:  # one factor for all components, or the divergence would come back
            speed = max(abs(self.ranges[field].centre) + self.ranges[field].radius for field in flowing) or 1
            factors |= dict.fromkeys(flowing, 0.7 * speed / max(reach[field] for field in flowing))
            means |= dict.fromkeys(flowing, 0.0)
        self.flowing = flowing
        return replace(waves.scaled(factors), means=means)

    def _balanced(self, waves: Waves) -> Waves:
        """Give each field of unknown size, such as a pressure, the size at which it meets the other terms."""
        groups = [self.flowing, *[[field] for field in self.problem.fields if field not in self.flowing]]
        for group in groups:
            if group and all(f in self.problem.constraints or not self.ranges[f].radius for f in group):
                holds = np.array([any(name in group for name, _ in held) for held in self.held])
                drives = ~holds & [group != self.flowing or not held for held in self.held]
                for _ in range(3):  # half steps, since the terms need not be linear
                    sizes = self._sizes(waves, self.span)[0]
                    pairs = [
                        (sizes[own & drives].sum(), sizes[own & holds].sum())
                        for own in self.of_equation.values()
                    ]
                    ratios = [0.5 * theirs / ours for theirs, ours in pairs if theirs > 0 and ours > 0]
                    waves = waves.scaled(dict.fromkeys(group, min(ratios, default=1) ** 0.75))
        return waves

    def _rate(self, waves: Waves, against: Array) -> float:
        """The frequency at which the highest time derivative is as large as the terms `against`."""
        changes, rates = self._sizes(waves, self.span)[1], []
        for own in self.of_equation.values():
            if order := self.rates[own].max():
                ratio = changes[own & against].sum() / changes[own & (self.rates == order)].sum()
                rates.append(ratio ** (1 / order) * _SWING / self.span)
        return float(np.nanmax([*rates, 1e-9 / self.span]))

    def _on_side(self, waves: Waves, side: str, depth: float) -> Array:
        low, high = self.problem.domain[side[0]]
        points = list(self.points)
        place = high - depth * (high - low) if side[1] == "+" else low + depth * (high - low)
        points[self.problem.coordinates.index(side[0])] = np.full_like(points[0], place)
        return np.asarray(abs(sum(self.evaluate(waves, *points))))

    def _singular_sides(self) -> tuple[str, ...]:
        waves = self._in_range(Waves.random(self.problem, [1] * len(self.problem.axes), self.seed))
        sides = [axis + end for axis in self.problem.axes for end in "-+"]
        return tuple(side for side in sides if not np.isfinite(self._on_side(waves, side, 0)).all())

    def _is_finite_beside_sides(self, waves: Waves) -> bool:
        return all(
            self._on_side(waves, s, 1e-4).max() < 3 * self._on_side(waves, s, 1e-2).max()
            for s in self.singular
        )


def _solenoidal(waves: Waves) -> tuple[Waves, list[str]]:
    """Waves that satisfy each constraint such as u_x + v_y = 0, and the fields that those constrain.

    The flow keeps its pattern and only swells, so that points of zero shear stay put. Its pressure starts
    from zero, which is all that a solver with a weakly compressible fluid can assume.
    """
    problem, heights, flowing = waves.problem, dict(waves.heights), []
    for pressure in problem.constraints:
        residual = problem.residuals[problem.fields.index(pressure)]
        found = problem.unknowns.found_in(residual)
        slopes = {symbol: problem.jets.slope(residual, symbol) for symbol in found}
        fields = list(dict.fromkeys(name for name, _ in found.values()))
        is_plain = all(s.is_number for s in slopes.values()) and all(
            sub and "t" not in sub for _, sub in found.values()
        )
        if len(fields) < 2 or not is_plain:
            continue
        row = np.zeros((len(fields), len(waves.numbers), 1), complex)
        for symbol, (name, subscript) in found.items():
            row[fields.index(name), :, 0] += complex(slopes[symbol]) * waves.symbol(subscript)
        flow = np.array([heights[field][:, :1] for field in fields])
        flow -= row.conj() * (row * flow).sum(0) / np.maximum((abs(row) ** 2).sum(0), 1e-300)
        heights |= dict(zip(fields, flow * [1, 0, 0.5], strict=True))
        heights[pressure] = heights[pressure][:, :1] * [1, -1 + problem.steady, 0]
        flowing += fields
    return replace(waves, heights=heights), flowing


def has_interfaces(problem: Problem) -> bool:
    """Whether a coefficient jumps inside a flux, so that no smooth solution has a finite source."""
    return any(residual.has(sp.DiracDelta) for residual in problem.residuals)
