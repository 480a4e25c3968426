"""VTK's readers, run as a script: requests come in, and a frame or a complaint goes out for each."""

import os
import pickle
import re
import sys
from importlib import import_module
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[Any]


class ReadRequest(TypedDict):
    path: str
    reader: str
    """The name of VTK's class."""
    extent: list[int] | None
    """Of a lone piece, which may be less than the whole that its file names."""


class Frame(TypedDict):
    is_box: bool
    is_on_cells: bool
    places: list[Numbers]
    """For a box the nodes of x, y and z, and otherwise the x, y and z of each point or cell."""
    arrays: dict[str, Numbers]
    """One row for each point or cell, with x running fastest."""
    unused: list[str]
    numbers: dict[str, float]
    """The first of each array that belongs to the file as a whole."""
    caveats: list[str]


_HARMLESS = re.compile(
    r"No (spacing|origin) read|Not all meta data|with older reader|is higher than this reader"
)
_WIDTHS = {b"8": b"char", b"16": b"short", b"32": b"int"}
_DUPLICATE, _HIDDEN_POINT, _HIDDEN_CELL = 1, 2, 32


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing VTK prints is taken for an answer

    def send(answer: Frame | str) -> None:
        pickle.dump(answer, answers)
        answers.flush()

    try:
        _vtk("IOXML"), _vtk("IOLegacy")
    except ImportError as error:
        send(str(error))
        return
    send("")
    for request in pickle.load(sys.stdin.buffer):
        try:
            send(_read(request))
        except Exception as error:
            send(" ".join(str(error).split()))


def _vtk(module: str) -> Any:
    return import_module(f"vtkmodules.{module if '.' in module else 'vtk' + module}")


def _numpy(array: Any) -> Numbers:
    return np.asarray(_vtk("util.numpy_support").vtk_to_numpy(array))


def _read(request: ReadRequest) -> Frame:
    window = _vtk("CommonCore").vtkStringOutputWindow()
    window.SetInstance(window)
    caveats: list[str] = []
    if request["reader"].startswith("vtkXML"):
        reader = _xml_reader(request["reader"], Path(request["path"]))
    else:
        reader = _legacy_reader(request["reader"], Path(request["path"]), caveats)
    if request["extent"]:
        reader.UpdateExtent(request["extent"])
    else:
        reader.Update()
    # The readers go on after an error, and report some errors as warnings. Only their text tells which.
    said = window.GetOutput()
    said = said.decode(errors="replace") if isinstance(said, bytes) else said
    for message in re.split(r"(?m)^(?:ERROR|(?:Generic )?Warning): In .*\n", said):
        if message.strip() and not _HARMLESS.search(message):
            raise ValueError(re.sub(r"^\w+ \(\w+\): ", "", message))
    if "No spacing read" in said:
        caveats.append("the file gives no SPACING, so its points are taken to lie 1 apart")
    has_pieces = reader.IsA("vtkXMLPDataReader")
    return _frame(reader.GetOutput(), has_pieces, caveats)


def _xml_reader(name: str, path: Path) -> Any:
    reader = getattr(_vtk("IOXML"), name)()
    reader.SetFileName(str(path))
    content = path.read_bytes()
    is_text = b"<AppendedData" not in content and not reader.IsA("vtkXMLPDataReader")
    lower = content.lower() if is_text else b""
    if b"ascii" in lower and any(word in lower for word in (b"nan<", b"inf<", b"infinity")):
        # VTK reads nan and inf only if white space follows them.
        content = re.sub(rb"(?i)\b(nan(?=<)|inf(?=<|inity[\s<]))(?:inity)?", rb"\1 ", content)
        reader.ReadFromInputStringOn()
        reader.SetInputString(content)
    return reader


def _legacy_reader(name: str, path: Path, caveats: list[str]) -> Any:
    # Liberties that other programs take: any letter case, meshio's types, and no LOOKUP_TABLE.
    content = re.sub(rb"(?i)\A# vtk DataFile Version", b"# vtk DataFile Version", path.read_bytes(), count=1)
    content = re.sub(
        rb" vtktype(u?)int(8|16|32)(?=\s)",
        lambda found: (b" unsigned_" if found[1] else b" ") + _WIDTHS[found[2]],
        content,
    )
    content = re.sub(
        rb"(?i)(\nSCALARS [ -~]+\r?\n)(?!\s*LOOKUP_TABLE)", rb"\1LOOKUP_TABLE default\n", content
    )
    if re.match(rb"(?i).*\n.*\n\s*ASCII", content):
        if not content[-1:].isspace():
            caveats.append(f"{path.name} does not end with a line break, so its last number may be cut short")
        if b"COLOR_SCALARS" in content:
            caveats.append("colour scalars, written from 0 to 1, are read as whole numbers from 0 to 255")
        content += b"\n"  # without it, VTK passes an array that is cut short and leaves the rest unset
    reader = getattr(_vtk("IOLegacy"), name)()
    for kind in ("Scalars", "Vectors", "Normals", "Tensors", "ColorScalars", "TCoords", "Fields"):
        getattr(reader, f"ReadAll{kind}On")()
    reader.ReadFromInputStringOn()
    reader.SetBinaryInputString(content, len(content))
    return reader


