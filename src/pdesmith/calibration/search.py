"""From a start to the best minimum, on a grid that is fine enough for its standard errors."""

from dataclasses import replace
from functools import partial

import numpy as np

from pdesmith.calibration import starts
from pdesmith.calibration.descent import descend
from pdesmith.calibration.noise import NoiseModel
from pdesmith.calibration.objective import SHIFT, Iterate, LinearModel, Objective, reraise_if_final
from pdesmith.calibration.profiles import HalfProfile, profiled
from pdesmith.errors import InputError
from pdesmith.numerics import Array
from pdesmith.runs import emit, mapped
from pdesmith.solving.stops import Stop, Unsuitable

_FIRST_WORK = 30_000
"""Checks of the budget, after which another start is tried."""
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
        self._descend(self._first(), 0.1)
        self._check_slopes()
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
        others = starts.scattered(unknowns, unknowns.start, 8, self.random, False) if self.count != 1 else []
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
        """More rounds follow a better minimum, or other minima while the fit leaves much unexplained."""
        unknowns, in_time = self.objective.unknowns, "t" in self.objective.forwards[0].readings.places
        work = sum(grid.work for grid in self.point.grids) * (
            1 + len(unknowns) * (self.point.accuracy > 1e-6)
        )
        count = (
            self.count - 1 if self.count else int(np.clip(_EXPLORING / (10 * work), 2, 2 + 2 * len(unknowns)))
        )
        for turn in range(1 if self.count else 4):
            before, grows = self.point, in_time and (self._is_gross() or bool(turn))
            chosen = starts.mirrored(unknowns, before, LinearModel(before, self.noise))[: (count + 1) // 2]
            chosen += [starts.Start(unknowns.start, True)] if grows and not turn else []
            chosen = (
                chosen + starts.scattered(unknowns, before.z, max(count - len(chosen), 1), self.random, grows)
            )[:count]
            ends = mapped(
                partial(starts.explored, self.objective, before, self.noise), chosen, "Trying other starts"
            )
            self.starts += len(chosen)
            for z, score in sorted(filter(None, ends), key=lambda end: end[1])[:3]:
                if score < self.noise.score(self.point.predicted) + 25 and not any(
                    self._is_same(z, one) for one in (self.point, *self.others)
                ):
                    self._consider(z)
            if self.point is before and not (any(ends) and self._is_gross()):
                return
            count = min(2 * count, int(np.clip(10 * _EXPLORING / (10 * work), 2, 16)))

    def _consider(self, z: Array) -> None:
        if (start := self.objective.tried(z, self.point, regrid=True)) is None:
            return
        found = descend(self.objective, start, self.noise, tolerance=0.1, evaluations=40)
        gain = self.noise.score(self.point.predicted) - self.noise.score(found.point.predicted)
        if gain > 0.5:
            self.others.append(self.point)
            self.best, self.noise = found.point, found.noise
        elif gain > -25 and not any(self._is_same(found.point.z, one) for one in (self.point, *self.others)):
            self.others.append(found.point)

    def _is_same(self, z: Array, minimum: Iterate) -> bool:
        """Or in the same flat valley."""
        model = LinearModel(minimum, self.noise)
        return bool(
            np.linalg.norm(model.reduced @ (z - minimum.z)) ** 2 < self.noise.variance(minimum.predicted)
        )

    def _is_gross(self) -> bool:
        """Whether the residuals are a good part of the signal, and change more slowly than noise does."""
        noise = self.noise
        residuals = (noise.data - self.point.predicted) * noise.trust(self.point.predicted) / noise.ranges
        size = residuals @ residuals
        return bool(
            size > 0.03**2 * len(residuals)
            and (residuals[1:] @ residuals[:-1] > size / 4 or size > 0.15**2 * len(residuals))
        )

    def _polish(self) -> None:
        """Refine for the standard errors and fit again, until neither changes the other."""
        for _ in range(8):
            emit("progress", "Refining for the standard errors")
            before, unit = self.point, self.noise.unit(self.point.predicted)
            spreads, model = (
                np.sqrt(unit) * self.noise.spreads(before.predicted),
                LinearModel(before, self.noise),
            )
            weights = self.noise.weighed(before.predicted, np.ones((len(spreads), 1)))[1].T / np.sqrt(unit)
            inverse = (model.right.T / model.values) @ model.left.T
            influence = inverse / (np.linalg.norm(inverse, axis=1, keepdims=True) + 1e-300) * weights
            point = self.objective.refined(before.z, self.objective.fine_goals(spreads, influence), before)
            is_settled = self._descend(point, 0.005)
            ratio = np.sqrt(unit / self.noise.unit(self.point.predicted))
            excess = [grid.excess[-1] for grid in self.point.grids]
            self.shift = float(SHIFT * ratio * np.sqrt(np.mean(np.square(excess))))
            if is_settled and ratio < 1.5 and abs(self.point.z - self.point.anchor).max() < 0.3:
                return
            if is_settled and ratio < 1.5 and self._is_same(self.point.anchor, self.point):
                return
            if not is_settled and ratio < 1.5 and self._check_slopes():
                break
        raise Unsuitable("the steps do not come to rest; the predictions may not be smooth in the parameters")

    def _check_slopes(self) -> bool:
        """A second witness for the linearised equations: true differences along one mixed direction."""
        point, unknowns = self.point, self.objective.unknowns
        if not self.objective.by_tangents:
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
        if noise.score(other.predicted) > noise.score(best.predicted) + 25 and noise.cost(
            other.predicted
        ) > 1e-4 * len(noise.data) * float(np.mean((noise.ranges / noise.spreads(best.predicted)) ** 2)):
            return None
        if (start := self.objective.tried(other.z, best, regrid=True)) is None:
            return None
        found = descend(self.objective, start, noise, tolerance=0.05, evaluations=20).point
        rise = (noise.cost(found.predicted) - noise.cost(best.predicted)) / noise.unit(best.predicted)
        return found if rise < noise.quantile**2 else None
