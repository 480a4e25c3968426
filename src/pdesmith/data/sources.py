"""The SOURCE of ``--field``, ``--input`` and ``--coord``: a variable or a file, with optional indices."""

import os
import re
from collections.abc import Collection
from dataclasses import replace
from types import EllipsisType

from pdesmith.data.contents import (
    Array,
    Cells,
    Contents,
    Labels,
    Unusable,
    Variable,
    check_size,
    listing,
    shape_text,
)
from pdesmith.data.dialect import Dialect
from pdesmith.data.files import permitted
from pdesmith.data.formats import read_file
from pdesmith.data.headers import name_and_units
from pdesmith.data.stored import loaded
from pdesmith.errors import InputError, suggestion

_INDEX = re.compile(r"(?<!\s)\[([^][]*)\]")  # after a space, brackets hold units


def split(source: str, names: Collection[str]) -> tuple[str, list[str]]:
    """``"Y[*][0]"`` is the name Y with the indices * and 0, but a column may be called ``[NaCl]``."""
    name, indices = source.strip(), list[str]()
    while name not in names and (found := re.search(_INDEX.pattern + "$", name)):
        name, indices = name[: found.start()], [found[1].strip(), *indices]
    return name, indices


def name_in(name: str, names: Collection[str]) -> str | None:
    """The one variable that is meant, in any letter case, with or without its units and its group."""
    if name in names:
        return name
    wanted = name_and_units(name)[0].strip("/").replace("/", ".")
    for fold in (str, str.lower):
        matches = [known for known in names if f".{fold(known)}".endswith(f".{fold(wanted)}")]
        if len(matches) == 1 and wanted:
            return matches[0]
    return None


def is_known(source: str, contents: Contents) -> bool:
    name, _ = split(source, contents)
    return name_in(name, contents) is not None or os.path.isfile(permitted(name))  # noqa: PTH113 (Path.is_file raises on a long name)


def select(source: str, contents: Contents, dialect: Dialect) -> list[Array]:
    """The arrays that a source stands for: one, or one for each record if it has ``[*]``."""
    name, indices = split(source, contents)
    items = [_named(name, contents, dialect)]
    for index in indices:
        items = [part for item in items for part in _indexed(item, index, source)]
    return [_numbers(item, source) for item in items]


def _named(name: str, contents: Contents, dialect: Dialect) -> Variable:
    if known := name_in(name, contents):
        return contents[known]
    if not name and len(contents) == 1:
        return next(iter(contents.values()))
    if not is_known(name, contents):
        hint = suggestion(name, contents) or f"; the data holds {listing(contents)}"
        raise InputError(f"there is no variable or file {name!r}{hint}")
    other = read_file(name, replace(dialect, header_rows=None))  # its header is its own
    if len(other) != 1:
        raise InputError(f"{name} should hold one array, but it holds {listing(other)}")
    return next(iter(other.values()))


def _indexed(item: Variable, index: str, source: str) -> list[Variable]:
    if isinstance(item, Unusable | Labels):
        return [item]
    if index == "*":
        count = len(item.items) if isinstance(item, Cells) else len(item.values) if item.values.ndim else 1
        return [part for number in range(count) for part in _indexed(item, str(number), source)]
    try:
        if isinstance(item, Cells):
            return [item.items[int(index)]]
        return [_part(item, [_subscript(part.strip()) for part in index.split(",")])]
    except (IndexError, ValueError):
        size = f"{len(item.items)} cells" if isinstance(item, Cells) else f"shape {shape_text(item.values)}"
        raise InputError(
            f"{source}: [{index}] is no index into {size}; count from 0, as in [0], [*] or [..., 0]"
        ) from None


def _subscript(text: str) -> int | slice | EllipsisType:
    if text == "...":
        return ...
    if ":" not in text:
        return int(text)
    start, stop, step = (
        int(end) if end.strip() else None for end in (text + ":" * (2 - text.count(":"))).split(":")
    )
    return slice(start, stop, step)


def _part(array: Array, subscripts: list[int | slice | EllipsisType]) -> Variable:
    if len(subscripts) == 1 and isinstance(subscripts[0], slice) and array.values.squeeze().ndim == 1:
        array = array.squeezed()  # so that x[:-1] also shortens a MATLAB row vector
    values = array.values[(*subscripts, ...) if ... not in subscripts else tuple(subscripts)]
    if not values.size:
        return Unusable("is empty")
    if array.dims is None:
        return replace(array, values=values)
    gap = subscripts.index(...) if ... in subscripts else len(subscripts)
    before, after = subscripts[:gap], subscripts[gap + 1 :]
    full = [*before, *[slice(None)] * (len(array.dims) - len(before) - len(after)), *after]
    dims = tuple(dim for dim, part in zip(array.dims, full, strict=True) if isinstance(part, slice))
    return replace(array, values=values, dims=dims)


def _numbers(item: Variable, source: str) -> Array:
    if isinstance(item, Cells):
        raise InputError(f"{source} is a cell array; take one cell with {source}[0], or all with {source}[*]")
    if isinstance(item, Unusable | Labels):
        raise InputError(f"{source} {item.reason}")
    array = item.squeezed()
    if array.values.ndim == 1:
        check_size([array.values.shape])
        return replace(array, values=loaded(array.values))
    return array
