import numpy as np


def solve(case):
    x, dx = np.linspace(*case.domain["x"], case.n, endpoint=False, retstep=True)
    a, nu = case.parameters["a"], case.parameters["nu"]
    frames = [u := case.initial["u"](x)]
    for start, end in zip(case.times, case.times[1:]):
        times, dt = np.linspace(
            start, end, 1 + case.n**2 // 64, endpoint=False, retstep=True
        )
        for t in times:
            left, right = np.roll(u, 1), np.roll(u, -1)
            rate = 2 * nu * (left - 2 * u + right) / dx**2 - a * (right - left) / (
                2 * dx
            )
            u = u + dt * (rate + case.source["u"](t, x))
        frames.append(u)
    return {"t": case.times, "x": x, "u": np.array(frames)}
