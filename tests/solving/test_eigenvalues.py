import numpy as np
import pytest
import xarray as xr
from scipy.optimize import brentq

import pdesmith
from pdesmith import InputError, Problem
from pdesmith.numerics.eigen import dominant
from pdesmith.solving.spectrum import Pencil

LINE, ZERO, K = {"x": [0, 1]}, {"all": "u = 0"}, np.pi * np.arange(1, 5)
CANTILEVER = [brentq(lambda b: np.cos(b) + 1 / np.cosh(b), k - np.pi, k, xtol=1e-14) for k in K]
WELL = brentq(lambda k: k * np.tan(k * 1e-3) - (4e6 - k**2) ** 0.5, 1, 1500, xtol=1e-12) ** 2 - 4e6
CASES = {
    "string": ("-u_xx = e*u", LINE, ZERO, K**2),
    "falling": ("u_xx = e*u", LINE, ZERO, -(K**2)),
    "frequency": ("2e11*u_xx + 8000*e^2*u = 0", LINE, ZERO, 5000 * K),
    "free ends": ("-u_xx = e*u", LINE, {"all": "u_x = 0"}, (K - np.pi) ** 2),
    "ring": ("-u_xx = e*u", LINE, {"x": "periodic"}, 4 * np.pi**2 * np.array([0, 1, 1, 4, 4])),
    "convected": ("-u_xx + 20*u_x = e*u", LINE, ZERO, K**2 + 100),
    "cantilever": (
        "u_xxxx = e^2*u",
        LINE,
        {"left": ["u = 0", "u_x = 0"], "right": ["u_xx = 0", "u_xxx = 0"]},
        np.square(CANTILEVER),
    ),
    "buckling": ("u_xxxx + e*u_xx = 0", LINE, {"all": ["u = 0", "u_xx = 0"]}, K**2),
    "compressed": (
        "u_xxxx + 200*u_xx = e*u",
        LINE,
        {"all": ["u = 0", "u_xx = 0"]},
        np.sort(K**4 - 200 * K**2)[:3],
    ),
    "hydrogen": ("-u_rr/2 - u/r = e*u", {"r": [0, np.inf]}, ZERO, -0.5 / np.arange(1, 4) ** 2),
    "narrow well": ("-u_xx - where(abs(x - 0.4) < 1e-3, 4e6, 0)*u = e*u", LINE, ZERO, [WELL]),
    "square": ("-laplace(u) = e*u", LINE | {"y": [0, 1]}, ZERO, np.pi**2 * np.array([2, 5, 5, 8, 10, 10])),
    "cube": (
        "-laplace(u) = e*u",
        LINE | {"y": [0, 1], "z": [0, 1]},
        ZERO,
        np.pi**2 * np.array([3, 6, 6, 6, 9]),
    ),
    "system": (
        ["-u_xx + 50*v = e*u", "-v_xx + 50*u = e*v"],
        LINE,
        {"all": ["u = 0", "v = 0"]},
        K[:3] ** 2 - 50,
    ),
    "end mass": (
        "-u_xx = e*u",
        LINE,
        {"left": "u = 0", "right": "u_x = e*u"},
        [brentq(lambda k: k * np.tan(k) - 1, 0.1, 1.5, xtol=1e-14) ** 2],
    ),
}


def found_by(solution):
    assert solution.ok, solution.message
    return (np.array([one[key] for one in solution.eigenvalues]) for key in ("value", "error_estimate"))


@pytest.mark.parametrize("name", CASES)
def test_the_lowest_eigenvalues_come_with_their_multiplicities(name):
    equations, domain, boundary, exact = CASES[name]
    problem = Problem(equations, domain=domain, boundary=boundary, eigenvalue="e")
    values, errors = found_by(pdesmith.solve(problem, rtol=1e-7, modes=len(exact)))
    assert (abs(values - exact) <= errors + 1e-11 * np.max(np.abs(exact))).all()
    assert errors.max() <= 1e-7 * np.max(np.abs(exact))


def test_orszags_unstable_mode(cli, tmp_path):
    equation = "(u_xxxx - 2*u_xx + u)/(10000*I) = (1 - x^2 - c)*(u_xx - u) + 2*u"
    problem = Problem(equation, domain={"x": [-1, 1]}, boundary={"all": ["u = 0", "u_x = 0"]}, eigenvalue="c")
    (tmp_path / "flow.toml").write_text(problem.to_toml())
    answer = cli(
        "solve", "flow.toml", "--modes", 1, "--near", "0.24+0.01i", "--rtol", 1e-7, "--out", "run", "--json"
    ).answer
    assert answer["eigenvalues"][0]["value"] == pytest.approx(
        {"real": 0.23752649, "imag": 0.00373967}, abs=1e-8
    )
    assert xr.load_dataset(tmp_path / "run/solution.nc").u_imag.dims == ("mode", "x")
    with pytest.raises(InputError, match="complex, so the lowest cannot be told"):
        pdesmith.solve(problem)


