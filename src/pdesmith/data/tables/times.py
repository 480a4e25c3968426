"""Timestamps and clock times as seconds. pandas parses them; what is decided here is which way round."""

import datetime
import re
import shlex
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pdesmith.data.dialect import DATE_ORDERS
from pdesmith.errors import InputError

Seconds = tuple[NDArray[np.float64], str]
"""Seconds from the earliest time, and the units that say so."""

_CLOCK = re.compile(r"(?i)(\d+ days?,? )?\d+:\d\d(:\d\d)?([.,]\d+)?( ?[ap]m)?")
_OF_DAY = r"\d\d?(?::\d\d){1,2}(?:[.,]\d+)?(?: ?[AaPp][Mm])?(?: ?[A-Z]{1,4})?(?: ?[-+]\d\d(?::?\d\d)?)?"
_YEAR_FIRST = re.compile(
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?(?:[T _]{_OF_DAY})?|\d{{4}}-\d\d|\d{{8}}[T _]\d{{4,6}}(?:\.\d+)?Z?"
    rf"|\d{{8}} {_OF_DAY}"
)
_ANY_ORDER = re.compile(rf"\d\d?([-/.])\d\d?\1(?:\d{{4}}|\d\d)(?:[T ,]+{_OF_DAY})?")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH_NAME = re.compile(
    rf"(?i)(?:[a-z]{{3,9}},? )?(?:\d\d?[ -]{_MONTH}|{_MONTH} \d\d?),?[ -]\d{{2,4}}(?:,? {_OF_DAY})?"
)
_COMPACT = {
    4: ("%H%M",),
    5: ("%H%M%S",),
    6: ("%Y%m", "%y%m%d", "%H%M%S"),
    7: ("%Y%j",),
    8: ("%Y%m%d",),
    10: ("%Y%m%d%H",),
    12: ("%Y%m%d%H%M",),
    14: ("%Y%m%d%H%M%S",),
}
"""What a whole number of so many digits may spell. Under eight digits it is more often just a number."""
_YEARS = (1800, 2099)


def is_time(cell: object, date_format: str | None = None) -> bool:
    if not isinstance(cell, str):
        return isinstance(cell, datetime.date | datetime.time | datetime.timedelta) and cell is not pd.NaT
    text = cell.strip()
    if _ANY_ORDER.fullmatch(text) or any(p.fullmatch(text) for p in (_YEAR_FIRST, _CLOCK, _MONTH_NAME)):
        return True
    return is_pattern(date_format) and not text.isdigit() and _matched([text], date_format).notna().all()


def is_clock(cell: object) -> bool:
    return bool(_CLOCK.fullmatch(str(cell).strip()))


def is_pattern(date_format: str | None) -> bool:
    return "%" in (date_format or "")


def is_iso(cell: str | None) -> bool:
    return bool(re.match(r"\d{4}-\d\d-\d\d", cell or ""))


def seconds(texts: Any, date_format: str | None) -> Seconds:
    """`texts` is a Series of which every item `is_time`."""
    texts = texts.str.strip()
    if is_clock(texts.iloc[0]) and texts.str.fullmatch(_CLOCK).all():
        return _of_clocks(_with_points(texts), date_format)
    if is_pattern(date_format):
        dates = _matched(texts, date_format)
        if dates.isna().any():
            raise InputError(
                f"holds {texts[dates.isna()].iloc[0]}, which does not fit "
                f"--date-format {shlex.quote(str(date_format))}"
            )
        return elapsed(dates)
    texts = _with_points(texts) if "," in "".join(texts.array.to_numpy()) else texts
    is_open = texts.str.match(r"\d\d?[-/.]\d")  # of all times, only those of _ANY_ORDER begin so
    if not is_open.any():
        return elapsed(_dates(texts.str.replace("_", " ")))
    if not is_open.all():
        raise InputError(
            f"mixes dates such as {texts[is_open].iloc[0]} and {texts[~is_open].iloc[0]}, "
            "so day and month may be swapped; write all as 2024-01-31"
        )
    return _in_the_one_order(texts, date_format if date_format in DATE_ORDERS else None)


