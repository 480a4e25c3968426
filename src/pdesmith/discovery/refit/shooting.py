"""Ordinary differential equations fitted to readings, by multiple shooting from every sample.

Each step is a generalised least squares with a banded covariance. Since the states start from the data,
chaos and poor coefficients do no harm. Nothing here needs an even clock, or a reading of every state.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import sympy as sp
from scipy.interpolate import Akima1DInterpolator

from pdesmith.discovery.frame import RegressionFrame, stretched
from pdesmith.discovery.measurement.variance import VarianceLaw
from pdesmith.discovery.refit.contest import Simulation
from pdesmith.discovery.refit.flow import FlowMap, components
from pdesmith.discovery.refit.simulation import Fitted, NotSimulatedError
from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.terms import LibraryTerm, is_local, order_of, written_out
from pdesmith.numerics.least_squares import gauss_newton, least_squares
from pdesmith.weakform import Array

MOST_READINGS = 5000
ITERATIONS = 14
HOLD_GAIN = 2.0
"""In deviance."""
SECONDS_A_STEP, SECONDS_A_STATE = 7e-4, 6e-7
"""Work is counted, not timed, so that a busy machine gives the same answer."""


@dataclass(frozen=True)
class _Point:
    laws: Sequence[Fitted]
    states: Array
    """By component and node. A component is a field, or its rate if its law is of second order."""
    scales: Array
    """The standard deviation of each field's noise, over its shape."""
    flow: FlowMap | None = None
    """Of the step that led here, with what that step left."""
    left: Array | None = None


