"""Writes several files or none. It runs as a process of its own, so killing the job does not interrupt it.

If this process dies too, its journal lets the next run undo what was done. It uses only the standard library.
"""

import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

JOURNAL = ".pdesmith-merge"


def commit(root: Path, files: dict[str, str], replaced: dict[str, str | None]) -> None:
    """Raises OSError, with the library as it was, if a file is not as `replaced` expects."""
    parents = {folder for path in files for folder in (root / path).parents if not folder.exists()}
    plan = {
        "files": files,
        "replaced": replaced,
        "folders": [os.path.relpath(p, root) for p in sorted(parents)],
    }
    work = root / JOURNAL
    work.mkdir(parents=True)
    try:
        for number, (path, text) in enumerate(files.items()):
            _write(work / str(number), text)
            if replaced[path] is not None:
                shutil.copymode(root / path, work / str(number))
        _write(work / "next", json.dumps(plan))
        (work / "next").replace(work / "plan.json")
        for number, path in enumerate(files):
            if _read(root / path) != replaced[path]:
                raise OSError(f"{path} was edited while it was being merged")
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (work / str(number)).replace(root / path)
        (work / "plan.json").unlink()
    finally:
        recover(root)


def recover(root: Path) -> bool:
    """Undo an unfinished merge, and say whether there was one. A file edited since then is left alone."""
    work = root / JOURNAL
    if work.is_symlink() or not work.is_dir():
        return False
    text = _read(work / "plan.json")
    plan: dict[str, Any] = json.loads(text) if text else {"files": {}, "folders": []}
    for path, written in plan["files"].items():
        if (root / path).resolve().is_relative_to(root.resolve()) and _read(root / path) == written:
            if (old := plan["replaced"][path]) is None:
                (root / path).unlink()
            else:
                _write(work / "old", old)
                shutil.copymode(root / path, work / "old")
                (work / "old").replace(root / path)
    shutil.rmtree(work)
    for folder in reversed(plan["folders"]):
        with suppress(OSError):
            if (root / folder).resolve().is_relative_to(root.resolve()):
                (root / folder).resolve().rmdir()  # only if it is empty
    return text is not None


def _read(path: Path) -> str | None:
    return path.read_bytes().decode(errors="surrogateescape") if path.is_file() else None


def _write(path: Path, text: str) -> None:
    with path.open("wb") as file:
        file.write(text.encode(errors="surrogateescape"))
        file.flush()
        os.fsync(file.fileno())


if __name__ == "__main__":
    try:
        commit(Path(sys.argv[1]), **json.load(sys.stdin))
    except OSError as error:
        sys.exit(str(error))
