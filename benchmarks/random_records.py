"""Random laws seen through random instruments. Each seed is one record, simulated by SciPy.

Some laws are outside the grammar, so that a judge has something to refuse.
"""

from dataclasses import dataclass

import numpy as np
import sympy as sp
from scipy import ndimage
from scipy.integrate import solve_ivp

X = np.arange(96) * 12 / 96
WAVES = 2j * np.pi * np.fft.rfftfreq(len(X), X[1])
TRANSPORT = ["0.12*a*u_xx", "0.08*a*u_xx - 0.8*b*u_x", "0.05*a*u_xx - 0.04*b*u_xxx", "0.1*a*u_xx + 0.3*b*u"]
REACTIONS = [
    "-0.2*c*u", "-c*u*u_x", "-0.6*c*u^3", "-0.5*c*u^2*u_x - 0.2*d*u^3", "0.3*c*u_x^2", "-0.8*c*tanh(2*u)",
    "0.6*c*sin(3*u)", "-c*u/(1 + 3*u^2)", "0.4*c*cos(pi*x/3)*u", "-0.8*c*max(u, 0)",
    "-1.2*c*u*exp(-2*u^2)",
]  # fmt: skip
SYSTEMS = [
    (["u_t = a*u - 0.5*b*u^2"], [0.1]),
    (["u_t = -0.6*a*u*log(u)"], [0.05]),
    (["u_t = 0.2*a - 0.5*b*u"], [3]),
    (["u_t = -0.4*a*u^2"], [3]),
    (["u_t = -0.5*a*u/(1 + 0.8*u)"], [4]),
    (["u_t = -0.35*a*sqrt(u^2 + 0.3) + 0.2"], [4]),
    (["u_t = a*u - 0.7*b*u*v", "v_t = 0.5*c*u*v - 0.9*d*v"], [3, 0.7]),
    (["u_t = -1.5*a*u*v", "v_t = 1.5*a*u*v - 0.4*b*v"], [1, 0.05]),
    (["u_t = v", "v_t = -a*u - 0.3*b*v - 0.6*c*u^3"], [2, 0]),
    (["u_t = v", "v_t = -2*a*sin(u) - 0.2*b*v"], [2.6, 0]),
    (["u_t = v", "v_t = -a*u + b*v - 0.5*c*v^3"], [0.2, 0]),
    (["u_t = v", "v_t = -a*u - 2*b*max(u, 0) - 0.2*c*v"], [1.5, 0]),
    (["u_t = -a*u", "v_t = a*u - 0.4*b*v", "w_t = 0.4*b*v"], [1, 0, 0]),
    (["u_t = 2*a*u - 2*u^3 - 2*b*v", "v_t = 0.7*c*u - 0.3*d*v + 0.1"], [1.5, -0.5]),
]


def white(u, random, share):
    return u + share * u.std() * random.normal(size=u.shape)


def _blurred(u, random):
    noise = ndimage.gaussian_filter1d(random.normal(size=u.shape), 2, axis=0)
    return u + 0.02 * u.std() * noise / noise.std()


def _with_stuck_pixels(u, random):
    u = white(u, random, 0.02)
    u[:, random.choice(np.arange(4, u.shape[1] - 4), 2)] = 1.5
    return u


CAMERAS = {
    "white": lambda u, r: white(u, r, r.choice([0.01, 0.05, 0.15])),
    "relative": lambda u, r: white(u * (1 + 0.05 * r.normal(size=u.shape)), r, 0.005),
    "slow": _blurred,
    "flicker": lambda u, r: white(u * (1 + 0.015 * r.normal(size=(len(u), 1))), r, 0.02),
    "pixel gain": lambda u, r: white(u * (1 + 0.02 * r.normal(size=u.shape[1])), r, 0.02),
    "rounded": lambda u, r: np.round(u / 0.03) * 0.03,
    "clipped": lambda u, r: np.minimum(white(u, r, 0.02), np.quantile(u, 0.96)),
    "stuck pixels": _with_stuck_pixels,
    "background": lambda u, r: white(u + 0.04 * np.exp(np.cos(np.pi * X / 6 + r.uniform(0, 6)) - 1), r, 0.02),
    "six frames": lambda u, r: white(u, r, 0.02),
    "nine sensors": lambda u, r: white(u, r, 0.01),
}
SENSORS = {
    "series": (300, lambda u, r: white(u, r, r.choice([0.02, 0.06]))),
    "relative series": (300, lambda u, r: u * (1 + 0.04 * r.normal(size=u.shape))),
    "25 readings": (25, lambda u, r: white(u, r, r.choice([0.01, 0.03]))),
}


