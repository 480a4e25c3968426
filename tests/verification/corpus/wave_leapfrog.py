"""Leapfrog for a damped wave."""

import numpy as np


def solve(case):
    speed, damping = case.parameters["c"], case.parameters["d"]
    x = np.linspace(*case.domain["x"], case.n + 1)
    h, gap = x[1] - x[0], case.times[1] - case.times[0]
    steps = int(np.ceil(gap * speed / (0.8 * h)))
    dt = gap / steps

    def force(t, u):
        wide = np.concatenate([[u[1] - 2 * h * case.boundary["x-"]["u"](t, x[0])], u, [0]])
        return speed**2 * np.diff(wide, 2) / h**2 + case.source["u"](t, x)

    u, velocity = case.initial["u"](x), case.initial["u_t"](x)
    before = u - dt * velocity + dt**2 / 2 * (force(case.times[0], u) - damping * velocity)
    frames = [u]
    for start in case.times[:-1]:
        for t in start + dt * np.arange(steps):
            after = (2 * u - (1 - damping * dt / 2) * before + dt**2 * force(t, u)) / (1 + damping * dt / 2)
            after[-1] = case.boundary["x+"]["u"](t + dt, x[-1])
            before, u = u, after
        frames.append(u)
    return {"t": case.times, "x": x, "u": np.array(frames)}
