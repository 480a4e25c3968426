"""Run a job inside its run folder."""

from collections.abc import Callable, Iterable
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TypeVar

from pdesmith.runs import Result, json_text, run_folder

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
        if report:  # imported here because Matplotlib takes longer to load than a small solve
            page = import_module(f"pdesmith.report.{job}").page(result)
            (work / "report.html").write_text(page.html(), encoding="utf-8")
    return result
