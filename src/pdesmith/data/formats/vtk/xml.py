"""VTK's XML files: .vti, .vtr, .vts, .vtu and .vtp."""

import lzma
import re
import zlib
from base64 import b64decode
from collections.abc import Callable
from typing import Any
from xml.etree.ElementTree import Element, fromstring

import numpy as np

from pdesmith.data.contents import check_size
from pdesmith.data.formats.vtk.frame import TIME_NAMES, Frame, Numbers
from pdesmith.errors import InputError

_UNPACKERS: dict[str, Callable[[], Any]] = {
    "vtkZLibDataCompressor": zlib.decompressobj,
    "vtkLZMADataCompressor": lzma.LZMADecompressor,
}


def document(text: bytes) -> Element:
    if b"<!DOCTYPE" in text or b"<!\0D\0" in text:
        raise InputError("it declares XML entities, which no VTK file does")
    return fromstring(text)


def frame_of(content: bytes) -> Frame:
    appended = re.search(rb"<AppendedData([^>]*)>\s*_", content)
    root = document(content[: appended.start()] + b"</VTKFile>" if appended else content)
    arrays = _Arrays(
        root, content[appended.end() :] if appended else b"", bool(appended and b"raw" in appended[1])
    )
    mesh = root.find(root.get("type", "none"))
    pieces = [] if mesh is None else mesh.findall("Piece")
    if mesh is None or len(pieces) != 1 or pieces[0].get("Source"):
        raise InputError("it is in several pieces; merge them in ParaView and save one file for each time")
    piece, frame = pieces[0], Frame()
    extent = np.array(piece.get("Extent", "0 0 0 0 0 0").split(), int).reshape(3, 2)
    frame.extent = (extent[:, 1] - extent[:, 0] + 1).tolist()
    check_size([frame.extent, [int(piece.get("NumberOfPoints", 0))]])
    if mesh.tag == "ImageData":
        if not np.allclose(
            np.array(mesh.get("Direction", "1 0 0 0 1 0 0 0 1").split(), float), np.eye(3).ravel()
        ):
            raise InputError("the image is rotated; save it as a structured grid (.vts)")
        origin, spacing = (np.array(mesh.get(key, "").split(), float) for key in ("Origin", "Spacing"))
        frame.axes = [
            o + s * np.arange(low, high + 1)
            for o, s, (low, high) in zip(origin, spacing, extent, strict=True)
        ]
    elif mesh.tag == "RectilinearGrid":
        frame.axes = [arrays.values(item) for item in piece.findall("Coordinates/DataArray")]
    else:
        frame.points = arrays.values(piece.findall("Points/DataArray")[0]).reshape(-1, 3)
    frame.point_data, frame.cell_data = arrays.named(piece, "PointData"), arrays.named(piece, "CellData")
    if frame.cell_data and (cells := arrays.named(piece, "Cells") or arrays.named(piece, "Polys")):
        frame.cells = cells["connectivity"].astype(int), np.append(0, cells["offsets"][:-1]).astype(int)
    for name, values in arrays.named(mesh, "FieldData").items():
        frame.time = float(values[0]) if name.lower() in TIME_NAMES else frame.time
    return frame


class _Arrays:
    """A binary array is its size and then its bytes, or the sizes of its compressed blocks and then those."""

    def __init__(self, root: Element, appended: bytes, is_raw: bool) -> None:
        self.appended, self.is_raw, self.unpacked = appended, is_raw, 0
        self.is_big_endian = root.get("byte_order") == "BigEndian"
        self.word = self._type(root.get("header_type", "UInt32"))
        self.compressor = root.get("compressor")
        if self.compressor and self.compressor not in _UNPACKERS:
            raise InputError(f"it is packed with {self.compressor:.40}; save it with zlib, or unpacked")
        self.offsets = sorted(int(item.get("offset", 0)) for item in root.iter() if item.get("offset"))

    def named(self, parent: Element, tag: str) -> dict[str, Numbers]:
        items = [
            item for item in parent.findall(f"{tag}/DataArray") if item.get("type") not in ("String", "Bit")
        ]
        return {item.get("Name", "values"): self.values(item) for item in items}

    def values(self, item: Element) -> Numbers:
        dtype = self._type(item.get("type", ""))
        if item.get("format") == "ascii":
            return np.array(_text_of(item).split(), dtype.newbyteorder("="))
        if item.get("format") == "appended":
            start = int(item.get("offset", 0))
            content = self.appended[start : next((end for end in self.offsets if end > start), None)]
            content = content if self.is_raw else _decoded(content.partition(b"<")[0])
        else:
            content = _decoded(_text_of(item).encode())
        return np.frombuffer(self._unpacked(content, dtype.itemsize), dtype).astype(dtype.newbyteorder("="))

    def _type(self, name: str) -> np.dtype[Any]:
        return np.dtype(name.lower()).newbyteorder(">" if self.is_big_endian else "<")

    def _unpacked(self, content: bytes, itemsize: int) -> bytes:
        first, size = int(np.frombuffer(content, self.word, 1)[0]), self.word.itemsize
        if not self.compressor:
            return content[size : size + first]
        _, block, last, *packed = np.frombuffer(content, self.word, 3 + first).tolist()
        self.unpacked += (block * max(first - 1, 0) + (last or block)) // itemsize
        check_size([[self.unpacked]])
        starts = np.cumsum([(3 + first) * size, *packed]).tolist()
        limits = [*[block] * (first - 1), last or block]
        unpacker = _UNPACKERS[self.compressor]
        return b"".join(
            unpacker().decompress(content[starts[n] : starts[n + 1]], limits[n] or 1) for n in range(first)
        )


def _text_of(item: Element) -> str:
    """ParaView puts elements of its own among the values."""
    return " ".join([item.text or "", *(child.tail or "" for child in item)])


def _decoded(text: bytes) -> bytes:
    """The sizes and the values may be encoded separately, each with its own padding."""
    return b"".join(map(b64decode, re.findall(rb"[^=]+=*", b"".join(text.split()))))
