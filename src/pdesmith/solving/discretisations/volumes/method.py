"""The method `volumes`: what it takes, its grids and its runs.

It is of second order at a boundary, and of first at a shock.
"""

from typing import cast

import numpy as np

from pdesmith.data.formulas import formula
from pdesmith.language import to_text
from pdesmith.numerics import Array
from pdesmith.numerics.runge_kutta import strong_stability_preserving
from pdesmith.numerics.stepping import AdaptiveSteps, Step, Stuck, march
from pdesmith.runs import emit
from pdesmith.solving.discretisations.grids.axis import open_mesh, per_field
from pdesmith.solving.discretisations.grids.cells import CellAxis
from pdesmith.solving.discretisations.grids.refinement import GridDiscretisation
from pdesmith.solving.discretisations.grids.runs import Grid, GridRun, conflict
from pdesmith.solving.discretisations.volumes.conservation import conservation_law
from pdesmith.solving.discretisations.volumes.scheme import SHALLOW, CellScheme
from pdesmith.solving.discretisations.volumes.sides import side_values
from pdesmith.solving.stops import Breakdown, Reason, Unsuitable
from pdesmith.solving.task import Task

_COURANT = 2.4
"""For a step of ten stages."""
_FIRST_CELLS = {1: 64, 2: 24, 3: 12}


class Volumes(GridDiscretisation):
    name = "volumes"
    time_order = 2
    cost = 2e-6
    steps_follow_grid = True

    def __init__(self, task: Task) -> None:
        self.task, self.law = task, conservation_law(task.system)
        system = task.system
        conserved = " and ".join(
            to_text(system.problem.with_values(quantity), 4) for quantity in self.law.conserved
        )
        self.reason = f"the solution may jump, and shocks conserve {conserved}; Runge-Kutta steps in time"
        if any(len(task.features[field].places) for field in system.fields):
            raise Unsuitable("a term changes within a narrow range of a field, which its steps could jump")
        self.sides = {axis + end: side_values(system, axis + end) for axis in system.axes for end in "-+"}
        self._first_sizes = list(map(self._first_size, system.axes))

    def first_grid(self) -> Grid:
        system = self.task.system
        is_stated = any(quantity.is_Mul or quantity.is_Add for quantity in self.law.conserved)
        if len(system.fields) > 1 and system.may_shock and not is_stated:
            emit(
                "note", f"{self.reason.partition(';')[0]}; write dt(...) + dx(...) to conserve something else"
            )
        return tuple(
            CellAxis(low, high - low, size, name in system.problem.periodic)
            for name, (low, high), size in zip(system.axes, system.ranges, self._first_sizes, strict=True)
        )

    def next_grid(self, run: GridRun) -> tuple[Grid, bool]:
        # One more than double, so that a jump does not keep its place within its cell and hide an error.
        axes = cast(tuple[CellAxis, ...], run.grid)
        return tuple(CellAxis(a.low, a.length, 2 * a.size + 1, a.periodic) for a in axes), True

    def solved_on(self, grid: Grid, substeps: int, previous: GridRun | None) -> GridRun:
        task, system, times, moments = self.task, self.task.system, self.task.times, self.task.features["t"]
        assert times is not None
        task.budget.reserve(600 * len(system.fields) * np.prod([axis.size for axis in grid], dtype=float))
        scheme = CellScheme(system, self.law, self.sides, cast(tuple[CellAxis, ...], grid))
        has_jumps = any(task.features[axis].breaks or task.features[axis].rough for axis in system.axes)
        states = [scheme.start(has_jumps)]
        longest = min(np.ptp(times) / 16, task.longest_gap, moments.widths.min(initial=np.inf))
        fineness, taken, failure = grid[0].size / self._first_sizes[0], 0, None

        def limit(last: Step) -> float:
            """Each bound falls with the cells, so that comparing grids measures the error in time too."""
            crossings, reaction = scheme.survey(last.time, last.state)
            rates = crossings / _COURANT, reaction * fineness**0.5 / 2, fineness / longest
            return float(1 / np.max(rates) / substeps)

        stops, start = np.union1d(times[1:], moments.breaks).tolist(), Step(float(times[0]), states[0])
        steps = march(strong_stability_preserving(scheme.euler), AdaptiveSteps(4, limit), start, stops)
        try:
            for step, is_frame in task.framed(steps):
                taken += 1
                states += [step.state] if is_frame else []
        except Stuck as stuck:
            failure = Breakdown(Reason.STUCK, time=stuck.time)
        frames = np.array(list(map(scheme.fields, times, states)))
        run = GridRun(
            grid=grid, frames=frames, magnitudes=per_field(frames, len(grid)), steps=taken, failure=failure
        )
        self._exclude_dry(run, scheme, states)
        run.violations = {} if failure else self._violations(run)
        return run

    def _first_size(self, axis: str) -> int:
        (low, high), features = self.task.problem.domain[axis], self.task.features[axis]
        narrowest = min(features.widths.min(initial=np.inf), np.diff([low, *features.breaks, high]).min() / 4)
        return max(_FIRST_CELLS[len(self.task.system.axes)], int((high - low) / narrowest))

    def _exclude_dry(self, run: GridRun, scheme: CellScheme, states: list[Array]) -> None:
        """Where there is no water, it has no velocity."""
        system, law, times = self.task.system, self.law, cast(Array, self.task.times)
        is_quotient = np.array([field.has(*law.floors) for field in law.fields])
        densities = np.array(list(map(scheme.densities, times, states)))
        if is_quotient.any() and (np.moveaxis(densities, 1, -1) < 1e-9 * scheme.scales).any():
            shallow = np.array(list(map(scheme.shallow, times, states)))
            run.undefined = 1.0 * shallow[:, None] * is_quotient.reshape(-1, *[1] * len(run.grid))
            run.magnitudes = per_field(run.frames * (1 - run.undefined), len(run.grid))
            conserved = dict(zip(law.symbols, law.conserved, strict=True))
            names = [to_text(system.problem.with_values(d.xreplace(conserved)), 4) for d in law.densities]
            run.caveat = (
                f"{' or '.join(names)} runs out; where it is under {SHALLOW:g} of its largest value, the "
                f"estimate leaves out {' and '.join(np.array(system.fields)[is_quotient])}"
            )

    def _violations(self, run: GridRun) -> dict[str, float]:
        system, times, violations = self.task.system, cast(Array, self.task.times), {}
        for side, values in self.sides.items():
            points = [axis.check_points for axis in run.grid]
            index = system.axes.index(side[0])
            points[index] = points[index][[-(side[1] == "+")]]
            for text, (field, value) in values.surplus.items():
                gap = run.on(points)[:, field] - formula(system.problem, value)(*open_mesh([times, *points]))
                # A smeared jump that passes through the side is no conflict, so only a lasting misfit counts.
                misfit = np.quantile(abs(gap).reshape(len(times), -1).mean(axis=1), 0.75)
                violations[conflict(f"{side}: {text!r}")] = misfit / (run.magnitudes[field] or 1.0) / 10
        return violations
