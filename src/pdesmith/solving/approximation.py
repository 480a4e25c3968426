"""One run of a method, and the protocol that every method follows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

import numpy as np

from pdesmith.solving.features import Features
from pdesmith.solving.grids.axis import Axis
from pdesmith.solving.request import Array, Budget, Request
from pdesmith.solving.system import System

Grid = tuple[Axis, ...]


@dataclass(frozen=True)
class Task:
    """Everything that a method is given."""

    system: System
    request: Request
    budget: Budget
    features: dict[str, Features]
    times: Array | None

    def allowed(self, magnitudes: Array) -> Array:
        """The error allowed in each field. One that is zero to rounding is held to those that drive it."""
        driven = self.system.driven(magnitudes)
        return self.request.allowed(np.where(magnitudes < 1e-12 * driven, driven, magnitudes))

    def aim(self, magnitudes: Array) -> Array:
        """What inner iterations measure against: never coarser than the field, nor finer than rounding."""
        capped = np.minimum(self.request.allowed(magnitudes), 1e-3 * magnitudes)
        return np.asarray(capped + 1e-14 * (magnitudes + self.system.driven(magnitudes)) + 1e-300)


@dataclass
class Approximation:
    grid: Grid
    unknowns: Array
    """Shape ``(frame, field, *grid)``, with the frames that the run reached; one if steady."""
    magnitudes: Array
    """The largest magnitude of each field."""
    steps: int = 0
    tails: Sequence[Array] = ()
    """For each axis, the size of the finest detail, with shape ``(field, piece)``."""
    failure: str = ""
    """Why the run did not reach the end."""
    blow_up: float | None = None
    unstable_at: float | None = None
    """The time of a failure of the kind that shorter steps may cure."""
    response: float = 1.0
    """Steady problems: how strongly the solution answers a smooth disturbance. Unbounded if singular."""
    violations: dict[str, float] = field(default_factory=dict)
    """The relative misfit of each condition that was only checked, under the message for breaking it."""

    def on(self, points: Sequence[Array], frames: slice = slice(None)) -> Array:
        """Values on the tensor product of `points`, with shape ``(frame, field, *points)``."""
        values = self.unknowns[frames]
        for dimension, (axis, at) in enumerate(zip(self.grid, points, strict=True), -len(self.grid)):
            values = axis.interpolate(values, at, dimension)
        return values

    def excess(self, task: Task) -> list[Array]:
        """For each piece of each axis, its tail over the error allowed."""
        if self.failure and not self.tails:
            return [np.full(1, np.inf) for _ in self.grid]
        aim = task.aim(self.magnitudes)[:, None]
        return [np.nan_to_num(tail / aim, nan=1e30).max(axis=0) for tail in self.tails]


def conflict(condition: str) -> str:
    return f"boundary {condition} conflicts with the solution that the other conditions fix; remove it"


class Method(Protocol):
    """A discretisation. Its constructor takes a `Task` and raises `Unsuitable` if it cannot serve it."""

    name: ClassVar[str]
    reason: str
    """Why it suits this problem."""
    time_order: int

    def first_grid(self) -> Grid:
        """The coarsest grid that sees every feature."""

    def next_grid(self, run: Approximation) -> tuple[Grid, bool]:
        """A finer grid, and whether it is finer everywhere, so that agreement with it proves something."""

    def run(self, grid: Grid, pace: float, previous: Approximation | None) -> Approximation:
        """Solve on `grid`, with time steps that shrink as ``1/pace``."""
