"""Check what VTK files declare, then have VTK read them in a process of its own.

Its readers crash on some files that are cut short, and they report to one global window.
"""

import math
import os
import pickle
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from xml.etree.ElementTree import Element, ParseError, fromstring

import numpy as np

from pdesmith.data.contents import MAX_VALUES, check_size
from pdesmith.data.files import MAX_FILES, permitted
from pdesmith.data.formats.vtk import child
from pdesmith.data.formats.vtk.child import Frame, ReadRequest
from pdesmith.errors import InputError, PdesmithError

MAX_BYTES = 8 * MAX_VALUES
_KINDS = re.compile(r"P?(ImageData|RectilinearGrid|StructuredGrid|UnstructuredGrid|PolyData)")
_LEGACY = {
    b"STRUCTURED_POINTS": "vtkStructuredPointsReader",
    b"RECTILINEAR_GRID": "vtkRectilinearGridReader",
    b"STRUCTURED_GRID": "vtkStructuredGridReader",
    b"UNSTRUCTURED_GRID": "vtkUnstructuredGridReader",
    b"POLYDATA": "vtkPolyDataReader",
}
_DAMAGED = "is cut short or damaged, or is not a VTK file"


@contextmanager
def frames(paths: Sequence[Path]) -> Iterator[Iterator[Frame]]:
    _check_bytes(paths)
    with TemporaryFile() as requests:
        pickle.dump([_request(path, len(paths)) for path in paths], requests)
        requests.seek(0)
        command = [sys.executable, "-P", child.__file__]
        with subprocess.Popen(
            command, stdin=requests, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as run:
            assert run.stdout
            try:
                if failure := _answer(run.stdout):
                    raise PdesmithError(f"VTK did not start ({failure}): run pip install vtk")
                yield (_frame(path, run.stdout) for path in paths)
            finally:
                run.kill()


def document(text: bytes) -> Element:
    if b"<!DOCTYPE" in text or b"<!\0D\0" in text:
        raise InputError("it declares XML entities, which no VTK file does")
    return fromstring(text)


def named_file(path: Path, name: str) -> Path:
    file = permitted(path.parent / name)
    if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises on a long name)
        raise InputError(f"it lists {file}, which is not a file")
    return file


def _answer(stream: IO[bytes]) -> Frame | str:
    try:
        answer: Frame | str = pickle.load(stream)
    except (EOFError, pickle.UnpicklingError):
        return "its reader crashed"
    return answer


def _frame(path: Path, stream: IO[bytes]) -> Frame:
    if isinstance(answer := _answer(stream), str):
        raise InputError(f"{path.name} {_DAMAGED} (VTK: {answer:.150})")
    return answer


def _check_bytes(paths: Sequence[Path], count: int = 1) -> None:
    if len(paths) > MAX_FILES:
        raise InputError(f"it has more than the limit of {MAX_FILES:,} pieces")
    if (size := count * sum(path.stat().st_size for path in paths)) > MAX_BYTES:
        raise InputError(f"it has {size // 10**6:,} MB, more than the limit of {MAX_BYTES // 10**6:,} MB")


def _request(path: Path, count: int) -> ReadRequest:
    """For one of `count` files."""
    with path.open("rb") as file:
        start = file.read(1 << 16)
    if start.startswith(b"# vtk"):
        start = start.split(b"\n", 2)[-1]  # past its title
        # A legacy file is never compressed, so its bytes bound all but the size of a box.
        if not (kind := re.search(rb"(?im)^\s*DATASET\s+(\w+)", start)):
            raise InputError(f"{path.name} holds no mesh, or {_DAMAGED}")
        if not (reader := _LEGACY.get(kind[1].upper())):
            raise InputError(f"{path.name} is a VTK {kind[1].decode():.40}; save one mesh with its data")
        for sizes in re.findall(rb"(?im)^\s*(?:DIMENSIONS|POINTS|POINT_DATA)((?:\s+\d+\b){1,3})", start):
            check_size([sizes.split()])
        return ReadRequest(path=str(path), reader=reader, extent=None)
    mesh = _mesh(path)
    parts = mesh.findall("Piece")
    own = [named_file(path, part.attrib["Source"]) for part in mesh.iter() if "Source" in part.attrib]
    _check_bytes(own, count)
    stored = [part for piece in own for part in _mesh(piece).findall("Piece")] if own else parts
    check_size([(count, sum(map(_values_in, stored)))])
    if parts[1:] and "WholeExtent" in mesh.attrib:
        _check_covered(path, mesh)
    is_one_box = len(parts) == 1 and "Extent" in parts[0].attrib
    extent = _extent(parts[0], "Extent").ravel().tolist() if is_one_box else None
    return ReadRequest(path=str(path), reader=f"vtkXML{mesh.tag}Reader", extent=extent)


