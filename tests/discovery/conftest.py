"""Test data from closed forms, and from SciPy's integrators, which share nothing with the package."""

from functools import cache

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.special import erf


def d(u, order=1, axis=-1, period=2 * np.pi):
    k = 2j * np.pi * np.fft.fftfreq(u.shape[axis], period / u.shape[axis])
    change = np.moveaxis(np.fft.ifft(np.moveaxis(np.fft.fft(u, axis=axis), axis, -1) * k**order), -1, axis)
    return change if np.iscomplexobj(u) else change.real


def evolved(rate, start, end, frames=81):
    t = np.linspace(0, end, frames)

    def flat(_, state):
        return np.ravel(rate(state.reshape(np.shape(start))))

    solution = solve_ivp(flat, (0, end), np.ravel(start), "DOP853", t, rtol=1e-9, atol=1e-11)
    return t, solution.y.T.reshape(frames, *np.shape(start))


def ring(count, period=2 * np.pi):
    return np.arange(count) * period / count


def mixed(x):
    return np.sin(x) + 0.6 * np.cos(2 * x + 1) + 0.3 * np.sin(3 * x + 0.3)


def scalar(rate, start=mixed, end=2, count=96, period=2 * np.pi):
    x = ring(count, period)
    t, u = evolved(lambda u: rate(u, x), start(x), end)
    return {"u": u, "t": t, "x": x}


def burgers():
    x, t = ring(128), np.linspace(0, 2, 81)
    modes = [(1, 0.9, 0.0), (2, 0.5, 1.0)]
    waves = [(k, a * np.exp(-0.3 * k * k * t)[:, None], k * x + phase) for k, a, phase in modes]
    heat = 1.7 + sum(a * np.cos(angle) for _, a, angle in waves)
    return {"u": 0.6 * sum(k * a * np.sin(angle) for k, a, angle in waves) / heat, "t": t, "x": x}


def sine_gordon():
    x = ring(128, 30)
    start = [3 * np.exp(-((x - 13) ** 2) / 6) - 2 * np.exp(-((x - 19) ** 2) / 3), 0 * x]
    t, w = evolved(lambda w: [w[1], d(w[0], 2, period=30) - np.sin(w[0])], start, 8)
    return {"u": w[:, 0], "t": t, "x": x}


def bbm():
    k = np.fft.fftfreq(96, 1 / 96)
    return scalar(lambda u, x: np.fft.ifft(np.fft.fft(-d(u + u * u / 2)) / (1 + 0.2 * k * k)).real)


def swift_hohenberg():
    def rate(u, x):
        return -0.7 * u - 2 * d(u, 2, period=16 * np.pi) - d(u, 4, period=16 * np.pi) - u**3

    return scalar(rate, lambda x: 0.3 * mixed(x / 2) + 0.3 * np.cos(x / 8), 10, 96, 16 * np.pi)


def ginzburg_landau():
    def rate(u, x):
        return u + (0.1 + 0.05j) * d(u, 2) - (1 - 1.2j) * abs(u) ** 2 * u

    return scalar(rate, lambda x: 0.5 * mixed(x) + 0.3j * np.cos(x), 4)


def two_species():
    x = ring(40)
    column = x[:, None]

    def rate(w):
        (u, v), (laplace_u, laplace_v) = w, d(w, 2, -1) + d(w, 2, -2)
        return [0.1 * laplace_u + u - u**3 - v, 0.05 * laplace_v + 0.5 * u - 0.3 * v]

    start = [
        np.sin(column) * np.cos(x) + 0.5 * np.cos(2 * column + x),
        0.5 * np.cos(column + 1) + 0.3 * np.sin(2 * x),
    ]
    t, w = evolved(rate, start, 3, 41)
    return {"u": w[:, 0], "v": w[:, 1], "t": t, "x": x, "y": x}


def heat_in_a_box():
    x, t = np.linspace(0, 1, 80), np.linspace(0, 0.5, 61)
    modes = [(1.0, 2.0, 0.3), (0.6, 5.0, 1.0), (0.4, 7.5, 2.0), (0.3, 11.0, 0.5)]
    return {
        "u": sum(a * np.exp(-0.1 * k * k * t)[:, None] * np.sin(k * x + p) for a, k, p in modes),
        "t": t,
        "x": x,
    }


def plucked_string():
    x, t = np.linspace(0, np.pi, 80), np.linspace(0, 3, 81)
    u = sum(np.sin(k * x) * np.cos(2 * k * t + k)[:, None] / k**2 for k in range(1, 6))
    return {"u": u, "t": t, "x": x}


def harmonic():
    x = y = np.linspace(0, 1, 40)
    z = x[:, None] + 1j * y
    return {"u": (np.log(z + 0.4 + 0.3j) + z**4 + 0.3 * np.exp(2 * z)).real, "x": x, "y": y}


def coarse_fisher():
    """By second-order differences on its own grid, so that it carries their error."""
    step = 2 * np.pi / 64
    return scalar(
        lambda u, x: 0.1 * (np.roll(u, 1) - 2 * u + np.roll(u, -1)) / step**2 + u - u * u,
        lambda x: 0.3 + 0.15 * mixed(x),
        count=64,
    )


CASES = {
    **{f.__name__: f for f in (burgers, sine_gordon, bbm, swift_hohenberg, ginzburg_landau, two_species)},
    **{f.__name__: f for f in (heat_in_a_box, plucked_string, harmonic, coarse_fisher)},
    "faint_damping": lambda: scalar(lambda u, x: -u * d(u) + 0.2 * d(u, 2) - 0.002 * u),
    "forced": lambda: scalar(lambda u, x: -u * d(u) + 0.2 * d(u, 2) + 0.5 * np.sin(2 * x), end=3),
    "growth": lambda: scalar(lambda u, x: 0.2 * d(u, 2) + 0.25 * d(u) ** 2),
    "arctangent": lambda: scalar(lambda u, x: 0.1 * d(u, 2) - np.arctan(2 * u)),
    "error_function": lambda: scalar(lambda u, x: 0.1 * d(u, 2) - erf(2 * u)),
}


@pytest.fixture(scope="session")
def case():
    """``case(name, noise, seed)``: arrays by name, with noise as a share of each field's spread."""
    clean = cache(lambda name: CASES[name]())

    def build(name, noise=0.0, seed=0):
        random = np.random.default_rng(seed)
        return {
            key: values + (key in "uv") * noise * values.std() * random.normal(size=values.shape)
            for key, values in clean(name).items()
        }

    return build


@pytest.fixture(scope="session")
def find():
    """`discover` on such arrays."""
    import pdesmith

    def run(data, **options):
        axes, fields = ([name for name in names if name in data] for names in ("txyz", "uv"))
        return pdesmith.discover(data, axes=axes, fields=fields, **options)

    return run


@pytest.fixture(scope="session")
def coefficients():
    return lambda result, field="u": {
        t["term"]: t["coefficient"] for t in result.terms if t["field"] == field
    }
