"""From a file to an equation, and from its problem file back to the data."""

import numpy as np
import pytest

import pdesmith
from pdesmith.report.comparison import TOO_SLOW


def test_the_command_writes_a_run_folder(cli, case, tmp_path):
    np.savez(tmp_path / "data.npz", **case("burgers"))
    done = cli("discover", "data.npz", "--out", "found", "--json")
    assert (done.returncode, done.answer["status"], done.answer["alternatives"]) == (0, "accepted", [])
    found = {term["term"]: term["coefficient"] for term in done.answer["terms"]}
    assert found == pytest.approx({"u*u_x": -1, "u_xx": 0.3}, abs=5e-7)
    page = (tmp_path / "found/report.html").read_text()
    assert page.count("<img") == (9 if TOO_SLOW in page else 12)  # a slow machine leaves out the simulation
    assert pdesmith.load(tmp_path / "found/problem.toml").periodic == {"x"}
    again = cli("discover", "data.npz", "--out", "found")
    assert again.returncode == 2 and "--force" in again.stderr


def test_doubt_exits_with_1(cli, tmp_path):
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).normal(size=(30, 40)))
    flags = ["--axes", "t,x", "--coord", "t=0:1", "--coord", "x=0:1", "--rounds", 1, "--no-report", "--json"]
    done = cli("discover", "noise.npy", *flags)
    assert (done.returncode, done.answer["status"]) == (1, "exhausted")


@pytest.mark.parametrize(
    ("name", "noise", "tolerance"),
    [
        ("burgers", 0, 1e-3),
        ("heat_in_a_box", 0, 1e-3),
        ("heat_in_a_box", 0.02, 0.03),
        ("plucked_string", 0, 1e-3),
        ("ginzburg_landau", 0, 1e-3),
        ("harmonic", 0, 1e-3),
    ],
)
def test_the_problem_file_reproduces_the_data(case, find, tmp_path, name, noise, tolerance):
    data = case(name)
    path = find(case(name, noise), simulation_seconds=0).save_problem(tmp_path)
    solution = pdesmith.solve(path, rtol=tolerance / 2, frames=len(data.get("t", "..")))
    points = {"x": data["x"][:, None], "y": data["y"]} if "y" in data else {"x": data["x"]}
    assert np.abs(solution.evaluate("u", **points) - data["u"]).max() < tolerance * np.abs(data["u"]).max()


def test_data_on_a_region_is_posed_on_that_region(find):
    pytest.importorskip("ngsolve")
    x = y = np.linspace(-1, 1, 90)
    z = x[:, None] + 1j * y
    exact = (np.log(z + 0.1 + 1e-9j) + 0.3 * np.exp(2 * z) + z**3).real
    ring = (abs(z) < 0.97) & (abs(z + 0.1) > 0.3)
    result = find({"u": np.where(ring, exact, np.nan), "x": x, "y": y})
    solved = result.simulate(rtol=0.01).evaluate("u", x=x[3:-3, None], y=y[3:-3])
    z, ring, exact = (values[3:-3, 3:-3] for values in (z, ring, exact))
    assert np.isnan(solved[abs(z + 0.1) < 0.25]).all() and np.isfinite(solved[ring]).mean() > 0.9
    assert np.nanmax(np.abs(solved - exact)[ring]) < 0.01 * np.abs(exact[ring]).max()
