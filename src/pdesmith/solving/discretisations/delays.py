"""Delay differential equations, by the method of steps with classical Runge-Kutta.

No step is longer than a delay, so a delayed value is always known: from ``[initial]`` before the start, and
later from the cubic through the ends of a step. Steps end where the kink at the start comes back.
"""

from bisect import bisect_right
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
import sympy as sp

from pdesmith.data.formulas import formula
from pdesmith.language import to_text
from pdesmith.numerics import Array
from pdesmith.numerics.runge_kutta import TABLEAUX, Stage, runge_kutta
from pdesmith.numerics.stepping import AdaptiveSteps, Step, march
from pdesmith.solving.discretisations.grids.runs import Grid, GridRun
from pdesmith.solving.discretisations.spectral import SpectralGrids
from pdesmith.solving.features import Features, find_features
from pdesmith.solving.request import DEFAULT_RTOL
from pdesmith.solving.stops import Breakdown, OutOfScope, Reason, Unsuitable
from pdesmith.solving.task import Task

_FEWEST_STEPS = 64
_SMOOTHED = 3
"""After so many delays, the kink at the start is too faint to lower the order."""


class Delays(SpectralGrids):
    name = "delays"
    reason = "the equations hold delayed values; Runge-Kutta steps take them from the solution so far"
    time_order = 4
    cost = 1e-7

    def __init__(self, task: Task) -> None:
        problem, system, jets = task.problem, task.system, task.problem.jets
        if task.times is None or system.axes or not problem.operators:
            raise OutOfScope("it is for equations in t alone that hold a delay")
        super().__init__(task, 1)
        self.times, self.stand_ins = task.times, list(problem.operators)
        self.variables = [
            jets.symbol(f, "t" * k) for f in system.fields for k in range(problem.time_order(f))
        ]
        self.delays = [
            system.value(problem.with_constants(o.args[1])).real for o in problem.operators.values()
        ]
        if min(self.delays) <= 0 or not min(system.rates):
            raise Unsuitable("each delay must be above zero, and each field must have a time derivative")
        rates = [self._rate(jets.differentiate(variable, "t")) for variable in self.variables]
        self.rates = system.compile(rates, [*self.variables, *map(_delayed, self.stand_ins)], [])
        self.shown = [self.variables.index(sp.Symbol(field)) for field in system.fields]
        self.sources = [self.variables.index(operator.args[0]) for operator in problem.operators.values()]
        self.history = [formula(problem, problem.initial.get(v.name, sp.S.Zero)) for v in self.variables]

    @cached_property
    def _past(self) -> Features:
        """The jumps and narrow features of the history, which act as a source one delay later."""
        problem, start = self.task.problem, self.task.system.start
        source = " + ".join(f"({to_text(value)})" for value in problem.initial.values())
        past = problem.replaced(
            equations=[f"{field}_t = {source}" for field in problem.fields],
            domain={"t": [start - max(self.delays), start]},
            initial=dict.fromkeys(problem.fields, 0),
            outputs=None,
            events=None,
        )
        return find_features(past, self.task.request.rtol or DEFAULT_RTOL)["t"]

    def solved_on(self, grid: Grid, substeps: int, previous: GridRun | None) -> GridRun:
        task, start, end = self.task, float(self.times[0]), float(self.times[-1])
        stops, nudge = self._stops(), 1e-13 * (end - start) + 2 * np.spacing(abs(end))
        state = np.array([value(start) for value in self.history], task.system.dtype)
        times, states, slopes = [start], [state], list[tuple[Array, Array]]()

        def past(row: int, time: float) -> complex:
            if time <= start or not slopes:
                return complex(self.history[row](min(time, start)))
            index = min(bisect_right(times, time), len(slopes)) - 1
            size, (first, last) = times[index + 1] - times[index], slopes[index]
            s, low, high = (time - times[index]) / size, states[index][row], states[index + 1][row]
            bend = (1 - 2 * s) * (high - low) + size * ((s - 1) * first[row] + s * last[row])
            return complex(low + s * (high - low) + s * (s - 1) * bend)

        def slope(time: float, state: Array) -> Array:
            pairs = zip(self.sources, self.delays, strict=True)
            delayed = np.array([past(row, time - delay) for row, delay in pairs])
            return np.array(self.rates(time, *state, *(delayed if state.dtype == complex else delayed.real)))

        def solve(stage: Stage) -> Array:
            # Just inside the step, so that a jump at either end is seen from the right side.
            time = np.clip(stage.before[0], times[-1] + nudge, stops[bisect_right(stops, times[-1])] - nudge)
            return np.asarray(stage.base + stage.size * slope(float(time), stage.before[1]))

        briefest = min(found.widths.min(initial=np.inf) for found in (task.features["t"], self._past))
        longest = min(*self.delays, briefest, (end - start) / _FEWEST_STEPS) / substeps
        frames, failure = [state[self.shown]], None
        steps = march(
            runge_kutta(TABLEAUX["rk4"], solve),
            AdaptiveSteps(4, lambda _: longest),
            Step(start, state),
            stops,
        )
        with np.errstate(all="ignore"):
            for step, is_frame in task.framed(steps):
                if not abs(step.state).max() < 1e150:
                    failure = Breakdown(Reason.UNSTABLE, time=step.time)
                    break
                slopes.append((step.stages[0], step.stages[-1]))
                times.append(step.time)
                states.append(step.state)
                frames += [step.state[self.shown]] if is_frame else []
        sizes = abs(np.array(states))[:, self.shown].max(axis=0)
        return GridRun(
            grid=grid, frames=np.array(frames), magnitudes=sizes, steps=len(slopes), failure=failure
        )

    def _stops(self) -> list[float]:
        """The frames, the jumps of the data, and the echoes of those and of the start."""
        lags = [sum(c) for n in range(_SMOOTHED + 1) for c in combinations_with_replacement(self.delays, n)]
        echoes = np.add.outer(
            [self.times[0], *self.task.features["t"].breaks, *self._past.breaks], lags
        ).ravel()
        stops = self.times
        for time in echoes[(stops[0] < echoes) & (echoes < stops[-1])]:
            stops = np.union1d(stops, time) if abs(stops - time).min() > 1e-11 * np.ptp(stops) else stops
        return list(stops[1:].tolist())

    def _rate(self, rate: sp.Symbol) -> sp.Expr:
        """From the one equation that holds it, linearly and with no other such rate."""
        problem, jets = self.task.problem, self.task.problem.jets
        if rate in self.variables:
            return rate
        delayed = {symbol: _delayed(symbol) for symbol in self.stand_ins}
        for residual in (problem.with_constants(e.residual.xreplace(delayed)) for e in problem.equations):
            inertia = jets.slope(residual, rate)
            if {*problem.unknowns.found_in(residual)} - {*self.variables} == {rate} and not inertia.has(rate):
                return -residual.xreplace({rate: sp.S.Zero}) / inertia
        raise Unsuitable("each equation must hold the highest time derivative of one field, linearly")


def _delayed(stand_in: sp.Symbol) -> sp.Symbol:
    return sp.Symbol(f"#{stand_in}")
