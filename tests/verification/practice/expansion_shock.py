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

    def step(u, t, h):
        right = np.roll(u, -1)
        F = np.where(u + right > 0, u * u, right * right) / 2
        d = F - np.roll(F, 1)
        return u - h * d / dx + h * case.source["u"](t, x)

    return {"t": case.times, "x": x, "u": march(step, case.initial["u"](x), case.times, 0.3 * dx)}
