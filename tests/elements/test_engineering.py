"""Shapes, split sides, point sources, singular corners, and solids too large to factorise."""

import numpy as np
import pytest

import pdesmith
from pdesmith import InputError, Problem
from pdesmith.solving.discretisations.elements import linear
from pdesmith.solving.discretisations.elements.geometry import mesh_of_region

SQUARE, DISK = {"x": [0, 1], "y": [0, 1]}, "disk(0, 0, 1)"


@pytest.mark.parametrize(("a", "b"), [(2, 1), (0.5, 1.5)])
def test_torsion_of_an_ellipse(a, b, solved, holds):
    solution = solved("laplace(u) = -2", f"ellipse(1, 2, {a}, {b})", "u = 0", rtol=1e-4)
    holds(solution, u=lambda x, y: (1 - ((x - 1) / a) ** 2 - ((y - 2) / b) ** 2) / (a**-2 + b**-2))
    assert solution.problem.domain["x"] == pytest.approx((1 - a, 1 + a), abs=1e-3)


def test_flow_through_a_cylinder(solved, holds):
    boundary = {"x": "u_n = 0", "all": "u = 0"}
    solution = solved(
        "laplace(u) = -4", "cylinder((2, 1, 0), (1, 1, 0), 0.5)", boundary, rtol=1e-2, points=11
    )
    holds(solution, u=lambda x, y, z: 0.25 - (y - 1) ** 2 - z**2)


@pytest.mark.parametrize(
    "region",
    [
        "cylinder((0, 0, 0), (0, 0, 0.012), 0.0041)",
        "ellipse(0, 0, 3, 0.3)",
        "rectangle(0, 1, 0, 1) - disk(0.5, 0.5, 0.48)",
    ],
)
def test_no_curved_element_is_flat_or_folded(region):
    """In such an element, points were found in the wrong place, or not at all."""
    mesh = mesh_of_region(Problem("laplace(u) = 1", domain={"region": region}, boundary={"all": "u = 0"}), [])
    local = np.random.default_rng(0).dirichlet(np.ones(mesh.dimension + 1), 20)[:, 1:]
    places = mesh.values(mesh.position, mesh.everywhere(local)).reshape(-1, mesh.dimension)
    inside, found = mesh.locate(places)
    assert inside.all() and (found["nr"] == np.arange(len(mesh.cells)).repeat(20)).all()


def test_a_quarter_of_a_pipe_under_pressure(solved, holds):
    """Lamé's solution. The margin of the test for the bore takes in a rim of each cut."""
    stresses = {"sxx": "3*u_x + v_y", "syy": "u_x + 3*v_y", "sxy": "u_y + v_x"}
    tractions = {"fx": "sxx*n_x + sxy*n_y", "fy": "sxy*n_x + syy*n_y"}
    boundary = {"x-": ["u = 0", "sxy = 0"], "y-": ["v = 0", "sxy = 0"], "all": ["fx = 0", "fy = 0"]}
    boundary["x^2 + y^2 < 1.002"] = ["fx = -3*n_x", "fy = -3*n_y"]
    equations, region = (
        ["sxx_x + sxy_y = 0", "sxy_x + syy_y = 0"],
        "(disk(0, 0, 2) - disk(0, 0, 1))*rectangle(0, 3, 0, 3)",
    )
    solution = solved(equations, region, boundary, definitions=stresses | tractions, rtol=1e-3)
    holds(solution, u=lambda x, y: x / 4 + 2 * x / (x**2 + y**2 + 1e-30))
    with pytest.raises(InputError, match="fx holds the outward normal"):
        solved([equations[0], "laplace(v) = fx"], region, boundary, definitions=stresses | tractions)


@pytest.mark.parametrize(
    "region", ["ellipse(0, 0, 1, 0)", "cylinder(0, 0, 1, 2)", "cylinder((0, 0, 0), (0, 0, 0), 1)"]
)
def test_an_empty_or_misspelt_shape_is_refused(region):
    with pytest.raises(InputError, match=region.partition("(")[0]):
        Problem("laplace(u) = 0", domain={"region": region}, boundary={"all": "u = 0"})


@pytest.mark.parametrize(
    "bottom",
    [
        {"bottom": "u_n = 0", "bottom and x > 0": "u = 0"},
        {"y < 1e-9 and x < 0": "u_y = 0", "y- and x > 0": "u = 0"},
    ],
)
def test_two_conditions_on_one_side_of_a_box(bottom, solved, holds):
    boundary = bottom | {"all": "u = (x^2 + y^2)^0.25*sin(atan2(y, x)/2)"}
    solution = solved("laplace(u) = 0", {"x": [-1, 1], "y": [0, 1]}, boundary, rtol=1e-3)
    holds(solution, u=lambda x, y: np.sqrt(x + 1j * y).imag)


def test_fluxes_alone_give_a_mean_of_zero(solved, holds):
    holds(solved("laplace(u) = 4", DISK, "u_n = 2 + x"), u=lambda x, y: x**2 + y**2 + x - 0.5)


