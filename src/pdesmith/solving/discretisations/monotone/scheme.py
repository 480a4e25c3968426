"""The balance of each node's volume, which reaches to the middle of the cells on either side.

A flux is averaged over the values in its cell (Kirchhoff's transform), and a capacity over those in its time
step (the enthalpy), so a front moves at the right speed however sharp it is. Drift is fitted exponentially,
after Scharfetter and Gummel, which keeps a density positive.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import sympy as sp
from scipy.linalg.lapack import dgbsv

from pdesmith.numerics import Array
from pdesmith.solving.discretisations.grids.nodes import NodeAxis
from pdesmith.solving.discretisations.monotone.formulas import Formulas
from pdesmith.solving.system import System

_GAUSS = 0.5 + np.array([-0.5, 0.5]) / 3**0.5


@dataclass(frozen=True)
class Past:
    """The rate of storage is ``weight*(what is stored since this time and state) + rest``."""

    time: float
    state: Array
    weight: float
    rest: Array | float = 0.0


class VolumeScheme:
    """Arrays run ``(field, ..., cell)``. Those that belong to both ends of a cell have the end second."""

    def __init__(self, system: System, formulas: Formulas, axis: NodeAxis, knots: Sequence[Array]) -> None:
        """`knots` are the values of each field at which the quadratures are split."""
        self.system, self.formulas, self.axis, self.knots = system, formulas, axis, knots
        self.is_periodic, count = bool(system.problem.periodic), len(system.fields)
        self.floors = np.zeros(count)
        self.offset: Array | float = 0.0
        """What the residual is to equal."""
        self._flux, self._source, self._capacity, self._quantity = (
            self._compiled(parts, axis.centres)
            for parts in (formulas.fluxes, formulas.sources, formulas.capacities, formulas.quantities)
        )
        self._transport = self._compiled(formulas.diffusion + formulas.drift, axis.centres)
        self._conditions = [
            self._compiled(parts, axis.centres[[end]], formulas.means)
            for parts, end in zip(formulas.conditions, (0, -1), strict=True)
        ]
        self._has_drift = any(drift != 0 for drift in formulas.drift)
        self._has_plain_capacity = not system.problem.unknowns.found_in(*formulas.capacities)
        self._signs = np.reshape(formulas.signs, (-1, 1, 1))
        self._volumes = np.tile(axis.lengths / 2, (count, 2, 1))
        if not self.is_periodic:
            self._volumes[formulas.diffusing, 0, 0] = self._volumes[formulas.diffusing, 1, -1] = 0
        self._unit = np.eye(3 * count, 3 * count + 1, 1).reshape(count, 3, -1, 1)
        self._across = np.array([[-1], [1]]) / axis.lengths

        # Folding a ring in two keeps its matrix banded.
        nodes = np.arange(axis.size)
        if self.is_periodic:
            nodes = np.minimum(2 * nodes, 2 * (axis.size - 1 - nodes) - 1).clip(0)
        self._unknown = nodes * count + np.arange(count)[:, None]
        self._size, self._band = self._unknown.max() + 1, count * (3 if self.is_periodic else 2) - 1
        self._rows = _ends(self._unknown)
        rows, columns = self._rows[:, :, None, None], self._rows[None, None]
        self._slots = (columns * (3 * self._band + 1) + 2 * self._band + rows - columns).ravel()

    def _compiled(
        self, parts: list[sp.Expr], points: Array, means: Sequence[sp.Symbol] = ()
    ) -> Callable[[Array | float, Array, Array], Array]:
        fields, others = self.formulas.symbols[: len(self.floors)], self.formulas.symbols[len(self.floors) :]
        program = self.system.compile(parts, [*fields, *means, *others], [points])
        cell = self.axis.lengths if len(points) > 1 else self.axis.sliver

        def evaluate(time: Array | float, values: Array, slopes: Array) -> Array:
            stacked = np.empty((len(parts), *values.shape[1:]))
            for index, part in enumerate(program(time, *values, *slopes, *self.floors, cell)):
                stacked[index] = part
            return stacked

        return evaluate

    def stored(self, time: float, state: Array, past: Past) -> Array:
        """What each half of each cell has taken up since the past."""
        return self._stored(time, _ends(state)[:, :, None], past)

    def correction(
        self, time: float, state: Array, past: Past | None, steps: Array, damping: float = 0
    ) -> Array:
        """Newton's. The Jacobian comes from differences over `steps`, cell by cell.

        `damping` adds the inertia of a step in pseudo-time, in units of the rate of diffusion.
        """
        residual, jacobian = self._linearised(time, state, past, steps)
        if damping:
            inertia = self.inertia(time, state)
            for field in range(len(state)):
                jacobian[field, [0, 1], field, [0, 1]] -= damping * inertia[field]
        return self._solved(jacobian, residual - self.offset)

    def residual(self, state: Array, steps: Array) -> Array:
        """Of a steady problem."""
        return self._linearised(0.0, state, None, steps)[0]

    def response(self, state: Array, steps: Array, magnitudes: Array) -> Array:
        """How much a source as strong as diffusion across the domain would change a steady state."""
        forcing = self.inertia(0.0, state) * magnitudes[:, None, None]
        return self._solved(self._linearised(0.0, state, None, steps)[1], forcing)

    def inertia(self, time: float, state: Array) -> Array:
        sizes = abs(self.diffusivities(time, state)).mean(axis=(1, 2), keepdims=True)
        return np.asarray(self._signs * sizes * self._volumes / self.system.lengths[0] ** 2)

    def diffusivities(self, time: float, state: Array) -> Array:
        """At both ends of each cell; positive where they have their usual sign."""
        ends = _ends(state)
        slopes = np.diff(ends, axis=1) / self.axis.lengths
        return np.asarray(self._signs * self._transport(time, ends, slopes)[: len(state)])

    def reaction_slopes(self, time: float, state: Array, steps: Array) -> tuple[Array, Array]:
        """Of the storage and of the source, without gradients: shape ``(equation, field, cell)`` each."""
        moved, shifts = _each_moved(_ends(state), _ends(steps))
        parts = self._stored(time, moved, Past(time, state, 0.0)), self._source(time, moved, 0 * moved)
        storage, sources = ((part[:, 0, 1:] - part[:, 0, :1]) / shifts[0] for part in parts)
        return storage, sources

    def _linearised(self, time: float, state: Array, past: Past | None, steps: Array) -> tuple[Array, Array]:
        """The residual ``(equation, end, cell)``, and its slopes ``(equation, end, field, end, cell)``."""
        count, ends, steps = len(state), _ends(state), _ends(steps)
        slopes = (ends[:, 1:] - ends[:, :1]) / self.axis.lengths
        point = np.concatenate([ends, slopes], axis=1)
        shifts = np.concatenate([steps, 1e-7 * abs(slopes) + steps[:, :1] / self.system.lengths[0]], axis=1)
        shifts = (point + shifts) - point
        batch = point[:, :, None] + self._unit * shifts[:, :, None]
        balances = self._balances(time, batch[:, :2], batch[:, 2])
        changes = (balances[:, :, 1:] - balances[:, :, :1]).reshape(count, 2, count, 3, -1) / shifts
        residual, jacobian = balances[:, :, 0], changes[:, :, :, :2] + changes[:, :, :, 2:] * self._across
        if past:
            moved, shifts = _each_moved(ends, steps)
            rates = (past.weight * self._stored(time, moved, past) + past.rest) * self._volumes[:, :, None]
            residual += rates[:, :, 0]
            for end in (0, 1):
                jacobian[:, end, :, end] += (rates[:, end, 1:] - rates[:, end, :1]) / shifts[end]
        return residual, jacobian

    def _solved(self, jacobian: Array, residual: Array) -> Array:
        rows, band = self._rows, self._band
        sizes = np.bincount(rows.ravel(), abs(jacobian).max(axis=(2, 3)).ravel())[rows]
        entries = (jacobian / sizes[:, :, None, None]).ravel()
        banded = np.bincount(self._slots, entries, self._size * (3 * band + 1)).reshape(self._size, -1).T
        right = np.bincount(rows.ravel(), (residual / sizes).ravel())
        *_, solution, singular = dgbsv(band, band, banded, right, overwrite_ab=True)
        return np.asarray(solution[self._unknown] * (np.nan if singular else 1))

    def _balances(self, time: float, ends: Array, slopes: Array) -> Array:
        count, lengths = len(ends), self.axis.lengths
        flux = self._mean(lambda _, values: self._flux(time, values, slopes), ends[:, 0], ends[:, 1])
        if self._has_drift:
            transport = abs(self._transport(time, ends.mean(axis=1), slopes))
            diffusion, drift = transport[:count], transport[count:] * lengths / 2
            fitted = np.where(drift > 1e-6 * diffusion, drift / np.tanh(drift / diffusion) - diffusion, 0)
            flux += self._signs * fitted * slopes
        balances = self._source(time, ends, slopes[:, None]) * (lengths / 2)
        balances[:, 0] += flux
        balances[:, 1] -= flux
        for side, cell in () if self.is_periodic else ((0, slice(1)), (1, slice(-1, None))):
            values = ends[:, side, :, cell], ends[..., cell].mean(axis=1)
            conditions = self._conditions[side](time, np.concatenate(values), slopes[..., cell])
            balances[self.formulas.diffusing, side, :, cell] = conditions
        return balances

    def _stored(self, time: float, ends: Array, past: Past) -> Array:
        before, flat = _ends(past.state)[:, :, None], np.zeros(len(ends))

        def capacity(share: Array | float, values: Array) -> Array:
            return self._capacity(past.time + share * (time - past.time), values, flat)

        capacities = capacity(0.5, before) if self._has_plain_capacity else self._mean(capacity, before, ends)
        changes = capacities * (self._quantity(time, ends, flat) - self._quantity(past.time, before, flat))
        stored = np.zeros_like(ends)
        for owner, change in zip(self.formulas.owners, changes, strict=True):
            stored[owner] += change
        return stored

    def _mean(self, function: Callable[[Array, Array], Array], start: Array, end: Array) -> Array:
        """Of ``function(share, values)`` along the straight path between two sets of values."""
        change, cuts = end - start, []
        for knots, first, last in zip(self.knots, start, end, strict=True):
            if len(knots):
                ranks = knots.searchsorted(first), knots.searchsorted(last)
                low, high = np.minimum(*ranks), np.maximum(*ranks)
                for k in range((high - low).max()):
                    share = (knots[np.minimum(low + k, len(knots) - 1)] - first) / (last - first)
                    cuts.append(np.where(low + k < high, share, 1))
        edges = [0.0, *(np.sort(cuts, axis=0) if cuts[1:] else cuts), 1.0]
        total: Array | float = 0.0
        for low, high in pairwise(edges):
            for share in (low + node * (high - low) for node in _GAUSS):
                total = total + (high - low) / 2 * function(share, start + share * change)
        return np.asarray(total)


def _ends(values: Array) -> Array:
    return np.concatenate([values[:, None, :-1], values[:, None, 1:]], axis=1)


def _each_moved(ends: Array, steps: Array) -> tuple[Array, Array]:
    """A batch of the values, and of the same with each field moved in turn; and by how much, by end."""
    shifts, count = (ends + steps) - ends, len(ends)
    unit = np.eye(count, count + 1, 1)[:, None, :, None]
    return ends[:, :, None] + unit * shifts[:, :, None], shifts.swapaxes(0, 1)
