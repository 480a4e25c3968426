"""Advection and diffusion of any number of species by lattice Boltzmann, second order in the cell size.

∂φ/∂t + div(v φ) = div(D grad φ) + source
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .grid import Array, Field, Grid, Links, sample
from .marching import Fields, Inputs, Simulation
from .populations import Populations, ramp

MAX_RELAXATION = 0.35
"""The limit on τ - 1/2. Near it, a side with a given value is most accurate."""


class Face(NamedTuple):
    """One side of the box, as one species meets it. All but the first two are in lattice units."""

    points: Array
    spacing: float
    outward_velocity: Array
    diffusivity: Array
    variance: float


class Boundary(ABC):
    """A condition on one side. A side without one lets nothing through."""

    @abstractmethod
    def response(self, t: float, face: Face) -> tuple[Array, Array]:
        """The gain and offset of: net inflow to a cell = gain · (populations leaving it) + offset."""


@dataclass(frozen=True)
class Species:
    """`initial` is a function of (x, y, ...). Along each axis, D is `diffusivity` times `anisotropy`."""

    initial: Field
    diffusivity: Field
    velocity: Sequence[Field] = ()
    source: Field = 0.0
    boundaries: Mapping[str, Boundary] = field(default_factory=dict)
    anisotropy: Sequence[float] = (1.0,)


class AdvectionDiffusion(Simulation):
    """`lattice` is a module such as scalar_d1q3_bgk, which holds the velocities and the collision."""

    def __init__(
        self, grid: Grid, lattice: Any, species: Mapping[str, Species]
    ) -> None:
        self.grid, self.lattice, self.species = grid, lattice, species
        self._spacing = np.array(grid.spacing)
        # Cells need not be square: each axis has its own second moment of the equilibrium.
        ratios = np.array(
            [np.divide(each.anisotropy, self._spacing**2) for each in species.values()]
        )
        self._stiffness = ratios.max(1) / lattice.SOUND_SQUARED
        self._variances = (
            lattice.SOUND_SQUARED
            * ratios
            / np.maximum(ratios.max(1, keepdims=True), 1e-300)
        )
        self._faces, exchange = _faces(grid, lattice.VELOCITIES)
        mirrors = _mirrors(grid, lattice.VELOCITIES)
        self._populations = [
            Populations(grid.shape, lattice.VELOCITIES, lattice.real, mirrors)
            for _ in species
        ]
        self._exchange = self._populations[0].locate(exchange)

    def fields(self) -> Fields:
        return dict(
            zip(self.species, self._concentrations(self._now["source"]), strict=True)
        )

    def _concentrations(self, source: Array) -> Array:
        totals = (
            np.array([sum(each.incoming) for each in self._populations]) + source / 2
        )
        return np.asarray(self._populations[0].inside(totals) + self._produced / 2)

    def _step(self, steps: int, first: Inputs, last: Inputs) -> None:
        variances = self._variances.astype(self.lattice.real)
        for step, now in enumerate(ramp(first, last, steps)):
            source = self._total_source(self.t + step * self.dt, now["source"])
            for s, populations in enumerate(self._populations):
                self.lattice.collide(
                    *populations.incoming,
                    now["rate"][s],
                    now["velocity"][s],
                    source[s],
                    *variances[s],
                )
                populations.adjust(
                    [(self._exchange, now["weights"][s], now["offset"][s])]
                )
                populations.stream()

    def _total_source(self, t: float, source: Array) -> Array:
        """Subclasses add what the species produce in one step, and keep it in `_produced`."""
        return source

    def _production(self, t: Any, concentrations: Any) -> Any:
        """The rate at which each species is made from the others."""
        return 0 * concentrations

    def _initial(self) -> Array:
        starts = [each.initial for each in self.species.values()]
        values = [
            start(*self.grid.points) if callable(start) else start for start in starts
        ]
        return np.array(
            [np.broadcast_to(value, self.grid.shape) for value in values], float
        )

    def _initialise(self) -> None:
        phi, c = self._initial(), self.lattice.VELOCITIES
        produced = self.dt * np.asarray(self._production(self.t, phi))
        rate, velocity, source = self._coefficients(self.t)
        f = []
        for s, variance in enumerate(self._variances):
            # Starting with the diffusive flux in place avoids an error that would last.
            slopes = [
                np.gradient(phi[s], axis=a, edge_order=2) for a in range(phi[s].ndim)
            ]
            flux = (
                np.tensordot(c * variance * self.lattice.WEIGHTS[:, None], slopes, 1)
                / rate[s]
            )
            shares = np.array(
                np.broadcast_arrays(*self.lattice.equilibrium(*velocity[s], *variance))
            )
            f.append(
                shares * (phi[s] - (source[s] + produced[s]) / 2)
                - flux / self.lattice.SOUND_SQUARED
            )
        self._restore([*f, produced])

    def _snapshot(self) -> list[Array]:
        return [*(each.values() for each in self._populations), self._produced]

    def _restore(self, snapshot: list[Array]) -> None:
        *f, self._produced = snapshot
        for populations, values in zip(self._populations, f, strict=True):
            populations.fill(values)

    def _velocity(self, species: Species, t: float, points: Sequence[Array]) -> Array:
        """In cells per unit of time."""
        parts = zip(species.velocity or [0.0] * len(points), self._spacing, strict=True)
        return np.array([sample(part, t, points) / h for part, h in parts])

    def _coefficients(self, t: float) -> tuple[Array, Array, Array]:
        every, points = self.species.values(), self.grid.points
        diffusivity = [
            sample(each.diffusivity, t, points) * k
            for each, k in zip(every, self._stiffness, strict=True)
        ]
        return (
            1 / (0.5 + self.dt * np.array(diffusivity)),
            self.dt * np.array([self._velocity(each, t, points) for each in every]),
            self.dt * np.array([sample(each.source, t, points) for each in every]),
        )

    def _inputs(self, t: float) -> Inputs:
        cells = [
            self._populations[0].padded(values) for values in self._coefficients(t)
        ]
        responses = [
            self._responses(s, each, t + self.dt / 2)
            for s, each in enumerate(self.species.values())
        ]
        gain, offset = np.stack(responses, 1)
        inputs = dict(zip(("rate", "velocity", "source"), cells, strict=True))
        return inputs | {
            "weights": np.repeat(
                gain[:, None], (self.lattice.VELOCITIES[:, 0] > 0).sum(), 1
            ),
            "offset": offset,
        }

    def _responses(self, s: int, species: Species, t: float) -> Array:
        """The gain and offset of each population that leaves the box: its share of its cell's."""
        responses = [np.zeros((2, 0))]
        for side, points in self._faces.items():
            axis, way = self.grid.sides[side]
            response = np.zeros((2, points.shape[1]))
            if side in species.boundaries:
                variance, at = self._variances[s, axis], list(points)
                diffusivity = (
                    self.dt
                    * variance
                    * self._stiffness[s]
                    * sample(species.diffusivity, t, at)
                )
                outward = self.dt * way * self._velocity(species, t, at)[axis]
                face = Face(points, self._spacing[axis], outward, diffusivity, variance)
                response[:] = species.boundaries[side].response(t, face)
            weights = self.lattice.WEIGHTS[self.lattice.VELOCITIES[:, axis] == way]
            responses += [share * response for share in weights / weights.sum()]
        return np.hstack(responses)

    def _longest_step(self, times: Array) -> float:
        # The lattice speed falls with the cell size, so that its error is of second order too.
        fastest, rates = min(0.2, 6.4 / self.grid.n), [1e-300]
        for t in np.unique(np.linspace(times[0], times[-1], 24)):
            for each, k, variance in zip(
                self.species.values(), self._stiffness, self._variances, strict=True
            ):
                rates.append(
                    k
                    * sample(each.diffusivity, t, self.grid.points).max()
                    / MAX_RELAXATION
                )
                slack = np.sqrt(
                    np.maximum(variance / self.lattice.SOUND_SQUARED, 1e-300)
                )
                speeds = (
                    np.abs(self._velocity(each, t, self.grid.points))
                    .reshape(len(slack), -1)
                    .max(1)
                )
                rates.append(float(np.linalg.norm(speeds / slack)) / fastest)
        self.t = times[0]
        return min(
            1 / max(rates),
            self._step_for(dict(zip(self.species, self._initial(), strict=True))),
        )

    def _step_for(self, fields: Fields) -> float:
        return float("inf")