def test_a_real_problem_has_conjugate_pairs():
    problem = Problem(
        "-u_xx + 3*u_x = e*u", domain={"x": [0, "2*pi"]}, boundary={"x": "periodic"}, eigenvalue="e"
    )
    solution = pdesmith.solve(problem, modes=3, near=1)
    assert next(found_by(solution)) == pytest.approx([0, 1 + 3j, 1 - 3j], abs=1e-6)
    assert abs(solution.evaluate("u", x=[1, 2])) == pytest.approx(np.ones((3, 2)), abs=1e-4)


def test_modes_are_written_and_drawn(tmp_path):
    problem = Problem("-u_xx = e*u", domain=LINE, boundary=ZERO, eigenvalue="e")
    solution = pdesmith.solve(problem, modes=2, near=90, out=tmp_path, vtk=True)
    data = xr.load_dataset(tmp_path / "solution.nc")
    assert next(found_by(solution)) == pytest.approx([9 * np.pi**2, 4 * np.pi**2])
    assert abs(data.u.sel(mode=2)).values == pytest.approx(abs(np.sin(2 * np.pi * data.x.values)), abs=1e-5)
    assert "Modes" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("equation", "condition", "message"),
    [
        ("-u_xx = e*u + 1", "u = 0", "each term must hold one field"),
        ("-u_xx = e*u^2", "u = 0", "each term must hold one field"),
        ("-u_xx = e*u", "u = 1", "each term must hold one field"),
        ("-u_xx = (e + e^2)*u", "u = 0", "linear in e, or in its square"),
        ("-u_xx = e*u", "u_n = 1000*u", "a mode at its side"),
        ("-u_xx - 1000*delta(x - 0.5)*u = e*u", "u = 0", "a delta may hold a mode"),
        ("-u_xx = e*(x - 0.3)*u", "u = 0", "changes sign"),
    ],
)
def test_what_would_miss_an_eigenvalue_is_refused(equation, condition, message):
    with pytest.raises(InputError, match=message):
        pdesmith.solve(Problem(equation, domain=LINE, boundary={"all": condition}, eigenvalue="e"))


@pytest.mark.parametrize("seed", range(4))
def test_block_arnoldi_finds_every_copy(seed):
    random = np.random.default_rng(seed)
    values = np.append([3.0, 3, 3, -2, 1.5], random.uniform(-1, 1, 75))
    shapes = np.eye(80) + random.normal(size=(80, 80)) / 20
    matrix = shapes * values @ np.linalg.inv(shapes)
    assert dominant(matrix.dot, random.normal(size=(4, 80)), 5, 1e-10)[0] == pytest.approx(values[:5])


def test_a_system_whose_eigenvalue_multiplies_another_field():
    """Two groups of neutrons in a slab: the fission source is in the first equation alone."""
    equations = ["-1.4*f_xx + 0.03*f = e*(0.005*f + 0.135*g)", "-0.4*g_xx + 0.08*g = 0.02*f"]
    slab = Problem(equations, eigenvalue="e", domain={"x": [0, 60]}, boundary={"all": ["f = 0", "g = 0"]})
    buckling = (np.pi / 60) ** 2
    expected = (1.4 * buckling + 0.03) / (0.005 + 0.135 * 0.02 / (0.4 * buckling + 0.08))
    assert pdesmith.solve(slab, modes=1).eigenvalues[0]["value"] == pytest.approx(expected, rel=1e-4)


def test_a_shift_that_is_too_high_is_lowered(monkeypatch):
    """The nearest eigenvalue, 9π², lies above this shift, and two lie below it."""
    monkeypatch.setattr("pdesmith.solving.driver.pencil_for", lambda *_: Pencil("e", 85.0, 10.0, 1, None))
    solution = pdesmith.solve(Problem("-u_xx = e*u", eigenvalue="e", domain=LINE, boundary=ZERO), modes=1)
    assert solution.ok and solution.eigenvalues[0]["value"] == pytest.approx(np.pi**2, rel=1e-4)


def test_rounding_in_a_non_normal_operator_is_named():
    solution = pdesmith.solve(Problem("-u_xx + 80*u_x = e*u", eigenvalue="e", domain=LINE, boundary=ZERO))
    assert not solution.ok and "magnifies rounding" in solution.message and solution.error_estimate is None
