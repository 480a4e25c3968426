"""The run folder: files are written out of sight and moved into place when the run has ended."""

import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from pdesmith.errors import InputError, PdesmithError
from pdesmith.runs.events import Event, listening
from pdesmith.runs.interruption import uninterrupted
from pdesmith.runs.result import FORMAT, json_text

COMMON_FILES = ("result.json", "events.jsonl", "report.html")
UNFINISHED = ".unfinished"


@contextmanager
def run_folder(
    out: Path, files: Iterable[str] = (), *, force: bool = False, resume: bool = False
) -> Iterator[Path]:
    """Yield a work folder, journal events into it, and move its files to `out` if the block succeeds.

    `files` names what the job may write beside the common files. Names that start with a dot are
    scratch. A run that is interrupted or fails leaves its journal and its scratch in the work folder,
    which `resume` picks up; bad input and a failure to write leave nothing.
    """
    names = (*COMMON_FILES, *files)
    created: list[Path] = []
    try:
        created += [folder for folder in (out, *out.parents) if not folder.exists()]
        if out.is_file():
            raise InputError(f"{out} is a file; --out names a folder")
        out.mkdir(parents=True, exist_ok=True)
        with _locked(out):
            if not force:
                _refuse_to_overwrite(out, names)
            with _work_folder(out / UNFINISHED, resume) as work:
                with _journal(work / "events.jsonl"):
                    yield work
                _flush(work)
                with uninterrupted():
                    _publish(work, out, names, force)
    except OSError as error:
        raise PdesmithError(_complaint(out, error)) from error
    finally:
        for folder in created:
            with suppress(OSError):
                folder.rmdir()  # succeeds only if nothing was written


def _complaint(out: Path, error: OSError) -> str:
    cause, place = error.strerror or error, error.filename
    if isinstance(place, str):
        here, there = out.absolute(), Path(place).absolute()
        if not (there.is_relative_to(here) or here.is_relative_to(there)):
            return f"{place}: {cause}"
    return f"cannot write the run to {out}: {cause}"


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
        with suppress(OSError):
            (out / ".lock").unlink()  # while it is held, or this could remove the next run's lock
        lock.release()


@contextmanager
def _work_folder(work: Path, resume: bool) -> Iterator[Path]:
    if not resume:
        shutil.rmtree(work, ignore_errors=True)
    resumed = work.exists()
    work.mkdir(exist_ok=True)
    try:
        yield work
    except BaseException as error:
        is_useless = isinstance(error, InputError | OSError) and not resumed
        with uninterrupted(), suppress(OSError):
            for path in work.iterdir():
                is_kept = path.name.startswith(".") or (path.name == "events.jsonl" and path.stat().st_size)
                if is_useless or not is_kept:
                    _remove(path)
            work.rmdir()  # succeeds only if nothing was kept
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


def _flush(work: Path) -> None:
    """A network disk may say that it is full only now, and a power cut must not leave empty files."""
    for path in work.glob("[!.]*"):
        if path.is_file():
            with path.open("ab") as file:
                os.fsync(file.fileno())


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _publish(work: Path, out: Path, names: Iterable[str], force: bool) -> None:
    written = [path.name for path in work.iterdir() if not path.name.startswith(".")]
    if not force:
        _refuse_to_overwrite(out, written)
    # result.json goes first and comes back last, so a folder that has one is complete.
    for name in (*names, *written):
        _remove(out / name)
    for name in sorted(written, key="result.json".__eq__):
        (work / name).replace(out / name)
