"""An equation against one tile, in the Arbiter's own frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pdesmith.discovery.frame import TOLERATED, CandidateFit, RegressionFrame
from pdesmith.discovery.laws import compact
from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.streaming.pooling import FAINT
from pdesmith.discovery.streaming.tiling import Tile
from pdesmith.discovery.weak import WeakSystem
from pdesmith.errors import InputError
from pdesmith.runs import muted
from pdesmith.weakform import Array

STANDARD_ERRORS = 6.0


@dataclass(frozen=True)
class Claim:
    fit: CandidateFit
    covariance: Array
    solver_error: float
    """The share of the size of its terms that the equation may leave, beyond noise."""


def judge(tile: Tile, claims: Sequence[Claim]) -> str | None:
    """What is wrong in this tile, if anything. None if gaps leave no room for a window."""
    with muted():
        data = tile.read()
        try:
            samples = SampledFields.from_dataset(data)
            systems = [WeakSystem(samples, claim.fit.candidate.target, differences=False) for claim in claims]
        except InputError:
            if not any(np.isnan(variable.values).any() for variable in data.values()):
                raise
            return None
        return next(filter(None, map(_fault, claims, systems)), "")


def misfit(frame: RegressionFrame, fit: CandidateFit, solver_error: float = FAINT) -> str:
    """What the fit leaves, if that is too much.

    The Arbiter tolerates whatever a scheme on the grid could have got wrong, and a short change of law can
    hide in that. Here the grid is not the solver's, or other tiles show how good the solver is.
    """
    if fit.squares <= 1.1 * frame.noise + frame.truncation + _tolerated(frame, solver_error):
        return ""
    share = np.sqrt(
        (fit.squares - frame.noise_dof) / max(frame.target @ frame.target - frame.noise_dof, fit.squares)
    )
    return f"its terms leave {100 * share:.2g}% of {fit.candidate.target} unexplained"


def _tolerated(frame: RegressionFrame, solver_error: float) -> float:
    size = np.sum((frame.columns(frame.anchor.terms) * frame.coefficients) ** 2)
    return float(TOLERATED**2 * frame.target @ frame.target + solver_error**2 * size)


def _fault(claim: Claim, system: WeakSystem) -> str:
    candidate = claim.fit.candidate
    frame = system.frame(candidate, claim.fit.coefficients)
    fit = frame.fit(candidate)
    change = fit.coefficients - claim.fit.coefficients
    doubt = STANDARD_ERRORS**2 * (frame.covariance(fit) + claim.covariance).diagonal()
    effect = np.sum((frame.columns(candidate.terms) @ change) ** 2)
    if (change**2 <= doubt).all() or effect <= _tolerated(frame, claim.solver_error):
        return misfit(frame, fit, claim.solver_error)
    frame = system.frame(candidate, fit.coefficients)  # a frame rests on its coefficients
    fit = frame.fit(candidate)
    return misfit(frame, fit, claim.solver_error) or f"the coefficients are others: {compact(fit)}"
