"""What a user can state about the way in which a table is written. Whatever is None is worked out."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TypeAlias

from pdesmith.errors import InputError

Markers: TypeAlias = str | float | Iterable[str | float]
"""Numbers or texts that stand for no reading."""

DATE_ORDERS = ("dmy", "mdy", "ymd")
_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "point": ".", "dot": "."}
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*|,\d\d?)?|\.\d+)([eE][-+]?\d+)?")
_SEPARATORS = "\t ,;|:&~^/\\@="


@dataclass(frozen=True)
class Dialect:
    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    date_format: str | None = None
    """One of `DATE_ORDERS`, a pattern of ``strptime``, or ``"none"`` if numbers only look like dates."""
    header_rows: int | None = None
    """The number of lines above the first row of values."""
    missing: tuple[str, ...] = ()

    @property
    def markers(self) -> list[float]:
        """The numbers among `missing`. They hold only for the readings: 0 or -1 may well be a position."""
        return [float(text.replace(",", ".")) for text in self.missing if _NUMBER.fullmatch(text)]

    @property
    def words(self) -> list[str]:
        """The rest of `missing`, which hold in any column of a table."""
        return [text for text in self.missing if not _NUMBER.fullmatch(text)]


UNSTATED = Dialect()


def parsed_dialect(
    separator: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    date_format: str | None = None,
    header_rows: int | None = None,
    missing: Markers | None = (),
) -> Dialect:
    decimal, thousands = _mark("--decimal", decimal, ".,"), _mark("--thousands", thousands, ".,' ")
    if decimal and decimal == thousands:
        raise InputError(f"--decimal and --thousands are both {decimal!r}; they must differ")
    if date_format not in (None, "none", *DATE_ORDERS) and not _is_pattern(date_format):
        raise InputError(
            f"--date-format must be dmy, mdy, ymd, none or a pattern such as %d/%m/%Y, not {date_format!r}"
        )
    if header_rows is not None and not (isinstance(header_rows, int) and header_rows >= 0):
        raise InputError(f"--header-rows must be a whole number from 0, not {header_rows!r}")
    markers = missing if isinstance(missing, Iterable) and not isinstance(missing, str) else [missing]
    return Dialect(
        _mark("--separator", separator, _SEPARATORS),
        decimal or {".": ",", ",": "."}.get(thousands or ""),
        thousands,
        date_format,
        header_rows,
        tuple(str(marker).strip() for marker in markers if marker is not None),
    )


def _mark(flag: str, given: str | None, allowed: Collection[str]) -> str | None:
    mark = given and _NAMES.get(str(given).lower(), given)
    if mark is not None and mark not in tuple(allowed):
        shown = " or ".join({"\t": "tab", " ": "space"}.get(one, one) for one in allowed)
        raise InputError(f"{flag} takes {shown}; not {given!r}")
    return mark


def _is_pattern(text: object) -> bool:
    directives = re.findall("%(.?)", text) if isinstance(text, str) else []
    return 0 < len(directives) == len(set(directives) & set("aAbBdfHIjmMpSyYzZ"))