def test_a_point_source_in_a_disk(solved):
    solution = solved(
        "-laplace(u) = 2*pi*delta(x - 3)*delta(y)", "disk(0, 0, 10)", "u = 0", rtol=1e-3, skip_corners=True
    )
    z = np.array([3.7, 2.3, 3 + 0.7j, -5 + 2j])
    exact = np.log(abs((100 - 3 * z) / (10 * (z - 3))))
    assert solution.ok and solution.evaluate("u", x=z.real, y=z.imag) == pytest.approx(exact, abs=3e-3)
    assert "within 0.63 of (x = 3, y = 0)" in solution.to_dict()["warnings"][0]


def test_a_point_source_in_a_box_is_not_lost_between_the_nodes(solved):
    solution = solved("-laplace(u) = delta(x - 0.5)*delta(y - 0.5)", SQUARE, "u = 0", rtol=1e-2, norm="l2")
    k = np.pi * np.arange(1, 60, 2)
    exact = (np.sinh(k * 0.25) / np.cosh(k / 2) / k).sum()
    assert solution.ok and solution.evaluate("u", x=0.25, y=0.5) == pytest.approx(exact, rel=1e-2)


def test_a_point_load_on_a_clamped_plate(solved, holds):
    def exact(x, y):
        square = x**2 + y**2 + 1e-300
        return 1 - square + square * np.log(square)

    holds(
        solved("laplace(laplace(u)) = 16*pi*delta(x)*delta(y)", DISK, ["u = 0", "u_n = 0"], rtol=1e-3),
        u=exact,
    )


@pytest.mark.parametrize(
    ("source", "message"),
    [("delta(x - 0.9)*delta(y - 0.9)", "outside the domain"), ("u*delta(x)*delta(y)", "hold no field")],
)
def test_a_point_source_that_cannot_act_is_refused(source, message, solved):
    with pytest.raises(InputError, match=message):
        solved(f"laplace(u) = {source}", DISK, "u = 0")


def test_corners_where_the_data_disagree_can_be_left_out(solved):
    solution = solved(
        "laplace(u) = 0", SQUARE, {"top": "u = 1", "all": "u = 0"}, rtol=1e-4, skip_corners=True
    )
    (warning,) = solution.to_dict()["warnings"]
    assert solution.ok and "within 0.01 of" in warning and warning.count("y = 1") == warning.count("y =") == 2
    x, y = (
        np.append(0.0101 * np.cos(np.linspace(0.1, 1.4)), 0.5),
        1 - np.append(0.0101 * np.sin(np.linspace(0.1, 1.4)), 0.5),
    )
    k = np.pi * np.arange(1, 20001, 2)[:, None]
    exact = (4 / k * np.sin(k * x) * np.exp(k * (y - 1)) * np.expm1(-2 * k * y) / np.expm1(-2 * k)).sum(
        axis=0
    )
    assert solution.evaluate("u", x=x, y=y) == pytest.approx(exact, abs=1e-4)
    with pytest.raises(InputError, match="largest error"):
        pdesmith.solve(solution.problem, skip_corners=True, norm="l1")


def test_nothing_is_left_out_where_nothing_is_singular(solved, holds):
    solution = solved("laplace(u) = 0", SQUARE, "u = exp(x)*sin(y)", skip_corners=True)
    holds(solution, u=lambda x, y: np.exp(x) * np.sin(y))
    assert not solution.to_dict()["warnings"]


SOLIDS = {
    "elasticity": (
        [
            f"1e9*(laplace({f}) + 2*d{a}(u_x + v_y + w_z)) = {g}"
            for f, a, g in zip("uvw", "xyz", ("6e9", 0, 0), strict=True)
        ],
        ["u = x^2", "v = x*z", "w = y"],
        {"u": lambda x, y, z: x**2, "v": lambda x, y, z: x * z},
    ),
    "flow": (
        ["1e-3*laplace(u) = p_x", "1e-3*laplace(v) = p_y", "1e-3*laplace(w) = p_z", "u_x + v_y + w_z = 0"],
        ["u = y^2", "v = z^2", "w = x*y"],
        {"u": lambda x, y, z: y**2, "p": lambda x, y, z: 2e-3 * (x + y - 1)},
    ),
}


@pytest.mark.parametrize("kind", SOLIDS)
def test_large_solids_are_solved_by_iteration(kind, solved, holds, monkeypatch):
    (equations, conditions, exact), outcomes, gmres = SOLIDS[kind], [], linear.gmres
    monkeypatch.setattr(linear, "ITERATE_FROM", 600)
    monkeypatch.setattr(linear, "gmres", lambda *a, **k: outcomes.append(gmres(*a, **k)) or outcomes[-1])
    region = "box(0, 1, 0, 1, 0, 1)"
    solution = solved(equations, region, conditions, rtol=1e-3, points=6)
    assert solution.ok and outcomes and all(is_met for _, is_met in outcomes)
    for name, formula in exact.items():
        assert solution.evaluate(name, x=0.2, y=0.9, z=0.4) == pytest.approx(formula(0.2, 0.9, 0.4), rel=1e-4)
