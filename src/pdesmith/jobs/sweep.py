"""The solve job at every combination of some parameter values."""

import hashlib
import json
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pdesmith.errors import InputError, PdesmithError
from pdesmith.jobs.recording import StrPath, files_of, recorded
from pdesmith.jobs.solve import FILES, solve
from pdesmith.language import Problem, load
from pdesmith.runs import Event, as_finished, emit, listening, muted, scheduled
from pdesmith.runs.contents import JOURNAL, RESULT, digest, is_readable
from pdesmith.runs.folder import PARTIAL, UNFINISHED, is_in_use
from pdesmith.runs.interruption import uninterrupted
from pdesmith.runs.sizes import gigabytes
from pdesmith.solving import Request
from pdesmith.solving.sweep import Run, Sweep, combinations, label, posed

FOLDER = "sweep"


def sweep(
    problem: StrPath,
    values: Mapping[str, Sequence[str]],
    *,
    out: StrPath,
    parameters: Mapping[str, complex | str] | None = None,
    scheduler: str | None = None,
    force: bool = False,
    **options: Any,
) -> Sweep:
    """Each run gets the run folder ``out/sweep/NUMBER``, and all the `options` of `solve`, budgets included.

    Each finished run is saved at once, and is not solved again if the sweep is cut short and started anew.
    """
    given, chosen = load(problem), combinations(values)
    plan = _SweepNames(given, chosen, parameters or {}, **options)
    problems = [posed(given, parameters or {}, swept) for swept in chosen]

    def run(work: Path | None) -> Sweep:
        assert work is not None
        (work / JOURNAL).write_text("")  # what the killed sweep said of the runs that count is said again
        done: dict[int, Run] = {}

        def outcome(index: int, result: Mapping[str, Any], folder: str | None = None) -> Run:
            numbers = {name: problems[index].parameters[given.declared_as(name)] for name in values}
            return Run(chosen[index], numbers, result, folder)

        def keep(index: int, solved: _Solved, remark: str = "") -> None:
            place = f"{FOLDER}/{index + 1:0{len(str(len(problems)))}}"
            with uninterrupted():
                (work / plan.name).touch()
                solved.write(work / place)
                done[index] = outcome(index, solved.result, place if solved.files else None)
            emit("note", f"{label(chosen[index])}: {solved.result['status']}{remark}")
            for warning in solved.warnings:
                emit("warning", f"{label(chosen[index])}: {warning}")

        for index, name in enumerate(plan.saved):
            if earlier := _Solved.load(work / name):
                keep(index, earlier, ", from the sweep that was cut short")
        left, cause = [index for index in range(len(problems)) if index not in done], ""
        try:
            with scheduled(scheduler):
                waiting = [problems[index] for index in left]
                for turn, solved in as_finished(partial(_solve, **options), waiting, "Solving"):
                    if solved.files and not solved.interrupted and plan.is_current:
                        solved.save(work / plan.saved[left[turn]])
                    keep(left[turn], solved)
                    if solved.interrupted:
                        raise KeyboardInterrupt
        except (KeyboardInterrupt, PdesmithError) as error:
            if not any(done[index].folder for index in left if index in done):
                raise
            cause = str(error) or "interrupted"
        if not any(one.folder for one in done.values()):
            raise InputError(f"with {label(chosen[0])}: {done[0].result['message']}")
        if cause:
            (work / PARTIAL).write_text(plan.name)
            emit("note", "the same command solves the runs that are left")
        else:
            (work / PARTIAL).unlink(missing_ok=True)
        not_run = {"status": "not_run", "message": cause}
        return Sweep([done.get(index) or outcome(index, not_run) for index in range(len(problems))])

    return recorded(
        "sweep",
        run,
        out=out,
        files=[FOLDER, *FILES],
        inputs=files_of(given, problem),
        force=force or plan.is_partly_in(Path(out)),
        report=options.get("report", True),
        resume=True,
    )


def cut_short(
    folders: Iterable[Path],
    problem: StrPath,
    values: Mapping[str, Sequence[str]],
    *,
    parameters: Mapping[str, complex | str] | None = None,
    **options: Any,
) -> Path | None:
    """One of the run `folders` in which this very sweep was cut short, if there is one."""
    name = _SweepNames(load(problem), combinations(values), parameters or {}, **options).name
    return next((out for out in folders if (out / UNFINISHED / name).exists() and not is_in_use(out)), None)


class _SweepNames:
    """Names for a sweep and its saved runs, which change with anything that could change a run's files."""

    def __init__(
        self,
        problem: Problem,
        chosen: Sequence[Mapping[str, str]],
        fixed: Mapping[str, complex | str],
        *,
        vtk: bool = False,
        report: bool = True,
        max_memory: float | str = Request.max_memory,
        **request: Any,
    ) -> None:
        settings = asdict(Request(**request, max_memory=gigabytes(max_memory)))
        self._files = files_of(problem)
        self._stamps = self._current_stamps()
        contents = [digest(path) if is_readable(path) else None for path in self._files]
        shared = version("pdesmith"), problem.document, contents, settings, vtk, report
        self.saved = [f".{_key(shared, sorted({**fixed, **swept}.items()))}.zip" for swept in chosen]
        self.name = f".sweep-{_key(self.saved)}"

    @property
    def is_current(self) -> bool:
        """Whether the data files are still those that the names stand for."""
        return self._stamps == self._current_stamps()

    def is_partly_in(self, out: Path) -> bool:
        """Whether the result in `out` is this sweep's own, with runs left to do."""
        try:
            return (out / UNFINISHED / PARTIAL).read_text() == self.name
        except OSError:
            return False

    def _current_stamps(self) -> list[int]:
        return [path.stat().st_mtime_ns for path in self._files if is_readable(path)]


def _key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class _Solved:
    """The run folder travels as bytes: a worker need not see the caller's, and leaves no half of one."""

    result: Mapping[str, Any]
    files: Mapping[str, bytes]
    warnings: Sequence[str] = ()
    interrupted: bool = False

    def write(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)

    def save(self, path: Path) -> None:
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in self.files.items():
                archive.writestr(name, content)

    @classmethod
    def load(cls, path: Path) -> "_Solved | None":
        """None unless it was saved whole, which the archive's index and checksums tell."""
        try:
            with zipfile.ZipFile(path) as archive:
                files = {name: archive.read(name) for name in archive.namelist()}
            events = map(json.loads, files[JOURNAL].splitlines())
            warnings = [event["message"] for event in events if event["kind"] == "warning"]
            return cls(json.loads(files[RESULT]), files, warnings)
        except (OSError, EOFError, KeyError, zipfile.BadZipFile):
            return None


def _solve(problem: Problem, **options: Any) -> _Solved:
    events: list[Event] = []
    with TemporaryDirectory(prefix="pdesmith-") as temporary, muted(), listening(events.append):
        try:
            solution = solve(problem, out=temporary, **options)
        except InputError as error:  # at these values alone, perhaps, so the others go on
            return _Solved({"status": "error", "message": str(error)}, {})
        paths = [path for path in Path(temporary).rglob("*") if path.is_file()]
        files = {path.relative_to(temporary).as_posix(): path.read_bytes() for path in paths}
    warnings = [event.message for event in events if event.kind == "warning"]
    # A solve and its report each survive Ctrl-C, which is meant for the whole sweep.
    interrupted = solution._interrupted or any(event.details.get("interrupted") for event in events)
    return _Solved(solution.to_dict(), files, warnings, interrupted)
