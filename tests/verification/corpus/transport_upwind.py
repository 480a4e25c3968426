"""First-order upwind in single precision. The end point is repeated, and times are rounded to whole steps."""

import numpy as np


def solve(case):
    speed, diffusivity, rate = (case.parameters[name] for name in ("c", "D", "r"))
    nodes = np.linspace(*case.domain["x"], case.n + 1)
    x, h = nodes[:-1], float(nodes[1] - nodes[0])
    dt = 0.7 / (speed / h + 2 * diffusivity / h**2)
    u = case.initial["u"](x).astype(np.float32)
    step, frames = 0, []
    for wanted in case.times - case.times[0]:
        while step < round(wanted / dt):
            behind, ahead = np.roll(u, 1), np.roll(u, -1)
            change = diffusivity * (ahead - 2 * u + behind) / h**2 - speed * (u - behind) / h - rate * u
            u = u + dt * (change + case.source["u"](case.times[0] + step * dt, x).astype(np.float32))
            step += 1
        frames.append(np.append(u, u[0]))
    return {"t": case.times, "x": nodes, "u": np.array(frames)}
