"""Problems on which agreement between two runs would mislead."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy import cos, exp, pi, sin
from scipy.special import erf, exp1, jn_zeros

import pdesmith

DISK, SQUARE = "disk(0, 0, 1)", "rectangle(0, 1, 0, 1)"
L_SHAPE = "rectangle(-1, 1, -1, 1) - rectangle(-1, 0, -1, 0)"
STOKES = ["p_x = laplace(u)", "p_y = laplace(v)", "u_x + v_y = 0"]
NEAR = np.geomspace(1e-10, 0.5, 200)


@pytest.mark.parametrize("rtol", [1e-2, 1e-5])
def test_the_error_is_bounded_right_up_to_a_reentrant_corner(solved, rtol):
    given = "u = (x^2 + y^2)^(1/3)*cos(2/3*atan2(y - x, x + y))"
    solution = solved("laplace(u) = 0", L_SHAPE, given, rtol=rtol)
    error = abs(solution.evaluate("u", x=NEAR, y=NEAR) - (2 * NEAR**2) ** (1 / 3)).max()
    assert solution.ok and error <= solution.error_estimate


def test_a_change_of_condition_along_a_straight_side(solved):
    sides = {"y < 1e-9 and x > 0": "u_n = 0", "all": "u = sqrt((sqrt(x^2 + y^2) + x)/2)"}
    solution = solved("laplace(u) = 0", "rectangle(-1, 1, 0, 1)", sides, rtol=1e-3)
    assert (
        solution.ok and abs(solution.evaluate("u", x=NEAR, y=0) - NEAR**0.5).max() <= solution.error_estimate
    )


def test_a_narrow_source_is_found(solved):
    def potential(r):
        return -np.log(r**2) - exp1(1e8 * r**2)

    source = "4e8*exp(-1e8*((x - 0.31)^2 + (y - 0.17)^2))"
    solution = solved(f"-laplace(u) = {source}", DISK, "u = -log((x - 0.31)^2 + (y - 0.17)^2)", rtol=1e-3)
    error = abs(solution.evaluate("u", x=0.31 + NEAR, y=0.17) - potential(NEAR)).max()
    assert solution.ok and error <= solution.error_estimate


def test_a_small_island_that_no_edge_follows_is_found(solved):
    source = "where((x - 0.3)^2 + 4*(y - 0.2)^2 < 1e-6, 4e6, 0)"  # of total strength 2 pi
    solution = solved(
        f"-laplace(u) = {source}", DISK, "u = -log((x - 0.3)^2 + (y - 0.2)^2)/2", tol=30, rtol=None
    )
    assert solution.evaluate("u", x=0.4, y=0.2) == pytest.approx(np.log(10), rel=0.3)  # 0.17 without it


def test_a_narrow_bump_on_the_boundary_is_found(solved):
    solution = solved(
        "laplace(u) = 0", SQUARE, {"top": "u = 1 + exp(-1e8*(x - 0.37)^2)", "all": "u = 1"}, rtol=1e-2
    )
    assert solution.ok and abs(solution.evaluate("u", x=0.37, y=1) - 2) <= solution.error_estimate


def test_a_brief_pulse_is_found(solved, holds):
    solution = solved(
        "u_t = laplace(u) + 1e4*exp(-1e8*(t - 0.31)^2)", SQUARE, "u_n = 0", t=[0, 1], initial={"u": "1"}
    )
    holds(solution, u=lambda t, x, y: 1 + pi**0.5 / 2 * (1 + erf(1e4 * (t - 0.31))))


def test_a_source_that_is_switched_off(solved, holds):
    solution = solved(
        "u_t = laplace(u) + where(t < 0.33, 1, 0)", SQUARE, "u_n = 0", t=[0, 1], initial={"u": "0"}
    )
    holds(solution, u=lambda t, x, y: np.minimum(t, 0.33))


def test_long_steps_do_not_damp_a_fast_oscillation_unseen(solved, holds):
    initial = {"u": "1.01", "u_t": "0"}
    solution = solved(
        "u_tt = laplace(u) + 9e4*(1 - u)", SQUARE, "u_n = 0", t=[0, 1], initial=initial, frames=2, rtol=1e-3
    )
    holds(solution, u=lambda t, x, y: 1 + cos(300 * t) / 100)


def test_latent_heat_is_not_stepped_over(solved):
    equation = "(1 + where(0.537 < u < 0.5371, 1e4, 0))*u_t = laplace(u) + 2"
    solution = solved(equation, "polygon((0, 0), (1, 0), (0, 1))", "u_n = 0", t=[0, 1], initial={"u": "0"})
    assert not solution.ok and "range of u" in solution.message


def test_long_steps_do_not_hide_growth(solved, holds):
    solution = solved(
        "u_t = laplace(u) + 1000*u*(1 - u)",
        SQUARE,
        "u_n = 0",
        t=[0, 1],
        initial={"u": "1e-8"},
        frames=2,
        rtol=1e-2,
    )
    holds(solution, u=lambda t, x, y: 1 / (1 + (1e8 - 1) * exp(-1000 * t)))


@pytest.mark.parametrize(
    ("equation", "condition", "message"),
    [
        ("laplace(u) = 1", "u_n = 0", "incompatible"),
        ("laplace(u) = 0", "u_n = x + 0.01", "incompatible"),
        (f"laplace(u) + {jn_zeros(0, 1)[0] ** 2}*u = 1", "u = 0", "singular"),
    ],
)
def test_a_singular_problem_is_named(solved, equation, condition, message):
    solution = solved(equation, DISK, condition, rtol=1e-2)
    assert not solution.ok and message in solution.message and solution.error_estimate is None


def test_an_inflow_without_an_outflow_is_named(solved):
    solution = solved(STOKES, SQUARE, {"left": ["u = y*(1 - y)", "v = 0"], "all": ["u = 0", "v = 0"]})
    assert not solution.ok and "net flow" in solution.message


def test_a_problem_without_a_solution_does_not_converge(solved):
    solution = solved("-laplace(u) = 3*exp(u)", DISK, "u = 0")  # Bratu's fold is at 2
    assert not solution.ok and "Newton" in solution.message


def test_blow_up_and_backward_diffusion_are_named(solved):
    assert (
        "blow up" in solved("u_t = laplace(u) + u^2", SQUARE, "u_n = 0", t=[0, 2], initial={"u": "1"}).message
    )
    assert "ill-posed" in solved("u_t = -laplace(u)", DISK, "u = 0", t=[0, 1], initial={"u": "x"}).message


def test_a_jump_on_the_boundary_is_placed_and_a_mean_norm_converges(solved):
    sides = {"left": "u = 1", "bottom": "u = 0", "all": "u = 2/pi*atan2(y, x)"}
    assert "at (x = 0, y = 0)" in solved("laplace(u) = 0", SQUARE, sides).message
    solution = solved("laplace(u) = 0", SQUARE, sides, norm="l2", rtol=1e-4)
    x, y = np.random.default_rng(0).uniform(size=(2, 4000))
    gap = solution.evaluate("u", x=x, y=y) - 2 / pi * np.arctan2(y, x)
    assert solution.ok and np.sqrt(np.mean(gap**2)) <= solution.error_estimate


@pytest.mark.parametrize("rtol", [1e-1, 1e-3])
def test_the_split_plate_is_not_passed_off_at_a_reentrant_corner(solved, rtol):
    solution = solved("laplace(laplace(u)) = 1", L_SHAPE, ["u = 0", "laplace(u) = 0"], rtol=rtol)
    assert not solution.ok and "infinite bending energy" in solution.message


def test_a_smooth_plate_converges_at_a_reentrant_corner(solved, holds):
    solution = solved("laplace(laplace(u)) = sin(x)", L_SHAPE, ["u = sin(x)", "laplace(u) = -sin(x)"])
    holds(solution, u=lambda x, y: sin(x))


def test_a_budget_leaves_the_best_solution(solved):
    solution = solved("-laplace(u) = 1", L_SHAPE, "u = 0", rtol=1e-13, max_seconds=3)
    assert not solution.ok and np.isfinite(solution.evaluate("u", x=0.5, y=0.5))


@settings(max_examples=12)
@given(st.integers(1, 9), st.integers(-9, 9), st.integers(-30, 30), st.integers(2, 8), st.integers(1, 8))
def test_no_false_claim_on_random_problems(a, b, drift, digits, hole):
    exact = f"sin({a}*x + {b}*y)"
    operator = f"{drift}*dx(W) - div((2 + x*y)*grad(W)) + W^3"
    problem = pdesmith.Problem(
        f"{operator.replace('W', 'u')} = {operator.replace('W', exact)}",
        domain={"region": f"{SQUARE} - disk({hole / 8}, 0.4, 0.22)"},
        boundary={"all": f"u = {exact}"},
        exact={"u": exact},
    )
    solution = pdesmith.solve(problem, rtol=10.0**-digits)
    assert solution.ok and solution.to_dict()["true_error"] <= solution.error_estimate
