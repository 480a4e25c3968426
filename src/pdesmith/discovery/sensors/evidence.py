"""How equations are weighed when no equation may come down to the noise."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from pdesmith.discovery.frame import SMOOTH_DOF, CandidateFit, RegressionFrame
from pdesmith.discovery.terms import PLAIN_COST, Candidate, LibraryTerm, cost
from pdesmith.language import Jets
from pdesmith.numerics.least_squares import least_squares
from pdesmith.weakform import Array

OVERLAP = 2.5
"""So many neighbouring windows hold about one independent error."""
MOST_WHITE, MOST_MEASURED = 2000.0, 100.0
"""The independent errors that are believed in, however long the record: of white noise, and of a misfit."""
SMALLEST = 5e-3
"""A sensor's offset or nonlinearity can mimic a term that explains less than this share of the target."""
CLEANEST = 1e-4
"""The share of the target that the integrator of a simulated record may have got wrong."""
MISFIT_COST = 45.0
LARGEST_MISFIT = 0.1
MATERIAL = 35.0
NEARLY = 1.25
JACKKNIFE_BLOCKS = 12


class MeasuredFrame(RegressionFrame):
    """Rows of equal weight. If the record has white noise, they are in units of it."""

    def __init__(
        self,
        anchor: Candidate,
        coefficients: Array,
        jets: Jets,
        target: Array,
        column: Callable[[LibraryTerm], Array],
        noise: Callable[[LibraryTerm], Array] | None,
    ) -> None:
        """`noise` gives a sample of the white noise in a term's column, if the record has any."""
        self._noise_in, is_noisy = noise, noise is not None
        self.independent, self.energy = len(target) / OVERLAP, float(target @ target) or 1.0
        none = np.zeros((len(target), 0))
        super().__init__(anchor, coefficients, jets, target, column, (none, none), len(target) * is_noisy)

    def loss(self, squares: Array) -> Array:
        """The better of two accounts of the residual: the white noise that was seen, or a misfit."""
        if self.noise_dof:
            white = min(self.independent, MOST_WHITE) * np.log(np.maximum(squares / self.noise, 1e-3))
        else:
            white = SMOOTH_DOF * np.log1p(squares / (CLEANEST**2 * self.energy))
        floor = self.noise + SMALLEST**2 * self.energy * MOST_MEASURED / (PLAIN_COST + 3)
        misfit = min(self.independent, MOST_MEASURED) * np.log1p(np.maximum(squares - self.noise, 0) / floor)
        return np.asarray(np.minimum(white, MISFIT_COST + misfit))

    def is_noise(self, fit: CandidateFit) -> bool:
        return bool(self.noise_dof and fit.squares <= self.noise)

    def excess(self, fit: CandidateFit) -> float:
        return self.misfit(fit) / LARGEST_MISFIT

    def may_rival(self, rival: CandidateFit, best: CandidateFit) -> bool:
        """The loss forgives small misfits alike, so a costlier rival must also fit nearly as well."""
        if self.misfit(best):
            price = sum(cost(t, self.jets) for t in rival.candidate.terms) - sum(
                cost(t, self.jets) for t in best.candidate.terms
            )
            if price > 0 and (
                rival.squares > NEARLY * best.squares or (price > PLAIN_COST and rival.loss > best.loss)
            ):
                return False
        return True

    def misfit(self, fit: CandidateFit) -> float:
        if fit.squares <= self.noise + CLEANEST**2 * self.energy:
            return 0.0
        return float(np.sqrt((fit.squares - self.noise_dof) / self.energy))

    def admits(self, fit: CandidateFit) -> bool:
        own = self.plain_fit(fit.candidate).squares
        return self._gain(self.squares(fit), own) < MATERIAL + MISFIT_COST

    def improvement(self, fit: CandidateFit, extra: Sequence[LibraryTerm]) -> float:
        design = np.hstack([self._tangents(fit.candidate.terms, fit.coefficients), self.columns(extra)])
        left = np.sum((self.target - design @ least_squares(design, self.target)[0]) ** 2)
        return self._gain(fit.squares, left) / MATERIAL if 4 * len(extra) < len(self.target) else 0.0

    def whole_covariance(self, fit: CandidateFit) -> Array:
        """By leaving out each of several stretches in turn, which holds whatever the errors are like."""
        design = self._tangents(fit.candidate.terms, fit.coefficients)
        cuts = np.linspace(0, len(design), JACKKNIFE_BLOCKS + 1).astype(int)
        others = (np.r_[:start, end : len(design)] for start, end in pairwise(cuts))
        estimates = np.array([least_squares(design[rows], self.target[rows])[0] for rows in others])
        estimates -= estimates.mean(0)
        doubt = np.pad(self._bias(fit.candidate) / 2, (0, design.shape[1] - len(fit.coefficients)))
        return np.asarray(estimates.T @ estimates * (1 - 1 / JACKKNIFE_BLOCKS) + np.outer(doubt, doubt))

    def sharpened(self, fit: CandidateFit) -> CandidateFit:
        return replace(fit, coefficients=fit.coefficients - self._bias(fit.candidate))

    def _bias(self, candidate: Candidate) -> Array:
        """To first order, what noise in the columns does to a least-squares fit."""
        if self._noise_in is None or not candidate.terms:
            return np.zeros(len(candidate.terms))
        coefficients, inverse = least_squares(self.columns(candidate.terms), self.target)
        noise = np.column_stack([self._noise_in(term) for term in candidate.terms])
        return np.asarray(
            inverse @ (noise.T @ (self._noise_in(LibraryTerm(candidate.target)) - noise @ coefficients))
        )

    def _gain(self, before: float, after: float) -> float:
        return float(self.loss(np.array(before)) - self.loss(np.array(after)))

    def _variance(self, squares: float) -> float:
        return (squares + self.slack) / min(self.independent, MOST_WHITE)

    def _settle(self) -> None:
        """There is no grid whose truncation error could be allowed for."""
        self.noise = self.noise_dof * (1.05 + 4 * np.sqrt(2 / self.independent))
        self._filters, self.truncation = [(self.second, np.zeros(0))] * 2, 0.0
