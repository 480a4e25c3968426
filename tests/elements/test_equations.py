"""Each kind of equation and condition, against a closed form."""

import numpy as np
import pytest
from numpy import cos, exp, log, pi, sin
from scipy.special import j0, jn_zeros

import pdesmith
from pdesmith.data.writing import write_netcdf

DISK, RING = "disk(0, 0, 1)", "disk(0, 0, 2) - disk(0, 0, 1)"
SQUARE, PLATE = "rectangle(0, 1, 0, 1)", "rectangle(0, 1, 0, 1) - disk(0.5, 0.5, 0.2)"
BOX = {"x": [0, 1], "y": [0, 1]}
STOKES = ["p_x = laplace(u)", "p_y = laplace(v)", "u_x + v_y = 0"]
FLOW = ["u_t + u*u_x + v*u_y + p_x = 0.1*laplace(u)", "v_t + u*v_x + v*v_y + p_y = 0.1*laplace(v)", STOKES[2]]


def test_a_tight_tolerance_on_a_curved_region(solved, holds):
    solution = solved("laplace(u) = 0", PLATE, "u = exp(x)*sin(y)", rtol=1e-9)
    holds(solution, u=lambda x, y: exp(x) * sin(y))
    assert np.isnan(solution.evaluate("u", x=0.5, y=0.5))
    assert solution.evaluate("u", x=0.7, y=0.5) == pytest.approx(exp(0.7) * sin(0.5), abs=3e-9)


def test_boundary_data_count_on_the_boundary_only(solved, holds):
    solution = solved("-laplace(u) = 4", DISK, "u = 7*(x^2 + y^2 - 1)")
    holds(solution, u=lambda x, y: 1 - x**2 - y**2)


def test_flux_and_robin_conditions_on_sides_named_by_a_condition(solved, holds):
    sides = {"x^2 + y^2 < 2": "u_n = -1", "all": "2*u_n + 3*u = 1 + 3*log(2)"}
    holds(solved("laplace(u) = 0", RING, sides), u=lambda x, y: log(x**2 + y**2 + 1e-99) / 2)


def test_a_condition_means_what_it_says_whatever_the_flux(solved, holds):
    sides = {"left": "u = 0", "all": "u_n = n_x*(2*x + y) + n_y*x"}
    holds(solved("2*u_xx + u_xy + (1 + x)*u_yy = 5", PLATE, sides), u=lambda x, y: x**2 + x * y)


def test_nonlinear_diffusion_with_radiation(solved, holds):
    sides = {"left": "u = 1", "right": "u*u_n = 1.5 + (16 - u^4)/10", "y": "u_n = 0"}
    holds(solved("div(u*grad(u)) = 0", SQUARE, sides), u=lambda x, y: np.sqrt(1 + 3 * x))


def test_a_power_law_from_a_flat_start(solved, holds):
    solution = solved("-div(abs(grad(u))*grad(u)) = 1", DISK, "u = 0", rtol=1e-3)
    holds(solution, u=lambda x, y: 2**0.5 / 3 * (1 - np.hypot(x, y) ** 1.5))


def test_a_round_inclusion_gets_element_edges_along_it(solved, holds):
    solution = solved("-div(where(x^2 + y^2 < 0.25, 10, 1)*grad(u)) = 4", DISK, "u = 0")
    holds(solution, u=lambda x, y: np.minimum(1 - x**2 - y**2, 0.775 - (x**2 + y**2) / 10))


def test_a_slanting_interface_in_a_box_falls_to_elements(solved, holds):
    given = "u = where(x + y < 0.8, x + y, 0.8 + (x + y - 0.8)/5)"
    solution = solved("div(where(x + y < 0.8, 1, 5)*grad(u)) = 0", BOX, given)
    holds(solution, u=lambda x, y: np.minimum(x + y, 0.8 + (x + y - 0.8) / 5))
    assert solution.method == "elements"


