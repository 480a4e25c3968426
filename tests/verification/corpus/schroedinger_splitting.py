"""Strang splitting for a complex field, with the midpoint rule for the part without derivatives."""

import numpy as np


def solve(case):
    x = np.linspace(*case.domain["x"], case.n, endpoint=False)
    k = 2 * np.pi * np.fft.fftfreq(case.n, x[1] - x[0])
    steps = case.n // 8
    dt = (case.times[1] - case.times[0]) / steps
    turn = np.exp(-0.25j * k**2 * dt)

    def rate(t, u):
        return 1j * abs(u) ** 2 * u - 1j * case.source["u"](t, x)

    u = case.initial["u"](x)
    frames = [u]
    for start in case.times[:-1]:
        for t in start + dt * np.arange(steps):
            u = np.fft.ifft(turn * np.fft.fft(u))
            u = u + dt * rate(t + dt / 2, u + dt / 2 * rate(t, u))
            u = np.fft.ifft(turn * np.fft.fft(u))
        frames.append(u)
    return {"t": case.times, "x": x, "u": np.array(frames)}