def _frame(mesh: Any, has_pieces: bool, caveats: list[str]) -> Frame:
    on_points, on_cells = _arrays(mesh.GetPointData()), _arrays(mesh.GetCellData())
    is_on_cells, axes = not on_points and bool(on_cells), _axes(mesh)
    arrays = on_points or on_cells
    if is_on_cells:
        caveats.append("the values belong to cells, and are placed at the cells' centres")
    if axes:
        places = [(axis[1:] + axis[:-1]) / 2 if is_on_cells and len(axis) > 1 else axis for axis in axes]
    else:
        places = _places(mesh, is_on_cells)
    count = int(np.prod([len(place) for place in places[: 3 if axes else 1]]))
    if any(len(rows) != count for rows in arrays.values()):
        raise ValueError("an array does not have one value for each point or cell")
    if ghosts := (mesh.GetCellData() if is_on_cells else mesh.GetPointData()).GetArray("vtkGhostType"):
        # Another piece owns a duplicate, and this copy may be stale.
        marks = (_HIDDEN_CELL if is_on_cells else _HIDDEN_POINT) | (
            _DUPLICATE if has_pieces and not axes else 0
        )
        is_kept = (_numpy(ghosts) & marks) == 0
        if not is_kept.all():
            caveats.append("values that the file marks as hidden or as ghosts are left out")
            arrays = {
                n: np.where(is_kept[:, None], a, np.nan) if axes else a[is_kept] for n, a in arrays.items()
            }
            places = places if axes else [place[is_kept] for place in places]
    return Frame(
        is_box=bool(axes),
        is_on_cells=is_on_cells,
        places=places,
        arrays=arrays,
        unused=[name for name in on_cells if name not in arrays],
        numbers={name: float(rows[0, 0]) for name, rows in _arrays(mesh.GetFieldData()).items()},
        caveats=caveats,
    )


def _arrays(data: Any) -> dict[str, Numbers]:
    """Those of numbers, less masks and VTK's own."""
    arrays = {}
    for array in map(data.GetArray, range(data.GetNumberOfArrays())):
        if array is not None and array.GetNumberOfTuples() and not array.IsA("vtkBitArray"):
            name = array.GetName() or "values"
            name = name.decode("latin-1") if isinstance(name, bytes) else name
            if not name.startswith("vtk"):
                arrays[name] = _numpy(array).reshape(array.GetNumberOfTuples(), -1)
    return arrays


def _axes(mesh: Any) -> list[Numbers]:
    """The nodes of x, y and z, if the mesh is a box along them."""
    if mesh.IsA("vtkRectilinearGrid"):
        return [_numpy(getattr(mesh, f"Get{letter}Coordinates")()) for letter in "XYZ"]
    if not mesh.IsA("vtkImageData") or not np.allclose(
        mesh.GetDirectionMatrix().GetData(), np.eye(3).ravel()
    ):
        return []
    rules = zip(mesh.GetOrigin(), mesh.GetSpacing(), np.reshape(mesh.GetExtent(), (3, 2)), strict=True)
    return [origin + step * np.arange(low, high + 1) for origin, step, (low, high) in rules]


def _places(mesh: Any, is_on_cells: bool) -> list[Numbers]:
    """The centre of a cell is the mean of its points."""
    if is_on_cells or mesh.IsA("vtkImageData"):
        converter = _vtk("FiltersCore").vtkAppendFilter()  # it makes any mesh an unstructured one
        converter.SetOutputPointsPrecision(converter.DOUBLE_PRECISION)
        converter.AddInputData(mesh)
        converter.Update()
        mesh = converter.GetOutput()
    points = _numpy(mesh.GetPoints().GetData())
    if not is_on_cells:
        return list(points.T)
    counts = np.diff(_numpy(mesh.GetCells().GetOffsetsArray()))
    cells, corners = np.repeat(np.arange(len(counts)), counts), _numpy(mesh.GetCells().GetConnectivityArray())
    return [np.bincount(cells, column[corners], len(counts)) / counts for column in points.T]


if __name__ == "__main__":
    main()
