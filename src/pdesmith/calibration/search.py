"""From a start to the best minimum, on a grid that is fine enough for its standard errors."""

from dataclasses import replace
from functools import partial

import numpy as np

from pdesmith.calibration import starts
from pdesmith.calibration.descent import descend, remaining
from pdesmith.calibration.forward import Goal
from pdesmith.calibration.noise import NoiseModel
from pdesmith.calibration.objective import Iterate, LinearModel, Objective, reraise_if_final
from pdesmith.calibration.profiles import HalfProfile, profiled
from pdesmith.errors import InputError
from pdesmith.numerics import Array
from pdesmith.runs import emit, mapped
from pdesmith.solving.stops import Stop, Unsuitable

_FIRST_WORK = 30_000
"""Checks of the budget, after which another start is tried."""
_SHIFT, _LOW_ORDER_SHIFT = 0.02, 0.2
"""In standard errors: how far the discretisation may move a parameter. Each digit costs much at a shock."""
_NEAR = 25.0
"""In twice the log-likelihood: a minimum that is so much worse on a rough grid may still be as good."""
_EXPLORING = 7.0
"""The counted work of one round of starts, in nominal seconds."""


class MinimumSearch:
    """It keeps what it has found, for when the budget ends it."""

    def __init__(self, objective: Objective, noise: NoiseModel, count: int | None, seed: int) -> None:
        self.objective, self.noise, self.count = objective, noise, count
        self.random = np.random.default_rng(seed)
        self.best: Iterate | None = None
        self.others: list[Iterate] = []
        """The other minima."""
        self.starts, self.shift = 1, np.nan
        self.profiles: dict[tuple[int, int], HalfProfile] = {}

    def run(self) -> None:
        """Raises `Stop` unless `best` is a minimum, with its profiles."""
        self._descend(self._first(), 0.3)
        self._explore()
        for _ in range(5):
            self._polish()
            if not self._check_slopes():
                self._explore()
            elif (better := self._profile()) is None:
                self.others = [one for one in map(self._beside_best, self.others) if one]
                return
            elif point := self.objective.tried(better, self.point):
                self._descend(point, 0.1)
        raise Unsuitable(
            "the profiles keep finding better fits, so the cost may have many minima close together"
        )

    @property
    def point(self) -> Iterate:
        assert self.best is not None
        return self.best

    def _first(self) -> Iterate:
        objective, unknowns, failures = self.objective, self.objective.unknowns, list[Exception]()
        emit("progress", "Solving at the start")
        others = starts.ever_further(unknowns, self.random) if self.count != 1 else []
        for z, most in [
            (unknowns.start, _FIRST_WORK),
            *((one.z, _FIRST_WORK) for one in others),
            (unknowns.start, np.inf),
        ]:
            try:
                return objective.refined(z, objective.rough_goals(), most=most)
            except (Stop, InputError) as failure:
                reraise_if_final(failure)
                if isinstance(failure, InputError) and not failures:
                    raise
                failures.append(failure)
        raise Unsuitable(f"the problem cannot be solved at its start, nor near it: {failures[-1]}")

    def _descend(self, point: Iterate, tolerance: float) -> bool:
        def watch(point: Iterate, noise: NoiseModel) -> None:
            self.best, self.noise = point, noise
            emit("progress", f"Fitting: the misfit is {np.sqrt(noise.variance(point.predicted)):.4g}")

        found = descend(self.objective, point, self.noise, tolerance=tolerance, watch=watch)
        self.best, self.noise = found.point, found.noise
        return found.is_settled

    def _explore(self) -> None:
        """More rounds follow a better minimum; and, while the fit is bad, other minima or a plateau."""
        size = len(self.objective.unknowns)
        work = sum(grid.work for grid in self.point.grids) * (1 if self.point.has_tangents else 1 + size)
        affordable = _EXPLORING / (10 * work)
        for turn in range(1 if self.count else 5):
            before, unexplained = self.point, self._unexplained()
            is_bad, is_flat = unexplained > 0.08, len(LinearModel(before, self.noise).null) > 0
            count = np.clip(
                affordable * (4 if is_bad and turn else 1), 1 + is_bad, 2 * (1 + size) * (1 + is_bad)
            )
            decades = (turn + is_flat) * 1.5 if is_bad else 0
            chosen = self._starts(self.count - 1 if self.count else round(count), is_bad, turn, decades)
            explore = partial(starts.explored, self.objective.hasty(), before, self.noise)
            ends = mapped(explore, chosen, "Trying other starts")
            self.starts += len(chosen)
            for z, score, is_alike in sorted(filter(None, ends), key=lambda end: end[1])[:3]:
                lead = self.noise.score(self.point.predicted) - score
                if lead > 1 or ((lead > -_NEAR or is_alike) and self._is_new(z)):
                    self._consider(z)
            has_more = (any(ends) or is_flat) and turn < (3 if is_bad else unexplained > 0.03)
            if self.point is before and not has_more:
                return

    def _starts(self, count: int, is_bad: bool, turn: int, decades: float) -> list[starts.Start]:
        unknowns, best = self.objective.unknowns, self.point
        grows = is_bad and bool(starts.horizons(self.objective))
        chosen = [starts.Start(unknowns.start, grows)] if grows and not turn else []
        if not (is_bad and turn):
            mirrors = starts.mirrored(unknowns, best, LinearModel(best, self.noise))
            chosen += mirrors[: (count + 1) // (2 + is_bad)]
        # Where the residuals are noise, no other minimum can be much better.
        left = max(count - len(chosen), 1) if self.count or self._unexplained() else min(count, 2)
        far = left // 2 if decades else 0
        chosen += starts.scattered(unknowns, best.z, far, 1 + decades, self.random, grows)
        return (chosen + starts.scattered(unknowns, best.z, left - far, 1, self.random, grows))[:count]

    def _is_new(self, z: Array) -> bool:
        return not any(self._is_same(z, one) for one in (self.point, *self.others))

    def _consider(self, z: Array) -> None:
        if (start := self.objective.tried(z, self.point, regrid=True)) is None:
            return
        found = descend(self.objective, start, self.noise, tolerance=0.1, evaluations=40)
        gain = self.noise.score(self.point.predicted) - self.noise.score(found.point.predicted)
        if gain > 0.5:
            self.others.append(self.point)
            self.best, self.noise = found.point, found.noise
        elif self._is_new(found.point.z):
            self.others.append(found.point)

    def _is_same(self, z: Array, minimum: Iterate) -> bool:
        """Or in the same flat valley."""
        model = LinearModel(minimum, self.noise)
        return bool(
            np.linalg.norm(model.reduced @ (z - minimum.z)) ** 2 < self.noise.variance(minimum.predicted)
        )

    def _unexplained(self) -> float:
        """The residuals over the readings' range, unless they look like modest noise."""
        noise, predicted = self.noise, self.point.predicted
        residuals = (noise.data - predicted) * noise.trust(predicted) / noise.ranges
        size = float(np.sqrt(np.mean(residuals**2)))
        return size if size > 0.15 or residuals[1:] @ residuals[:-1] > residuals @ residuals / 4 else 0.0

    def _polish(self) -> None:
        """Refine for the standard errors and fit again, until neither changes the other."""
        most = _LOW_ORDER_SHIFT if any(grid.is_low_order for grid in self.point.grids) else _SHIFT
        aim = most
        for _ in range(8):
            emit("progress", "Refining for the standard errors")
            before, unit = self.point, self.noise.unit(self.point.predicted)
            is_settled = self._descend(
                self.objective.refined(before.z, self._fine_goals(aim), before), most / 4
            )
            point, pairs = self.point, zip(self.objective.forwards, self.objective.rows, strict=True)
            is_watched_anew = [one for one, rows in pairs if one.sampler.watch_for(point.predicted[rows])]
            ratio = np.sqrt(unit / self.noise.unit(point.predicted))
            if is_watched_anew or ratio > 1.5:
                continue
            if not is_settled and self._check_slopes():
                break
            if is_settled and (abs(point.z - point.anchor).max() < 0.3 or self._is_same(point.anchor, point)):
                estimate = aim * ratio * np.sqrt(np.mean([grid.excess[-1] ** 2 for grid in point.grids]))
                # That covers the predictions. With large residuals, errors in the slopes count too.
                here, there = (
                    remaining(self.objective, one, self.noise)
                    for one in (point, self.objective.on_finer_grids(point))
                )
                self.shift = float(max(estimate, 1.5 * (there - here)))
                if self.shift <= 2 * most:
                    return
                aim /= 5
        raise Unsuitable("the steps do not come to rest; the predictions may not be smooth in the parameters")

    def _fine_goals(self, shift: float) -> list[Goal]:
        predicted, model = self.point.predicted, LinearModel(self.point, self.noise)
        level = np.sqrt(self.noise.unit(predicted))
        weights = self.noise.weighed(predicted, np.ones((len(predicted), 1)))[1].T / level
        inverse = (model.right.T / model.values) @ model.left.T
        influence = inverse / (np.linalg.norm(inverse, axis=1, keepdims=True) + 1e-300) * weights
        return self.objective.fine_goals(level * self.noise.spreads(predicted), influence / shift, shift)

    def _check_slopes(self) -> bool:
        """A second witness for the linearised equations: true differences along one mixed direction."""
        point, unknowns = self.point, self.objective.unknowns
        if not point.has_tangents:
            return True
        effects = abs(point.slopes / self.noise.ranges[:, None]).max(axis=0)
        move = 1e-2 * np.minimum(1 / (effects + 1e-300), 1) * (-1) ** (np.arange(len(unknowns)) // 2)
        ends = [(point.z + sign * move).clip(unknowns.least, unknowns.most) for sign in (1, -1)]
        ahead, behind = (self.objective.predicted(z, point) for z in ends)
        if ahead is None or behind is None:
            return True
        error = (ahead - behind - point.slopes @ (ends[0] - ends[1])) / self.noise.ranges
        scale = abs(point.slopes / self.noise.ranges[:, None]) @ abs(ends[0] - ends[1])
        allowed = (
            0.03 * np.linalg.norm(scale)
            + max(grid.goal.rtol for grid in point.grids) * np.sqrt(len(scale)) / 3
        )
        if np.linalg.norm(error) <= allowed:
            return True
        self.objective = replace(self.objective, by_tangents=False)
        self._descend(self.objective.at(point.z, point), 0.1)
        return False

    def _profile(self) -> Array | None:
        """A better place, if one turns up."""
        point, count = self.point, len(self.objective.unknowns)
        is_known = LinearModel(point, self.noise).is_determined(np.eye(count))
        # One without any effect here may still have a limit on one side.
        is_idle = np.linalg.norm(LinearModel(point, self.noise).right, axis=0) < 1e-3
        halves = [(k, side) for k in range(count) if is_known[k] or is_idle[k] for side in (-1, 1)]
        found = mapped(partial(profiled, self.objective, point, self.noise), halves, "Following the profiles")
        self.profiles = dict(zip(halves, found, strict=True))
        return next((one.better for one in found if one.better is not None), None)

    def _beside_best(self, other: Iterate) -> Iterate | None:
        """Another minimum, to the same accuracy, if it is about as good."""
        noise, best = self.noise, self.point
        is_worse = noise.score(other.predicted) > noise.score(best.predicted) + _NEAR
        if is_worse and not starts.are_alike(other, best, noise):
            return None
        if (start := self.objective.tried(other.z, best, regrid=True)) is None:
            return None
        found = descend(self.objective, start, noise, tolerance=0.05, evaluations=20).point
        rise = (noise.cost(found.predicted) - noise.cost(best.predicted)) / noise.unit(best.predicted)
        return found if rise < noise.quantile**2 else None
