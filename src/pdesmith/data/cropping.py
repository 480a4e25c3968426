"""``--crop``: the range of each coordinate that is kept."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdesmith.data.axes import axis_letter
from pdesmith.data.coordinates import real_number
from pdesmith.errors import InputError

Crop = Mapping[str, str | tuple[float | None, float | None]]
"""``{"t": "0:5"}`` or ``{"t": (0, 5)}``. Both ends are included, and one that is empty or None is open."""
Ranges = dict[str, tuple[float, float]]


def parsed_crop(crop: Crop) -> Ranges:
    ranges = {}
    for name, given in crop.items():
        flag = f"--crop {name}"
        ends = given.split(":") if isinstance(given, str) else given
        if not isinstance(ends, tuple | list) or len(ends) != 2:
            raise InputError(f"{flag}={given}: a range is LOW:HIGH, and either end may be left out")
        low, high = (
            default if end in (None, default) or not str(end).strip() else real_number(end, flag)
            for end, default in zip(ends, (-np.inf, np.inf), strict=True)
        )
        if low >= high:
            raise InputError(f"{flag}: the low end, {low:g}, must be below the high end, {high:g}")
        ranges[name] = (low, high)
    return ranges


def by_letter(ranges: Ranges, origins: Mapping[str, str]) -> Ranges:
    """A coordinate goes by its letter, or by the name of the variable that `origins` gives for it."""
    letters = {origin.partition(" (")[0].lower(): letter for letter, origin in origins.items()}
    found: Ranges = {}
    for name, ends in ranges.items():
        letter = name if name in origins else letters.get(name.lower(), axis_letter(name))
        if letter is None or letter not in origins:
            raise InputError(f"--crop {name}: the coordinates are {', '.join(origins)}")
        if letter in found:
            raise InputError(f"--crop is given twice for {letter}")
        found[letter] = ends
    return found


def kept(letter: str, nodes: NDArray[Any], ends: tuple[float, float]) -> NDArray[np.bool_]:
    slack = 1e-4 * np.ptp(nodes) / len(nodes)  # so that a node on an end is not lost to rounding
    inside: NDArray[np.bool_] = (nodes >= ends[0] - slack) & (nodes <= ends[1] + slack)
    if not inside.any() or not np.ptp(nodes[inside]):
        raise InputError(
            f"--crop {letter}={ends[0]:g}:{ends[1]:g} leaves fewer than two values of {letter}, "
            f"which runs from {nodes.min():g} to {nodes.max():g}"
        )
    return inside
