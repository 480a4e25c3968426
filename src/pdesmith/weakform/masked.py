"""Test functions kept inside a region."""

from functools import cached_property

import numpy as np

from pdesmith.weakform.grid import Array, separable
from pdesmith.weakform.windows import Lattice, Operator


class Masked:
    """The windows of a lattice that lie wholly on the nodes `inside`."""

    def __init__(self, lattice: Lattice, inside: Array) -> None:
        self.lattice, self.inside = lattice, inside
        outside = separable([factor.support + 0.0 for factor in lattice.factors], ~inside + 0.0)
        self.kept = np.flatnonzero(outside == 0)

    def __len__(self) -> int:
        return len(self.kept)

    def integrate(self, values: Array, subscript: str) -> Array:
        """NaN for a derivative of higher order than the windows can take."""
        if any(subscript.count(factor.axis.name) > factor.order for factor in self.lattice.factors):
            return np.full(len(self), np.nan)
        if not np.abs(values).max() < 1e100:  # a term need have no value outside
            values = np.where(self.inside, values, 0)
        return np.asarray(self.lattice.integrate(values, subscript)[self.kept])

    def spread(self, weights: Array, subscript: str) -> Array:
        return self.lattice.spread(self._on_lattice(weights, 0), subscript)

    def covariance(self, first: Operator, second: Operator) -> Array:
        chosen, rows, columns = self._pairs
        matrix = np.zeros((len(self), len(self)))
        matrix[rows, columns] = self.lattice.covariances(first, second)[chosen]
        return matrix + matrix.T if first is second else matrix

    def picture(self, values: Array) -> Array:
        return self.lattice.picture(self._on_lattice(values, np.nan))

    def _on_lattice(self, values: Array, elsewhere: float) -> Array:
        whole = np.full(len(self.lattice), elsewhere, values.dtype)
        whole[self.kept] = values
        return whole

    @cached_property
    def _pairs(self) -> tuple[Array, Array, Array]:
        numbers = self._on_lattice(np.arange(len(self), dtype=np.int32), -1)
        rows, columns = (numbers[side] for side in self.lattice.pairs)
        chosen = (rows >= 0) & (columns >= 0)
        return chosen, rows[chosen], columns[chosen]
