"""--force removes the earlier run, all of it, and nothing else."""

import json
import shutil
from pathlib import Path

import pytest
import xarray as xr

import pdesmith
from pdesmith.jobs.sweep import sweep
from pdesmith.runs import run_folder

SAVED = Path(__file__).parents[1] / "formats" / "1" / "runs"
HEAT = """
equations = ["u_t = kappa*u_xx"]
parameters = { kappa = 1 }
domain = { x = [0, "2*pi"], t = [0, 1] }
boundary = { x = "periodic" }
initial = { u = "sin(x)" }
"""
SOLVED = {"events.jsonl", "result.json", "solution.nc"}
QUICK = {"frames": 2, "report": False}


@pytest.fixture
def heat(tmp_path):
    (tmp_path / "heat.toml").write_text(HEAT)
    return tmp_path / "heat.toml"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


def within(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*")}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def as_released(folder):
    """The first release's journals do not list the files."""
    for journal in folder.rglob("events.jsonl"):
        lines = journal.read_text().splitlines(keepends=True)
        journal.write_text("".join(line for line in lines if json.loads(line)["kind"] != "files"))


@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.parametrize("is_sweep", [False, True])
def test_nothing_is_left_but_the_users_files(is_sweep, is_released, heat, out):
    if is_sweep:
        sweep(heat, {"kappa": ["1", "2"]}, out=out, vtk=True, **QUICK)
    else:
        pdesmith.solve(heat, out=out, vtk=True, frames=2)
    if is_released:
        as_released(out)
    folder = "sweep/1" if is_sweep else "vtk"
    mine = {f"{folder}/notes.txt": "mine", "solution.vtu": "mine", "problem.toml": "mine"}
    write(out, mine)
    pdesmith.solve(heat, out=out, force=True, **QUICK)
    assert within(out) == {*SOLVED, *mine, folder, folder.partition("/")[0]}


@pytest.mark.parametrize(
    ("job", "files"),
    [("discover", ["problem.toml", "problem_data.nc"]), ("develop", ["change.patch", "test_case.vtk"])],
)
def test_a_released_run_of_another_job_goes(job, files, heat, out):
    write(out, dict.fromkeys([*files, "media.nc", "drafted.toml"], "text"))
    for name in ("result.json", "events.jsonl"):
        shutil.copy(SAVED / job / name, out)
    pdesmith.solve(heat, out=out, force=True, **QUICK)
    assert within(out) == {*SOLVED, "media.nc", "drafted.toml"}  # which those results do not speak of


def test_a_sweep_goes_among_the_users_files(heat, out):
    sweep(heat, {"kappa": ["1", "2"]}, out=out, **QUICK)
    write(out, {"sweep/1/notes.txt": "mine"})
    sweep(heat, {"kappa": ["3"]}, out=out, force=True, **QUICK)
    assert within(out / "sweep") == {"1", "1/notes.txt", *(f"1/{name}" for name in SOLVED)}


def test_a_file_in_the_way_is_renamed_unless_it_is_as_pdesmith_wrote_it(out):
    write(out, {"result.json": "mine", "result.kept-1.json": "mine too"})
    for text in ("first", "second"):
        with run_folder(out, force=True) as work:
            write(work, {"problem.toml": text, "result.json": '{"format": 1, "status": "accepted"}'})
        write(out, {"problem.toml": f"{text}, edited"})
    kept = {path.name: path.read_text() for path in out.glob("*.kept-*")}
    assert kept == {
        "result.kept-1.json": "mine too",
        "result.kept-2.json": "mine",
        "problem.kept-1.toml": "first, edited",
    }
    assert "problem.toml is kept as problem.kept-1.toml" in (out / "events.jsonl").read_text()


def test_the_problem_that_is_solved_stays_until_another_run_replaces_it(heat, out):
    with run_folder(out) as work:
        write(work, {"problem.toml": HEAT, "media.nc": "unused"})
    pdesmith.solve(out / "problem.toml", out=out, force=True, **QUICK)
    assert within(out) == {*SOLVED, "problem.toml"}
    pdesmith.solve(heat, out=out, force=True, **QUICK)
    assert within(out) == SOLVED


def test_data_that_the_run_reads_is_not_overwritten(heat, out):
    pdesmith.solve(heat, out=out, **QUICK)
    before = (out / "solution.nc").read_bytes()
    forced = HEAT.replace("u_xx", "u_xx + f") + 'definitions = {f = {file = "solution.nc", variable = "u"}}'
    pdesmith.solve(pdesmith.Problem.from_toml(forced, out), out=out, force=True, **QUICK)
    assert (out / "solution.kept-1.nc").read_bytes() == before != (out / "solution.nc").read_bytes()


@pytest.mark.parametrize("name", ["solution.nc", "vtk.pvd", "vtk/*.vti", "opened"])
def test_the_data_of_discover_stays(name, heat, out):
    pdesmith.solve(heat, out=out, vtk=True, points=33, frames=21, report=False)
    data = xr.load_dataset(out / "solution.nc") if name == "opened" else out / name
    coords = {"t": "0:1"} if "*" in name else None
    pdesmith.discover(data, coords=coords, rounds=1, simulation_seconds=0, out=out, force=True, report=False)
    left = [(out / name).exists() for name in ("solution.nc", "vtk.pvd", "vtk/00020.vti")]
    assert left == [not name.startswith("vtk"), name == "vtk.pvd", name.startswith("vtk")]


def test_nothing_behind_a_link_is_touched(heat, out, tmp_path):
    pdesmith.solve(heat, out=out, vtk=True, **QUICK)
    (out / "vtk").rename(tmp_path / "archive")
    (out / "vtk").symlink_to(tmp_path / "archive")
    before = contents(tmp_path / "archive")
    pdesmith.solve(heat, out=out, vtk=True, force=True, points=5, **QUICK)
    assert contents(tmp_path / "archive") == before and not (out / "vtk").is_symlink()


@pytest.mark.parametrize("failing", range(9))
def test_a_failure_while_files_are_moved_puts_the_earlier_run_back(failing, out, monkeypatch):
    with run_folder(out) as work:
        write(work, {"result.json": '{"format": 1, "status": "old"}', "sweep/1/a": "old", "b": "old"})
    write(out, {"c": "mine"})
    before, moves, move = (within(out), contents(out)), [], Path.replace

    def replace(source, target):
        moves.append(source)
        if len(moves) == failing + 1:
            raise OSError(28, "No space left on device")
        return move(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(pdesmith.PdesmithError, match="No space"), run_folder(out, force=True) as work:
        write(work, {"result.json": "new", "vtk/a": "new", "c": "new"})
    assert (within(out), contents(out)) == before


def test_a_run_with_no_files_of_its_own_takes_none_of_the_users(heat, out):
    with run_folder(out) as work:
        (work / "result.json").write_text(json.dumps({"format": 1, "status": "exhausted", "terms": []}))
    (out / "problem.toml").write_text(HEAT)
    pdesmith.solve(heat, out=out, force=True, **QUICK)
    assert within(out) == {*SOLVED, "problem.toml"}
