"""The solve job at every combination of some parameter values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pdesmith.errors import InputError, PdesmithError
from pdesmith.jobs.recording import StrPath, recorded
from pdesmith.jobs.solve import FILES, solve
from pdesmith.language import Problem, load
from pdesmith.runs import Event, as_finished, emit, listening, muted, scheduled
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
    report: bool = True,
    vtk: bool = False,
    **request: Any,
) -> Sweep:
    """Each run gets the run folder ``out/sweep/NUMBER``, and the whole of `request`, budgets included.

    Runs that have finished are kept if the sweep is interrupted or the cluster is lost.
    """
    Request(**request)
    given, chosen = load(problem), combinations(values)
    problems = [posed(given, parameters or {}, swept) for swept in chosen]
    solve_one = partial(_solve, vtk=vtk, report=report, **request)
    waiting = [
        Run(swept, {name: one.parameters[name] for name in swept}, {"status": "not_run", "message": ""})
        for swept, one in zip(chosen, problems, strict=True)
    ]

    def run(folder: Path | None) -> Sweep:
        assert folder is not None
        done: dict[int, Run] = {}
        cause = "interrupted"
        try:
            with scheduled(scheduler):
                for index, solved in as_finished(solve_one, problems, "Solving"):
                    place = f"{FOLDER}/{index + 1:0{len(str(len(problems)))}}"
                    solved.write(folder / place)
                    done[index] = replace(
                        waiting[index], result=solved.result, folder=place if solved.files else None
                    )
                    emit("note", f"{label(chosen[index])}: {solved.result['status']}")
                    for warning in solved.warnings:
                        emit("warning", f"{label(chosen[index])}: {warning}")
                    if solved.interrupted:
                        break
        except (KeyboardInterrupt, PdesmithError) as error:
            if not any(one.folder for one in done.values()):
                raise
            cause = str(error) or cause
        if not any(one.folder for one in done.values()):
            raise InputError(f"with {label(chosen[0])}: {done[0].result['message']}")
        left = {"status": "not_run", "message": cause}
        return Sweep([done.get(index) or replace(one, result=left) for index, one in enumerate(waiting)])

    return recorded("sweep", run, out=out, files=[FOLDER, *FILES], force=force, report=report)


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
    interrupted = solution._interrupted or any(text.endswith(": interrupted") for text in warnings)
    return _Solved(solution.to_dict(), files, warnings, interrupted)
