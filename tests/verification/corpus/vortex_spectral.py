"""Incompressible flow by Fourier modes, projection and the midpoint rule. The pressure has an offset."""

import numpy as np
from numpy.fft import irfft2, rfft2


def solve(case):
    n, nu = case.n, case.parameters["nu"]
    x = y = np.linspace(*case.domain["x"], n, endpoint=False)
    k = np.array(np.meshgrid(np.fft.fftfreq(n, 1 / n), np.fft.rfftfreq(n, 1 / n), indexing="ij"))
    square = (k**2).sum(0)

    def rate_and_pressure(t, modes):
        u, v = irfft2(modes)
        carried = u * irfft2(1j * k[0] * modes) + v * irfft2(1j * k[1] * modes)
        force = np.array([case.source[name](t, x[:, None], y) for name in "uv"])
        rate = rfft2(force - carried) - nu * square * modes
        pressure = -1j * (k * rate).sum(0) / np.maximum(square, 1)
        return rate - 1j * k * pressure, pressure

    steps = max(n // 8, n**2 // 256)
    dt = (case.times[1] - case.times[0]) / steps
    states = [rfft2([case.initial[name](x[:, None], y) for name in "uv"])]
    for start in case.times[:-1]:
        modes = states[-1]
        for t in start + dt * np.arange(steps):
            middle = modes + dt / 2 * rate_and_pressure(t, modes)[0]
            modes = modes + dt * rate_and_pressure(t + dt / 2, middle)[0]
        states.append(modes)
    u, v = irfft2(states).swapaxes(0, 1)
    p = irfft2([rate_and_pressure(t, modes)[1] for t, modes in zip(case.times, states, strict=True)])
    return {"t": case.times, "x": x, "y": y, "u": u, "v": v, "p": p + 7}
