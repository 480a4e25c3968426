"""Outputs and eigenvalues on meshes."""

import numpy as np
import pytest
from scipy.special import jn_zeros

import pdesmith
from pdesmith import InputError, Problem

RING, DISK = {"region": "disk(0, 0, 20) - disk(0, 0, 10)"}, {"region": "disk(0, 0, 1)"}


def values_of(solution):
    assert solution.ok, solution.message
    return [one["value"] for one in (*solution.outputs.values(), *solution.eigenvalues)]


def test_the_heat_lost_by_a_pipe():
    outputs = {
        "loss": "integral(3*u_n, bore)",
        "net": "integral(3*u_n + 1, all)",
        "middle": "at(u, x=9, y=12)",
        "steepest": "maximum(abs(grad(u)))",
        "on_the_wall": "at(u_y, x=6, y=8)",
        "rim": "mean(x^2, bore)",
    }
    tables = {"sides": {"bore": "x^2 + y^2 < 200"}, "boundary": {"bore": "u = 1", "all": "u = 0"}}
    solution = pdesmith.solve(Problem("3*laplace(u) = 0", domain=RING, outputs=outputs, **tables), rtol=1e-4)
    slope = 1 / np.log(2)
    assert values_of(solution) == pytest.approx(
        [6 * np.pi * slope, 60 * np.pi, np.log(4 / 3) * slope, slope / 10, -0.08 * slope, 50], rel=1e-4
    )


def test_the_variational_flux_beats_the_slope():
    """On an L, the slope is unbounded at the corner, while the fluxes balance the source exactly."""
    domain = {"region": "rectangle(-1, 1, -1, 1) - rectangle(0, 1, -1, 0)"}
    problem = Problem(
        "-laplace(u) = 1", domain=domain, boundary={"all": "u = 0"}, outputs={"out": "integral(-u_n, all)"}
    )
    solution = pdesmith.solve(problem, rtol=1e-9)
    assert values_of(solution) == pytest.approx([3], rel=1e-9) and solution.error_estimate > 1e-5


def test_a_part_of_a_side_of_a_box_in_time():
    problem = Problem(
        "u_t = laplace(u)",
        domain={"x": [0, 1], "y": [0, 1], "t": [0, 0.1]},
        boundary={"x": "u = 0", "y": "u_n = 0"},
        initial={"u": "sin(pi*x)"},
        sides={"patch": "bottom and x < 0.5"},
        outputs={"held": "integral(u, patch)"},
        events={"half": "held = 0.2"},
    )
    solution = pdesmith.solve(problem, rtol=1e-2, times=[0.1])
    assert values_of(solution) == [pytest.approx([np.exp(-(np.pi**2) / 10) / np.pi], rel=1e-2)]
    assert solution.events["half"]["time"] == pytest.approx(-np.log(0.2 * np.pi) / np.pi**2, rel=1e-2)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("at(u, x=0, y=0)", "outside the domain"),
        ("integral(u, inlet)", "the side 'inlet' of an output: no such side"),
    ],
)
def test_mistakes_are_named(output, message):
    with pytest.raises(InputError, match=message):
        pdesmith.solve(
            Problem("laplace(u) = 1", domain=RING, boundary={"all": "u = 0"}, outputs={"a": output})
        )


def test_a_drum_has_double_modes(tmp_path):
    problem = Problem("laplace(u) + k^2*u = 0", domain=DISK, boundary={"all": "u = 0"}, eigenvalue="k")
    solution = pdesmith.solve(problem, rtol=1e-6, modes=4, out=tmp_path)
    assert values_of(solution) == pytest.approx([jn_zeros(n, 1)[0] for n in (0, 1, 1, 2)], rel=1e-6)
    assert solution.evaluate("u", x=0, y=0)[0] == pytest.approx(1, abs=1e-3)


def test_sloshing_has_its_eigenvalue_on_the_side():
    problem = Problem("laplace(u) = 0", domain=DISK, boundary={"all": "u_n = e*u"}, eigenvalue="e")
    assert values_of(pdesmith.solve(problem, rtol=1e-5, modes=3, near=2.4)) == pytest.approx(
        [2, 2, 3], rel=1e-5
    )
