"""One reader for each file format. A new format is a module with ``read(path)`` and a row in `FORMATS`."""

import warnings
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from pdesmith.data.contents import Contents
from pdesmith.errors import InputError


@dataclass(frozen=True)
class Format:
    name: str
    module: str
    signatures: tuple[bytes, ...]
    suffixes: tuple[str, ...]


FORMATS = (
    Format("MATLAB", "matlab", (b"MATLAB",), (".mat",)),
    Format("NumPy .npy", "npy", (b"\x93NUMPY",), (".npy",)),
    Format("NumPy .npz", "npz", (b"PK\x03\x04", b"PK\x05\x06"), (".npz",)),
    Format("NetCDF", "netcdf", (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF"), (".nc", ".nc4", ".cdf")),
)


def read_file(path: Path) -> Contents:
    kind = _format_of(path)
    reader = import_module(f"{__name__}.{kind.module}")
    try:
        with warnings.catch_warnings(action="ignore"):
            contents: Contents = reader.read(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception:  # on damaged bytes the parsers raise errors of every type, and none that helps
        raise InputError(f"{path} is cut short or damaged, or is not a {kind.name} file") from None
    return contents


def _format_of(path: Path) -> Format:
    """The first bytes decide, so that a wrong suffix does no harm. MATLAB 4 has only its suffix."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is {'a folder' if path.is_dir() else 'a device or pipe'}, not a file")
        with path.open("rb") as file:
            start = file.read(64)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if not start:
        raise InputError(f"{path} is empty")
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the data; run git lfs pull")
    matches = [kind for kind in FORMATS if start.startswith(kind.signatures)]
    matches += [kind for kind in FORMATS if path.suffix.lower() in kind.suffixes]
    if not matches:
        names = ", ".join(kind.name for kind in FORMATS)
        raise InputError(f"{path} is not in a format that can be read: {names}")
    return matches[0]
