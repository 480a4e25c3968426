import json
import subprocess
import sys
from importlib.resources import files

import numpy as np
import pytest
import xarray as xr

from pdesmith import InputError, PdesmithError, solving
from pdesmith.data.writing import write_netcdf
from pdesmith.jobs.sweep import sweep
from pdesmith.jobs.trials import trials

HEAT = """
equations = ["u_t = kappa*u_xx"]
parameters = { kappa = 1, a = 1 }
domain = { x = [0, "2*pi"], t = [0, 1] }
boundary = { x = "periodic" }
initial = { u = "a*sin(x)" }
"""


@pytest.fixture
def heat(tmp_path):
    (tmp_path / "heat.toml").write_text(HEAT)
    return tmp_path / "heat.toml"


def test_every_combination_is_solved_on_a_cluster_in_its_own_folder(cli, heat, cluster, tmp_path):
    flags = "--sweep", "kappa=0.5,max(1, 2)", "--sweep", "a=1,3", "--scheduler", cluster.scheduler_address
    done = cli("solve", heat.name, *flags, "--out", "run", "--json", "--no-report")
    assert (done.returncode, done.answer["status"]) == (0, "converged")
    assert json.loads((tmp_path / "run/result.json").read_text()) == done.answer
    for run, (kappa, a) in zip(done.answer["runs"], [(0.5, 1), (0.5, 3), (2, 1), (2, 3)], strict=True):
        assert run["parameters"] == {"kappa": kappa, "a": a}
        u = xr.load_dataset(tmp_path / "run" / run["folder"] / "solution.nc").u
        assert abs(u - a * np.exp(-kappa * u.t) * np.sin(u.x)).max() < 1e-4 * a


def test_one_bad_run_is_named_and_the_others_are_kept(heat, tmp_path):
    result = sweep(heat, {"kappa": ["1", "-1"]}, out=tmp_path / "run", report=False, max_seconds=5)
    assert result.status == "not_converged"
    assert result.message.startswith("1 of 2 runs did not converge; with kappa = -1: ")
    assert json.loads((tmp_path / "run/sweep/1/result.json").read_text())["status"] == "converged"
    with pytest.raises(InputError, match="exists"):
        sweep(heat, {"kappa": ["2"]}, out=tmp_path / "run", report=False)
    sweep(heat, {"kappa": ["2"]}, out=tmp_path / "run", report=False, force=True)
    assert [path.name for path in (tmp_path / "run/sweep").iterdir()] == ["1"]


def test_an_interrupted_sweep_keeps_what_has_finished(heat, tmp_path, monkeypatch):
    def solve(problem, request, solve=solving.solve):
        if problem.parameters["a"] == 2:
            raise KeyboardInterrupt
        return solve(problem, request)

    monkeypatch.setattr(solving, "solve", solve)
    answer = sweep(heat, {"a": ["1", "2", "3"]}, out=tmp_path / "run", report=False).to_dict()
    assert [run["status"] for run in answer["runs"]] == ["converged", "not_run", "not_run"]
    assert (answer["status"], answer["error_estimate"]) == ("not_converged", None)
    assert (tmp_path / "run/sweep/1/solution.nc").exists()

    monkeypatch.undo()
    first = (tmp_path / "run/sweep/1/result.json").read_text()
    with pytest.raises(InputError, match="exists"):  # only the same sweep may go on without force
        sweep(heat, {"a": ["1", "2", "3"]}, out=tmp_path / "run", report=False, frames=3)
    assert sweep(heat, {"a": ["1", "2", "3"]}, out=tmp_path / "run", report=False).ok
    assert (tmp_path / "run/sweep/1/result.json").read_text() == first  # with its seconds
    assert sorted(path.name for path in (tmp_path / "run").iterdir()) == [
        "events.jsonl",
        "result.json",
        "sweep",
    ]


STALLING = """
import sys, time
from pdesmith import cli, solving

def solve(problem, request, solve=solving.solve):
    if problem.parameters["a"] == 3:
        print("stalled", flush=True)
        time.sleep(600)
    return solve(problem, request)

solving.solve = solve
cli.main()
"""


@pytest.mark.parametrize(("stop", "out"), [("kill", []), ("terminate", ["--out", "runs/solve-1"])])
def test_a_killed_sweep_goes_on_with_the_same_command(stop, out, cli, heat, tmp_path):
    words = ["solve", heat.name, "--sweep", "a=1,2,3", "--no-report", "--json", *out]
    with subprocess.Popen(
        [sys.executable, "-c", STALLING, *words], cwd=tmp_path, stdout=subprocess.PIPE
    ) as first:
        try:
            assert first.stdout.readline() == b"stalled\n"
            finished = [path.read_text() for path in sorted(tmp_path.rglob("result.json"))]
        finally:
            getattr(first, stop)()
    done = cli(*words)
    assert done.returncode == 0 and done.stderr.count("from the sweep that was cut short") == 2
    results = sorted(tmp_path.glob("runs/solve-1/sweep/*/result.json"))
    assert len(results) == 3 and [path.read_text() for path in results[:2]] == finished
    assert not list(tmp_path.glob("runs/*/.*")) and len(list(tmp_path.glob("runs/*"))) == 1


