"""One reader for each file format. A new format is a module with ``read(path)`` and a row in `FORMATS`."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from pdesmith.data.contents import Contents
from pdesmith.data.dialect import UNSTATED, Dialect
from pdesmith.data.files import in_natural_order, matching, permitted
from pdesmith.data.joining import joined
from pdesmith.errors import InputError, PdesmithError


@dataclass(frozen=True)
class Format:
    name: str
    module: str
    signatures: tuple[bytes, ...]
    suffixes: tuple[str, ...]
    frames: bool = False
    """Whether several files are the frames of one series. Then ``read`` takes a list of paths."""


TEXT = Format("text table", "text", (), (".csv", ".tsv", ".txt", ".dat", ".tab", ".asc", ".prn"))
EXCEL = Format("spreadsheet", "excel", (b"\xd0\xcf\x11\xe0",), (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"))
PARALLEL = (".pvti", ".pvtr", ".pvts", ".pvtu", ".pvtp")
"""The VTK files that list the pieces of one mesh."""
VTK_SUFFIXES = (".vtk", ".vti", ".vtr", ".vts", ".vtu", ".vtp", ".vtm", *PARALLEL)
ZARR = Format("Zarr", "zarr", (), (".zarr",))
FORMATS = (
    Format("MATLAB", "matlab", (b"MATLAB",), (".mat",)),
    Format("NumPy .npy", "npy", (b"\x93NUMPY",), (".npy",)),
    Format("NumPy .npz", "npz", (b"PK\x03\x04", b"PK\x05\x06"), (".npz",)),
    Format("NetCDF", "netcdf", (b"CDF\x01", b"CDF\x02", b"CDF\x05"), (".nc", ".nc4", ".cdf")),
    Format("HDF5 or NetCDF", "hdf5", (b"\x89HDF",), (".h5", ".hdf5", ".hdf")),
    Format("TIFF", "tiff", (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), (".tif", ".tiff"), frames=True),
    Format("VTK", "vtk", (b"# vtk", b"<VTKFile"), VTK_SUFFIXES, frames=True),
    Format("ParaView collection", "pvd", (), (".pvd",)),
    ZARR,
    EXCEL,
    TEXT,
)
_ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")


def read_files(names: Sequence[str | PathLike[str]], dialect: Dialect) -> Iterator[tuple[str, Contents]]:
    """The name and contents of each data set among files, folders and patterns."""
    paths = [path for name in names for match in matching(name) for path in _files_in(match)]
    seen: set[Path] = set()
    for path in paths:
        if path.resolve() in seen:
            raise InputError(f"{path} is given twice")
        seen.add(path.resolve())
    sets = []
    for kind, alike in groupby(paths, _format_of):
        if not kind.frames:
            sets += [(str(path), _read(kind, [path], dialect)) for path in alike]
            continue
        for _, in_folder in groupby(alike, lambda path: path.parent):
            frames = in_natural_order(in_folder)
            stacks = kind.module == "tiff" and frames[1:] and _reader(kind).is_stack(frames[0])
            for series in [[path] for path in frames] if stacks else [frames]:
                sets.append((_series_name(series), _read(kind, series)))
    yield from joined(sets)


def read_file(name: str | PathLike[str], dialect: Dialect = UNSTATED) -> Contents:
    path = permitted(name)
    return _read(_format_of(path), [path], dialect)


def read_given(path: Path) -> Contents:
    """For a problem's data. Unlike some other formats, these never lead to another file."""
    kind = _format_of(path)
    if kind.module not in ("netcdf", "hdf5") and not (kind is TEXT and path.suffix.lower() in TEXT.suffixes):
        raise InputError(f"{path} is not a readable NetCDF file, nor a text table such as a .csv")
    return _read(kind, [path])


def _reader(kind: Format) -> Any:
    return import_module(f"{__name__}.{kind.module}")


