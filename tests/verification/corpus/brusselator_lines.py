"""Two species by the method of lines, on interior nodes only, with an adaptive integrator."""

import numpy as np
from scipy.integrate import solve_ivp


def solve(case):
    nodes = np.linspace(*case.domain["x"], case.n + 1)
    x, h = nodes[1:-1], nodes[1] - nodes[0]

    def curvature(t, name, values):
        ends = case.boundary["x-"][name](t, nodes[0]), case.boundary["x+"][name](t, nodes[-1])
        return np.diff(np.concatenate([[ends[0]], values, [ends[1]]]), 2) / h**2

    def rates(t, state):
        u, v = state.reshape(-1, 2).T
        du = 0.02 * curvature(t, "u", u) + 1 - 4 * u + u**2 * v + case.source["u"](t, x)
        dv = 0.05 * curvature(t, "v", v) + 3 * u - u**2 * v + case.source["v"](t, x)
        return np.column_stack([du, dv]).ravel()

    start = np.column_stack([case.initial["u"](x), case.initial["v"](x)]).ravel()
    span = case.times[[0, -1]]
    result = solve_ivp(rates, span, start, "LSODA", case.times, rtol=1e-8, atol=1e-10, lband=2, uband=2)
    return {"t": result.t, "x": x, "u": result.y[::2].T, "v": result.y[1::2].T}
