"""Backward Euler with a step as long as a cell, solved by sine transforms."""

import numpy as np
from scipy.fft import dstn, idstn


def solve(case):
    n = case.n
    x, y = (np.linspace(*case.domain[axis], n + 1) for axis in "xy")
    h, k = x[1] - x[0], y[1] - y[0]
    across, up = 1.0 / h**2, 0.5 / k**2
    decay = 2 - 2 * np.cos(np.pi * np.arange(1, n) / n)
    u = case.initial["u"](x[:, None], y)
    frames = [u.copy()]
    for start, end in zip(case.times[:-1], case.times[1:], strict=True):
        steps = int(np.ceil((end - start) / h))
        dt = (end - start) / steps
        for t in start + dt * np.arange(1, steps + 1):
            load = u[1:-1, 1:-1] + dt * case.source["u"](t, x[1:-1, None], y[1:-1])
            u[0], u[-1] = case.boundary["x-"]["u"](t, x[0], y), case.boundary["x+"]["u"](t, x[-1], y)
            u[:, 0], u[:, -1] = case.boundary["y-"]["u"](t, x, y[0]), case.boundary["y+"]["u"](t, x, y[-1])
            load[[0, -1]] += dt * across * u[[0, -1], 1:-1]
            load[:, [0, -1]] += dt * up * u[1:-1, [0, -1]]
            u[1:-1, 1:-1] = idstn(dstn(load, 1) / (1 + dt * (across * decay[:, None] + up * decay)), 1)
        frames.append(u.copy())
    return {"t": case.times, "x": x, "y": y, "u": np.array(frames)}
