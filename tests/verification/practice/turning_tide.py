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

    def step(u, t, h):
        left, right, v = np.roll(u, 1), np.roll(u, -1), case.definitions["a"](t, x)
        return u + h * (
            -v * np.where(v > 0, u - left, u - right) / dx
            + D * (left - 2 * u + right) / dx**2
            + case.source["u"](t, x)
        )

    return {
        "t": case.times,
        "x": x,
        "u": march(step, case.initial["u"](x), case.times, 0.4 / (1 / dx + 2 * D / dx**2)),
    }
