"""What discretisations on tensor-product grids share: each grid is compared with the next.

The gap between the two is multiplied by a factor that is small only when fast convergence has been seen.
"""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from pdesmith.numerics import Array
from pdesmith.numerics.extrapolation import remainder
from pdesmith.runs import emit
from pdesmith.solving.discretisations.grids.comparison import MARGIN, difference, trouble
from pdesmith.solving.discretisations.grids.probe import GridProbe
from pdesmith.solving.discretisations.grids.runs import Grid, GridRun, rounding
from pdesmith.solving.protocol import Discretisation, Probe, SpaceEstimate
from pdesmith.solving.stops import Reason, Stop

_TINY = 1e-300


@dataclass(frozen=True)
class GridLevel:
    """The coarser of the two grids to compare."""

    grid: Grid
    gaps: tuple[Array, ...] = ()
    """Between each earlier grid and the next."""
    failures: tuple[tuple[Stop, float | None], ...] = ()
    """The failed runs that led here, each with its `blow_up`."""
    rescues: int = 0
    """How many of those were answered with a finer grid."""


class GridDiscretisation(Discretisation[GridLevel, GridRun, SpaceEstimate[GridRun]]):
    safety: ClassVar[float] = 3
    """The least factor on the gap between two grids, for a method without series."""

    @abstractmethod
    def first_grid(self) -> Grid:
        """The coarsest grid that sees every feature."""

    @abstractmethod
    def next_grid(self, run: GridRun) -> tuple[Grid, bool]:
        """A finer grid, and whether it is finer everywhere, so that agreement with it proves something."""

    @abstractmethod
    def solved_on(self, grid: Grid, substeps: int, previous: GridRun | None) -> GridRun:
        """`run`, once the memory for its frames is known to be there."""

    def defect(self, run: GridRun) -> Array:
        """The error in each field that the weak residual shows. A conservative method has none to show."""
        return np.zeros_like(run.magnitudes)

    def first_resolution(self) -> GridLevel:
        return GridLevel(self.first_grid())

    def run(self, grid: Grid, substeps: int, previous: GridRun | None) -> GridRun:
        task, sizes = self.task, [axis.size for axis in grid]
        emit("progress", f"Solving by {self.name} on {' × '.join(map(str, sizes))} unknowns")
        frames = 1 if task.times is None else len(task.times)
        values = np.prod(sizes, dtype=float) * len(task.system.fields)
        task.budget.reserve(np.dtype(task.system.dtype).itemsize * values * (3 * frames + 60))
        return self.solved_on(grid, substeps, previous)

    def assess(self, resolution: GridLevel, solve: Callable[[Hashable], GridRun]) -> SpaceEstimate[GridRun]:
        coarse = solve(resolution.grid)
        grid, is_finer_everywhere = self.next_grid(coarse)
        fine = solve(grid)
        gap = self.difference(fine, coarse)
        # A response that keeps growing is a resonance that finer grids are homing in on.
        change = fine.response / coarse.response
        errors = self._errors(fine, coarse, gap, resolution.gaps) + fine.imbalance
        self._require_balance(fine, coarse)
        if is_finer_everywhere and self.task.excess(errors, fine.magnitudes) <= 1:
            errors = np.maximum(errors, defect := self.defect(fine))
            if self.task.excess(defect, fine.magnitudes) > 100:
                raise Stop(Reason.WEAK_RESIDUAL, size=defect.max())
        is_proof = is_finer_everywhere and (abs(change - 1) < 0.01 if fine.response > 1e8 else change < 2)
        return SpaceEstimate(
            fine,
            coarse,
            gap,
            errors,
            is_proof=is_proof,
            is_finer=is_proof,
            is_resolved=bool(coarse.tails) and all(e.max() < 0.1 for e in coarse.tail_excess(self.task)),
        )

    def refined(self, resolution: GridLevel, estimate: SpaceEstimate[GridRun]) -> GridLevel:
        gaps = (*resolution.gaps, estimate.gap)
        self._require_progress(gaps, estimate)
        return GridLevel(estimate.run.grid, gaps)

    def recovered(self, resolution: GridLevel, failed: GridRun) -> tuple[GridLevel, int]:
        assert failed.failure is not None
        system = self.task.system
        level = resolution if failed.grid == resolution.grid else GridLevel(failed.grid, resolution.gaps)
        level = replace(level, failures=(*level.failures, (failed.failure, failed.blow_up)))
        blow_ups = [time - system.start for _, time in level.failures[-2:] if time is not None]
        if len(blow_ups) == 2 and np.ptp(blow_ups) < 3e-3 * blow_ups[-1] and system.may_blow_up:
            raise Stop(Reason.QUENCHED if failed.stays_finite else Reason.BLOW_UP, time=failed.blow_up)
        if level.rescues > (1 if self.task.times is None else 3):
            raise failed.failure
        # An instability that comes at the same time whatever the step is the grid's, or the problem's.
        unstable = [stop for stop, _ in level.failures[-3:] if stop.reason is Reason.UNSTABLE]
        onsets = [stop.details["time"] - system.start for stop in unstable]
        if onsets and (len(onsets) < 3 or np.ptp(onsets) > 0.05 * max(onsets)):
            return level, 2
        finer = replace(level, grid=self.next_grid(failed)[0], rescues=level.rescues + 1)
        return finer, 1 if failed.blow_up is None else 2  # a real blow-up depends on neither

    def difference(self, run: GridRun, other: GridRun) -> Array:
        return difference(self.task, run, other)

    def probe(self, run: GridRun) -> Probe:
        return GridProbe(self.task.system, run)

    def outline(self) -> list[Array]:
        system, features = self.task.system, self.task.features
        return [
            np.array([low, *features[name].breaks, high])
            for name, (low, high) in zip(system.axes, system.ranges, strict=True)
        ]

    def adopted(self, grid: Grid, outline: list[Array]) -> Grid | None:
        """It is stretched between the ends and the jumps, and must still see each narrow feature."""
        axes = []
        for axis, name, old, new in zip(grid, self.task.system.axes, outline, self.outline(), strict=True):
            if len(old) != len(new):
                return None
            axes.append(axis if np.array_equal(old, new) else axis.stretched(old, new))
            features = self.task.features[name]
            if features.missed_by(axes[-1].spacing(features.places) / 2).any():
                return None
        return tuple(axes)

    def require_sound(self, estimate: SpaceEstimate[GridRun]) -> None:
        defect = self.defect(estimate.run)
        if self.task.excess(np.maximum(defect - 100 * estimate.errors, 0), estimate.run.magnitudes) > 1:
            raise Stop(Reason.WEAK_RESIDUAL, size=defect.max())

    def is_rounding(self, estimate: SpaceEstimate[GridRun]) -> bool:
        run = estimate.coarse
        return bool(run.tails) and all((tail.max(axis=1) < 1e-9 * run.magnitudes).all() for tail in run.tails)

    def advice(self, estimate: SpaceEstimate[GridRun]) -> str:
        """Where the error sits, if it sits in a few places."""
        found = trouble(self.task, estimate.run, estimate.coarse) if self.task.request.norm == "max" else None
        if found is None:
            return ""
        places = " and ".join(
            f"({', '.join(f'{k} = {v + 0:g}' for k, v in p.items())})" for p in found.places
        )
        axes, domain = self.task.system.axes, self.task.problem.domain
        ends = [
            sum(np.isclose(place[axis], domain[axis], atol=np.ptp(domain[axis]) / 100).any() for axis in axes)
            for place in found.places
        ]
        return (
            f". The largest error sits at {places}. More than {MARGIN:.0%} of the domain away from such "
            f"places, the last two grids differ by {found.elsewhere.max():.1e}. If the solution jumps there, "
            "no grid can lower the largest error: bound the mean with --norm l2 or --norm l1"
        ) + (", or leave the corners out with --skip-corners" if max(ends) > 1 else "")

    def _errors(self, fine: GridRun, coarse: GridRun, gap: Array, earlier: tuple[Array, ...]) -> Array:
        features = [self.task.features[axis] for axis in self.task.system.axes]
        is_erratic = any(found.rough for found in features)
        is_smooth = not any(found.rough or found.singular for found in features)
        tail, tail_before = (sum((t.max(axis=1) for t in run.tails), 0 * gap) for run in (fine, coarse))
        # Two measures of how much of the error is left after a refinement. A first gap has no history.
        of_gaps = gap / (earlier[-1] + _TINY) if earlier else np.ones_like(gap)
        of_tails = np.where(tail > gap / 1000, tail / (tail_before + _TINY), 0)
        ratio = np.minimum(np.maximum(of_gaps, of_tails), 0.95)
        is_spectral = bool(fine.tails) and is_smooth and (ratio < 0.15)
        least = 5 if fine.tails else self.safety
        errors = gap * np.maximum(np.where(is_spectral, 1.2, least), 2 * remainder(ratio))
        if earlier and (is_erratic or not fine.tails):
            # A jump that no grid line follows converges in fits and starts, so one small gap may be luck.
            trend = np.minimum(earlier[-1] / (earlier[-2] + _TINY), 0.5) if earlier[1:] else 0.5
            errors = np.maximum(errors, self.safety * trend * earlier[-1])
        if earlier[2:] and not fine.tails:
            # Richardson's estimate with a small margin, once three rates in a row have agreed.
            gaps = np.array([*earlier[-3:], gap]) + _TINY
            slowest, fastest = (gaps[1:] / gaps[:-1]).max(axis=0), (gaps[1:] / gaps[:-1]).min(axis=0)
            richardson = 1.5 * gap * remainder(slowest.clip(0.5, 0.95))
            errors = np.where(slowest < 1.15 * fastest, np.minimum(errors, richardson), errors)
        if self.task.request.norm == "max":
            errors = np.maximum(errors, 2 * tail)
        return np.asarray(errors + rounding(fine))

    def _require_balance(self, fine: GridRun, coarse: GridRun) -> None:
        """An imbalance on which two grids agree is the problem's own."""
        task, imbalance = self.task, np.asarray(fine.imbalance)
        is_real = (imbalance > task.allowed(fine.magnitudes)) & (
            abs(imbalance - coarse.imbalance) < imbalance / 1e3
        )
        for field in np.flatnonzero(is_real):
            reason = Reason.NET_FLOW if field in task.system.pressures else Reason.INCOMPATIBLE
            raise Stop(reason, name=task.system.fields[field])

    def _require_progress(self, gaps: tuple[Array, ...], estimate: SpaceEstimate[GridRun]) -> None:
        task, magnitudes = self.task, estimate.run.magnitudes
        history = [task.excess(gap, magnitudes) for gap in gaps]
        recent, earlier = min(history[-3:]), history[:-3]
        if not earlier or recent < earlier[-1] / 2:
            return
        if (gaps[-1] <= 1e-11 * (magnitudes + task.driven(magnitudes))).all():
            raise Stop(Reason.ROUNDING)
        if (
            len(earlier) > 1
            and recent > earlier[-1] / 1.3
            and task.request.norm == "max"
            and not task.has_goals
        ):
            found = trouble(task, estimate.run, estimate.coarse)
            if found and (len(earlier) > 3 or task.excess(found.elsewhere, magnitudes) < 1):
                raise Stop(Reason.GRIDS_DO_NOT_HELP)
