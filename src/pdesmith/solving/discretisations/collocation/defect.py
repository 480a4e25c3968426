"""A second witness for collocation: the weak residual, by a quadrature of twice as many points.

The equations hold at the nodes by construction. With degenerate diffusion, every grid can agree on a front
that never moves, because all that is wrong with it lies between the nodes. Tested against 1, the weak
residual is the balance of what the equation conserves.
"""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial import legendre

from pdesmith.numerics import Array
from pdesmith.solving.discretisations.collocation.dae import CollocationDae
from pdesmith.solving.discretisations.grids.axis import CollocationAxis, Matrix, open_mesh, tensor
from pdesmith.solving.discretisations.grids.pieces import PiecewiseAxis


def defect(dae: CollocationDae, time: float, state: Sequence[Array], shift: float) -> Array:
    """The change of the unknowns that the weak residual would cause within a time of 1/`shift`."""
    equations, system = dae.equations, dae.task.system
    right = np.zeros(equations.size, system.dtype)
    for index, block in enumerate(equations.blocks[: len(system.fields)]):
        orders = equations.layout.orders[:, index]
        nodes, projections = zip(*map(_oversampled, equations.grid, orders.tolist()), strict=True)
        places, jets = list(zip(equations.grid, nodes, strict=True)), system.jets(block.rule.expression)
        derivatives = [
            tensor(
                [axis.basis(which, order) for (axis, which), order in zip(places, jet.orders, strict=True)],
                state[jet.rate][0, jet.field],
            )
            for jet in jets.values()
        ]
        mesh = open_mesh([axis.nodes(which) for axis, which in places])
        (residual,) = system.compile([block.rule.expression], list(jets), mesh)(time, *derivatives)
        # A root of a field that is zero may be taken of a slightly negative number.
        right[block.rows] = tensor(projections, np.where(np.isnan(residual), 0, residual)).ravel()
    return dae.linearised(time, state).solve(shift, right, 0.1)


def _oversampled(axis: CollocationAxis, order: int) -> tuple[int, Matrix | None]:
    """Which nodes, and the matrix from values there to their L2 projection at the equation's own nodes."""
    from scipy import sparse

    if not isinstance(axis, PiecewiseAxis):
        return order, None
    degree, (points, weights) = axis.terms - order - 1, legendre.leggauss(2 * axis.terms)
    own = 2 * (axis.nodes(order)[: degree + 1] - axis.edges[0]) / axis.lengths[0] - 1
    moments = legendre.legvander(points, degree).T * weights * (np.arange(degree + 1) + 0.5)[:, None]
    block = legendre.legvander(own, degree) @ moments
    return -axis.terms, block if axis.pieces == 1 else sparse.block_diag([block] * axis.pieces, "csr")
