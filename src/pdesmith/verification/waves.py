"""Smooth fields with no symmetry, as sums of waves, and any expression in them."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import sympy as sp

from pdesmith.data.formulas import sampled_function
from pdesmith.language import Problem, Program, to_function
from pdesmith.verification.child import Array
from pdesmith.verification.terms import as_number

# Each row is a wave: its rank among the harmonics of each axis, then its height. The last is a faint
# ripple, which gives even a spectral method an error on the coarsest grid.
_PATTERNS = {
    0: [(1.0,)],
    1: [(1, 1.0), (-1, 0.3), (-2, 0.4), (3, 0.08), (5, 3e-4)],
    2: [(1, 0, 0.6), (0, 1, 0.5), (1, -1, 0.8), (2, 1, 0.25), (1, 2, 0.2), (5, -1, 3e-4)],
    3: [
        *[(1, 0, 1, 0.7), (0, 1, -1, 0.6), (1, -1, 0, 0.8), (1, 1, 1, 0.3)],
        *[(2, 0, 0, 0.15), (0, 2, 0, 0.12), (0, 0, 2, 0.1), (5, -1, 1, 3e-4)],
    ],
}
_FREQUENCIES = np.array([0.0, 0.65, 1.3])


@dataclass(frozen=True)
class Waves:
    """``mean + sum of height[w, m] * exp(i k[w].(x - origin)) * cos(frequency[m] (t - start) + phase[m])``

    for each field; only the real part unless the problem is complex.
    """

    problem: Problem
    numbers: Array
    origin: Array
    heights: Mapping[str, Array]
    means: Mapping[str, complex]
    frequencies: Array
    phases: Array
    liftings: Mapping[str, sp.Expr] = field(default_factory=dict)
    """What is added to a field, as a formula."""

    @classmethod
    def random(cls, problem: Problem, periods: Sequence[float], seed: int) -> "Waves":
        """About `periods` waves along each axis, heights near 1, and a frequency near 1."""
        random = np.random.default_rng(seed)
        pattern = np.array(_PATTERNS[len(problem.axes)])
        numbers = pattern[:, :-1].copy()
        for ranks, axis, count in zip(numbers.T, problem.axes, periods, strict=True):
            jitter = random.uniform(0.85, 1.15, len(ranks))
            if axis in problem.periodic:  # whole numbers with no common factor
                ranks[:] = ranks * count - np.sign(ranks) * (abs(ranks) == 2) * (count > 1)
            else:
                ranks *= count * jitter
            ranks *= 2 * np.pi / np.ptp(problem.domain[axis])
        shape = (len(pattern), len(_FREQUENCIES))
        heights = {
            name: pattern[:, -1:] * random.uniform(0.6, 1, shape) * np.exp(2j * np.pi * random.random(shape))
            for name in problem.fields
        }
        origin = np.array([problem.domain[axis][0] for axis in problem.axes])
        phases = np.array([0.0, 0.0, random.uniform(0.4, 0.7)])
        return cls(problem, numbers, origin, heights, dict.fromkeys(heights, 0.0), _FREQUENCIES, phases)

    def scaled(self, factors: Mapping[str, float]) -> "Waves":
        return replace(self, heights={f: h * factors.get(f, 1) for f, h in self.heights.items()})

    def with_frequency(self, frequency: float) -> "Waves":
        return replace(self, frequencies=frequency * _FREQUENCIES)

    def mirrored(self, side: str) -> "Waves":
        """Even about one side."""
        position = self.problem.axes.index(side[0])
        origin, reflected = self.origin.copy(), self.numbers.copy()
        origin[position] = self.problem.domain[side[0]][side[1] == "+"]
        reflected[:, position] *= -1
        heights = {name: np.concatenate([h, h]) / 2 for name, h in self.heights.items()}
        return replace(self, origin=origin)._of(np.concatenate([self.numbers, reflected]), heights)

    def fitted_to(self, axis: str) -> "Waves":
        """With a whole number of half waves along an axis, so that even about one side is even about both."""
        position, numbers = self.problem.axes.index(axis), self.numbers.copy()
        unit = np.pi / np.ptp(self.problem.domain[axis])
        numbers[:, position] = np.round(numbers[:, position] / unit) * unit
        return replace(self, numbers=numbers)

    def vanishing(self, name: str, powers: Mapping[str, int], value: complex) -> "Waves":
        """A field's distance from `value`, times a power of a quarter sine wave from each side."""
        level = np.zeros((1, len(self.frequencies)), complex)
        heights = {other: np.concatenate([h, level]) for other, h in self.heights.items()}
        heights[name][-1, 0] = self.means[name] - value
        waves = replace(
            self, means={**self.means, name: value if self.problem.jets.is_complex else value.real}
        )
        waves = waves._of(np.concatenate([self.numbers, 0 * self.numbers[:1]]), heights)
        for side in (side for side, power in powers.items() for _ in range(power)):
            position = self.problem.axes.index(side[0])
            here, there = self.problem.domain[side[0]][:: -1 if side[1] == "+" else 1]
            shift = np.eye(len(self.origin))[position] * np.pi / 2 / (there - here)
            half = np.exp(1j * shift[position] * (self.origin[position] - here)) / 2j
            half *= np.sqrt(2) if {side[0] + "-", side[0] + "+"} <= powers.keys() else 1
            factors = {
                other: [0, half, half.conjugate()] if other == name else [1, 0, 0] for other in heights
            }
            waves = waves._of(
                np.concatenate([waves.numbers, waves.numbers + shift, waves.numbers - shift]),
                {
                    other: np.concatenate([c * h for c in factors[other]])
                    for other, h in waves.heights.items()
                },
            )
        return waves

    def plus(self, name: str, lifting: sp.Expr) -> "Waves":
        return replace(self, liftings={**self.liftings, name: self.liftings.get(name, 0) + lifting})

    def _of(self, numbers: Array, heights: Mapping[str, Array]) -> "Waves":
        """With equal waves joined, and empty ones left out."""
        lengths = [np.ptp(self.problem.domain[axis]) for axis in self.problem.axes]
        _, first, groups = np.unique((numbers * lengths).round(6) + 0.0, True, True, axis=0)
        joined = {name: np.eye(len(first))[:, groups.ravel()] @ h for name, h in heights.items()}
        kept = np.any([h.any(axis=1) for h in joined.values()], axis=0)
        return replace(self, numbers=numbers[first][kept], heights={n: h[kept] for n, h in joined.items()})

    def symbol(self, subscript: str) -> Array:
        """What the space derivatives of a subscript multiply each wave by."""
        return np.asarray(
            np.prod((1j * self.numbers) ** [subscript.count(a) for a in self.problem.axes], axis=1)
        )

    def jets(self, wanted: Sequence[tuple[str, str]], point: Sequence[Any]) -> list[Array]:
        """Each (field, subscript) at ``problem.coordinates``."""
        waves = np.ones(len(self.numbers), complex)
        for x, x0, k in zip(point[not self.problem.steady :], self.origin, self.numbers.T, strict=True):
            waves = waves * np.exp(1j * (np.asarray(x)[..., None] - x0) * k)
        elapsed = (
            0.0 if self.problem.steady else np.asarray(point[0])[..., None] - self.problem.domain["t"][0]
        )
        found = []
        for name, subscript in wanted:
            shapes = np.tensordot(waves, self.symbol(subscript)[:, None] * self.heights[name], 1)
            shapes = shapes if self.problem.jets.is_complex else shapes.real
            rate = subscript.count("t")
            swings = self.frequencies**rate * np.cos(
                self.frequencies * elapsed + self.phases + rate * np.pi / 2
            )
            total = sum(shapes[..., m] * swings[..., m] for m in range(len(self.frequencies)))
            if name in self.liftings:
                total = total + to_function(self._lifting(name, subscript), self.problem.coordinates)(*point)
            found.append(np.asarray(total if subscript else total + self.means[name]))
        return found

    def formula(self, name: str, subscript: str = "", place: Mapping[str, float] | None = None) -> sp.Expr:
        """A field or a derivative in the problem language, with the coordinates of `place` fixed."""
        problem, rate, place = self.problem, subscript.count("t"), place or {}
        fixed = {sp.Symbol(letter): sp.Float(value) for letter, value in place.items()}
        elapsed = 0 if problem.steady else sp.Symbol("t").xreplace(fixed) - problem.domain["t"][0]
        swings = [
            f**rate * sp.cos(f * elapsed + phase + rate * np.pi / 2)
            for f, phase in zip(self.frequencies.tolist(), self.phases.tolist(), strict=True)
        ]
        offsets = np.array([place.get(axis, 0.0) for axis in problem.axes]) - self.origin
        factors = self.symbol(subscript) * np.exp(1j * self.numbers @ offsets)
        shapes: dict[tuple[sp.Expr, Any], Array] = defaultdict(lambda: np.zeros(len(swings), complex))
        for numbers, heights in zip(self.numbers, factors[:, None] * self.heights[name], strict=True):
            free = [(k, x) for k, x in zip(numbers, problem.axes, strict=True) if k and x not in place]
            sign = np.sign(free[0][0]) if free else 0.0
            angle = sp.Add(*[float(f"{sign * k:.15g}") * sp.Symbol(x) for k, x in free])
            shapes[angle, sp.cos] += heights
            shapes[angle, sp.sin] += 1j * sign * heights
        least = 1e-13 * abs(factors[:, None] * self.heights[name]).max()
        terms = [
            self._lifting(name, subscript).xreplace(fixed),
            as_number(0 if subscript else self.means[name]),
        ]
        for (angle, wave), heights in shapes.items():
            pairs = zip(heights if problem.jets.is_complex else heights.real, swings, strict=True)
            terms.append(
                wave(angle) * sp.Add(*[as_number(c) * swing for c, swing in pairs if abs(c) > least])
            )
        return sp.Add(*terms)

    def substituted(self, expression: sp.Expr, place: Mapping[str, float]) -> sp.Expr:
        """An expression in the fields as a formula, with the coordinates of `place` fixed."""
        expression = plain(self.problem, expression)
        fields = {
            s: self.formula(*jet, place) for s, jet in self.problem.unknowns.found_in(expression).items()
        }
        return expression.xreplace(fields | {sp.Symbol(key): sp.Float(value) for key, value in place.items()})

    def _lifting(self, name: str, subscript: str) -> sp.Expr:
        return self.problem.jets.differentiate(self.liftings.get(name, sp.S.Zero), subscript)


