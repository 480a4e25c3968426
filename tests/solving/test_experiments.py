"""The analyst's fixed-resolution solver, against published figures and closed forms."""

import numpy as np
import pytest

from pdesmith import InputError, Problem, load
from pdesmith.solving.experiments import BUILT_IN_PROBLEMS, Laboratory, Setting

LINE = {"x": [0, 1], "t": [0, 0.1]}
PLATE = {"x": [0, 1], "y": [0, 2]}
RING = {"x": [0, "2*pi"], "t": [0, 0.5]}


def built_in(name):
    return Laboratory(load(BUILT_IN_PROBLEMS[name]))


def posed(equations, exact, domain, boundary, **initial):
    exact = exact if isinstance(exact, dict) else {"u": exact}
    return Problem(equations, domain=domain, boundary=boundary, initial=initial, exact=exact)


@pytest.mark.parametrize(
    ("name", "nx", "nt", "error", "cfl"),
    [
        ("sine", 20, 1600, 2.96e-4, 0.226),
        ("sine", 20, 800, 1.43e-3, 0.451),
        ("manufactured_sine", 60, 9000, 8.58e-4, 0.387),
    ],
)
def test_published_runs(name, nx, nt, error, cfl):
    outcome = built_in(name).run(Setting(nx, nt))
    half_a_digit = 10 ** np.floor(np.log10(error)) / 200  # three digits were published
    assert outcome.max_error == pytest.approx(error, abs=half_a_digit)
    assert outcome.stable and outcome.cfl == pytest.approx(cfl, abs=5e-4)


def test_past_the_stability_limit_the_error_is_huge_but_a_number():
    outcome = built_in("sine").run(Setting(20, 20))
    assert outcome.cfl == pytest.approx(18.05)
    assert 1e6 < outcome.max_error <= 1e30
    assert not outcome.stable
    assert built_in("sine").run(Setting(200, 5000)).max_error == 1e30


@pytest.mark.parametrize(
    ("method", "order"),
    [("forward_euler", 1), ("backward_euler", 1), ("sdirk2", 2), ("sdirk3", 3), ("rk4", 4)],
)
def test_the_order_in_time(method, order):
    problem = posed("u_t = 1e-3*u_xx - 2*t*u^2", "1/(1 + t^2)", RING, {"x": "periodic"}, u="1")
    coarse, fine = (Laboratory(problem).run(Setting(8, nt, method)).max_error for nt in (16, 32))
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.2)


SECOND_ORDER = {
    "Neumann and Robin": posed(
        "u_t = u_xx", "exp(t + x)", LINE, {"x-": "u_x = exp(t)", "x+": "u_x + u = 2*exp(t + 1)"}, u="exp(x)"
    ),
    "nonlinear": posed(
        "u_t + u*u_x = u_xx", "-2*tanh(x)", LINE, {"all": "u = -2*tanh(x)"}, u="-2*tanh(x)"
    ),
    "inflow": posed("u_t + u_x = 0", "sin(2*(x - t))", LINE, {"x-": "u = -sin(2*t)"}, u="sin(2*x)"),
    "wave": posed(
        "u_tt = u_xx", "sin(3*(x - t))", LINE, {"x-": "u = -sin(3*t)", "x+": "u_t + u_x = 0"},
        u="sin(3*x)", u_t="-3*cos(3*x)",
    ),
    "fourth order": posed(
        "u_t = -0.001*u_xxxx", "exp(x - 0.001*t)", LINE,
        {"all": ["u = exp(x - 0.001*t)", "u_x = exp(x - 0.001*t)"]}, u="exp(x)",
    ),
    "mixed derivative": posed("u_t - u_xxt = -2*u_x", "sin(x - t)", RING, {"x": "periodic"}, u="sin(x)"),
    "complex": posed("I*u_t = -u_xx", "exp(I*(x - t))", RING, {"x": "periodic"}, u="exp(I*x)"),
    "system": posed(
        ["u_t = v_x", "v_t = u_x"], {"u": "sin(x + t)", "v": "sin(x + t)"}, RING, {"x": "periodic"},
        u="sin(x)", v="sin(x)",
    ),
    "2-D": posed(
        "u_t = laplace(u)", "exp(-(pi^2 + 1)*t)*sin(pi*x)*cos(y)", {**LINE, "y": [0, "2*pi"]},
        {"x": "u = 0", "y": "periodic"}, u="sin(pi*x)*cos(y)",
    ),
    "steady": posed("laplace(u) = 0", "exp(x)*sin(y)", PLATE, {"all": "u = exp(x)*sin(y)"}),
}  # fmt: skip


@pytest.mark.parametrize("kind", SECOND_ORDER)
def test_second_order_in_space_for_each_kind_of_problem(kind):
    laboratory = Laboratory(SECOND_ORDER[kind])
    coarse, fine = (laboratory.run(Setting(nx, 60, "sdirk3")).max_error for nx in (17, 33))
    assert np.log2(coarse / fine) > 1.7
    assert laboratory.run(Setting(17, 600)).max_error == pytest.approx(coarse, rel=0.3)


@pytest.mark.parametrize("order", [4, 6])
def test_higher_orders_in_space(order):
    laboratory = Laboratory(SECOND_ORDER["mixed derivative"])
    coarse, fine = (laboratory.run(Setting(nx, 60, "rk4", order)).max_error for nx in (24, 48))
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.3)


@pytest.mark.parametrize("exact", [{"u": "exp(-0.49*pi^2*t)*sin(7*pi*x)"}, {}])
def test_nodes_on_the_zeros_of_the_solution_do_not_pass_as_accurate(exact):
    problem = posed("u_t = 0.01*u_xx", exact, LINE, {"all": "u = 0"}, u="sin(7*pi*x)")
    assert Laboratory(problem).run(Setting(8, 100)).max_error > 0.9


@pytest.mark.parametrize("setting", [Setting(20, 777), Setting(30, 60, "sdirk2", 4)])
def test_without_an_exact_solution_the_estimate_is_close_and_labelled(setting):
    problem = load(BUILT_IN_PROBLEMS["sine"])
    true, estimated = (Laboratory(p).run(setting) for p in (problem, problem.replaced(exact={})))
    assert (true.error_kind, estimated.error_kind) == ("exact", "estimate")
    assert estimated.max_error == pytest.approx(true.max_error, rel=0.1)


@pytest.mark.parametrize(
    ("nx", "nt", "advice"),
    [
        (3, 100, "at least 8"),
        (10**9, 1, "at most"),
        (20, 0, "from 1"),
        (20, 10**12, "from 1"),
        (10**5, 10**6, "work"),
    ],
)
def test_refusals_say_what_to_do(nx, nt, advice):
    with pytest.raises(InputError, match=advice):
        built_in("sine").run(Setting(nx, nt))
