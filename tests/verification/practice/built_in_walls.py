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
    x = np.linspace(*case.domain["x"], case.n + 1)
    dx = x[1] - x[0]
    D = case.parameters["D"]

    def step(u, t, h):
        v = np.zeros_like(u)
        v[1:-1] = u[1:-1] + h * (D * np.diff(u, 2) / dx**2 + case.source["u"](t, x[1:-1]))
        return v

    return {"t": case.times, "x": x, "u": march(step, case.initial["u"](x), case.times, 0.4 * dx * dx / D)}
