"""Tables in text. pandas reads the values, once the separator and the header are known."""

import io
import re
import statistics
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pdesmith.data.contents import Caveat, Contents, check_size
from pdesmith.data.dialect import Dialect
from pdesmith.data.headers import is_unit
from pdesmith.data.tables import MAX_CELLS, MAX_COLUMNS, MOST_UNNAMED, table, text_columns
from pdesmith.data.tables.exports import TextLayout, described
from pdesmith.data.tables.head import (
    HEAD_ROWS,
    Head,
    Row,
    cells_of,
    head_of,
    holds_values,
    names_and_units,
    names_in,
    width,
)
from pdesmith.data.tables.numbers import WITH_UNIT, Marks, is_misspelt, is_number
from pdesmith.data.tables.sections import settings_in, starts_over, with_settings
from pdesmith.data.tables.times import is_iso, is_time
from pdesmith.errors import InputError
from pdesmith.language.files import decoded, read_text

MAX_BYTES = 300_000_000
MAX_LINE = 100 * MAX_COLUMNS
TOP_BYTES = 200_000
"""Of a larger file only so much is decoded here, if pandas can be left to read the rest."""
BLOCK_BYTES = 1 << 18
"""So many stay in the processor's cache."""
SAMPLE_ROWS = 50
SEPARATORS = "\t;|, "
_COMMENT = re.compile(r"[ \t]*(#(?![,;\t]|N/A|[A-Z/0]+[!?])|%|//|!)+ ?")
_QUOTED_ROW = re.compile(r'(?:(?:"(?:[^"]|"")*+"|[^",;\t|]*+)(?:[,;\t|]|$))*+')


def read(path: Path, dialect: Dialect) -> Contents:
    part = _top(path)
    top = part or read_text(path, MAX_BYTES)
    if re.match(r"\s*[<{]", top):
        raise InputError("it holds HTML, XML or JSON, not a table; save it as CSV")
    most = HEAD_ROWS + (dialect.header_rows or 0)
    lines = top.split("\n", most)[:most]
    if max(map(len, lines)) > MAX_LINE:
        raise InputError(f"it has a line longer than the limit of {MAX_LINE:,} characters")
    lines = _unwrapped(lines)
    separator = dialect.separator or _separator(lines, dialect)
    name = path.stem if path.suffix in (".dat", ".txt") else path.name
    export = described(name, top, separator, dialect.header_rows)
    layout = export or TextLayout(_head(lines, separator, dialect), separator, decimal=None)
    head, dialect = layout.head, replace(dialect, decimal=dialect.decimal or layout.decimal)

    *above, below = top.split("\n", head.start)
    if layout.rewrite or any(line.count('"') % 2 for line in above) or not _is_plain(below.encode()):
        part = None
    length, layout = _surveyed(path, layout) if part else (None, layout)
    values = _values(top if length else read_text(path, MAX_BYTES), layout)
    rows = [cells_of(line, layout.separator) for line in values.split("\n", HEAD_ROWS)[:HEAD_ROWS]]
    count = max(len(head.header), len(rows[0]))
    count = max([count, *(len(row) for row in rows if len(row) > count and holds_values(row))])
    if count > MAX_COLUMNS:
        raise InputError(f"it has {count:,} columns, more than the limit of {MAX_COLUMNS:,}")
    check_size([(length or values.count("\n"), count)], MAX_CELLS)
    if head.header and (first := next(filter(holds_values, rows), None)):
        _check_header(head, first, layout.separator)

    sample = list(zip_longest(*(row[:count] for row in rows[:SAMPLE_ROWS])))
    body = _body(path if length else values, layout, count, dialect, sample)
    if not export and _has_comments_within(path, lines, head.start, body) and starts_over(body):
        numbered = enumerate(read_text(path, MAX_BYTES).split("\n"), 1)
        if settings := settings_in({n: line for n, line in numbered if _COMMENT.match(line)}):
            spent = {n for values in settings.values() for n in values}  # and so are no header
            head = _head(["" if n in spent else line for n, line in enumerate(lines, 1)], separator, dialect)
            return table(*with_settings(head, body, settings, dialect.decimal), dialect, sample)
    return table(*_as_declared(layout, body), dialect, sample)


def _has_comments_within(path: Path, lines: list[str], start: int, body: Any) -> bool:
    """A comment leaves an empty row, so the file is seldom read again to tell."""
    is_likely = any(map(_COMMENT.match, lines)) and body[0].hasnans
    return is_likely and not _is_plain(path.read_bytes().split(b"\n", start)[-1])


def _top(path: Path) -> str | None:
    """The first lines of a large file whose lines pandas will count as we do."""
    if not TOP_BYTES < path.stat().st_size <= MAX_BYTES:
        return None
    with path.open("rb") as file:
        top = file.read(TOP_BYTES) + b"".join(islice(file, SAMPLE_ROWS))
    text = decoded(top)
    return text if text.count("\n") == top.count(b"\n") and b"\0" not in top else None


