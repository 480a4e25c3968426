import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from pdesmith.language import Jets, parse_expression
from pdesmith.weakform import Grid, GridAxis, Lattice, Noise, WeakForm, fit_terms
from pdesmith.weakform.parts import by_parts

JETS = Jets(("u", "v"), ("t", "x", "y"))


def term(text):
    return parse_expression(text, JETS)


def lattice(nt=40, nx=60):
    grid = Grid(GridAxis("t", np.linspace(0, 1, nt)), GridAxis("x", np.linspace(0, 2, nx)))
    return grid, Lattice.of_splines(grid, {"t": 3, "x": 4}, {"t": 1, "x": 2})


FACTORS = ["u", "v", "u_x", "u_xx", "v_x", "u_xt", "u_xxx", "x", "sin(u)", "1/x", "dx(u*v)", "exp(t)"]


@given(st.lists(st.sampled_from(FACTORS), min_size=1, max_size=3))
@settings(max_examples=60)
def test_parts_add_up_to_the_term(factors):
    whole = term("*".join(factors))
    rebuilt = sum(JETS.differentiate(integrand, subscript) for subscript, integrand in by_parts(whole, JETS))
    assert sp.expand(rebuilt - JETS.expand(whole)) == 0


@pytest.mark.parametrize("text", ["u*u_x", "u_x/x", "u*u_xx + u_x^2", "dx((1 + x)*u_x)", "u_xxt"])
def test_no_derivative_is_left_on_the_data_where_none_need_be(text):
    left = [s for _, integrand in by_parts(term(text), JETS) for _, s in JETS.found_in(integrand).values()]
    assert not any(left)


@given(st.integers(0, 100))
@settings(max_examples=5)
def test_coefficients_of_a_closed_form_on_uneven_nodes(seed):
    """Cole-Hopf: u = -2 nu (log phi)_x solves Burgers' equation if phi solves the heat equation."""
    x = np.linspace(0, 6, 90) + np.random.default_rng(seed).uniform(-0.02, 0.02, 90)
    t = np.linspace(0, 1, 40) ** 1.3
    decay = np.exp(-0.3 * t)[:, None]
    u = 0.6 * decay * np.sin(x) / (2 + decay * np.cos(x))
    fit = fit_terms(term("u_t"), [term("u*u_x"), term("u_xx"), term("u_x^2")], {"u": u}, {"t": t, "x": x})
    assert fit.coefficients == pytest.approx([-1, 0.3, 0], abs=1e-6)
    wrong = fit_terms(term("u_t"), [term("u_xx")], {"u": u}, {"t": t, "x": x})
    assert fit.misfit < 1e-6 and wrong.misfit > 0.1


def test_a_steady_fit_in_a_plane_and_a_term_that_others_can_stand_in_for():
    x = y = np.linspace(0, 1, 30)
    u = np.exp(2 * x)[:, None] * np.sin(y)
    fit = fit_terms(term("u_xx"), [term("u_yy")], {"u": u}, {"x": x, "y": y})
    assert fit.coefficients == pytest.approx([-4], rel=1e-7)
    doubled = fit_terms(term("u_xx + x"), [term("u_yy"), term("u")], {"u": u}, {"x": x, "y": y})
    assert doubled.standard_errors.min() > 100


@pytest.mark.parametrize("text", ["u^2", "u^3", "u^5", "sin(u)"])
def test_the_bias_of_noise_is_removed(text):
    grid, windows = lattice(400, 600)
    clean = 1 + 0.5 * np.sin(grid.mesh["x"] + grid.mesh["t"])
    noisy = {"u": clean + 0.4 * np.random.default_rng(0).normal(size=grid.shape)}
    true = WeakForm({"u": clean}, grid, windows).column(term(text)).sum()
    plain = WeakForm(noisy, grid, windows).column(term(text)).sum()
    unbiased = WeakForm(noisy, grid, windows, [Noise("u", 0.4)]).column(term(text)).sum()
    assert abs(unbiased - true) < 0.1 * abs(plain - true)


def test_the_covariance_is_that_of_repeated_noise():
    grid, windows = lattice()
    clean, sources = {"u": np.sin(2 * grid.mesh["x"] - grid.mesh["t"])}, [Noise("u", 0.5)]
    residual, random = term("u_t + u*u_x - 0.1*u_xx + 3*u^3"), np.random.default_rng(0)
    response = WeakForm(clean, grid, windows, sources).response([(1, residual, {})], sources)
    factor = np.linalg.cholesky(windows.covariance(response, response))
    draws = [
        WeakForm({"u": clean["u"] + 0.5 * random.normal(size=grid.shape)}, grid, windows, sources).column(
            residual
        )
        for _ in range(600)
    ]
    whitened = np.cov(np.linalg.solve(factor, np.transpose(draws)))
    assert np.abs(whitened - np.eye(len(windows))).max() < 0.2
