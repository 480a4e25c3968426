"""A run on fixed, finite ends, seen in the coordinates that the user wrote."""

import copy
from collections.abc import Sequence

import numpy as np
import sympy as sp

from pdesmith.language import Problem, Program
from pdesmith.language.lowering import Lowered
from pdesmith.numerics import Array
from pdesmith.solving.protocol import Approximation

_SHOWN = 0.8
"""Of the mapped range of an infinite axis."""


class MappedRun:
    """Arrays run ``(frame, field, ...)``, over the user's own fields, and are NaN beyond a moving end."""

    def __init__(self, problem: Problem, lowered: Lowered, run: Approximation | None) -> None:
        self.problem, self.maps, self.run = problem, lowered.maps, run
        self._fields = [lowered.plain.fields.index(field) for field in problem.fields]
        self._moving = [
            name for name in problem.lumped if any(m.outer.has(sp.Symbol(name)) for m in self.maps.values())
        ]
        self._lumps = np.ones((1, len(self._moving)))
        if self._moving and run and len(run.frames):
            self._lumps = run.at([np.array([0.5])])[
                :, [lowered.plain.fields.index(name) for name in self._moving], 0
            ].real

    def windowed(self, solved_on: dict[str, tuple[float, float]]) -> Problem:
        """The problem, with the ranges to write out: a bounding box, or a part of an infinite axis."""
        if self.problem.is_box and not self.maps:
            return self.problem
        problem = copy.copy(self.problem)
        problem.domain = solved_on
        for axis, found in self.maps.items():
            ends = [
                x * (_SHOWN if end.is_infinite else 1)
                for x, end in zip(found.range, self.problem.ends[axis], strict=True)
            ]
            reach = self._applied(found.outer, axis, np.array(ends))
            problem.domain = problem.domain | {axis: (float(reach.min()), float(reach.max()))}
        return problem

    def on(self, points: Sequence[Array]) -> Array:
        return self._sampled("on", points)

    def at(self, points: Sequence[Array]) -> Array:
        return self._sampled("at", points)

    def _sampled(self, how: str, points: Sequence[Array]) -> Array:
        axes, sample = self.problem.axes, getattr(self.run, how)
        inner = [
            self._applied(self.maps[a].inner, a, x) if a in self.maps else x[None]
            for a, x in zip(axes, points, strict=True)
        ]
        if not self._moving:
            return np.asarray(sample([x[0] for x in inner])[:, self._fields])
        values = np.array(
            [
                sample([x.clip(*self.maps[axes[0]].range)])[frame, self._fields]
                for frame, x in enumerate(inner[0])
            ]
        )
        is_spread = ~np.isin(self.problem.fields, self.problem.lumped)
        low, high = self.maps[axes[0]].range
        is_beyond = (inner[0] < low - 1e-9) | (inner[0] > high + 1e-9)
        return np.where(is_beyond[:, None] & is_spread[:, None], np.nan, values)

    def _applied(self, formula: sp.Expr, axis: str, places: Array) -> Array:
        """With a row for each frame, if an end moves."""
        program = Program([self.problem.with_values(formula)], list(map(sp.Symbol, (axis, *self._moving))))
        return np.asarray(program(places, *self._lumps.T[:, :, None])[0] + np.zeros((len(self._lumps), 1)))
