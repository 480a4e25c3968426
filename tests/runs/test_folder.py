import json

import numpy as np
import pytest

from pdesmith import InputError, PdesmithError
from pdesmith.runs import emit, json_text, muted, run_folder


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_files_appear_only_when_the_run_has_ended(tmp_path):
    with run_folder(tmp_path / "a" / "run") as work:
        (work / "result.json").write_text("{}")
        emit("note", "kept", value=np.float64("inf"))
        emit("progress", "not kept")
        with muted():
            emit("note", "not kept")
        assert not (tmp_path / "a/run/result.json").exists()
    assert names(tmp_path / "a/run") == ["events.jsonl", "result.json"]
    event, listing = map(json.loads, (tmp_path / "a/run/events.jsonl").read_text().splitlines())
    assert (event["format"], event["message"], event["value"]) == (1, "kept", None)
    assert (listing["kind"], listing["sha256"]) == ("files", {})


def test_nothing_is_overwritten_without_force_and_only_the_run_with_it(tmp_path):
    with run_folder(tmp_path, ["problem.toml"]) as work:
        (work / "problem.toml").write_text("old")
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(InputError, match="--force"), run_folder(tmp_path, ["problem.toml"]):
        pass
    with pytest.raises(InputError, match="bad"), run_folder(tmp_path, ["problem.toml"], force=True):
        raise InputError("bad")
    assert (tmp_path / "problem.toml").read_text() == "old"
    with run_folder(tmp_path, ["problem.toml"], force=True) as work:
        (work / "problem.toml").write_text("new")
    assert names(tmp_path) == ["events.jsonl", "mine.txt", "problem.toml"]
    assert (tmp_path / "problem.toml").read_text() == "new"


def test_two_runs_cannot_share_a_folder(tmp_path):
    with (
        run_folder(tmp_path),
        pytest.raises(InputError, match="another run"),
        run_folder(tmp_path, force=True),
    ):
        pass


def test_a_full_disk_leaves_nothing(tmp_path):
    with pytest.raises(PdesmithError, match="No space"), run_folder(tmp_path / "run") as work:
        (work / "solution.nc").write_text("half")
        raise OSError(28, "No space left on device")
    assert names(tmp_path) == []


def test_an_interrupted_run_can_be_resumed(tmp_path):
    with pytest.raises(KeyboardInterrupt), run_folder(tmp_path) as work:
        (work / ".state").write_text("so far")
        raise KeyboardInterrupt
    with run_folder(tmp_path, resume=True) as work:
        assert (work / ".state").read_text() == "so far"
    assert names(tmp_path) == ["events.jsonl"]


def test_json_is_strict():
    text = json_text({"a": np.array([1.0, np.nan]), "b": 1 + 2j})
    assert json.loads(text) == {"a": [1.0, None], "b": {"real": 1.0, "imag": 2.0}}
