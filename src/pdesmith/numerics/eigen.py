"""The largest eigenvalues of an operator, by block Arnoldi iteration.

ARPACK starts from one vector, and can miss a copy of a multiple eigenvalue.
"""

import numpy as np

from pdesmith.numerics import Array
from pdesmith.numerics.linear import LinearMap

_MOST_VECTORS = 800


def dominant(
    operator: LinearMap, starts: Array, count: int, accuracy: float, spare: int = 0
) -> tuple[Array, Array, Array] | None:
    """So many values, largest first; a row for each vector; and all others that are roughly known by then.

    None if they do not settle. A value is found as many times as it is multiple, up to the number of rows in
    `starts`. Up to `spare` more are added, which need not have settled.
    """
    basis, images = np.zeros((2, 0, starts.shape[1]), starts.dtype)
    block, due = np.array([operator(start) for start in starts]), count + spare
    while len(basis) < _MOST_VECTORS and np.isfinite(block).all():
        known = len(basis)
        basis = _extended(basis, block)
        block = np.array([operator(vector) for vector in basis[known:]]).reshape(-1, starts.shape[1])
        images = np.vstack([images, block])
        if len(basis) >= due or not len(block):
            every, all_mixes = np.linalg.eig(np.nan_to_num(basis.conj() @ images.T))
            largest, due = np.argsort(-abs(every))[: count + spare], int(1.15 * len(basis))
            values, mixes = every[largest], all_mixes[:, largest].T
            vectors = mixes @ basis
            misfits = np.linalg.norm(mixes @ images - values[:, None] * vectors, axis=1)
            if not len(block) or (misfits <= accuracy * abs(values) + 1e-13 * abs(values[0]))[:count].all():
                misfits = np.linalg.norm(
                    all_mixes.T @ images - every[:, None] * (all_mixes.T @ basis), axis=1
                )
                return values, vectors, every[misfits < abs(every) / 20]
    return None


def _extended(basis: Array, block: Array) -> Array:
    """Gram–Schmidt, twice over. A vector that adds nothing is dropped."""
    for vector in block:
        size = np.linalg.norm(vector)
        for _ in range(2):
            vector = vector - (basis @ vector.conj()).conj() @ basis
        if (left := np.linalg.norm(vector)) > 1e-13 * size:
            basis = np.vstack([basis, vector / left])
    return basis
