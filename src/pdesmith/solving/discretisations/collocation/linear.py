"""Solvers for the linearised equations, with d/dt replaced by a number `shift`.

One dimension is solved directly. In more, GMRES applies the operator axis by axis and is
preconditioned by a separable one, so the matrix of all unknowns is never formed. Only a plane grid
of many pieces, whose matrix is sparse, falls back on factorising it.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce

import numpy as np

from pdesmith.numerics import Array
from pdesmith.numerics.linear import KRYLOV_VECTORS, LinearMap, gmres
from pdesmith.solving.discretisations.collocation.direct import entries, factoriser, is_sparse
from pdesmith.solving.discretisations.collocation.equations import Equations
from pdesmith.solving.discretisations.collocation.separable import Separable
from pdesmith.solving.discretisations.grids.axis import tensor
from pdesmith.solving.request import Budget
from pdesmith.solving.stops import Unsuitable

_MAX_SPARSE_ENTRIES = 6e6


class Stalled(Unsuitable):
    """GMRES makes no progress, and the matrix is too full to factorise."""

    def __init__(self) -> None:
        super().__init__("the equations are too far from separable for the iterative solver")


class CollocationJacobian:
    def __init__(
        self, equations: Equations, time: float, state: Sequence[Array], budget: Budget, direct: bool
    ) -> None:
        """`direct` asks for a factorisation, as after an earlier Jacobian on this grid had to turn to one."""
        self.equations, self.budget = equations, budget
        self.terms = equations.linearise(time, state)
        self.is_direct = direct or len(equations.grid) <= 1
        self._can_factorise = is_sparse(equations) and entries(equations) < _MAX_SPARSE_ENTRIES
        self._solvers: dict[complex, LinearMap] = {}
        self._mismatch: dict[complex, float] = {}
        """By how much the separable operator alone missed, at its worst."""

    @property
    def is_factorised(self) -> bool:
        """A separable operator is as good as factorised, if rounding has been seen to spare its modes."""
        return self.is_direct or (max(self._mismatch.values(), default=1) < 1e-9 and self._separable.is_exact)

    def solve(self, shift: complex, right: Array, accuracy: float) -> Array:
        """Unknowns of shape ``(field, *grid)``; not finite if the matrix is singular.

        `right` may have a row for each of several right sides.
        """
        if right.ndim > 1 and not self.is_direct:
            return np.array([self.solve(shift, one, accuracy) for one in right])
        if shift not in self._solvers:
            if len(self._solvers) > 14:
                del self._solvers[next(iter(self._solvers))]
            self.budget.check()
            self._solvers[shift] = self._factorise(shift) if self.is_direct else self._separable.solver(shift)
        if self.is_direct:
            return self._solvers[shift](right.T).T.reshape(*right.shape[:-1], *self.equations.shape)
        try:
            return self._iterate(shift, right, accuracy)
        except Stalled:
            if not self._can_factorise:
                raise
            self.is_direct, self._solvers = True, {}
            return self.solve(shift, right, accuracy)

    def apply(self, shift: complex, unknowns: Array) -> Array:
        rows = []
        for terms in self.terms:
            parts = (
                t.coefficient * (shift**t.jet.rate * tensor(t.bases, unknowns[t.jet.field])) for t in terms
            )
            rows.append(np.ravel(reduce(np.add, parts)))
        return np.concatenate(rows)

    @cached_property
    def _factorise(self) -> Callable[[complex], LinearMap]:
        return factoriser(self.equations, self.terms, self.budget)

    @cached_property
    def _separable(self) -> Separable:
        return Separable(self.equations, self.terms)

    def _iterate(self, shift: complex, right: Array, accuracy: float) -> Array:
        approximate, shape = self._solvers[shift], self.equations.shape
        guess = approximate(right)
        if (
            not guess.any()
            or not np.isfinite(right).all()
            or (shift and self._mismatch.get(shift, 1) < accuracy / 3)
        ):
            return guess
        # Each field counts alike in the norm, whatever its units.
        sizes = abs(guess).reshape(shape[0], -1).max(axis=1)
        sizes = np.maximum(sizes, 1e-3 * self.equations.system.driven(sizes))
        sizes = np.where(sizes > 0, sizes, sizes.max()).reshape(-1, *[1] * (len(shape) - 1))

        def operator(vector: Array) -> Array:
            self.budget.check()
            return np.ravel(approximate(self.apply(shift, vector.reshape(shape) * sizes)) / sizes)

        target = np.ravel(guess / sizes)
        defect = target - operator(target)
        mismatch = float(np.linalg.norm(defect) / np.linalg.norm(target))
        self._mismatch[shift] = max(mismatch, self._mismatch.get(shift, 0))
        if mismatch <= accuracy or (shift and mismatch**2 <= accuracy):
            return np.asarray(guess + defect.reshape(shape) * sizes)
        if not mismatch < 1e9:
            raise Stalled
        self.budget.reserve(KRYLOV_VECTORS * target.nbytes / 4)
        correction, is_met = gmres(operator, defect, accuracy / mismatch, 1 if self._can_factorise else 3)
        if not is_met and not np.linalg.norm(defect - operator(correction)) < 1e-2 * np.linalg.norm(target):
            raise Stalled
        return np.asarray(guess + correction.reshape(shape) * sizes)