def _surveyed(path: Path, layout: TextLayout) -> tuple[int, TextLayout]:
    """The number of lines, and the layout with what the values show of padding."""
    length, is_padded = layout.head.start, layout.separator == " "
    with path.open("rb") as file:
        offset = sum(map(len, islice(file, length)))
    codes = np.asarray(np.memmap(path, np.uint8, "r"))[offset:]
    for start in range(0, len(codes), BLOCK_BYTES):
        length += int(np.count_nonzero(codes[start : start + BLOCK_BYTES] == ord("\n")))
        is_padded = is_padded or _is_padded(codes[start : start + BLOCK_BYTES + 1])
    return length, replace(layout, is_padded=is_padded or codes[:1].tobytes() == b" ")


def _is_padded(codes: NDArray[np.uint8]) -> bool:
    """Whether a space may begin a cell. One after a digit, as in a timestamp, is within a cell."""
    spaces = codes[1:] == ord(" ")
    return bool(spaces.any() and (spaces & (codes[:-1] - ord("0") > 9)).any())


def _unwrapped(lines: list[str]) -> list[str]:
    """A spreadsheet's cell may hold line breaks. Its row is put on one line, and empty ones follow."""
    for first in range(len(lines)):
        for last in range(first + 1, min(first + 20, len(lines))) if lines[first].count('"') % 2 else ():
            if _QUOTED_ROW.fullmatch(row := " ".join(lines[first : last + 1])):
                lines[first : last + 1] = row, *[""] * (last - first)
                break
    return lines


def _separator(lines: list[str], dialect: Dialect) -> str:
    """Of the marks that split the last lines into whole values, the one under which the header fits them."""
    lines = [line[:2000] for line in lines if line.strip()]
    header = next((line for line in reversed(lines[:-3]) if not re.match(r"\W*\d", line)), None)
    shares, ranks = {}, {}
    for place, mark in enumerate(SEPARATORS):
        rows = [cells_of(line, mark) for line in lines[-30:] if not _COMMENT.match(line)]
        cells = [cell.strip() for row in rows for cell in row[:30] if re.match(r"\W*\d", cell)]
        whole = [
            is_number(c) or is_time(c, dialect.date_format) or bool(WITH_UNIT.fullmatch(c)) for c in cells
        ]
        count = statistics.mode(map(len, rows or [[]]))
        names = len(cells_of(re.sub(r"\(.*?\)|\[.*?\]", "", header), mark)) if header else count
        is_sure = count > 1 and mark not in ", "  # a comma or a space may also stand within a number
        shares[mark] = sum(whole) / max(len(whole), 1)
        ranks[mark] = (
            is_sure,
            names >= min(count, 2),
            mark != dialect.decimal,
            count > 1,
            names == count,
            -place,
        )
    return max((mark for mark in shares if shares[mark] > max(shares.values()) - 0.1), key=ranks.__getitem__)


def _head(lines: list[str], separator: str, dialect: Dialect) -> Head:
    comments = [index for index, line in enumerate(lines) if _COMMENT.match(line)]
    rows = [[] if _COMMENT.match(line) else cells_of(line, separator) for line in lines]
    head = head_of(rows, dialect.header_rows)
    count = max(map(width, filter(holds_values, rows[head.start :])), default=0)
    if not head.header and (above := [index for index in comments if index < head.start]):
        head = _commented(head, [_COMMENT.sub("", lines[n], count=1) for n in above[-2:]], separator, count)
    if not head.header and dialect.header_rows is None:
        head = _narrow(head, rows, separator, count)
    head = _aligned(head, rows[head.start], separator) if head.header else head
    if separator == " " and len(head.header) > max(count, len(rows[head.start])):
        if dialect.header_rows is None:
            raise InputError(
                f"the header has {len(head.header)} names for {count} columns; put the names in quotes, or "
                f"pass --header-rows {head.start} to do without them"
            )
        return Head(head.start)
    return head


def _commented(head: Head, lines: list[str], separator: str, count: int) -> Head:
    """NumPy and many simulation programs write the header as the last comment, or above one with units."""
    rows = []
    for line in reversed(lines):
        options = (
            names_in(line) if mark == " " else cells_of(line, mark) for mark in (separator, *SEPARATORS)
        )
        if not (fitting := [cells for cells in (*options, cells_of(line, " ")) if len(cells) == count]):
            break
        rows.append(fitting[0])
    header, units = names_and_units(rows if rows and any(map(is_unit, rows[0])) else rows[:1])
    return replace(head, header=header, units=units)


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


def _aligned(head: Head, first: list[str], separator: str) -> Head:
    header, count = list(head.header), width(first)
    if separator == " " and (len(header) > count or any(name[:1] in "([" for name in header[1:] if name)):
        header = min(header, names_in(" ".join(header)), key=lambda names: abs(len(names) - count))
    is_labelled = not is_number(first[0]) or _are_whole(first[:1]) or is_number(header[0])
    if len(header) == count - 1 and separator != "," and is_labelled:
        header = ["", *header]  # R, and a wide table set apart by spaces, leave out the corner
    return replace(head, header=header)