def test_si_magnitudes(solved, holds):
    solution = solved("-150*laplace(T) = 6e16", "disk(0, 0, 1e-6)", "T = 300")
    holds(solution, T=lambda x, y: 400 - 1e14 * (x**2 + y**2))


def test_a_complex_field_with_an_impedance_condition(solved, holds):
    solution = solved("laplace(u) + 25*u = 0", DISK, "u_n - 5*I*u = 5*I*(n_x - 1)*exp(5*I*x)")
    holds(solution, u=lambda x, y: exp(5j * x))


def test_a_boundary_layer(solved, holds):
    solution = solved(
        "u_x = 0.005*laplace(u)", SQUARE, {"left": "u = 0", "right": "u = 1", "y": "u_n = 0"}, rtol=1e-3
    )
    holds(solution, u=lambda x, y: exp((x - 1) / 0.005))


def test_a_ball(solved, holds):
    solution = solved("-laplace(u) = 6", "ball(0, 0, 0, 1)", "u = x", rtol=3e-3, points=11)
    holds(solution, u=lambda x, y, z: 1 - x**2 - y**2 - z**2 + x)


def test_a_source_from_a_data_file(tmp_path, holds):
    x = np.linspace(-1, 1, 41)
    write_netcdf(tmp_path / "f.nc", {"x": x}, {"f": (("x",), sin(x))})
    problem = pdesmith.Problem(
        "-laplace(u) = f",
        domain={"region": DISK},
        boundary={"all": "u = f"},
        definitions={"f": {"file": "f.nc", "variable": "f"}},
        folder=tmp_path,
    )
    holds(pdesmith.solve(problem), u=lambda x, y: sin(x))


def test_a_drum(solved, holds):
    k = float(jn_zeros(0, 1)[0])
    initial = {"u": f"besselj(0, {k}*sqrt(x^2 + y^2))", "u_t": "0"}
    solution = solved("u_tt = laplace(u)", DISK, "u = 0", t=[0, 2], initial=initial)
    holds(solution, u=lambda t, x, y: j0(k * np.hypot(x, y)) * cos(k * t))


def test_a_travelling_front(solved, holds):
    equation, front = "u_t + u*u_x = 0.25*laplace(u)", "1 - tanh(2*(x - t))"
    solution = solved(equation, PLATE, f"u = {front}", t=[0, 0.5], initial={"u": "1 - tanh(2*x)"})
    holds(solution, u=lambda t, x, y: 1 - np.tanh(2 * (x - t)))


def test_schroedinger(solved, holds):
    solution = solved(
        "I*u_t + laplace(u) = 0", DISK, "u = exp(I*(x - t))", t=[0, 1], initial={"u": "exp(I*x)"}
    )
    holds(solution, u=lambda t, x, y: exp(1j * (x - t)))


def test_a_field_without_diffusion_needs_no_condition(solved, holds):
    solution = solved(
        ["u_t = laplace(u)", "v_t = u"],
        DISK,
        "u = exp(-t)*sin(x)",
        t=[0, 1],
        initial={"u": "sin(x)", "v": "0"},
    )
    holds(solution, v=lambda t, x, y: (1 - exp(-t)) * sin(x))


def test_a_nearly_incompressible_cylinder_under_pressure_does_not_lock(solved, holds):
    stresses = {"p": "1e5*(u_x + v_y)", "a": "p + 2*u_x", "b": "u_y + v_x", "c": "p + 2*v_y"}
    sides = {
        "x^2 + y^2 < 1.01 and x > 1e-9 and y > 1e-9": ["a*n_x + b*n_y = -n_x", "b*n_x + c*n_y = -n_y"],
        "left": ["u = 0", "b = 0"],
        "bottom": ["v = 0", "b = 0"],
        "all": ["a*n_x + b*n_y = 0", "b*n_x + c*n_y = 0"],
    }
    region = f"({RING}) * rectangle(0, 3, 0, 3)"
    solution = solved(
        ["dx(a) + dy(b) = 0", "dx(b) + dy(c) = 0"], region, sides, definitions=stresses, rtol=1e-4
    )
    holds(solution, u=lambda x, y: x * (1 / (6 * (1e5 + 1)) + 2 / (3 * (x**2 + y**2 + 1e-99))))  # Lamé