def _mirrors(grid: Grid, velocities: Array) -> Links:
    """A population that leaves the box wraps around, or returns as from a mirror."""
    q, cells = grid.entering(velocities)
    c = velocities[q].T
    beyond = grid.outside(cells - c)
    mirrored = (np.where(beyond, -c, c).T[:, None] == velocities).all(2).argmax(1)
    return Links(
        grid.index(q, cells), grid.index(mirrored, cells - np.where(beyond, 0, c))[None]
    )


def _faces(grid: Grid, velocities: Array) -> tuple[dict[str, Array], Links]:
    """The midpoints of the cell faces on each side, and the populations that leave through them."""
    points, count = {}, (velocities[:, 0] > 0).sum()
    targets, sources = [np.zeros(0, int)], [np.zeros((count, 0), int)]
    for side, (axis, way) in grid.sides.items():
        cells = np.indices(
            [1 if a == axis else n for a, n in enumerate(grid.shape)]
        ).reshape(len(grid.shape), -1)
        cells[axis] = 0 if way < 0 else grid.shape[axis] - 1
        points[side] = grid.centres(cells)
        points[side][axis] = grid.domain[side[:-1]][way > 0]
        leaving = grid.index(np.flatnonzero(velocities[:, axis] == way)[:, None], cells)
        targets.append(leaving.ravel())
        sources.append(np.tile(leaving, count))
    return points, Links(np.hstack(targets), np.hstack(sources))
