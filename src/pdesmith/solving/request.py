"""What is asked of a solve, and the budget that it runs under."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Complex
from typing import Any

import numpy as np
import psutil

from pdesmith.errors import InputError
from pdesmith.numerics import Array
from pdesmith.runs.sizes import with_unit
from pdesmith.solving.stops import Reason, Stop

NORMS = ("max", "l2", "l1")
DEFAULT_RTOL = 1e-4
DEFAULT_MODES, MOST_MODES = 6, 50


@dataclass(frozen=True)
class Request:
    """If both `tol` and `rtol` are given, both must hold. `max_memory` is in GB."""

    tol: float | None = None
    rtol: float | None = None
    norm: str = "max"
    points: int | None = None
    frames: int = 51
    method: str | None = None
    max_seconds: float = 100.0
    max_memory: float = 4.0
    skip_corners: bool = False
    times: Sequence[float] | None = None
    modes: int | None = None
    near: complex | None = None

    def __post_init__(self) -> None:
        for name in ("tol", "rtol", "max_seconds", "max_memory"):
            value = getattr(self, name)
            if not (_is_positive(value) or (value is None and name in ("tol", "rtol"))):
                raise InputError(f"--{name.replace('_', '-')} must be a positive number, not {value!r}")
        for name, most in (("points", 10**7), ("frames", 10**5)):
            value = getattr(self, name)
            is_whole = isinstance(value, int | np.integer)
            if not ((is_whole and 2 <= value <= most) or (value is None and name == "points")):
                raise InputError(f"--{name} must be a whole number from 2 to {most}, not {value!r}")
        if self.modes is not None and not (
            isinstance(self.modes, int | np.integer) and 1 <= self.modes <= MOST_MODES
        ):
            raise InputError(f"--modes must be a whole number from 1 to {MOST_MODES}, not {self.modes!r}")
        if self.near is not None and not (isinstance(self.near, Complex) and np.isfinite(complex(self.near))):
            raise InputError(f"--near must be a number, not {self.near!r}")
        if self.times is not None:
            object.__setattr__(self, "times", _rising(self.times))
        if self.norm not in NORMS:
            raise InputError(f"--norm is one of {', '.join(NORMS)}, not {self.norm!r}")
        if self.skip_corners and (self.norm != "max" or self.method not in (None, "elements")):
            raise InputError(
                "--skip-corners is for the largest error, by finite elements; drop --norm and --method"
            )

    def allowed(self, magnitudes: Array) -> Array:
        """The error allowed in each field, given its largest magnitude."""
        if self.tol is None:
            return np.maximum((self.rtol or DEFAULT_RTOL) * magnitudes, 1e-300)
        relative = self.rtol * magnitudes if self.rtol else np.full_like(magnitudes, np.inf)
        return np.asarray(np.clip(relative, 1e-300, self.tol))


def _rising(times: Any) -> tuple[float, ...]:
    try:
        listed = np.array(times, float, ndmin=1)
    except (TypeError, ValueError):
        listed = np.zeros(0)
    if (
        listed.ndim > 1
        or not 1 <= len(listed) <= 10**5
        or not np.isfinite(listed).all()
        or (np.diff(listed) <= 0).any()
    ):
        raise InputError(f"--times must be 1 to 100000 numbers in rising order, not {times!r:.60}")
    return tuple(listed.tolist())


def _is_positive(value: Any) -> bool:
    try:
        return bool(0 < value < math.inf)
    except (TypeError, ValueError):  # a string, or several numbers
        return False


class Budget:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.started = self._looked = time.monotonic()
        self._process = psutil.Process()
        self._memory_before = self._process.memory_info().rss

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def check(self) -> None:
        now = time.monotonic()
        if now - self.started > self.request.max_seconds:
            raise Stop(Reason.OUT_OF_TIME, limit=self.request.max_seconds)
        if now - self._looked > 0.2:
            self._looked = now
            self._require_room(0)

    def reserve(self, size: float) -> None:
        """Stop now if `size` more bytes would pass the limit. A trifle is left to `check`."""
        if size > 1e-4 * self.request.max_memory * 1e9:
            self._require_room(size)

    def _require_room(self, size: float) -> None:
        used = self._process.memory_info().rss - self._memory_before
        if used + size > self.request.max_memory * 1e9:
            raise Stop(Reason.TOO_LARGE, limit=with_unit(self.request.max_memory))
