"""Run a job inside its run folder."""

from collections.abc import Callable, Iterable
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TypeVar

from pdesmith.runs import Result, emit, json_text, run_folder

StrPath = str | PathLike[str]
R = TypeVar("R", bound=Result)


def recorded(
    job: str,
    run: Callable[[Path | None], R],
    *,
    out: StrPath | None,
    files: Iterable[str] = (),
    force: bool,
    report: bool,
    resume: bool = False,
) -> R:
    """Call ``run(work_folder)``, which writes `files` there, and add the result and the report.

    Without `out` nothing is written and `run` gets None. The report is ``report/<job>.py:page(result)``.
    """
    if out is None:
        return run(None)
    with run_folder(Path(out), files, force=force, resume=resume) as work:
        result = run(work)
        (work / "result.json").write_text(json_text(result.to_dict(), indent=2) + "\n", encoding="utf-8")
        if report:
            _write_report(job, result, work / "report.html")
    return result


def _write_report(job: str, result: Result, path: Path) -> None:
    """The result is whole by now, and nothing that goes wrong here, Ctrl-C included, may lose it."""
    emit("progress", "Drawing the report")
    try:
        # Imported here because Matplotlib takes longer to load than a small solve.
        page = import_module(f"pdesmith.report.{job}").page(result)
        path.write_text(page.html(), encoding="utf-8", errors="replace")
    except (Exception, KeyboardInterrupt) as error:
        path.unlink(missing_ok=True)
        cause = "interrupted" if isinstance(error, KeyboardInterrupt) else getattr(error, "strerror", None)
        emit("warning", f"the result is saved without {path.name}: {cause or repr(error)}")