@dataclass
class Record:
    equations: list[str]
    instrument: str
    data: dict[str, np.ndarray]
    unseen: dict[str, np.ndarray]
    """The variables and their derivatives on another, larger trajectory."""


def right_side(equation):
    names = {name: sp.Symbol(name) for name in "uvwxt"} | {"max": sp.Max, "min": sp.Min, "abs": sp.Abs}
    return sp.sympify(equation.split("=")[1].replace("^", "**"), names)


def function_of(equation):
    """Of a mapping from names to values."""
    formula = right_side(equation)
    symbols = sorted(formula.free_symbols, key=str)
    function = sp.lambdify(symbols, formula, "numpy")
    return lambda values: function(*[values[symbol.name] for symbol in symbols])


def record(seed, instrument=None):
    random = np.random.default_rng(seed)
    instrument = instrument or [*CAMERAS, *SENSORS][seed % (len(CAMERAS) + len(SENSORS))]
    factors = dict(zip(sp.symbols("a b c d"), random.uniform(0.7, 1.4, 4).round(2), strict=True))

    def filled(equation):
        return f"{equation.split('=')[0]}= {right_side(equation).xreplace(factors)}".replace("**", "^")

    if instrument in SENSORS:
        equations, start = SYSTEMS[random.integers(len(SYSTEMS))]
        return _series(list(map(filled, equations)), np.array(start, float), instrument, random)
    equation = f"u_t = {random.choice(TRANSPORT)} + {random.choice(REACTIONS)}"
    return _film(filled(equation), instrument, random)


def _solved(rate, start, times):
    return solve_ivp(rate, times[[0, -1]], start, "DOP853", times, rtol=1e-9, atol=1e-11).y


def _series(equations, start, instrument, random):
    count, sensor = SENSORS[instrument]
    names, rates, times = "uvw"[: len(start)], list(map(function_of, equations)), np.linspace(0, 9, count)

    def rate(_, state):
        return [one(dict(zip(names, state, strict=True))) for one in rates]

    seen, unseen = (_solved(rate, scale * start, times) for scale in (1, 1.15))
    data = {name: sensor(values, random) for name, values in zip(names, seen, strict=True)}
    return Record(equations, instrument, data | {"t": times}, dict(zip(names, unseen, strict=True), t=times))


def _film(equation, instrument, random):
    law, times = function_of(equation), np.linspace(0, 3, 61)

    def variables(u, t):
        modes = np.fft.rfft(u)
        return {f"u_{'x' * n}".rstrip("_"): np.fft.irfft(WAVES**n * modes) for n in range(7)} | {
            "x": X,
            "t": t,
        }

    def evolved(size):
        start = sum(random.normal() * np.cos(np.pi * k * X / 6 + random.uniform(0, 7)) for k in range(1, 5))
        return _solved(lambda t, u: law(variables(u, t)), size * start / abs(start).max(), times).T

    u, unseen = CAMERAS[instrument](evolved(1.1), random), variables(evolved(1.4), times[:, None])
    frames = slice(None, 31, 6) if instrument == "six frames" else slice(None)
    pixels = slice(20, 45, 3) if instrument == "nine sensors" else slice(None)
    return Record(
        [equation], instrument, {"u": u[frames, pixels], "t": times[frames], "x": X[pixels]}, unseen
    )
