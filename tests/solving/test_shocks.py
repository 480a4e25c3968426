import runpy
from pathlib import Path

import numpy as np
import pytest

import pdesmith
from pdesmith import Problem

riemann = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "riemann.py"))["riemann"]
DOMAIN, FLAT = {"x": [-1, 1], "t": [0, 0.5]}, {"all": "u_n = 0"}
OPTIONS = {"rtol": 1e-2, "norm": "l1", "points": 2001, "frames": 3}


@pytest.mark.parametrize(
    ("equation", "start", "boundary", "exact"),
    [
        ("u_t + u*u_x = 0", "where(x < 0, 1, 0)", FLAT, lambda t, x: 1.0 * (x < t / 2)),
        ("u_t + u*u_x = 0", "sign(x)", FLAT, lambda t, x: np.clip(x / t, -1, 1)),
        ("u_t + dx(u^3) = 0", "where(x < 0, 1, 0)", FLAT, lambda t, x: 1.0 * (x < t)),
        ("u_t + u*u_x = 0", "0", {"left": "u = 1", "right": "u = 0"}, lambda t, x: 1.0 * (x + 1 < t / 2)),
        ("u_t - u_x = 0", "sign(x)", {"x": "periodic"}, lambda t, x: np.sign(np.sin(np.pi * (x + t)))),
    ],
    ids=["shock", "fan", "cubic flux", "shock from the side", "contact"],
)
def test_scalar_laws(equation, start, boundary, exact, meets):
    problem = Problem(equation, domain=DOMAIN, boundary=boundary, initial={"u": start})
    assert meets(problem, {"u": exact}, **OPTIONS | {"rtol": 2e-2}).method == "volumes"


def test_a_flux_that_is_not_convex_gives_the_entropy_solution(meets):
    """Buckley–Leverett: a fan down to the point where the chord from zero touches the flux, then a shock."""
    u = np.linspace(1, 3**-0.5, 2001)
    speed = u * (1 - u) / (u**2 + (1 - u) ** 2 / 2) ** 2
    equation, domain = "u_t + dx(u^2/(u^2 + (1 - u)^2/2)) = 0", {"x": [0, 1], "t": [0, 0.5]}
    problem = Problem(equation, domain=domain, boundary={"left": "u = 1"}, initial={"u": 0})
    meets(problem, {"u": lambda t, x: np.interp(x / t, speed, u, right=0)}, **OPTIONS | {"rtol": 2e-2})


def gas(rho, u, p):
    energy = f"{p}/0.4 + {rho}*{u}^2/2"
    return [
        f"dt({rho}) + dx({rho}*{u}) = 0",
        f"dt({rho}*{u}) + dx({rho}*{u}^2 + {p}) = 0",
        f"dt({energy}) + dx({u}*({energy} + {p})) = 0",
    ]


GAS_VARIABLES = {
    "rho u p": (gas("rho", "u", "p"), lambda rho, u, p: (rho, u, p)),
    "p u T": (gas("p/T", "u", "p"), lambda rho, u, p: (p, u, p / rho)),
    "rho m e": (
        ["rho_t + m_x = 0", "m_t + dx(0.8*m^2/rho + 0.4*e) = 0", "e_t + dx(m/rho*(1.4*e - 0.2*m^2/rho)) = 0"],
        lambda rho, u, p: (rho, rho * u, p / 0.4 + rho * u**2 / 2),
    ),
}


def shock_tube(variables, left, right, end, boundary):
    (equations, converted), names = GAS_VARIABLES[variables], variables.split()
    start = zip(names, converted(*left), converted(*right), strict=True)
    initial = {name: f"where(x < 0, {a}, {b})" for name, a, b in start}
    problem = Problem(equations, domain={"x": [-1, 1], "t": [0, end]}, boundary=boundary, initial=initial)

    def exact(index):
        return lambda t, x: converted(*riemann(1.4, left, right, (x / t).ravel()))[index].reshape(x.shape)

    return problem, {name: exact(index) for index, name in enumerate(names)}


@pytest.mark.parametrize("variables", GAS_VARIABLES)
def test_a_shock_tube_between_walls_in_any_variables(variables, meets):
    wall = {"all": f"{variables.split()[1]} = 0"}
    meets(*shock_tube(variables, (1, 0, 1), (0.125, 0, 0.1), 0.4, wall), **OPTIONS | {"rtol": 2e-2})


@pytest.mark.parametrize(
    ("left", "right", "end"),
    [((1, -2, 0.4), (1, 2, 0.4), 0.3), ((1, 0, 1000), (1, 0, 0.01), 0.024)],
    ids=["near vacuum", "blast"],
)
def test_density_and_pressure_stay_positive(left, right, end, meets):
    open_ends = {"all": ["rho_x = 0", "u_x = 0", "p_x = 0"]}
    solution = meets(*shock_tube("rho u p", left, right, end, open_ends), **OPTIONS | {"rtol": 4e-2})
    assert solution.to_xarray()[["rho", "p"]].min().to_array().min() > 0


