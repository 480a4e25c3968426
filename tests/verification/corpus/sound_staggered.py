"""Acoustics on a staggered grid between built-in walls, with classical Runge-Kutta steps."""

import numpy as np


def solve(case):
    faces = np.linspace(*case.domain["x"], case.n + 1)
    centres, h = (faces[:-1] + faces[1:]) / 2, faces[1] - faces[0]
    stiffness, density = case.parameters["K"], case.parameters["rho"]

    def rate(t, state):
        p, u = state[: case.n], state[case.n :]
        push = (case.source["u"](t, faces[1:-1]) - np.diff(p) / h) / density
        return np.concatenate([case.source["p"](t, centres) - stiffness * np.diff(u) / h, [0], push, [0]])

    state = np.concatenate([case.initial["p"](centres), case.initial["u"](faces)])
    frames = [state]
    for start, end in zip(case.times[:-1], case.times[1:], strict=True):
        steps = int(np.ceil((end - start) / (case.dt or h * np.sqrt(density / stiffness)) - 1e-9))
        dt = (end - start) / steps
        for t in start + dt * np.arange(steps):
            first = rate(t, state)
            second = rate(t + dt / 2, state + dt / 2 * first)
            third = rate(t + dt / 2, state + dt / 2 * second)
            state = state + dt / 6 * (first + 2 * second + 2 * third + rate(t + dt, state + dt * third))
        frames.append(state)
    p, u = np.split(np.array(frames), [case.n], axis=1)
    return {"t": case.times, "x": centres, "p": p, "u": {"x": faces, "values": u}}
