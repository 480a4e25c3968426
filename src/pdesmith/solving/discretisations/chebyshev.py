"""One Chebyshev series along each bounded axis, and a Fourier series along each periodic one.

Converges faster than any power for smooth solutions, so it is the first choice for them.
"""

import numpy as np

from pdesmith.solving.discretisations.collocation.runs import Collocated, Collocation
from pdesmith.solving.discretisations.spectral import SpectralGrids
from pdesmith.solving.system import Jet, System
from pdesmith.solving.task import Task


class Chebyshev(Collocated, SpectralGrids):
    name = "chebyshev"
    cost = 3e-6

    def __init__(self, task: Task) -> None:
        super().__init__(task, {1: 260, 2: 300}.get(len(task.system.axes), 110))
        self.collocation = Collocation(task, one_piece=True)
        self.convective = _convective_axes(task.system)
        self.reason = f"the data is smooth, so one series spans each axis; {self.collocation}"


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
