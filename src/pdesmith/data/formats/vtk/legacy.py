"""VTK's older .vtk files, in ASCII or binary."""

import io
import re
from typing import Any

import numpy as np

from pdesmith.data.contents import check_size
from pdesmith.data.formats.vtk.frame import TIME_NAMES, Frame, Numbers
from pdesmith.errors import InputError

_TYPES = {
    "float": "f4",
    "double": "f8",
    "char": "i1",
    "short": "i2",
    "int": "i4",
    "long": "i8",
    "vtkidtype": "i4",
}
_WIDTHS = {"VECTORS": 3, "NORMALS": 3, "TENSORS": 9, "GLOBAL_IDS": 1, "PEDIGREE_IDS": 1}
_CELLS = ("CELLS", "POLYGONS", "LINES", "VERTICES", "TRIANGLE_STRIPS")


def frame_of(content: bytes) -> Frame:
    file, frame = _Sections(content), Frame()
    box: dict[str, Any] = {"ORIGIN": np.zeros(3), "SPACING": np.ones(3)}
    whole: dict[str, Numbers] = {}
    data, count = whole, 0
    while words := file.words():
        key = words[0].upper()
        if key in ("DIMENSIONS", "ORIGIN", "SPACING", "ASPECT_RATIO"):
            box[key.replace("ASPECT_RATIO", "SPACING")] = np.array(words[1:], float)
        elif key.endswith("_COORDINATES"):
            box[key[0]] = file.numbers(int(words[1]), words[2])
        elif key == "POINTS":
            frame.points = file.numbers(3 * int(words[1]), words[2]).reshape(-1, 3)
        elif key in _CELLS:
            frame.cells = file.cells(int(words[1]), int(words[2]))
        elif key == "CELL_TYPES":
            file.numbers(int(words[1]), "int")
        elif key in ("POINT_DATA", "CELL_DATA"):
            data, count = frame.point_data if key == "POINT_DATA" else frame.cell_data, int(words[1])
        elif key == "SCALARS":
            file.skip(rb"\s*LOOKUP_TABLE.*\n")
            data[words[1]] = file.numbers(count * int([*words, "1"][3]), words[2])
        elif key in _WIDTHS:
            data[words[1]] = file.numbers(count * _WIDTHS[key], words[2])
        elif key == "FIELD":
            for _ in range(int(words[2])):
                name, width, length, kind = file.words()
                data[name] = file.numbers(int(width) * int(length), kind)
        elif key != "DATASET":
            raise InputError(f"its section {words[0][:30]!r} cannot be read; save it as XML (.vti or .vtu)")
    frame.extent = box.get("DIMENSIONS", np.zeros(0)).astype(int).tolist()
    check_size([frame.extent])
    if frame.points is None:
        even = [box["ORIGIN"][n] + box["SPACING"][n] * np.arange(size) for n, size in enumerate(frame.extent)]
        frame.axes = [box.get(letter, nodes) for letter, nodes in zip("XYZ", even, strict=True)]
    frame.time = next(
        (float(values[0]) for name, values in whole.items() if name.lower() in TIME_NAMES), None
    )
    return frame


class _Sections:
    def __init__(self, content: bytes) -> None:
        self.content, self.stream = content, io.BytesIO(content)
        _, _, encoding = (self.stream.readline() for _ in range(3))
        self.is_binary = encoding.strip().upper() == b"BINARY"

    def skip(self, pattern: bytes) -> bool:
        found = re.compile(pattern).match(self.content, self.stream.tell())
        return bool(found and self.stream.seek(found.end()))

    def words(self) -> list[str]:
        """Of the next line that says something."""
        self.skip(rb"\s*(METADATA\s*\n(?:[ \t]*\S.*\n)*\s*)?")
        return self.stream.readline().decode().split()

    def numbers(self, count: int, kind: str) -> Numbers:
        check_size([[count]])
        name = kind.lower().removeprefix("vtktype").removeprefix("signed_")
        plain = _TYPES.get(name.removeprefix("unsigned_"), name)
        dtype = np.dtype(plain.replace("i", "u") if name.startswith("unsigned_") else plain)
        if self.is_binary:
            return np.frombuffer(
                self.stream.read(count * dtype.itemsize), dtype.newbyteorder(">"), count
            ).astype(dtype)
        words: list[bytes] = []
        while len(words) < count:
            words += next(self.stream).split()
        return np.array(words).astype(dtype).reshape(count)

    def cells(self, count: int, size: int) -> tuple[Numbers, Numbers]:
        """Version 5 lists the offsets. Before it, each cell begins with its number of points."""
        if self.skip(rb"\s*(?=OFFSETS)"):
            starts = self.numbers(count, self.words()[1])[:-1]
            return self.numbers(size, self.words()[1]), starts
        listed, heads = self.numbers(size, "int"), [0]
        for _ in range(count - 1):
            heads.append(heads[-1] + int(listed[heads[-1]]) + 1)
        return np.delete(listed, heads), np.array(heads) - np.arange(len(heads))