def test_stokes_in_a_closed_ring_has_a_pressure_of_mean_zero(solved, holds):
    solution = solved(STOKES, RING, ["u = y^2", "v = x^2"])
    holds(solution, u=lambda x, y: y**2, p=lambda x, y: 2 * (x + y))


def test_stokes_in_a_cube(solved, holds):
    equations = [*STOKES[:2], "p_z = laplace(w)", "u_x + v_y + w_z = 0"]
    solution = solved(equations, {**BOX, "z": [0, 1]}, ["u = y^2", "v = z^2", "w = x^2"], points=5)
    holds(solution, w=lambda x, y, z: x**2, p=lambda x, y, z: 2 * (x + y + z) - 3)


def test_couette_flow_whose_pressure_is_zero(solved, holds):
    holds(
        solved(STOKES, BOX, ["u = y", "v = 0"]), u=lambda x, y: y, v=lambda x, y: 0 * x, p=lambda x, y: 0 * x
    )


@pytest.mark.parametrize("outlet", [["u_n = p - 3", "v_n = 0"], ["p = 3", "v = 0"]])
def test_an_outlet_fixes_the_pressure(solved, holds, outlet):
    solution = solved(STOKES, BOX, {"right": outlet, "all": ["u = y*(1 - y)", "v = 0"]})
    holds(solution, u=lambda x, y: y * (1 - y), p=lambda x, y: 5 - 2 * x)


def test_a_decaying_vortex(solved, holds):
    walls = ["u = sin(x)*cos(y)*exp(-t/5)", "v = -cos(x)*sin(y)*exp(-t/5)"]
    initial = {"u": "sin(x)*cos(y)", "v": "-cos(x)*sin(y)"}
    solution = solved(FLOW, {"x": [0, pi], "y": [0, pi]}, walls, t=[0, 0.5], initial=initial, rtol=1e-3)
    holds(
        solution,
        u=lambda t, x, y: sin(x) * cos(y) * exp(-t / 5),
        p=lambda t, x, y: (cos(2 * x) + cos(2 * y)) / 4 * exp(-0.4 * t),
    )


def test_a_clamped_plate(solved, holds):
    solution = solved("laplace(laplace(u)) = 64", DISK, ["u = 0", "u_n = 0"])
    holds(solution, u=lambda x, y: (1 - x**2 - y**2) ** 2)


def test_fourth_order_in_time(solved, holds):
    sides = ["u = exp(-t)*sin(x)", "laplace(u) = -exp(-t)*sin(x)"]
    solution = solved("u_t + u_xxxx + 2*u_xxyy + u_yyyy = 0", DISK, sides, t=[0, 1], initial={"u": "sin(x)"})
    holds(solution, u=lambda t, x, y: exp(-t) * sin(x))


@pytest.mark.parametrize(
    ("equations", "sides", "words"),
    [
        ("u_xx*u_yy = 1", "u = 0", r"u_xx\*u_yy has no weak form"),
        ("u_xxxx + u_yyyy = 1", ["u = 0", "u_n = 0"], "term in u_xxxx"),
        ("where(x < 0, 1, 2)*laplace(u) = 1", "u = 0", "no weak form"),
        ("u_x + u_y = 1", "u = 0", "needs a term of second order"),
        ("laplace(laplace(u)) = 1", "u = 0", "needs 2 conditions"),
        ("laplace(u) = 1", ["u = 0", "u = 1"], "surplus"),
        ("laplace(u) = 1", "u^2 = 1", "value of one field"),
        (STOKES, ["u_n = 0", "v_n = 0"], "give the traction"),
    ],
)
def test_what_has_no_weak_form_is_refused_by_name(solved, equations, sides, words):
    with pytest.raises(pdesmith.InputError, match=words):
        solved(equations, DISK, sides)
