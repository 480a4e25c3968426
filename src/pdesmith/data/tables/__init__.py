"""From the cells of a text file, a sheet or a DataFrame to variables."""

import re
from dataclasses import replace
from typing import Any

import pandas as pd

from pdesmith.data.contents import Array, Contents, Unusable, Variable, check_size
from pdesmith.data.fields import MOST_SENSORS
from pdesmith.data.headers import name_and_units
from pdesmith.data.tables import times
from pdesmith.data.tables.cells import column
from pdesmith.data.tables.head import Head, is_blank
from pdesmith.data.tables.numbers import decimal_mark, is_number
from pdesmith.data.tables.wide import bare, probes, top_row, wide
from pdesmith.errors import InputError

MAX_CELLS = 20_000_000
MAX_COLUMNS = 20_000
MOST_UNNAMED = MOST_SENSORS + 2
"""With more columns and no header, a table is a matrix."""


def from_frame(frame: Any) -> Contents:
    """An index counts as a column unless it only numbers the rows."""
    check_size([frame.shape], MAX_CELLS)
    if any(frame.index.names) or frame.index.dtype.kind != "i":
        frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    is_bare = isinstance(frame.columns, pd.RangeIndex)
    body = frame.set_axis(range(frame.shape[1]), axis=1).set_axis(range(1, len(frame) + 1))
    return table(Head(0, [] if is_bare else list(frame.columns)), body)


def table(head: Head, body: Any) -> Contents:
    """`body` has the rows of values, numbered as in the file, in columns numbered from 0."""
    header, units = list(head.header), list(head.units)
    texts = [body[place].dropna().unique() for place in body if body[place].dtype.kind == "O"]
    written = [cell for cells in texts for cell in cells]
    mark = decimal_mark([*header, *written])
    body = body.dropna(how="all")
    header += [""] * (body.shape[1] - len(header)) if header else []
    units += [""] * (body.shape[1] - len(units))
    used = [p for p in body if (header and not is_blank(header[p])) or body[p].notna().any()]
    if not used or body.empty:
        raise InputError("it holds no values")
    if not header:
        used = list(range(used[0], used[-1] + 1))
    elif len(used) > 1:
        body = body[
            ~(
                (body[used[0]] == header[used[0]])
                & (body[used[1]].astype(object).isin([header[used[1]], *_as_number(header[used[1]])]))
            )
        ]
    contents = _variables(
        [header[p] for p in used] if header else [], [units[p] for p in used], [body[p] for p in used], mark
    )
    notes = (f"{head.skipped} rows above the table are passed over",) * (head.skipped > 0)
    notes += ("the numbers have decimal commas",) * (mark == ",")
    return {
        n: replace(item, notes=(*notes, *item.notes)) if isinstance(item, Array) else item
        for n, item in contents.items()
    }


def _as_number(cell: Any) -> list[float]:
    """A header that is repeated among the values may have been read as a number there."""
    try:
        return [float(str(cell).replace(",", "."))]
    except ValueError:
        return []


def _variables(header: list[Any], units: list[Any], cells: list[Any], mark: str) -> Contents:
    def columns(first: int) -> list[Variable]:
        return [column("the values", one, "", mark) for one in cells[first:]]

    if not header and len(cells) > MOST_UNNAMED:
        return bare(columns(0))
    labels = ["" if is_blank(cell) else str(cell).strip() for cell in header] or [""] * len(cells)
    labels = [
        re.sub(r"^Unnamed: [\d.]+$", "index" if place else "", text) for place, text in enumerate(labels)
    ]
    if header and labels[0] and (top := top_row(header, mark)):
        return wide("", None, top, columns(0))
    for first in (
        (1, 2) if header and not labels[0] else (1,) if header else ()
    ):  # an index may stand before t
        across, unit = probes(labels[first:]) or (header[first:], "")
        if top := top_row(across, mark):
            side = column("the first column", cells[first - 1], _unit(units[first - 1]), mark)
            body = [
                replace(c, units=c.units or unit or _unit(units[first])) if isinstance(c, Array) else c
                for c in columns(first)
            ]
            return wide(labels[first - 1], side, top, body)

    odd = [(place, label) for place, label in enumerate(labels[1:], 2) if not is_number(label)]
    if len(labels) > MOST_UNNAMED and 0 < len(odd) < len(labels) / 2:
        raise InputError(
            f"the top row holds positions, but {odd[0][1]!r} in column {odd[0][0]}; "
            "correct it or remove that column"
        )

    contents: Contents = {}
    for place, (label, unit, one) in enumerate(zip(labels, units, _with_joined_times(cells), strict=True), 1):
        name, own = name_and_units(label)
        name = name or f"column{place}"
        if name in contents:
            name = label if label not in contents and own else f"{name} {place}"
        contents[name] = (
            Unusable("is part of the time") if one is None else column(name, one, own or _unit(unit), mark)
        )
    return contents


def _unit(cell: Any) -> str:
    text = "" if is_blank(cell) else str(cell).strip()
    return text[1:-1].strip() if text[:1] + text[-1:] in ("[]", "()") else text


def _with_joined_times(cells: list[Any]) -> list[Any]:
    """A column of dates and the column of clock times beside it are one."""
    joined = list(cells)
    firsts = [one.dropna().iloc[0] if one.dtype.kind == "O" and one.notna().any() else None for one in cells]
    for place in range(len(cells) - 1):
        date, clock = firsts[place : place + 2]
        if times.is_time(date) and not times.is_clock(date) and times.is_clock(clock):
            days = cells[place].astype(str).str.strip().str.removesuffix(" 00:00:00")
            joined[place : place + 2] = None, days + " " + cells[place + 1].astype(str).str.strip()
    return joined
