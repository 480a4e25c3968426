"""Delays and fractional Laplacians, against closed forms."""

from math import factorial

import numpy as np
import pytest

import pdesmith
from pdesmith import InputError, Problem


def delayed(equation="u_t = -a*u(t - tau)", history="1", **tables):
    tables = {"parameters": {"a": 1.3, "tau": 0.7}, "domain": {"t": [0, 5]}} | tables
    return Problem(equations=[equation], initial={"u": history}, **tables)


def fractional(equation, **tables):
    periodic = {"domain": {"x": [0, "2*pi"], "t": [0, 1]}, "boundary": {"x": "periodic"}}
    return Problem(equations=[equation], initial={"u": "sin(x) + cos(3*x)"}, **periodic | tables)


def by_steps(t, a=1.3, tau=0.7):
    return sum((-a) ** k * np.maximum(t - (k - 1) * tau, 0) ** k / factorial(k) for k in range(10))


@pytest.mark.parametrize("rtol", [1e-3, 1e-8])
def test_a_delay_from_a_constant_history(rtol):
    solution = pdesmith.solve(delayed(), rtol=rtol)
    u = solution.to_xarray()["u"]
    assert solution.ok and abs(u - by_steps(u["t"].values)).max() < rtol


def test_the_history_is_the_initial_formula_before_the_start():
    solution = pdesmith.solve(delayed("u_t = -u(t - pi/2)", "sin(t)"), rtol=1e-7)
    u = solution.to_xarray()["u"]
    assert solution.ok and abs(u - np.sin(u["t"])).max() < 1e-7


def test_a_delay_of_second_order_with_an_event():
    problem = Problem(
        equations=["u_tt = u(t - pi)"],
        domain={"t": [0, 2]},
        initial={"u": "cos(t)", "u_t": 0},
        events={"zero": "u = 0"},
    )
    assert pdesmith.solve(problem, rtol=1e-6).events["zero"]["time"] == pytest.approx(np.pi / 2, 1e-6)


def test_a_delay_is_fitted():
    t = np.linspace(0.2, 5, 25)
    problem = delayed(parameters={"a": 1.0, "tau": 0.9}, fit={"a": [0, 5], "tau": [0.2, 2]})
    noise = 1e-3 * np.random.default_rng(0).normal(size=25)
    found = pdesmith.fit(problem, {"t": t, "u": by_steps(t) + noise}).to_dict()["parameters"]
    assert [found[name]["value"] for name in ("a", "tau")] == pytest.approx([1.3, 0.7], 5e-3)


@pytest.mark.parametrize("term", ["(-laplace)^0.75*u", "(-Δ)^s u", r"(-\Delta)^{3/4} u"])
def test_each_wave_decays_at_its_own_power(term):
    problem = fractional(f"u_t + u_x = -0.5*{term}", parameters={"s": 0.75})
    solution = pdesmith.solve(Problem.from_toml(problem.to_toml()), rtol=1e-8)
    u = solution.to_xarray()["u"]
    t, x = u["t"], u["x"] - u["t"]
    exact = np.exp(-0.5 * t) * np.sin(x) + np.exp(-0.5 * 3**1.5 * t) * np.cos(3 * x)
    assert solution.ok and abs(u - exact).max() < 2e-8


def test_a_fractional_laplacian_in_a_plane_with_a_nonlinear_source():
    problem = Problem(
        equations=["u_t = -(-laplace)^0.5*u + u^2 - exact^2"],
        definitions={"exact": "exp(-5*t)*sin(3*x + 4*y)"},
        domain={"x": [0, "2*pi"], "y": [0, "2*pi"], "t": [0, 0.3]},
        boundary={"x": "periodic", "y": "periodic"},
        initial={"u": "sin(3*x + 4*y)"},
    )
    u = pdesmith.solve(problem, rtol=1e-5).to_xarray()["u"]
    assert abs(u - np.exp(-5 * u["t"]) * np.sin(3 * u["x"] + 4 * u["y"])).max() < 1e-5


def test_fractional_growth_is_ill_posed():
    solution = pdesmith.solve(fractional("u_t = 0.1*(-laplace)^0.5*u"))
    assert not solution.ok and "ill-posed" in solution.message


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: delayed("u_t = u(t + 1)"), "a value to come"),
        (lambda: delayed(outputs={"late": "u(t - 1)"}), "only in an equation"),
        (lambda: delayed(parameters={"a": 1, "tau": 0}), "above zero"),
        (lambda: delayed("u_t = dt(u(t - 1))"), "under no derivative"),
        (lambda: fractional("u_t = -(-laplace)^0.5*u", boundary={"all": "u = 0"}), "periodic"),
        (lambda: fractional("u_t = -sin(x)*(-laplace)^0.5*u"), "constant coefficient"),
        (lambda: fractional("u_t = -(-laplace)^x*u"), "constant power"),
    ],
)
def test_refusals(make, words):
    with pytest.raises(InputError, match=words):
        pdesmith.solve(make())


def test_no_other_method_drops_the_operator():
    with pytest.raises(InputError, match=r"only method=.fourier"):
        pdesmith.solve(fractional("u_t = -(-laplace)^0.5*u"), method="chebyshev")


@pytest.mark.parametrize(
    ("history", "end"),
    [
        ("where(t < -0.4321, 0, 1)", 1 - 0.3321),
        ("1 + 300*exp(-((t + 0.5123)/0.0002)^2)", 0.1 - 0.06 * np.pi**0.5),
    ],
)
def test_a_jump_or_a_pulse_in_the_history_is_not_stepped_over(history, end):
    solution = pdesmith.solve(delayed("u_t = -u(t - 1)", history, domain={"t": [0, 0.9]}), rtol=1e-6)
    assert solution.ok and float(solution.to_xarray()["u"][-1]) == pytest.approx(end, abs=1e-6)
