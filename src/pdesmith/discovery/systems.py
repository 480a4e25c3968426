"""The data of a run, however many sets and of whatever kind, as a source of frames."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import sympy as sp
from scipy.linalg import block_diag

from pdesmith.discovery.frame import CandidateFit, RegressionFrame
from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.sensors import Series, SeriesSystem
from pdesmith.discovery.terms import Candidate, LibraryTerm
from pdesmith.discovery.weak import WeakSystem
from pdesmith.weakform import Array

AT_FULL_DETAIL = 4
"""More data sets than this share the windows that so many would get."""


class RegressionSystem(Protocol):
    def column(self, term: LibraryTerm) -> Array:
        """A term's mean in each window of the raw data."""

    def frame(self, anchor: Candidate, coefficients: Array) -> RegressionFrame: ...

    def neutral_frame(self, nothing: Candidate) -> RegressionFrame: ...

    def blocks(self, leader: CandidateFit) -> list[RegressionFrame]:
        """Frames that share no samples."""

    def picture(self, values: Array) -> Array:
        """One value a window, laid out on the axes of the first data set."""


def system_of(records: Sequence[SampledFields], target: sp.Symbol, differences: bool) -> RegressionSystem:
    series = [samples for samples in records if isinstance(samples, Series)]
    return SeriesSystem(series, target) if series else GridSystem(records, target, differences)


class GridSystem:
    """Each data set has its own windows and noise; their rows are stacked."""

    def __init__(self, records: Sequence[SampledFields], target: sp.Symbol, differences: bool) -> None:
        self.records, self.target, self.differences = records, target, differences
        share = min(1.0, max(AT_FULL_DETAIL / len(records), 0.4))
        self.systems = [WeakSystem(samples, target, differences, share) for samples in records]

    def column(self, term: LibraryTerm) -> Array:
        return np.concatenate([system.column(term) for system in self.systems])

    def frame(self, anchor: Candidate, coefficients: Array) -> RegressionFrame:
        return _stacked([system.frame(anchor, coefficients) for system in self.systems])

    def neutral_frame(self, nothing: Candidate) -> RegressionFrame:
        return _stacked([system.neutral_frame(nothing) for system in self.systems])

    def blocks(self, leader: CandidateFit) -> list[RegressionFrame]:
        """The last is the end of the first data set, which is the one that gets predicted."""
        return [
            WeakSystem(block, self.target, self.differences, share=0.25).frame(
                leader.candidate, leader.coefficients
            )
            for samples in reversed(self.records)
            for block in samples.blocks
        ]

    def picture(self, values: Array) -> Array:
        return self.systems[0].picture(values[: len(self.systems[0].windows)])


def _stacked(parts: Sequence[RegressionFrame]) -> RegressionFrame:
    first, *others = parts
    if not others:
        return first
    frame = RegressionFrame(
        first.anchor,
        first.coefficients,
        first.jets,
        np.concatenate([part.target for part in parts]),
        lambda term: np.concatenate([part.column(term) for part in parts]),
        (block_diag(*[part.second for part in parts]), block_diag(*[part.first for part in parts])),
        sum(part.noise_dof for part in parts),
    )
    frame.parts = parts
    return frame
