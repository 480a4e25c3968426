"""The linearised equations as a matrix, and its LU factors."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from pdesmith.numerics import Array
from pdesmith.numerics.linear import LinearMap, dense_lu, sparse_lu
from pdesmith.solving.discretisations.collocation.equations import Equations, Term
from pdesmith.solving.discretisations.grids.axis import dense
from pdesmith.solving.request import Budget


def entries(equations: Equations) -> float:
    """About how many entries of the matrix are not zero."""
    row = np.prod([getattr(axis, "terms", axis.size) for axis in equations.grid])
    return float(equations.size * row * equations.shape[0])


def is_sparse(equations: Equations) -> bool:
    return entries(equations) < equations.size**2 / 3


def factoriser(
    equations: Equations, terms: Sequence[Sequence[Term]], budget: Budget
) -> Callable[[complex], LinearMap]:
    """From a shift to the inverse at that shift."""
    if len(equations.grid) <= 1 and (equations.size < 200 or not is_sparse(equations)):
        budget.reserve(200 * equations.size**2)
        by_rate = dense_matrices(equations, terms)
        return lambda shift: dense_lu(_at(shift, by_rate))
    budget.reserve(entries(equations) * (200 if len(equations.grid) == 1 else 600))
    return _sparse(equations, terms)


def dense_matrices(equations: Equations, terms: Sequence[Sequence[Term]]) -> Array:
    """One for each time derivative, from the zeroth up."""
    size, width = equations.size, equations.size // equations.shape[0]
    by_rate = np.zeros((equations.highest_rate + 1, size, size), equations.system.dtype)
    for block, part in zip(equations.blocks, terms, strict=True):
        for term in part:
            columns = slice(term.jet.field * width, (term.jet.field + 1) * width)
            basis = reduce(np.kron, map(dense, term.bases)) if term.bases else 1
            by_rate[term.jet.rate, block.rows, columns] += term.coefficient.reshape(-1, 1) * basis
    return by_rate


def _sparse(equations: Equations, terms: Sequence[Sequence[Term]]) -> Callable[[complex], LinearMap]:
    from scipy.sparse import csr_array

    size, width = equations.size, equations.size // equations.shape[0]
    places, values = [], []
    for block, part in zip(equations.blocks, terms, strict=True):
        for term in part:
            rows, columns, weights = term.bases.entries
            places.append((rows + block.rows.start) * size + columns + term.jet.field * width)
            values.append((term.jet.rate, weights * term.coefficient.ravel()[rows]))
    # One pattern serves every power of the shift.
    pattern, slots = np.unique(np.concatenate(places), return_inverse=True)
    by_rate = np.zeros((equations.highest_rate + 1, len(pattern)), equations.system.dtype)
    for (rate, value), own in zip(values, np.split(slots, np.cumsum([len(p) for p in places])), strict=False):
        by_rate[rate, own] += value
    rows, columns = np.divmod(pattern, size)
    starts = np.searchsorted(rows, np.arange(size + 1))
    return lambda shift: sparse_lu(csr_array((_at(shift, by_rate), columns, starts), shape=(size, size)))


def _at(shift: complex, by_rate: Array) -> Array:
    return np.asarray(reduce(lambda higher, lower: shift * higher + lower, by_rate[::-1]))
