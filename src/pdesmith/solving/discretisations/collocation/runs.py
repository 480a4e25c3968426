"""One run by collocation, steady or in time."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from pdesmith.language import Problem
from pdesmith.numerics import Array
from pdesmith.solving.discretisations.collocation.dae import CollocationDae
from pdesmith.solving.discretisations.collocation.defect import defect
from pdesmith.solving.discretisations.collocation.dense import DenseIntegration
from pdesmith.solving.discretisations.collocation.equations import Equations
from pdesmith.solving.discretisations.collocation.layout import Layout
from pdesmith.solving.discretisations.collocation.neighbours import Neighbours
from pdesmith.solving.discretisations.collocation.steady import solve_steady
from pdesmith.solving.discretisations.collocation.stepping import STAGES, Integration
from pdesmith.solving.discretisations.grids.axis import CollocationAxis
from pdesmith.solving.discretisations.grids.comparison import difference
from pdesmith.solving.discretisations.grids.refinement import GridDiscretisation
from pdesmith.solving.discretisations.grids.runs import Grid, GridRun
from pdesmith.solving.spectrum import Pencil, blend, eigenpairs
from pdesmith.solving.stops import Breakdown
from pdesmith.solving.task import Task

_KEPT_UNKNOWNS = 100
"""On so small a grid the set-up costs as much as the steps, and is kept for a run with shorter ones."""


class Collocated(GridDiscretisation):
    """A method whose runs are by collocation."""

    time_order = STAGES
    collocation: "Collocation"

    def solved_on(self, grid: Grid, substeps: int, previous: GridRun | None) -> GridRun:
        return self.collocation.run(grid, substeps, previous)

    def defect(self, run: GridRun) -> Array:
        return self.collocation.defect(run)

    def nudged(self, problem: Problem) -> Self:
        near, task, collocation = copy.copy(self), copy.copy(self.task), copy.copy(self.collocation)
        near.task, near.collocation, collocation.layout = task, collocation, copy.copy(collocation.layout)
        task.problem, collocation.task = problem, task
        task.system = collocation.layout.system = self.task.system.nudged(problem)
        return near

    def with_neighbours(
        self, grid: Grid, substeps: int, previous: GridRun | None, others: Sequence[tuple[Self, Grid]]
    ) -> list[GridRun] | None:
        if self.steps_follow_grid:
            return None
        near = [(other.collocation, on) for other, on in others]
        return self.collocation.with_neighbours(grid, substeps, previous, near)


class Collocation:
    def __init__(self, task: Task, one_piece: bool) -> None:
        self.task, self.layout = task, Layout(task, one_piece)
        self._kept: dict[Grid, CollocationDae] = {}

    def run(self, grid: Grid, substeps: int, previous: GridRun | None) -> GridRun:
        axes = cast(tuple[CollocationAxis, ...], grid)
        dae = self._kept.get(grid) or CollocationDae(self.task, Equations(self.layout, axes))
        if self.task.pencil:
            return self._modes(dae, self.task.pencil)
        if self.task.times is None:
            return solve_steady(dae, previous)
        if dae.equations.size <= _KEPT_UNKNOWNS:
            self._kept[grid] = dae
        return (DenseIntegration if self.task.readings else Integration)(dae, substeps).run()

    def with_neighbours(
        self,
        grid: Grid,
        substeps: int,
        previous: GridRun | None,
        others: Sequence[tuple["Collocation", Grid]],
    ) -> list[GridRun] | None:
        """See `Discretisation.with_neighbours`. A jump that moves has no part in the linearised equations."""
        task = self.task
        has_jumps = any(found.breaks for found in self.layout.field_features) or self.layout.impulses
        if has_jumps or any(found.rough for found in task.features.values()):
            return None
        own, *near = (
            Equations(one.layout, cast(tuple[CollocationAxis, ...], on))
            for one, on in [(self, grid), *others]
        )
        if any(one.size != own.size or one.highest_rate != own.highest_rate for one in near):
            return None
        neighbours = Neighbours(CollocationDae(task, own), near)
        if task.times is None:
            run = solve_steady(neighbours.dae, previous)
            gaps = None if run.failure else neighbours.steady(run.witnessed[0].state)
        else:
            integration = DenseIntegration(neighbours.dae, substeps, neighbours)
            run = integration.run()
            gaps = None if integration.gaps is None else np.array(integration.gaps)
        if run.failure or gaps is None:
            return [run] if run.failure else None
        moved = [one.centred(run.frames + gaps[:, index])[0] for index, one in enumerate(near)]
        return [run, *(replace(run, grid=one.grid, frames=to) for one, to in zip(near, moved, strict=True))]

    def _modes(self, dae: CollocationDae, pencil: Pencil) -> GridRun:
        task, equations, other = self.task, dae.equations, self._far_off
        zeros = np.zeros((1, *equations.shape), task.system.dtype)
        far_off = CollocationDae(other.task, Equations(other.layout, equations.grid))
        try:
            values, frames = eigenpairs(pencil, dae, far_off, zeros, task.request)
        except Breakdown as failure:
            return GridRun(
                grid=equations.grid, frames=zeros[:0], magnitudes=equations.magnitudes(zeros), failure=failure
            )
        modes = GridRun(grid=equations.grid, frames=frames, magnitudes=equations.magnitudes(frames))
        blended = blend(task.system, frames, modes.on)
        magnitudes, tails = equations.magnitudes(blended), equations.tails(blended)
        return replace(
            modes, frames=blended[None], magnitudes=magnitudes, tails=tails, eigenvalues=values, modes=modes
        )

    @cached_property
    def _far_off(self) -> "Collocation":
        assert self.task.pencil
        return Collocation(
            self.task.varied(self.task.pencil.far_off(self.task.problem)), self.layout.one_piece
        )

    def defect(self, run: GridRun) -> Array:
        """Of a linear problem with smooth data, the nodes miss nothing that the tails do not show."""
        task, worst = self.task, np.zeros_like(run.magnitudes)
        if not run.grid or (self.layout.is_linear and not any(f.singular for f in task.features.values())):
            return worst
        dae = CollocationDae(task, Equations(self.layout, cast(tuple[CollocationAxis, ...], run.grid)))
        shift = 0.0 if task.times is None else max(10 / task.system.duration, 2 * task.dispersion.growth)
        for step in run.witnessed:
            change = defect(dae, step.time, step.state, shift)
            frames = np.array([0 * change, change])
            worst = np.maximum(
                worst, difference(task, replace(run, frames=frames), replace(run, frames=0 * frames))
            )
        return worst

    def __str__(self) -> str:
        system = self.task.system
        centred = "".join(f"; {system.fields[index]} is given a mean of zero" for index in system.floating)
        if self.task.pencil:
            return "block Arnoldi iteration finds the eigenvalues"
        if self.task.times is not None:
            return f"Radau steps in time{centred}"
        others = " (another first guess in [initial] may lead to another solution)"
        return f"Newton's method solves the equations{'' if self.layout.is_linear else others}{centred}"
