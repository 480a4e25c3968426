"""Gridded arrays to NetCDF and VTK, without the half second that importing xarray takes."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def write_netcdf(
    path: Path,
    coordinates: Mapping[str, Array],
    variables: Mapping[str, tuple[Sequence[str], Array]],
    attributes: Mapping[str, Any] | None = None,
) -> None:
    """Each of `variables` is its dimensions and its real values."""
    import h5netcdf

    buffer = BytesIO()  # made in memory, because HDF5 crashes the process after a write that fails
    with h5netcdf.File(buffer, "w") as file:
        file.dimensions = {name: len(values) for name, values in coordinates.items()}
        for name, values in coordinates.items():
            file.create_variable(name, (name,), float, data=values)
        for name, (dimensions, values) in variables.items():
            file.create_variable(name, tuple(dimensions), float, data=values)
        file.attrs.update(attributes or {})
    path.write_bytes(buffer.getbuffer())


def write_vtk_series(path: Path, times: Array, axes: Sequence[Array], fields: Mapping[str, Array]) -> None:
    """A ParaView collection of image files, for even `axes` and real fields of shape ``(time, *axes)``."""
    folder = path.with_suffix("")
    folder.mkdir(exist_ok=True)
    padded = [*axes, *[np.zeros(1)] * (3 - len(axes))]
    extent = " ".join(f"0 {len(axis) - 1}" for axis in padded)
    origin = " ".join(str(axis[0]) for axis in padded)
    spacing = " ".join(str(axis[1] - axis[0] if len(axis) > 1 else 1) for axis in padded)
    series = Element("VTKFile", type="Collection", version="1.0")
    collection = SubElement(series, "Collection")
    for frame, time in enumerate(times):
        root = Element(
            "VTKFile", type="ImageData", version="1.0", byte_order="LittleEndian", header_type="UInt64"
        )
        image = SubElement(root, "ImageData", WholeExtent=extent, Origin=origin, Spacing=spacing)
        points = SubElement(SubElement(image, "Piece", Extent=extent), "PointData")
        for name, values in fields.items():
            raw = np.asarray(values[frame], "<f8").tobytes(order="F")
            array = SubElement(points, "DataArray", type="Float64", Name=name, format="binary")
            array.text = b64encode(len(raw).to_bytes(8, "little") + raw).decode()
        ElementTree(root).write(folder / f"{frame:05}.vti", encoding="utf-8")
        SubElement(collection, "DataSet", timestep=str(time), file=f"{folder.name}/{frame:05}.vti")
    ElementTree(series).write(path, encoding="utf-8")
