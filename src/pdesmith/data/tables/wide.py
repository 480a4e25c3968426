"""Tables with a column for each position, and bare matrices."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdesmith.data import units
from pdesmith.data.contents import Array, Caveat, Contents, Labels, NoValues, Unusable, Variable
from pdesmith.data.coordinates import is_even, is_monotonic, is_space, letter_meant, letter_of
from pdesmith.data.dialect import Dialect
from pdesmith.data.fields import MOST_SENSORS
from pdesmith.data.headers import name_and_units
from pdesmith.data.stored import loaded
from pdesmith.data.tables.cells import column, mixed_units
from pdesmith.data.tables.numbers import tidy
from pdesmith.errors import InputError

VALUES = "values"
_NUMBER = r"[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?"
_LABELLED = re.compile(rf"(?:(.*?)[\s(@_]+)??([^\W\d_]+) ?(?:=|: ?|@) ?({_NUMBER} ?[^\s()]*)\)?")
_NUMBERED = re.compile(rf"(.*?[^\W\d_])[ _(@]*({_NUMBER})\)?")
_PROBE = re.compile(rf"(|.*?[\s_(\[@=]|[^\W\d_]+(?=\d))({_NUMBER} ?([^\W\d_]+))[)\]]?")


def probes(labels: Sequence[str]) -> tuple[list[str], str] | None:
    """The places in headers such as ``T at 10 mm (°C)``, as `top_row` reads them, and the values' unit.

    A few such columns are left as they are: they are the channels of a time series.
    """
    if len(labels) <= MOST_SENSORS:
        return None
    places, kinds = [], set()
    for label in labels:
        name, unit = name_and_units(label)
        found = _PROBE.fullmatch(name[:80])
        if not found:
            found, unit = _PROBE.fullmatch(label[:80]), ""
        if not found or units.plain(found[3]) not in units.LENGTHS:
            return None
        # A probe's own number (TC3) may differ, but not before an underscore: T0_5m may mean 0.5 m.
        quantity = re.sub(r"(?<=[^\W\d_])\d+(?=[\s(\[@])", "", found[1])
        axis = re.search(r"[^\W\d_]+ ?= ?$", quantity)
        unit = unit or name_and_units(re.sub(r"\s*(\bat|@)?\s*$", "", quantity))[1]
        kinds.add((quantity, unit))
        places.append(axis[0] + found[2] if axis else found[2])
    return (places, kinds.pop()[1]) if len(kinds) == 1 else None


def top_row(cells: Sequence[Any], dialect: Dialect) -> tuple[str, Array | None] | None:
    """The name and the nodes of the coordinate across the top, or None if the cells are names of columns.

    ``0.5``, ``0.5 mm`` and ``x=0.5`` are positions, and so are many such as ``u17``, at no known place.
    """
    texts = [tidy(cell) if isinstance(cell, str) else cell for cell in cells]
    if len(texts) < 2 or not all(re.search(r"\d", str(text)) for text in texts):
        return None
    name = ""
    labelled = [_LABELLED.fullmatch(str(text)[:80]) for text in texts]
    numbered = [_NUMBERED.fullmatch(str(text)[:80]) for text in texts]
    if all(labelled) and len({found[2] for found in labelled if found}) == 1:
        name, texts = next(found[2] for found in labelled if found), [found[3] for found in labelled if found]
    elif all(numbered) and len(stems := {found[1] for found in numbered if found}) == 1:
        texts = [found[2] for found in numbered if found]
        if all(text.isdigit() for text in texts) or not letter_of(name := stems.pop()):
            return ("", None) if len(texts) > MOST_SENSORS else None
    if fault := mixed_units(texts):
        raise InputError(f"the top row {fault}")
    nodes = column("the top row", pd.Series(texts, dtype=object), "", dialect)
    return (name, nodes) if isinstance(nodes, Array) and np.isfinite(loaded(nodes.values)).all() else None


def wide(
    corner: str, side: Variable | None, top: tuple[str, Array | None], body: Sequence[Variable]
) -> Contents:
    """`side` is the first column, and `corner` the cell above it, such as ``t`` or ``t\\x``."""
    across, nodes = top
    parts = re.split(r"\s*\\\s*|\s*[/|]\s*(?=[txyzTXYZ]\b|[Tt]ime|[Pp]os)", corner, maxsplit=1)
    (down, down_units), (named, top_units) = (name_and_units(part) for part in [*parts, ""][:2])
    if isinstance(side, Unusable | Labels):
        raise InputError(f"the first column {side.reason}")
    side = replace(side, units=side.units or down_units) if isinstance(side, Array) else None
    nodes = nodes and replace(nodes, units=nodes.units or top_units)
    if side and not corner and _counts(side):  # the index of a pandas frame, which places nothing
        side, nodes = None, None if nodes is None or _counts(nodes) else nodes
    matrix = stacked(body)
    if side:
        side, matrix = without_repeats(side, matrix, 0)
    if nodes:
        nodes, matrix = without_repeats(nodes, matrix, 1)

    rows = side and (letter_meant(down, side) or ("x" if is_space(down, side) else None))
    columns = nodes and letter_meant(across, nodes)
    if rows == "x" and not columns:
        other = letter_of(named) or "t"
        doubt = (
            f"a row of numbers across the top is x, but the first column is headed {corner!r}; "
            f"pass --axes x,{other} "
            f"if x runs down the rows, or --axes {other},x if it runs across"
        )
        return _with_edges(replace(matrix, doubt=doubt), {"first column": side, "top row": nodes})
    columns = columns or letter_of(named) or "x"
    rows = rows or ("x" if columns == "t" else "t")
    if rows == columns:
        raise InputError(
            f"both the first column and the top row are {rows}; head the first column with its own name"
        )
    if not (side or nodes):
        return {VALUES: matrix}
    note = Caveat(
        f"the table is wide, and is taken to have {rows} down the rows and {columns} across the top"
    )
    return _with_edges(replace(matrix, notes=(note, *matrix.notes)), {rows: side, columns: nodes})


def _with_edges(matrix: Array, edges: dict[str, Array | None]) -> Contents:
    known = {name: replace(edge, dims=(name,)) for name, edge in edges.items() if edge}
    return {VALUES: replace(matrix, dims=tuple(edges)), **known}


def bare(columns: Sequence[Variable]) -> Contents:
    """Numbers with no header. An even first row or column, unlike the next, is a coordinate."""
    matrix = stacked(columns)
    values = loaded(matrix.values)
    if len(values) < 2:
        return {VALUES: matrix}
    has_top, has_side = (_is_edge(lines[0, 1:], lines[1, 1:]) for lines in (values, values.T))
    rises = [all(is_monotonic(lines[place, 1:].real) for lines in (values, values.T)) for place in (0, 1)]
    if (has_top and has_side) or (values[0, 0] == 0 and rises == [True, False]):
        return wide(
            "t", Array(values[1:, 0]), ("", Array(values[0, 1:])), [Array(c) for c in values[1:, 1:].T]
        )
    if has_top and _is_edge(values[0], values[1]):
        return wide("", None, ("", Array(values[0])), [Array(c) for c in values[1:].T])
    if has_side and _is_edge(values[:, 0], values[:, 1]):
        return wide("t", Array(values[:, 0]), ("", None), [Array(c) for c in values[:, 1:].T])
    return {
        VALUES: replace(matrix, notes=(*matrix.notes, "the table has no header, so every cell is a value"))
    }


def stacked(columns: Sequence[Variable]) -> Array:
    arrays = [item for item in columns if isinstance(item, Array)]
    for number, item in enumerate(columns, 1):
        if isinstance(item, Labels) or (isinstance(item, Unusable) and item.damaged):
            hint = "; if each row is a variable, transpose the table" if isinstance(item, Labels) else ""
            raise InputError(f"column {number} of the values {item.reason}{hint}")
    if not arrays:
        raise NoValues("it holds no values")
    empty = np.full(len(arrays[0].values), np.nan)
    values = np.column_stack([loaded(item.values) if isinstance(item, Array) else empty for item in columns])
    if len({array.units for array in arrays}) > 1:
        raise InputError("its columns are in different units; give all values in one")
    return Array(values, None, arrays[0].units, next((array.notes for array in arrays if array.notes), ()))


def _is_edge(line: Any, neighbour: Any) -> bool:
    def is_axis(values: Any) -> bool:
        return len(values) > 3 and values.dtype.kind != "c" and is_monotonic(values) and is_even(values)

    return is_axis(line) and not is_axis(neighbour)


def _counts(edge: Array) -> bool:
    return not edge.units and np.array_equal(
        np.unique(loaded(edge.values)), np.arange(len(np.unique(loaded(edge.values))))
    )


def without_repeats(edge: Array, matrix: Array, axis: int) -> tuple[Array, Array]:
    """Also without the rows that have no coordinate, such as a row of means."""
    nodes, lines = loaded(edge.values), np.moveaxis(loaded(matrix.values), axis, 0)
    placed = np.isfinite(nodes)
    kind, where = (("rows", "first column"), ("columns", "top row"))[axis]
    notes = [] if placed.all() else [f"{(~placed).sum()} {kind} with no number in the {where} are left out"]
    nodes, lines = nodes[placed], lines[placed]
    distinct, first, places = np.unique(nodes, return_index=True, return_inverse=True)
    if len(distinct) < len(nodes):
        differs = ~np.isclose(lines, lines[first][places], rtol=1e-6, atol=0, equal_nan=True).all(1)
        if differs.any():
            raise InputError(f"two {kind} are headed {nodes[differs][0]:g} and disagree; remove one")
        notes.append(f"{len(nodes) - len(distinct)} repeated {kind} are left out")
        nodes, lines = nodes[np.sort(first)], lines[np.sort(first)]
    values = np.moveaxis(lines, 0, axis)
    return replace(edge, values=nodes), replace(matrix, values=values, notes=(*matrix.notes, *notes))
