"""The method `monotone`: what it takes, and its grids."""

from typing import cast

import numpy as np
import sympy as sp

from pdesmith.numerics import Array
from pdesmith.solving.discretisations.grids.nodes import NodeAxis
from pdesmith.solving.discretisations.grids.refinement import GridDiscretisation
from pdesmith.solving.discretisations.grids.runs import Grid, GridRun
from pdesmith.solving.discretisations.monotone.form import divergence_forms
from pdesmith.solving.discretisations.monotone.formulas import Formulas
from pdesmith.solving.discretisations.monotone.runs import Landmarks, MonotoneRun
from pdesmith.solving.discretisations.monotone.scheme import VolumeScheme
from pdesmith.solving.singularities import is_root
from pdesmith.solving.stops import OutOfScope, Reason, Stop, Unsuitable
from pdesmith.solving.task import Task

_FIRST_CELLS = 32
_MOST_NODES = 100_000
_MOST_GROWTH = 2.4
_SHORTEST = 300
"""In slivers, which are left out of the balance."""


class Monotone(GridDiscretisation):
    name = "monotone"
    time_order = 2
    cost = 2e-6
    steps_follow_grid = True
    safety = 1.5

    def __init__(self, task: Task) -> None:
        self.task, system = task, task.system
        if task.pencil:
            raise OutOfScope("it finds no eigenvalues")
        self.forms = divergence_forms(system)
        self.formulas = Formulas(system, self.forms)
        given = [condition for side in system.problem.boundary.values() for condition in side]
        conditions = [system.problem.with_constants(condition.residual) for condition in given]
        if any(jet.rate or jet.orders[0] > 1 for c in conditions for jet in system.jets(c).values()) or not (
            system.problem.periodic
            or all(len(side) == len(self.formulas.diffusing) for side in self.formulas.conditions)
        ):
            raise Unsuitable(
                "each end needs one condition for each field that diffuses, on values and slopes"
            )
        unaveraged = [form.source for form in self.forms] + conditions
        if any(
            len(task.features[system.fields[jet.field]].places) and not system.is_linear(part)
            for part in unaveraged
            for jet in system.jets(part).values()
        ):
            raise Unsuitable(
                "a source may change within a narrow range of a field, which its steps could jump"
            )
        self.is_linear = all(map(system.is_linear, [*system.residuals, *conditions]))
        self.knots = list(map(self._knots, system.fields))
        self.landmarks = list(map(self._landmarks, system.fields))
        how = "Newton's method solves the equations" if task.times is None else "BDF2 steps in time"
        self.reason = f"conservative volumes can follow any front or kink, and keep a field positive; {how}"

    def first_grid(self) -> Grid:
        (low, high), features = self.task.system.ranges[0], self.task.features[self.task.system.axes[0]]
        edges, longest = [low, *features.breaks, high], (high - low) / _FIRST_CELLS
        around = (
            np.outer(features.widths, np.outer([-1, 1], 1.5 ** np.arange(-2, 50))) + features.places[:, None]
        )
        points = np.concatenate([edges, np.linspace(low, high, 65), features.places, around.ravel()])
        points = np.unique(points.clip(low, high))
        spacing = np.full(len(points), longest)
        np.minimum.at(spacing, points.searchsorted(features.places.clip(low, high)), features.widths / 2)
        return self._grid(edges, points, spacing, 0)

    def next_grid(self, run: GridRun) -> tuple[Grid, bool]:
        """Cells are halved everywhere, and quartered where straight lines fit worst."""
        axis, factors = cast(NodeAxis, run.grid[0]), np.array(2.0)
        if not run.failure:
            frames = run.frames if self.task.times is None else run.frames[1:]
            bends = (axis.bends(frames).max(axis=0) / self.task.aim(run.magnitudes)[:, None]).max(axis=0)
            choices = np.clip(np.outer(np.linspace(2, 8, 25), np.sqrt(bends / (bends.max() + 1e-3))), 2, 4)
            factors = choices[choices.mean(axis=1) <= _MOST_GROWTH][-1]
        spacing = np.where(axis.is_sliver, np.inf, axis.lengths / factors)
        points = axis.nodes[:-1, None] + axis.lengths[:, None] * np.linspace(0, 1, 8, endpoint=False)
        spacing = np.minimum(np.append(spacing.repeat(8), np.inf), np.ptp(axis.nodes))
        points = np.append(points, axis.nodes[-1])
        if run.failure and self.task.times is None:  # the likeliest cause is a layer at an end
            near = np.outer([1, -1], np.geomspace(1e-3, 0.1, 30)) * np.ptp(points) + points[[0, -1], None]
            finer = np.union1d(points, near)
            distance = np.minimum(finer - finer[0], finer[-1] - finer)
            points, spacing = (
                finer,
                np.minimum(np.interp(finer, points, spacing), 1e-3 * np.ptp(points) + distance),
            )
        return self._grid(list(axis.edges), points, spacing, axis.level + 1), True

    def solved_on(self, grid: Grid, substeps: int, previous: GridRun | None) -> GridRun:
        axis, system = cast(NodeAxis, grid[0]), self.task.system
        self.task.budget.reserve(2000 * axis.size * len(system.fields) ** 2)
        run = MonotoneRun(
            self.task, VolumeScheme(system, self.formulas, axis, self.knots), self.landmarks, self.is_linear
        )
        return run.steady(previous) if self.task.times is None else run.in_time(substeps * 2**axis.level)

    def defect(self, run: GridRun) -> Array:
        """The scheme takes the size of each diffusivity, which is right only if none changes its sign."""
        axis = cast(NodeAxis, run.grid[0])
        scheme = VolumeScheme(self.task.system, self.formulas, axis, self.knots)
        margins = self.task.margins(run.magnitudes)[:, None]
        for time, frame in zip(
            [0.0] if self.task.times is None else self.task.times, run.frames, strict=True
        ):
            trials = np.array([scheme.diffusivities(time, frame + side * margins) for side in (-1, 0, 1)])
            if (trials < 0).all(axis=0).any():
                raise Stop(Reason.BACKWARD_DIFFUSION)
        if self.task.times is None and self.task.request.norm == "max":  # no grid sees what the slivers omit
            return np.asarray(abs(np.diff(run.frames[0])[:, [0, -1]]).sum(axis=1))
        return super().defect(run)

    def _grid(self, edges: list[float], points: Array, spacing: Array, level: int) -> Grid:
        shortest = _SHORTEST * NodeAxis(points, edges).sliver
        if min(spacing.min(), np.diff(edges).min()) < shortest:
            raise Unsuitable(f"it would need cells shorter than {shortest:.0e}")
        if (axis := NodeAxis.graded(edges, points, spacing, level)).size > _MOST_NODES:
            raise Unsuitable(f"it would need more than {_MOST_NODES} nodes")
        return (axis,)

    def _knots(self, name: str) -> Array:
        """At each jump in the field's values, or else ever further apart around each narrow range."""
        found = self.task.features[name]
        offsets = np.outer([-1, 1], 1.6 ** np.arange(-2, 16)).ravel()
        return np.unique(found.breaks or np.outer(found.widths, offsets) + found.places[:, None])

    def _landmarks(self, name: str) -> Landmarks:
        system, found, field = self.task.system, self.task.features[name], sp.Symbol(name)
        kinks, poles = list(found.breaks or found.places), []
        kinks += [place for place, _ in self.formulas.ramps[system.fields.index(name)]]
        for part in set().union(*(p.atoms(sp.Pow, sp.log) for form in self.forms for p in form.parts)):
            base = part.args[0]
            if (
                base.free_symbols == {field}
                and not (slope := system.problem.jets.slope(base, field)).free_symbols
            ):
                zero = -system.value(base.xreplace({field: sp.S.Zero}) / slope).real
                if is_root(system, part):
                    kinks.append(zero)
                elif not part.is_Pow or part.exp.is_negative:
                    poles.append(zero)
        return Landmarks(np.unique(kinks), np.unique(poles))
