"""Fronts, kinks and fields that must stay positive, and the witnesses that overrule grids which agree."""

import numpy as np
import pytest
from scipy.integrate import solve_bvp, solve_ivp
from scipy.optimize import brentq
from scipy.special import erf

import pdesmith
from pdesmith import Problem

LINE, SPAN, FLAT = {"x": [0, 1]}, {"x": [0, 1], "t": [0, 1]}, {"all": "u_x = 0"}
HELD = {"left": "u_x = 0", "right": "u = 1"}
COLD = Problem(
    "u_t = dx(u^3*u_x)", domain=SPAN, boundary={"left": "u = 1", "right": "u_x = 0"}, initial={"u": 0}
)
UPTAKE = Problem("u_xx + 2*u_x/x = 20*u/(0.01 + u)", domain=LINE, boundary=HELD, initial={"u": 1})


def test_a_wave_enters_a_dry_medium(meets):
    wave = COLD.replaced(
        boundary={"left": "u = sqrt(t/2)", "right": "u_x = 0"}, equations=["u_t = dx(u^2*u_x)"]
    )
    exact = {"u": lambda t, x: np.sqrt(np.maximum(t / 2 - x, 0))}
    assert meets(wave, exact, rtol=3e-3, norm="l1").method == "monotone"


def test_a_mound_spreads_across_the_seam_of_a_ring(meets):
    mound = Problem(
        "u_t = dx(u*u_x)",
        domain={"x": [-3, 6], "t": [1, 3]},
        boundary={"all": "periodic"},
        initial={"u": "max(1 - x^2/6, 0)"},
    )

    def barenblatt(t, x):
        return np.maximum(t ** (-1 / 3) - np.minimum(abs(x), 9 - x) ** 2 / (6 * t), 0)

    meets(mound, {"u": barenblatt}, rtol=1e-2)


def test_a_dead_core(meets):
    slab = Problem("u_xx = 48*sqrt(u)", domain=LINE, boundary=HELD, initial={"u": 1})
    meets(slab, {"u": lambda x: np.maximum(2 * x - 1, 0) ** 4}, rtol=1e-5)


def test_extinction(meets):
    decay = Problem("u_t = u_xx - 3*sqrt(u)", domain=SPAN, boundary=FLAT, initial={"u": 1})
    meets(decay, {"u": lambda t, x: np.maximum(1 - 1.5 * t, 0) ** 2}, rtol=1e-3)


@pytest.mark.parametrize(
    "step", ["where(t < 0.4, 0, 1)", "where(t < 0.5, 0, 1)"], ids=["between", "on a frame"]
)
def test_a_step_under_a_time_derivative(meets, step):
    start = float(step[10:13])
    loaded = Problem(
        f"u_t = u_xx/100 + dt({step})",
        domain=SPAN,
        boundary={"left": "u = 0", "right": "u_x = 0"},
        initial={"u": 0},
    )
    meets(
        loaded,
        {"u": lambda t, x: (t >= start) * erf(5 * x / np.sqrt(abs(t - start) + 1e-30))},
        3e-3,
        norm="l1",
    )


def test_a_step_in_a_potential_gives_boltzmanns_factor(meets):
    offset = Problem(
        "dx(u_x + u*dx(where(x < 0.5, x, x + 2))) = 0",
        domain=LINE,
        boundary={"left": "u = 1", "right": "u_x + u = 0"},
    )
    meets(offset, {"u": lambda x: np.exp(-x - 2 * (x >= 0.5))})


def test_a_junction_agrees_with_poisson_boltzmann():
    junction = Problem(
        ["V_xx/400 = n - p - sign(x)", "dx(n_x - n*V_x) = 0", "dx(p_x + p*V_x) = 0"],
        domain={"x": [-1, 1]},
        boundary={
            "left": ["V = -10", "n = exp(-20)", "p = 1"],
            "right": ["V = 10", "n = 1", "p = exp(-20)"],
        },
        initial={"V": "10*sign(x)", "n": "where(x < 0, 0, 1)", "p": "where(x < 0, 1, 0)"},
    )
    solution, x = pdesmith.solve(junction, rtol=1e-3, method="monotone"), np.linspace(0, 1, 200)
    half = solve_bvp(
        lambda x, y: [y[1], 400 * (np.exp(y[0] - 10) - np.exp(-y[0] - 10) - 1)],
        lambda a, b: [a[0], b[0] - 10],
        x,
        [10 * np.tanh(8 * x), 80 / np.cosh(8 * x) ** 2],
        tol=1e-6,
    )
    assert solution.ok and solution.evaluate("V", x=x) == pytest.approx(half.sol(x)[0], abs=1e-2)
    assert solution.evaluate("n", x=2 * x - 1).min() > -1e-12


def test_the_weak_residual_exposes_a_front_that_never_moves():
    solution = pdesmith.solve(COLD, rtol=1e-2, norm="l1", frames=5, method="adaptive")
    assert not solution.ok and "weak residual" in solution.message and solution.error_estimate is None


