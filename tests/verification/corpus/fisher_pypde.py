"""A wrapper of py-pde."""

import numpy as np
import pde


class Fisher(pde.PDEBase):
    def __init__(self, case, x):
        super().__init__()
        self.case, self.x = case, x

    def evolution_rate(self, state, t=0):
        diffusivity, rate = self.case.parameters["D"], self.case.parameters["r"]
        spreading = diffusivity * state.laplace("periodic", backend="scipy")
        return spreading + rate * state * (1 - state) + self.case.source["u"](t, self.x)


def solve(case):
    grid = pde.CartesianGrid([case.domain["x"]], case.n, periodic=True)
    x = grid.axes_coords[0]
    storage = pde.MemoryStorage()
    gap = case.times[1] - case.times[0]
    dt = gap / np.ceil(gap / (0.4 * grid.discretization[0] ** 2))
    start, span = pde.ScalarField(grid, case.initial["u"](x)), (case.times[0], case.times[-1])
    Fisher(case, x).solve(start, span, dt, storage.tracker(list(case.times)), adaptive=False, backend="numpy")
    return {"t": np.array(storage.times), "x": x, "u": np.array(storage.data)}