@pytest.fixture
def after_a_crash(heat, tmp_path, monkeypatch):
    """Sweep again after a sweep that ended with a = 1 and a = 2 done. Gives the values that are solved."""
    heat.write_text(HEAT.replace("sin(x)", "f") + 'definitions = {f = {file = "f.nc", variable = "f"}}')
    write_start(tmp_path, 1)
    solved = []

    def solve(problem, request, solve=solving.solve):
        solved.append(problem.parameters["a"])
        if solved == [1, 2, 3]:
            raise SystemError
        return solve(problem, request)

    def again(values=("1", "2", "3"), **options):
        before = len(solved)
        sweep(heat, {"a": values}, out=tmp_path / "run", report=False, **{"frames": 3, **options})
        return solved[before:]

    monkeypatch.setattr(solving, "solve", solve)
    with pytest.raises(SystemError):
        again()
    return again


def write_start(folder, size):
    x = np.linspace(0, 2 * np.pi, 65)
    write_netcdf(folder / "f.nc", {"x": x}, {"f": (["x"], size * np.sin(x))})


def test_finished_values_are_reused_in_any_order(after_a_crash, tmp_path):
    with pytest.raises(PdesmithError):  # and a wrong command in between loses none
        after_a_crash(scheduler="nowhere")
    assert after_a_crash(("4", "2"), force=True) == [4]
    assert sorted(path.name for path in tmp_path.glob("run/sweep/*")) == ["1", "2"]
    assert xr.load_dataset(tmp_path / "run/sweep/2/solution.nc").u.max() == pytest.approx(2, rel=1e-3)


@pytest.mark.parametrize(
    "options",
    [{"rtol": 1e-3}, {"frames": 4}, {"vtk": True}, {"max_seconds": 50}, {"parameters": {"kappa": 2}}],
)
def test_results_of_other_settings_are_not_reused(after_a_crash, options):
    assert after_a_crash(("1",), **options) == [1]


def test_results_of_another_equation_are_not_reused(after_a_crash, heat):
    heat.write_text(heat.read_text().replace("kappa*u_xx", "kappa*u_xx - u"))
    assert after_a_crash(("1",)) == [1]


def test_results_of_other_data_are_not_reused(after_a_crash, tmp_path):
    write_start(tmp_path, 2)
    assert after_a_crash(("1",)) == [1]


def test_a_run_that_was_half_saved_is_solved_again(after_a_crash, tmp_path):
    for path in tmp_path.glob("run/.unfinished/.*.zip"):
        path.write_bytes(path.read_bytes()[:-30])
    assert after_a_crash(("1",)) == [1]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ({"nu": ["1"]}, {}, "'nu' is not a parameter"),
        ({"a": ["1", ""]}, {}, "a value is empty"),
        ({"a": ["1", "1"]}, {}, "1 is given twice"),
        ({"a": ["1", "2*"]}, {}, r"with a = 2\*"),
        ({"a": ["1"]}, {"parameters": {"a": 2}}, "both --set and --sweep"),
        ({"κ": ["1"]}, {"parameters": {"kappa": 2}}, "both --set and --sweep"),
        ({"κ": ["1"], "kappa": ["2"]}, {}, "kappa is given twice"),
        ({"a": ["1"]}, {"tol": "small"}, "--tol must be a positive number, not 'small'"),
        ({"a": ["1"]}, {"max_seconds": None}, "--max-seconds must be a positive number"),
        ({"a": ["1"]}, {"frames": None}, "--frames must be a whole number"),
        ({"a": ["1"]}, {"max_memory": "4G"}, "a positive number of GB, or a size"),
        ({"a": ["1", "2"]}, {"method": "fourrier"}, "did you mean 'fourier'"),
        ({"a": ["1"]}, {"tol": -1}, "--tol must be a positive number"),
        (dict.fromkeys(["a", "kappa"], tuple(map(str, range(40)))), {}, "1600 runs is past the limit"),
    ],
)
def test_a_wrong_sweep_is_refused_and_leaves_nothing(heat, tmp_path, values, options, message):
    with pytest.raises(InputError, match=message):
        sweep(heat, values, out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_a_parameter_is_swept_in_another_spelling(heat, tmp_path):
    done = sweep(heat, {"κ": ["2"]}, out=tmp_path / "run", report=False)
    assert done.ok and done.runs[0].parameters == {"κ": 2}


def test_trials_run_on_a_cluster(cluster, tmp_path):
    pytest.importorskip("langgraph")
    from pdesmith.llm.scripted import Script

    task = files("pdesmith.examples") / "advection_diffusion.md"
    mute = Script(generator=["No."]).model
    options = {"count": 2, "unsafe": True, "out": tmp_path, "report": False}
    table = trials([task], models=[mute], scheduler=cluster.scheduler_address, **options)
    assert str(table).splitlines()[1].split()[:4] == ["advection_diffusion", "scripted", "0/2", "2"]
    assert not mute.script.asked  # the workers' copies were, and their journal has come back
    assert (tmp_path / "events.jsonl").read_text().count('"model_reply"') >= 2