def normal_of(problem: Problem) -> list[sp.Symbol]:
    return [sp.Symbol(f"n_{axis}") for axis in problem.axes]


def plain(problem: Problem, expression: sp.Expr) -> sp.Expr:
    """In subscripts along the coordinates, and with the parameters' values."""
    expression, jets = problem.with_values(problem.jets.expand(expression)), problem.jets
    while across := {
        s: jet for s, jet in jets.found_in(expression).items() if "n" in jet[1] and not problem.is_box
    }:
        pairs = list(zip(normal_of(problem), problem.axes, strict=True))
        expression = expression.xreplace(
            {
                symbol: sum(n * jets.symbol(name, subscript.replace("n", axis, 1)) for n, axis in pairs)
                for symbol, (name, subscript) in across.items()
            }
        )
    return expression


def evaluator(
    problem: Problem, expressions: Sequence[sp.Expr], has_normal: bool = False
) -> Callable[..., list[Array]]:
    """``evaluate(waves, *coordinates)``: the expressions, with waves for the fields. With `has_normal`, its
    components follow the coordinates."""
    expanded = [plain(problem, expression) for expression in expressions]
    fields = problem.unknowns.found_in(*expanded)
    data = {
        symbol: sampled_function(problem, *parts)
        for symbol, parts in problem.jets.found_in(*expanded).items()
        if symbol not in fields
    }
    normal = normal_of(problem) if has_normal else []
    program = Program(expanded, [*map(sp.Symbol, problem.coordinates), *normal, *fields, *data])

    def evaluate(waves: Waves, *arguments: Any) -> list[Array]:
        point = arguments[: len(problem.coordinates)]
        jets = waves.jets(list(fields.values()), point) if fields else []
        with np.errstate(all="ignore"):
            return program(*arguments, *jets, *[sampled(*point) for sampled in data.values()])

    return evaluate
