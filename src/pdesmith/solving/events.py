"""When a series of values first reaches zero, and at which further times it must be known to tell."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import polynomial

from pdesmith.numerics import Array
from pdesmith.numerics.scatter import scatter
from pdesmith.solving.features import Features

_FIRST_TIMES = 24


def first_times(start: float, end: float, moments: Features) -> Array:
    """Uneven, so that no oscillation looks slow; and around each pulse or jump of the data."""
    shares = (np.arange(1, _FIRST_TIMES) + 0.6 * scatter(_FIRST_TIMES - 1) - 0.3) / _FIRST_TIMES
    around = moments.places[:200, None] + np.outer(moments.widths[:200], [-1, 0, 1, 3])
    between = np.convolve([start, *moments.breaks, end], [0.5, 0.5], "valid")
    times = np.concatenate([start + (end - start) * shares, around.ravel(), moments.breaks, between, [end]])
    return times[(start < times) & (times <= end)]


@dataclass(frozen=True)
class Crossing:
    times: Array
    gaps: Array
    """Negative until the event."""

    @classmethod
    def of(cls, times: Array, gaps: Array, is_inequality: bool) -> "Crossing":
        gaps = np.append(
            gaps[0] * (abs(gaps[0]) > 1e-12 * abs(gaps).max()), gaps[1:]
        )  # it may hold at the start
        return cls(times, gaps if is_inequality or gaps[0] < 0 else -gaps)

    @property
    def index(self) -> int:
        """Of the first time at which it has happened; past the end if it never does."""
        return int(np.append(self.gaps >= 0, True).argmax())

    @property
    def time(self) -> float | None:
        return None if self.index == len(self.times) else self._root(6)

    @property
    def doubt(self) -> float:
        """The error of interpolating between the times."""
        if self.index in (0, len(self.times)):
            return 0.0
        width, roots = np.diff(self.times)[self.index - 1], [self._root(count) for count in (4, 5, 6)]
        return float(min(width, 3 * np.ptp(roots)))

    def distance(self, other: "Crossing") -> float:
        """All of the time range, if the two differ by so much that either might hide an earlier event."""
        span, is_never = float(np.ptp(self.times)), self.time is None and other.time is None
        before = self.times < min(self._onset, other._onset)
        if (abs(self.gaps - other.gaps)[before] > abs(self.gaps[before]) / 5).any():
            return span
        if self.time is None or other.time is None:
            return 0.0 if is_never else span
        return abs(self.time - other.time)

    def lacking(self, allowed: float) -> Array:
        """The times that would settle the root to `allowed`, and each near miss before it."""
        times, gaps, steps = self.times, self.gaps, np.diff(self.times)
        bends = abs(np.diff(np.diff(gaps) / steps)) / (steps[1:] + steps[:-1])
        bulges = np.maximum(np.append(bends[0], bends), np.append(bends, bends[-1])) * steps**2
        is_near = (bulges > -np.maximum(gaps[1:], gaps[:-1])) & (times[1:] < self._onset)
        wanted = (times[:-1, None] + np.outer(steps, [0.27, 0.52, 0.77]))[is_near].ravel()
        if self.time is not None and self.doubt > allowed:
            width = steps[self.index - 1] / np.clip((30 * self.doubt / allowed) ** 0.25, 4, 30)
            wanted = np.append(wanted, self.time + width * np.arange(-3.5, 4))
        return np.asarray(wanted[(times[0] < wanted) & (wanted < times[-1])])

    @property
    def _onset(self) -> float:
        """The time from which the values are close to zero, and rise all the way to it."""
        if self.time is None:
            return np.inf
        gaps = self.gaps[: self.index + 1]
        rise = np.flatnonzero(np.diff(gaps) <= 0).max(initial=-2) + 2
        close = min(int((gaps > gaps.min() / 10).argmax()), self.index - 1)
        return float(self.times[np.clip(max(rise, close), 0, self.index)])

    def _root(self, count: int) -> float:
        """Of the polynomial through so many values, within the step that holds the event."""
        if not (index := self.index):
            return float(self.times[0])
        low, high = self.times[index - 1 : index + 1]
        nearest = np.argsort(abs(self.times - (low + high) / 2))[:count]
        series = polynomial.Polynomial.fit(self.times[nearest], self.gaps[nearest], len(nearest) - 1)
        for _ in range(60):
            middle = (low + high) / 2
            low, high = (middle, high) if series(middle) < 0 else (low, middle)
        return float(high)
