"""Which parts of a case a solver takes from it, and which it has built in."""

from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from pdesmith.language import Partial, Problem, to_text
from pdesmith.verification.cases import Inputs, Name, inputs_of, statements_of
from pdesmith.verification.outputs import BlowUp, Crash, Fatal, Output, Pending
from pdesmith.verification.ranges import scatter
from pdesmith.verification.refinement import Bench
from pdesmith.verification.steps import stable_step
from pdesmith.verification.waves import Waves

_GRIDS = (8, 16, 32)
_FACTORS = (0.87, 0.93, 0.8, 0.9, 0.84, 0.96)
"""Mild, so that no parameter leaves its physical range; and unlike, so that no ratio of two stays."""
_LENGTHS = (0.8, 0.6, 0.4)
"""In ratios that square cells can fill."""


@dataclass(frozen=True)
class Hooks:
    built_in: Set[Name] = frozenset()
    takes_dt: bool = False
    longest_step: Callable[[int], float] | None = None
    """For a solver that must be given its step."""

    def lacks(self, kind: str) -> bool:
        return any(name[0] == kind for name in self.built_in)


class HookSearch:
    """Short, coarse runs on the problem's own data, each with one thing changed."""

    def __init__(self, bench: Bench, inputs: Inputs, waves: Waves) -> None:
        self.bench, self.inputs, self.waves, self.problem = bench, inputs, waves, inputs.problem
        self.first: Output | None = None

    def hooks(self) -> Hooks:
        """Raises `Fatal`. A solver that never works is taken to honour them all."""
        self.first = self._first_output()
        if self.first is None and not self.problem.steady:
            self._give_steps()
        if self.first is None:
            return Hooks()
        built_in = frozenset(name for name in self._needed() if not self._is_honoured(name))
        return Hooks(built_in, self._takes_dt(), self.inputs.longest_step)

    def other_values(self, hooks: Hooks) -> tuple[Problem, list[str]]:
        """The problem with each parameter and range changed that the solver follows, and their names."""
        problem, statements = self.problem, statements_of(self.problem)
        held = sp.Tuple(*[statements[name][1] for name in hooks.built_in if name[0] != "source"])
        values = {
            name: problem.parameters[name] * factor
            for name, factor in zip(self._free_parameters(held), _FACTORS, strict=False)
        }
        values = {name: value for name, value in values.items() if self._follows_parameter(name, value)}
        typed = problem.document.get("parameters", {})
        primary = {name: value for name, value in values.items() if not isinstance(typed[name], str)}
        ranges = {axis: ends for axis, ends in self._other_ranges(held) if self._follows_range(axis, ends[0])}
        if changed := primary or values:
            problem = problem.with_parameters({name: v if v.imag else v.real for name, v in changed.items()})
        if ranges:
            problem = problem.replaced(
                domain=problem.document["domain"] | {a: list(r) for a, r in ranges.items()}
            )
        texts = [f"{name} = {problem.parameters[name]:.4g}" for name in changed]
        return problem, texts + [
            f"{axis} from {low:.4g} to {high:.4g}" for axis, (low, high) in ranges.items()
        ]

    def _first_output(self) -> Output | None:
        for n in _GRIDS:
            try:
                return self.bench.run(self.inputs, n)
            except Fatal:
                raise
            except Crash:
                continue
        return None

    def _give_steps(self) -> None:
        """Steps in proportion to the cells if the solver bears them, and else those of an explicit method."""
        assert self.inputs.times is not None
        span, plain, stable = np.ptp(self.inputs.times), self.inputs, stable_step(self.problem, self.waves)
        self.inputs, n = replace(plain, longest_step=stable), 64 if len(self.problem.axes) < 2 else 32
        if (first := self._first_output()) is None:
            self.inputs = plain
            return
        self.first = first
        if span / n > 10 * stable(n):
            long = replace(plain, longest_step=lambda n: span / n)
            with suppress(Crash):
                if _size(self.bench.run(long, n)) <= 10 * _size(first):
                    self.inputs, self.first = long, self.bench.run(long, first.n)

    def _needed(self) -> Iterator[Name]:
        problem = self.problem
        surplus = {
            ("boundary", side, c.key) for side, given in problem.boundary.items() for c in given if c.surplus
        }
        for name in self.inputs.functions:
            if name[0] == "initial":
                field, rate = problem.unknowns.split(sp.Symbol(name[1])) or (name[1], "")
                is_needed = len(rate) < problem.time_order(field)
            else:
                is_needed = name not in surplus and not (
                    name[0] == "source" and name[1] in problem.constraints
                )
            if is_needed:
                yield name

    def _is_honoured(self, name: Name) -> bool:
        assert self.first
        if self.bench.solver.shows_reads:
            return name in self.first.read
        operator, value = statements_of(self.problem)[name]
        other = 0.9 * value if name[0] == "definitions" else operator
        changed = inputs_of(self.problem, self.inputs.times, {name: other}, self.waves)
        return self._matters(replace(changed, longest_step=self.inputs.longest_step))

    def _takes_dt(self) -> bool:
        assert self.first
        if self.inputs.times is None or self.inputs.longest_step or self.bench.solver.shows_reads:
            return ("dt",) in self.first.read or self.inputs.longest_step is not None
        step = float(np.ptp(self.inputs.times)) / 512
        return self._matters(replace(self.inputs, longest_step=lambda _: step), 0)

    def _matters(self, inputs: Inputs, least: float = 1e-6) -> bool:
        assert self.first
        try:
            return _differ(self.first, self.bench.run(inputs, self.first.n), least)
        except (Crash, Pending):
            return True

    def _follows_parameter(self, name: str, value: complex) -> bool:
        """The functions stay as they are."""
        problem = copy(self.problem)
        problem.parameters = problem.parameters | {name: value}
        return self._matters(replace(self.inputs, problem=problem))

    def _follows_range(self, axis: str, first: float) -> bool:
        """Whether the nodes cover a longer range, which starts elsewhere if `first` does."""
        assert self.first
        problem, (low, high) = copy(self.problem), self.problem.domain[axis]
        low, length = low + 5 * (first - low), high - low
        problem.domain = problem.domain | {axis: (low, low + 1.75 * length)}
        try:
            self.bench.run(replace(self.inputs, problem=problem), self.first.n)
        except (Crash, Pending) as end:
            return isinstance(end, BlowUp | Pending)
        return True

    def _free_parameters(self, held: sp.Basic) -> list[str]:
        """Plain coefficients. One in an exponent or an argument may have to be whole, or to fit a period."""
        problem = self.problem
        laws = sp.Tuple(
            *[equation.residual for equation in problem.equations],
            *[condition.operator for given in problem.boundary.values() for condition in given],
        )
        inner = [call for call in laws.atoms(sp.Function) if not isinstance(call, Partial)]
        fixed = sp.Tuple(held, *inner, *[power.exp for power in laws.atoms(sp.Pow)]).free_symbols
        moves = {}
        for name, value in problem.parameters.items():
            if value and (near := problem.nudged(name, 0.9 * value)):
                moves[name] = {
                    sp.Symbol(key) for key, new in near.parameters.items() if new != problem.parameters[key]
                }
        return [name for name, moved in moves.items() if moved & laws.free_symbols and not moved & fixed]

    def _other_ranges(self, held: sp.Basic) -> Iterator[tuple[str, tuple[float, float]]]:
        """Parts of the box, in which every coefficient keeps its meaning."""
        problem, laws = self.problem, sp.Tuple(*self.problem.residuals)
        is_pieced = laws.has(sp.Piecewise, sp.DiracDelta) or problem.data
        for axis, length in zip(
            problem.axes if problem.is_box and not is_pieced else (), _LENGTHS, strict=False
        ):
            x, (low, high) = sp.Symbol(axis), problem.domain[axis]
            if not (held.has(x) or (axis in problem.periodic and laws.has(x))):
                has_pole = laws.xreplace({x: sp.Float(low)}).has(sp.zoo, sp.nan) or laws.has(1 / x)
                first = low + (0 if has_pole else 0.1) * (high - low)
                yield axis, (first, first + length * (high - low))


