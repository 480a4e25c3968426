"""Files that a release wrote or read, one folder for each format number. Never change or remake them:
every later release must open them, and must write at least what they hold."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import pdesmith
from pdesmith.analyst import Analysis, Experiment
from pdesmith.development.draft import Draft, complete
from pdesmith.development.libraries import Library, read_profile
from pdesmith.development.result import Turn
from pdesmith.development.task import read_task
from pdesmith.development.trials import Row, Trials
from pdesmith.llm import provenance
from pdesmith.verification.verdict import Finding, Run

SAVED = Path(__file__).with_name("1")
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


def saved_result(job):
    return json.loads((SAVED / "runs" / job / "result.json").read_text())


def assert_run_holds(folder, job):
    assert_holds(json.loads((folder / "result.json").read_text()), saved_result(job))
    new, old = (
        {event["kind"]: event for event in map(json.loads, (run / "events.jsonl").read_text().splitlines())}
        for run in (folder, SAVED / "runs" / job)
    )
    assert_holds(new, old, "events")


def test_a_lost_key_or_another_type_is_noticed():
    for new in ({}, {"terms": [{}]}, {"terms": [{"coefficient": "1"}]}):
        with pytest.raises(AssertionError):
            assert_holds(new, {"terms": [{"coefficient": 1.0}]})


def test_a_problem_with_a_data_reference_and_the_run_of_solve(tmp_path):
    solution = pdesmith.solve(SAVED / "problem/problem.toml", frames=3, out=tmp_path, report=False)
    assert solution.evaluate("u", x=1, t=1) == pytest.approx(np.exp(-0.5) * np.sin(1), abs=1e-4)
    assert_run_holds(tmp_path, "solve")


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
    assert_run_holds(tmp_path, "discover")


def test_the_results_of_the_other_jobs_keep_their_keys():
    verdict = pdesmith.Verdict(
        "failed", "", 1.0, (Finding("order", "", "u"),), ("",), (Run("", 8, 0.1, 0.1),)
    )
    usage = provenance(None)
    change = pdesmith.Development(
        "merged", "", "", ("",), "", verdict, turns=(Turn("", ""),), usage=usage["usage"]
    )
    analysis = Analysis("", 1.0, False, [Experiment("", 8, 8, "", 2, 0.1, "", 0.1, True, 0.1)], "", usage)
    results = {
        "verify": verdict,
        "develop": change,
        "analyst": analysis,
        "trials": Trials((Row("", (change,)),)),
    }
    for job, result in results.items():
        assert_holds(result.to_dict(), saved_result(job), job)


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


def test_no_sample_names_a_folder_of_the_machine_that_made_it():
    for path in filter(Path.is_file, SAVED.rglob("*")):
        assert not any(root in path.read_bytes() for root in (b"/tmp/", b"/home/", b'"/')), path
