"""One column of cells as numbers, times or words."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdesmith.data.contents import ROW, Array, Labels, Unusable, Variable, variable
from pdesmith.data.coordinates import letter_of
from pdesmith.data.tables import times
from pdesmith.data.tables.numbers import is_misspelt, is_no_value, is_number, number, tidied
from pdesmith.errors import InputError

WITH_UNIT = re.compile(r"([-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?) ?((?:[^\W\d]|[°%])[^\s=]*)")


def column(name: str, cells: Any, units: str, mark: str) -> Variable:
    """`cells` is a Series whose index is the row's number in the file."""
    if cells.dtype.kind in "fciumM" and isinstance(cells.dtype, np.dtype):
        numbers = variable(cells.to_numpy(), ROW, units) if cells.notna().any() else Unusable("is empty")
        if isinstance(numbers, Array) and _are_day_numbers(name, cells, numbers.units):
            return replace(
                numbers,
                notes=(f"{name} is taken as it stands; as spreadsheet dates, its unit would be days",),
            )
        return numbers
    places, distinct = pd.factorize(cells.to_numpy(object))
    entries = tidied(distinct, mark)
    present = [entry for entry in entries if not is_no_value(entry)]
    if not present:
        return Unusable("is empty")
    if sum(map(times.is_time, present[:50])) > len(present[:50]) / 2:
        return _times(entries, places, cells.index)
    found = [WITH_UNIT.fullmatch(e) if isinstance(e, str) and not is_number(e) else None for e in entries]
    suffixes = {match[2] for match in found if match}
    if len(suffixes) == 1 and (units in suffixes or not (units or any(map(is_number, present)))):
        entries, units = (
            [match[1] if match else e for match, e in zip(found, entries, strict=True)],
            suffixes.pop(),
        )

    values = [_value(entry, mark) for entry in entries]
    words = [place for place, value in enumerate(values) if value is None and not is_no_value(entries[place])]
    if (
        len(words) >= len(present) - len(words)
        and not any(found)
        and not any(is_misspelt(entries[p]) for p in words)
    ):
        return Labels(cells.fillna("").astype(str).str.strip().to_numpy())
    for place in words:
        if re.search(r"\d", str(entries[place])) and not _is_remark(entries[place]):
            return _damaged(entries[place], cells.index[np.argmax(places == place)], "a number")
    texts = ", ".join(repr(str(entries[place])[:20]) for place in words[:4])
    known = np.array([np.nan if value is None else value for value in values] + [np.nan])
    return Array(known[places], ROW, units, (f"text in {name} counts as missing: {texts}",) * bool(words))


def _are_day_numbers(name: str, cells: Any, units: str) -> bool:
    is_named = letter_of(name) == "t" and not units and cells.dtype.kind != "c"
    return is_named and bool(25_000 < cells.min() <= cells.max() < 60_000)


def _value(entry: Any, mark: str) -> complex | None:
    if type(entry) is float:
        return entry
    if not isinstance(entry, str):
        return float(entry) if is_number(entry) else None
    value = number(entry, mark)
    # `decimal_mark` has refused any table in which the other mark would be a matter of doubt.
    return number(entry, ",."[mark == ","]) if value is None else value


def _is_remark(entry: Any) -> bool:
    """Such as ``Total (120 rows)``, unlike a mistyped number."""
    return isinstance(entry, str) and bool(re.match(r"[^\W\d_]{3}", entry))


def _times(entries: list[Any], places: Any, rows: Any) -> Variable:
    known = [place for place, entry in enumerate(entries) if times.is_time(entry)]
    for place in set(range(len(entries))).difference(known):
        if re.search(r"\d", str(entries[place])) and not (
            _is_remark(entries[place]) or is_no_value(entries[place])
        ):
            return _damaged(entries[place], rows[np.argmax(places == place)], "a time")
    values = np.full(len(entries) + 1, np.nan)
    try:
        values[known], units = times.seconds([entries[place] for place in known])
    except InputError as error:
        return Unusable(str(error), damaged=True)
    return Array(values[places], ROW, units)


def _damaged(entry: Any, row: Any, kind: str) -> Unusable:
    return Unusable(
        f"holds {str(entry)[:40]!r} in row {row}, which is not {kind}; correct or empty it", damaged=True
    )
