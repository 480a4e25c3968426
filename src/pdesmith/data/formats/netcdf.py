"""Classic NetCDF, and xarray objects. NetCDF 4 is read as the HDF5 that it is."""

import re
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from pdesmith.data.contents import Contents
from pdesmith.data.formats.blocks import Entry, contents_of, mapped_block, spacings
from pdesmith.data.formats.cf import LIMITS, PACKING, are_unpacked
from pdesmith.data.stored import Block
from pdesmith.errors import InputError


def read(path: Path) -> Contents:
    from scipy.io import netcdf_file

    with path.open("rb") as stream:
        if stream.read(4) == b"CDF\x05":
            return _read_cdf5(path.resolve())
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
        return Entry(
            item.shape, dtype, reader, lambda: reader, None if is_unnamed else dims, _attributes(item)
        )

    return contents_of({str(name): entry(item) for name, item in dataset.variables.items()})


def _attributes(item: xr.Variable) -> dict[str, Any]:
    """xarray unpacks values but not their limits, and keeps the limits through arithmetic that voids them."""
    attributes = {key: value for key, value in item.attrs.items() if key not in LIMITS}
    limits = {key: item.attrs[key] for key in LIMITS if key in item.attrs}
    if "dtype" not in item.encoding or "_Unsigned" in item.encoding:
        return attributes
    if not limits or not any(key in item.encoding for key in PACKING):
        return attributes | limits
    scale, offset = item.encoding.get("scale_factor", 1), item.encoding.get("add_offset", 0)
    stored = np.dtype(item.encoding["dtype"])
    ends = limits.get("valid_range", [limits.get("valid_min", -np.inf), limits.get("valid_max", np.inf)])
    if not any(are_unpacked(limit, stored) for limit in limits.values()):
        ends = np.sort(np.asarray(ends, float) * scale + offset)
    slack = 0 if stored.kind == "f" else abs(scale) / 2
    return attributes | {"valid_range": np.add(ends, [-slack, slack])}


def _entry(path: Path, name: str, item: Any) -> Entry:
    reader = partial(_block, path, name)
    if len(item.shape) > 1 and item.data.size:
        reader = partial(mapped_block, reader, item.data.strides[0])
    dims, attributes = item.dimensions, dict(item._attributes)
    return Entry(item.shape, item.data.dtype, reader, lambda: reader, dims, attributes, is_prefilled=True)


def _block(path: Path, name: str, block: Block) -> NDArray[Any]:
    from scipy.io import netcdf_file

    with netcdf_file(path, mmap=True) as file:
        native = file.variables[name].data.dtype.newbyteorder("=")
        return np.array(file.variables[name].data[block], native)


def _block_of_variable(item: xr.Variable, block: Block) -> NDArray[Any]:
    return np.asarray(item[block].values)


def _read_cdf5(path: Path) -> Contents:
    if find_spec("netCDF4") is None:
        raise InputError("NetCDF's CDF-5 format needs netCDF4: run pip install netCDF4")
    from netCDF4 import Dataset

    def entry(item: Any) -> Entry:
        reader = partial(_cdf5_block, path, item.name)
        dims, attributes = item.dimensions, vars(item)
        return Entry(item.shape, item.dtype, reader, lambda: reader, dims, attributes, is_prefilled=True)

    # On disk the library reads zeros past the end of a file that is cut short. In memory it raises.
    with Dataset(path, memory=np.memmap(path, mode="r").data) as file:
        file.set_auto_maskandscale(False)
        for item in file.variables.values():
            if item.size:
                item[(-1,) * item.ndim]
        entries = spacings("", vars(file)) | {name: entry(item) for name, item in file.variables.items()}
    return contents_of(entries)


def _cdf5_block(path: Path, name: str, block: Block) -> NDArray[Any]:
    from netCDF4 import Dataset

    with Dataset(path) as file:
        file.set_auto_maskandscale(False)
        return np.asarray(file.variables[name][block])
