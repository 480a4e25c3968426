"""The time loop. A stepper takes one step, and a control chooses the sizes."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np


@dataclass(slots=True)
class Step:
    """The state at `time`, and the step that led to it. A start has size zero."""

    time: float
    state: Any
    size: float = 0.0
    error: float = 0.0
    """The local error over what is allowed, if the stepper estimates it."""
    stages: Any = None
    """What the stepper keeps for the next step."""


Stepper = Callable[[Step, float], Step | None]
"""From the last step and a size to the next step; None if none of that size can be taken."""


class Stuck(Exception):
    """No step gets past `time`."""

    def __init__(self, time: float) -> None:
        self.time = time


class StepControl(Protocol):
    def propose(self, last: Step, stop: float) -> tuple[float, float]:
        """The size of the next step, and the time at its end, which is exactly `stop` once it gets there."""

    def accepts(self, last: Step, trial: Step | None) -> bool:
        """If not, the next proposal is shorter. Raises `Stuck` if there is no shorter one."""


def march(stepper: Stepper, control: StepControl, last: Step, stops: Iterable[float]) -> Iterator[Step]:
    """Each accepted step. One ends on each of `stops`."""
    for stop in stops:
        while last.time < stop:
            size, end = control.propose(last, stop)
            trial = stepper(last, size)
            if control.accepts(last, trial) and trial is not None:
                trial.time, last = end, trial
                yield last


class EqualSteps:
    """`count` steps from each stop to the next, with no control of the error."""

    def __init__(self, count: int = 1) -> None:
        self.count, self._left, self._size = count, 0, math.inf

    def propose(self, last: Step, stop: float) -> tuple[float, float]:
        if not self._left:
            self._left, size = self.count, (stop - last.time) / self.count
            rounding = 4 * np.spacing(abs(stop)) / self.count
            if not abs(size - self._size) <= max(1e-12 * size, rounding):  # steppers keep work for one size
                self._size = size
        self._left -= 1
        return self._size, stop - self._left * self._size

    def accepts(self, last: Step, trial: Step | None) -> bool:
        if trial is None:
            raise Stuck(last.time)
        return True


class AdaptiveSteps:
    """The classical control for a local error of some `order`, under a limit such as the CFL condition."""

    def __init__(self, order: int, limit: Callable[[Step], float]) -> None:
        self.order, self.limit, self._wanted = order, limit, math.inf

    def propose(self, last: Step, stop: float) -> tuple[float, float]:
        longest = min(self._wanted, self.limit(last))
        if not longest > 10 * np.spacing(abs(stop)):
            raise Stuck(last.time)
        count = max(1, math.ceil((stop - last.time) / longest - 1e-9))
        self._size = (stop - last.time) / count
        return self._size, stop if count == 1 else last.time + self._size

    def accepts(self, last: Step, trial: Step | None) -> bool:
        error = trial.error if trial is not None and trial.error >= 0 else math.inf
        self._wanted = self._size * min(max(0.9 * (error + 1e-30) ** (-1 / self.order), 0.2), 10)
        return error <= 1


class DyadicSteps:
    """Steps that are halves of halves of the distance between stops, so that factorisations serve again.

    No step is longer than `longest`. A first step that has been halved `forgiven` times is taken whatever
    its error: rough data has no smooth first moment to resolve.
    """

    DEEPEST = 46

    def __init__(self, order: int, longest: float, forgiven: float = math.inf, parts: int = 1) -> None:
        """There are at least `parts` steps between stops."""
        self.order, self.longest, self.forgiven, self.parts = order, longest, forgiven, parts
        self._stop = math.nan

    def propose(self, last: Step, stop: float) -> tuple[float, float]:
        """The position is `_done` steps of ``_span / 2**_depth`` from `_start`."""
        if stop != self._stop:
            self._start, self._stop, self._span, self._done = last.time, stop, stop - last.time, 0
            self._depth = self._least = math.ceil(
                math.log2(max(self._span / self.longest, self.parts)) - 1e-9
            )
            if last.size:
                as_before = int(math.log2(self._span / last.size) + 1e-9 - (last.error < 0.01))
                self._depth = max(self._least, as_before)
        share = (self._done + 1) / 2**self._depth
        self._size = float(f"{self._span / 2**self._depth:.15g}")
        return self._size, stop if share == 1 else self._start + self._span * share

    def accepts(self, last: Step, trial: Step | None) -> bool:
        is_forgiven = not last.size and self._depth >= self._least + self.forgiven
        if trial is not None and (trial.error <= 1 or (is_forgiven and math.isfinite(trial.error))):
            self._done += 1
            if trial.error < 0.01 and self._done % 2 == 0 and self._depth > self._least:
                self._depth, self._done = self._depth - 1, self._done // 2
            return True
        excess = 1 if trial is None else np.nan_to_num(trial.error, nan=1e9)
        halvings = int(np.clip(np.log2(excess) / self.order, 1, 4))
        self._depth, self._done = self._depth + halvings, self._done << halvings
        if self._depth > self.DEEPEST or self._size < 8 * np.spacing(abs(last.time)):
            raise Stuck(last.time)
        return False
