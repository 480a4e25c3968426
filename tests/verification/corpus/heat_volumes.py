"""Finite volumes at cell centres, and Crank-Nicolson with a step as long as a cell."""

import numpy as np


def solve(case):
    faces = np.linspace(*case.domain["x"], case.n + 1)
    h = faces[1] - faces[0]
    x = faces[:-1] + h / 2
    k = case.definitions["k"](0.0, faces)
    jumps = np.diff(np.eye(case.n), axis=0) / h
    matrix = -jumps.T @ (k[1:-1, None] * jumps)

    def forcing(t):
        f = case.source["u"](t, x)
        f[0] += k[0] * case.boundary["x-"]["u"](t, faces[0]) / h
        f[-1] += k[-1] * case.boundary["x+"]["u"](t, faces[-1]) / h
        return f

    gap = case.times[1] - case.times[0]
    steps = int(np.ceil(gap / (0.25 * h)))
    dt, theta = gap / steps, 0.5
    inverse = np.linalg.inv(np.eye(case.n) - theta * dt * matrix)
    u = case.initial["u"](x)
    frames = [u]
    for start in case.times[:-1]:
        for t in start + dt * np.arange(steps):
            u = inverse @ (u + (1 - theta) * dt * matrix @ u + dt * forcing(t + theta * dt))
        frames.append(u)
    return {"t": case.times, "x": x, "u": np.array(frames)}