def at_later_times(first: Inputs, hooks: Hooks) -> Iterator[tuple[Problem, str]]:
    """The problem with its coefficients moved in time, so that a case as short as the `first` meets the least
    or the greatest value of one; each with words for it."""
    problem, t = first.problem, sp.Symbol("t")
    assert first.times is not None
    (start, end), duration = problem.domain["t"], float(np.ptp(first.times))
    moving = {
        name[1]: value
        for name, (_, value) in statements_of(problem).items()
        if name[0] == "definitions" and value.has(t) and name not in hooks.built_in
    }
    times, shifts = np.linspace(start, end, 201), [0.0]
    for name in moving:
        values = first.functions["definitions", name](times[:, None], *scatter(problem, 200)[1:]).real
        seen = values[times <= start + duration]
        for extreme, reached in ((values.min(axis=1), seen.min()), (-values.max(axis=1), -seen.max())):
            shift = float(np.clip(times[extreme.argmin()] - duration / 2, start, end - duration) - start)
            is_new = reached - extreme.min() > 0.2 * np.ptp(values) or extreme.min() < 0 <= reached
            if is_new and min(abs(shift - other) for other in shifts) > duration / 2:
                shifts.append(shift)
                moved = {key: to_text(value.xreplace({t: t + shift})) for key, value in moving.items()}
                there = values[
                    (times >= start + shift) & (times <= start + shift + duration + times[1] - start)
                ]
                yield (
                    problem.replaced(definitions=problem.document["definitions"] | moved),
                    f"with {name} from {there.min():.3g} to {there.max():.3g}, as it is after t = {start + shift:.3g}",
                )


def _size(output: Output) -> float:
    return max(float(abs(values).max()) for _, values in output.own.values())


def _differ(first: Output, second: Output, least: float) -> bool:
    pairs = [(values, second.own[name][1]) for name, (_, values) in first.own.items() if name in second.own]
    return any(a.shape != b.shape or abs(a - b).max() > least * abs(a).max() for a, b in pairs)
