"""Classic NetCDF, and xarray objects. NetCDF 4 is read as the HDF5 that it is."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from pdesmith.data.contents import Contents
from pdesmith.data.formats.blocks import Entry, contents_of, mapped_block, spacings
from pdesmith.errors import InputError


def read(path: Path) -> Contents:
    from scipy.io import netcdf_file

    with path.open("rb") as stream:
        if stream.read(4) == b"CDF\x05":
            raise InputError("NetCDF's CDF-5 format cannot be read; convert it with nccopy -k nc4")
    with netcdf_file(path, mmap=True) as file:
        entries = {name: _entry(path.resolve(), name, item) for name, item in file.variables.items()}
        steps = spacings("", file._attributes)
    return contents_of(steps | entries)


def from_xarray(dataset: xr.Dataset) -> Contents:
    def entry(item: xr.Variable) -> Entry:
        dims = tuple(map(str, item.dims))
        is_unnamed = all(re.fullmatch(r"(phony_)?dim_\d+", dim) and dim not in dataset.coords for dim in dims)
        reader = partial(_block_of_variable, item)
        dtype = item.dtype if isinstance(item.dtype, np.dtype) else np.dtype(object)
        return Entry(item.shape, dtype, reader, lambda: reader, None if is_unnamed else dims, item.attrs)

    return contents_of({str(name): entry(item) for name, item in dataset.variables.items()})


def _entry(path: Path, name: str, item: Any) -> Entry:
    reader = partial(_block, path, name)
    if len(item.shape) > 1 and item.data.size:
        reader = partial(mapped_block, reader, item.data.strides[0])
    return Entry(item.shape, item.data.dtype, reader, lambda: reader, item.dimensions, dict(item._attributes))


def _block(path: Path, name: str, block: tuple[slice, ...]) -> NDArray[Any]:
    from scipy.io import netcdf_file

    with netcdf_file(path, mmap=True) as file:
        native = file.variables[name].data.dtype.newbyteorder("=")
        return np.array(file.variables[name].data[block], native)


def _block_of_variable(item: xr.Variable, block: tuple[slice, ...]) -> NDArray[Any]:
    return np.asarray(item[block].values)
