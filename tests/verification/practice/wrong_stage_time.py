import itertools

import numpy as np


def march(step, u, times, dt):
    out = [u]
    for a, b in itertools.pairwise(times):
        k = int(np.ceil((b - a) / dt))
        for i in range(k):
            u = step(u, a + i * (b - a) / k, (b - a) / k)
        out.append(u)
    return np.array(out)


def solve(case):
    a, b = case.domain["x"]
    n = case.n
    dx = (b - a) / n
    x = a + (np.arange(n) + 0.5) * dx
    D = case.parameters["D"]

    def f(t, u):
        return D * (np.roll(u, 1) - 2 * u + np.roll(u, -1)) / dx**2 + case.source["u"](t, x)

    def step(u, t, h):
        p = u + h * f(t, u)
        q = 0.75 * u + 0.25 * (p + h * f(t + h, p))
        return u / 3 + 2 / 3 * (q + h * f(t + h, q))

    return {"t": case.times, "x": x, "u": march(step, case.initial["u"](x), case.times, 0.4 * dx * dx / D)}
