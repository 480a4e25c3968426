"""Least squares on weak-form columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp

from pdesmith.language import Jets
from pdesmith.numerics.least_squares import least_squares
from pdesmith.weakform.grid import Array, Grid, GridAxis
from pdesmith.weakform.integrals import WeakForm
from pdesmith.weakform.parts import by_parts
from pdesmith.weakform.windows import Lattice

MAX_WINDOWS = 2000
SAMPLES_A_WINDOW = 4


@dataclass(frozen=True)
class TermFit:
    """``target ≈ columns @ coefficients``, one row a window."""

    coefficients: Array
    standard_errors: Array
    """From the scatter of the residual. Huge for a term that the others can stand in for."""
    target: Array
    columns: Array

    @property
    def misfit(self) -> float:
        """The norm of the residual over that of the target."""
        residual = self.target - self.columns @ self.coefficients
        return float(np.linalg.norm(residual) / (np.linalg.norm(self.target) or 1.0))


def fit_terms(
    target: sp.Expr, terms: Sequence[sp.Expr], fields: Mapping[str, Array], coordinates: Mapping[str, Array]
) -> TermFit:
    """Fit ``target = sum of c * term`` to noise-free samples on a grid of increasing nodes.

    The expressions hold fields, their derivatives and coordinates. Each of `fields` has the axes of
    `coordinates`, in that order; known functions such as a source can be passed as further fields.
    """
    grid = Grid(*[GridAxis(name, np.asarray(nodes, float)) for name, nodes in coordinates.items()])
    jets = Jets(tuple(fields), grid.names, any(map(np.iscomplexobj, fields.values())))
    moved = [subscript for term in (target, *terms) for subscript, _ in by_parts(term, jets)]
    # One order more than needed keeps the windows off the first cell, where solvers are least accurate.
    orders = {name: 1 + max((s.count(name) for s in moved), default=0) for name in grid.names}
    most = round(MAX_WINDOWS ** (1 / len(grid.axes)))
    counts = {axis.name: int(np.clip(len(axis) // SAMPLES_A_WINDOW, 4, min(most, 40))) for axis in grid.axes}
    form = WeakForm(fields, grid, Lattice.of_splines(grid, counts, orders))
    left, columns = form.column(target), np.column_stack([form.column(term) for term in terms])
    coefficients, covariance = least_squares(columns, left)
    scatter = np.linalg.norm(left - columns @ coefficients) / np.sqrt(max(len(left) - len(terms), 1))
    return TermFit(coefficients, scatter * np.sqrt(covariance.diagonal()), left, columns)
