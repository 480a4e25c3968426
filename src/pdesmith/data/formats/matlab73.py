"""MATLAB 7.3: HDF5 with reversed axes, in which a cell refers to its items.

mat-io, mat73 and pymatreader load each array whole and follow links to other files, so h5py is used directly.
"""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pdesmith.data.contents import MAX_NESTING, MAX_VARIABLES, Cells, Contents, Unusable, Variable
from pdesmith.data.formats.blocks import Entry, contents_of
from pdesmith.data.formats.cf import text_of
from pdesmith.data.formats.hdf5 import ELSEWHERE, TOO_DEEP, entry_of, members, opened, own
from pdesmith.errors import InputError

_NUMBERS = ("", "double", "single", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))
Tree = str | list["Tree"]
"""The key of an entry, or the items of a cell."""


def read(path: Path) -> Contents:
    with opened(path) as file:
        walk = _Walk(path.resolve(), file)
        trees = walk.group(file, "", 0)
        arrays = contents_of(walk.entries)

    def variable(tree: Tree) -> Variable:
        return arrays[tree] if isinstance(tree, str) else Cells(tuple(map(variable, tree)))

    return {name: variable(tree) for name, tree in trees.items()}


class _Walk:
    """Gathers every array's header first, so that the limits hold for the file as a whole."""

    def __init__(self, path: Path, file: Any) -> None:
        self.path, self.file, self.visits = path, file, 0
        self.entries: dict[str, Entry | Variable] = {}

    def group(self, group: Any, prefix: str, depth: int) -> dict[str, Tree]:
        trees: dict[str, Tree] = {}
        for name, item in members(group):
            if name.startswith("#"):
                continue
            self._count(1)
            if isinstance(item, h5py.Group) and _class_of(item) in ("struct", "") and depth < MAX_NESTING:
                trees |= self.group(item, f"{prefix}{name}.", depth + 1)
            else:
                trees[prefix + name] = self._tree(item, depth)
        return trees

    def _tree(self, item: Any, depth: int) -> Tree:
        if isinstance(item, h5py.Dataset) and h5py.check_ref_dtype(item.dtype) and depth < MAX_NESTING:
            self._count(item.size)
            return [self._tree(own(self.file[reference]), depth + 1) for reference in np.ravel(item[()])]
        key = f"array {len(self.entries) + 1}"
        self.entries[key] = self._entry(item, depth)
        return key

    def _entry(self, item: Any, depth: int) -> Entry | Variable:
        if item is None or depth >= MAX_NESTING:
            return ELSEWHERE if item is None else TOO_DEEP
        if item.attrs.get("MATLAB_empty"):
            return Unusable("is empty")
        if "MATLAB_sparse" in item.attrs:
            return Unusable("is sparse; save it as full(...)")
        if "MATLAB_object_decode" in item.attrs:
            return Unusable(f"is a MATLAB {_class_of(item)}; save its numbers as plain arrays")
        if isinstance(item, h5py.Group) or _class_of(item) not in _NUMBERS:
            return Unusable("does not hold numbers")
        return entry_of(self.path, item, is_reversed=True)

    def _count(self, items: int) -> None:
        self.visits += items
        if self.visits > MAX_VARIABLES:
            raise InputError(f"it holds more than the limit of {MAX_VARIABLES:,} variables and cells")


def _class_of(item: Any) -> str:
    return text_of(item.attrs.get("MATLAB_class", ""))