def test_a_shock_reflects_from_a_wall(meets):
    """Gas that runs into a wall is one half of two streams that meet."""
    boundary = {"left": ["rho = 1", "u = 2", "p = 1"], "right": "u = 0"}
    tables = {"domain": {"x": [-1, 0], "t": [0, 0.5]}, "initial": {"rho": 1, "u": 2, "p": 1}}

    def exact(index):
        return lambda t, x: riemann(1.4, (1, 2, 1), (1, -2, 1), (x / t).ravel())[index].reshape(x.shape)

    problem = Problem(gas("rho", "u", "p"), boundary=boundary, **tables)
    meets(problem, {"rho": exact(0), "u": exact(1), "p": exact(2)}, **OPTIONS)


def test_a_side_that_waves_enter_still_needs_its_conditions():
    with pytest.raises(pdesmith.InputError, match="x\\+, where waves enter, needs 1 condition and has 0"):
        shock_tube("rho u p", (1, 0, 1), (0.125, 0, 0.1), 0.4, {"left": "u = 0"})


WATER = ["h_t + dx(h*u) = 0", "dt(h*u) + dx(h*u^2 + h^2/2) = 0"]


@pytest.mark.parametrize("wall", ["u = 0", "h*u = 0"])
def test_a_dam_break_conserves_momentum_and_not_velocity(wall, meets):
    problem = Problem(
        WATER, domain=DOMAIN, boundary={"all": wall}, initial={"h": "where(x < 0, 2, 0.2)", "u": 0}
    )

    def stoker(index):
        return lambda t, x: riemann(2, (2, 0, 2), (0.2, 0, 0.02), (x / t).ravel(), 0.5)[index].reshape(
            x.shape
        )

    assert not meets(problem, {"h": stoker(0), "u": stoker(1)}, **OPTIONS | {"rtol": 2e-2}).to_dict()[
        "warnings"
    ]


def test_a_dam_break_on_a_dry_bed(meets):
    """Ritter's solution. The velocity of no water is left out, and the result says so."""

    def depth(t, x):
        return np.clip((2 - x / t) / 3, 0, 1) ** 2

    tables = {"domain": {"x": [-1, 1], "t": [0, 0.4]}, "initial": {"h": "where(x < 0, 1, 0)", "u": 0}}
    solution = meets(
        Problem(WATER, boundary={"all": "u = 0"}, **tables), {"h": depth}, **OPTIONS | {"rtol": 3e-2}
    )
    assert "h runs out" in str(solution) and solution.to_xarray().h.min() >= 0
    assert solution.evaluate("u", t=0.4, x=0.4) == pytest.approx(4 / 3, rel=0.03)
    equations = ["h_t + q_x = 0", "q_t + dx(q^2/h + h^2/2) = 0"]
    tables["initial"]["q"] = tables["initial"].pop("u")
    exact = {"h": depth, "q": lambda t, x: depth(t, x) * np.maximum(2 + 2 * x / t, 0) / 3}
    assert not meets(Problem(equations, boundary={"all": "q = 0"}, **tables), exact, **OPTIONS).to_dict()[
        "warnings"
    ]


def test_a_lake_stays_at_rest_over_a_ridge():
    equations = [WATER[0], "dt(h*u) + dx(h*u^2 + h^2/2) = -h*b_x"]
    tables = {"definitions": {"b": "max(0.2 - abs(x - 0.1), 0)"}, "initial": {"h": "1 - b", "u": 0}}
    problem = Problem(equations, domain=DOMAIN, boundary={"all": "u = 0"}, **tables)
    solution = pdesmith.solve(problem, tol=1e-3, norm="l1", frames=2, method="volumes")
    assert solution.ok and abs(solution.to_xarray().u[-1]).mean() < 1e-3


def test_rain_runs_off_a_dry_slope(meets):
    problem = Problem("h_t + dx(h^(5/3)) = 1", domain=DOMAIN, boundary={"left": "h = 0"}, initial={"h": 0})
    meets(problem, {"h": lambda t, x: np.minimum(t, (x + 1) ** 0.6)}, **OPTIONS)


def test_the_largest_error_at_a_shock_is_not_claimed():
    problem = Problem("u_t + u*u_x = 0", domain=DOMAIN, boundary=FLAT, initial={"u": "where(x < 0, 1, 0)"})
    solution = pdesmith.solve(problem, rtol=1e-2, frames=2)
    assert solution.status == "not_converged" and 'norm="l1"' in solution.message
    assert float(solution.message.split("x = ")[1].split(",")[0]) == pytest.approx(0.25, abs=0.01)


def test_an_oblique_shock_in_the_plane(meets):
    domain = {"x": [-1, 1], "y": [-1, 1], "t": [0, 0.3]}
    step = "where(x + y < t, 1, 0)"
    problem = Problem(
        "u_t + u*(u_x + u_y) = 0", domain=domain, boundary={"all": f"u = {step}"}, initial={"u": step}
    )
    meets(problem, {"u": lambda t, x, y: 1.0 * (x + y < t)}, rtol=0.1, norm="l1", points=201, frames=2)
