"""First-order upwind fluxes, with a step that follows the solution."""

import numpy as np


def solve(case):
    h = np.ptp(case.domain["x"]) / case.n
    x = case.domain["x"][0] + h * (np.arange(case.n) + 0.5)
    t, u = case.times[0], case.initial["u"](x)
    frames = []
    for wanted in case.times:
        while t < wanted - 1e-12:
            dt = min(0.6 * h / abs(u).max(), wanted - t)
            u = u - dt / h * (u**2 - np.roll(u, 1) ** 2) / 2 + dt * case.source["u"](t, x)
            t += dt
        frames.append(u)
    return {"t": case.times, "x": x, "u": np.array(frames)}
