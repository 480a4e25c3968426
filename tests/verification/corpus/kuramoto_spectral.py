"""Fourier modes, and fourth-order Runge-Kutta with an integrating factor and a fixed step."""

import numpy as np


def solve(case):
    low, high = case.domain["x"]
    x = np.linspace(low, high, case.n, endpoint=False)
    k = 2 * np.pi * np.fft.rfftfreq(case.n, (high - low) / case.n)
    linear = k**2 - k**4

    def rest(t, v):
        u = np.fft.irfft(v)
        return -0.5j * k * np.fft.rfft(u**2) + np.fft.rfft(case.source["u"](t, x))

    v = np.fft.rfft(case.initial["u"](x))
    frames = [np.fft.irfft(v)]
    for start, end in zip(case.times[:-1], case.times[1:], strict=True):
        dt = (end - start) / 20
        half = np.exp(linear * dt / 2)
        for t in start + dt * np.arange(20):
            a = rest(t, v)
            b = rest(t + dt / 2, half * (v + dt / 2 * a))
            c = rest(t + dt / 2, half * v + dt / 2 * b)
            d = rest(t + dt, half**2 * v + dt * half * c)
            v = half**2 * v + dt / 6 * (half**2 * a + 2 * half * (b + c) + d)
        frames.append(np.fft.irfft(v))
    return {"t": case.times, "x": x, "u": np.array(frames)}
