"""The outputs of one run, each with the size of what it is made from."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from pdesmith.data.formulas import sampled_function
from pdesmith.errors import InputError
from pdesmith.language import Program
from pdesmith.language.functionals import Functional
from pdesmith.numerics import Array
from pdesmith.solving.protocol import Probe, Sample
from pdesmith.solving.system import TIME, Jet
from pdesmith.solving.task import Task


class Peak(NamedTuple):
    point: list[float]
    normals: list[Array]


Peaks = dict[tuple[sp.Symbol, int], Peak]
"""Where each maximum or minimum lies, in each frame."""


class Quantities:
    """Arrays have an entry for each frame."""

    def __init__(self, task: Task, probe: Probe, peaks: Peaks) -> None:
        """An extreme that has one of the `peaks` is taken there. The others are sought, and added."""
        self.peaks = peaks
        self.task, self.problem, self.probe = task, task.problem, probe
        self.times = np.zeros(1) if task.times is None else task.times
        self.values: dict[sp.Symbol, Array] = {}
        self.sizes: dict[sp.Symbol, float] = {}
        """Of each functional, had none of its parts cancelled."""
        for symbol, functional in self.problem.functionals.items():
            self.values[symbol], self.sizes[symbol] = self._functional(symbol, functional)
        if not self.problem.axes:
            for index, field in enumerate(map(sp.Symbol, self.problem.fields)):
                self.values[field] = probe.over(None, slice(None)).derivative(index, ())[:, 0]
                self.sizes[field] = abs(self.values[field]).max()

    def of(self, expression: sp.Expr) -> Array:
        return self._formula(expression, self.values)

    def size_of(self, expression: sp.Expr) -> float:
        """How much it would change if each functional were off by its own size, to first order."""
        value = self.of(expression)
        moved = [{symbol: self.values[symbol] + 1e-6 * size} for symbol, size in self.sizes.items()]
        changes = [abs(self._formula(expression, self.values | one) - value) for one in moved]
        return float(1e6 * np.nan_to_num(sum(changes, 0 * abs(value)), posinf=0).max())

    def _formula(self, expression: sp.Expr, values: Mapping[sp.Symbol, Array]) -> Array:
        program = Program([self.problem.with_values(expression)], [TIME, *values])
        return np.asarray(program(self.times, *values.values())[0] + 0 * self.times)

    def _functional(self, symbol: sp.Symbol, functional: Functional) -> tuple[Array, float]:
        probe, kind, side, every = self.probe, functional.kind, functional.side, slice(None)
        expression = self._with_normals(functional.expression)
        sample = probe.over(side, every)
        dense = self._sampled(expression, sample, every)
        size = float(np.nan_to_num(abs(dense), posinf=0).max())
        frames = [slice(frame, frame + 1) for frame in range(len(self.times))]
        if kind == "at":
            points = np.array([self.of(place).real for place in functional.point]).reshape(
                -1, len(self.times)
            )
            parts = [every] if (points == points[:, :1]).all() else frames
            if None in (samples := [probe.at(points[:, part][:, 0].tolist(), part) for part in parts]):
                raise InputError(f"{symbol}: the point is outside the domain")
            found = [
                self._sampled(expression, one, part) for one, part in zip(samples, parts, strict=True) if one
            ]
            return np.concatenate(found)[:, 0], size
        if kind in ("maximum", "minimum"):
            sign = -1 if kind == "maximum" else 1
            if abs(dense.imag).max() > 1e-9 * size:
                raise InputError(f"{symbol}: complex values have no order; take abs(...) or real(...)")
            return np.array([self._extreme(symbol, expression, sign, frame) for frame in frames]), size
        measure = sample.weights.sum() if kind == "mean" else 1.0
        total = dense @ sample.weights + probe.correction(side, expression)
        return total / measure, float(np.nan_to_num(abs(dense) @ sample.weights).max() / measure)

    def _extreme(self, symbol: sp.Symbol, expression: sp.Expr, sign: int, frame: slice) -> float:
        key, least = (symbol, frame.start), np.inf
        if key in self.peaks and (there := self.probe.at(self.peaks[key].point, frame)):
            return float(
                self._sampled(expression, there._replace(normals=self.peaks[key].normals), frame).real.item()
            )

        def function(sample: Sample) -> Array:
            nonlocal least
            values = sign * self._sampled(expression, sample, frame)[0].real
            if values[best := values.argmin()] < least:
                least = values[best]
                self.peaks[key] = Peak([x[best] for x in sample.places], [n[[best]] for n in sample.normals])
            return np.asarray(values)

        return sign * self.probe.least(self.problem.functionals[symbol].side, frame, function)

    def _with_normals(self, expression: sp.Expr) -> sp.Expr:
        problem, jets = self.problem, self.problem.jets
        expression = jets.expand(problem.with_values(expression))
        while held := {s: parts for s, parts in jets.found_in(expression).items() if "n" in parts[1]}:
            along = {
                symbol: sp.Add(
                    *[sp.Symbol(f"n_{a}") * jets.symbol(name, sub.replace("n", a, 1)) for a in problem.axes]
                )
                for symbol, (name, sub) in held.items()
            }
            expression = expression.xreplace(along)
        if expression.has(sp.DiracDelta):
            raise InputError(
                "an output holds a delta or the derivative of a jump; take at(...) there instead"
            )
        return expression

    def _sampled(self, expression: sp.Expr, sample: Sample, frames: slice) -> Array:
        """Shape ``(frame, point)``. The first frame is the initial state as it was given."""
        problem, system, times = self.problem, self.task.system, self.times[frames, None]
        known: dict[sp.Symbol, Any] = {TIME: times} | {s: v[frames, None] for s, v in self.values.items()}
        known |= dict(zip(map(sp.Symbol, problem.axes), sample.places, strict=True))
        known |= {
            sp.Symbol(f"n_{axis}"): part for axis, part in zip(problem.axes, sample.normals, strict=False)
        }
        for symbol, (name, subscript) in problem.jets.found_in(expression).items():
            if name in problem.data:
                moments = [] if problem.steady else [times]
                known[symbol] = sampled_function(problem, name, subscript)(*moments, *sample.places)
                continue
            jet = Jet(problem.fields.index(name), 0, tuple(map(subscript.count, problem.axes)))
            known[symbol] = sample.derivative(jet.field, jet.orders)
            if system.rates[jet.field] and not frames.start:
                given = system.initial(jet, sample.places)
                known[symbol][0] = np.where(np.isfinite(given), given, known[symbol][0])
        (values,) = Program([expression], list(known))(*known.values())
        return np.asarray(values + np.zeros((len(times), len(sample.weights))))
