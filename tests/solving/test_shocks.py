import numpy as np
import pytest
from scipy.optimize import brentq

import pdesmith
from pdesmith import Problem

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


def test_a_dam_break_conserves_momentum_and_not_velocity():
    equations = ["h_t + dx(h*u) = 0", "dt(h*u) + dx(h*u^2 + h^2/2) = 0"]
    initial = {"h": "where(x < 0, 2, 0.2)", "u": 0}
    solution = pdesmith.solve(
        Problem(equations, domain=DOMAIN, boundary={"all": "u = 0"}, initial=initial),
        tol=0.03,
        norm="l1",
        frames=2,
    )
    # Stoker's solution: the depth at which the fan's velocity equals that behind the shock.
    depth = brentq(lambda h: 2 * (2**0.5 - h**0.5) - (h - 0.2) * ((1 / h + 5) / 2) ** 0.5, 0.2, 2)
    assert solution.ok and solution.evaluate("h", t=0.5, x=0.4) == pytest.approx(depth, abs=0.01)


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
