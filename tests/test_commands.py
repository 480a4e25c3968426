"""The command line as a whole: examples, the chain of jobs, bad input and start-up."""

import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest
import scipy.io
import xarray as xr

from pdesmith.examples import catalogue

SOLVED = [name for name, example in catalogue().items() if example.command.startswith("solve")]


def test_help_loads_nothing_heavy():
    script = "import sys, pdesmith.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"numpy", "sympy", "scipy", "pydantic", "matplotlib"} & set(loaded.stdout.split())


def test_examples_are_listed_and_never_overwrite(cli, tmp_path):
    assert {"heat", "burgers_data", "advection_diffusion"} <= set(cli("example").stdout.split())
    (tmp_path / "heat.toml").write_text("mine")
    assert cli("example", "heat").returncode == 2
    assert (tmp_path / "heat.toml").read_text() == "mine"
    assert "did you mean 'heat'" in cli("example", "heet").stderr


@pytest.mark.parametrize("name", SOLVED)
def test_every_problem_example_converges(name, cli):
    cli("example", name)
    flags = catalogue()[name].description.partition("solve it with")[2].split()
    done = cli("solve", f"{name}.toml", *flags, "--json", "--no-report")
    assert (done.returncode, done.answer["status"]) == (0, "converged"), done.stderr


def chain(cli, tmp_path, data, frames):
    assert cli("discover", data, "--out", "found", "--no-report").returncode == 0
    flags = ["--rtol", "1e-4", "--points", 257, "--frames", frames, "--no-report"]
    assert cli("solve", "found/problem.toml", *flags, "--out", "solved").returncode == 0
    return xr.load_dataset(tmp_path / "solved/solution.nc").u.transpose("t", "x").values[:, :-1]


def test_the_discovered_problem_reproduces_the_example_data(cli, tmp_path):
    cli("example", "burgers_data")
    data = xr.load_dataset(tmp_path / "burgers_data.nc").u.values
    assert abs(chain(cli, tmp_path, "burgers_data.nc", len(data)) - data).max() < 1e-3 * abs(data).max()


def test_the_discovered_problem_reproduces_a_public_file(cli, tmp_path, public_data):
    path = public_data / "burgers_sine.mat"
    data = scipy.io.loadmat(path)["usol"].T
    assert abs(chain(cli, tmp_path, path, len(data)) - data).max() < 1e-3 * abs(data).max()


@pytest.mark.parametrize("fault", ["missing", "empty", "truncated", "wrong kind"])
@pytest.mark.parametrize(
    ("job", "example"),
    [
        (["discover"], "burgers_data"),
        (["solve"], "heat"),
        (["develop", "--into", "lib"], "advection_diffusion"),
    ],
)
def test_a_bad_file_gives_one_line_and_leaves_nothing(job, example, fault, cli, tmp_path):
    chosen = catalogue()[example]
    path = tmp_path / chosen.file_name
    chosen.write(path)
    whole = path.read_bytes()
    path.unlink()
    if fault != "missing":
        noise = np.random.default_rng(0).bytes(4000)
        path.write_bytes({"empty": b"", "truncated": whole[: len(whole) // 3], "wrong kind": noise}[fault])
    done = cli(*job, path.name, "--out", "run", "--json")
    assert (done.returncode, done.answer["status"]) == (2, "error")
    assert path.name in done.answer["message"] and len(done.stderr.splitlines()) == 1
    assert not (tmp_path / "run").exists() and not (tmp_path / "lib").exists()


def test_a_usage_error_is_json_too(cli):
    done = cli("solve", "p.toml", "--rtol", "tight", "--json")
    assert done.returncode == 2 and "--rtol" in done.answer["message"]


def test_the_version(cli):
    done = cli("--version")
    assert (done.returncode, done.stdout) == (0, f"pdesmith {version('pdesmith')}\n")
