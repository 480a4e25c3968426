"""A full disk, an unwritable folder, Ctrl-C and two runs at one folder, for every job's command."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

import pdesmith
from pdesmith.cli import main
from pdesmith.runs import emit, listening, run_folder
from pdesmith.runs.interruption import plain_interrupts

SAVED = Path(__file__).parents[1] / "formats" / "1"
PROBLEM, TASK = SAVED / "problem/problem.toml", SAVED / "task/rod.md"
CORPUS = Path(__file__).parents[1] / "verification" / "corpus"
JOBS = {
    "solve": [PROBLEM],
    "discover": [SAVED / "solutions/box.nc"],
    "verify": [CORPUS / "burgers_differences.py", CORPUS / "burgers_differences.toml"],
    "develop": [TASK, "--into", "lib"],
    "analyst": ["sine"],
    "trials": [TASK, "-n", 1],
}
each_job = pytest.mark.parametrize("job", JOBS)


@pytest.fixture
def command(monkeypatch, capfd, tmp_path):
    """The command in this process, which spares its start: the exit status, the JSON and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(job, *flags):
        monkeypatch.setattr(sys, "argv", ["pdesmith", job, *map(str, (*JOBS[job], *flags)), "--json"])
        with pytest.raises(SystemExit) as end:
            main()
        output = capfd.readouterr()
        return end.value.code, json.loads(output.out), output.err

    return run


@pytest.fixture
def disk(tmp_path):
    """Mount a small file system with the given options."""
    folder = tmp_path / "disk"
    folder.mkdir()

    def mount(options):
        words = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder]
        if not shutil.which("mount") or subprocess.run(words, capture_output=True, check=False).returncode:
            pytest.skip("a tmpfs cannot be mounted here")
        return folder

    yield mount
    if folder.is_mount():
        subprocess.run(["umount", "--lazy", folder], check=True)


@each_job
def test_a_full_disk(job, command, disk):
    folder = disk("size=4k")
    (folder / "mine").write_bytes(bytes(folder.stat().st_blksize))
    status, answer, _ = command(job, "--out", folder / "run")
    assert status == 2 and answer["message"].startswith(f"cannot write the run to {folder}")
    assert answer["message"].endswith(("No space left on device", "disk is full"))
    assert [path.name for path in folder.iterdir()] == ["mine"] and not Path("lib").exists()


def test_a_disk_that_fills_midway_keeps_the_earlier_run(cli, command, disk):
    folder = disk("size=64k")
    status, _, said = command("solve", "--points", 9, "--out", folder)
    assert status == 0 and "saved without report.html: No space left" in said
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    done = cli("solve", PROBLEM, "--out", folder, "--force")  # HDF5 once crashed the process at its exit
    assert done.returncode == 2 and "No space left" in done.stderr
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


@each_job
def test_an_unwritable_folder(job, command, disk, tmp_path):
    tmp_path.joinpath("mine").mkdir(0o555)
    folder = disk("ro") if os.geteuid() == 0 else tmp_path / "mine"  # no permission stops root
    for out in (folder, folder / "run"):
        status, answer, _ = command(job, "--out", out)
        assert status == 2 and answer["message"].startswith(f"cannot write the run to {out}: ")
    assert not any(folder.iterdir())


@each_job
def test_a_second_run_is_kept_out_and_ctrl_c_ends_the_first(job, command, tmp_path):
    words = [sys.executable, "-m", "pdesmith", job, *map(str, JOBS[job]), "--out", "run", "--json"]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a job in the background ignores Ctrl-C
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, cwd=tmp_path, start_new_session=True, preexec_fn=heed, **pipes) as first:
        while first.poll() is None and not (tmp_path / "run/.unfinished/events.jsonl").exists():
            time.sleep(0.002)
        os.killpg(first.pid, signal.SIGSTOP)
        try:
            status, answer, _ = command(job, "--out", "run", "--force")
        finally:
            os.killpg(first.pid, signal.SIGINT)
            os.killpg(first.pid, signal.SIGCONT)
        output, said = first.communicate()
    assert (status, answer["message"]) == (2, "another run is writing to run; choose another --out")
    assert "Traceback" not in said and json.loads(output)["message"].startswith("interrupted")
    visible = {path.name for path in tmp_path.glob("run/[!.]*")}
    if job == "solve" and first.returncode == 1:
        assert {"result.json", "solution.nc"} <= visible
    else:
        # Python ends by the signal itself if that struck inside an exec(); a shell shows 130 for both.
        assert first.returncode in (130, -signal.SIGINT) and not visible and not Path("lib").exists()


def test_runs_without_a_named_folder_get_one_each(command, tmp_path):
    started = []

    def start_another(_):
        if not started:
            started.append(True)
            assert command("solve", "--no-report")[0] == 0

    with listening(start_another):
        assert command("solve", "--no-report")[0] == 0
    assert sorted(path.parent.name for path in tmp_path.glob("runs/*/result.json")) == ["solve-1", "solve-2"]


def test_ctrl_c_in_the_solve_inside_verify_stops_verify(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("pdesmith.solving.driver._try_each", interrupt)
    with pytest.raises(KeyboardInterrupt):
        pdesmith.verify(*JOBS["verify"])


@pytest.fixture
def ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield partial(signal.raise_signal, signal.SIGINT)
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_waits_until_the_files_are_in_place(tmp_path, monkeypatch, ctrl_c):
    move = Path.replace
    monkeypatch.setattr(Path, "replace", lambda *paths: (ctrl_c(), move(*paths)))
    with pytest.raises(KeyboardInterrupt), run_folder(tmp_path) as work:
        (work / "result.json").write_text("{}")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["events.jsonl", "result.json"]


def test_ctrl_c_keeps_the_journal_and_no_half_file(tmp_path, ctrl_c):
    with pytest.raises(KeyboardInterrupt), plain_interrupts(), run_folder(tmp_path) as work:
        emit("note", "paid for")
        (work / "solution.nc").write_text("half")
        try:
            ctrl_c()
        except KeyboardInterrupt as interrupt:
            raise ImportError from interrupt  # as an extension module does
    assert [path.name for path in tmp_path.rglob("*")] == [".unfinished", "events.jsonl"]
