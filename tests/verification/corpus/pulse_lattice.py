"""D2Q9 lattice Boltzmann in single precision, with BGK collisions and a step in proportion to the cell."""

import numpy as np

VELOCITIES = np.array([(i, j) for i in (0, 1, -1) for j in (0, 1, -1)])
WEIGHTS = np.outer([4, 1, 1], [4, 1, 1]).ravel() / 36


def solve(case):
    h = np.ptp(case.domain["x"]) / case.n
    x, y = (case.domain[axis][0] + h * np.arange(case.n) for axis in "xy")
    steps = case.n // 4
    dt = (case.times[1] - case.times[0]) / steps
    speed = case.parameters["U"] * dt / h
    tau = float(0.5 + 3 * case.parameters["D"] * dt / h**2)
    along = VELOCITIES[:, 0] * speed
    shares = (WEIGHTS * (1 + 3 * along + 4.5 * along**2 - 1.5 * speed**2)).astype(np.float32)[:, None, None]

    def added(t):
        return (dt * case.source["c"](t, x[:, None], y)).astype(np.float32)

    c = case.initial["c"](x[:, None], y).astype(np.float32)
    f = shares * (c - added(case.times[0]) / 2)
    frames = [c]
    for start in case.times[:-1]:
        for t in start + dt * np.arange(steps):
            f += (shares * f.sum(0) - f) / tau + shares * added(t)
            f = np.array([np.roll(part, e, (0, 1)) for part, e in zip(f, VELOCITIES, strict=True)])
        frames.append(f.sum(0) + added(t + dt) / 2)
    return {"t": case.times, "x": x, "y": y, "c": np.array(frames)}
