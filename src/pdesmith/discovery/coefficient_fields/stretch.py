"""A stretch of one record's time, seen through windows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import prod

import numpy as np
import sympy as sp

from pdesmith.discovery.coefficient_fields.modes import CoefficientModes
from pdesmith.discovery.coefficient_fields.records import Piece
from pdesmith.discovery.coefficient_fields.structure import moved_out, split
from pdesmith.discovery.noise import Smoother
from pdesmith.discovery.samples import SampledFields
from pdesmith.errors import InputError
from pdesmith.weakform import Array, Lattice, Masked, WeakForm
from pdesmith.weakform.grid import separable

MOST_WINDOWS = 2000
FEWEST_ALONG = 10
FAINT = 0.02
"""Scales below this share of a field's spread get no windows of their own, however clean the data."""

Summand = tuple[sp.Expr, str, Array]
"""A shape, the coordinates of its coefficient, and the weights of that coefficient's modes."""


class Stretch:
    def __init__(self, piece: Piece, modes: CoefficientModes, orders: Mapping[str, int]) -> None:
        """The windows take derivatives up to `orders` off the data."""
        (self.samples, self.doubt), self.modes = piece, modes
        grid, inside = self.samples.grid, self.samples.inside
        self.nodes = {axis.name: axis.nodes for axis in grid.axes}
        self.lattice = Lattice.of_splines(grid, _window_counts(self.samples), orders)
        self.windows = self.lattice if inside is None else Masked(self.lattice, inside)
        if len(self.windows) < FEWEST_ALONG:
            raise InputError(
                f"{self.samples.name or 'the data'} covers too little of its grid for unknown fields"
            )
        self.raw = self.samples.form(self.windows)

    def columns(self, form: WeakForm, shape: sp.Expr, axes: str, size: int) -> Array:
        """The mean of a shape in each window, with each mode in turn as its coefficient."""
        indices, names = self.modes.indices(axes, size), self.samples.grid.names
        counts = dict(zip(axes, indices.max(1, initial=0) + 1, strict=True))
        total = np.zeros([n * counts.get(name, 1) for name, n in zip(names, self.lattice.shape, strict=True)])
        for (outer, inner), values in self._pieces(form, shape, axes).items():
            matrices = []
            for name, factor in zip(names, self.lattice.factors, strict=True):
                weights = factor.weights(outer.count(name))
                if name in axes:
                    table = self.modes.lines[name].at(self.nodes[name], inner.count(name))[: counts[name]]
                    weights = (table[:, None] * weights).reshape(-1, weights.shape[1])
                matrices.append(weights)
            total += separable(matrices, np.broadcast_to(values, self.samples.grid.shape))
        total = total.reshape(
            [n for name, w in zip(names, self.lattice.shape, strict=True) for n in (counts.get(name, 1), w)]
        )
        chosen = dict(zip(axes, indices, strict=True))
        picks = [pick for name in names for pick in (chosen.get(name, np.zeros(size, int)), slice(None))]
        kept = self.windows.kept if isinstance(self.windows, Masked) else slice(None)
        return np.nan_to_num(total[tuple(picks)].reshape(size, -1)[:, kept].T, copy=False, posinf=0, neginf=0)

    def column(self, form: WeakForm, summands: Sequence[Summand]) -> Array:
        total = np.zeros(len(self.windows))
        for shape, axes, weights in summands:
            for (outer, inner), values in self._pieces(form, shape, axes).items():
                coefficient = self.modes.on_grid(axes, weights, self.nodes, inner)
                total += self.windows.integrate(coefficient * values, outer)
        return np.nan_to_num(total, posinf=0, neginf=0)

    def response(self, summands: Sequence[Summand]) -> dict[str, Array]:
        """How a sum changes with the noise, as `WeakForm.response` gives it."""
        total: dict[str, Array] = defaultdict(lambda: np.zeros(1))
        for shape, axes, weights in summands:
            for own, factor in self._factors(shape, axes):
                for subscript, slopes in self.raw.response([(1.0, factor, {})], self.samples.noise).items():
                    for outer, inner, weight in _within(subscript, axes):
                        coefficient = self.modes.on_grid(axes, weight * weights, self.nodes, own + inner)
                        total[outer] = total[outer] + coefficient * slopes
        used = np.flatnonzero(np.any([g.reshape(len(g), -1).any(1) for g in total.values()], 0))
        return {subscript: g[: used.max(initial=0) + 1] for subscript, g in total.items()}

    def terms(self, summand: Summand) -> Iterator[tuple[Array, sp.Expr]]:
        """Written out: each derivative of the coefficient on the grid, and what it multiplies."""
        shape, axes, weights = summand
        for own, factor in self._factors(shape, axes):
            yield self.modes.on_grid(axes, weights, self.nodes, own), factor

    def _factors(self, shape: sp.Expr, axes: str) -> Iterator[tuple[str, sp.Expr]]:
        return ((own, g) for own, g in split(shape, self.samples.jets).items() if set(own) <= set(axes))

    def _pieces(self, form: WeakForm, shape: sp.Expr, axes: str) -> dict[tuple[str, str], Array]:
        """The shape as a sum of outer(inner(coefficient) * values), by (outer, inner)."""
        pieces: dict[tuple[str, str], Array] = defaultdict(lambda: np.zeros(1))
        with np.errstate(all="ignore"):
            for own, factor in self._factors(shape, axes):
                for subscript, values in form.pieces(factor, {}):
                    for outer, inner, weight in _within(subscript, axes):
                        key = outer, "".join(sorted(own + inner))
                        pieces[key] = pieces[key] + weight * values
        return {key: values for key, values in pieces.items() if values.any()}


def _within(subscript: str, axes: str) -> list[tuple[str, str, int]]:
    """`moved_out`, for a coefficient that varies only along `axes`."""
    return [moved for moved in moved_out(subscript) if set(moved[1]) <= set(axes)]


def _window_counts(samples: SampledFields) -> dict[str, int]:
    """As many along each axis as there is structure, which a field passes on to the data."""
    levels = dict(zip(samples.values, samples.levels, strict=True))
    scaled = [v / max(levels[name], FAINT * v.std()) for name, v in samples.balanced.items()]
    resolved = Smoother(samples.grid, scaled).counts
    wanted = {a.name: min(max(1.2 * resolved[a.name], FEWEST_ALONG), len(a) / 2.5) for a in samples.grid.axes}
    shrink = min(1.0, min(MOST_WINDOWS, samples.most_windows) / prod(wanted.values())) ** (1 / len(wanted))
    return {name: max(round(count * shrink), 2) for name, count in wanted.items()}