class Shooting:
    """All records, one after another. An interval joins two neighbouring nodes of one record."""

    def __init__(self, records: Sequence[SampledFields]) -> None:
        self.fields, self.jets = records[0].fields, records[0].jets
        raw = [record.readings for record in records]
        clocks = [one.grid["t"].nodes for one in raw]
        self.times, self.cuts = np.concatenate(clocks), np.cumsum([0, *map(len, clocks)])
        if len(self.times) > MOST_READINGS:
            raise NotSimulatedError(f"simulations are fitted to {MOST_READINGS:,} times at most")
        self.starts = np.delete(np.arange(len(self.times)), self.cuts[1:] - 1)
        self.steps = np.diff(self.times)[self.starts]
        self.data = np.hstack([[one.values[name] for name in self.fields] for one in raw])
        self.is_read = np.isfinite(self.data)
        self.guess = {
            subscript: np.hstack([_smooth(one, subscript) for one in records]) for subscript in ("", "t")
        }
        self.inputs = {
            name: [_curve(clock, one.values[name]) for clock, one in zip(clocks, raw, strict=True)]
            for name in records[0].inputs
        }
        given = {name: np.concatenate([one.values[name] for one in raw]) for name in self.inputs}
        self.stepped = {
            name: v for name, v in given.items() if np.isfinite(v).all() and np.mean(np.diff(v) == 0) > 0.5
        }
        self.held: list[str] = []
        self.stated = {
            row: np.concatenate([one.uncertainties[name] for one in raw]) ** 2
            for row, name in enumerate(self.fields)
            if all(name in one.uncertainties for one in raw)
        }
        self.spent, self.variance_laws = 0.0, [VarianceLaw()] * len(self.fields)
        self._weigh(self.guess[""], is_measured=not any(record.is_short for record in records))

    def remarks(self, field: str) -> list[str]:
        law, is_first = self.variance_laws[self.fields.index(field)], field == self.fields[0]
        found = [f"The noise in {field} is {law.kind}"] if law.power else []
        found += [f"The input {name} is held from each sample to the next" for name in self.held if is_first]
        return [f"{sentence}; that is allowed for." for sentence in found]

    def reweigh(self, leader: Simulation) -> bool:
        """Take the account of the measurement from a simulation. True if that has changed it."""
        if self._switches_a_hold(leader):
            return True
        before, shapes = self.variance_laws, self.shapes
        self._weigh(leader.state[: len(self.fields)], is_measured=True)
        return before != self.variance_laws or bool(np.mean(np.log(shapes / self.shapes) ** 2) > 0.01)

    def allows(self, laws: Sequence[Fitted], term: LibraryTerm) -> bool:
        known = {*components(laws, self.jets), *map(sp.Symbol, self.inputs)}
        return is_local(term) and known >= {*self.jets.found_in(written_out(term.expression, self.jets))}

    def fit(self, laws: Sequence[Fitted], near: Simulation | None, bar: float) -> Simulation:
        """Given up early if its deviance will plainly stay above `bar`."""
        if not all(self.allows(laws, term) for candidate, _ in laws for term in candidate.terms):
            raise NotSimulatedError("a term holds a delay, or a rate that no equation carries")
        is_second = [order_of(candidate.target, "t", self.jets) > 1 for candidate, _ in laws]
        states = np.vstack([self.guess[""], self.guess["t"][is_second]])
        if near and components(near.laws, self.jets) == components(laws, self.jets):
            states = near.state
        count = iter(range(ITERATIONS))

        def trials(point: _Point) -> Iterator[_Point]:
            yield self._step(point)

        def is_settled(before: _Point, after: _Point) -> bool:
            moved = self._whitened(after.states - before.states, after.scales)
            shift = float(np.sum(moved**2))
            if next(count) >= 2 and self._deviance(after.states) > bar + 3 * shift:
                raise NotSimulatedError("it stays far from the data")
            return shift < 0.05

        with np.errstate(all="ignore"):
            start = _Point(laws, states, self._scales(states))
            point, has_converged = gauss_newton(start, trials, ITERATIONS, is_settled=is_settled)
        if not has_converged:
            raise NotSimulatedError("the fit does not converge")
        misses = self._whitened(point.states[: len(self.fields)] - self.data, point.scales)
        residuals = [row[is_read] for row, is_read in zip(misses, self.is_read, strict=True)]
        deviance = self._deviance(point.states)
        return Simulation(point.laws, deviance, residuals, point.states, partial(self._frame, point))

    def at(self, fractions: Array) -> dict[sp.Symbol, Array]:
        """The time and the inputs, so far through each interval."""
        times = self.times[self.starts] + np.multiply.outer(fractions, self.steps)
        pieces = np.split(times, self.cuts[1:-1] - np.arange(1, len(self.cuts) - 1), axis=-1)
        inputs = {
            sp.Symbol(name): np.concatenate([f(t) for f, t in zip(curves, pieces, strict=True)], axis=-1)
            for name, curves in self.inputs.items()
        }
        inputs |= {
            sp.Symbol(name): np.broadcast_to(self.stepped[name][self.starts], times.shape)
            for name in self.held
        }
        return {sp.Symbol("t"): times, **inputs}

    def _switches_a_hold(self, leader: Simulation) -> bool:
        """An input that moves in steps may switch between two samples, or just on the later one."""
        before, deviance = self.held, leader.deviance
        for name in self.stepped:
            kept, self.held = self.held, sorted({*self.held} ^ {name})
            with suppress(NotSimulatedError):
                if (other := self.fit(leader.laws, leader, np.inf).deviance) < deviance - HOLD_GAIN:
                    kept, deviance = self.held, other
            self.held = kept
        return before != self.held

    def _weigh(self, signal: Array, is_measured: bool) -> None:
        if is_measured:
            self.variance_laws = [
                VarianceLaw() if row in self.stated else VarianceLaw.likeliest((data - one)[read], one[read])
                for row, (data, one, read) in enumerate(zip(self.data, signal, self.is_read, strict=True))
            ]
        laws = enumerate(self.variance_laws)
        self.shapes = np.array([self.stated.get(row, law.shape(signal[row])) for row, law in laws])

    def _whitened(self, change: Array, scales: Array) -> Array:
        sizes = scales[:, None] * np.sqrt(self.shapes)
        return np.asarray(np.where(self.is_read, change[: len(self.fields)] / sizes, 0))

    def _scales(self, states: Array) -> Array:
        ones = np.ones(len(self.fields))
        misses = self._whitened(states[: len(self.fields)] - self.data, ones)
        least = 1e-6 * np.nanstd(self.data, axis=1) / np.sqrt(self.shapes.mean(1))
        return np.asarray(np.maximum(np.sqrt((misses**2).sum(1) / self.is_read.sum(1)), least))

    def _deviance(self, states: Array) -> float:
        """With the size of each field's noise fitted too. Three readings go to the start and the law."""
        return float(2 * (self.is_read.sum(1) - 3) @ np.log(self._scales(states)))

    def _step(self, point: _Point) -> _Point:
        count, states = len(self.fields), point.states
        # What was not read is held loosely where it is, which has no effect once the steps are small.
        variances = np.outer(np.ptp(states, axis=1) ** 2 + 1e-300, np.ones(len(self.times)))
        variances[:count] = np.where(
            self.is_read, point.scales[:, None] ** 2 * self.shapes, variances[:count]
        )
        centre = np.vstack([np.where(self.is_read, self.data, states[:count]), states[count:]])
        precision = (point.scales * np.sqrt(self.shapes.mean(1)) / np.ptp(states[:count], axis=1)).min()
        flow = FlowMap(self, self.jets, point.laws, states, variances, precision)
        self.spent += flow.substeps * (SECONDS_A_STEP + SECONDS_A_STATE * states.size * len(states))
        target = flow.whiten(flow.defects + flow.carried(centre - states))
        design = np.hstack([flow.tangents(row, law) for row, law in enumerate(point.laws)])
        if not np.isfinite(np.sum(design**2) + target @ target):
            raise NotSimulatedError("a term has no finite value on the way")
        change = least_squares(design, target)[0]
        laws, left = [], target - design @ change
        for candidate, coefficients in point.laws:
            inner = sum(len(term.inner) for term in candidate.terms)
            linear, factors, change = np.split(change, [len(coefficients), len(coefficients) + inner])
            terms = stretched(candidate.terms, factors.clip(-0.5, 1))
            laws.append((candidate.with_terms(terms), coefficients + linear))
        states = centre - variances * flow.spread(left)
        return _Point(laws, states, self._scales(states), flow, left)

    def _frame(self, point: _Point, field: str, inflation: float) -> RegressionFrame:
        """The other fields keep their terms, with their coefficients free."""
        flow, row = point.flow, self.fields.index(field)
        assert flow is not None and point.left is not None
        others = [flow.tangents(index, law) for index, law in enumerate(point.laws) if index != row]
        basis = np.linalg.qr(np.hstack([np.zeros((len(point.left), 0)), *others]))[0]
        anchor, coefficients = point.laws[row]

        def column(term: LibraryTerm) -> Array:
            self.spent += SECONDS_A_STEP / 4
            values = flow.column(row, term)
            return np.asarray(values - basis @ (basis.T @ values))

        unknowns = len(point.states) * (len(self.cuts) - 1) + basis.shape[1]
        freedom = max(int(self.is_read.sum()) - unknowns, 1)
        # The scales are those of greatest likelihood, which fall short by what the fit has taken up.
        unit = np.sqrt(max(freedom - len(coefficients), 1) / self.is_read.sum() / inflation)
        freedom = max(round(freedom / inflation), 1)
        target = point.left + sum(c * column(t) for c, t in zip(coefficients, anchor.terms, strict=True))
        none = np.zeros((len(target), 0))
        return RegressionFrame(
            anchor, coefficients, self.jets, unit * target, lambda t: unit * column(t), (none, none), freedom
        )


def _curve(times: Array, values: Array) -> Akima1DInterpolator:
    """It does not ring at a step."""
    known = np.isfinite(values)
    return Akima1DInterpolator(times[known], values[known], method="makima", extrapolate=True)


def _smooth(record: SampledFields, subscript: str) -> Array:
    """The denoised fields or their rates, at the times of the readings."""
    grid, times = record.grid, record.readings.grid["t"].nodes
    curves = (grid.differentiate(record.smooth[name], subscript, 4) for name in record.fields)
    return np.array([np.interp(times, grid["t"].nodes, curve) for curve in curves])
