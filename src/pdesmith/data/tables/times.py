"""Timestamps and clock times as seconds."""

import datetime
import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pdesmith.errors import InputError

DAY = 86_400
_CLOCK = re.compile(r"(?i)(?:(\d+) days?,? )?(\d+):(\d\d)(?::(\d\d))?([.,]\d+)?(?: ?([ap])m)?")
_OF_DAY = r"\d\d?(?::\d\d){1,2}(?:[.,]\d+)?(?: ?[AaPp][Mm])?(?: ?[A-Z]{1,4})?(?: ?[-+]\d\d(?::?\d\d)?)?"
_YEAR_FIRST = re.compile(rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?(?:[T ]{_OF_DAY})?|\d{{8}}T\d{{6}}(?:\.\d+)?Z?")
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d)(?:[T ,]+({_OF_DAY}))?")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH_NAME = re.compile(
    rf"(?i)(?:[a-z]{{3,9}},? )?(?:\d\d?[ -]{_MONTH}|{_MONTH} \d\d?),?[ -]\d{{2,4}}(?:,? {_OF_DAY})?"
)


def is_time(cell: object) -> bool:
    if not isinstance(cell, str):
        return isinstance(cell, datetime.date | datetime.time | datetime.timedelta) and cell is not pd.NaT
    text = cell.strip()
    return any(pattern.fullmatch(text) for pattern in (_YEAR_FIRST, _CLOCK, _YEAR_LAST, _MONTH_NAME))


def is_clock(cell: object) -> bool:
    return bool(_CLOCK.fullmatch(str(cell).strip()))


def seconds(cells: list[Any]) -> tuple[NDArray[np.float64], str]:
    """Seconds from the earliest of cells that are all times, and the units that say so."""
    texts = [str(cell).strip() for cell in cells]
    if all(map(is_clock, texts)):
        return _of_clocks(texts)
    texts = [re.sub(r"(:\d\d),(\d)", r"\1.\2", text) for text in texts]
    parts = [_YEAR_LAST.fullmatch(text) for text in texts]
    if not any(parts):
        return _elapsed(_dates(texts))
    if not all(parts):
        one, other = (
            next(t for t, p in zip(texts, parts, strict=True) if bool(p) == kind) for kind in (True, False)
        )
        raise InputError(
            f"mixes dates such as {one} and {other}, so day and month may be swapped; write all as 2024-01-31"
        )
    readings = []
    for month, day in [(3, 1)] if "." in texts[0][:3] else [(3, 1), (1, 3)]:  # with dots, the day comes first
        try:
            readings.append(
                _elapsed(
                    _dates(
                        [
                            f"{_year(p[4])}-{p[month]:0>2}-{p[day]:0>2} {p[5] or ''}".strip()
                            for p in parts
                            if p
                        ]
                    )
                )
            )
        except InputError:
            continue
    if not readings:
        raise InputError(
            f"holds dates such as {texts[0]} that fit neither day/month nor month/day; "
            "write them as 2024-01-31"
        )
    if not np.array_equal(readings[0][0], readings[-1][0]):
        raise InputError(
            f"holds dates such as {texts[-1]}, which may be day/month or month/day; write them as 2024-01-31"
        )
    return (
        readings[0]
        if len({units for _, units in readings}) == 1
        else (readings[0][0], f"s since {texts[readings[0][0].argmin()]}")
    )


def _year(digits: str) -> str:
    return digits if len(digits) == 4 else ("20" if digits < "69" else "19") + digits


def _dates(texts: list[str]) -> Any:
    if len({bool(re.search(r":\d\d(\.\d+)? ?(Z|UTC|[-+]\d\d(:?\d\d)?)$", text)) for text in texts}) > 1:
        raise InputError("holds times with a time zone and times without; give all one or none")
    try:
        return pd.to_datetime(texts, format="ISO8601", utc=True)
    except ValueError:
        pass
    impossible = [text for text in texts if re.match(r"\d{4}-(1[3-9]|[2-9]\d)", text)]
    with warnings.catch_warnings(action="error"):  # pandas only warns when it ignores a time zone
        try:
            if not impossible:
                return pd.to_datetime(texts, format="mixed", utc=True)
        except (ValueError, Warning, OverflowError):
            pass
    raise InputError(
        f"holds dates that cannot be read, such as {(impossible or texts)[0]}; "
        "write them as 2024-01-31 13:00:00"
    )


def _elapsed(dates: Any) -> tuple[NDArray[np.float64], str]:
    start = dates.min()
    return np.asarray((dates - start) / pd.Timedelta(1, "s"), float), f"s since {start.tz_localize(None)}"


def _of_clocks(texts: list[str]) -> tuple[NDArray[np.float64], str]:
    values = []
    for found in filter(None, map(_CLOCK.fullmatch, texts)):
        days, first, second, third, fraction, half = found.groups()
        if third is None and fraction is None and half is None:
            raise InputError(
                f"holds times such as {found[0]}, which may be hours:minutes or minutes:seconds; "
                "write them as 13:05:00"
            )
        hours, minutes, whole = (
            (0, first, second) if third is None and fraction else (first, second, third or 0)
        )
        hours = int(hours) % 12 + 12 * (half.lower() == "p") if half else int(hours)
        values.append(
            int(days or 0) * DAY
            + 3600 * hours
            + 60 * int(minutes)
            + int(whole)
            + float((fraction or "0").replace(",", "."))
        )
    times = np.array(values)
    gaps = np.diff(np.unique(times))
    period = 3600 if texts[0].count(":") == 1 and not texts[0].lower().endswith("m") else DAY
    if (
        len(gaps) > 1
        and times.max() < period
        and gaps.max() > 2 * max(period - np.ptp(times), np.median(gaps))
    ):
        raise InputError(
            "holds clock times that seem to start again from zero, as at midnight; add the date to them"
        )
    return times - times.min(), f"s since {texts[times.argmin()]}"
