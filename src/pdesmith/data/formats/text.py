"""Tables in text: CSV, TSV, and columns set apart by semicolons, bars or spaces."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from pdesmith.data.contents import Contents, check_size
from pdesmith.data.tables import MAX_CELLS, MAX_COLUMNS, MOST_UNNAMED, table
from pdesmith.data.tables.head import HEAD_ROWS, Head, head_of, holds_values, width
from pdesmith.data.tables.numbers import is_no_value, is_number
from pdesmith.data.tables.times import is_time
from pdesmith.errors import InputError
from pdesmith.language.files import read_text

MAX_BYTES = 300_000_000
SEPARATORS = "\t;|, "
"""Of those that split the lines equally well the first wins: beside semicolons, a comma is no separator."""
_COMMENT = re.compile(r"[ \t]*(#(?![,;\t]|N/A|[A-Z/0]+[!?])|%|//|!)+ ?")


def read(path: Path, dialect: object) -> Contents:
    text = read_text(path, MAX_BYTES)
    lines = text.split("\n", HEAD_ROWS)[:HEAD_ROWS]
    if re.match(r"\s*[<{]", text):
        raise InputError("it holds HTML, XML or JSON, not a table; save it as CSV")
    separator = max(SEPARATORS, key=lambda candidate: _merit(lines, candidate))
    comments = {index for index, line in enumerate(lines) if _COMMENT.match(line)}
    rows = [[] if index in comments else _cells(line, separator) for index, line in enumerate(lines)]
    head = head_of(rows)
    count = max(width(row) for row in rows[head.start :] if holds_values(row))
    if not head.header and (above := [index for index in comments if index < head.start]):
        head = _commented(head, _COMMENT.sub("", lines[max(above)], count=1), separator, count)
    if not head.header:
        head = _narrow(head, rows, separator, count)
    if head.header:
        head = _aligned(head, rows[head.start], separator)
    count = max(count, len(head.header), len(rows[head.start]))
    if count > MAX_COLUMNS:
        raise InputError(f"it has {count:,} columns, more than the limit of {MAX_COLUMNS:,}")
    check_size([(text.count("\n"), count)], MAX_CELLS)

    values = text.split("\n", head.start)[-1]
    if re.search(r"\n[ \t]*[#%/!]", values):
        values = re.sub(rf"(?m)^{_COMMENT.pattern}.*", "", values)
    body = _body(values, separator, count, head.start)
    if separator == " ":
        _check_alignment(body, values, head.start)
    return table(head, body)


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(
            csv.reader(
                [line.strip() if separator == " " else line], delimiter=separator, skipinitialspace=True
            ),
            [],
        )
    except csv.Error:
        return []


def _merit(lines: list[str], separator: str) -> float:
    """How well a separator splits the last lines into values, from 0 to 1."""
    rows = [_cells(line[:2000], separator)[:30] for line in [line for line in lines if line.strip()][-30:]]
    cells = [cell.strip() for row in rows for cell in row if not is_no_value(cell)]
    share = sum(is_number(cell) or is_time(cell) for cell in cells) / max(len(cells), 1)
    if Counter(map(len, rows)).most_common(1)[0][0] == 1:
        words = [re.sub(r"[\[(].*", "", line) for line in lines if line.strip() and not is_number(line)]
        if any("," in cell for cell in cells) and (not words or "," in words[-1]):
            return 0  # 0,5 is one number only under a header of one name
        return (share > 0.5) * (not any(re.match(r"\S*\d\S* ", cell) for cell in cells))
    if separator == " " or not share:
        return share
    if separator == "," and any(re.fullmatch(r"\d+([eE][-+]\d+)? +-?\d+", cell) for cell in cells):
        return 0  # as in 0,5 1,5
    return min(1, 0.3 + 1.5 * share) if separator == "," else 1  # there may be columns of words


def _commented(head: Head, line: str, separator: str, count: int) -> Head:
    """NumPy and COMSOL write the header as the last comment."""
    for candidate in (separator, *SEPARATORS):
        cells = _cells(line, candidate)
        cells = _words(line) if candidate == " " and len(cells) != count else cells
        if len(cells) == count:
            return replace(head, header=cells)
    return head


def _narrow(head: Head, rows: Sequence[list[str]], separator: str, count: int) -> Head:
    """A header with fewer cells than the values: it lacks its corner, or decimal commas split the values."""
    first = rows[head.start]
    if separator == " " and len(first) == count - 1 >= MOST_UNNAMED:
        return replace(head, start=head.start + 1, header=first)
    if separator == "," and head.start and width(rows[head.start - 1]) > 1 and _are_whole(first):
        return replace(head, header=rows[head.start - 1])
    return head


def _are_whole(cells: Sequence[str]) -> bool:
    return all(re.fullmatch(r"-?\d+([eE][-+]?\d+)?", cell) for cell in cells)


def _words(line: str) -> list[str]:
    """Names set apart by spaces, each with the unit or the position that follows it."""
    return re.findall(r"\S+(?: +(?:\([^()]*\)|\[[^][]*\]))?(?: @ \S+)?", line)


def _aligned(head: Head, first: list[str], separator: str) -> Head:
    header, count = list(head.header), width(first)
    if separator == " " and len(header) > count:
        header = _words(" ".join(header))
        if len(header) > count:
            raise InputError(
                f"the header has {len(header)} names for {count} columns; "
                "separate the columns with commas or tabs"
            )
    is_labelled = not is_number(first[0]) or _are_whole(first[:1]) or is_number(header[0])
    if len(header) == count - 1 and separator != "," and is_labelled:
        header = ["", *header]  # R, and a wide table set apart by spaces, leave out the corner
    if len(header) < count:
        hint = "; if the numbers have commas in them, separate the columns with semicolons" * (
            separator == ","
        )
        raise InputError(
            f"the header has {len(header)} names, but line {head.start + 1} has {count} values{hint}"
        )
    return replace(head, header=header)


def _body(text: str, separator: str, count: int, start: int) -> pd.DataFrame:
    """Only without commas in its numbers can a table be left to pandas: ``1.234`` then has one meaning."""
    has_commas = bool(
        re.search(r"\d,\d|\.\d{3}\.\d" if separator != "," else r'"[^",\n]*\d,\d[^"\n]*"', text)
    )
    try:
        body = pd.read_csv(
            io.StringIO(text),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            names=range(count + 1),
            index_col=False,
            dtype=object if has_commas else None,
            skipinitialspace=True,
            skip_blank_lines=False,
            float_precision="round_trip",
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        found = re.search(r"line (\d+), saw (\d+)", str(error))
        if found is None:
            raise InputError("a quotation mark is never closed") from None
        raise InputError(_too_long(int(found[1]) + start, count)) from None
    body.index += start + 1
    if (beyond := body.pop(count).dropna()).size:
        raise InputError(_too_long(beyond.index[0], count))
    return body


def _too_long(line: int, count: int) -> str:
    return f"line {line} has more than the table's {count} columns"


def _check_alignment(body: pd.DataFrame, text: str, start: int) -> None:
    """Between spaces an empty cell leaves no trace, and the values after it would slip a column."""
    for number, line in enumerate(text.split("\n"), start + 1) if body.iloc[:, -1].isna().any() else ():
        cells = line.split()
        if 0 < len(cells) < body.shape[1] and all(map(is_number, cells)):
            raise InputError(
                f"line {number} has {len(cells)} of {body.shape[1]} values, and spaces do not show which "
                "is missing; write NaN for it"
            )
