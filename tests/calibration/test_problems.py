"""A fitted parameter may stand anywhere in any kind of problem. Each is judged by its closed form."""

import numpy as np
import pytest
from scipy.special import erfc, i0

import pdesmith
from pdesmith import Problem

PI, INF, LINE = np.pi, np.inf, {"x": [0, 1]}
T, X = np.linspace(0.1, 2, 20), np.linspace(0.04, 0.96, 20)
WAVES = PI * (np.arange(200) + 0.5)
HELD = {"boundary": {"left": "u = 1", "right": "u_x = 0"}}


def slab(D, L):
    return 1 - (2 / WAVES * np.sin(WAVES * 0.5 / L) * np.exp(-D * (WAVES / L) ** 2 * T[:, None])).sum(axis=1)


def burgers(nu):
    return 2 * nu * np.exp(-nu * T) * np.sin(6 * X) / (2 + np.exp(-nu * T) * np.cos(6 * X))


def two_rates(a, b):
    return np.where(np.log(2) / a > T, 4 * np.exp(-a * T), 2 * np.exp(-b * (T - np.log(2) / a)))


# The equation, its tables, the truth, the starts, the columns, and the closed form of the last column.
CASES = {
    "an end": (
        "u_t = D*u_xx",
        HELD | {"domain": {"x": [0, "L"], "t": [0, 2]}, "initial": {"u": 0}},
        {"D": (0.4, 1), "L": (1.3, 1)},
        {"t": T, "x": 0.5 + 0 * T, "u": slab},
    ),
    "a half line, decades off": (
        "u_t = D*u_xx",
        {
            "domain": {"x": [0, INF], "t": [0, 2]},
            "boundary": {"left": "u = 1", "right": "u = 0"},
            "initial": {"u": 0},
        },
        {"D": (3e-9, 1e-6)},
        {"t": T, "x": 1e-4 * X[::-1], "u": lambda D: erfc(1e-4 * X[::-1] / 2 / np.sqrt(D * T))},
    ),
    "an interface": (
        "dx(where(x < a, 1, k)*u_x) = 0",
        {"domain": LINE, "boundary": {"left": "u = 0", "right": "u = 1"}},
        {"a": (0.35, 0.6), "k": (4, 2)},
        {"x": X, "u": lambda a, k: np.where(a > X, X, a + (X - a) / k) / (a + (1 - a) / k)},
    ),
    "a delay": (
        "tau*u_t = where(t > d, 1, 0) - u",
        {"domain": {"t": [0, 2]}, "initial": {"u": 0}},
        {"tau": (0.4, 1), "d": (0.55, 0.3)},
        {"t": T, "u": lambda tau, d: -np.expm1(-np.maximum(T - d, 0) / tau)},
    ),
    "an exponent and the start": (
        "u_t = -u^n",
        {"domain": {"t": [0, 2]}, "initial": {"u": "a"}},
        {"n": (1.6, 1), "a": (2, 1)},
        {"t": T, "u": lambda n, a: (a ** (1 - n) + (n - 1) * T) ** (1 / (1 - n))},
    ),
    "a switch in the field": (
        "u_t = -where(u > 2, a, 1.5)*u",
        {"domain": {"t": [0, 2]}, "initial": {"u": 4}},
        {"a": (0.95, 1.2)},
        {"t": T, "u": lambda a: two_rates(a, 1.5)},
    ),
    "periodic and nonlinear": (
        "u_t + u*u_x = nu*u_xx",
        {
            "domain": {"x": [0, "2*pi"], "t": [0, 2]},
            "boundary": {"x": "periodic"},
            "initial": {"u": "2*nu*sin(x)/(2 + cos(x))"},
        },
        {"nu": (0.3, 1)},
        {"t": T, "x": 6 * X, "u": burgers},
    ),
    "a plane in time": (
        "u_t = D*laplace(u)",
        {
            "domain": LINE | {"y": [0, 1], "t": [0, 2]},
            "boundary": {"all": "u = 0"},
            "initial": {"u": "sin(pi*x)*sin(pi*y)"},
        },
        {"D": (0.05, 0.1)},
        {"t": T, "x": X, "y": X, "u": lambda D: np.sin(PI * X) ** 2 * np.exp(-2 * PI**2 * D * T)},
    ),
    "a disk": (
        "laplace(u) = m^2*u",
        {"domain": {"region": "disk(0, 0, 1)"}, "boundary": {"all": "u = 1"}},
        {"m": (3, 2.5)},
        {"x": 0.6 * X, "y": 0.8 * X, "u": lambda m: i0(m * X) / i0(m)},
    ),
    "an output": (
        "u_t = D*u_xx",
        HELD | {"domain": LINE | {"t": [0, 2]}, "initial": {"u": 0}, "outputs": {"mass": "integral(u)"}},
        {"D": (0.4, 1)},
        {"t": T, "mass": lambda D: 1 - (2 / WAVES**2 * np.exp(-D * WAVES**2 * T[:, None])).sum(axis=1)},
    ),
    "eigenvalues": (
        "-s*u_xx = w^2*u",
        {"domain": LINE, "boundary": {"all": "u = 0"}, "eigenvalue": "w"},
        {"s": (3, 1)},
        {"mode": [1, 2, 4], "w": lambda s: np.sqrt(s) * PI * np.array([1, 2, 4])},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_parameter_anywhere(name, noisy, agrees):
    equation, tables, values, columns = CASES[name]
    truth, starts = ({key: pair[k] for key, pair in values.items()} for k in (0, 1))
    *_, (quantity, exact) = columns.items()
    readings = noisy(exact(**truth), 0.005)
    problem = Problem(equation, parameters=starts, fit={key: [0, INF] for key in starts}, **tables)
    found = pdesmith.fit(problem, columns | {quantity: readings}, starts=1)
    agrees(found, lambda *p: exact(*p) - readings, truth)
    assert found.to_dict()["discretisation_shift"] < 0.05


def test_complex_readings(noisy, agrees):
    def exact(w):
        return np.cosh(np.sqrt(1j * w) * (1 - X)) / np.cosh(np.sqrt(1j * w))

    readings = noisy(exact(7), 0.01) + 1j * noisy(0 * X, 0.01)
    problem = Problem("u_xx = I*w*u", parameters={"w": 1}, fit={"w": [0, INF]}, domain=LINE, **HELD)
    agrees(
        pdesmith.fit(problem, {"x": X, "u": readings}), lambda w: (exact(w) - readings).view(float), {"w": 7}
    )


def test_the_times_of_an_event_under_several_settings(lumped, noisy, agrees):
    """A tank drains, and has no solution soon after the event. At the start it is far too slow."""
    tank = lumped("h_t = -k*sqrt(h)", {"k": 1e-3}, {"h": "h0"}, 40, {"h0": 1}, events={"low": "h = 0.25"})
    heights = np.array([1.0, 1.2, 1.4])
    times = noisy(2 * (np.sqrt(heights) - 0.5) / 0.05, 0.2)
    found = pdesmith.fit(tank, {"h0": heights, "low": times}, starts=1)
    agrees(found, lambda k: 2 * (np.sqrt(heights) - 0.5) / k - times, {"k": 0.05})


def test_certified_values(lumped):
    """BoxBOD, of NIST's Statistical Reference Datasets, from its far start."""
    problem = lumped("y_t = b2*(b1 - y)", {"b1": 1, "b2": 1}, {"y": 0}, 10)
    found = pdesmith.fit(problem, {"t": [1, 2, 3, 5, 7, 10], "y": [109, 149, 149, 191, 213, 224]})
    for name, value, error in [("b1", 213.80940889, 12.354515176), ("b2", 0.54723748542, 0.10455993237)]:
        assert found.parameters[name]["value"] == pytest.approx(value, abs=error / 50)
        assert found.parameters[name]["standard_error"] == pytest.approx(error, rel=0.01)


def test_an_oscillation_is_not_left_out_of_step(lumped, noisy, agrees):
    t, spring = np.linspace(0, 10, 60), lumped("y_tt = -w^2*y", {"w": 1}, {"y": 1, "y_t": 0}, 10)
    readings = noisy(np.cos(3.3 * t), 0.05)
    assert abs(pdesmith.fit(spring, {"t": t, "y": readings}, starts=1).problem.parameters["w"] - 3.3) > 1
    agrees(pdesmith.fit(spring, {"t": t, "y": readings}), lambda w: np.cos(w * t) - readings, {"w": 3.3})


def test_a_start_at_which_nothing_is_left_to_read(lumped, noisy):
    t, problem = np.linspace(0, 300, 11), lumped("c_t = -k*c", {"k": 1, "a": 1}, {"c": "a"}, 300)
    found = pdesmith.fit(
        problem, {"t": t, "c": 5 * np.exp(-t / 100) * noisy(1 + 0 * t, 0.03)}, uncertainty="3%"
    )
    assert found.ok and found.problem.parameters == pytest.approx({"k": 0.01, "a": 5}, rel=0.05)


def test_readings_without_noise(decay):
    found = pdesmith.fit(decay, {"t": T, "c": 3 * np.exp(-0.7 * T)}, starts=1)
    assert found.ok and found.problem.parameters == pytest.approx({"k": 0.7, "a": 3}, rel=1e-6)
    assert "next to no noise" in found.warnings[0]


def test_wrong_slopes_are_caught_by_true_differences(decay, noisy, agrees, monkeypatch):
    from pdesmith.solving.discretisations.collocation.neighbours import Neighbours

    initial = Neighbours.initial
    monkeypatch.setattr(Neighbours, "initial", lambda self: [1.3 * gap for gap in initial(self)])
    readings = noisy(3 * np.exp(-0.7 * T), 0.02)
    found = pdesmith.fit(decay, {"t": T, "c": readings}, starts=1)
    agrees(found, lambda k, a: a * np.exp(-k * T) - readings, {"k": 0.7, "a": 3})


def test_out_of_time_and_no_solution(decay, lumped):
    data = {"t": T, "c": np.exp(-T)}
    late = pdesmith.fit(decay, data, max_seconds=1e-3)
    assert late.status == "not_converged" and late.parameters["k"]["interval"] is None
    exploding = lumped("c_t = 9*c^2 + k", {"k": 1}, {"c": 1}, 10)
    assert "blows up" in pdesmith.fit(exploding, data, starts=1).message