def _check_header(head: Head, first: list[str], separator: str) -> None:
    if len(head.header) < width(first):
        hint = "if the numbers have commas in them, separate the columns with semicolons"
        raise InputError(
            f"the header has {len(head.header)} names, but line {head.start + 1} has {width(first)} values; "
            + (hint if separator == "," else "check --separator and --header-rows")
        )


def _is_plain(lines: bytes) -> bool:
    """ASCII, and no comments."""
    has_marks = any(mark in lines for mark in b"#%!\0") or (b"/" in lines and b"//" in lines)
    return lines.isascii() and not has_marks


def _values(text: str, layout: TextLayout) -> str:
    """From the first row of values on, with empty lines in the place of comments."""
    values = text.split("\n", layout.head.start)[-1]
    if not _is_plain(values.encode()):
        values = re.sub(rf"(?m)^{_COMMENT.pattern}.*", "", values)
    return layout.rewrite(values) if layout.rewrite else values


def _body(source: Path | str, layout: TextLayout, count: int, dialect: Dialect, sample: Sequence[Row]) -> Any:
    """pandas makes numbers only under a decimal mark that is certain. Otherwise the cells stay text."""
    proofs = Marks.of(sample).proofs
    mark = dialect.decimal or (next(iter(proofs)) if len(proofs) == 1 else None)
    parse = partial(_parsed, source, layout, count, na_values=dialect.words)
    if not dialect.date_format and (stamps := [n for n, cells in enumerate(sample) if is_iso(cells[0])]):
        parse = partial(parse, parse_dates=stamps, date_format="ISO8601")
    body = parse(decimal=mark or ".")
    is_certain = mark and Marks.of(text_columns(body, dialect)).proofs.keys() <= {mark}
    if not is_certain and (doubtful := [place for place in body if body[place].dtype.kind == "f"]):
        body = parse(dtype=dict.fromkeys(doubtful, object))
    if layout.separator == " " and body[count - 1].hasnans:
        _check_alignment(source, layout, count)
    return body


def _parsed(source: Path | str, layout: TextLayout, count: int, **options: Any) -> Any:
    start = layout.head.start
    options |= {"sep": r"\s+" if layout.separator == " " else layout.separator}
    options |= {"skipinitialspace": layout.is_padded}  # to look for spaces takes pandas a third longer
    options |= {"header": None, "index_col": False, "skip_blank_lines": bool(layout.time_base)}
    if isinstance(source, Path):
        with suppress(pd.errors.ParserError):  # the whole text will show where the fault is
            options |= {"compression": None, "encoding_errors": "replace"}
            body = pd.read_csv(source.resolve(), names=range(count), skiprows=start, **options)
            has_text = any(dtype.kind == "O" for dtype in body.dtypes)
            if not has_text or _is_plain(source.read_bytes()[TOP_BYTES:]):
                return body.set_axis(body.index + start + 1)
        source = _values(read_text(source, MAX_BYTES), layout)
    rest, *footer = source.rsplit("\n", 20)
    for place, line in enumerate(footer):  # a closing remark may have more words than the table has columns
        if re.match(r'"?[^\W\d]{3}|\W*$', line) and not holds_values(cells_of(line, layout.separator)):
            footer[place] = ""
    try:
        body = pd.read_csv(
            io.StringIO("\n".join([rest, *footer])), names=range(count + 1), low_memory=False, **options
        )
    except pd.errors.ParserError as error:
        found = re.search(r"line (\d+), saw (\d+)", str(error))  # pandas tells the cause in its message alone
        if found is None:
            raise InputError("a quotation mark is never closed") from None
        raise InputError(_too_long(int(found[1]) + start, count)) from None
    body.index += start + 1
    if (beyond := body.pop(count).dropna()).size:
        raise InputError(_too_long(beyond.index[0], count))
    return body


def _too_long(line: int, count: int) -> str:
    return f"line {line} has more than the table's {count} columns"


def _check_alignment(source: Path | str, layout: TextLayout, count: int) -> None:
    """Between spaces an empty cell leaves no trace, and the values after it would slip a column."""
    text = _values(read_text(source, MAX_BYTES), layout) if isinstance(source, Path) else source
    for number, line in enumerate(text.split("\n"), layout.head.start + 1):
        cells = line.split()
        if 0 < len(cells) < count and all(is_number(c) or is_time(c) or is_misspelt(c) for c in cells):
            raise InputError(
                f"line {number} has {len(cells)} of {count} values, and spaces do not show which "
                "is missing; write NaN for it"
            )


def _as_declared(layout: TextLayout, body: Any) -> tuple[Head, Any]:
    """Without the columns that hold no readings, and with one for a declared time base."""
    head = layout.head
    if None in head.header:
        body = body.drop(columns=[place for place, name in enumerate(head.header) if name is None])
        head = replace(head, header=[name for name in head.header if name is not None])
    if layout.time_base:
        start, step = layout.time_base
        body.insert(0, "t", start + step * np.arange(len(body)))
        said = Caveat(f"t starts at {start:g} s and goes in steps of {step:g} s, as the header declares")
        head = replace(head, header=["t [s]", *head.header], notes=(*head.notes, said))
    return head, body.set_axis(range(body.shape[1]), axis=1)
