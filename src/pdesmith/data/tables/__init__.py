"""From the cells of a text file, a sheet or a DataFrame to variables."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from pdesmith.data.contents import (
    ROW,
    Array,
    Caveat,
    Contents,
    NoValues,
    Unusable,
    Variable,
    arrays_in,
    check_size,
)
from pdesmith.data.coordinates import letter_meant, letter_of
from pdesmith.data.dialect import Dialect
from pdesmith.data.fields import MOST_SENSORS
from pdesmith.data.headers import name_and_units
from pdesmith.data.tables import times
from pdesmith.data.tables.cells import column, holds_times
from pdesmith.data.tables.head import Head, Row, is_blank, pivot_head
from pdesmith.data.tables.numbers import Marks, is_number, number
from pdesmith.data.tables.placed import is_placed, pivoted, placed, without_place
from pdesmith.data.tables.wide import bare, probes, top_row, wide
from pdesmith.errors import InputError

MAX_CELLS = 20_000_000
MAX_COLUMNS = 20_000
MOST_UNNAMED = MOST_SENSORS + 2
"""With more columns and no header, a table is a matrix."""
_DATE_PARTS = {
    "year": "year|yr|yyyy|yy",
    "month": "month|mo|mm",
    "day": "day|dy|dd",
    "hour": "hour|hr|hh",
    "minute": "minute|min|mn|mm",
    "second": "second|sec|ss",
}


def from_frame(frame: Any, dialect: Dialect) -> Contents:
    """An index counts as a column unless it only numbers the rows."""
    check_size([frame.shape], MAX_CELLS)
    across, head = frame.columns, None
    if all(frame.index.names) and (across.nlevels > 1 or letter_of(str(across.name))):
        levels = [[name, *across.get_level_values(n)] for n, name in enumerate(across.names)]
        head = pivot_head(frame.index.names, levels)
    if any(frame.index.names) or frame.index.dtype.kind != "i":
        frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    is_bare = isinstance(frame.columns, pd.RangeIndex)
    body = frame.set_axis(range(frame.shape[1]), axis=1).set_axis(range(1, len(frame) + 1))
    return table(head or Head(0, [] if is_bare else list(frame.columns)), body, dialect)


def table(head: Head, body: Any, dialect: Dialect, sample: Sequence[Row] = ()) -> Contents:
    """`body` has the rows of values, numbered as in the file, in columns numbered from 0.

    `sample` has some of its columns' cells as they were written, if pandas has since made numbers of them.
    """
    header, units = list(head.header), list(head.units)
    header += [""] * (body.shape[1] - len(header)) if header else []
    units += [""] * (body.shape[1] - len(units))
    used = [p for p in body if (header and not is_blank(header[p])) or body[p].count()]
    if used and body[used[0]].hasnans:
        body = body.dropna(how="all")
    if not used or body.empty:
        raise NoValues("it holds no values")
    if not header:
        used = list(range(used[0], used[-1] + 1))
    mark, notes = Marks.of([header, *head.levels, *sample, *text_columns(body, dialect)]).decided(dialect)
    dialect = replace(dialect, decimal=mark)
    if header and len(used) > 1 and body[used[0]].dtype.kind == "O":
        first, second = (header[place] for place in used[:2])
        body = body[~(body[used[0]].isin([first]) & body[used[1]].isin([second, number(second, mark)]))]

    labels = [header[p] for p in used] if header else []
    if head.levels:
        contents = _pivoted(head.levels, labels, [body[p] for p in used], dialect)
    else:
        contents = _variables(labels, [_unit(units[p]) for p in used], [body[p] for p in used], dialect)
    notes += [
        *head.notes,
        *(n for name, a in arrays_in(contents).items() if _is_clock(name, a) for n in a.notes),
    ]
    is_dated = any(" since " in array.units for array in arrays_in(contents).values())
    if dialect.date_format not in (None, "none") and not is_dated:
        notes.append(Caveat("no column is read as dates: none with the name of a time fits --date-format"))
    return {
        name: replace(item, notes=(*notes, *item.notes)) if isinstance(item, Array) else item
        for name, item in contents.items()
    }


def text_columns(body: Any, dialect: Dialect) -> list[Any]:
    """The distinct cells of each column that may hold numbers as text."""
    columns = (cells for _, cells in body.items() if cells.dtype.kind == "O")
    return [cells.unique() for cells in columns if not holds_times(cells, dialect)]


def _is_clock(name: str, array: Array) -> bool:
    return name != "T" and letter_meant(name, array) == "t"


def _variables(header: list[Any], units: list[str], cells: list[Any], dialect: Dialect) -> Contents:
    def columns(first: int) -> list[Variable]:
        return [column("the values", one, "", dialect) for one in cells[first:]]

    if not header and len(cells) > MOST_UNNAMED and not holds_times(cells[0], dialect):
        return bare(columns(0))
    labels = ["" if is_blank(cell) else " ".join(str(cell).split()) for cell in header] or [""] * len(cells)
    labels = [re.sub(r"^Unnamed: [\d.]+$", "index" if n else "", text) for n, text in enumerate(labels)]
    if is_placed(labels):
        return placed(labels, _named([*map(without_place, labels)], units, cells, dialect))
    if header and labels[0] and (top := top_row(header, dialect)):
        return wide("", None, top, columns(0))
    for first in () if not header else (1,) if labels[0] else (1, 2):  # an index may stand before t
        across, unit = probes(labels[first:]) or (header[first:], "")
        if top := top_row(across, dialect):
            name = name_and_units(labels[first - 1])
            side = column(
                name[0] or "the first column", cells[first - 1], units[first - 1] or name[1], dialect
            )
            body = [
                replace(one, units=one.units or unit or units[first]) if isinstance(one, Array) else one
                for one in columns(first)
            ]
            return wide(labels[first - 1], side, top, body)

    odd = [(place, label) for place, label in enumerate(labels[1:], 2) if not is_number(label)]
    if header and len(labels) > MOST_UNNAMED and 0 < len(odd) < len(labels) / 2:
        raise InputError(
            f"the top row holds positions, but {odd[0][1]!r} in column {odd[0][0]}; "
            "correct it or remove that column"
        )
    if not header and len(cells) > MOST_UNNAMED:
        return wide("t", column("t", cells[0], "", dialect), ("", None), columns(1))
    return _with_joined_date(_named([*map(without_place, labels)], units, cells, dialect))


def _pivoted(levels: Sequence[Row], header: list[Any], cells: list[Any], dialect: Dialect) -> Contents:
    def named(labels: Sequence[Any], columns: list[Any], default: str) -> Contents:
        return _named([str(label or default) for label in labels], [""] * len(labels), columns, dialect)

    count = len(levels[0]) - 1
    labels = [str(label) for label in header[-count:]]
    side = named(header[:-count], cells[:-count], "first column")
    top = named([row[0] for row in levels], [pd.Series(row[1:]) for row in levels], "top row")
    values = (
        column("the values", one, name_and_units(label)[1], dialect)
        for label, one in zip(labels, cells[-count:], strict=True)
    )
    return pivoted(side, top, labels, [*values])


def _named(labels: list[str], units: list[str], cells: list[Any], dialect: Dialect) -> Contents:
    contents: Contents = {}
    for place, (label, unit, one) in enumerate(zip(labels, units, _with_joined_clock(cells), strict=True), 1):
        name, own = name_and_units(label)
        name = name or f"column{place}"
        if name in contents:
            name = label if label not in contents and own else f"{name} {place}"
        contents[name] = (
            Unusable("is part of the time") if one is None else column(name, one, own or unit, dialect)
        )
    return contents


def _unit(cell: Any) -> str:
    text = "" if is_blank(cell) else str(cell).strip()
    return text[1:-1].strip() if text[:1] + text[-1:] in ("[]", "()") else text


def _with_joined_clock(cells: list[Any]) -> list[Any]:
    """A column of dates and the column of clock times beside it are one."""
    joined = list(cells)
    firsts = [next(iter(one.iloc[:100].dropna()), None) for one in cells]
    for place in range(len(cells) - 1):
        date, clock = firsts[place : place + 2]
        is_compact = re.fullmatch(r"(19|20)\d{6}(\.0)?", str(date))
        if (is_compact or (times.is_time(date) and not times.is_clock(date))) and times.is_clock(clock):
            days = cells[place].astype(str).str.strip().str.replace(r" 00:00:00$|\.0$", "", regex=True)
            joined[place : place + 2] = None, days + " " + cells[place + 1].astype(str).str.strip()
    return joined


def _with_joined_date(contents: Contents) -> Contents:
    """So are columns for the year, the month, the day and so on."""
    names, parts = list(arrays_in(contents)), {}
    for part, spellings in _DATE_PARTS.items():
        if not (found := [name for name in names if re.fullmatch(spellings, name.lower())]):
            break
        parts[part] = names.pop(names.index(found[0]))
    if len(parts) < 2:
        return contents
    numbers = pd.DataFrame({"day": 1} | {part: arrays_in(contents)[n].values for part, n in parts.items()})
    numbers["year"] += 2000 if numbers["year"].max() < 69 else 0
    dates = pd.to_datetime(numbers, errors="coerce")
    if dates.count() < len(numbers.dropna()):
        return contents
    seconds, units = times.elapsed(dates)
    spent: Contents = dict.fromkeys(parts.values(), Unusable("is part of the time"))
    return contents | spent | {parts["year"]: Array(seconds, ROW, units)}
