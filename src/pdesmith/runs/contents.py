"""Which files in a run folder pdesmith wrote. Nothing else there may be deleted."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

COMMON_FILES = RESULT, JOURNAL, REPORT = "result.json", "events.jsonl", "report.html"
LISTING = "files"
"""The kind of the journal's last event, which has the digest of each of the job's own files."""


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_readable(path: Path) -> bool:
    return os.access(path, os.R_OK) and path.is_file()


def earlier_run(folder: Path) -> list[str]:
    """The files of the run in `folder`, relative to it, but for those that someone has changed since."""
    result = _json(_read(folder / RESULT))
    events = _read(folder / JOURNAL).splitlines()
    is_recognised = {
        RESULT: {"format", "status"} <= result.keys(),
        JOURNAL: not events or {"format", "seconds", "kind"} <= _json(events[0]).keys(),
        REPORT: b"<title>pdesmith " in _read(folder / REPORT, 2000),
    }
    common = _plain_files(folder, (name for name in COMMON_FILES if is_recognised[name]))
    if events and (last := _json(events[-1])).get("kind") == LISTING:
        listed = last["sha256"]
        return [
            *common,
            *(name for name in _plain_files(folder, listed) if digest(folder / name) == listed[name]),
        ]
    return [*common, *_plain_files(folder, _implied(folder, result))] if is_recognised[RESULT] else common


def _implied(folder: Path, result: dict[str, Any]) -> Iterator[str]:
    """The journals of the first release list no files, so these follow from the result."""
    if "terms" in result:
        yield from ("problem.toml", "problem_data.nc", *(["media.nc"] if result.get("media") else []))
    elif "into" in result:
        yield "change.patch"
        if result.get("verdict"):
            yield "test_case.vtk"
        if any(turn["role"] == "drafter" and turn["summary"] for turn in result.get("turns", ())):
            yield "drafted.toml"
        if result.get("proposed_guidelines"):
            yield "proposed_guidelines.txt"
    elif "error_estimate" in result:
        if "runs" not in result:
            yield from ("solution.nc", *(["solution.vtu"] if result.get("method") == "elements" else []))
        # That release's --force left these two behind, so they may be of an older run than the result.
        if (series := _read(folder / "vtk.pvd")).startswith(b'<VTKFile type="Collection" version="1.0"><C'):
            yield from ("vtk.pvd", *re.findall(r'file="(vtk/\d+\.vti)"', series.decode(errors="replace")))
        for run in folder.glob("sweep/*/"):
            if run.name.isdecimal() and not (run.is_symlink() or run.parent.is_symlink()):
                yield from (f"sweep/{run.name}/{name}" for name in earlier_run(run))


def _plain_files(folder: Path, names: Iterable[str]) -> list[str]:
    """Those that exist, and that no link or ``..`` leads out of the folder."""
    real = folder.resolve()
    files = {name: path for name in names if is_readable(path := real / name)}
    return [name for name, path in files.items() if path.resolve() == path and path.is_relative_to(real)]


def _read(path: Path, size: int = -1) -> bytes:
    if not is_readable(path):
        return b""
    with path.open("rb") as file:
        return file.read(size)


def _json(text: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict):
            return value
    return {}
