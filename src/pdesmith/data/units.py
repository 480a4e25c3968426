"""Units as files spell them. They are carried and multiplied, and never converted.

pint would add a second to each run, refuses ``cells`` and ``m s-1``, and takes ``au`` for a length.
"""

import re
from collections.abc import Iterable, Mapping
from fractions import Fraction

TIMES = ("ns", "µs", "ms", "s", "min", "h", "d", "yr")
LENGTHS = ("nm", "µm", "mm", "cm", "m", "km", "px")

_SPELLINGS = {
    "s": "secs?|seconds?",
    "ms": "msec|milliseconds?",
    "µs": "[uμ]s|microseconds?",
    "ns": "nanoseconds?",
    "min": "mins|minutes?",
    "h": "hrs?|hours?",
    "d": "days?",
    "yr": "years?",
    "m": "met(?:er|re)s?",
    "mm": "millimet(?:er|re)s?",
    "cm": "centimet(?:er|re)s?",
    "km": "kilomet(?:er|re)s?",
    "µm": "[uμ]m|microns?|micromet(?:er|re)s?",
    "px": "pixels?",
}
_NO_UNIT = ("", "1", "-", "none", "dimensionless", "unitless")
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻−", "0123456789--")
_POWER = r"(?:\^?(?P<whole>-?\d+(?:\.\d+)?)|\^\((?P<ratio>-?\d+(?:/[1-9]\d*)?)\))?"
_FACTOR = re.compile(
    rf"(?P<over>/)?\s*(?:(?P<name>(?:[^\W\d]|[°%])+)|\((?P<group>[^()]+)\)|1){_POWER}[\s*·⋅.]*"
)

Power = int | Fraction


def unit_text(powers: Mapping[str, Power] | Iterable[tuple[str, Power]]) -> str:
    """The product of units to powers: ``[("m/s", 1), ("m", 1)]`` gives ``"m^2/s"``, and no unit ``"1"``.

    A unit that cannot be taken apart, such as ``"10^3 cells"``, stays whole in brackets.
    """
    total: dict[str, Fraction] = {}
    for unit, power in powers.items() if isinstance(powers, Mapping) else powers:
        factors = _factors(unit)
        for name, own in [(f"({unit.strip()})", Fraction(1))] if factors is None else factors:
            total[name] = total.get(name, 0) + own * Fraction(power).limit_denominator(1000)
    above = [_raised(name, power) for name, power in total.items() if power > 0]
    below = [_raised(name, -power) for name, power in total.items() if power < 0]
    divisor = f"/({' '.join(below)})" if below[1:] else f"/{below[0]}" if below else ""
    return (" ".join(above) or "1") + divisor


def plain(unit: str) -> str:
    """Without the origin of a time, and in the short spelling: ``"hours since 2020"`` is ``"h"``."""
    unit = unit.partition(" since ")[0].strip()
    return next(
        (short for short, long in _SPELLINGS.items() if re.fullmatch(long, unit, re.I) and unit != "uM"), unit
    )


def _factors(unit: str) -> list[tuple[str, Fraction]] | None:
    """Everything after a slash divides, as in ``W/m K``."""
    text = plain(unit).translate(_SUPERSCRIPTS).replace("**", "^").replace(" per ", "/")
    if text.lower() in _NO_UNIT:
        return []
    factors, position, sign = [], 0, 1
    while position < len(text):
        found = _FACTOR.match(text, position)
        if not found or (found["name"] is found["group"] and (found["whole"] or found["ratio"])):
            return None
        position, sign = found.end(), -1 if found["over"] else sign
        inner = [(plain(found["name"]), Fraction(1))] if found["name"] else _factors(found["group"] or "")
        if inner is None:
            return None
        power = sign * Fraction(found["whole"] or found["ratio"] or 1)
        factors += [(name, own * power) for name, own in inner]
    return factors


def _raised(name: str, power: Fraction) -> str:
    return name if power == 1 else f"{name}^{power}" if power.denominator == 1 else f"{name}^({power})"