def _mesh(path: Path) -> Element:
    content = path.read_bytes()
    head, appended, _ = content.partition(b"<AppendedData")
    try:
        root = document(head + b"</VTKFile>" if appended else head)
    except ParseError:
        raise InputError(f"{path.name} {_DAMAGED}") from None
    kind = root.get("type", "")
    if kind and not _KINDS.fullmatch(kind):
        raise InputError(
            f"{path.name} is a VTK {kind:.40}; save one mesh with its data, or name a block's file"
        )
    if len(meshes := root.findall(kind or "none")) != 1:
        raise InputError(f"{path.name} {_DAMAGED}")
    if len(meshes[0].get("TimeValues", "").split()) > 1:
        raise InputError(f"{path.name} holds several times; save one file for each")
    return meshes[0]


def _extent(element: Element, key: str) -> child.Numbers:
    return np.array(element.attrib[key].split(), int).reshape(3, 2)


def _values_in(piece: Element) -> int:
    """How many the piece declares for its points, or else for its cells."""
    if "Extent" in piece.attrib:
        steps = np.diff(_extent(piece, "Extent")).ravel().tolist()
        points, cells = math.prod(n + 1 for n in steps), math.prod(max(n, 1) for n in steps)
    else:
        points = int(piece.get("NumberOfPoints", 0))
        cells = sum(int(piece.get(f"NumberOf{k}", 0)) for k in ("Cells", "Verts", "Lines", "Strips", "Polys"))
    sizes = {
        place: {
            a: count * int(a.get("NumberOfComponents") or 1) for a in piece.iterfind(f"{place}/DataArray")
        }
        for place, count in {"Points": points, "PointData": points, "CellData": cells}.items()
    }
    for declared in sizes.values():
        check_size([[max(points, cells, sum(declared.values()))]])
        for array, size in declared.items():
            _check_text(array, size)
    return sum((sizes["PointData"] or sizes["CellData"]).values())


def _check_text(array: Element, size: int) -> None:
    """VTK drops the values that are too many, and splits Fortran's 1.0-100 in two, without a word."""
    if array.get("format") == "ascii" and array.get("type") != "String":
        name, text = f"{array.get('Name', 'an array'):.40}", array.text or ""
        if found := re.search(r"[\d.][-+,dD]\d*", text):
            raise InputError(f"{name} holds {found[0]!r:.20}, which is no part of a number")
        if (count := len(text.split())) > size:
            raise InputError(f"{name} holds {count:,} values, but its mesh has room for {size:,}")


def _check_covered(path: Path, mesh: Element) -> None:
    """VTK leaves whatever was in memory where no piece lies."""
    whole = _extent(mesh, "WholeExtent")
    check_size([shape := np.diff(whole).ravel() + 1])
    is_covered = np.zeros(shape, bool)
    for piece in mesh.findall("Piece"):
        ends = _extent(piece, "Extent") - whole[:, :1]
        is_covered[tuple(slice(max(low, 0), max(high + 1, 0)) for low, high in ends)] = True
    if not is_covered.all():
        raise InputError(f"the pieces of {path.name} leave a part of its grid out")
