"""A library's folder: where new files go, and copies to try them in. Nothing here writes to it."""

import ast
import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path, PurePosixPath

from pdesmith.development.libraries.profile import Profile
from pdesmith.errors import InputError

MAX_FILES = 20_000
MAX_BYTES = 10**9
_NOT_SOURCE = {".git", ".hg", ".tox", ".nox", ".unfinished", "__pycache__", "node_modules", ".pdesmith-merge"}


@dataclass(frozen=True)
class Library:
    root: Path
    profile: Profile

    def __post_init__(self) -> None:
        for folder in (self.package, self.tests):
            self.require_inside(folder / "__init__.py")

    @cached_property
    def package(self) -> PurePosixPath:
        marked = [
            folder for marker, folder in self.profile.checkout.items() if (self.root / marker).is_file()
        ]
        return PurePosixPath([*marked, self.profile.package][0])

    @property
    def tests(self) -> PurePosixPath:
        return PurePosixPath(self.profile.tests)

    @property
    def import_root(self) -> PurePosixPath:
        return PurePosixPath("src" if self.package.parts[0] == "src" else "")

    @property
    def import_name(self) -> str:
        return ".".join(self.package.relative_to(self.import_root).parts)

    def require_inside(self, path: PurePosixPath) -> None:
        """A link could lead a write out of the library, or out of its copy."""
        for part in (path, *path.parents):
            if part.parts and (self.root / part).is_symlink():
                raise InputError(f"{self.root / part} is a symbolic link, and nothing is written through one")
        for folder in (self.root / path).parents:
            if folder.exists() and not folder.is_dir():
                raise InputError(f"{folder} is a file, where the library needs a folder")

    def read(self, path: str | PurePosixPath) -> str | None:
        """The exact text of a file, or None if there is none."""
        file = self.root / path
        return file.read_bytes().decode(errors="surrogateescape") if file.is_file() else None

    def names(self, folder: PurePosixPath, stem: str) -> Iterator[PurePosixPath]:
        """Paths for a module, in order of preference, that no folder or link holds."""
        for number in count(1):
            path = folder / (f"{stem}.py" if number == 1 else f"{stem}_{number}.py")
            if not (self.root / path).is_symlink() and not any(
                p.is_dir() for p in (self.root / path, self.root / folder / path.stem)
            ):
                yield path

    def place(self, folder: PurePosixPath, stem: str, text: str) -> PurePosixPath:
        """Where a module goes: a free path, or that of an earlier copy, however the user has edited it."""
        wanted = _public_names(text)
        return next(
            p
            for p in self.names(folder, stem)
            if (old := self.read(p)) is None or wanted <= _public_names(old)
        )

    def files(self) -> list[PurePosixPath]:
        """Without version control, caches and virtual environments."""
        found, size = [], 0
        for parent, folders, names in os.walk(self.root):
            folders[:] = sorted(
                f for f in folders if f not in _NOT_SOURCE and not Path(parent, f, "pyvenv.cfg").exists()
            )
            for path in (Path(parent, name) for name in sorted(names + folders)):
                if path.is_symlink() or path.is_file():
                    found.append(PurePosixPath(path.relative_to(self.root).as_posix()))
                    size += path.lstat().st_size
            if len(found) > MAX_FILES or size > MAX_BYTES:
                raise InputError(
                    f"{self.root} is past the limit for a library, of {MAX_FILES} files and 1 GB"
                )
        return found

    def copy_with(self, files: Mapping[str, str], folder: Path) -> Path:
        """A copy of the library in `folder`, with `files` written over it."""
        copy = folder / "library"
        for path in self.files():
            (copy / path).parent.mkdir(parents=True, exist_ok=True)
            if path.as_posix() not in files:
                shutil.copy(self.root / path, copy / path, follow_symlinks=False)
        for name, text in files.items():
            self.require_inside(PurePosixPath(name))
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_bytes(text.encode(errors="surrogateescape"))
        return copy


def _public_names(text: str) -> set[str]:
    try:
        body = ast.parse(text.encode(errors="surrogateescape")).body
    except (SyntaxError, ValueError):
        return set()
    names = {node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    return {name for name in names if not name.startswith("_")}
