"""NetCDF, classic or version 4, and xarray objects."""

import re
from pathlib import Path

import numpy as np
import xarray as xr

from pdesmith.data.contents import Contents, check_size, variable
from pdesmith.errors import InputError

UNWRITTEN = 9.969209968386869e36
"""What NetCDF leaves in floating-point values that were never written."""


def read(path: Path) -> Contents:
    with path.open("rb") as file:
        signature = file.read(4)
    if signature == b"CDF\x05":
        raise InputError("NetCDF's CDF-5 format cannot be read; convert it with nccopy -k nc4")
    # Times stay in the file's own units, and no index is built: that would load before the size is known.
    with xr.open_dataset(
        path,
        engine="scipy" if signature.startswith(b"CDF") else "h5netcdf",
        decode_times=False,
        decode_timedelta=False,
        create_default_indexes=False,
    ) as dataset:
        return from_xarray(dataset)


def from_xarray(dataset: xr.Dataset) -> Contents:
    check_size(item.shape for item in dataset.variables.values())
    contents: Contents = {}
    for name, item in dataset.variables.items():
        values, dims = item.values, tuple(map(str, item.dims))
        if values.dtype.kind == "f" and (values == UNWRITTEN).any():
            values = np.where(values == UNWRITTEN, np.nan, values)
        is_unnamed = all(re.fullmatch(r"(phony_)?dim_\d+", dim) and dim not in dataset.coords for dim in dims)
        contents[str(name)] = variable(values, None if is_unnamed else dims, str(item.attrs.get("units", "")))
    return contents
