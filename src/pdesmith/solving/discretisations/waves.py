"""Waves on a line, from data with kinks. Kinks travel, so every piece is split, and the steps too.

Radau's method damps the waves that the grid cannot hold, which would otherwise cost most of the steps.
"""

from typing import cast

import numpy as np

from pdesmith.solving.discretisations.collocation.dae import CollocationDae
from pdesmith.solving.discretisations.collocation.equations import Equations
from pdesmith.solving.discretisations.collocation.stepping import Integration
from pdesmith.solving.discretisations.grids.pieces import PiecewiseAxis
from pdesmith.solving.discretisations.grids.runs import Grid, GridRun
from pdesmith.solving.discretisations.piecewise import PiecewiseChebyshev
from pdesmith.solving.stability import local_rates
from pdesmith.solving.stops import OutOfScope, Unsuitable
from pdesmith.solving.task import Task

_TERMS = 14
_FIRST_PIECES = 6
_MOST_FIRST_PIECES = 100
_PHASE = 8.0
"""In radians: how far the shortest wave that a piece holds may advance in one step."""


class TravellingKinks(PiecewiseChebyshev):
    name = "waves"
    steps_follow_grid = True

    def __init__(self, task: Task) -> None:
        system = task.system
        if len(system.axes) != 1 or min(system.rates) < 2 or system.orders.max() != 2:
            raise OutOfScope("it needs equations of second order in time and on a line")
        super().__init__(task)
        short, shorter = (local_rates(system, k / system.lengths) for k in (1e4, 2e4))
        highest = [
            slope
            for residual in system.residuals
            for jet, slope in zip(system.jets(residual).values(), system.slopes(residual), strict=True)
            if jet.rate + jet.orders[0] >= 2
        ]
        if not (abs(abs(shorter.imag) / abs(short) - 2) < 0.01).all() or any(map(system.jets, highest)):
            raise OutOfScope("short waves must travel at a speed of their own, whatever the solution")
        if any(
            jet.rate > 1
            for rule in self.layout.rules
            if rule.label
            for jet in system.jets(rule.expression).values()
        ):
            raise Unsuitable("a mass at an end may vibrate faster than the grid")
        order = system.scattered[0].argsort()
        self._places, self._speeds = (
            system.scattered[0][order],
            abs(short).min(axis=1)[order] * system.lengths[0] / 1e4,
        )
        self._first = self._axis_in_travel_time()
        self.reason = f"waves carry kinks everywhere, so all pieces are split alike; {self.collocation}"

    def first_grid(self) -> Grid:
        return (self._first,)

    def next_grid(self, run: GridRun) -> tuple[Grid, bool]:
        axis = cast(PiecewiseAxis, run.grid[0])
        return (axis.split(np.full(axis.pieces, 2)),), True

    def solved_on(self, grid: Grid, substeps: int, previous: GridRun | None) -> GridRun:
        axis, system = cast(PiecewiseAxis, grid[0]), self.task.system
        wavenumber = 2 * axis.size / system.lengths
        frequency = np.median(abs(local_rates(system, wavenumber)).max(axis=1))
        dae = CollocationDae(self.task, Equations(self.layout, (axis,)))
        per_frame = max(frequency * self.task.longest_gap / _PHASE, axis.pieces / self._first.pieces)
        run = Integration(dae, 1).in_equal_steps(substeps * int(np.ceil(per_frame)))
        run.tails = ()  # those of a kink say nothing that the gap between two grids does not
        return run

    def _axis_in_travel_time(self) -> PiecewiseAxis:
        """Waves cross each piece in about the same time, which is short beside every feature of the data."""
        system, moments = self.task.system, self.task.features["t"]
        features, (low, high) = self.task.features[system.axes[0]], system.ranges[0]
        line = np.linspace(low, high, 513)
        clock = np.cumsum(1 / np.interp(line, self._places, self._speeds)) * (high - low) / 512
        edges = np.array([low, *features.breaks, high])
        marks = np.interp(edges, line, clock)
        widths = [
            *(features.widths / np.interp(features.places, self._places, self._speeds)),
            *moments.widths,
            *np.diff(marks[1:-1]) / 2,
            *np.diff(moments.breaks) / 2,
        ]
        longest = min(np.ptp(clock) / _FIRST_PIECES, 4 * min(widths, default=np.inf))
        if (counts := np.ceil(np.diff(marks) / longest)).sum() > _MOST_FIRST_PIECES:
            raise Unsuitable("the data have a feature too narrow to be followed everywhere")
        cuts = [
            np.linspace(start, end, int(count) + 1)[1:-1]
            for start, end, count in zip(marks, marks[1:], counts, strict=False)
        ]
        edges = np.union1d(edges, np.interp(np.concatenate(cuts), clock, line))
        return PiecewiseAxis(edges, _TERMS, bool(system.problem.periodic))
