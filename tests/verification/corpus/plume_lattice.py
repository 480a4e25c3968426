"""D2Q5 lattice Boltzmann with halfway walls. It returns the times of its whole steps."""

import numpy as np

VELOCITIES = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]
WEIGHTS = np.array([2, 1, 1, 1, 1])[:, None, None] / 6


def solve(case):
    a, b, diffusivity = (case.parameters[name] for name in ("a", "b", "D"))
    (x0, x1), (y0, y1) = case.domain["x"], case.domain["y"]
    h = (x1 - x0) / case.n
    x, y = (low + h * (np.arange(case.n) + 0.5) for low in (x0, y0))
    dt = h**2 / (6 * diffusivity)
    shares = WEIGHTS * (1 + 3 * dt / h * (np.array(VELOCITIES) @ [a, b]))[:, None, None]
    g = {side: conditions["c"] for side, conditions in case.boundary.items()}
    c = case.initial["c"](x[:, None], y)
    t, times, frames = case.times[0], [], []
    for wanted in case.times:
        while t < wanted - dt / 2:
            out = shares * (c + dt * case.source["c"](t, x[:, None], y))
            f = np.array([np.roll(part, e, (0, 1)) for part, e in zip(out, VELOCITIES, strict=True)])
            t += dt
            f[1, 0] = g["x-"](t, x0, y) / 3 - out[2, 0]
            f[4, :, -1] = g["y+"](t, x, y1) / 3 - out[3, :, -1]
            f[2, -1] = out[2, -1] + shares[2, 0] * h * g["x+"](t, x1, y)
            f[3, :, 0] = out[3, :, 0] + shares[3, 0] * h * g["y-"](t, x, y0)
            c = f.sum(0)
        times.append(t)
        frames.append(c)
    return {"t": np.array(times), "x": x, "y": y, "c": np.array(frames)}
