"""Files that a release wrote or read. Never change or remake them: every later release must open them,
and must write at least what they hold.

`1` has samples of format 1. `0.1.0` is a whole working folder of that release, made by record.py.
"""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import pdesmith
from pdesmith.development.draft import Draft, complete
from pdesmith.development.generators.choice import generate
from pdesmith.development.libraries import Library, read_profile
from pdesmith.development.task import read_task
from pdesmith.verification.sandbox import bubblewrap_works

SAVED = Path(__file__).with_name("1")
RELEASE = Path(__file__).with_name("0.1.0")
RECORD = json.loads((RELEASE / "record.json").read_text())
ANSWERED = [name for name, command in RECORD["commands"].items() if "answer" in command]
EXACT = {
    "box": lambda d: {
        "u": sum(
            np.exp(-0.1 * k * k * d.t) * f(k * (d.x - d.t)) for k, f in enumerate((np.sin, np.cos, np.sin), 1)
        )
    },
    "complex": lambda d: {"u_real": np.cos(d.x - d.t), "u_imag": np.sin(d.x - d.t)},
    "region": lambda d: {"u": (1 - d.x**2 - d.y**2).where(lambda u: u > 0)},
}


def assert_holds(new, old, where="result"):
    """Every key of `old` is in `new`, with a value of the same kind."""
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), f"{where} has lost {old.keys() - new.keys()}"
        for key in old:
            assert_holds(new[key], old[key], f"{where}.{key}")
    elif isinstance(old, list) and old and new:
        assert_holds(new[0], old[0], f"{where}[0]")
    elif old is not None and new is not None:
        assert type(new) is type(old) or {type(new), type(old)} == {int, float}, where


def result_of(run):
    return json.loads((run / "result.json").read_text(encoding="utf-8"))


def events_of(run):
    lines = (run / "events.jsonl").read_text(encoding="utf-8").splitlines()
    return {event["kind"]: event for event in map(json.loads, lines)}


def files_of(folder):
    return {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}


def assert_run_holds(new, old):
    """The run `new` has the status, keys, kinds of event and files of `old`."""
    assert result_of(new)["status"] == result_of(old)["status"], result_of(new)["message"]
    assert_holds(result_of(new), result_of(old))
    assert_holds(events_of(new), events_of(old), "events")
    assert files_of(old).keys() <= files_of(new).keys()


def coefficients_of(run):
    return {term["term"]: term["coefficient"] for term in result_of(run)["terms"]}


