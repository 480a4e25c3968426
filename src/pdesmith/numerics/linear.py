"""Linear systems. A singular one gives a result that is not finite, rather than an error.

Rows differ by units and by powers of the node spacing, so they are scaled alike before pivoting.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.linalg import get_lapack_funcs

from pdesmith.numerics import Array

LinearMap = Callable[[Array], Array]
KRYLOV_VECTORS = 150


def dense_lu(matrix: Array) -> LinearMap:
    """The inverse, for one right side or for several columns."""
    scale = 1 / abs(matrix).max(axis=1)
    decompose, substitute = get_lapack_funcs(("getrf", "getrs"), (matrix,))
    factors, pivots, _ = decompose(matrix * scale[:, None], overwrite_a=True)
    return lambda right: substitute(factors, pivots, (right.T * scale).T)[0]


def sparse_lu(matrix: Any) -> LinearMap:
    """The same, of a SciPy array in CSR format."""
    from scipy.sparse.linalg import splu

    scale, scaled = 1 / abs(matrix).max(axis=1).toarray().ravel(), matrix.copy()
    scaled.data *= scale.repeat(np.diff(matrix.indptr))
    if np.isfinite(scaled.data).all():
        with suppress(RuntimeError):  # exactly singular
            factors = splu(scaled.tocsc())
            return lambda right: factors.solve((right.T * scale).T)
    return lambda right: right * np.nan


def gmres(operator: LinearMap, right: Array, accuracy: float, restarts: int) -> tuple[Array, bool]:
    """A solution, and whether its residual is within `accuracy` of the right side."""
    from scipy.sparse import linalg

    linear = linalg.LinearOperator((right.size,) * 2, operator, dtype=right.dtype)
    solution, unmet = linalg.gmres(linear, right, rtol=accuracy, restart=KRYLOV_VECTORS, maxiter=restarts)
    return solution, not unmet
