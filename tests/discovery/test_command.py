"""From a file to an equation, and from its problem file back to the data."""

import numpy as np
import pytest

import pdesmith


def test_the_command_writes_a_run_folder(cli, case, tmp_path):
    np.savez(tmp_path / "data.npz", **case("burgers"))
    done = cli("discover", "data.npz", "--out", "found", "--json")
    assert (done.returncode, done.answer["status"], done.answer["alternatives"]) == (0, "accepted", [])
    assert {term["term"]: round(term["coefficient"], 6) for term in done.answer["terms"]} == {
        "u*u_x": -1,
        "u_xx": 0.3,
    }
    assert (tmp_path / "found/report.html").read_text().count("<img") == 9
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
