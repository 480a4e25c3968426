"""Which parts of a case a solver takes from it, and which it has built in."""

from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from pdesmith.verification.cases import Inputs, Name, inputs_of, statements_of
from pdesmith.verification.outputs import Crash, Fatal, Output, Pending
from pdesmith.verification.refinement import Bench
from pdesmith.verification.steps import stable_step
from pdesmith.verification.waves import Waves

_GRIDS = (8, 16, 32)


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
        return self.matters(replace(changed, longest_step=self.inputs.longest_step))

    def _takes_dt(self) -> bool:
        assert self.first
        if self.inputs.times is None or self.inputs.longest_step or self.bench.solver.shows_reads:
            return ("dt",) in self.first.read or self.inputs.longest_step is not None
        step = float(np.ptp(self.inputs.times)) / 512
        return self.matters(replace(self.inputs, longest_step=lambda _: step), 0)

    def matters(self, inputs: Inputs, least: float = 1e-6) -> bool:
        assert self.first
        try:
            return _differ(self.first, self.bench.run(inputs, self.first.n), least)
        except (Crash, Pending):
            return True


def _size(output: Output) -> float:
    return max(float(abs(values).max()) for _, values in output.own.values())


def _differ(first: Output, second: Output, least: float) -> bool:
    pairs = [(values, second.own[name][1]) for name, (_, values) in first.own.items() if name in second.own]
    return any(a.shape != b.shape or abs(a - b).max() > least * abs(a).max() for a, b in pairs)
