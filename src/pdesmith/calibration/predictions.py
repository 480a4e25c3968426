"""What the fitted problem predicts, with bands; and which further reading would teach the most."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pdesmith.calibration.forward import Forward, Goal
from pdesmith.calibration.noise import NoiseModel
from pdesmith.calibration.objective import LinearModel, Objective
from pdesmith.calibration.sampling import MODE, expected_by
from pdesmith.data.readings import Readings
from pdesmith.language import Problem
from pdesmith.numerics import Array

MOST_CURVES = 6
_CANDIDATES = {0: (101, 1), 1: (41, 21), 2: (13, 9), 3: (7, 5)}
"""By the dimension of space: so many times, and so many places along each axis."""


@dataclass(frozen=True)
class Band:
    values: Array
    gradients: Array
    """In z."""
    errors: Array
    """Standard errors from the linear model; NaN for what the data leave free."""


@dataclass(frozen=True)
class FittedCurve:
    """Through the readings that differ only in one coordinate."""

    experiment: int
    quantity: str
    along: str
    fixed: dict[str, float]
    rows: Array
    nodes: Array
    values: Array
    errors: Array


class Forecast:
    """Its methods raise `Stop` if the fitted problem cannot be solved."""

    def __init__(
        self, problems: Sequence[Problem], objective: Objective, model: LinearModel, noise: NoiseModel
    ) -> None:
        self.problems, self.objective, self.model, self.noise = problems, objective, model, noise
        self.unit = noise.unit(model.point.predicted)
        self.covariance = model.covariance(self.unit)

    def band(self, experiment: int, wanted: Readings, rtol: float, checked: int | None = None) -> Band:
        """Only the first so many are `checked` against the tolerance."""
        objective, point, own = self.objective, self.model.point, self.objective.forwards[experiment]
        forward, values = (
            Forward(self.problems[experiment], wanted, own.limits),
            objective.values(point.z, experiment),
        )
        sizes = {name: abs(own.readings.values[rows]).max() for name, rows in own.sampler.rows.items()}
        groups = [
            (rows[rows < (checked or len(wanted))], sizes.get(name, 0))
            for name, rows in forward.sampler.rows.items()
        ]
        goal = Goal(rtol, partial(_by_quantity, [group for group in groups if len(group[0])]))
        grid, best = replace(point.grids[experiment], goal=goal), None
        # For a picture, the fit's own grid will do, unless the readings end early.
        if checked is None or _duration(forward) > 1.1 * _duration(own):
            grid, best = forward.refined(values, goal, 20 * grid.checks + 20_000)
        grid = replace(grid, request=replace(grid.request, times=forward.sampler.times.tolist() or None))
        room = objective.room(point.z, point.sizes, experiment)
        response = forward.linearised(values, grid, room, objective.by_tangents)
        gradients = np.zeros((len(wanted), len(point.z)))
        gradients[:, list(objective.unknowns.of_experiment[experiment].values())] = response.slopes
        gradients *= objective.unknowns.slopes(point.z)
        errors = np.sqrt(abs(((gradients @ self.covariance) * gradients).sum(axis=1)))
        leaks = np.linalg.norm(gradients / self.model.norms @ self.model.null.T, axis=1)
        largest = np.nan_to_num(np.linalg.norm(gradients / self.model.norms, axis=1)).max()
        is_known = self.model.is_determined(gradients) | (leaks < 1e-4 * largest)
        return Band(response.values if best is None else best, gradients, np.where(is_known, errors, np.nan))

    def outlook(self, experiment: int) -> tuple[list[FittedCurve], dict[str, Any] | None]:
        """The curves to draw, and the best further reading."""
        problem, forward = self.problems[experiment], self.objective.forwards[experiment]
        if problem.eigenvalue or forward.sampler.names & problem.events.keys():
            return [], None
        coordinates = expected_by(problem).coordinates
        lines = list(self._lines(experiment))
        drawn = [
            Readings.wanted(name, fixed | {along: nodes}, coordinates)
            for name, along, fixed, _, nodes in lines
        ]
        candidates = list(self._candidates(experiment))
        wanted = forward.readings.joined(*drawn, *candidates)
        first = len(forward.readings)
        band = self.band(experiment, wanted, 3e-3, checked=first + sum(map(len, drawn)))
        curves = []
        for name, along, fixed, rows, nodes in lines:
            own, first = slice(first, first + len(nodes)), first + len(nodes)
            curves.append(
                FittedCurve(experiment, name, along, fixed, rows, nodes, band.values[own], band.errors[own])
            )
        return curves, self._best_reading(experiment, wanted, band, first)

    def _lines(self, experiment: int) -> Iterator[tuple[str, str, dict[str, float], Array, Array]]:
        forward = self.objective.forwards[experiment]
        for name, rows in forward.sampler.rows.items():
            places = {c: x[rows] for c, x in forward.readings.places.items() if np.isfinite(x[rows]).all()}
            if not places:
                continue
            along = max(places, key=lambda letter: len(np.unique(places[letter])))
            others = [letter for letter in places if letter != along]
            keys = np.column_stack([0 * rows, *(places[letter] for letter in others)])
            sites, site = np.unique(keys, axis=0, return_inverse=True)
            for index in np.unique(np.linspace(0, len(sites) - 1, MOST_CURVES).round().astype(int)):
                if len(sites) <= len(rows) / 3:
                    nodes = self._nodes(experiment, along, 161)
                    fixed = dict(zip(others, sites[index, 1:].tolist(), strict=True))
                    yield name, along, fixed, rows[site.ravel() == index], nodes

    def _nodes(self, experiment: int, letter: str, count: int) -> Array:
        """Over the domain, and as closely as the readings lie."""
        problem, readings = self.problems[experiment], self.objective.forwards[experiment].readings
        seen = readings.places[letter][np.isfinite(readings.places[letter])]
        is_free = letter in problem.ends
        low, high = problem.domain[letter] if is_free else self.model.point.grids[experiment].ranges[letter]
        if is_free:
            known = np.append(seen, [end for end in (low, high) if np.isfinite(end)] or [0])
            reach = np.ptp(known) or 1.0
            low, high = max(low, known.min() - reach), min(high, known.max() + reach)
        if letter == "t" and len(later := seen[seen > low]):  # the first moments may be rough, and are unseen
            low = later.min() if later.min() - low < (high - low) / count else low + (high - low) / count
        even = np.linspace(low, high, count - count // 3 * (len(seen) > 1))
        return np.union1d(even, np.quantile(seen, np.linspace(0, 1, count // 3)) if len(seen) > 1 else [])

    def _candidates(self, experiment: int) -> Iterator[Readings]:
        """Of what has been read; and if that leaves parameters free, of every field."""
        problem, sampler = self.problems[experiment], self.objective.forwards[experiment].sampler
        expected, (times, places) = expected_by(problem), _CANDIDATES[len(problem.axes)]
        others = [] if expected.is_complex or not len(self.model.null) else problem.fields
        for name in dict.fromkeys([*sampler.rows, *others]):
            letters = [
                letter for letter in expected.quantities[sampler.stems.get(name, name)] if letter != MODE
            ]
            lines = [
                self._nodes(experiment, letter, times if letter == "t" else places) for letter in letters
            ]
            yield Readings.wanted(name, dict(zip(letters, np.ix_(*lines), strict=True)), expected.coordinates)

    def _best_reading(
        self, experiment: int, wanted: Readings, band: Band, first: int
    ) -> dict[str, Any] | None:
        """The one that shrinks the volume of the confidence region most (a D-optimal choice)."""
        noise, model, forward = self.noise, self.model, self.objective.forwards[experiment]
        levels, read = (
            np.full(len(wanted), np.median(noise.levels)),
            noise.levels[self.objective.rows[experiment]],
        )
        for name, rows in forward.sampler.rows.items():
            levels[wanted.quantities == name] = np.median(read[rows])
        spreads = noise.spreads(np.nan_to_num(band.values), levels)
        rows = np.nan_to_num(band.gradients / spreads[:, None])[first:] / np.sqrt(self.unit)
        leaks = np.linalg.norm(rows / model.norms @ model.null.T, axis=1)
        is_new = leaks.max() > 0.02 * np.linalg.norm(rows / model.norms, axis=1).max()
        gains = ((rows @ self.covariance) * rows).sum(axis=1)
        best = int((leaks if is_new else gains).argmax())
        if not (is_new or gains[best] > 0):
            return None
        variances = self.covariance.diagonal()
        after = variances - (self.covariance @ rows[best]) ** 2 / (1 + gains[best])
        is_known = model.is_determined(np.eye(len(variances))) & (not is_new)
        names = self.objective.unknowns.names
        return {
            "quantity": str(wanted.quantities[first + best]),
            "at": {
                c: float(x[first + best]) for c, x in wanted.places.items() if np.isfinite(x[first + best])
            },
            "experiment": experiment + 1,
            "separates": bool(is_new),
            "shrinks": {
                names[k]: float(np.sqrt(max(after[k] / variances[k], 0))) for k in np.flatnonzero(is_known)
            },
        }


def _duration(forward: Forward) -> float:
    return (
        0.0 if forward.problem.steady else float(forward.sampler.times[-1] - forward.problem.domain["t"][0])
    )


def _by_quantity(groups: Sequence[tuple[Array, float]], predicted: Array) -> list[tuple[Array, float]]:
    parts = [(np.nan_to_num(predicted[rows]), least) for rows, least in groups]
    return [(values, max(float(abs(values).max()), least, 1e-300)) for values, least in parts]
