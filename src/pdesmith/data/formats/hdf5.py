"""HDF5, and NetCDF 4 with it. A member of a group is named as in ``run.u``."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from pdesmith.data.contents import MAX_NESTING, MAX_VARIABLES, Contents, Unusable, Variable
from pdesmith.data.formats.blocks import Entry, contents_of, spacings
from pdesmith.data.formats.cf import DEFAULT_FILLS, text_of
from pdesmith.data.stored import Block
from pdesmith.errors import InputError

ELSEWHERE = Unusable("is kept in another file, which is never followed; read that file itself")
TOO_DEEP = Unusable(f"is nested deeper than the limit of {MAX_NESTING} levels")
_PLUGINS = {307: "BZip2", 32001: "Blosc", 32004: "LZ4", 32008: "Bitshuffle", 32013: "ZFP", 32015: "Zstd"}
_PLUGINS |= {32017: "SZ", 32018: "FciDecomp", 32024: "SZ3", 32026: "Blosc2", 32028: "SPERR"}
"""The filters that hdf5plugin brings, by their registered numbers."""


def read(path: Path) -> Contents:
    with opened(path) as file:
        if any(item and "pandas_version" in item.attrs for _, item in members(file)):
            raise InputError("it is a pandas store, whose labels may be pickled; save the table with to_csv")
        entries: dict[str, Entry | Variable] = {}
        for count, (name, entry) in enumerate(_entries(path.resolve(), file, "", ())):
            if count > MAX_VARIABLES:
                raise InputError(f"it holds more than the limit of {MAX_VARIABLES:,} variables")
            if isinstance(entry, Entry) or getattr(entry, "damaged", False) or name not in entries:
                entries[name] = entry
        return contents_of(entries)


def opened(path: Path) -> Any:
    try:
        return h5py.File(path, "r", locking=False)  # a lock fails on many network drives
    except OSError as error:
        with suppress(OSError):  # this process may have it open with a lock, as in a notebook
            return h5py.File(path, "r")
        if "open for write" in str(error):  # HDF5 tells this cause in its message alone
            raise InputError("a program is writing to it, or did not close it; then run h5clear -s") from None
        raise


def members(group: Any) -> Iterator[tuple[str, Any]]:
    """With None for what lies in another file, so that no file leads a reader out of a permitted folder.

    A soft link is left out: it is a second name for a member, or else it leads through an external link.
    """
    if len(group) > MAX_VARIABLES:
        raise InputError(f"it holds more than the limit of {MAX_VARIABLES:,} variables")
    for name in group.id:  # as bytes, because h5py cannot look up the link of a name that is not UTF-8
        link = group.id.links.get_info(name).type
        if link == h5py.h5l.TYPE_HARD:
            yield text_of(name), own(group[name])
        elif link != h5py.h5l.TYPE_SOFT:
            yield text_of(name), None


def own(item: Any) -> Any:
    return None if isinstance(item, h5py.Dataset) and (item.is_virtual or item.external) else item


def entry_of(path: Path, item: Any, member: str | None = None, **details: Any) -> Entry | Unusable:
    """`member` is one column of a compound type."""
    if missing := _missing_filter(item):
        return Unusable(f"is compressed with {missing}", damaged=True)
    dtype = item.dtype[member] if member else np.dtype(complex) if _is_complex(item.dtype) else item.dtype
    return Entry(
        item.shape or (),
        dtype if item.shape is not None else np.dtype(object),
        partial(_values, item, member),
        lambda: partial(_block, path, item.name, member),
        chunks=item.chunks,
        **details,
    )


def _missing_filter(item: Any) -> str:
    """Loads the plugins if the array needs one, and describes a filter that is still missing."""
    settings = item.id.get_create_plist()
    for number, _, _, name in map(settings.get_filter, range(settings.get_nfilters())):
        if number in _PLUGINS:
            with suppress(ImportError):
                import_module("hdf5plugin")
        if h5py.h5z.filter_avail(number) or not _is_filtered(item):
            continue
        if number in _PLUGINS:
            return f"{_PLUGINS[number]}, which needs hdf5plugin: run pip install hdf5plugin"
        named = f" ({text_of(name):.40})" if name else ""
        return f"the HDF5 filter {number}{named}; put its plugin on HDF5_PLUGIN_PATH, or save with gzip"
    return ""


def _is_filtered(item: Any) -> bool:
    """A writer that lacks an optional filter declares it and skips it."""
    with suppress(OSError):
        item[(slice(1),) * item.ndim]
        return False
    return True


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
        elif isinstance(item, h5py.Dataset) and not _has_numpy_type(item):
            yield name, Unusable("is of an HDF5 type that NumPy lacks")
        elif isinstance(item, h5py.Dataset) and not _is_bare_dimension(item):
            yield from spacings(prefix, item.attrs).items()
            if item.dtype.names and not _is_complex(item.dtype):
                yield from ((f"{name}.{part}", entry_of(path, item, part)) for part in item.dtype.names)
            else:
                dims, is_prefilled = _dims(key, item), _is_prefilled(item)
                yield name, entry_of(path, item, dims=dims, attributes=item.attrs, is_prefilled=is_prefilled)


def _has_numpy_type(item: Any) -> bool:
    with suppress(TypeError, ValueError):
        return item.dtype is not None
    return False


def _is_prefilled(item: Any) -> bool:
    """The NetCDF library gives its default to HDF5 as the fill value, unless filling is turned off."""
    return item.dtype.kind in "iu" and bool(item.fillvalue == DEFAULT_FILLS.get(item.dtype.str[1:]))


def _is_bare_dimension(item: Any) -> bool:
    return text_of(item.attrs.get("NAME", "")).startswith("This is a netCDF dimension but not")


def _dims(key: str, item: Any) -> tuple[str, ...] | None:
    if item.ndim == 1 and item.is_scale:
        return (key,)
    declared = tuple(map(text_of, np.ravel(item.parent.attrs.get("axes", ()))))  # as NeXus names them
    if "signal" in item.parent.attrs and len(set(declared) - {"."}) == item.ndim > 1:
        return declared
    names = tuple(axis[0].name.rpartition("/")[2] if len(axis) else axis.label for axis in item.dims)
    is_placed = any(len(axis) and not _is_bare_dimension(axis[0]) for axis in item.dims)
    is_named = is_placed or not all(name.startswith(("dim_", "phony_dim_")) for name in names)
    return names if all(names) and is_named else None


def _is_complex(dtype: np.dtype[Any]) -> bool:
    return dtype.names in (("real", "imag"), ("re", "im"))


def _block(path: Path, name: str, member: str | None, block: Block) -> NDArray[Any]:
    with opened(path) as file:
        _missing_filter(file[name])  # a worker has yet to load the plugins
        return _values(file[name], member, block)


def _values(item: Any, member: str | None, block: Block) -> NDArray[Any]:
    values = np.asarray((item.fields(member) if member else item)[block])
    if _is_complex(values.dtype):
        real, imaginary = (values[part] for part in values.dtype.names or ())
        return np.asarray(real + 1j * imaginary)
    return values
