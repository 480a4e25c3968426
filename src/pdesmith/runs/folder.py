"""The run folder: files are written out of sight and moved into place when the run has ended."""

import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from pdesmith.errors import InputError, PdesmithError
from pdesmith.runs.events import Event, listening
from pdesmith.runs.result import FORMAT, json_text

COMMON_FILES = ("result.json", "events.jsonl", "report.html")
UNFINISHED = ".unfinished"


@contextmanager
def run_folder(
    out: Path, files: Iterable[str] = (), *, force: bool = False, resume: bool = False
) -> Iterator[Path]:
    """Yield a work folder, journal events into it, and move its files to `out` if the block succeeds.

    `files` names what the job may write beside the common files. Names that start with a dot are
    scratch. A run that is killed or fails leaves its work folder, which `resume` picks up; a run
    refused for bad input leaves nothing.
    """
    names = (*COMMON_FILES, *files)
    created = [folder for folder in (out, *out.parents) if not folder.exists()]
    try:
        out.mkdir(parents=True, exist_ok=True)
        with _locked(out):
            if not force:
                _refuse_to_overwrite(out, names)
            with _work_folder(out / UNFINISHED, resume) as work:
                with _journal(work / "events.jsonl"):
                    yield work
                _publish(work, out, names, force)
    except OSError as error:
        raise PdesmithError(f"cannot write the run to {out}: {error.strerror or error}") from error
    finally:
        for folder in created:
            with suppress(OSError):
                folder.rmdir()  # succeeds only if nothing was written


@contextmanager
def _locked(out: Path) -> Iterator[None]:
    lock = FileLock(out / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"another run is writing to {out}; choose another --out") from None
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            (out / ".lock").unlink()


@contextmanager
def _work_folder(work: Path, resume: bool) -> Iterator[Path]:
    if not resume:
        shutil.rmtree(work, ignore_errors=True)
    resumed = work.exists()
    work.mkdir(exist_ok=True)
    try:
        yield work
    except (InputError, OSError):
        if not resumed:
            shutil.rmtree(work, ignore_errors=True)
        raise
    shutil.rmtree(work)


@contextmanager
def _journal(path: Path) -> Iterator[None]:
    start = time.monotonic()
    with path.open("a", encoding="utf-8", buffering=1) as file:

        def write(event: Event) -> None:
            if event.kind != "progress":
                seconds = round(time.monotonic() - start, 3)
                entry = {"format": FORMAT, "seconds": seconds, "kind": event.kind, "message": event.message}
                file.write(json_text({**event.details, **entry}) + "\n")

        with listening(write):
            yield


def _refuse_to_overwrite(out: Path, names: Iterable[str]) -> None:
    for name in names:
        if (out / name).exists():
            raise InputError(f"{out / name} exists; choose another --out, or pass --force to replace it")


def _publish(work: Path, out: Path, names: Iterable[str], force: bool) -> None:
    written = [path.name for path in work.iterdir() if not path.name.startswith(".")]
    if not force:
        _refuse_to_overwrite(out, written)
    # result.json goes first and comes back last, so a folder that has one is complete.
    for name in (*names, *written):
        if (out / name).is_dir():
            shutil.rmtree(out / name)
        else:
            (out / name).unlink(missing_ok=True)
    for name in sorted(written, key="result.json".__eq__):
        (work / name).replace(out / name)
