"""The errors of a finite-difference scheme on the data's own grid, which must not pass for terms."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import sympy as sp

from pdesmith.weakform import Array, WeakForm
from pdesmith.weakform.integrals import slope_of

LARGEST_IN_TIME = 0.003
"""A share of the target. Solvers take many steps a frame, and a larger allowance would swallow a true term:
the error of Euler's steps on a wave is a diffusion."""


def errors_in_space(form: WeakForm, terms: Iterable[tuple[Array, sp.Expr]]) -> Iterator[Array]:
    """Along each axis, h²/6 times two more derivatives: of one coefficient's terms, and inside them."""
    grid, jets = form.grid, form.jets
    whole, within = (defaultdict[str, Array](lambda: np.zeros(1)) for _ in range(2))
    for coefficient, term in terms:
        for addend in sp.Add.make_args(term):
            found = jets.found_in(addend)
            for axis in {letter for _, subscript in found.values() for letter in subscript} - {"t"}:
                whole[axis] = whole[axis] + coefficient * form.evaluate(addend, {})
                for symbol in (symbol for symbol, (_, subscript) in found.items() if axis in subscript):
                    slope = coefficient * form.evaluate(slope_of(addend, symbol, 1, jets), {})
                    within[axis] = within[axis] + slope * grid.differentiate(form.jet(symbol), 2 * axis, 4)
    for axis in sorted(whole):
        for error in grid.differentiate(whole[axis], 2 * axis, 4), within[axis]:
            yield grid[axis].step ** 2 / 6 * form.windows.integrate(error, "")


def error_in_time(form: WeakForm, target: sp.Symbol) -> Array:
    """That of Euler's steps, or of leapfrog's, if there were one a frame."""
    field, subscript = form.jets.found_in(target)[target]
    step = form.grid["t"].step
    higher = form.grid.differentiate(form.smooth[field], subscript, 4)
    return (step / 2 if subscript == "t" else step**2 / 12) * form.windows.integrate(higher, subscript)


class Allowance:
    """Whitens again, as if the errors were noise of their natural size."""

    def __init__(self, errors: Array, unit: float) -> None:
        self.directions, sizes, _ = np.linalg.svd(np.nan_to_num(errors) / np.sqrt(unit), full_matrices=False)
        self.muting = 1 - 1 / np.sqrt(1 + sizes**2)

    def __call__(self, values: Array) -> Array:
        return np.asarray(values - (self.directions * self.muting) @ (self.directions.T @ values))
