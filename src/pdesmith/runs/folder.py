"""The run folder: files are written out of sight and moved into place when the run has ended."""

import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from pdesmith.errors import InputError, PdesmithError
from pdesmith.runs.contents import COMMON_FILES, JOURNAL, LISTING, RESULT, digest, earlier_run
from pdesmith.runs.events import Event, emit, listening
from pdesmith.runs.interruption import uninterrupted
from pdesmith.runs.result import FORMAT, json_text

UNFINISHED = ".unfinished"
PARTIAL = ".partial"
"""A job leaves this file in its work folder to have its scratch kept although its result is published."""
Moves = list[tuple[Path, Path]]
_inputs: ContextVar[set[Path] | None] = ContextVar("inputs", default=None)


def reads(*paths: Path) -> None:
    """Say that the run in progress reads these files, so that they outlive an earlier run that wrote them."""
    if (inputs := _inputs.get()) is not None:
        inputs.update(Path(os.path.realpath(path)) for path in paths)


@contextmanager
def run_folder(
    out: Path, files: Iterable[str] = (), *, force: bool = False, resume: bool = False
) -> Iterator[Path]:
    """Yield a work folder, journal events into it, and move its files to `out` if the block succeeds.

    `files` names what the job may write beside the common files. Names that start with a dot are
    scratch. A run that is interrupted or fails leaves its journal and its scratch in the work folder,
    which `resume` picks up; bad input and a failure to write leave nothing. With `force`, the files of
    an earlier run go when this one has succeeded, and no others do.
    """
    created: list[Path] = []
    inputs: set[Path] = set()
    token = _inputs.set(inputs)
    try:
        created += [folder for folder in (out, *out.parents) if not folder.exists()]
        if out.is_file():
            raise InputError(f"{out} is a file; --out names a folder")
        out.mkdir(parents=True, exist_ok=True)
        with _locked(out):
            if not force:
                _refuse_to_overwrite(out, (*COMMON_FILES, *files))
            with _work_folder(out / UNFINISHED, resume) as work:
                with _journal(work / JOURNAL):
                    yield work
                    moves = _planned(work, out, force, inputs)
                _flush(work)
                with uninterrupted():
                    _publish(moves, out)
    except OSError as error:
        raise PdesmithError(_complaint(out, error)) from error
    finally:
        _inputs.reset(token)
        for folder in created:
            with suppress(OSError):
                folder.rmdir()  # succeeds only if nothing was written


def is_in_use(out: Path) -> bool:
    try:
        with _locked(out):
            return False
    except (InputError, OSError):
        return True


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
    _clear(work)  # a run that was killed leaves half-written files
    try:
        yield work
    except BaseException as error:
        with uninterrupted(), suppress(OSError):
            if isinstance(error, InputError | OSError) and not resumed:
                shutil.rmtree(work)
            else:
                _clear(work)
                work.rmdir()  # succeeds only if nothing was kept
        raise
    if (work / PARTIAL).exists():
        _clear(work)
    else:
        shutil.rmtree(work)


def _clear(work: Path) -> None:
    """Remove all but the scratch and a journal that has entries."""
    for path in list(work.glob("[!.]*")):
        if path.name != JOURNAL or not path.stat().st_size:
            _remove(path)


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


def _written(work: Path) -> list[str]:
    paths = [path for top in work.glob("[!.]*") for path in (top, *top.rglob("*")) if path.is_file()]
    return sorted(path.relative_to(work).as_posix() for path in paths)


def _flush(work: Path) -> None:
    """A network disk may say that it is full only now, and a power cut must not leave empty files."""
    for name in _written(work):
        with (work / name).open("ab") as file:
            os.fsync(file.fileno())


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _planned(work: Path, out: Path, force: bool, inputs: set[Path]) -> Moves:
    """List the new run's files in the journal, and give the renames that put them in place."""
    new = _written(work)
    if not force:
        _refuse_to_overwrite(out, {name.partition("/")[0] for name in new})
    earlier = earlier_run(out) if force else []
    old = {name for name in earlier if (out / name).resolve() not in inputs}
    aside = [(path, _free_name(path)) for path in _in_the_way(out, new, old)]
    for path, renamed in aside:
        why = "this run reads it" if path.resolve() in inputs else "it is not as pdesmith wrote it"
        emit("warning", f"{path} is kept as {renamed.name}, since {why}")
    own = {name: out / name for name in earlier if name not in old} | {name: work / name for name in new}
    emit(LISTING, sha256={name: digest(path) for name, path in own.items() if name not in COMMON_FILES})

    # result.json goes first and comes last, so a folder that has one is complete. The journal goes last
    # and comes first, so whatever a kill leaves in between is listed.
    def order(name: str) -> int:
        return {JOURNAL: 0, RESULT: 2}.get(name, 1)

    return [
        *((out / name, work / "replaced" / name) for name in sorted(old, key=order, reverse=True)),
        *aside,
        *((work / name, out / name) for name in sorted(new, key=order)),
    ]


def _in_the_way(out: Path, new: Iterable[str], old: set[str]) -> list[Path]:
    """What must not be deleted, and lies where a new file or its folder belongs."""
    found = set()
    for name in set(new) - old:
        folders = [out / folder for folder in reversed(Path(name).parents[:-1])]
        path = next((path for path in folders if path.is_symlink() or not path.is_dir()), out / name)
        if os.path.lexists(path):
            found.add(path)
    return sorted(found)


def _free_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}.kept-{number}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def _publish(moves: Moves, out: Path) -> None:
    """All of the moves or, if one fails, none."""
    done: Moves = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
            done.append((source, target))
    except OSError:
        for source, target in reversed(done):
            target.replace(source)
        raise
    finally:
        places = {folder for move in moves for path in move for folder in path.relative_to(out).parents[:-1]}
        for folder in sorted(places, reverse=True):
            if folder.parts[0] != UNFINISHED:
                with suppress(OSError):
                    (out / folder).rmdir()  # succeeds only if it is empty
