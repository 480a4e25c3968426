"""Everything that a discretisation is given."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pdesmith.errors import InputError
from pdesmith.language import Problem
from pdesmith.numerics import Array
from pdesmith.numerics.stepping import Step
from pdesmith.runs import emit
from pdesmith.solving.features import Features, find_features
from pdesmith.solving.request import DEFAULT_RTOL, Budget, Request
from pdesmith.solving.spectrum import Pencil
from pdesmith.solving.stability import Dispersion, dispersion
from pdesmith.solving.stops import Reason, Stop
from pdesmith.solving.system import System

Reader = Callable[[Any, Any], list[tuple[Array, float]]]
"""From a discretisation and a run to the numbers that matter, in groups, each with the magnitude to which
the tolerance is relative."""


class Task:
    def __init__(
        self,
        problem: Problem,
        request: Request,
        budget: Budget | None = None,
        hidden_times: Sequence[float] = (),
        pencil: Pencil | None = None,
        readings: Reader | None = None,
    ) -> None:
        self.problem, self.request, self.budget = problem, request, budget or Budget(request)
        self.hidden_times, self.pencil, self.readings = hidden_times, pencil, readings
        self.times, self.shown = None, np.zeros(1, int)
        """Those at which runs keep a frame, from the start on; and which of them were asked for."""
        if not problem.steady:
            self.times, self.shown = _frames(*problem.domain["t"], request, hidden_times)

    def varied(self, problem: Problem) -> "Task":
        return Task(problem, self.request, self.budget, self.hidden_times, self.pencil, self.readings)

    @property
    def has_goals(self) -> bool:
        """Whether the tolerance is for outputs, events, eigenvalues or readings, and not for the fields."""
        return bool(self.problem.outputs or self.problem.events or self.pencil or self.readings)

    @property
    def longest_gap(self) -> float:
        """Between frames."""
        return float(np.diff(np.asarray(self.times)).max())

    @property
    def negligible(self) -> float:
        """The share of what drives a field under which it counts as zero."""
        return 1e-9 if self.system.pressures else 1e-12

    @cached_property
    def system(self) -> System:
        return System(self.problem)

    @cached_property
    def dispersion(self) -> Dispersion:
        return dispersion(self.system)

    @cached_property
    def features(self) -> dict[str, Features]:
        features = find_features(self.problem, self.request.rtol or DEFAULT_RTOL)
        for name, wavenumber in zip(self.system.axes, self.dispersion.unstable_up_to, strict=False):
            if wavenumber:  # a growing wave must fit on the grid, however small it starts
                features[name].add(np.linspace(*self.problem.domain[name], 65), np.full(65, 1 / wavenumber))
        return features

    def require_well_posed(self) -> None:
        if self.dispersion.ill_posed is not None:
            raise Stop(Reason.ILL_POSED, where=self.dispersion.ill_posed)

    def driven(self, magnitudes: Array) -> Array:
        """How large the other fields, at these magnitudes, could make each field."""
        return self.system.driven(magnitudes)

    def allowed(self, magnitudes: Array) -> Array:
        """The error allowed in each field. One that is zero to rounding is held to those that drive it."""
        driven = self.driven(magnitudes)
        return self.request.allowed(np.where(magnitudes < self.negligible * driven, driven, magnitudes))

    def excess(self, errors: Array, magnitudes: Array) -> float:
        """The largest ratio of an error to that allowed."""
        return float((errors / self.allowed(magnitudes)).max())

    def margins(self, magnitudes: Array) -> Array:
        """How far a converged field may be off at a point. A mean norm allows more in small places."""
        allowed = self.allowed(magnitudes)
        return allowed if self.request.norm == "max" else np.maximum(allowed, magnitudes / 50)

    def aim(self, magnitudes: Array) -> Array:
        """What inner iterations measure against: never coarser than the field, nor finer than rounding."""
        capped = np.minimum(self.request.allowed(magnitudes), 1e-3 * magnitudes)
        return np.asarray(capped + self.negligible / 100 * (magnitudes + self.driven(magnitudes)) + 1e-300)

    def framed(self, steps: Iterable[Step]) -> Iterator[tuple[Step, bool]]:
        """Each step, and whether it ends on a frame. This keeps to the budget and reports progress."""
        assert self.times is not None
        times, done = self.times.tolist(), 1
        for step in steps:
            self.budget.check()
            if is_frame := step.time >= times[done]:
                emit("progress", "Stepping in time", done=(done := done + 1), total=len(times))
            yield step, is_frame


def _frames(start: float, end: float, request: Request, hidden: Sequence[float]) -> tuple[Array, Array]:
    asked = np.linspace(start, end, request.frames) if request.times is None else np.array(request.times)
    if abs(asked - (start + end) / 2).max() > (end - start) * (0.5 + 1e-12):
        raise InputError(f"--times must lie in the problem's range of t, {start:g} to {end:g}")
    times = np.union1d(start, asked := asked.clip(start, end))
    for time in hidden if len(times) > 1 or len(hidden) else [end]:
        if abs(times - time).min() > 1e-7 * (time - start) + 1e-13 * (end - start):
            times = np.union1d(times, time)
    return times, times.searchsorted(asked)
