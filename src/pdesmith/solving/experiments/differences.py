"""Finite differences on an even grid."""

from functools import reduce
from math import factorial
from typing import Any

import numpy as np
from numpy.polynomial import polynomial
from scipy import sparse

from pdesmith.language import Problem
from pdesmith.numerics import Array


def lagrange_weights(nodes: Array, derivative: int = 0) -> Array:
    """The weights of the values at `nodes` in a derivative, at zero, of the polynomial through them."""
    others = [np.delete(nodes, index) for index in range(len(nodes))]
    pairs = zip(nodes, others, strict=True)
    weights = [polynomial.polyfromroots(rest)[derivative] / np.prod(node - rest) for node, rest in pairs]
    return np.array([factorial(derivative) * weight for weight in weights])


class EvenGrid:
    """`count` nodes along each axis. Both ends are nodes, except that a periodic axis has no repeated end."""

    def __init__(self, problem: Problem, count: int, accuracy: int) -> None:
        self.count, self.accuracy = count, accuracy
        self.periodic = [axis in problem.periodic for axis in problem.axes]
        self.nodes = [
            np.linspace(*problem.domain[axis], count, endpoint=not wraps)
            for axis, wraps in zip(problem.axes, self.periodic, strict=True)
        ]
        self.steps = np.array([nodes[1] - nodes[0] for nodes in self.nodes])
        self.shape = (count,) * len(self.nodes)
        self.size = count ** len(self.nodes)
        self.points = [along.ravel() for along in np.meshgrid(*self.nodes, indexing="ij")]

    def layer(self, axis: int, high: bool, depth: int) -> Array:
        """The numbers of the nodes that lie `depth` nodes in from a side."""
        return np.ravel(np.arange(self.size).reshape(self.shape).take(-1 - depth if high else depth, axis))

    def derivative(self, orders: tuple[int, ...]) -> Any:
        """A sparse matrix that differentiates ``orders[axis]`` times along each axis."""
        parts = zip(orders, self.periodic, self.steps, strict=True)
        factors = [
            _along_line(self.count, order, self.accuracy, wraps) / step**order for order, wraps, step in parts
        ]
        return sparse.csr_array(reduce(sparse.kron, factors, sparse.eye_array(1)))


def _along_line(count: int, derivative: int, accuracy: int, wraps: bool) -> Any:
    """Central where that fits, and one-sided to the same accuracy near an end."""
    if derivative == 0:
        return sparse.eye_array(count)
    half, width = (derivative + accuracy - 1) // 2, min(derivative + accuracy, count)
    is_central = wraps | (np.minimum(np.arange(count), np.arange(count)[::-1]) >= half)
    central = np.flatnonzero(is_central)
    rows = [np.repeat(central, 2 * half + 1)]
    columns = [(central[:, None] + np.arange(-half, half + 1)).ravel() % count]
    values = [np.tile(lagrange_weights(np.arange(-half, half + 1.0), derivative), len(central))]
    for row in np.flatnonzero(~is_central):
        first = 0 if row < count / 2 else count - width
        rows.append(np.full(width, row))
        columns.append(np.arange(first, first + width))
        values.append(lagrange_weights(columns[-1] - float(row), derivative))
    return sparse.coo_array(
        (np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))), (count, count)
    )
