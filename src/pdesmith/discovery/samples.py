"""The data of one run: fields on a grid, with their noise."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise, product
from typing import TYPE_CHECKING

import numpy as np

from pdesmith.discovery.noise import Smoother, noise_level, noise_map
from pdesmith.errors import InputError
from pdesmith.language import Jets
from pdesmith.weakform import Array, Axis, Grid, Noise
from pdesmith.weakform.grid import along

if TYPE_CHECKING:
    import xarray as xr

FEWEST_NODES = 10
MOST_FIELDS = 6
LARGEST_SCALE = 1e15
ONE_SHAPE = 1e-4
FAINTEST_NOISE = 1e-5
"""Relative to a field's spread. Fainter noise is lost among the errors of whatever made the data."""


class Samples:
    """`values` holds the `fields`, which get an equation each, and any measured inputs."""

    def __init__(self, values: Mapping[str, Array], grid: Grid, inputs: tuple[str, ...] = ()) -> None:
        self.values, self.grid, self.inputs = dict(values), grid, inputs
        self.fields = tuple(name for name in values if name not in inputs)
        self.space = tuple(name for name in grid.names if name != "t")
        self.steady = "t" not in grid.names
        self.jets = Jets(tuple(values), grid.names, any(map(np.iscomplexobj, values.values())))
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

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Samples:
        grid = Grid(*[Axis(str(name), dataset[name].values) for name in next(iter(dataset.values())).dims])
        roles = {str(name): variable.attrs.get("role", "field") for name, variable in dataset.items()}
        values = {name: dataset[name].values for name, role in roles.items() if role != "uncertainty"}
        if grid.names != ("t",):
            _check(values, grid)
        samples = cls(values, grid, tuple(name for name in values if roles[name] == "input"))
        samples.name = str(dataset.attrs.get("name", ""))
        samples.units = {str(n): v.attrs["units"] for n, v in dataset.variables.items() if "units" in v.attrs}
        samples.uncertainties = {v.attrs["of"]: v.values for n, v in dataset.items() if n not in values}
        return samples

    def changes(self, field: str) -> bool:
        """Whether a field varies at all along the first axis."""
        values = self.values[field]
        return bool(np.abs(values - values[:1]).max() > 1e-12 * np.abs(values).max())

    def has_one_shape(self, field: str) -> bool:
        """Whether every frame is a multiple of one profile, apart from its mean."""
        frames = self.values[field].reshape(self.grid.shape[0], -1)
        frames = frames[:: -(-len(frames) // 200)]
        frames = frames - frames.mean(1, keepdims=True)
        second, first = np.sqrt(np.abs(np.linalg.eigvalsh(frames @ frames.conj().T)[-2:]))
        noise = 1.03 * self.deviation(field) * np.sqrt(frames.shape).sum()
        return bool(second <= max(noise, ONE_SHAPE * first, 1e-12 * np.abs(self.values[field]).max()))

    def deviation(self, name: str) -> float:
        """The standard deviation of a field's noise; zero for clean data."""
        levels = [level for part, level in zip(self.parts, self.levels, strict=True) if part[0] == name]
        return float(np.linalg.norm(levels)) * self.noisy

    @cached_property
    def blocks(self) -> list[Samples]:
        """Up to four pieces along the first axis, which share no samples."""
        first, *others = self.grid.axes
        cuts = np.linspace(0, len(first), int(np.clip(len(first) // 12, 2, 4)) + 1).astype(int)
        blocks = []
        for rows in (slice(*ends) for ends in pairwise(cuts)):
            grid = Grid(Axis(first.name, first.nodes[rows]), *others)
            block = Samples({name: values[rows] for name, values in self.values.items()}, grid, self.inputs)
            block.levels, block.noisy = self.levels, self.noisy
            block.noise = [Noise(name, size[rows] if np.ndim(size) else size) for name, size in self.noise]
            blocks.append(block)
        return blocks

    def part(self, name: str, unit: complex) -> Array:
        """The real (`unit` 1) or imaginary (`unit` 1j) part of a field."""
        return np.asarray(self.values[name].real if unit == 1 else self.values[name].imag)

    @cached_property
    def parts(self) -> list[tuple[str, complex]]:
        return [
            (n, unit) for n, v in self.values.items() for unit in ((1, 1j) if np.iscomplexobj(v) else (1,))
        ]

    @cached_property
    def levels(self) -> list[float]:
        """The standard deviation of the noise in each of `parts`, or a floor where there is none."""
        floors = [FAINTEST_NOISE * (self.values[name].std() or 1.0) for name, _ in self.parts]
        return [max(noise_level(self.part(*part)), f) for part, f in zip(self.parts, floors, strict=True)]

    @cached_property
    def noisy(self) -> bool:
        pairs = zip(self.parts, self.levels, strict=True)
        return any(level > FAINTEST_NOISE * (self.values[name].std() or 1.0) for (name, _), level in pairs)

    @cached_property
    def noise(self) -> list[Noise]:
        """One source for each of `parts`. On clean data the sizes only serve as weights."""
        sources = []
        for (name, unit), level in zip(self.parts, self.levels, strict=True):
            size = noise_map(self.part(name, unit), (self.smooth[name] / unit).real) if self.noisy else level
            sources.append(Noise(name, unit * (size if np.ndim(size) else level)))
        return sources

    @cached_property
    def smoother(self) -> Smoother:
        return Smoother(self.grid, [self.part(*p) / s for p, s in zip(self.parts, self.levels, strict=True)])

    @cached_property
    def smooth(self) -> dict[str, Array]:
        return {name: self.smoother(v) for name, v in self.values.items()} if self.noisy else self.values

    @cached_property
    def periods(self) -> dict[str, float]:
        """The period of each space axis across whose ends the fields join smoothly."""
        return {name: periods[0] for name, periods in self.possible_periods.items() if periods}

    @cached_property
    def possible_periods(self) -> dict[str, list[float]]:
        """Likeliest first. Noise can hide whether the last node repeats the first."""
        return {name: self._periods(self.grid.names.index(name)) for name in self.space}

    def _periods(self, index: int) -> list[float]:
        axis = self.grid.axes[index]
        if np.ptp(np.diff(axis.nodes)) > 1e-6 * axis.step:
            return []
        blocks = []
        for part, level in zip(self.parts, self.levels, strict=True):
            values = self.part(*part) / level
            for other, basis in enumerate(self.smoother.bases if self.noisy else []):
                values = values if other == index else along(basis, values, other)
            blocks.append(np.moveaxis(values, index, 0).reshape(len(axis), -1))
        rows = np.hstack(blocks)
        breaks = {axis.length + axis.step: _break_at_ends(rows), axis.length: _break_at_ends(rows[:-1])}
        return sorted((p for p in breaks if max(breaks[p]) < 1), key=lambda period: sum(breaks[period]))


def _break_at_ends(rows: Array) -> list[float]:
    """At several widths, the jump in value and slope where the ends meet, over what noise and
    the neighbourhood explain. `rows` has unit noise and one row a node."""
    chance = 2 * rows.shape[1] + 8 * np.sqrt(rows.shape[1])
    ratios = []
    halves = [5, *[half for half in (10, 20, 30, 60, 120) if 3 * half <= len(rows)]]
    for half, degree in product(halves, (3, 5)):
        s = np.linspace(-1, 1, 2 * half)
        jumps = np.linalg.qr(np.column_stack([np.vander(s, degree + 1), np.sign(s), np.abs(s)]))[0][:, -2:]
        shifts = half * np.array([0, -2, -1.5, -1, 1, 1.5, 2])
        sizes = [
            np.sum((jumps.T @ rows.take(np.arange(-half, half) + int(n), 0, mode="wrap")) ** 2)
            for n in shifts
        ]
        ratios.append(float(sizes[0] / (chance + 10 * max(max(sizes[1:]) - chance, 0))))
    return ratios


def _check(values: Mapping[str, Array], grid: Grid) -> None:
    if len(values) > MOST_FIELDS:
        raise InputError(f"{len(values)} fields and inputs are past the limit of {MOST_FIELDS}; use --field")
    for axis in grid.axes:
        if len(axis) < FEWEST_NODES:
            raise InputError(f"{axis.name} has {len(axis)} values; discover needs at least {FEWEST_NODES}")
    for name, array in values.items():
        if missing := array.size - np.count_nonzero(np.isfinite(array)):
            raise InputError(f"{name} has {missing} missing or infinite values; discover needs a full grid")
    sizes = {axis.name: axis.length for axis in grid.axes} | {n: np.abs(v).max() for n, v in values.items()}
    for name, size in sizes.items():
        if size and not 1 / LARGEST_SCALE <= size <= LARGEST_SCALE:
            limits = f"{1 / LARGEST_SCALE:g} to {LARGEST_SCALE:g}"
            raise InputError(f"{name} is of size {size:.3g}, outside {limits}; give it in other units")