def _read(kind: Format, paths: Sequence[Path], dialect: Dialect = UNSTATED) -> Contents:
    options = [dialect] if kind in (TEXT, EXCEL) else []
    name = _series_name(paths)
    try:
        with warnings.catch_warnings(action="ignore"):
            contents: Contents = _reader(kind).read(paths if kind.frames else paths[0], *options)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except (PdesmithError, ImportError):
        raise
    except MemoryError:
        raise InputError(f"{name} declares more values than fit in this machine's memory") from None
    except PermissionError as error:
        raise InputError(f"cannot read {error.filename or name}: {error.strerror}") from None
    except NotImplementedError as error:
        raise InputError(f"{name} uses a feature that the {kind.name} reader lacks: {error!s:.100}") from None
    except Exception:  # on damaged bytes the parsers raise errors of every type, and none that helps
        raise InputError(f"{name} is cut short or damaged, or is not a {kind.name} file") from None
    return contents


def _series_name(paths: Sequence[Path]) -> str:
    return f"{paths[0]} to {paths[-1].name}" if paths[1:] else str(paths[0])


def _files_in(path: Path) -> list[Path]:
    """A folder stands for its collection, its parallel files or its frames."""
    if not os.path.isdir(path) or _is_zarr(path):  # noqa: PTH112 (Path.is_dir raises on a long name)
        return [path]
    try:
        files = in_natural_order(file for file in path.iterdir() if not file.name.startswith("."))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    collections = [file for file in files if file.suffix.lower() == ".pvd"]
    collections = collections or [file for file in files if file.suffix.lower() in PARALLEL]
    suffixes = [suffix for kind in FORMATS if kind.frames for suffix in kind.suffixes if suffix != ".vtm"]
    frames = collections or [file for file in files if file.suffix.lower() in suffixes]
    if not frames:
        raise InputError(
            f"{path} is a folder with no VTK or TIFF files; name the files in it, as in {path / '*.csv'}"
        )
    return [permitted(file) for file in frames]


def _is_zarr(path: Path) -> bool:
    return any(os.path.lexists(path / mark) for mark in _ZARR_MARKS)


def _format_of(path: Path) -> Format:
    """The first bytes decide, so that a wrong suffix does no harm. Text and MATLAB 4 have only a suffix."""
    if _is_zarr(path):
        return ZARR
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is {'a folder' if path.is_dir() else 'a device or pipe'}, not a file")
        with path.open("rb") as file:
            start = file.read(512)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if not start:
        raise InputError(f"{path} is empty")
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the data; run git lfs pull")
    if start.startswith(b"\x0e\x03\x13\x01"):
        raise InputError(f"{path} is HDF4, which cannot be read; convert it with h4toh5")
    if path.suffix.lower() in (".toml", ".md") and re.search(rb"(?m)^equations *=", start):
        raise InputError(f"{path} holds a problem, not data; it is for solve or develop")
    if start.startswith(b"PK") and _is_workbook(path):
        return EXCEL
    by_suffix = [kind for kind in FORMATS if path.suffix.lower() in kind.suffixes]
    is_text = start.startswith((b"\xff\xfe", b"\xfe\xff")) or not re.search(rb"^%PDF|[\0-\x08]", start)
    if path.suffix.lower() == ".pvd" or (is_text and by_suffix == [TEXT]):
        return by_suffix[0]
    matches = [kind for kind in FORMATS if start.startswith(kind.signatures)]
    matches += [TEXT, *by_suffix] if is_text and by_suffix in ([], [EXCEL]) else by_suffix
    if not matches:
        names = ", ".join(kind.name for kind in FORMATS)
        raise InputError(f"{path} is not in a format that can be read: {names}")
    return matches[0]


def _is_workbook(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return any(name.startswith(("xl/", "content.xml")) for name in archive.namelist())
    except (BadZipFile, OSError, ValueError, NotImplementedError):
        return path.suffix.lower() in EXCEL.suffixes
