"""Central differences on vertices, a ghost node for the Robin side, and forward Euler."""

import numpy as np


def solve(case):
    nu = case.parameters["nu"]
    x = np.linspace(*case.domain["x"], case.n + 1)
    h = x[1] - x[0]
    left, right = case.boundary["x-"]["u"], case.boundary["x+"]["u"]
    u = case.initial["u"](x)
    frames = [u.copy()]
    for start, end in zip(case.times[:-1], case.times[1:], strict=True):
        steps = int(np.ceil((end - start) / (0.4 * h**2 / nu)))
        dt = (end - start) / steps
        for t in start + dt * np.arange(steps):
            slope = right(t, x[-1]) - 2 * u[-1]
            wide = np.concatenate([[0], u, [u[-2] + 2 * h * slope]])
            u_x = (wide[2:] - wide[:-2]) / (2 * h)
            u_xx = (wide[2:] - 2 * u + wide[:-2]) / h**2
            u = u + dt * (nu * u_xx - u * u_x + case.source["u"](t, x))
            u[0] = left(t + dt, x[0])
        frames.append(u.copy())
    return {"t": case.times, "x": x, "u": np.array(frames)}
