"""What an experiment is measured against: the problem's exact solution, or else a far more accurate one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import ClassVar, Protocol

import numpy as np
from scipy.interpolate import make_interp_spline

from pdesmith.data.formulas import formula
from pdesmith.errors import InputError
from pdesmith.numerics import Array
from pdesmith.runs import emit, muted
from pdesmith.solving import Request, solve
from pdesmith.solving.experiments.differences import EvenGrid, lagrange_weights
from pdesmith.solving.system import TIME, System

PROBES = {0: 1, 1: 4001, 2: 201, 3: 31}
"""Points along each axis, by dimension, at which the solution is looked at between the nodes."""
REFERENCE = Request(rtol=1e-7, frames=51, max_seconds=30)


class Truth(Protocol):
    kind: ClassVar[str]

    def snapshots(self, nodes: Sequence[Array]) -> Array:
        """Some frames on the tensor product of `nodes`, with shape ``(frame, field, *nodes)``."""

    def errors(self, grid: EvenGrid, times: Array | None, fields: Iterator[Array]) -> Iterator[float]:
        """The largest error as a run goes on. `fields` has one array ``(field, node)`` for each time."""


def truth_of(system: System) -> Truth:
    if set(system.problem.exact) == set(system.fields):
        with suppress(InputError):  # a formula that overflows is no use, however right
            (exact := Exact(system)).snapshots([np.linspace(*ends, 9) for ends in system.ranges])
            return exact
    return Reference(system)


class Exact:
    kind: ClassVar[str] = "exact"

    def __init__(self, system: System) -> None:
        self._system = system
        problem = system.problem
        start, end = problem.domain.get("t", (0.0, 0.0))
        just_after = {
            TIME: TIME + 1e-14 * (end - start)
        }  # many formulas, such as erf(x/sqrt(t)), start as 0/0
        self._expressions = [
            problem.with_values(problem.exact[f]).xreplace(just_after) for f in system.fields
        ]

    def snapshots(self, nodes: Sequence[Array]) -> Array:
        problem = self._system.problem
        axes = nodes if problem.steady else [np.linspace(*problem.domain["t"], 12), *nodes]
        values = np.array([formula(problem, expression)(*np.ix_(*axes)) for expression in self._expressions])
        if not np.isfinite(values).all():
            raise InputError(
                "exact: not a finite number everywhere in the domain; correct it or leave it out"
            )
        return values[None] if problem.steady else values.swapaxes(0, 1)

    def errors(self, grid: EvenGrid, times: Array | None, fields: Iterator[Array]) -> Iterator[float]:
        exact = self._system.compile(self._expressions, [], grid.points)
        for time, values in zip([0.0] if times is None else times, fields, strict=True):
            yield from (np.abs(value - true).max() for value, true in zip(values, exact(time), strict=True))


class Reference:
    """The solution of `solve`. Its own error estimate is added, so a poor reference cannot flatter a run."""

    kind: ClassVar[str] = "estimate"

    def __init__(self, system: System) -> None:
        self._system = system
        emit("progress", "Computing a reference solution")
        with muted():
            self._solution = solve(system.problem, REFERENCE)
        self._error = np.inf if self._solution.error_estimate is None else self._solution.error_estimate
        if not np.isfinite(self._error):
            raise InputError(
                f"there is no [exact], and no reference solution was found: {self._solution.message}"
            )

    def _frames(self, nodes: Sequence[Array]) -> Array:
        points = dict(zip(self._system.axes, np.ix_(*nodes), strict=True))
        values = np.array([self._solution.evaluate(field, **points) for field in self._system.fields])
        return values[None] if self._solution.times is None else values.swapaxes(0, 1)

    def snapshots(self, nodes: Sequence[Array]) -> Array:
        return self._frames(nodes)[::5]

    def errors(self, grid: EvenGrid, times: Array | None, fields: Iterator[Array]) -> Iterator[float]:
        """The run is interpolated in time to the reference's frames, through the four nearest steps."""
        misfit = self._frames(grid.nodes).reshape(-1, len(self._system.fields), grid.size)
        magnitude = np.abs(misfit).max()
        shares: dict[int, list[tuple[int, float]]] = {}
        count = 1 if times is None else len(times)
        for frame, place in enumerate(np.linspace(0, count - 1, len(misfit))):
            steps = np.arange(min(4, count)) + np.clip(int(place) - 1, 0, max(count - 4, 0))
            for step, weight in zip(steps, lagrange_weights(steps - place), strict=True):
                shares.setdefault(step, []).append((frame, weight))
        for step, values in enumerate(fields):
            for frame, weight in shares.get(step, ()):
                misfit[frame] -= weight * values
            yield np.abs(values).max() - magnitude  # a lower bound, so that a blow-up is seen early
        yield np.abs(misfit).max() + self._error


def unseen(truth: Truth, system: System, grid: EvenGrid) -> tuple[float, float]:
    """How much of the solution the nodes miss even where they hold it exactly, and its largest magnitude.

    A grid whose nodes sit on the zeros of a wave, or on both sides of a spike, has no error at the nodes.
    """
    count = PROBES[len(grid.nodes)]
    shares = (np.arange(count) + np.random.default_rng(0).uniform(size=count)) / count
    probes = [low + (high - low) * shares for low, high in system.ranges]
    nodes = [
        np.linspace(*ends, grid.count + wraps)
        for ends, wraps in zip(system.ranges, grid.periodic, strict=True)
    ]
    seen, true = truth.snapshots(nodes), truth.snapshots(probes)
    for axis, (along, at) in enumerate(zip(nodes, probes, strict=True), 2):
        seen = make_interp_spline(along, seen, k=7, axis=axis)(at)
    return float(np.abs(seen - true).max()), float(np.abs(true).max())
