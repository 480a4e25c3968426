"""One Chebyshev series along each bounded axis, and a Fourier series along each periodic one.

Converges faster than any power for smooth solutions, so it is the first choice for them.
"""

from typing import cast

import numpy as np

from pdesmith.solving.approximation import Approximation, Grid, Task
from pdesmith.solving.collocation.equations import Equations
from pdesmith.solving.collocation.layout import Layout
from pdesmith.solving.collocation.newton import solve_steady
from pdesmith.solving.collocation.radau import STAGES, Radau
from pdesmith.solving.grids.axis import CollocationAxis
from pdesmith.solving.methods.spectral import SpectralGrids
from pdesmith.solving.system import Jet, System


class Chebyshev(SpectralGrids):
    name = "chebyshev"
    time_order = STAGES

    def __init__(self, task: Task) -> None:
        super().__init__(task, {1: 260, 2: 300}.get(len(task.system.axes), 110))
        self.layout = Layout(task, one_piece=True)
        self.convective = _convective_axes(task.system)
        self.reason = f"the data is smooth, so one series spans each axis; {solved_by(task, self.layout)}"

    def run(self, grid: Grid, pace: float, previous: Approximation | None) -> Approximation:
        return collocate(self.task, self.layout, grid, pace, previous)


def collocate(
    task: Task, layout: Layout, grid: Grid, pace: float, previous: Approximation | None
) -> Approximation:
    equations = Equations(layout, cast(tuple[CollocationAxis, ...], grid))
    if task.times is None:
        return solve_steady(task, equations, previous)
    return Radau(task, equations, pace).integrate()


def _convective_axes(system: System) -> list[bool]:
    """Along which axes convection far outweighs diffusion."""
    count = len(system.axes)
    convective = np.zeros(count, bool)
    if system.dtype is float and max(system.rates) < 2:
        for index, residual in enumerate(system.residuals):
            if any(sum(jet.orders) == 1 for jet in system.jets(residual).values()):
                slopes = system.frozen_slopes(residual)
                for axis, unit in enumerate(np.eye(count, dtype=int)):
                    drift, spread = (
                        abs(slopes.get(Jet(index, 0, tuple(k * unit)), np.zeros(1))) for k in (1, 2)
                    )
                    convective[axis] |= drift.mean() * system.lengths[axis] > 30 * spread.mean() > 0
    return list(convective)


def solved_by(task: Task, layout: Layout) -> str:
    if task.times is not None:
        return "Radau steps in time"
    others = "" if layout.is_linear else " (another first guess in [initial] may lead to another solution)"
    return f"Newton's method solves the equations{others}"
