"""The files that a name stands for, and the folder to which reading may be confined."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from os import PathLike
from pathlib import Path

from pdesmith.errors import InputError
from pdesmith.runs import reads

MAX_FILES = 10_000
_root: ContextVar[Path | None] = ContextVar("root", default=None)


@contextmanager
def confined_to(folder: Path) -> Iterator[None]:
    """Within the block, data is read only under `folder`, and relative names start there."""
    token = _root.set(folder.resolve())
    try:
        yield
    finally:
        _root.reset(token)


def permitted(name: str | PathLike[str]) -> Path:
    """Every path passes here before it is opened, whether a user or another file named it."""
    root = _root.get()
    if root is None:
        reads(Path(name))  # the server, which sets a root, never replaces a run
        return Path(name)
    try:
        is_inside = (root / name).resolve().is_relative_to(root)
    except (OSError, RuntimeError, ValueError):
        raise InputError(f"{str(name)!r:.80} is not a usable path") from None
    if not is_inside:
        raise InputError(f"{name} is outside the server's root; give a path inside {root}")
    return root / name


def permitted_tree(folder: Path) -> None:
    """For a folder whose files a library opens by itself."""
    if _root.get() is not None:
        for place, folders, files in os.walk(folder):
            for path in (Path(place, name) for name in folders + files):
                if path.is_symlink() and permitted(path).is_dir():
                    raise InputError(f"{path} is a link to a folder, which is not followed")


def matching(name: str | PathLike[str]) -> list[Path]:
    """A path itself, or the files that a pattern such as ``run/u_*.vtk`` matches."""
    path = permitted(name)
    if os.path.lexists(path) or not re.search(r"[*?[]", str(name)):
        return [path]
    paths = [_root.get() or Path()]
    for part in Path(name).parts:  # a level at a time, so that no folder outside the root is ever listed
        paths = in_natural_order(path for folder in paths for path in _matches(folder, part))
    if not paths:
        raise InputError(f"no file matches {name}")
    return [permitted(path) for path in paths]


def _matches(folder: Path, part: str) -> Iterable[Path]:
    if os.path.lexists(folder / part):
        return [folder / part]
    return (folder / name for name in glob.iglob(part, root_dir=permitted(folder)))  # noqa: PTH207


def in_natural_order(paths: Iterable[Path]) -> list[Path]:
    """With frame_2 before frame_10, and t0.25 before t0.5."""
    listed = list(islice(paths, MAX_FILES + 1))
    if len(listed) > MAX_FILES:
        raise InputError(f"{listed[0].parent} holds more than the limit of {MAX_FILES:,} files")

    def key(path: Path) -> list[str | float]:
        parts = re.split(r"(\d+(?:\.\d+(?:e[-+]\d+)?)?)", str(path))
        return [float(part) if place % 2 else part for place, part in enumerate(parts)]

    return sorted(listed, key=key)
