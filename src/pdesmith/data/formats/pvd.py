"""A ParaView collection: the list of a series' VTK files, with their times. Only ParaView has a reader."""

from pathlib import Path

from pdesmith.data.contents import Contents
from pdesmith.data.files import MAX_FILES
from pdesmith.data.formats import vtk
from pdesmith.data.formats.vtk.parent import document, named_file
from pdesmith.errors import InputError
from pdesmith.language.files import read_text

MAX_BYTES = 10_000_000


def read(path: Path) -> Contents:
    listed = document(read_text(path, MAX_BYTES).encode()).findall("Collection/DataSet")
    if not 0 < len(listed) <= MAX_FILES:
        raise InputError(f"it lists {len(listed):,} files, and should list from 1 to {MAX_FILES:,}")
    files = [named_file(path, item.get("file", "").replace("\\", "/")) for item in listed]
    times = [float(item.attrib["timestep"]) for item in listed if "timestep" in item.attrib]
    if len(set(times)) < len(times):
        raise InputError("it lists several files for one time; merge the parts in ParaView")
    return vtk.read(files, times if len(times) == len(files) else None)
