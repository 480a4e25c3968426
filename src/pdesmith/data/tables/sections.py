"""Rows in blocks, each under a comment that places it: ``# t = 0.25``."""

import re
from dataclasses import replace
from typing import Any

import pandas as pd

from pdesmith.data.coordinates import letter_of
from pdesmith.data.headers import name_and_units
from pdesmith.data.tables.head import Head
from pdesmith.data.tables.numbers import number
from pdesmith.errors import InputError

_SETTING = re.compile(
    r"\b([^\W\d]+(?: ?[(\[][^\s()\[\]]+[)\]])?)[\s=:]+"
    r"([-+]?\.?\d(?:[\w.:/+-]|,\d| \d\d:)*(?: [^\W\d]+(?=\s*(?:[,;]|$)))?)"
)
Settings = dict[str, dict[int, str]]
"""By name, the value on each line that gives one."""


def settings_in(comments: dict[int, str]) -> Settings:
    """Those that change from one comment to another. If any is a coordinate, the others are remarks."""
    settings: Settings = {}
    for line, text in comments.items():
        for name, value in _SETTING.findall(" ".join(text[:400].split())):
            settings.setdefault(name, {})[line] = value
    changing = {name: values for name, values in settings.items() if len(set(values.values())) > 1}
    return {name: values for name, values in changing.items() if _letter(name)} or changing


def starts_over(body: Any) -> bool:
    """Whether the first column turns back. If not, comments are remarks in one series."""
    first = pd.to_numeric(body[0].dropna(), errors="coerce").dropna()
    return not (first.is_monotonic_increasing or first.is_monotonic_decreasing)


def with_settings(head: Head, body: Any, settings: Settings, mark: str | None) -> tuple[Head, Any]:
    """With a column for each setting that the rows do not hold already."""
    rows = body.dropna(how="all")
    own = {_letter(str(name)) for name in head.header} - {None}
    for name, values in settings.items():
        if _letter(name) in own or (not _letter(name) and (len(own) > 1 or min(values) > rows.index[0])):
            continue
        if min(values) > rows.index[0]:
            raise InputError(
                f"comments give {name} from line {min(values)} on, but not for the rows above; "
                "put one before each block"
            )
        texts = pd.Series(values, dtype=object)
        numbers = texts.map(lambda text: number(text, mark)).reindex(rows.index, method="ffill")
        if rows.eq(numbers, axis=0).all().any():
            continue
        header = [*head.header, *[""] * (rows.shape[1] - len(head.header)), name]
        rows[rows.shape[1]] = texts.reindex(rows.index, method="ffill")
        head = replace(head, header=header, notes=(*head.notes, f"comments give each block its {name}"))
    return head, rows


def _letter(label: str) -> str | None:
    name = name_and_units(label)[0]
    return None if name == "T" else letter_of(name)  # as likely a temperature
