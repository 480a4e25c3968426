"""The one folder that the server may read and write."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pdesmith.data.files import confined_to
from pdesmith.errors import InputError
from pdesmith.language import Problem, load
from pdesmith.mcp.calls import as_json
from pdesmith.runs import Result
from pdesmith.solving.experiments import BUILT_IN_PROBLEMS

MAX_FOLDERS_SEARCHED = 200


class Root:
    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"--root {folder} is not a folder")
        self.folder = folder.resolve()

    def path(self, name: str | Path) -> Path:
        """Links are followed first, so that none leads out."""
        try:
            path = (self.folder / name).resolve()
            path.exists()
        except (OSError, RuntimeError, ValueError):
            raise InputError(f"{str(name)!r:.80} is not a usable path") from None
        if not path.is_relative_to(self.folder):
            raise InputError(f"{name} is outside the server's root; give a path inside {self.folder}")
        return path

    @contextmanager
    def file(self, given: str, name: str) -> Iterator[Path]:
        """From a path, or from the text itself: many clients cannot write files."""
        if _is_text(given):
            with TemporaryDirectory(prefix=".given-", dir=self.folder) as folder:
                Path(folder, name).write_text(given, encoding="utf-8", errors="replace")
                yield Path(folder, name)
        else:
            path = self.path(given)
            if path.parent.name == "tests":  # the sandbox lets a tester read the library above it
                self.path(path.parents[1])
            yield path

    def reading(self) -> AbstractContextManager[None]:
        """Within this block data is read only under the root, however it is named: by a pattern, by a
        folder, by a flag or by another file. Relative names start at the root."""
        return confined_to(self.folder)

    def problem(self, given: str) -> Problem:
        """From a built-in name, a path, or the text of a problem file."""
        if given in BUILT_IN_PROBLEMS:
            return load(BUILT_IN_PROBLEMS[given])
        if _is_text(given):
            return self.confined(Problem.from_toml(given, self.folder))
        if not self.path(given).is_file():
            raise InputError(f"there is no problem {given!r:.80}; list_problems gives the names")
        return self.confined(load(self.path(given)))

    def confined(self, problem: Problem) -> Problem:
        for path in [reference.path for reference in problem.data.values()] + [problem.mesh or self.folder]:
            self.path(path)
        return problem

    def problem_files(self) -> Iterator[str]:
        """The TOML files near the top, where a person would keep problems."""
        for _, (folder, inner, files) in zip(range(MAX_FOLDERS_SEARCHED), os.walk(self.folder), strict=False):
            place = Path(folder).relative_to(self.folder)
            inner[:] = sorted(name for name in inner if not name.startswith(".") and len(place.parts) < 2)
            yield from ((place / name).as_posix() for name in sorted(files) if name.endswith(".toml"))

    def recorded(self, job: str, run: Callable[[Path], Result]) -> dict[str, Any]:
        """Run a job in a new run folder, and give its result with that folder's name."""
        names = (f"runs/{job}-{number}" for number in count(1))
        name = next(name for name in names if not self.path(name).exists())
        return as_json({**run(self.path(name)).to_dict(), "run_folder": name})


def _is_text(given: str) -> bool:
    return "\n" in given.strip()
