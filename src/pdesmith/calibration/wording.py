"""Estimates as people read them: to the digits that their errors support."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

PARAMETER_COLUMNS = ("parameter", "value", "standard error", "95% interval", "widened")


def parameter_row(name: str, estimate: Mapping[str, Any]) -> tuple[str, ...]:
    error = estimate["standard_error"]
    intervals = [_interval(estimate.get(key), error) for key in ("interval", "widened_interval")]
    return name, _rounded(estimate["value"], error), f"{error:.2g}" if error else "", *intervals


def with_error(estimate: Mapping[str, Any]) -> str:
    value, error = estimate["value"], estimate["standard_error"]
    return f"{_rounded(value, error)} ± {error:.2g}" if error and error > 0 else f"{value:.6g}"


def advice(reading: Mapping[str, Any], has_several: bool) -> str:
    place = ", ".join(f"{letter} = {value:.4g}" for letter, value in reading["at"].items())
    what: str = reading["quantity"] + (f" at {place}" if place else "")
    what += f" in experiment {reading['experiment']}" if has_several else ""
    if reading["separates"] or not reading["shrinks"]:
        return what + (", which depends on what is now unknown" if reading["separates"] else "")
    name, share = min(reading["shrinks"].items(), key=lambda pair: pair[1])
    return f"{what}; one such reading would narrow the interval of {name} by {narrowing(share)}"


def narrowing(share: float) -> str:
    return f"{100 * (1 - share):.2g}%"


def _interval(ends: Sequence[float] | None, error: float | None) -> str:
    return " to ".join(_rounded(end, error) for end in ends or ())


def _rounded(value: float, error: float | None) -> str:
    if not (error and error > 0 and value and math.isfinite(value)):
        return f"{value:.4g}"
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) + 2
    return f"{value:#.{min(max(digits, 3), 15)}g}".replace(".e", "e").rstrip(".")
