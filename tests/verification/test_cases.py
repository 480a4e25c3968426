"""Manufactured cases are exact, varied and in range, and do not give the answer away."""

import numpy as np
import pytest
import sympy as sp

from pdesmith import Problem, load
from pdesmith.verification import Case, trials
from pdesmith.verification.manufacturing import design
from pdesmith.verification.ranges import range_of


def manufacture(problem, seed=0):
    ranges = {field: range_of(problem, field, None) for field in problem.fields}
    chosen = design(problem, ranges, seed, 5)
    return chosen, trials.manufactured(problem, chosen, 9)


def test_the_source_and_data_agree_with_sympy(corpus):
    chosen, trial = manufacture(load(corpus("burgers_differences").problem))
    t, x = sp.symbols("t x")
    u, case = chosen.waves.formula("u"), Case(trial.inputs, 8)

    def at(expression, time, place):
        return pytest.approx(float(expression.subs({t: time, x: place})), abs=1e-11)

    assert case.source["u"](0.2, 0.7) == at(u.diff(t) + u * u.diff(x) - 0.1 * u.diff(x, 2), 0.2, 0.7)
    assert case.boundary["x+"]["u"](0.2, 1) == at(u.diff(x) + 2 * u, 0.2, 1)
    assert case.initial["u"](0.3) == at(u, 0, 0.3)


def test_boundary_data_does_not_reveal_the_inside(corpus):
    case = Case(manufacture(load(corpus("burgers_differences").problem))[1].inputs, 8)
    assert np.ptp(case.boundary["x-"]["u"](0.1, np.linspace(0, 1, 5))) == 0


@pytest.mark.parametrize("seed", range(3))
def test_a_flow_is_periodic_and_free_of_divergence(corpus, seed):
    chosen, _ = manufacture(load(corpus("vortex_spectral").problem), seed)
    t, x, y = sp.symbols("t x y")
    u, v, p = map(chosen.waves.formula, "uvp")
    point = {t: 0.3, x: 1.1, y: 2.3}
    assert abs((u.diff(x) + v.diff(y)).subs(point)) < 1e-12 < 1e-4 < abs(u.diff(x).subs(point))
    assert abs(u.subs(point) - u.subs({**point, y: 2.3 + 2 * np.pi})) < 1e-12
    assert abs(p.subs({**point, t: 0})) < 1e-12


@pytest.mark.parametrize("seed", range(5))
def test_a_field_stays_in_range_and_has_no_symmetry(corpus, seed):
    _, trial = manufacture(load(corpus("plume_lattice").problem), seed)
    nodes = [np.linspace(0, 100, 41)] * 2
    c = trial.truth("c", trial.inputs.times, np.ix_(*nodes))
    assert 0 < c.min() < c.max() < 1
    assert np.ptp(c) > 0.3
    for image in (c[::-1], c[:, ::-1], c[..., ::-1], c.swapaxes(1, 2), c[:, ::-1, ::-1]):
        assert (c - image).std() > 0.2 * c.std()


def test_the_seed_decides_the_case(corpus):
    problem = load(corpus("wave_leapfrog").problem)
    values = [Case(manufacture(problem, seed)[1].inputs, 8).initial["u_t"](0.5) for seed in (1, 1, 2)]
    assert values[0] == values[1] != values[2]


def test_a_sphere_is_regular_at_its_centre():
    sphere = Problem(
        "u_t = u_rr + 2/r*u_r",
        domain={"r": [0, 1], "t": [0, 1]},
        boundary={"r-": "u_r = 0", "r+": "u = 0"},
        initial={"u": "1 - r^2"},
    )
    case = Case(manufacture(sphere)[1].inputs, 8)
    assert abs(case.boundary["r-"]["u"](0.01, 0)) < 1e-12
    assert case.source["u"](0.01, 0) == pytest.approx(case.source["u"](0.01, 1e-3), rel=1e-3)


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("sin(9*t*x)*exp(y)", lambda t, x, y: np.sin(9 * t * x) * np.exp(y)),
        ("where(t < 0.4, x, y)", lambda t, x, y: np.where(t < 0.4, x, y)),
        ("exp(-1e5*(t - 0.61)^2)", lambda t, x, y: np.exp(-1e5 * (t - 0.61) ** 2)),
        ("exp(I*t)*x", lambda t, x, y: np.exp(1j * t) * x),
        ("3", lambda t, x, y: 3),
    ],
)
def test_repeated_calls_stay_exact(text, function):
    problem = Problem(
        "u_t = a*u",
        definitions={"a": text},
        domain={"x": [0, 1], "y": [0, 1], "t": [0, 1]},
        boundary={"all": "periodic"},
        initial={"u": "1"},
    )
    given = Case.of(problem, 8).definitions["a"]
    x, y = np.linspace(0, 1, 7)[:, None], np.linspace(0, 1, 5)
    for t in np.linspace(-0.1, 1.1, 121):
        values = given(t, x, y)
        assert values.shape == (7, 5)
        np.testing.assert_allclose(values, function(t, x, y) + 0 * x * y, atol=1e-10)
        values += 1  # the caller owns what it gets
    x[3] = 0.9  # the same ends, but other points
    np.testing.assert_allclose(given(0.2, x, y), function(0.2, x, y) + 0 * x * y, atol=1e-10)
