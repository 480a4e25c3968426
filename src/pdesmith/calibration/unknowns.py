"""The numbers that a fit moves, and the coordinates in which a step of 1 is a large one for each.

A parameter of one sign is moved in its logarithm, and any other in the inverse hyperbolic sine.
"""

from collections.abc import Collection, Sequence

import numpy as np

from pdesmith.errors import InputError, suggestion
from pdesmith.language import Problem
from pdesmith.numerics import Array

MOST_UNKNOWNS = 100
_REACH = 35.0
"""From the start: fifteen decades."""


class Unknowns:
    """Arrays called `z` are in those coordinates."""

    def __init__(self, problem: Problem, own: Collection[str], experiments: Sequence[str]) -> None:
        own = [problem.declared_as(name) for name in own]
        for name in set(own) - problem.bounds.keys():
            raise InputError(f"--own {name}: it is not in [fit]{suggestion(name, problem.bounds)}")
        if own and len(experiments) < 2:
            raise InputError("--own needs several experiments: several files, or a column called run")
        slots = [
            (name, k) for name in problem.bounds for k in (range(len(experiments)) if name in own else [None])
        ]
        if len(slots) > MOST_UNKNOWNS:
            raise InputError(f"{len(slots)} fitted parameters are more than the limit of {MOST_UNKNOWNS}")
        self.names = [name if k is None else f"{name}[{k + 1}]" for name, k in slots]
        self.of_experiment = [
            {name: index for index, (name, k) in enumerate(slots) if k in (None, number)}
            for number in range(len(experiments))
        ]
        """Which unknown each parameter is."""
        self.low, self.high = np.array([problem.bounds[name] for name, _ in slots]).T
        start = np.array([_start(problem, name) for name, _ in slots])
        self.is_log = ((self.low >= 0) | (self.high <= 0)) & (start != 0)
        width = np.fmin(self.high - self.low, np.inf)
        self.scale = np.where(start != 0, abs(start), np.where(np.isfinite(width), width / 10, 1.0))
        self.scale *= np.where(self.is_log & (self.high <= 0), -1, 1)
        # A coefficient of exactly zero would drop its term, and make another kind of problem.
        nudge = 1e-9 * abs(self.scale) * ~self.is_log
        with np.errstate(divide="ignore"):
            ends = np.sort([self.to_z(self.low + nudge), self.to_z(self.high - nudge)], axis=0)
        self.least, self.most = ends.clip(-_REACH, _REACH)
        self.start = self.to_z(np.where(start == 0, np.where(self.high > 0, 1e6, -1e6) * nudge, start))
        self.start = self.start.clip(self.least, self.most)

    def __len__(self) -> int:
        return len(self.names)

    def to_z(self, values: Array) -> Array:
        shares = values / self.scale
        return np.where(self.is_log, np.log(np.where(self.is_log, abs(shares), 1)), np.arcsinh(shares))

    def values(self, z: Array) -> Array:
        return np.asarray(self.scale * np.where(self.is_log, np.exp(z), np.sinh(z))).clip(self.low, self.high)

    def slopes(self, z: Array) -> Array:
        """Of the values."""
        return np.asarray(self.scale * np.where(self.is_log, np.exp(z), np.cosh(z)))

    def room(self, z: Array) -> tuple[Array, Array]:
        """The least and the greatest step in z, if the values were linear in it."""
        ends = (np.array([self.low, self.high]) - self.values(z)) / self.slopes(z)
        return ends.min(axis=0), ends.max(axis=0)


def _start(problem: Problem, name: str) -> float:
    value, (low, high) = problem.parameters[name], problem.bounds[name]
    if value.imag:
        raise InputError(f"fit.{name}: a fitted parameter is real; write a complex one as a + b*I")
    if not low <= value.real <= high:
        raise InputError(
            f"fit.{name}: the start, {name} = {value.real:g}, is outside its bounds, {low:g} to {high:g}; "
            "change it in [parameters], or widen the bounds"
        )
    return float(value.real)
