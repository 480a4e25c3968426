"""Steady problems that resist: no value to hold on to, no way for Newton, a pressure."""

import numpy as np
import pytest

import pdesmith
from pdesmith import Problem

LINE, SQUARE = {"x": [0, 1]}, {"x": [0, 1], "y": [0, 2]}


@pytest.mark.parametrize(
    ("equation", "domain", "boundary", "exact"),
    [
        ("u_xx = 6*x", LINE, {"left": "u_x = 0", "right": "u_x = 3"}, "x^3 - 1/4"),
        ("u_xx = sign(x - 0.5)", LINE, {"all": "u_x = 0"}, "(x - 0.5)*(abs(x - 0.5) - 1)/2"),
        ("u_rr + u_r/r = 4", {"r": [0, 1]}, {"r-": "u_r = 0", "r+": "u_r = 2"}, "r^2 - 1/3"),
        ("dx(u_x + u_x^3) = 1 + 3*x^2", LINE, {"all": "u_x = x"}, "x^2/2 - 1/6"),
        ("laplace(u) = 2", SQUARE, {"all": "u_n = 0", "right": "u_n = 2"}, "x^2 - 1/3 + 0*y"),
        ("laplace(u) = -5*pi^2*sin(2*pi*x + pi*y)", SQUARE, {"all": "periodic"}, "sin(2*pi*x + pi*y)"),
    ],
)
def test_fluxes_alone_give_a_mean_of_zero(equation, domain, boundary, exact, meets):
    solution = meets(Problem(equation, domain=domain, boundary=boundary), {"u": exact})
    assert "u is given a mean of zero" in solution.to_dict()["reason"]


def test_a_potential_floats_at_each_time(meets):
    tables = {"domain": LINE | {"t": [0, 0.1]}, "initial": {"c": "cos(pi*x)"}}
    problem = Problem(["c_t = c_xx", "v_xx = -pi^2*c"], boundary={"all": ["c_x = 0", "v_x = 0"]}, **tables)
    meets(problem, dict.fromkeys("cv", "exp(-pi^2*t)*cos(pi*x)"))


def test_a_root_beyond_a_pole_is_avoided_in_the_plane(meets):
    exact = "cosh(6*x)*cosh(2*y)/(cosh(6)*cosh(4))"
    equation = f"laplace(u) - 200*u/(0.01 + u) = 40*{exact} - 200*{exact}/(0.01 + {exact})"
    problem = Problem(equation, domain=SQUARE, boundary={"all": f"u = {exact}"}, initial={"u": 1})
    meets(problem, {"u": exact}, rtol=1e-4)


def test_pseudo_time_finds_the_root_that_newton_overshoots():
    from pdesmith.numerics.newton import pseudo_transient

    def correction(y, damping):
        return (y**3 - 2 * y + 2) / (3 * y**2 - 2 + damping)

    assert pseudo_transient(correction, np.ones(1), abs) == pytest.approx(
        np.roots([1, 0, -2, 2])[0].real, abs=1e-3
    )
    assert pseudo_transient(lambda y, damping: (y**2 + 1) / (2 * y + damping), np.ones(1), abs) is None


CUBE = {"x": [0, 1], "y": [0, 1], "z": [0, 2]}


def test_flow_in_a_box_is_solved_by_series(manufactured, meets):
    exact = {"u": "sin(x)*cos(y + z)", "v": "-cos(x)*sin(y + z)", "w": "sin(x*y)", "p": "(z - 1)*exp(x*y)"}
    operators = [
        f"u*{f}_x + v*{f}_y + w*{f}_z + p_{a} - ({f}_xx + {f}_yy + {f}_zz)/3"
        for f, a in zip("uvw", "xyz", strict=True)
    ]
    problem = manufactured([*operators, "u_x + v_y + w_z"], exact, CUBE, {"all": ["u", "v", "w"]})
    assert meets(problem, exact, rtol=1e-5).method == "chebyshev"


def test_a_net_flow_into_a_box_is_named():
    equations = ["laplace(u) = p_x", "laplace(v) = p_y", "laplace(w) = p_z", "u_x + v_y + w_z = 0"]
    solution = pdesmith.solve(Problem(equations, domain=CUBE, boundary={"all": ["u = x", "v = 0", "w = 0"]}))
    assert not solution.ok and "net flow" in solution.message
