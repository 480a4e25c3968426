"""The order in time alone: the step is halved on one grid, whose own error cancels between the runs."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from math import log2

import numpy as np

from pdesmith.numerics.extrapolation import rms
from pdesmith.verification import rates
from pdesmith.verification.cases import Name
from pdesmith.verification.child import Array, Function
from pdesmith.verification.outputs import Crash, Fatal, Output, Pending
from pdesmith.verification.refinement import Refinement
from pdesmith.verification.verdict import Finding, Verdict

MOST_STEPS = 4096
_MOST_VALUES = 2 * 10**7
_FRAMES = 8
_NEGLIGIBLE = 2e-8
"""A term of lower order that shows only below this, as the kinks of a limiter do, cannot matter."""
_FLOOR = 1e-4
"""Below this, gaps that stop falling are put down to rounding and tolerances."""


@dataclass
class TimeStudy:
    """A solver that takes no `case.dt` is given an output time for each step."""

    earlier: Refinement
    takes_dt: bool

    def amend(self, passed: Verdict, demand: float | None) -> Verdict:
        if demand is None and not self.takes_dt:
            return passed._having(untested=["the order in time alone: the solver does not read case.dt"])
        n = min(output.n for output in self.earlier.outputs[-3:])
        n = min(n, 16 * self.earlier.trial.detail) if self.earlier.outputs[0].n <= 16 else n
        steps, gaps = self._gaps(n, demand)
        orders, is_at_floor = rates.observed(gaps, _FLOOR, self.earlier.study.is_single)
        if is_at_floor and not orders and gaps[0] > 1e-10:
            gaps = gaps[:1]  # on a floor from the first
            is_at_floor = False
        order = round(rates.typical(orders), 2) + 0.0 if orders else None
        holds = rates.meets(orders, is_at_floor, demand or 0.7, is_last_word=True) if gaps else None
        if holds is None or (not holds and (order or 0) < 0.5):
            why = (
                "halving the step shows no steady order above its rounding and tolerances"
                if gaps
                else "the step has no effect on it"
            )
            if demand is None:
                return passed._having(untested=[f"the order in time alone: {why}"])
            return replace(
                passed, status="inconclusive", message=f"the solver's order in time is unknown: {why}"
            )
        if order is None:
            return passed._having(tested=["the order in time: the error of a step is below rounding"])
        passed = replace(passed, time_order=order)
        if demand is None or holds:
            return passed._having(tested=[f"the order in time, which is {order:.1f}"])
        last = len(orders)
        if (power := self._power_of_cell(n, min(steps[last], MOST_STEPS // 4))) > 0.6:
            passed = replace(passed, time_order=(order := round(order + power, 2)))
            if order > demand - rates.SLACK:
                told = f"the leading error is like dt^{order - power:.0f}*dx^{power:.0f}"
                return passed._having(tested=[f"the order in time: {told}"])
        message = f"the observed order in time is {order}, below the {demand:g} demanded"
        findings = (Finding("order", message + self._cause(n, steps[last], gaps[last])),)
        return replace(
            passed, status="failed", message="the solver converges too slowly in time", findings=findings
        )

    def _gaps(self, n: int, demand: float | None) -> tuple[list[int], list[float]]:
        """How far each run is from the one with twice its step, from where that begins to fall."""
        steps: list[int] = []
        gaps: list[float] = []
        count, before = _FRAMES, None
        while count <= (MOST_STEPS if demand else MOST_STEPS // 8 if gaps[2:] else MOST_STEPS):
            if not self.takes_dt and count * n ** len(self.earlier.trial.problem.axes) > _MOST_VALUES:
                break
            output = self._run(n, count)
            gap = self._gap(before, output)
            # Until the step is below the solver's own limit, two runs may be the same.
            is_same = gap is not None and gap < 1e-6 * (gaps[-1] if gaps else 1e-8)
            if gap is None or is_same or (gaps and gap > max(gaps[0], _FLOOR)):
                steps, gaps = [], []
            if gap and gap < 1 and not is_same:
                steps, gaps = [*steps, count], [*gaps, gap]
                if gap < (_NEGLIGIBLE if len(gaps) > 4 else 1e-11) or (
                    len(gaps) > 2 and gaps[-3] < gap < _FLOOR
                ):
                    break
            count, before = 2 * count, output
        return steps, gaps

    def _power_of_cell(self, n: int, count: int) -> float:
        """As in Lax-Wendroff, a term such as dt*dx^2 is of first order in dt alone. On a coarse grid it can
        hide a plain one, so it must keep shrinking with the cells."""
        power, before = 0.0, self._gap(self._run(n, count // 2), self._run(n, count))
        for finer in n * 2 ** np.arange(1, 5 if len(self.earlier.trial.problem.axes) < 2 else 3):
            gap = self._gap(self._run(int(finer), count // 2), self._run(int(finer), count))
            if not (before and gap and gap < 1) or (power := log2(before / gap)) < 0.6:
                break
            before = gap
        return power

    def _cause(self, n: int, count: int, gap: float) -> str:
        """Holds each kind of data constant. If the error then goes, that kind is read at a wrong time."""
        inputs = self.earlier.trial.inputs
        assert inputs.times is not None
        for kind in ("source", "boundary", "definitions") if self.earlier.bench.solver.shows_reads else ():
            held = {
                name: _held(function, inputs.times[0])
                for name, function in inputs.functions.items()
                if name[0] == kind
            }
            runs = [self._run(n, count // part, held) for part in (4, 2, 1)] if held and count >= 32 else []
            coarse, fine = (self._gap(*runs[:2]), self._gap(*runs[1:])) if runs else (None, None)
            if coarse and fine and fine < gap / 3 and log2(coarse / fine) > 1.5:
                return (
                    f"; that error goes when case.{kind} is constant in time, so check the time of each stage"
                )
        return ""

    def _run(self, n: int, count: int, functions: Mapping[Name, Function] | None = None) -> Output | None:
        inputs = self.earlier.trial.inputs
        assert inputs.times is not None
        start, end = inputs.times[[0, -1]]
        inputs = replace(
            inputs,
            times=np.linspace(start, end, 1 + (_FRAMES if self.takes_dt else count)),
            functions={**inputs.functions, **(functions or {})},
            longest_step=lambda _: (end - start) / count,
        )
        try:
            return self.earlier.bench.run(inputs, n)
        except Fatal:
            raise
        except (Crash, Pending):
            return None

    def _gap(self, first: Output | None, second: Output | None) -> float | None:
        if not (first and second):
            return None
        study = self.earlier.study
        with suppress(ValueError):  # nodes that depend on the step
            return max(
                rms(_frames(first, name) - _frames(second, name)) / study.scales[name]
                for name in first.own
                if name not in study.problem.constraints
            )
        return None


def _held(function: Function, time: float) -> Function:
    return lambda _, *place: function(time, *place)


def _frames(output: Output, name: str) -> Array:
    values = output.own[name][1]
    return values[:: (len(values) - 1) // _FRAMES][1:]
