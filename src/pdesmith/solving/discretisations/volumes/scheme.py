"""One forward Euler step on one grid, from which a strong-stability-preserving method builds its own.

Fluxes are of fifth order, but of first beside a dry cell, and around any cell in which the step would
leave a negative density or waves without a real speed (after Clain, Diot and Loubère, 2011).
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce

import numpy as np
import sympy as sp

from pdesmith.numerics import Array
from pdesmith.solving.discretisations.grids.axis import open_mesh
from pdesmith.solving.discretisations.grids.cells import CellAxis
from pdesmith.solving.discretisations.volumes.conservation import ConservationLaw
from pdesmith.solving.discretisations.volumes.sides import GhostCells, OnCells, SideValues
from pdesmith.solving.discretisations.volumes.weno import GHOSTS, rusanov_flux, weno_flux
from pdesmith.solving.stops import Unsuitable
from pdesmith.solving.system import System

SHALLOW = 1e-3
"""The share of its largest value under which a density is nearly gone."""
_DRY = 1e-12
_SAMPLES = {1: 32, 2: 4, 3: 2}
"""Along each side of a cell, for its mean."""


class CellScheme:
    """A state holds the conserved quantities, with shape ``(equation, *grid)``."""

    def __init__(
        self, system: System, law: ConservationLaw, sides: Mapping[str, SideValues], grid: Sequence[CellAxis]
    ) -> None:
        self.system, self.law, self.grid = system, law, grid
        self.scales = np.zeros(len(law.densities))
        """The largest value of each density so far."""
        self.floors = self.scales + 1e-60
        centres = [axis.centres for axis in grid]
        self.fields, self.densities, self._reaction = (
            self.compiled(parts, centres) for parts in (law.fields, law.densities, law.reaction)
        )
        self._sources = self._averaged(law.sources)
        self._waves = [self.compiled(parts, centres) for parts in law.waves]
        self._directions = [Direction(self, sides, index) for index in range(len(grid))]
        self._is_reactive = any(slope != 0 for slope in law.reaction)

    def compiled(
        self,
        parts: Sequence[sp.Expr],
        points: Sequence[Array],
        in_fields: bool = False,
        last: int = -1,
        more: Sequence[sp.Symbol] = (),
    ) -> OnCells:
        """For arrays in which the axis `last` has changed places with the last one."""
        symbols = list(map(sp.Symbol, self.system.fields)) if in_fields else self.law.symbols
        mesh = [coordinate.swapaxes(last, -1) for coordinate in open_mesh(points)]
        program = self.system.compile(parts, [*symbols, *more, *self.law.floors], mesh)

        def evaluate(time: float, state: Array) -> Array:
            stacked = np.empty((len(parts), *state.shape[1:]))
            for index, part in enumerate(program(time, *state, *self.floors)):
                stacked[index] = part
            return stacked

        return evaluate

    def _averaged(self, parts: Sequence[sp.Expr]) -> OnCells:
        """With its mean over each cell for anything that jumps in space, as the slope of a bed may."""
        axes, centres = set(map(sp.Symbol, self.system.axes)), [axis.centres for axis in self.grid]
        jumps = [j for j in sp.Tuple(*parts).atoms(sp.Piecewise, sp.sign) if j.free_symbols <= axes]
        if not (marks := {jump: sp.Dummy() for jump in sorted(jumps, key=str)}):
            return self.compiled(parts, centres)
        points = self._samples(has_jumps=True)
        means = self._means(
            self.compiled(list(marks), points)(0.0, np.zeros((len(parts), *map(len, points))))
        )
        evaluate = self.compiled([part.xreplace(marks) for part in parts], centres, more=list(marks.values()))
        return lambda time, state: evaluate(time, np.concatenate([state, means]))

    def _samples(self, has_jumps: bool) -> list[Array]:
        count = _SAMPLES[len(self.grid)] if has_jumps else 1
        return [a.low + a.step * (np.arange(a.size * count) + 0.5) / count for a in self.grid]

    def _means(self, samples: Array) -> Array:
        count = samples.shape[1] // self.grid[0].size
        cells = samples.reshape(len(samples), *[size for axis in self.grid for size in (axis.size, count)])
        return np.asarray(cells.mean(axis=tuple(range(2, cells.ndim, 2))))

    def start(self, has_jumps: bool) -> Array:
        """Only means over the cells put a jump in its true place."""
        points = self._samples(has_jumps)
        time, fields = self.system.start, self.system.initial_state(open_mesh(points))[0]
        state = self.compiled(self.law.conserved, points, in_fields=True)(time, fields)
        misfit = abs(self.compiled(self.law.fields, points)(time, state) - fields)
        is_wet = (self.compiled(self.law.densities, points)(time, state) > 0).all(axis=0)
        if (misfit * is_wet > 1e-6 * abs(fields).max()).any():
            raise Unsuitable("the fields cannot be recovered from the quantities under dt(...)")
        means = self._means(state)
        self.raise_scales(self.densities(time, means))
        return means

    def raise_scales(self, densities: Array) -> None:
        self.scales = np.maximum(self.scales, densities.max(axis=tuple(range(1, densities.ndim))))
        self.floors = _DRY * self.scales + 1e-60

    def shallow(self, time: float, state: Array) -> Array:
        """The cells in which some density is nearly gone."""
        return np.asarray((SHALLOW * self.scales > self.densities(time, state).T).T.any(axis=0))

    def survey(self, time: float, state: Array) -> tuple[float, float]:
        """Before a step: how many cells the waves cross in unit time, and the fastest rate of reaction."""
        for direction in self._directions:
            direction.survey(time, state)
        mean, variance, *_ = self._reaction(time, state)
        return self._crossings, float(
            (_fastest(mean, variance, len(state)) * ~self.shallow(time, state)).max()
        )

    @property
    def _crossings(self) -> float:
        return sum(direction.speed / direction.axis.step for direction in self._directions)

    def euler(self, time: float, state: Array, size: float) -> Array | None:
        """None if the step is too long."""
        if not size * self._crossings < 1:
            return None
        sources = self._sources(time, state)
        if self._is_reactive and self.law.densities:  # friction has no bound as the water runs out
            sources /= 1 + size * abs(self._reaction(time, state)[2:]) * self.shallow(time, state)
        faces = [direction.fluxes(time, state) for direction in self._directions]
        is_troubled = np.asarray((1e3 * self.floors > self.densities(time, state).T).T.any(axis=0))
        while True:
            moved = state + size * sources
            for index, (fluxes, axis) in enumerate(zip(faces, self.grid, strict=True)):
                flux = fluxes(is_troubled.swapaxes(index, -1))
                moved -= np.diff(flux).swapaxes(index + 1, -1) * (size / axis.step)
            waves = [along(time + size, moved) for along in self._waves]
            is_sound = (self.densities(time + size, moved) >= 0).all(axis=0)
            for mean, variance in waves:
                is_sound &= variance >= -1e-12 * mean**2
            if (is_sound | is_troubled).all():
                break
            is_troubled |= ~is_sound
        for direction, (mean, variance) in zip(self._directions, waves, strict=True):
            direction.speed = max(direction.speed, float(_fastest(mean, variance, len(state)).max()))
        is_negative = is_troubled.any() and (-1e-9 * self.scales > self.densities(time, moved).T).any()
        return moved if np.isfinite(moved).all() and not is_negative else None


class Direction:
    """What acts along one axis. Its arrays have that axis last."""

    def __init__(self, scheme: CellScheme, sides: Mapping[str, SideValues], index: int) -> None:
        self.scheme, self.index, self.axis = scheme, index, scheme.grid[index]
        law, axis, name = scheme.law, self.axis, scheme.system.axes[index]

        def along(parts: Sequence[sp.Expr], offsets: Array, in_fields: bool = False) -> OnCells:
            points = [axis.low + offsets if i == index else a.centres for i, a in enumerate(scheme.grid)]
            return scheme.compiled(parts, points, in_fields, last=index)

        # Beyond a boundary the coefficients may not exist, so ghost cells use those on it.
        offsets = axis.step * (np.arange(-GHOSTS, axis.size + GHOSTS) + 0.5)
        offsets = offsets % axis.length if axis.periodic else offsets.clip(0, axis.length)
        self._flux, self._waves, self._densities = (
            along(parts, offsets) for parts in (law.fluxes[index], law.waves[index], law.densities)
        )
        inner = offsets[GHOSTS:-GHOSTS]
        self._ends = [
            GhostCells(along, law, index, name + sign, sides[name + sign], near, end)
            for sign, near, end in (("-", inner[:GHOSTS], 0.0), ("+", inner[: -GHOSTS - 1 : -1], axis.length))
            if not axis.periodic
        ]
        self.speed = 0.0
        """Of the fastest wave that has been seen in this step."""

    def fluxes(self, time: float, state: Array) -> Callable[[Array], Array]:
        """From the troubled cells to the flux at each face."""
        padded = self._padded(time, state)
        flux, is_steep = self._flux(time, padded), self._beside_dry(time, padded)
        sharp = weno_flux(flux, padded, self.speed)

        def chosen(is_troubled: Array) -> Array:
            is_blunt = is_steep
            if is_troubled.any():
                widths = [(0, 0)] * (is_troubled.ndim - 1) + [(1, 1)]
                around = np.pad(is_troubled, widths, "wrap" if self.axis.periodic else "edge")
                is_blunt = is_blunt | around[..., 1:] | around[..., :-1]
            if not is_blunt.any():
                return sharp
            speeds = self._speeds(time, padded) if len(state) > 1 else np.full_like(padded[0], self.speed)
            return np.where(is_blunt, rusanov_flux(flux, padded, speeds), sharp)

        return chosen

    def survey(self, time: float, state: Array) -> None:
        scheme, turned = self.scheme, state.swapaxes(self.index + 1, -1)
        nearest = turned[..., :GHOSTS], turned[..., : -GHOSTS - 1 : -1]
        for end, near in zip(self._ends, nearest, strict=False):
            end.survey(time, near, self.speed)
        padded = self._padded(time, state)
        scheme.raise_scales(self._densities(time, padded))
        # A flux that is not convex can be steepest between the values on either side of a jump.
        between = np.concatenate([padded[..., :1], (padded[..., 1:] + padded[..., :-1]) / 2], axis=-1)
        self.speed = float(np.max([self._speeds(time, trial) for trial in (padded, between)]))

    def _speeds(self, time: float, padded: Array) -> Array:
        mean, variance = self._waves(time, padded)
        return _fastest(mean, variance, len(padded))

    def _beside_dry(self, time: float, padded: Array) -> Array:
        """The faces across whose stencil some density falls tenfold."""
        densities = self._densities(time, padded)
        if all(density.min() > density.max() / 10 for density in densities):
            return np.array(False)
        stencil = [densities[..., k : densities.shape[-1] - 2 * GHOSTS + 1 + k] for k in range(2 * GHOSTS)]
        return np.asarray((reduce(np.minimum, stencil) <= reduce(np.maximum, stencil) / 10).any(axis=0))

    def _padded(self, time: float, state: Array) -> Array:
        inner = state.swapaxes(self.index + 1, -1)
        before, after = inner[..., -GHOSTS:], inner[..., :GHOSTS]
        if self._ends:
            low, high = self._ends
            before, after = low.ghosts(time, after)[..., ::-1], high.ghosts(time, before[..., ::-1])
        return np.concatenate([before, inner, after], axis=-1)


def _fastest(mean: Array, variance: Array, count: int) -> Array:
    """Samuelson's bound on so many eigenvalues, which is exact for one or two."""
    return np.asarray(abs(mean) + np.sqrt((count - 1) * abs(variance)))
