"""A zip archive of NumPy arrays."""

from pathlib import Path
from zipfile import ZipFile

from pdesmith.data.contents import Contents, check_size
from pdesmith.data.formats import npy
from pdesmith.errors import InputError


def read(path: Path) -> Contents:
    with ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        if not names:
            raise InputError("it holds no NumPy arrays, and is no spreadsheet; unpack it first")
        check_size(npy.stored_shape(archive.open(name)) for name in names)
        return {name.removesuffix(".npy"): npy.load(archive.open(name)) for name in names}