def test_a_root_beyond_a_pole_is_refused_and_the_true_one_found(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("pdesmith.solving.singularities.Fence.watch", lambda *_: None)
        crossed = pdesmith.solve(UPTAKE, method="adaptive")
    assert not crossed.ok and "pole at u + 0.01 = 0" in crossed.message

    def shot(centre):
        """In log u, which cannot reach the pole."""
        return solve_ivp(
            lambda x, y: [y[1], 20 / (0.01 + np.exp(y[0])) - y[1] ** 2 - 2 * y[1] / x],
            (1e-8, 1),
            [centre, 0],
            t_eval=[0.5, 0.8, 1],
            rtol=1e-9,
        ).y[0]

    found, expected = pdesmith.solve(UPTAKE), np.exp(shot(brentq(lambda centre: shot(centre)[-1], -40, -10)))
    assert found.ok and found.evaluate("u", x=[0.5, 0.8, 1]) == pytest.approx(expected, abs=1e-4)


def test_a_pole_is_not_crossed_even_within_a_loose_tolerance(manufactured, meets):
    exact = {"u": "cosh(4*x)/cosh(4)"}
    uptake = manufactured(["u_xx - 45.5*u/(0.001545 + u)"], exact, LINE, {"all": ["u"]})
    solution = meets(uptake.replaced(initial={"u": 1}), exact, rtol=1e-2, norm="l1")
    assert solution.evaluate("u", x=np.linspace(0, 1, 101)).min() > 0


def test_a_removable_pole_may_be_crossed(manufactured, meets):
    exact = {"u": "sin(3*x) - 0.37"}
    meets(
        manufactured(["u_xx - u/(exp(u) - 1)"], exact, LINE, {"all": ["u"]}).replaced(initial={"u": 1}), exact
    )


@pytest.mark.parametrize(
    ("equation", "span", "cause"),
    [
        ("u_t = u_xx - 3 - sqrt(u)", SPAN, "u becomes negative"),
        ("u_t = dx(u*u_x) - 3", SPAN, "changes its sign"),
        ("u_xx = cos(pi*x)", LINE, "singular"),
    ],
)
def test_what_the_monotone_scheme_would_smooth_over_is_refused(equation, span, cause):
    problem = Problem(equation, domain=span, boundary=FLAT, initial={"u": 1})
    solution = pdesmith.solve(problem, rtol=1e-2, frames=3, method="monotone")
    assert not solution.ok and cause in solution.message


def test_a_field_that_is_zero_does_not_fail_a_linear_solve(manufactured):
    operators = ["u_xx + u_yy + 2.5*(u_xx + v_xy)", "v_xx + v_yy + 2.5*(u_xy + v_yy)"]
    exact, square = {"u": "sin(pi*x)*sin(pi*y)", "v": "0"}, LINE | {"y": [0, 1]}
    solution = pdesmith.solve(manufactured(operators, exact, square, {"all": ["u", "v"]}), rtol=1e-6)
    assert solution.ok and solution.method == "chebyshev"
    assert [solution.evaluate(name, x=0.5, y=0.5) for name in "uv"] == pytest.approx([1, 0], abs=1e-6)


def test_a_field_without_a_time_derivative_is_right_from_the_first_frame(manufactured, meets):
    exact = {"u": "1 + exp(-t)*cos(x)", "v": "2 + sin(x + t)"}
    problem = manufactured(["u_t - u_xx + u_x*v", "v_xx - v + u"], exact, SPAN, {"all": ["u", "v_x"]})
    meets(problem, exact, rtol=1e-2, method="monotone")


def test_a_step_times_a_field_must_be_written_as_what_it_conserves(meets):
    def stepped(equation):
        tables = {"boundary": FLAT, "initial": {"u": 1}, "definitions": {"load": "where(t < 0.3, 0, 1)"}}
        return Problem(equation, domain=SPAN, **tables)

    with pytest.raises(pdesmith.InputError, match="changes in a jump"):
        pdesmith.solve(stepped("u_t = u_xx + u*dt(load)"))
    meets(stepped("dt(log(u)) = u_xx + dt(load)"), {"u": lambda t, x: np.exp(1.0 * (t > 0.3))}, rtol=1e-3)


def test_ice_at_its_melting_point_takes_its_whole_latent_heat(meets):
    """Stefan's solution. The step leaves the ice solid at exactly zero."""
    root = brentq(lambda z: z * np.exp(z**2) * erf(z) * np.pi**0.5 - 1 / 2, 0.1, 2)
    tables = {"domain": {"x": [0, 2], "t": [0, 1]}, "boundary": {"left": "u = 1", "right": "u_x = 0"}}
    problem = Problem("dt(u + where(u > 0, 2, 0)) = u_xx", initial={"u": 0}, **tables)
    exact = {"u": lambda t, x: np.maximum(1 - erf(x / 2 / np.sqrt(t)) / erf(root), 0) * (t > 0)}
    meets(problem, exact, rtol=2e-3, norm="l2")


def test_a_dead_core_of_order_zero(meets):
    problem = Problem(
        "u_xx = where(u > 0, 8, 0)", domain={"x": [0, 1]}, boundary={"left": "u_x = 0", "right": "u = 1"}
    )
    meets(problem, {"u": lambda x: 4 * np.maximum(x - 0.5, 0) ** 2}, rtol=1e-3, method="monotone")


def test_a_flux_of_zero_between_a_large_drift_and_a_large_diffusion(meets):
    """Boltzmann's factor, in a layer a thousandth of the domain wide."""
    boundary = {"left": "u_x + u*V_x = 0", "right": "u = 1"}
    tables = {"domain": {"x": [0, 1]}, "definitions": {"V": "-6*exp(-1000*x)"}}
    problem = Problem("dx(u_x + u*V_x) = 0", boundary=boundary, **tables)
    meets(problem, {"u": "exp(6*exp(-1000*x))"}, rtol=1e-3, method="monotone")
