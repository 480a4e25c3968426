"""One run by collocation, steady or in time."""

from typing import cast

from pdesmith.solving.discretisations.collocation.dae import CollocationDae
from pdesmith.solving.discretisations.collocation.equations import Equations
from pdesmith.solving.discretisations.collocation.layout import Layout
from pdesmith.solving.discretisations.collocation.steady import solve_steady
from pdesmith.solving.discretisations.collocation.stepping import Integration
from pdesmith.solving.discretisations.grids.axis import CollocationAxis
from pdesmith.solving.discretisations.grids.runs import Grid, GridRun
from pdesmith.solving.task import Task

_KEPT_UNKNOWNS = 100
"""On so small a grid the set-up costs as much as the steps, and is kept for a run with shorter ones."""


class Collocation:
    def __init__(self, task: Task, one_piece: bool) -> None:
        self.task, self.layout = task, Layout(task, one_piece)
        self._kept: dict[Grid, CollocationDae] = {}

    def run(self, grid: Grid, substeps: int, previous: GridRun | None) -> GridRun:
        axes = cast(tuple[CollocationAxis, ...], grid)
        dae = self._kept.get(grid) or CollocationDae(self.task, Equations(self.layout, axes))
        if self.task.times is None:
            return solve_steady(dae, previous)
        if dae.equations.size <= _KEPT_UNKNOWNS:
            self._kept[grid] = dae
        return Integration(dae, substeps).run()

    def __str__(self) -> str:
        if self.task.times is not None:
            return "Radau steps in time"
        others = " (another first guess in [initial] may lead to another solution)"
        return f"Newton's method solves the equations{'' if self.layout.is_linear else others}"
