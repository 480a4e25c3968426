"""Finite volumes of fourth order, with third-order Runge-Kutta steps of the length that the case gives."""

import numpy as np

POINTS, WEIGHTS = np.polynomial.legendre.leggauss(3)


def solve(case):
    edges = np.linspace(*case.domain["x"], case.n + 1)
    h = edges[1] - edges[0]
    x = edges[:-1, None] + h * (1 + POINTS) / 2

    def rate(t, u):
        face = (7 * (u + np.roll(u, -1)) - np.roll(u, 1) - np.roll(u, -2)) / 12
        return case.source["u"](t, x) @ WEIGHTS / 2 - case.parameters["c"] * (face - np.roll(face, 1)) / h

    u = case.initial["u"](x) @ WEIGHTS / 2
    frames, dt = [u], case.dt
    for start, end in zip(case.times[:-1], case.times[1:], strict=True):
        for t in start + dt * np.arange(round((end - start) / dt)):
            first = u + dt * rate(t, u)
            second = (3 * u + first + dt * rate(t + dt, first)) / 4
            u = (u + 2 * second + 2 * dt * rate(t + dt / 2, second)) / 3
        frames.append(u)
    return {"t": case.times, "x": edges, "u": np.array(frames)}
