"""Solvers in any language. Each run has a folder, with the case in it, where the solver leaves its result."""

import hashlib
import os
import shlex
import shutil
import tempfile
import time
from pathlib import Path

from pdesmith.errors import InputError
from pdesmith.verification.case import Case
from pdesmith.verification.cases import Inputs
from pdesmith.verification.includes import includes
from pdesmith.verification.outputs import Crash, Fatal, Output, Pending, Timeout, read_output
from pdesmith.verification.refinement import GRID_SIZES
from pdesmith.verification.results import read_results, result_files
from pdesmith.verification.sandbox import Sandbox, bubblewrap_works
from pdesmith.verification.solver import Runner
from pdesmith.verification.verdict import Verdict

_NOT_FOUND = 127


def case_files(inputs: Inputs, n: int) -> dict[str, str]:
    case = Case(inputs, n)
    return {"case.json": case.to_json(), **includes(case, inputs.problem, case._formulas)}


class Command(Runner):
    """A shell command that runs in the sandbox, beside a copy of the solver's file."""

    def __init__(self, path: Path, line: str | None, sandbox: Sandbox) -> None:
        """Without a `line`, the file is itself a program."""
        if not path.is_file():
            raise InputError(f"the solver {path} {'is not a file' if path.exists() else 'does not exist'}")
        if line is None and not os.access(path, os.X_OK):
            raise InputError(
                f"the solver {path} is no Python file (.py) and no program; say how to run it with --command"
            )
        if path.name.startswith("result") or path.stem == "case":
            raise InputError(f"the solver {path} is named like a case or a result; rename it")
        self._path, self._sandbox = path, sandbox
        self._line = shlex.quote(f"./{path.name}") if line is None else line
        self.isolation = "bubblewrap" if bubblewrap_works() else "process"

    def run(self, inputs: Inputs, n: int, seconds: float) -> Output:
        with tempfile.TemporaryDirectory(prefix="pdesmith-", ignore_cleanup_errors=True) as temporary:
            folder = Path(temporary).resolve()
            shutil.copy(self._path, folder)
            for name, text in case_files(inputs, n).items():
                (folder / name).write_text(text, "utf-8")
            started = time.monotonic()
            finished = self._sandbox.run(["/bin/sh", "-c", self._line], folder, seconds)
            elapsed = time.monotonic() - started
            if finished.failure:
                raise (Timeout if elapsed >= seconds else Fatal)(f"{finished.failure} and was stopped")
            if finished.code:
                lines = finished.output.strip().splitlines()
                last = next((line for line in lines if "error" in line.lower()), lines[-1] if lines else "")
                message = f"ended with exit status {finished.code}" + (
                    f"; it said {last!r:.300}" if last else ""
                )
                if finished.code == _NOT_FOUND:
                    raise Fatal(f"{message}; if that exists outside the sandbox, pass its folder to --allow")
                raise Crash(message)
            return read_output(read_results(folder, inputs.problem, elapsed), inputs, n, frozenset())


class CaseFolder(Runner):
    """For a solver that cannot be run from here. A case is known by its content, so a second verification
    finds the results of the first one's cases, and writes only those that these call for."""

    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"the solver {folder} is not a folder, which --offline needs for its cases")
        self._folder = folder
        self._waiting: set[Path] = set()

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    def run(self, inputs: Inputs, n: int, seconds: float) -> Output:
        if (folder := self._written(inputs, n)) in self._waiting:
            raise Pending
        if (folder / "failed").exists():
            raise Crash(f"failed on {folder.name}")
        return read_output(read_results(folder.resolve(), inputs.problem, 0.0), inputs, n, frozenset())

    def prepare(self, inputs: Inputs, n: int) -> None:
        """The finer grids too, to save rounds."""
        while n <= GRID_SIZES[len(inputs.problem.axes)].stress:
            self._written(inputs, n)
            n *= 2

    def amend(self, verdict: Verdict) -> Verdict:
        if not self._waiting:
            return verdict
        message = (
            f"{len(self._waiting)} cases in {self._folder} have no result yet; run the solver in each folder "
            "that waiting.txt lists, and then verify again"
        )
        names = sorted(folder.name for folder in self._waiting)
        (self._folder / "waiting.txt").write_text("".join(f"{name}\n" for name in names), "utf-8")
        return Verdict("inconclusive", message)

    def __exit__(self, *_: object) -> None:
        if not self._waiting:
            (self._folder / "waiting.txt").unlink(missing_ok=True)

    def _written(self, inputs: Inputs, n: int) -> Path:
        digest = hashlib.sha256(Case(inputs, n).to_json().encode()).hexdigest()
        folder = self._folder / f"n{n}-{digest[:10]}"
        if not (folder / "case.json").exists():
            files = case_files(inputs, n)
            folder.mkdir(parents=True, exist_ok=True)
            for name, text in reversed(files.items()):  # case.json last, as the sign of a whole case
                (folder / name).write_text(text, "utf-8")
        if not (result_files(folder) or (folder / "failed").exists()):
            self._waiting.add(folder)
        return folder
