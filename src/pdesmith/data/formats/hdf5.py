"""HDF5, and NetCDF 4 with it. A member of a group is named as in ``run.u``."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from pdesmith.data.contents import MAX_NESTING, MAX_VARIABLES, Contents, Unusable, Variable
from pdesmith.data.formats.blocks import Entry, contents_of, spacings, text_of
from pdesmith.errors import InputError

ELSEWHERE = Unusable("is kept in another file, which is never followed; read that file itself")
TOO_DEEP = Unusable(f"is nested deeper than the limit of {MAX_NESTING} levels")


def read(path: Path) -> Contents:
    with opened(path) as file:
        if any(item and "pandas_version" in item.attrs for _, item in members(file)):
            raise InputError("it is a pandas store, whose labels may be pickled; save the table with to_csv")
        entries: dict[str, Entry | Variable] = {}
        for count, (name, entry) in enumerate(_entries(path.resolve(), file, "", ())):
            if count > MAX_VARIABLES:
                raise InputError(f"it holds more than the limit of {MAX_VARIABLES:,} variables")
            if isinstance(entry, Entry) or name not in entries:
                entries[name] = entry
        return contents_of(entries)


def opened(path: Path) -> Any:
    return h5py.File(path, "r", locking=False)  # a lock fails on many network drives


def members(group: Any) -> Iterator[tuple[str, Any]]:
    """With None for what lies in another file, so that no file leads a reader out of a permitted folder.

    A soft link is left out: it is a second name for a member, or else it leads through an external link.
    """
    if len(group) > MAX_VARIABLES:
        raise InputError(f"it holds more than the limit of {MAX_VARIABLES:,} variables")
    for name in group:
        link = group.get(name, getlink=True)
        if isinstance(link, h5py.HardLink):
            yield name, own(group[name])
        elif not isinstance(link, h5py.SoftLink):
            yield name, None


def own(item: Any) -> Any:
    return None if isinstance(item, h5py.Dataset) and (item.is_virtual or item.external) else item


def entry_of(path: Path, item: Any, member: str | None = None, **details: Any) -> Entry:
    """`member` is one column of a compound type."""
    dtype = item.dtype[member] if member else np.dtype(complex) if _is_complex(item.dtype) else item.dtype
    return Entry(
        item.shape or (),
        dtype if item.shape is not None else np.dtype(object),
        partial(_values, item, member),
        lambda: partial(_block, path, item.name, member),
        chunks=item.chunks,
        **details,
    )


def _entries(path: Path, group: Any, prefix: str, above: tuple[Any, ...]) -> Iterator[tuple[str, Any]]:
    yield from spacings(prefix, group.attrs).items()
    for key, item in members(group):
        name = prefix + key.removeprefix("_nc4_non_coord_")
        if item is None:
            yield name, ELSEWHERE
        elif isinstance(item, h5py.Group) and len(above) >= MAX_NESTING:
            yield name, TOO_DEEP
        elif isinstance(item, h5py.Group) and item not in (group, *above):
            yield from _entries(path, item, f"{name}.", (*above, group))
        elif isinstance(item, h5py.Dataset) and not _is_bare_dimension(item):
            yield from spacings(prefix, item.attrs).items()
            if item.dtype.names and not _is_complex(item.dtype):
                yield from ((f"{name}.{part}", entry_of(path, item, part)) for part in item.dtype.names)
            else:
                yield name, entry_of(path, item, dims=_dims(key, item), attributes=item.attrs)


def _is_bare_dimension(item: Any) -> bool:
    return text_of(item.attrs.get("NAME", "")).startswith("This is a netCDF dimension but not")


def _dims(key: str, item: Any) -> tuple[str, ...] | None:
    if item.ndim == 1 and item.is_scale:
        return (key,)
    names = tuple(axis[0].name.rpartition("/")[2] if len(axis) else axis.label for axis in item.dims)
    is_placed = any(len(axis) and not _is_bare_dimension(axis[0]) for axis in item.dims)
    is_named = is_placed or not all(name.startswith(("dim_", "phony_dim_")) for name in names)
    return names if all(names) and is_named else None


def _is_complex(dtype: np.dtype[Any]) -> bool:
    return dtype.names in (("real", "imag"), ("re", "im"))


def _block(path: Path, name: str, member: str | None, block: tuple[slice, ...]) -> NDArray[Any]:
    with opened(path) as file:
        return _values(file[name], member, block)


def _values(item: Any, member: str | None, block: tuple[slice, ...]) -> NDArray[Any]:
    values = np.asarray((item.fields(member) if member else item)[block])
    if _is_complex(values.dtype):
        real, imaginary = (values[part] for part in values.dtype.names or ())
        return np.asarray(real + 1j * imaginary)
    return values
