"""A column's header as a name and a unit."""

import re

from pdesmith.data import units

_FULL_WIDTH = str.maketrans("（）［］", "()[]")
_BRACKETS = re.compile(r"(.*?\S)[\s_]*(?:\[(?:in )?([^][]*)\]|\((?:in )?((?:[^()]|\([^()]*\))*)\)|\{(.*)\})")
_AFTER_A_MARK = re.compile(r"(.*?\S)(?:\s+/\s+|\s+in\s+|,\s*)(\S.*)")
_SUFFIX = re.compile(r"(.*?[^\W_])[_ /]([^_ /]+)")
_ARGUMENTS = re.compile(r"[txyzr](\s*,\s*[txyzr])*")
_SUFFIX_UNITS = {
    "s",
    "ms",
    "µs",
    *units.LENGTHS,
    "K",
    "°C",
    "degC",
    "V",
    "mV",
    "Pa",
    "kPa",
    "rad",
    "deg",
    "kg",
    "Hz",
}


def name_and_units(header: str) -> tuple[str, str]:
    """Of ``u (m/s)``, ``u [m/s]``, ``u / m s-1``, ``u in V`` and ``time_s``. ``u(x, t)`` has no unit."""
    header = " ".join(header.translate(_FULL_WIDTH).split())[:200]
    if found := _BRACKETS.fullmatch(header) or _AFTER_A_MARK.fullmatch(header):
        unit = next(part for part in found.groups()[1:] if part is not None).strip()
        return found[1], "" if _ARGUMENTS.fullmatch(unit) else unit
    if (found := _SUFFIX.fullmatch(header)) and units.plain(found[2]) in _SUFFIX_UNITS:
        return found[1], found[2]
    if found and units.plain(found[2]) in units.TIMES and found[1].lower() in ("t", "time"):
        return found[1], found[2]
    return header, ""


def is_unit(text: str) -> bool:
    """Whether a cell is surely a unit and no name."""
    is_compound = len(text) < 12 and re.fullmatch(r"[^\s/]{1,4}/[^\s]{1,6}|[°%].*", text)
    return bool(is_compound) or units.plain(text) in {*_SUFFIX_UNITS, "min", "-"} or units.plain(text) != text
