"""Excel and OpenDocument workbooks. Of several sheets, a variable is named as in ``Sheet2.u``."""

import re
from pathlib import Path
from zipfile import ZipFile, is_zipfile

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook, PasswordError, SheetVisibleEnum

from pdesmith.data.contents import ROW, Contents, Unusable, arrays_in, check_size
from pdesmith.data.stored import loaded
from pdesmith.data.tables import MAX_CELLS, table
from pdesmith.data.tables.head import HEAD_ROWS, head_of
from pdesmith.data.tables.wide import VALUES
from pdesmith.errors import InputError

MAX_UNPACKED_BYTES = 300_000_000


def read(path: Path) -> Contents:
    _check_extent(path)
    sheets: dict[str, Contents] = {}
    faults: dict[str, InputError] = {}
    with path.open("rb") as file:
        try:
            book = CalamineWorkbook.from_filelike(file)
        except PasswordError:
            raise InputError("it is protected by a password; save it without") from None
        for sheet in book.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible:
                try:
                    sheets[sheet.name] = _sheet(book, sheet.name)
                except InputError as error:
                    faults[sheet.name] = error
    for name, fault in faults.items():
        if not sheets or "holds no" not in str(fault):
            raise InputError(f"sheet {name}: {fault}")
    return _joined(sheets)


def _sheet(book: CalamineWorkbook, name: str) -> Contents:
    sheet = book.get_sheet_by_name(name)
    rows = sheet.to_python()
    head = head_of(rows[:HEAD_ROWS])
    first = (sheet.start or (0, 0))[0] + 1
    body = pd.DataFrame(rows[head.start :], range(first + head.start, first + len(rows)), dtype=object)
    return table(head, body.mask(body == "").infer_objects())


def _joined(sheets: dict[str, Contents]) -> Contents:
    """Sheets called u and v, or u, x and t, are variables. Sheets called run1 and run2 are groups."""
    sizes = {name: sum(a.values.size for a in arrays_in(sheet).values()) for name, sheet in sheets.items()}
    is_single = {
        name: (VALUES in sheet and getattr(sheet[VALUES], "dims", ROW) != ROW) or len(sheet) == 1
        for name, sheet in sheets.items()
    }
    tables = [name for name in sheets if sizes[name] > max(sizes.values()) / 50 and sizes[name] > 20]
    if len(sheets) == 1 or (
        len(tables) == 1 and not any(is_single[name] for name in sheets if name not in tables)
    ):
        rest = {
            f"sheet {name}": Unusable("holds too few numbers")
            for name in sheets
            if tables and name not in tables
        }
        return sheets[(tables or list(sheets))[0]] | rest
    if all(is_single.values()) and len({re.sub(r"\d+", "", name) for name in sheets}) > 1:
        edges = [
            {n: a for n, a in arrays_in(sheet).items() if n != VALUES}
            for sheet in sheets.values()
            if len(sheet) > 1
        ]
        if all(
            e.keys() == edges[0].keys()
            and all(np.array_equal(loaded(e[n].values), loaded(edges[0][n].values)) for n in e)
            for e in edges
        ):
            variables = {
                name: sheet.get(VALUES) or next(iter(sheet.values())) for name, sheet in sheets.items()
            }
            return {**(edges[0] if edges else {}), **variables}
    return {f"{name}.{member}": item for name, sheet in sheets.items() for member, item in sheet.items()}


def _check_extent(path: Path) -> None:
    """A sheet is loaded as a full rectangle, so two cells far apart cost as much as a full sheet."""
    if not is_zipfile(path):
        size, members = path.stat().st_size, []
    else:
        with ZipFile(path) as archive:
            members = archive.infolist()
        size = sum(member.file_size for member in members)
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"it unpacks to {size // 10**6:,} MB, more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB; save it as CSV or NetCDF"
        )
    shapes = []
    for member in members:
        if member.filename.startswith("xl/") and member.filename.endswith(".xml"):
            with ZipFile(path) as archive:
                text = archive.read(member)
            columns = set(re.findall(rb"""\sr=["']([A-Za-z]+)\d+["'][^>/]*>""", text))
            rows = set(re.findall(rb"""\sr=["'][A-Za-z]+(\d+)["'][^>/]*>""", text))
            if columns:
                last = max(columns, key=lambda letters: (len(letters), letters)).upper()
                shapes.append(
                    (
                        max(map(int, rows)),
                        sum(26**power * (code - 64) for power, code in enumerate(last[::-1])),
                    )
                )
    check_size(shapes, MAX_CELLS)