def compact_seconds(numbers: Any, date_format: str | None) -> Seconds | None:
    """For a Series of numbers that spell dates, as 20240131 does. None if they are just numbers."""
    some = numbers.iloc[:: -(len(numbers) // 100 + 1)]
    patterns = [date_format] if is_pattern(date_format) else _COMPACT.get(len(f"{some.max():.0f}"), ())
    readings = {p: _spelt(numbers, str(p)) for p in patterns if _spelt(some, str(p)) is not None}
    readings = {pattern: elapsed(dates) for pattern, dates in readings.items() if dates is not None}
    if not readings or is_pattern(date_format) or numbers.max() >= 10**7:
        return next(iter(readings.values()), None)
    if rivals := [p for p, (times, _) in readings.items() if 2 * _unevenness(times) < _unevenness(numbers)]:
        choices = " or ".join(f"--date-format {pattern}" for pattern in (*rivals, "none"))
        raise InputError(f"holds numbers such as {numbers.max():.0f}, which may spell times; pass {choices}")
    return None


def _spelt(numbers: Any, pattern: str) -> Any:
    if (numbers % 1 > 0).any() or numbers.min() < 0:
        return None
    length = len(datetime.date(2000, 1, 1).strftime(pattern))
    dates = _matched(numbers.map(f"{{:0{length}.0f}}".format, na_action="ignore"), pattern)
    wrong = numbers[~dates.dt.year.between(*_YEARS)].dropna()
    if length >= 8 and 0 < len(wrong) <= numbers.count() / 10:
        raise InputError(f"holds dates, but also {wrong.iloc[0]:.0f}; correct it, or pass --date-format none")
    return dates if wrong.empty else None


def _unevenness(times: Any) -> float:
    steps = np.diff(np.unique(times[np.isfinite(times)]))
    return float(steps.max() / steps.min()) if len(steps) else 1.0


def elapsed(dates: Any) -> Seconds:
    start = dates.min()
    return ((dates - start) / pd.Timedelta(1, "s")).to_numpy(float), f"s since {start.tz_localize(None)}"


def _with_points(texts: Any) -> Any:
    return texts.str.replace(r"(?<=:\d\d),(?=\d)", ".", regex=True)


def _matched(texts: Any, pattern: str | None) -> Any:
    return pd.to_datetime(pd.Series(texts), format=pattern, errors="coerce", utc=True)


def _in_the_one_order(texts: Any, stated: str | None) -> Seconds:
    """Of dates such as 01/02/24. With dots, the day comes before the month."""
    fronts = texts.str.replace(r"[T ,].*", "", regex=True)
    places, days = pd.factorize(fronts)
    moments, clocks = pd.factorize(pd.Series(map(str.removeprefix, texts.tolist(), fronts.tolist())))
    midnight = pd.Timestamp("2000-01-01", tz="UTC")
    clocks = pd.Series(clocks).str.lstrip("T ,")
    of_day = (_dates(("2000-01-01 " + clocks).str.strip()) - midnight).array[moments]
    parts = pd.Series(days).str.split("[-/.]", expand=True)
    readings = {}
    for order in [stated] if stated else ["dmy", "ymd"] if "." in days[0] else DATE_ORDERS:
        year, month, day = (parts[order.index(letter)].str.zfill(2) for letter in "ymd")
        year = year.where(year.str.len() == 4, np.where(year < "69", "20", "19") + year)
        dates = _matched(year + "-" + month + "-" + day, "%Y-%m-%d")
        if dates.notna().all():
            readings[order] = elapsed(pd.Series(dates.array[places] + of_day))
    spans = {order: values.max() for order, (values, _) in readings.items()}
    if "ymd" in spans and spans["ymd"] > min(spans.values()):
        del readings["ymd"]  # a year in front is rare, and no rival if it turns days into years
    if not readings:
        raise InputError(
            f"holds dates such as {texts.iloc[0]} that do not all fit --date-format {stated}"
            if stated
            else f"holds dates such as {texts.iloc[0]} that fit neither day/month nor month/day"
        )
    (values, units), *others = readings.values()
    if not all(np.array_equal(values, other) for other, _ in others):
        kinds = " or ".join({"dmy": "day/month", "mdy": "month/day"}.get(o, "year first") for o in readings)
        choices = " or ".join(f"--date-format {order}" for order in readings)
        raise InputError(f"holds dates such as {texts.iloc[0]}, which may be {kinds}; pass {choices}")
    return values, f"s since {texts.iloc[values.argmin()]}" if others else units


def _dates(texts: Any) -> Any:
    if texts.str.contains(r":\d\d(?:\.\d+)? ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)$").nunique() > 1:
        raise InputError("holds times with a time zone and times without; give all one or none")
    with suppress(ValueError):
        return pd.to_datetime(texts, format="ISO8601", utc=True)
    impossible = texts[texts.str.match(r"\d{4}[-/.](?:1[3-9]|[2-9]\d)")]  # pandas would swap day and month
    # pandas only warns when it ignores a time zone.
    with warnings.catch_warnings(action="error"), suppress(ValueError, Warning, OverflowError):
        if impossible.empty:
            return pd.to_datetime(texts, format="mixed", utc=True)
    example = (texts if impossible.empty else impossible).iloc[0]
    raise InputError(f"holds dates that cannot be read, such as {example}; give their --date-format")


def _of_clocks(texts: Any, date_format: str | None) -> Seconds:
    is_short, period = texts.str.count(":") == 1, 86_400
    if texts.str.contains("(?i)[ap]m").any():
        dates = _dates("2000-01-01 " + texts)
        spans = dates - dates.dt.normalize()
    elif not is_short.any():
        spans = pd.to_timedelta(texts)
    elif (date_format or "").startswith("%H"):
        spans = pd.to_timedelta(texts.mask(is_short, texts + ":00"))
    elif (date_format or "").startswith("%M") or texts[is_short].str.contains(".", regex=False).all():
        spans, period = pd.to_timedelta(texts.mask(is_short, "0:" + texts)), 3600
    else:
        raise InputError(
            f"holds times such as {texts[is_short].iloc[0]}, which may be hours:minutes or minutes:seconds; "
            "pass --date-format %H:%M or --date-format %M:%S"
        )
    times = (spans / pd.Timedelta(1, "s")).to_numpy(float)
    gaps = np.diff(np.unique(times))
    # A clock that has come round leaves one long gap, or else steps back by most of its period.
    has_gap = len(gaps) > 1 and gaps.max() > 2 * max(period - np.ptp(times), np.median(gaps))
    steps = np.diff(times)
    has_step = len(gaps) == len(steps) > 2 and np.count_nonzero(steps < 0) == 1 and steps.min() < -period / 2
    if times.max() < period and (has_gap or has_step):
        raise InputError(
            "holds clock times that seem to start again from zero, as at midnight; add the date to them"
        )
    return times - times.min(), f"s since {texts.iloc[times.argmin()]}"
