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
    g = case.parameters["g"]

    def R(v, s):
        return np.roll(v, s, -1)

    def S(t):
        return np.array([case.source["h"](t, x) + 0 * x, case.source["q"](t, x) + 0 * x])

    def step(U, t, k):  # conserves h and u, not h and h*u
        h, q = U
        u = q / h
        V = np.array([h, u])
        F = np.array([q, u * u / 2 + g * h])
        s = abs(u) + np.sqrt(g * h)
        z = S(t)
        F = (F + R(F, -1)) / 2 - np.maximum(s, R(s, -1)) / 2 * (R(V, -1) - V)
        h, u = V - k / dx * (F - R(F, 1)) + k * np.array([z[0], (z[1] - u * z[0]) / h])
        return np.array([h, h * u])

    U = march(step, np.array([case.initial["h"](x), case.initial["q"](x) + 0 * x]), case.times, 0.04 * dx)
    return {"t": case.times, "x": x, "h": U[:, 0], "q": U[:, 1]}
