"""A Zarr store in a folder, of version 2 or 3, with or without xarray's names for the axes."""

import struct
from base64 import b64decode
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.storage import LocalStore

from pdesmith.data.contents import MAX_NESTING, Contents, Unusable, Variable
from pdesmith.data.files import permitted_tree
from pdesmith.data.formats.blocks import Entry, contents_of, spacings
from pdesmith.data.stored import Block
from pdesmith.errors import InputError


def read(path: Path) -> Contents:
    permitted_tree(path)
    try:
        return _contents(path)
    except ValueError as error:
        if type(error).__name__ != "UnknownCodecError":  # zarr and numcodecs have one each
            raise
        codec = str(error).rpartition(" ")[2].strip("'\"")
        is_extra = (extra := codec.removeprefix("numcodecs.")) in ("pcodec", "zfpy")
        advice = f'run pip install "numcodecs[{extra}]"' if is_extra else "install it, or save with Zstd"
        raise InputError(f"it needs the codec {codec:.40}, which Zarr lacks; {advice}") from None


def _contents(path: Path) -> Contents:
    top = zarr.open(LocalStore(path, read_only=True), mode="r")
    if isinstance(top, zarr.Array):
        return contents_of(spacings("", top.attrs) | {path.stem: _entry(path.resolve(), top)})
    entries: dict[str, Entry | Variable] = dict(spacings("", top.attrs))
    for key, item in sorted(
        top.members(MAX_NESTING, use_consolidated_for_children=False), key=lambda pair: pair[0]
    ):
        name = key.replace("/", ".")
        if isinstance(item, zarr.Array):
            entries[name] = _entry(path.resolve(), item)
        else:
            entries |= spacings(f"{name}.", item.attrs)
    return contents_of(entries)


def _entry(path: Path, array: Any) -> Entry | Unusable:
    if _is_pickled(array):
        return Unusable("holds pickled Python objects, which are never loaded")
    attributes = dict(array.attrs)
    dims = attributes.get("_ARRAY_DIMENSIONS") or getattr(array.metadata, "dimension_names", None)
    if "_ARRAY_DIMENSIONS" in attributes and array.fill_value is not None:  # as xarray writes version 2
        attributes["_FillValue"] = array.fill_value
    if not isinstance(fill := attributes.get("_FillValue"), int | float | np.number | None):
        del attributes["_FillValue"]
        if isinstance(fill, str) and array.dtype.kind == "f":  # as xarray writes version 3
            attributes["_FillValue"] = struct.unpack("<d", b64decode(fill))[0]
    named = tuple(dims) if dims and all(dims) else None
    reader = partial(_block, path, array.path)
    return Entry(array.shape, array.dtype, array.__getitem__, lambda: reader, named, attributes, array.chunks)


def _is_pickled(array: Any) -> bool:
    return "pickle" in repr([array.filters, array.compressors]).lower()


def _block(path: Path, name: str, block: Block) -> NDArray[Any]:
    array = zarr.open_array(LocalStore(path, read_only=True), path=name, mode="r")
    if _is_pickled(array):  # its own header may differ from the consolidated one
        raise InputError(f"{name} in {path} holds pickled Python objects, which are never loaded")
    return np.asarray(array[block])
