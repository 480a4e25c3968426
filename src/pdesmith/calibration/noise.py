"""How readings scatter about their predictions: the cost of a misfit, and the weights that minimise it.

The cost is a deviance, which for Gaussian noise is the sum of squares. Steps follow Fisher's scoring.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri, stdtrit, xlogy

from pdesmith.errors import InputError
from pdesmith.numerics import Array

KINDS = ("equal", "separate", "relative", "poisson")
LEVEL = 0.95
_CAUCHY = 2.385
"""In noise levels: the width at which the robust loss keeps 95% of the precision under Gaussian noise."""
_FLOOR = 1e-6
"""Of the readings' range. Data without noise are taken to have this much."""


@dataclass(frozen=True)
class NoiseModel:
    data: Array
    groups: Array
    """The number of each reading's quantity."""
    kind: str
    levels: Array
    """The standard deviation of each reading, or its share of it; up to a factor unless `is_stated`."""
    is_stated: bool
    unknowns: int
    is_robust: bool = False
    width: float = np.inf
    """Of the robust loss, in `levels`."""

    @classmethod
    def of(
        cls, data: Array, quantities: Array, deviations: Array, kind: str, unknowns: int, robust: bool
    ) -> Self:
        is_stated = np.isfinite(deviations)
        if is_stated.any() and not is_stated.all():
            raise InputError(
                f"--uncertainty is given for some readings, but not for {quantities[~is_stated][0]}"
            )
        for name in set(quantities.tolist()) if kind == "relative" else ():
            if abs(np.sign(data[quantities == name]).mean()) < 1:
                raise InputError(
                    f"relative noise needs readings of one sign and no zero, and {name} has others"
                )
        if kind == "poisson" and len(wrong := data[(data < 0) | (data % 1 != 0)]):
            raise InputError(f"--noise poisson needs whole counts, but one reading is {wrong[0]:g}")
        has_level = bool(is_stated.all()) or kind == "poisson"
        if len(data) < unknowns + (not has_level):
            advice = "measure more" if len(data) < unknowns else "state the noise with --uncertainty"
            raise InputError(
                f"too few readings: {len(data)} for {unknowns} fitted parameters; fit fewer, or {advice}"
            )
        groups = np.unique(quantities, return_inverse=True)[1]
        model = cls(data, groups, kind, np.where(is_stated, deviations, 1.0), has_level, unknowns, robust)
        return replace(model, levels=model.ranges) if kind == "separate" else model

    @property
    def freedom(self) -> int:
        return len(self.data) - self.unknowns

    @cached_property
    def ranges(self) -> Array:
        """Of each reading's quantity."""
        parts = [self.data[self.groups == group] for group in range(self.groups.max() + 1)]
        return np.array([max(np.ptp(part), 1e-3 * abs(part).max()) or 1.0 for part in parts])[self.groups]

    @cached_property
    def least_variance(self) -> float:
        if self.is_stated:
            return 1.0
        return float(_FLOOR * (1 if self.kind == "relative" else (self.ranges / self.levels).max())) ** 2

    @property
    def quantile(self) -> float:
        """Half an interval, in standard errors."""
        return float(ndtri((1 + LEVEL) / 2) if self.is_stated else stdtrit(self.freedom, (1 + LEVEL) / 2))

    def spreads(self, predicted: Array, levels: Array | None = None) -> Array:
        """The standard deviations, up to the common factor. With `levels`, of other readings."""
        if self.kind not in ("relative", "poisson"):
            return self.levels if levels is None else levels
        size = self._sizes(predicted)[1] if levels is None else abs(predicted) + 1e-6 * self.ranges.max()
        return np.asarray(
            np.sqrt(size) if self.kind == "poisson" else size * (self.levels if levels is None else levels)
        )

    def standardised(self, predicted: Array) -> Array:
        return np.asarray((self.data - predicted) / self.spreads(predicted))

    def cost(self, predicted: Array) -> float:
        squares = self._deviances(predicted)
        return float(
            (self.width**2 * np.log1p(squares / self.width**2) if self.width < np.inf else squares).sum()
        )

    def weighed(self, predicted: Array, slopes: Array) -> tuple[Array, Array]:
        """Residuals r and a matrix A such that a step d changes the cost by about |r - A d|² - |r|²."""
        weights, curvature = np.sqrt(self.trust(predicted)), np.sqrt(self._curvature(predicted))
        matrix = slopes * (weights * curvature / self.spreads(predicted))[:, None]
        return self.standardised(predicted) * weights / curvature, matrix

    def trust(self, predicted: Array) -> Array:
        """The robust weight of each reading, from 0 to 1."""
        return np.asarray(1 / (1 + self._deviances(predicted) / self.width**2))

    def variance(self, predicted: Array) -> float:
        """The common factor, as it is estimated: the rise in cost at one standard error."""
        trust, squares = self.trust(predicted), self.standardised(predicted) ** 2
        # Huber's, for an M-estimate. It is RSS/(n - p) for least squares.
        found = (
            (trust**2 * squares).sum() / max(self.freedom, 1) / (self._curvature(predicted) * trust.mean())
        )
        return float(max(found, self.least_variance))

    def unit(self, predicted: Array) -> float:
        """The same, but a stated uncertainty is taken at its word."""
        return 1.0 if self.is_stated and not self.is_robust else self.variance(predicted)

    def reestimated(self, predicted: Array) -> Self:
        """With the levels of separate quantities, and the width of the robust loss, from these residuals."""
        model, share = self, max(self.freedom, 1) / len(self.data)
        if self.kind == "separate":
            squares = (self.data - predicted) ** 2
            parts = [squares[self.groups == group] for group in range(self.groups.max() + 1)]
            means = [np.median(part) / 0.455 if self.is_robust else part.mean() for part in parts]
            model = replace(
                self, levels=np.maximum(np.sqrt(np.array(means) / share)[self.groups], _FLOOR * self.ranges)
            )
        if not self.is_robust:
            return model
        # The fit can bring as many residuals to zero as it has unknowns.
        typical = (
            np.median(np.sort(model._deviances(predicted))[min(self.unknowns, len(self.data) - 1) :]) / 0.455
        )
        return replace(model, width=_CAUCHY * float(np.sqrt(max(typical, model.least_variance))))

    def score(self, predicted: Array) -> float:
        """Twice the negative log-likelihood, up to a constant; lower is better."""
        model, count = self.reestimated(predicted), len(self.data)
        if self.is_robust:
            level = model.width / _CAUCHY
            return model.cost(predicted) / level**2 + 2 * float(np.log(level * model.levels).sum())
        if self.is_stated:
            return self.cost(predicted)
        spread = max(model.cost(predicted) / count, model.least_variance)
        return float(count * np.log(spread) + 2 * np.log(model.levels).sum())

    def _curvature(self, predicted: Array) -> float:
        """The mean second derivative of the loss, over the mean weight."""
        trust = self.trust(predicted)
        return float(max((trust * (2 * trust - 1)).mean() / trust.mean(), 0.3))

    def _sizes(self, predicted: Array) -> tuple[Array, Array]:
        """The predictions with the readings' sign taken out; and the same, kept above zero."""
        signed = predicted * np.where(self.data < 0, -1, 1)
        return signed, np.maximum(signed, 1e-3 * abs(self.data) + (1e-4 if self.kind == "poisson" else 0))

    def _deviances(self, predicted: Array) -> Array:
        if self.kind not in ("relative", "poisson"):
            return self.standardised(predicted) ** 2
        data, (signed, size) = abs(self.data), self._sizes(predicted)
        if self.kind == "poisson":
            deviances, variances = 2 * (xlogy(data, data / size) - (data - size)), size
        else:
            deviances, variances = 2 * ((data - size) / size - np.log1p((data - size) / size)), size**2
        beyond = ((data - signed) ** 2 - (data - size) ** 2) / variances
        return np.asarray(np.maximum(deviances + beyond, 0) / self.levels**2)
