"""The merge harms nothing. The changes here are made up, and so is their verdict."""

import json
import subprocess
import sys
import time
from dataclasses import astuple

import pytest

from pdesmith import InputError
from pdesmith.development import Checked, Workbench, transaction
from pdesmith.development.draft import Change
from pdesmith.development.generators.choice import generate
from pdesmith.verification import Verdict

OLD = "def one():\n    return 1"
FILES = {
    "solvers/old.py": OLD + "\n\n\ndef two():\n    return 2\n",
    "solvers/new.py": "three = 3\n",
    "tests/test_new.py": "def test_new(): ...\n",
}
REPLACED = dict.fromkeys(FILES) | {"solvers/old.py": OLD}
PASSED = Checked(Change(FILES, REPLACED, "tests/test_new.py"), False, Verdict("passed", ""))
# Dies without any cleaning up, just before the given rename.
DYING = """import json, os, pathlib, runpy, sys
calls, rename = iter(range(int(sys.argv[3]), -1, -1)), pathlib.Path.replace
pathlib.Path.replace = lambda *paths: rename(*paths) if next(calls) else os._exit(9)
runpy.run_path(sys.argv[1])["commit"](pathlib.Path(sys.argv[2]), **json.load(sys.stdin))
"""
# Is killed, with its whole process group, the moment that the merge begins.
KILLED = """import json, os, pathlib, subprocess, sys
from pdesmith.development import packer
subprocess.Popen.communicate = lambda _: os.killpg(0, 9)
packer._commit(pathlib.Path(sys.argv[1]), **json.load(sys.stdin))
"""
PLAN = json.dumps({"files": FILES, "replaced": REPLACED}).encode()


@pytest.fixture
def bench(rod):
    (rod.into / "solvers").mkdir()
    (rod.into / "solvers/old.py").write_text(OLD)
    return Workbench.open(rod.task, rod.into)


def test_a_dry_run_stops_at_a_patch_that_applies(bench, rod, contents):
    before, result = contents(rod.into), bench.pack(PASSED, dry_run=True)
    assert (result.status, contents(rod.into)) == ("checked", before)
    subprocess.run(["git", "apply"], input=result.patch.encode(), cwd=rod.into, check=True)
    assert {path: (rod.into / path).read_text() for path in FILES} == FILES


def test_a_failing_test_of_the_library_stops_the_merge(bench, rod, contents):
    test = (
        "import os\ndef test_mine():\n os.remove('notes.txt')\n assert 'new.py' not in os.listdir('solvers')"
    )
    (rod.into / "test_mine.py").write_text(test)
    before, result = contents(rod.into), bench.pack(PASSED)
    assert (result.status, result.failure, contents(rod.into)) == ("rejected", "undecided", before)
    assert "test_mine" in result.message


@pytest.mark.parametrize("path", ["solvers/old.py", "solvers/new.py"])
def test_an_edit_made_during_the_run_is_kept(bench, rod, contents, path):
    (rod.into / path).write_text("mine = 0\n")
    before = contents(rod.into)
    assert "was edited" in bench.pack(PASSED).message
    with pytest.raises(OSError, match="was edited"):
        transaction.commit(rod.into, FILES, REPLACED)
    assert contents(rod.into) == before


def test_nothing_is_written_through_a_link(bench, rod, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (rod.into / "tests").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="symbolic link"):
        bench.pack(PASSED)
    assert not list((tmp_path / "elsewhere").iterdir())


def test_a_users_file_with_a_wanted_name_is_left_alone(bench, rod):
    (rod.into / "solvers/grid.py").write_text("class Mesh: ...\n")
    modules, tester, *_ = astuple(generate(bench.block, bench.library))
    assert "solvers/grid.py" not in modules
    assert "from .grid_2 import" in modules["solvers/marching.py"]
    assert "solvers.grid_2" in tester


def test_a_killed_job_leaves_the_merge_complete(bench, rod):
    command = [sys.executable, "-c", KILLED, rod.into]
    assert subprocess.run(command, input=PLAN, start_new_session=True, check=False).returncode == -9
    deadline = time.monotonic() + 30
    while not (rod.into / "tests/test_new.py").exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert {path: (rod.into / path).read_text() for path in FILES} == FILES


@pytest.mark.parametrize("renames", range(len(FILES) + 1))
def test_a_merge_that_dies_at_any_point_is_undone(bench, rod, contents, renames):
    before = contents(rod.into)
    command = [sys.executable, "-c", DYING, transaction.__file__, rod.into, str(renames)]
    assert subprocess.run(command, input=PLAN, check=False).returncode == 9
    Workbench.open(rod.task, rod.into)
    assert contents(rod.into) == before
