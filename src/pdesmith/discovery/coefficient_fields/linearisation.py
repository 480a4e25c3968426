"""An equation linearised on one stretch of a record."""

from collections.abc import Sequence

import numpy as np
import sympy as sp
from scipy.linalg import cholesky, solve_triangular

from pdesmith.discovery.coefficient_fields.stretch import Stretch, Summand
from pdesmith.discovery.coefficient_fields.structure import COEFFICIENT
from pdesmith.discovery.coefficient_fields.truncation import LARGEST_IN_TIME, error_in_time, errors_in_space
from pdesmith.weakform import Array, WeakForm

RIDGE = 1e-9
STIFFNESS = 2.0


class StretchLinearisation:
    """One Gauss-Newton step towards the solution of the anchor's equation that is nearest to the data.

    The residual comes from the raw data, and has unit noise. The columns come from that nearest solution,
    which shares no noise with the residual; columns from the raw data would flatten every field.
    """

    def __init__(self, stretch: Stretch, target: sp.Symbol, anchor: Sequence[Summand]) -> None:
        self.stretch = stretch
        left = COEFFICIENT * target, "", -np.ones(1)
        response = stretch.response([left, *(anchor or _stiff(stretch, target))])
        covariance = stretch.windows.covariance(response, response)
        variances = covariance.diagonal()
        covariance[np.diag_indices_from(covariance)] += RIDGE * variances + 1e-14 * variances.max()
        self._factor = cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
        self.residual = -self.whiten(stretch.column(stretch.raw, [left, *anchor]))
        self.nearest = self._nearest(response if anchor else {})
        self.target = self.residual + self.whiten(stretch.column(self.nearest, anchor))
        self.errors = self._errors(target, anchor)

    def whiten(self, values: Array) -> Array:
        return np.asarray(solve_triangular(self._factor, values, lower=True, check_finite=False))

    def columns(self, shape: sp.Expr, axes: str, size: int) -> Array:
        return self.stretch.columns(self.nearest, shape, axes, size)

    def _nearest(self, response: dict[str, Array]) -> WeakForm:
        samples, windows = self.stretch.samples, self.stretch.windows
        if not samples.noisy:
            return self.stretch.raw
        # The data is moved only as far as noise can have moved it, so a wrong anchor cannot reshape it.
        trust = min(1.0, 1.2 * len(self.residual) / (self.residual @ self.residual or 1.0))
        weights = solve_triangular(
            self._factor, trust * self.residual, trans=1, lower=True, check_finite=False
        )
        shifts = [g[: len(samples.noise)] * windows.spread(weights, s) for s, g in response.items()]
        fields = dict(samples.smooth)
        for (name, size), shift in zip(samples.noise, np.sum(shifts, 0) if shifts else (), strict=False):
            fields[name] = fields[name] + samples.smoother(size * shift)
        return WeakForm(fields, samples.grid, windows)

    def _errors(self, target: sp.Symbol, anchor: Sequence[Summand]) -> Array:
        in_time = self.whiten(error_in_time(self.nearest, target))
        in_time *= min(1.0, LARGEST_IN_TIME * np.linalg.norm(self.target) / (np.linalg.norm(in_time) or 1.0))
        with np.errstate(all="ignore"):
            in_space = [e for each in anchor for e in errors_in_space(self.nearest, self.stretch.terms(each))]
        return np.column_stack([in_time, *map(self.whiten, in_space)])


def _stiff(stretch: Stretch, target: sp.Symbol) -> list[Summand]:
    """Second derivatives as large as the target, which set the weights while there is no anchor. They mute
    the scales at which noise would swamp any term."""
    samples = stretch.samples
    field, subscript = samples.jets.found_in(target)[target]
    size = np.linalg.norm(stretch.raw.column(target)) * STIFFNESS
    sign = 1 if len(subscript) % 2 else -1  # so that the two never cancel
    stiff: list[Summand] = []
    for axis in samples.space:
        symbol = samples.jets.symbol(field, 2 * axis)
        least = samples.values[field].std() * np.sqrt(len(stretch.windows)) / samples.grid[axis].length ** 2
        weight = sign * size / (max(np.linalg.norm(stretch.raw.column(symbol)), 10 * least) or 1)
        stiff.append((COEFFICIENT * symbol, "", np.array([weight / len(samples.space)])))
    return stiff
