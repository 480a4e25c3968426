"""The region that the samples cover, and a smooth continuation beyond it."""

from math import prod

import numpy as np
from scipy import ndimage
from scipy.sparse.linalg import LinearOperator, cg
from scipy.spatial import ConvexHull, KDTree

from pdesmith.discovery.noise import orthonormal_splines
from pdesmith.weakform import Array, Grid
from pdesmith.weakform.grid import separable

EXPECTED_IN_A_HOLE = 16
"""An empty place that should hold so many samples is no accident."""
SPACING_FROM = 48
RARE = 0.01
CONTINUATION_STEPS = 25
RESTRAINT = 1e-4


def covered_nodes(present: Array, has_time: bool) -> Array:
    """All nodes of a grid but its holes: boxes of missing values, too large to be chance."""
    # A region that stands still has a sharp edge in all frames together, however many gaps each has.
    lasting = _holes(np.asarray(present.any(0)), np.zeros(present.shape[1:], bool)) if has_time else np.False_
    return np.asarray(~(lasting | _holes(present, np.broadcast_to(lasting, present.shape))))


def _holes(present: Array, known: Array) -> Array:
    missing, rate = ~present & ~known, 1e-9
    if not missing.any():
        return np.asarray(missing)
    for axis in range(present.ndim):  # between two samples there is no hole, only a gap
        line = np.moveaxis(present, axis, 0)
        between = line[2:] & line[:-2]
        rate = max(rate, min((np.sum(between & ~line[1:-1]) + 0.5) / (between.sum() + 1), missing.mean()))
    side = max(int(np.ceil((EXPECTED_IN_A_HOLE / -np.log(rate)) ** (1 / present.ndim))), 3) | 1
    # Where there are next to no gaps, a box may be cut by the edge of the grid, and a thin tip is no gap.
    cores = ndimage.minimum_filter(missing, side, mode="constant", cval=rate < RARE)
    holes = ndimage.maximum_filter(cores, side, mode="constant")
    if rate < RARE:
        return np.asarray(ndimage.binary_propagation(holes, np.ones((3,) * present.ndim), missing))
    return np.asarray(ndimage.binary_dilation(holes, iterations=side, mask=missing))


def covered_places(places: Array, nodes: Array, free: Array) -> Array:
    """Which nodes lie in no empty ball that is large for the local spacing of a cloud.

    The `free` coordinates run from 0 to 1; any other holds layers that are far apart.
    """
    tree, dimensions = KDTree(places), int(free.sum())
    distances, nearest = tree.query(nodes)
    used, back = np.unique(nearest, return_inverse=True)
    count = min(SPACING_FROM, len(places) - 1)
    reach = np.minimum(tree.query(places[used], [count + 1])[0][back, 0], 1)
    radii = reach * (EXPECTED_IN_A_HOLE / count) ** (1 / dimensions)
    to_edges = np.minimum(nodes, 1 - nodes)[:, free]
    in_box = np.prod(0.5 + 0.5 * np.minimum(to_edges / radii[:, None], 1), 1)
    centres = np.flatnonzero(distances > radii * in_box ** (-0.5 / dimensions))
    if not len(centres):
        return np.ones(len(nodes), bool)
    to_centre, which = KDTree(nodes[centres]).query(nodes)
    return np.asarray(to_centre >= distances[centres[which]])


def in_hull(places: Array, nodes: Array) -> Array:
    """Which nodes lie in the convex hull; all, if the points fill their box as random ones would."""
    inside, hull = np.ones(len(nodes), bool), ConvexHull(places, qhull_options="QJ")
    random = ConvexHull(np.random.default_rng(0).random((min(len(places), 5000), places.shape[1])))
    for *normal, offset in hull.equations if 1 - hull.volume > 2 * (1 - random.volume) + 0.02 else ():
        inside &= nodes @ normal + offset < 1e-6
    return inside


def continued(values: Array, inside: Array, grid: Grid) -> Array:
    """With values outside the region that join smoothly, so that stencils and smoothing can cross its edge.

    Ever finer splines are fitted to what the coarser ones leave inside, until only noise is left.
    """
    if np.iscomplexobj(values):
        return continued(values.real, inside, grid) + 1j * continued(values.imag, inside, grid)
    known = np.where(inside, values, 0)
    fitted, best = np.full(grid.shape, known[inside].mean()), np.inf
    most = [max(int(0.6 * length), 6) for length in grid.shape]
    for rung in range(9):
        counts = [min(round(6 * 1.6**rung), limit) for limit in most]
        bases = [orthonormal_splines(axis, count) for axis, count in zip(grid.axes, counts, strict=True)]
        trial = fitted + _fitted_inside(known - fitted, inside, bases)
        risk = np.mean((known - trial)[inside] ** 2) / (1 - prod(counts) / inside.size) ** 2
        if risk < 0.98 * best:
            fitted, best = trial, risk
        elif rung > 3 or counts == most:
            break
    return np.where(inside, values, fitted)


def _fitted_inside(values: Array, inside: Array, bases: list[Array]) -> Array:
    """Least squares, restrained so that the splines outside stay small."""
    shape, transposed = [len(basis) for basis in bases], [basis.T for basis in bases]

    def normal(coefficients: Array) -> Array:
        field = separable(transposed, coefficients.reshape(shape))
        return np.asarray(separable(bases, inside * field).ravel() + RESTRAINT * coefficients)

    operator = LinearOperator((prod(shape),) * 2, normal, dtype=float)
    found = cg(operator, separable(bases, inside * values).ravel(), rtol=1e-6, maxiter=CONTINUATION_STEPS)[0]
    return separable(transposed, found.reshape(shape))
