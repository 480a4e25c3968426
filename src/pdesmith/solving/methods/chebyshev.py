"""One Chebyshev series along each bounded axis, and a Fourier series along each periodic one.

Converges faster than any power for smooth solutions, so it is the first choice for them.
"""

from typing import cast

from pdesmith.solving.approximation import Approximation, Grid, Task
from pdesmith.solving.collocation.equations import Equations
from pdesmith.solving.collocation.layout import Layout
from pdesmith.solving.collocation.newton import solve_steady
from pdesmith.solving.collocation.radau import STAGES, Radau
from pdesmith.solving.grids.axis import CollocationAxis
from pdesmith.solving.methods.spectral import SpectralGrids


class Chebyshev(SpectralGrids):
    name = "chebyshev"
    time_order = STAGES

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.layout = Layout(task.system)
        self.largest = {2: 300, 3: 110}.get(len(task.system.axes), 260)
        self.largest *= 4 if task.request.method == self.name else 1
        self.reason = f"the data is smooth, so one series spans each axis; {solved_by(task)}"

    def run(self, grid: Grid, pace: float, previous: Approximation | None) -> Approximation:
        return collocate(self.task, self.layout, grid, pace, previous)


def collocate(
    task: Task, layout: Layout, grid: Grid, pace: float, previous: Approximation | None
) -> Approximation:
    equations = Equations(layout, cast(tuple[CollocationAxis, ...], grid))
    if task.times is None:
        return solve_steady(task, equations, previous)
    return Radau(task, equations, pace).integrate()


def solved_by(task: Task) -> str:
    return "Newton's method solves the equations" if task.times is None else "Radau steps in time"
