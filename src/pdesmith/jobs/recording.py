"""Run a job inside its run folder."""

from collections.abc import Callable, Iterable
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TypeVar

from pdesmith.language import Problem
from pdesmith.runs import Result, emit, json_text, reads, run_folder
from pdesmith.runs.contents import JOURNAL

StrPath = str | PathLike[str]
R = TypeVar("R", bound=Result)


def recorded(
    job: str,
    run: Callable[[Path | None], R],
    *,
    out: StrPath | None,
    files: Iterable[str] = (),
    inputs: Iterable[StrPath] = (),
    force: bool,
    report: bool,
    resume: bool = False,
) -> R:
    """Call ``run(work_folder)``, which writes `files` there, and add the result and the report.

    Without `out` nothing is written and `run` gets None. The report is ``report/<job>.py:page(result)``.
    `inputs` are files that the job reads, which `force` must not delete.
    """
    if out is None:
        return run(None)
    with run_folder(Path(out), files, force=force, resume=resume) as work:
        reads(*map(Path, inputs))
        result = run(work)
        (work / "result.json").write_text(json_text(result.to_dict(), indent=2) + "\n", encoding="utf-8")
        if report:
            _write_report(job, result, work / "report.html")
    return result


def files_of(problem: Problem, source: object = None) -> list[Path]:
    """The data and the mesh that a problem refers to, and its `source` if that is a file."""
    named = [source, problem.mesh, *(reference.path for reference in problem.data.values())]
    return [Path(path) for path in named if isinstance(path, str | PathLike)]


def sources_of(data: object) -> list[Path]:
    """The files from which xarray objects were opened."""
    items = data.values() if isinstance(data, dict) else data if isinstance(data, list | tuple) else [data]
    encodings = [getattr(item, "encoding", None) for item in items]
    return [Path(one["source"]) for one in encodings if isinstance(one, dict) and "source" in one]


def replayed(model: object) -> list[Path]:
    """The journal that a `Model` takes its replies from, if it has one."""
    run = getattr(model, "replay", None)
    return [Path(run), Path(run, JOURNAL)] if run else []


def _write_report(job: str, result: Result, path: Path) -> None:
    """The result is whole by now, and nothing that goes wrong here, Ctrl-C included, may lose it."""
    emit("progress", "Drawing the report")
    try:
        # Imported here because Matplotlib takes longer to load than a small solve.
        page = import_module(f"pdesmith.report.{job}").page(result)
        path.write_text(page.html(), encoding="utf-8", errors="replace")
    except (Exception, KeyboardInterrupt) as error:
        path.unlink(missing_ok=True)
        interrupted = isinstance(error, KeyboardInterrupt)
        cause = "interrupted" if interrupted else getattr(error, "strerror", None) or repr(error)
        emit("warning", f"the result is saved without {path.name}: {cause}", interrupted=interrupted)
