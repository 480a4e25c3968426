"""The data of one run: fields on a grid, with their noise."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, cached_property, reduce
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from pdesmith.discovery.measurement.effects import SharedError
from pdesmith.discovery.noise import (
    FAINTEST_NOISE,
    FEWEST_NODES,
    MeasurementErrors,
    Smoother,
    noise_level,
    noise_map,
)
from pdesmith.discovery.sampling.ends import break_at_ends
from pdesmith.discovery.sampling.gridding import gridded
from pdesmith.discovery.sampling.layout import TOO_NARROW, has_room
from pdesmith.errors import InputError
from pdesmith.language import Jets
from pdesmith.weakform import Array, Coverage, Grid, GridAxis, Noise, WeakForm, Windows
from pdesmith.weakform.grid import along, separable

if TYPE_CHECKING:
    import xarray as xr

ONE_SHAPE = 1e-4
DRAWN = 36
MEASUREMENTS_A_WINDOW = 6
FEWEST_PERIODIC = 16
"""With fewer nodes there is no stretch clear of the ends, with which to compare their joint."""


class SampledFields:
    """`values` holds the `fields`, which get an equation each, and any measured inputs."""

    def __init__(self, values: Mapping[str, Array], grid: Grid, inputs: tuple[str, ...] = ()) -> None:
        self.values, self.grid, self.inputs = dict(values), grid, inputs
        self.fields = tuple(name for name in values if name not in inputs)
        self.space = tuple(name for name in grid.names if name != "t")
        self.steady = "t" not in grid.names
        self.jets = Jets(tuple(values), grid.names, any(map(np.iscomplexobj, values.values())))
        self.source: SampledFields | None = None
        """The readings as they were taken, with NaN for none, if `values` are resampled from them."""
        self.is_short = False
        """Whether `values` are curves through too few readings, good only for finding candidates."""
        self.delays: list[float] = []
        """Those that the grammar tries."""
        self.history = -np.inf
        """The time before which the fields serve only as the past of a delay."""
        self.name = ""
        self.units: dict[str, str] = {}
        """Of the variables and coordinates, where known."""
        self.uncertainties: dict[str, Array] = {}
        """The standard deviations that the data states, by variable."""
        self.is_complete = True
        """Whether every node holds a measurement, as it was given."""
        self.inside: Array | None = None
        """The nodes that the data covers, if not all."""
        self.notes: list[str] = []
        self.errors: dict[str, MeasurementErrors] = {}
        self.coverage: dict[str, Coverage] = {}
        self.shared: list[SharedError] = []
        self.filters: list[Array] = []
        """For each axis, what makes the noise from white noise, if it is not white."""
        self.forcing: list[Array] = []
        """For each axis, a factor of the covariance of a random force, if one acts."""
        self.most_windows = np.inf
        """Beyond which their errors would not be those of white noise."""
        self.most_in_space = np.inf
        """The same for one stretch of time."""

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> SampledFields:
        record = gridded(dataset)
        samples = cls(record.values, record.grid, record.inputs)
        samples.inside, samples.errors, samples.coverage = record.inside, record.errors, record.coverage
        samples.uncertainties, samples.notes = record.uncertainties, record.notes
        samples.shared, samples.filters = record.shared, record.filters
        is_white = not (record.shared or record.filters or any(e.is_bound for e in record.errors.values()))
        samples.is_complete = record.inside is None and record.measurements is None and is_white
        if record.measurements:
            samples.most_windows = record.measurements / MEASUREMENTS_A_WINDOW
        if record.sites:
            samples.most_in_space = record.sites / MEASUREMENTS_A_WINDOW
        samples.name = str(dataset.attrs.get("name", ""))
        samples.units = {str(n): v.attrs["units"] for n, v in dataset.variables.items() if "units" in v.attrs}
        return samples.drawn() if samples.space and min(samples.grid.shape) < FEWEST_NODES else samples

    @property
    def readings(self) -> SampledFields:
        return self.source or self

    def drawn(self) -> SampledFields:
        """Smooth curves along an axis that has too few nodes for a window."""
        axes = [
            GridAxis(a.name, np.linspace(a.nodes[0], a.nodes[-1], DRAWN)) if len(a) < FEWEST_NODES else a
            for a in self.grid.axes
        ]
        maps = [
            old.interpolation(new.nodes, 6).toarray() for old, new in zip(self.grid.axes, axes, strict=True)
        ]
        values = {name: separable(maps, smooth) for name, smooth in self.smooth.items()}
        curves = SampledFields(values, Grid(*axes), self.inputs)
        curves.name, curves.units, curves.notes = self.name, self.units, self.notes
        curves.source, curves.is_short, curves.noisy = self, True, False
        return curves

    def changes(self, field: str) -> bool:
        """Whether a field varies at all along the first axis."""
        values = self._masked(self.values[field])
        change = values - values[:1] if self.inside is None else np.diff(values, axis=0)
        return bool((np.abs(change) > 1e-12 * np.nanmax(np.abs(values))).any())

    def has_one_shape(self, field: str) -> bool:
        """Whether every frame is a multiple of one profile, apart from its mean."""
        if not self.space:
            return False
        frames = self.balanced[field].reshape(self.grid.shape[0], -1)
        if self.inside is not None and (always := self.inside.all(0).ravel()).sum() > 1:
            frames = frames[:, always]
        frames = frames[:: -(-len(frames) // 200)]
        frames = frames - frames.mean(1, keepdims=True)
        second, first = np.sqrt(np.abs(np.linalg.eigvalsh(frames @ frames.conj().T)[-2:]))
        is_uneven = field in self.errors  # then its noise, or the error of its filling, comes in patches
        noise = (1.5 if is_uneven else 1.03 * self.noisy) * self._level(field) * np.sqrt(frames.shape).sum()
        return bool(second <= max(noise, ONE_SHAPE * first, 1e-12 * np.abs(self.values[field]).max()))

    def covered(self, name: str) -> Array:
        """The denoised values, without those that only continue them beyond the data's region."""
        return self.smooth[name] if self.inside is None else self.smooth[name][self.inside]

    def deviation(self, name: str) -> float:
        """The standard deviation of a field's noise; zero for clean data."""
        if self.is_short and self.space:
            return self.readings.deviation(name)
        return self.errors[name].typical if name in self.errors else self._level(name) * self.noisy

    @cached_property
    def blocks(self) -> list[SampledFields]:
        """Up to four pieces along the first axis, which share no samples and hold about as many."""
        length = self.grid.shape[0]
        count = int(np.clip(length // 12, 2, 4))
        if self.inside is None:
            return [
                self.during(slice(*ends)) for ends in pairwise(np.linspace(0, length, count + 1).astype(int))
            ]
        held = np.cumsum(self.inside.reshape(length, -1).sum(1))
        for pieces in range(count, 1, -1):
            cuts = [0, *np.searchsorted(held, held[-1] * np.arange(1, pieces) / pieces) + 1, length]
            blocks = [self.during(slice(a, b)) for a, b in pairwise(cuts) if b - a >= 4]
            if len(blocks := list(filter(has_room, blocks))) >= max(pieces - 1, 2):
                return blocks
        raise InputError(TOO_NARROW)

    def during(self, rows: slice) -> SampledFields:
        """One piece along the first axis, with the noise as measured on the whole."""

        def cut(sizes: Any) -> Any:
            return sizes[rows] if np.ndim(sizes) else sizes

        first, *others = self.grid.axes
        grid = Grid(GridAxis(first.name, first.nodes[rows]), *others)
        grid.periods = self.grid.periods if first.name == "t" else {}
        piece = SampledFields({name: values[rows] for name, values in self.values.items()}, grid, self.inputs)
        piece.name, piece.units, piece.is_complete = self.name, self.units, self.is_complete
        piece.inside, piece.levels, piece.noisy = cut(self.inside), self.levels, self.noisy
        piece.noise = [Noise(name, cut(size)) for name, size in self.noise]
        piece.errors = {name: MeasurementErrors(*map(cut, errors)) for name, errors in self.errors.items()}
        piece.coverage = {name: Coverage(*map(cut, covered)) for name, covered in self.coverage.items()}
        piece.most_windows = self.most_windows * len(grid.axes[0]) / len(first)
        piece.most_in_space, piece.shared = self.most_in_space, [one.during(rows) for one in self.shared]
        piece.filters = [matrix if index else matrix[rows, rows] for index, matrix in enumerate(self.filters)]
        piece.forcing = [matrix if index else matrix[rows, rows] for index, matrix in enumerate(self.forcing)]
        return piece

    def with_errors(self, errors: Mapping[str, MeasurementErrors], most_windows: float) -> SampledFields:
        """The same measurements, under another account of their errors."""
        other = SampledFields(self.values, self.grid, self.inputs)
        other.name, other.units, other.uncertainties = self.name, self.units, self.uncertainties
        other.inside, other.coverage, other.notes = self.inside, self.coverage, [*self.notes]
        other.errors, other.most_windows, other.is_complete = dict(errors), most_windows, False
        other.most_in_space, other.shared = self.most_in_space, self.shared
        return other

    def form(self, windows: Windows) -> WeakForm:
        """The measurements seen through windows, without the bias that noise and gaps would leave."""
        sources = []
        for (name, unit), source in zip(self.parts, self.noise, strict=True) if self.noisy else ():
            scatter = self.errors[name].scatter if name in self.errors else None
            sources.append(source if scatter is None else Noise(name, unit * self._of_part(name, scatter)))
        is_bound = any(errors.is_bound for errors in self.errors.values())
        wobble = cache(self._wobble) if self.noisy and not (self.jets.is_complex or is_bound) else None
        return WeakForm(self.values, self.grid, windows, sources, self.smooth, self.coverage, wobble)

    def _wobble(self, symbol: sp.Symbol) -> Array:
        """The standard deviation of a derivative of the denoised field."""
        name, subscript = self.jets.found_in(symbol)[symbol]

        def variances(index: int, modes: Array) -> Array:
            order, axis = subscript.count(self.grid.names[index]), self.grid.axes[index]
            values = ((axis.derivative(order, 10) @ modes.T if order else modes.T) ** 2).sum(axis=1)
            return np.asarray(values.reshape([-1 if k == index else 1 for k in range(len(self.grid.axes))]))

        bases, size = self.smoother.bases, self.noise[self.parts.index((name, 1))].size
        coloured = [basis @ m for basis, m in zip(bases, self.filters, strict=False)]
        spans = [one.T @ basis for one, basis in zip(coloured, bases, strict=False)] or bases
        total = size**2 * reduce(np.multiply, [variances(index, span) for index, span in enumerate(spans)])
        for error in self.shared:
            if error.field == name and not error.is_bound and self.grid.names[error.axis] in subscript:
                smoothed = error.modes @ bases[error.axis].T @ bases[error.axis]
                total = total + error.pattern**2 * variances(error.axis, smoothed)
        return np.asarray(np.sqrt(total))

    @cached_property
    def balanced(self) -> dict[str, Array]:
        """The values, weighted where there are gaps so that their errors are white. Where the measurements
        are far sparser than usual they are muted, lest smoothing take their noise for structure."""
        balanced = dict(self.values)
        for name, (guess, weight) in self.coverage.items():
            usual = np.quantile(weight, 0.5, weights=weight, method="inverted_cdf") if weight.any() else 0
            balanced[name] = Coverage(guess, np.minimum(weight, 3 * usual)).balanced(self.values[name])
        return balanced

    def part(self, name: str, unit: complex) -> Array:
        """The real (`unit` 1) or imaginary (`unit` 1j) part of a field."""
        return np.asarray(self.balanced[name].real if unit == 1 else self.balanced[name].imag)

    @cached_property
    def parts(self) -> list[tuple[str, complex]]:
        return [
            (n, unit) for n, v in self.values.items() for unit in ((1, 1j) if np.iscomplexobj(v) else (1,))
        ]

    @cached_property
    def levels(self) -> list[float]:
        """The standard deviation of the noise in each of `parts`, or a floor where there is none."""
        levels = []
        for name, unit in self.parts:
            if name in self.errors:
                sizes = self._masked(np.broadcast_to(self.errors[name].size, self.grid.shape))
                sizes = np.minimum(sizes, 3 * np.nanquantile(sizes, 0.8))  # the worst nodes hardly count
                level = self._of_part(name, float(np.sqrt(np.nanmean(sizes**2))))
            else:
                level = noise_level(self._masked(self.part(name, unit)), self.grid)
            levels.append(max(level, self._floor(name)))
        return levels

    @cached_property
    def noisy(self) -> bool:
        return any(
            self.errors[name].typical > 0 if name in self.errors else level > self._floor(name)
            for (name, _), level in zip(self.parts, self.levels, strict=True)
        )

    @cached_property
    def noise(self) -> list[Noise]:
        """One source for each of `parts`. On clean data the sizes only serve as weights."""
        sources = []
        for (name, unit), level in zip(self.parts, self.levels, strict=True):
            size: Array | float = level
            if name in self.errors:
                size = self._of_part(name, self.errors[name].size)
            elif self.noisy:
                found = noise_map(
                    self._masked(self.part(name, unit)), (self.smooth[name] / unit).real, self.grid
                )
                size = found if np.ndim(found) else size
            sources.append(Noise(name, unit * size))
        return sources

    @cached_property
    def smoother(self) -> Smoother:
        whitened = [self.part(*part) / level for part, level in zip(self.parts, self.levels, strict=True)]
        return Smoother(self.grid, whitened, 1.0 if self.inside is None else float(self.inside.mean()))

    @cached_property
    def smooth(self) -> dict[str, Array]:
        return {name: self.smoother(v) for name, v in self.balanced.items()} if self.noisy else self.values

    @cached_property
    def periods(self) -> dict[str, float]:
        """The period of each space axis across whose ends the fields join smoothly."""
        self.grid.periods |= {name: periods[0] for name, periods in self.possible_periods.items() if periods}
        return self.grid.periods

    @cached_property
    def possible_periods(self) -> dict[str, list[float]]:
        """Likeliest first. Noise can hide whether the last node repeats the first."""
        return {name: self._periods(self.grid.names.index(name)) for name in self.space}

    def _floor(self, name: str) -> float:
        return float(FAINTEST_NOISE * (self.values[name].std() or 1.0))

    def _level(self, name: str) -> float:
        levels = [level for part, level in zip(self.parts, self.levels, strict=True) if part[0] == name]
        return float(np.linalg.norm(levels))

    def _masked(self, values: Array) -> Array:
        return values if self.inside is None else np.where(self.inside, values, np.nan)

    def _of_part(self, name: str, size: Any) -> Any:
        """The real and imaginary parts share a complex field's error."""
        return size / np.sqrt(1 + np.iscomplexobj(self.values[name]))

    def _periods(self, index: int) -> list[float]:
        axis = self.grid.axes[index]
        if len(axis) < FEWEST_PERIODIC or np.ptp(np.diff(axis.nodes)) > 1e-6 * axis.step:
            return []
        if self.inside is not None and not self.inside.take([0, -1], index).all():
            return []
        blocks = []
        for part, level in zip(self.parts, self.levels, strict=True):
            values = self.part(*part) / level
            for other, basis in enumerate(self.smoother.bases if self.noisy else []):
                values = values if other == index else along(basis, values, other)
            blocks.append(np.moveaxis(values, index, 0).reshape(len(axis), -1))
        rows = np.hstack(blocks)
        breaks = {axis.length + axis.step: break_at_ends(rows), axis.length: break_at_ends(rows[:-1])}
        return sorted((p for p in breaks if max(breaks[p]) < 1), key=lambda period: sum(breaks[period]))
