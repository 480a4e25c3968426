"""A regression in which rivals are compared, and the score that they get in it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import brentq

from pdesmith.discovery.terms import Candidate, LibraryTerm, cost
from pdesmith.language import Jets
from pdesmith.numerics.least_squares import gauss_newton, least_squares
from pdesmith.weakform import Array

SMOOTH_DOF = 9.0
"""A systematic error is smooth, so it has few degrees of freedom however many samples there are."""
SYSTEMATIC_COST = 15.0
UNEXPLAINED_DOF = 20.0
"""Added where a residual is too large to be an error of the data, so that the equation must be at fault."""
FINEST = 1e-6
"""No term is believed for explaining less than this share of the target."""
TOLERATED = 2e-3
"""The share of the target that a solver of unknown kind may have got wrong, however fine its output grid."""
HIGHER_ORDERS = 0.05
"""The share of the leading truncation error that the orders after it may leave."""
UNSEEN = 0.1
"""The share of that error which is allowed for where the data shows no sign of it."""
FIRST_ORDER_COST, LIKELY_FIRST_ORDER_COST = 32.0, 5.0
"""A first-order error can mimic diffusion, so it is cheap only once the data shows a scheme on its grid."""
SIGNIFICANT = 30.0
HIDDEN = 38.0
"""The true gain at which a plain term, costing 17, is found 39 times in 40: (√17 + 2)²."""


@dataclass(frozen=True)
class CandidateFit:
    candidate: Candidate
    coefficients: Array
    standard_errors: Array
    squares: float
    """The sum of squared residuals, in units of the noise."""
    loss: float
    """Twice the negative log-probability, costs included. Only differences within one frame count."""
    first_order: bool = False
    """Whether it needs the data to come from a first-order scheme."""


class RegressionFrame:
    """``target ≈ sum of coefficient * column(term)`` with white noise of unit size in every row.

    A frame is the problem linearised at one candidate, the `anchor`. All rivals face the same noise
    in it, so the differences between their residuals can be tested. `second` and `first` are the errors
    that schemes of these orders would make on the data's grid; the fit may use them up to about that size.
    """

    def __init__(
        self,
        anchor: Candidate,
        coefficients: Array,
        jets: Jets,
        target: Array,
        column: Callable[[LibraryTerm], Array],
        truncation: tuple[Array, Array],
        noise_dof: int,
    ) -> None:
        """`noise_dof` is the residual's degrees of freedom: the χ² of noise alone; zero for clean data."""
        self.anchor, self.jets, self.target, self.noise_dof = anchor, jets, target, noise_dof
        self._compute, self._columns = column, dict[LibraryTerm, Array]()
        self.coefficients, (self.second, self.first) = coefficients, truncation
        self.noise = noise_dof + 3 * np.sqrt(2 * noise_dof) + 0.03 * noise_dof
        self.slack = FINEST**2 * float(target @ target)
        self.allowance = self.noise + float(TOLERATED**2 * target @ target) or 1.0
        self.first_order_cost = FIRST_ORDER_COST
        self.together: Callable[[Sequence[LibraryTerm]], Array] | None = None
        """Gives many columns at once, if that is quicker."""
        self.parts: Sequence[RegressionFrame] = ()
        """The rows of each data set, if there are several."""
        self._settle()

    def column(self, term: LibraryTerm) -> Array:
        if term not in self._columns:
            with np.errstate(all="ignore"):
                self._columns[term] = finite(self._compute(term))
        return self._columns[term]

    def columns(self, terms: Sequence[LibraryTerm]) -> Array:
        if self.together and len(missing := [term for term in terms if term not in self._columns]) > 1:
            with np.errstate(all="ignore"):
                self._columns |= zip(missing, map(finite, self.together(missing).T), strict=True)
        return np.array([self.column(term) for term in terms]).reshape(len(terms), len(self.target)).T

    def loss(self, squares: Array) -> Array:
        """χ² while noise can explain the residual; logarithmic once a systematic error must."""
        excess = np.maximum(squares - self.noise, 0)
        systematic = SMOOTH_DOF * np.log1p((excess + self.slack) / self._least)
        systematic += UNEXPLAINED_DOF * np.log1p(excess / self.allowance)
        if not self.noise_dof:
            return np.asarray(systematic)
        return np.asarray(np.minimum(squares - self.noise, SYSTEMATIC_COST + systematic))

    def without_truncation(self, values: Array, first_order: bool = False) -> Array:
        """Shrink the directions in which discretisation errors lie, by as much as they may explain."""
        directions, shrink = self._filters[first_order]
        if not len(shrink):
            return values
        return np.asarray(values - (directions * shrink) @ (directions.T @ values))

    def fit(self, candidate: Candidate) -> CandidateFit:
        orders = (False, True) if self.first.size else (False,)
        return min((self._fit(candidate, order) for order in orders), key=lambda fit: fit.loss)

    def plain_fit(self, candidate: Candidate) -> CandidateFit:
        """With no allowance for a first-order scheme."""
        return self._fit(candidate, False)

    def refined(self, candidate: Candidate, steps: int = 6) -> Candidate:
        """With the inner constants fitted, by Gauss-Newton on what the coefficients leave."""

        def trials(fit: CandidateFit) -> Iterator[CandidateFit]:
            terms = fit.candidate.terms
            design = self.without_truncation(self._tangents(terms, fit.coefficients), fit.first_order)
            changes = least_squares(design, self.without_truncation(self.target, fit.first_order))[0]
            changes = changes[len(terms) :].clip(-0.5, 1)
            moved = (candidate.with_terms(stretched(terms, changes * s)) for s in (1, 0.3))
            return (self._fit(one, fit.first_order) for one in moved)

        def is_settled(before: CandidateFit, after: CandidateFit) -> bool:
            return before.squares - after.squares < 0.05 * self._variance(after.squares)

        if not any(term.inner for term in candidate.terms):
            return candidate
        best, _ = gauss_newton(self.fit(candidate), trials, steps, lambda fit: fit.squares, is_settled)
        return best.candidate

    def sharpened(self, fit: CandidateFit) -> CandidateFit:
        """Clean data with no sign of a scheme's error is best fitted with no allowance for one."""
        if self.noise_dof or self.artefact(fit):
            return fit
        return replace(fit, coefficients=least_squares(self.columns(fit.candidate.terms), self.target)[0])

    def covariance(self, fit: CandidateFit) -> Array:
        """Of the coefficients, with inner constants free and any systematic error counted."""
        return self.whole_covariance(fit)[: len(fit.coefficients), : len(fit.coefficients)]

    def whole_covariance(self, fit: CandidateFit) -> Array:
        """Of the coefficients, and then of the logarithms of the inner constants."""
        tangents = self._tangents(fit.candidate.terms, fit.coefficients)
        unit = least_squares(self.without_truncation(tangents, fit.first_order), self.target)[1]
        return np.asarray(unit * self._variance(fit.squares))

    @cached_property
    def own(self) -> CandidateFit:
        """The anchor's fit, whose residual is the distance from the data to the nearest solution."""
        return self.fit(self.refined(self.anchor))

    def has_converged(self, fit: CandidateFit) -> bool:
        """Whether a fit of the anchor's terms has stayed where the frame was linearised."""
        before = dict(zip((term.form for term in self.anchor.terms), self.coefficients, strict=True))
        change = np.abs(fit.coefficients - [before[term.form] for term in fit.candidate.terms])
        return bool(np.all(change <= np.maximum(2 * fit.standard_errors, 0.02 * np.abs(fit.coefficients))))

    def improvement(self, fit: CandidateFit, extra: Sequence[LibraryTerm]) -> float:
        """What a flexible set of further terms gains, over the most that chance and the grid could give."""
        tangents = self._tangents(fit.candidate.terms, fit.coefficients)
        design = self.without_truncation(np.hstack([tangents, self.columns(extra)]), fit.first_order)
        target = self.without_truncation(self.target, fit.first_order)
        left = np.sum((target - design @ least_squares(design, target)[0]) ** 2)
        gain, floor = fit.squares - left, HIGHER_ORDERS**2 * self.truncation + 1e-4 * self.slack
        if self.is_noise(fit):
            return float(gain / (len(extra) + 6 * np.sqrt(2 * len(extra)) + floor))
        most = max(15 * max(left - self.noise_dof, 0), floor)
        return float(gain / most) if most and 3 * len(extra) < len(target) else 0.0

    def is_noise(self, fit: CandidateFit) -> bool:
        return bool(self.noise_dof and fit.squares <= self.noise + SYSTEMATIC_COST)

    def artefact(self, fit: CandidateFit) -> float:
        """The share of the target put down to the data's discretisation, if that is significant."""
        design = self.columns(fit.candidate.terms)
        plain = np.sum((self.target - design @ least_squares(design, self.target)[0]) ** 2)
        absorbed = plain - fit.squares
        is_significant = absorbed > SIGNIFICANT * self._variance(fit.squares)
        return float(np.sqrt(absorbed / (self.target @ self.target))) if is_significant else 0.0

    def is_explained(self, fit: CandidateFit) -> bool:
        """Whether noise and the data's own discretisation can account for the residual."""
        return self.excess(fit) <= 1

    def excess(self, fit: CandidateFit) -> float:
        """The residual over the largest that would count as explained."""
        return float(fit.squares / (self.allowance + 0.1 * self.noise))

    def may_rival(self, rival: CandidateFit, best: CandidateFit) -> bool:
        return True

    def misfit(self, fit: CandidateFit) -> float:
        """The share of the target that is accepted as unexplained, though it is no error of the data."""
        return 0.0

    def hidden(self, fit: CandidateFit) -> float:
        """The share of the target that a plain term could add to these, and not earn its place."""
        gain = brentq(
            lambda gain: self.loss(np.array(fit.squares + gain)) - self.loss(np.array(fit.squares)) - HIDDEN,
            0,
            1e6 * (fit.squares + self.allowance + HIDDEN),
        )
        signal = max(float(self.target @ self.target) - self.noise_dof, 0)
        return float(np.sqrt(gain / signal)) if gain < signal else 1.0

    def squares(self, fit: CandidateFit) -> float:
        """What coefficients that were fitted elsewhere leave here."""
        residual = self.target - self.columns(fit.candidate.terms) @ fit.coefficients
        return float(np.sum(self.without_truncation(residual, fit.first_order) ** 2))

    def admits(self, fit: CandidateFit) -> bool:
        """Whether coefficients that were fitted elsewhere do about as well here as this frame's own."""
        own, squares = self._fit(fit.candidate, fit.first_order), self.squares(fit)
        chance = bool(self.noise_dof) * (SIGNIFICANT + 2 * len(fit.coefficients))
        return self.is_explained(own) and squares - own.squares <= chance + self.allowance - self.noise

    @cached_property
    def _least(self) -> float:
        return SMOOTH_DOF if self.noise_dof else self.slack or 1.0

    def _variance(self, squares: float) -> float:
        return float(bool(self.noise_dof)) + (max(squares - self.noise, 0) + self.slack) / SMOOTH_DOF

    def _fit(self, candidate: Candidate, first_order: bool) -> CandidateFit:
        design = self.without_truncation(self.columns(candidate.terms), first_order)
        target = self.without_truncation(self.target, first_order)
        coefficients, covariance = least_squares(design, target)
        squares = float(np.sum((target - design @ coefficients) ** 2))
        costs = sum(cost(term, self.jets) for term in candidate.terms) + first_order * self.first_order_cost
        errors = np.sqrt(covariance.diagonal() * self._variance(squares))
        loss = float(self.loss(np.array(squares))) + costs
        return CandidateFit(candidate, coefficients, errors, squares, loss, first_order)

    def _tangents(self, terms: Sequence[LibraryTerm], coefficients: Array) -> Array:
        """The columns, then the change of the sum per relative change of each inner constant."""
        step = 1e-6
        slopes = [
            coefficient
            * (self._compute(replace(term, inner=tuple(term.inner * (1 + step * unit)))) - self.column(term))
            / step
            for term, coefficient in zip(terms, coefficients, strict=True)
            for unit in np.eye(len(term.inner))
        ]
        return np.column_stack([self.columns(terms), *map(finite, slopes)])

    def _settle(self) -> None:
        """Weigh the truncation errors against what the anchor leaves once they are allowed for."""
        spaces = [self.second, np.hstack([self.second, self.first])]
        spectra = [np.linalg.svd(space, full_matrices=False)[:2] for space in spaces]
        self._filters = [(directions, 0 * sizes) for directions, sizes in spectra]
        plain = fit = self._fit(self.anchor, False)
        for _ in range(6):
            variance = self._variance(fit.squares) or 1.0
            self._filters = [(d, 1 - np.sqrt(variance / (variance + sizes**2))) for d, sizes in spectra]
            fit = min((self._fit(self.anchor, order) for order in (False, True)), key=lambda f: f.squares)
        explained = max(plain.squares - self._fit(self.anchor, False).squares, 0)
        self.slack += HIGHER_ORDERS**2 * explained
        self.truncation = explained
        """The sum of squares that the errors of a second-order scheme account for."""
        possible = float(np.sum(self.second**2))
        self.allowance += min(possible, UNSEEN**2 * possible + explained)
        if min(explained, self._beyond_first_order(fit.squares)) > SIGNIFICANT * self._variance(fit.squares):
            self.first_order_cost = LIKELY_FIRST_ORDER_COST

    def _beyond_first_order(self, squares: float) -> float:
        """What the errors of second order explain, though those of first order are free. A missing diffusion
        looks like the latter, and under noise a little like the former too."""
        if not self.noise_dof or not self.first.size:
            return np.inf
        design = np.hstack([self.columns(self.anchor.terms), self.first])
        return float(np.sum((self.target - design @ least_squares(design, self.target)[0]) ** 2) - squares)


def finite(column: Array) -> Array:
    """Zeros in place of a column that has no value somewhere, or is too large to square."""
    return column if np.abs(column).max() < 1e150 else np.zeros(column.shape)


def stretched(terms: Sequence[LibraryTerm], changes: Array) -> list[LibraryTerm]:
    factors = iter(1 + changes)
    return [term.stretched([next(factors) for _ in term.inner]) for term in terms]
