"""One column of cells as numbers, times or words."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdesmith.data.contents import ROW, Array, Caveat, Labels, Unusable, Variable, variable
from pdesmith.data.coordinates import letter_meant
from pdesmith.data.dialect import Dialect
from pdesmith.data.tables import times
from pdesmith.data.tables.numbers import (
    WITH_UNIT,
    is_misspelt,
    is_no_value,
    is_number,
    long_exponents,
    number,
    tidy,
)
from pdesmith.data.units import LENGTHS, TIMES, plain
from pdesmith.errors import InputError


def column(name: str, cells: Any, units: str, dialect: Dialect) -> Variable:
    """`cells` is a Series whose index is the row's number in the file."""
    item: Variable
    cells = cells.dt.tz_convert(None) if isinstance(cells.dtype, pd.DatetimeTZDtype) else cells
    try:
        if cells.dtype.kind in "fciumM" and isinstance(cells.dtype, np.dtype):
            item = (
                variable(cells.to_numpy(), ROW, units)
                if cells.iloc[:1].count() or cells.count()
                else Unusable("is empty")
            )
        else:
            cells = cells.mask(cells.isin(dialect.words)) if dialect.words else cells
            item = (
                _times(cells, dialect)
                if holds_times(cells, dialect)
                else _numbers(name, cells, units, dialect)
            )
        return _dated(name, item, dialect) if isinstance(item, Array) and not item.units else item
    except InputError as error:
        return Unusable(str(error), damaged=True)


def holds_times(cells: Any, dialect: Dialect) -> bool:
    if cells.dtype.kind not in "OM":
        return False
    first = cells.iloc[:1000] if cells.iloc[:1000].count() else cells
    present = [cell for cell in first.dropna().unique()[:50] if not is_no_value(cell)]
    return sum(times.is_time(cell, dialect.date_format) for cell in present) > len(present) / 2


def _numbers(name: str, cells: Any, units: str, dialect: Dialect) -> Variable:
    cells = cells.astype(object)
    is_plain = dialect.decimal != "," and pd.api.types.infer_dtype(cells) != "boolean"
    parsed = pd.to_numeric(cells, errors="coerce") if is_plain else pd.Series(np.nan, cells.index)
    rest = cells[parsed.isna()].dropna()
    known = {cell: number(cell, dialect.decimal) for cell in rest.unique() if not is_no_value(cell)}
    known |= long_exponents([cell for cell, value in known.items() if value is None], cells)
    words = [cell for cell, value in known.items() if value is None]
    has_numbers = parsed.count() > 0 or len(words) < len(known)

    with_unit = {word: found for word in words if (found := WITH_UNIT.fullmatch(tidy(str(word))))}
    suffixes = {found[2] for found in with_unit.values()}
    if len(suffixes) == 1 and (units in suffixes or not (units or has_numbers)):
        known |= {word: number(found[1], dialect.decimal) for word, found in with_unit.items()}
        words, units = [word for word in words if known[word] is None], suffixes.pop()
    values = np.array([np.nan if known.get(cell) is None else known[cell] for cell in rest])
    full = parsed.to_numpy(np.result_type(float, parsed.dtype, values), copy=True)
    full[(parsed.isna() & cells.notna()).to_numpy()] = values

    if not words:
        return Unusable("is empty") if np.isnan(full).all() else Array(full, ROW, units)
    if len(words) >= pd.Series(full).nunique() and not with_unit and not any(map(is_misspelt, words)):
        return Labels(cells.fillna("").astype(str).str.strip().to_numpy())
    if fault := mixed_units(with_unit):
        raise InputError(fault)
    _refuse_mistyped(words, cells, "a number")
    texts = ", ".join(repr(str(word)[:20]) for word in words[:4])
    return Array(full, ROW, units, (Caveat(f"text in {name} counts as missing: {texts}"),))


def mixed_units(cells: Iterable[object]) -> str | None:
    """What to say of lengths or times such as ``25 cm`` beside ``1 m``, or beside a bare number."""
    examples: dict[str, str] = {}
    for text in (tidy(str(cell)) for cell in cells):
        found = WITH_UNIT.fullmatch(text)
        if not (found or is_number(text)):
            return None
        examples.setdefault(found[2] if found and not is_number(text) else "", text)
    if len(examples) < 2 or not any(plain(unit) in (*LENGTHS, *TIMES) for unit in examples):
        return None
    first, second, *_ = examples.values()
    return f"mixes units, as in {first!r} and {second!r}; nothing is converted, so write one unit throughout"


def _times(cells: Any, dialect: Dialect) -> Array:
    places, distinct = pd.factorize(cells.to_numpy(object))
    is_time = np.array([times.is_time(cell, dialect.date_format) for cell in distinct])
    _refuse_mistyped([cell for cell in distinct[~is_time] if not is_no_value(cell)], cells, "a time")
    values = np.full(len(distinct) + 1, np.nan)  # an empty cell has the place -1
    values[:-1][is_time], units = times.seconds(pd.Series(map(str, distinct[is_time])), dialect.date_format)
    return Array(values[places], ROW, units)


def _dated(name: str, numbers: Array, dialect: Dialect) -> Array:
    """A column with the name of a time may hold dates in the form of numbers."""
    values = pd.Series(numbers.values, copy=False)
    is_named = letter_meant(name, numbers) == "t" or re.search(r"(?i)dat(e|um)|yymm|^column1$", name)
    if name == "T" or not is_named or dialect.date_format == "none" or values.dtype.kind == "c":
        return numbers
    if dates := times.compact_seconds(values, dialect.date_format):
        said = Caveat(f"{name} is read as dates, in seconds; if it holds numbers, pass --date-format none")
        return Array(dates[0], ROW, dates[1], (said,))
    if values.iloc[:1000].dropna().between(25_000, 60_000).all() and values.max() < 60_000:
        said = Caveat(f"{name} is taken as it stands; as spreadsheet dates, its unit would be days")
        return replace(numbers, notes=(*numbers.notes, said))
    return numbers


def _refuse_mistyped(words: list[Any], cells: Any, kind: str) -> None:
    """A word with a digit is a mistyped value, unless it is a remark such as ``Total (120 rows)``."""
    for word in words:
        if re.search(r"\d", str(word)) and not re.match(r"\s*[^\W\d_]{3}", str(word)):
            text = str(word).strip()[:40]
            flag = "give its --date-format" if text.count(":") > 1 else "name it with --missing"
            row = (cells == word).idxmax()
            hint = "; --header-rows says where the values begin" if row < cells.index[0] + 30 else ""
            raise InputError(f"holds {text!r} in row {row}, which is not {kind}; correct it, or {flag}{hint}")