@pytest.fixture
def study(tmp_path):
    """A copy of the release's working folder, where `cli` runs."""
    return shutil.copytree(RELEASE, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def again(cli, study):
    """Give one of the release's commands again, and check its exit status."""

    def run(name, *flags):
        command = RECORD["commands"][name]
        done = cli(*shlex.split(command["arguments"]), *flags, "--json")
        assert done.returncode == command["exit"], done.stderr
        return done.answer

    return run


def test_a_lost_key_or_another_type_is_noticed():
    for new in ({}, {"terms": [{}]}, {"terms": [{"coefficient": "1"}]}):
        with pytest.raises(AssertionError):
            assert_holds(new, {"terms": [{"coefficient": 1.0}]})


def test_a_problem_with_a_data_reference_and_the_run_of_solve(tmp_path):
    solution = pdesmith.solve(SAVED / "problem/problem.toml", frames=3, out=tmp_path, report=False)
    assert solution.evaluate("u", x=1, t=1) == pytest.approx(np.exp(-0.5) * np.sin(1), abs=1e-4)
    assert_run_holds(tmp_path, SAVED / "runs/solve")


@pytest.mark.parametrize("name", EXACT)
def test_a_solution_holds_its_values_and_its_problem(name, tmp_path):
    old = xr.load_dataset(SAVED / "solutions" / f"{name}.nc")
    problem = pdesmith.Problem.from_toml(old.problem)
    if not problem.is_box:
        pytest.importorskip("ngsolve")
    solution = pdesmith.solve(problem, tol=1e-6, points=old.sizes["x"], frames=old.sizes.get("t", 2))
    solution.to_netcdf(tmp_path / "new.nc")
    new = xr.load_dataset(tmp_path / "new.nc")
    xr.testing.assert_allclose(new, old, atol=1e-5)
    assert_holds(new.attrs, old.attrs)
    for field, values in EXACT[name](old).items():
        np.testing.assert_allclose(old[field], values.transpose(*old[field].dims), atol=1e-6)


def test_a_journal_is_replayed(tmp_path):
    model = pdesmith.Model(replay=SAVED / "runs/discover")
    found = pdesmith.discover(
        SAVED / "solutions/box.nc", model=model, vision=False, out=tmp_path, report=False
    )
    assert found.ok and found.to_dict()["rounds"] == 2
    coefficients = {term["term"]: term["coefficient"] for term in found.terms}
    assert coefficients == pytest.approx({"u_x": -1, "u_xx": 0.1}, rel=1e-4)
    assert_run_holds(tmp_path, SAVED / "runs/discover")


def test_a_task_and_a_profile(tmp_path):
    block = read_task(SAVED / "task/rod.md").block
    assert (block.problem.parameters, block.cells, block.algorithm.lattice) == (
        {"a": 0.5, "D": 0.1},
        32,
        "D1Q3",
    )
    profile = read_profile(SAVED / "profile")
    assert (profile.name, profile.renames) == ("flows", {"omega": "relaxation_rate"})
    assert (profile.guidelines.strip(), Library(tmp_path, profile).import_name) == (
        "Use double precision.",
        "flows.extras",
    )


def test_a_librarys_record_still_judges_its_tester(tmp_path):
    task, library = read_task(SAVED / "task/rod.md"), Library(tmp_path, read_profile("standalone"))
    files = complete(Draft({}, "def solve(case): ...", by_model=False), task, task.block, library).files
    (tmp_path / "tools.py").write_text(files["tests/tester_tools.py"])
    tools = runpy.run_path(str(tmp_path / "tools.py"))
    record = json.loads(Path(shutil.copy(SAVED / "library/test_rod.json", tmp_path)).read_text())
    profile = np.array(sorted(set(record["probes"]["u"]), reverse=True))  # the rod cools from left to right

    def judge(values):
        case = type("Case", (), {"domain": ["x"], "source": ["u"], "times": None})
        tools["assert_as_recorded"](
            lambda _: {"x": values, "u": values}, lambda n: case, tmp_path / "test_rod.py"
        )

    judge(profile)
    with pytest.raises(AssertionError):
        judge(1.001 * profile)


@pytest.mark.parametrize(
    "name", ["solve", "elements", "sweep", "discover", "verify", "verify_faulty", "analyst", "trials"]
)
def test_a_released_command_replaces_its_old_run_with_an_equal_one(again, study, name):
    if name == "elements":
        pytest.importorskip("ngsolve")
    new, old = study / "runs" / name, RELEASE / "runs" / name
    (new / "mine.txt").write_text("kept")
    assert again(name, "--force") == result_of(new)
    assert (new / "mine.txt").read_text() == "kept"
    assert_run_holds(new, old)
    if name in ("verify_faulty", "analyst", "trials"):
        assert_holds(result_of(new), result_of(SAVED / "runs" / name.removesuffix("_faulty")))
    if name == "discover":
        assert coefficients_of(new) == pytest.approx(coefficients_of(old), rel=1e-5)
    for path in old.rglob("solution.nc"):
        saved, written = xr.load_dataset(path), xr.load_dataset(new / path.relative_to(old))
        xr.testing.assert_allclose(written, saved, atol=2e-4 * abs(saved.u).max().item())  # twice --rtol
        assert_holds(written.attrs, saved.attrs)


@pytest.mark.parametrize("name", ANSWERED)
def test_a_released_command_answers_with_the_same_keys(again, name):
    answer, saved = again(name), RECORD["commands"][name]["answer"]
    assert answer["status"] == saved["status"]
    assert_holds(answer, saved)


def test_solve_runs_the_problem_file_that_discover_wrote():
    solution = pdesmith.solve(RELEASE / "runs/discover/problem.toml", rtol=1e-4, frames=31)
    data = xr.load_dataset(RELEASE / "runs/solve/solution.nc")
    assert solution.ok
    assert abs(solution.evaluate("u", x=data.x.values) - data.u).max() < 1e-3 * abs(data.u).max()


def test_the_command_replays_an_analysts_journal(cli, study):
    done = cli("analyst", "sine", "--replay", "runs/analyst_model", "--out", "new", "--no-report", "--json")
    assert done.answer["usage"]["replayed"]
    assert [(run["nx"], run["nt"]) for run in done.answer["experiments"]] == [(20, 1600)]
    assert_run_holds(study / "new", RELEASE / "runs/analyst_model")


def test_the_command_replays_the_journal_of_a_model_that_wrote_a_module(cli, study):
    if not bubblewrap_works():
        pytest.skip("a model's code needs bubblewrap")
    flags = "--into", "other", "--dry-run", "--out", "new", "--no-report", "--json"
    done = cli("develop", "ring.md", "--replay", "runs/develop_model", *flags)
    assert "solvers/ring.py" in done.answer["files"]
    assert_run_holds(study / "new", RELEASE / "runs/develop_model")


def test_a_merged_library_passes_its_tests_and_takes_another_merge(cli, study):
    def passed():
        command = [sys.executable, "-m", "pytest", "-q", "-rp", "tests"]
        done = subprocess.run(command, cwd=study / "library", capture_output=True, text=True, check=True)
        return {line.rpartition("::")[2] for line in done.stdout.splitlines() if line.startswith("PASSED")}

    assert passed() == {"test_rod"}
    flags = "--into", "library", "--out", "runs/develop", "--force", "--no-report", "--json"
    answer = cli("develop", "growth.md", *flags).answer
    assert_run_holds(study / "runs/develop", RELEASE / "runs/develop")
    assert_holds(answer, result_of(SAVED / "runs/develop"))
    assert passed() == {"test_rod", "test_growth"}
    for name, path in files_of(RELEASE / "library").items():
        assert (study / "library" / name).read_bytes() == path.read_bytes()
    assert "solvers.advection_diffusion" in (study / "library" / answer["tester"]).read_text()


def test_the_tester_of_a_merged_library_is_verified(study):
    verdict = pdesmith.verify(study / "library/tests/test_rod.py", study / "rod.toml")
    assert verdict.ok, str(verdict)


@pytest.mark.parametrize("name", RECORD["equations"])
def test_a_released_problem_file_means_the_same(name):
    problem = pdesmith.load(RELEASE / "examples" / name)
    for read in (problem, pdesmith.Problem.from_toml(problem.to_toml())):
        assert list(map(str, read.to_sympy())) == RECORD["equations"][name]


@pytest.mark.parametrize("path", sorted(RELEASE.glob("examples/*.md")), ids=lambda path: path.stem)
def test_a_released_task_still_gets_lattice_boltzmann(path, tmp_path):
    modules = generate(read_task(path).block, Library(tmp_path, read_profile("standalone"))).modules
    assert any(re.search(r"_d\dq\d+_(bgk|trt)", name) for name in modules)


def test_the_tools_of_the_mcp_server_answer_with_the_same_keys(study, surface):
    with surface.mcp_client(study) as call:
        for tool, saved in RECORD["tools"].items():
            result = call("call_tool", tool, saved["arguments"])
            assert not result.is_error, result.content
            assert_holds(result.structured_content, saved["answer"], tool)


def test_no_sample_names_a_folder_of_the_machine_that_made_it():
    for path in (*files_of(SAVED).values(), *files_of(RELEASE).values()):
        assert not re.search(rb'/(tmp|home|root)/|"/\w+/\w', path.read_bytes()), path
