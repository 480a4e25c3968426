"""Hill climbing from frame to frame, until a candidate leads in its own."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pdesmith.discovery.frame import CandidateFit, RegressionFrame
from pdesmith.discovery.search import Standing
from pdesmith.discovery.systems import RegressionSystem
from pdesmith.discovery.terms import Candidate

Compare = Callable[[RegressionFrame], Standing]
STEPS = 5
HOPS = 4
MOST_STARTS = 36
LONGEST_START = 6
LAXITY, LAX_SHARE = 15.0, 0.01
SCATTER = 30.0
"""How much a loss may differ by chance between two frames, which see different parts of the noise."""


class HillClimb:
    """A frame favours its anchor, because terms that cancel on the true solution do not quite cancel on
    its estimate. So the best rival of each length gets a frame of its own, where it can show its worth."""

    def __init__(self, system: RegressionSystem, nothing: Candidate) -> None:
        self.system, self.neutral = system, system.neutral_frame(nothing)
        self.own_fits: dict[object, CandidateFit] = {}

    def climb(self, start: RegressionFrame, compare: Compare) -> Standing:
        first = compare(start)
        standing = self.settle(first, compare)
        if standing.is_explained and not standing.frame.noise_dof and not standing.is_patchwork:
            return standing
        neutral = first if start is self.neutral else compare(self.neutral)
        each = int(np.clip(500 // len(self.neutral.target), 1, 4))
        for _ in range(HOPS if len(self.own_fits) < MOST_STARTS * each else 0):
            size = len(standing.best.candidate.terms)
            lengths = range(1, 1 + (size if standing.is_explained else LONGEST_START))
            fits = (
                fit for n in lengths for source in (standing, neutral) for fit in source.of_size(n)[:each]
            )
            frames = (self.own_frame(fit) for fit in fits if fit.candidate.form not in self.own_fits)
            frame, merit = min(frames, key=self._merit, default=None), self._merit(standing.frame)
            if frame is None or (standing.is_explained and self._merit(frame) > merit + SCATTER):
                break
            rival = self.settle(compare(frame), compare)
            is_shorter = len(rival.best.candidate.terms) < size
            if self._merit(rival.frame) < merit + is_shorter * SCATTER / 2:
                standing = rival
        return standing

    def settle(self, standing: Standing, compare: Compare) -> Standing:
        visited: list[Standing] = []
        while not _is_settled(standing):
            form = standing.best.candidate.form
            if len(visited) > STEPS or sum(visit.frame.anchor.form == form for visit in visited) > 1:
                return min(visited, key=lambda visit: self._merit(visit.frame))  # the leaders take turns
            standing = compare(self.own_frame(standing.best))
            visited.append(standing)
        return standing

    def contenders(self, frame: RegressionFrame, best: CandidateFit) -> list[CandidateFit]:
        """Those that have come down to the noise in their own frames, whatever `frame` thinks of them."""
        own = best.candidate.structure(
            frame.jets
        )  # an extension is tested best in the frame of what it extends
        fits = (
            f
            for f in self.own_fits.values()
            if frame.is_noise(f) and not f.candidate.structure(frame.jets) > own
        )
        excess = ((fit, max(self._laxity(fit) - self._laxity(best), 0)) for fit in fits)
        return [replace(fit, loss=max(fit.loss + lax, best.loss + 0.1)) for fit, lax in excess]

    def _merit(self, frame: RegressionFrame) -> float:
        return frame.own.loss + self._laxity(frame.own)

    def _laxity(self, fit: CandidateFit) -> float:
        """An equation of high order has so many solutions that one lies near any smooth data, and its own
        frame cannot see that. In the frame that all share, it still predicts next to nothing."""
        missed = self.neutral.target - self.neutral.columns(fit.candidate.terms) @ fit.coefficients
        share = missed @ missed / (self.neutral.target @ self.neutral.target or 1.0)
        return float(LAXITY * np.log(max(share, LAX_SHARE)))

    def own_frame(self, fit: CandidateFit) -> RegressionFrame:
        for _ in range(3):
            frame = self.system.frame(fit.candidate, fit.coefficients)
            fit = frame.fit(frame.refined(fit.candidate))
            if not frame.noise_dof or frame.has_converged(fit) or fit.squares > 30 * frame.noise:
                break
        self.own_fits[fit.candidate.form] = fit
        return frame


def _is_settled(standing: Standing) -> bool:
    return standing.best.candidate.form == standing.frame.anchor.form and standing.frame.has_converged(
        standing.best
    )
