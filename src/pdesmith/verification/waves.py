"""Smooth fields with no symmetry, as sums of waves, and any expression in them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from pdesmith.data.formulas import sampled_function
from pdesmith.language import Problem, Program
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
            field: pattern[:, -1:] * random.uniform(0.6, 1, shape) * np.exp(2j * np.pi * random.random(shape))
            for field in problem.fields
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
        heights = {field: np.concatenate([h, h]) / 2 for field, h in self.heights.items()}
        return replace(
            self, numbers=np.concatenate([self.numbers, reflected]), origin=origin, heights=heights
        )

    def symbol(self, subscript: str) -> Array:
        """What the space derivatives of a subscript multiply each wave by."""
        return np.asarray(
            np.prod((1j * self.numbers) ** [subscript.count(a) for a in self.problem.axes], axis=1)
        )

    def jets(self, wanted: Sequence[tuple[str, str]], point: Sequence[Any]) -> list[Array]:
        """Each (field, subscript) at ``problem.coordinates``."""
        space = point[not self.problem.steady :]
        angles = sum(
            (
                (np.asarray(x)[..., None] - x0) * k
                for x, x0, k in zip(space, self.origin, self.numbers.T, strict=True)
            ),
            np.zeros(len(self.numbers)),
        )
        waves = np.exp(1j * angles)
        elapsed = (
            0.0 if self.problem.steady else np.asarray(point[0])[..., None] - self.problem.domain["t"][0]
        )
        found = []
        for field, subscript in wanted:
            shapes = np.tensordot(waves, self.symbol(subscript)[:, None] * self.heights[field], 1)
            shapes = shapes if self.problem.jets.is_complex else shapes.real
            rate = subscript.count("t")
            swings = self.frequencies**rate * np.cos(
                self.frequencies * elapsed + self.phases + rate * np.pi / 2
            )
            total = sum(shapes[..., m] * swings[..., m] for m in range(len(self.frequencies)))
            found.append(np.asarray(total if subscript else total + self.means[field]))
        return found

    def formula(self, field: str) -> sp.Expr:
        """The field in the problem language."""
        problem, total = self.problem, as_number(self.means[field])
        elapsed = 0 if problem.steady else sp.Symbol("t") - problem.domain["t"][0]
        swings = [sp.cos(f * elapsed + phase) for f, phase in zip(self.frequencies, self.phases, strict=True)]
        for numbers, heights in zip(self.numbers, self.heights[field], strict=True):
            angle = sum(k * sp.Symbol(axis) for k, axis in zip(numbers, problem.axes, strict=True))
            angle -= float(numbers @ self.origin)
            for wave, factors in ((sp.cos(angle), heights), (sp.sin(angle), 1j * heights)):
                factors = factors if problem.jets.is_complex else factors.real
                total += wave * sum(as_number(c) * swing for c, swing in zip(factors, swings, strict=True))
        return total


def evaluator(problem: Problem, expressions: Sequence[sp.Expr]) -> Callable[..., list[Array]]:
    """``evaluate(waves, *coordinates)``: the expressions, with waves for the fields."""
    expanded = [problem.with_values(problem.jets.expand(expression)) for expression in expressions]
    fields = problem.unknowns.found_in(*expanded)
    data = {
        symbol: sampled_function(problem, *parts)
        for symbol, parts in problem.jets.found_in(*expanded).items()
        if symbol not in fields
    }
    program = Program(expanded, [*map(sp.Symbol, problem.coordinates), *fields, *data])

    def evaluate(waves: Waves, *point: Any) -> list[Array]:
        jets = waves.jets(list(fields.values()), point)
        with np.errstate(all="ignore"):
            return program(*point, *jets, *[sampled(*point) for sampled in data.values()])

    return evaluate
