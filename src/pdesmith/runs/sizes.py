"""Amounts of memory. Inside the package they are in GB, of 10^9 bytes."""

import math
import re

from pdesmith.errors import InputError

_GIGABYTES = {"kb": 1e-6, "mb": 1e-3, "gb": 1.0, "tb": 1e3}
_GIGABYTES |= {f"{prefix}ib": 1024**power / 1e9 for power, prefix in enumerate("kmgt", 1)}


def gigabytes(amount: float | str, bare: str = "GB") -> float:
    """Read ``--max-memory``: a number with a unit, or without one and then in the unit `bare`."""
    text = str(amount).strip().lower()
    unit = re.search(r"[kmgt]i?b$", text)
    try:
        size = float(text[: unit.start()] if unit else text) * _GIGABYTES[unit[0] if unit else bare.lower()]
    except ValueError:
        size = math.nan
    if not 0 < size < math.inf:
        raise InputError(
            f"--max-memory must be a positive number of {bare}, or a size such as 4GB or 500MB, not {amount}"
        )
    return size


def with_unit(size: float) -> str:
    """So many GB, in a smaller unit where they are few."""
    unit = "GB" if size >= 0.1 else "MB" if size >= 1e-3 else "kB"
    return f"{size / _GIGABYTES[unit.lower()]:.3g} {unit}"
