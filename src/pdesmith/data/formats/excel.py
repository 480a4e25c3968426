"""Excel and OpenDocument workbooks. Of several sheets, a variable is named as in ``Sheet2.u``."""

import re
from pathlib import Path
from zipfile import ZipFile, is_zipfile

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook, PasswordError, SheetVisibleEnum

from pdesmith.data.contents import ROW, Array, Contents, NoValues, Unusable, arrays_in, check_size
from pdesmith.data.dialect import Dialect
from pdesmith.data.stored import loaded
from pdesmith.data.tables import MAX_CELLS, table
from pdesmith.data.tables.head import HEAD_ROWS, head_of
from pdesmith.data.tables.wide import VALUES
from pdesmith.errors import InputError

MAX_UNPACKED_BYTES = 300_000_000
FEWEST_ROWS = 10
"""Beside a longer one, a sheet with fewer holds notes or settings."""


def read(path: Path, dialect: Dialect) -> Contents:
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
                    sheets[sheet.name] = _sheet(book, sheet.name, dialect)
                except InputError as error:
                    faults[sheet.name] = error
    for name, fault in faults.items():
        if not sheets or not isinstance(fault, NoValues):
            raise InputError(f"sheet {name}: {fault}")
    return _joined(sheets)


def _sheet(book: CalamineWorkbook, name: str, dialect: Dialect) -> Contents:
    sheet = book.get_sheet_by_name(name)
    rows = sheet.to_python()
    top, left = sheet.start or (0, 0)
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():  # as pandas saves an index of t and x
        for row in (
            rows[first - top + 1 : last - top + 1]
            if first >= top and 0 <= column - left < sheet.width
            else ()
        ):
            row[column - left] = rows[first - top][column - left]
    stated = dialect.header_rows and max(dialect.header_rows - top, 0)
    head = head_of(rows[: HEAD_ROWS + (stated or 0)], stated)
    body = pd.DataFrame(rows[head.start :], range(top + head.start + 1, top + len(rows) + 1), dtype=object)
    return table(head, body.mask(body == "").infer_objects(), dialect)


def _joined(sheets: dict[str, Contents]) -> Contents:
    """Sheets called u and v, or u, x and t, are variables. Sheets called run1 and run2 are groups."""
    arrays = {name: arrays_in(sheet) for name, sheet in sheets.items()}
    if len(sheets) > 1 and (variables := _as_variables(arrays)):
        return variables
    sizes = {name: max((array.values.size for array in arrays[name].values()), default=0) for name in sheets}
    tables = [name for name in sheets if sizes[name] >= min(FEWEST_ROWS, max(sizes.values()))]
    slight: Contents = {
        name: Unusable("is a sheet with too few numbers") for name in sheets if name not in tables
    }
    if len(tables) == 1:
        return slight | sheets[tables[0]]
    return slight | {f"{name}.{member}": item for name in tables for member, item in sheets[name].items()}


def _as_variables(sheets: dict[str, dict[str, Array]]) -> Contents:
    """If each sheet holds one array, and the wide ones agree on their coordinates."""
    variables: Contents = {}
    edges: dict[str, Array] = {}
    for name, arrays in sheets.items():
        own = dict(arrays)
        if len(own) != 1 and (VALUES not in own or own[VALUES].dims == ROW):
            return {}
        variables[name] = own.pop(VALUES) if VALUES in own else own.popitem()[1]
        for letter, edge in own.items():
            if not np.array_equal(loaded(edges.setdefault(letter, edge).values), loaded(edge.values)):
                return {}
    is_numbered = len({re.sub(r"\d+", "", name) for name in sheets}) == 1
    return {} if is_numbered else {**edges, **variables}


def _check_extent(path: Path) -> None:
    """A sheet is loaded as a full rectangle, so two cells far apart cost as much as a full sheet."""
    if not is_zipfile(path):
        _check_bytes(path.stat().st_size)
        return
    with ZipFile(path) as archive:
        _check_bytes(sum(member.file_size for member in archive.infolist()))
        sheets = [name for name in archive.namelist() if name.startswith("xl/") and name.endswith(".xml")]
        check_size((_extent(archive.read(name)) for name in sheets), MAX_CELLS)


def _check_bytes(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"it unpacks to {size // 10**6:,} MB, more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB; "
            "save it as CSV or NetCDF"
        )


def _extent(sheet: bytes) -> tuple[int, int]:
    """The last row and column with a cell that is not empty."""
    rows = set(re.findall(rb"""r=["'][A-Za-z]+(\d+)["'][^>/]*>""", sheet))
    columns = set(re.findall(rb"""r=["']([A-Za-z]+)\d+["'][^>/]*>""", sheet))
    numbers = (sum(26**power * (code - 64) for power, code in enumerate(c.upper()[::-1])) for c in columns)
    return max(map(int, rows), default=0), max(numbers, default=0)
