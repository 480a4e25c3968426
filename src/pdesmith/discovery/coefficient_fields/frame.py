"""One linearisation of all the records, in which structures are fitted and compared."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import sympy as sp

from pdesmith.discovery.coefficient_fields.linearisation import StretchLinearisation
from pdesmith.discovery.coefficient_fields.stretch import Stretch, Summand
from pdesmith.discovery.coefficient_fields.structure import Part
from pdesmith.discovery.coefficient_fields.truncation import Allowance
from pdesmith.weakform import Array

SHARPEST = 1e8
"""The most χ² that a target may hold. Cleaner data would show nothing but the errors of the splines."""
CHANCE = 4.0
"""In standard deviations, how far noise is allowed to stray."""
TOLERATED = 0.005
"""The share of the target that may stay unexplained beyond the noise."""

Among = slice | list[int]
ALL = slice(None)


class ColumnBlock(NamedTuple):
    """The columns of one shape."""

    shape: sp.Expr
    axes: str
    size: int


class StructureFrame:
    """Sums of products of the whitened columns, with one entry for each stretch along their first axis.

    They are in units of the anchor's own scatter, so a poor anchor admits only what is large and smooth.
    """

    def __init__(self, stretches: Sequence[Stretch], target: sp.Symbol, anchor: Sequence[Summand]) -> None:
        self.stretches, self.modes, self.jets = stretches, stretches[0].modes, stretches[0].samples.jets
        self.views = views = [StretchLinearisation(stretch, target, anchor) for stretch in stretches]
        self.rows = np.array([len(view.target) for view in views])
        finest = max(1.0, sum(view.target @ view.target for view in views) / SHARPEST)
        misfit = sum(np.sum(Allowance(view.errors, finest)(view.residual) ** 2) for view in views)
        self.unit = max(finest, misfit / self.rows.sum() / 3)
        self.anchor_misfit = float(misfit / self.unit)
        self._allowances = [Allowance(view.errors, self.unit) for view in views]
        self._targets = [allow(view.target) for allow, view in zip(self._allowances, views, strict=True)]
        self.energies = np.array([target @ target for target in self._targets]) / self.unit
        self.signals = np.array([view.target @ view.target for view in views]) / self.unit
        """The χ² of each target, against which a misfit is measured."""
        self.noise = self.rows * np.array([stretch.samples.noisy for stretch in stretches]) / self.unit
        """The χ² that noise must leave."""
        self._columns: dict[tuple[sp.Expr, str], list[Array]] = {}
        self._products: dict[tuple[sp.Expr, str, sp.Expr, str], Array] = {}

    @property
    def artefact(self) -> float:
        """The share of the target that the anchor leaves to the errors of a scheme, if it is worth a word."""
        gain = sum(view.residual @ view.residual for view in self.views) / self.unit - self.anchor_misfit
        chance = CHANCE * sum(view.errors.shape[1] for view in self.views) + CHANCE**2
        return (
            float(np.sqrt(gain / self.signals.sum()))
            if gain > max(chance, TOLERATED**2 * self.signals.sum())
            else 0.0
        )

    def excess(self, misfit: float, among: Among = ALL) -> float:
        """What noise cannot explain of a χ²."""
        return max(misfit - float(self.noise[among].sum()) - CHANCE * self._chance(among), 0.0)

    def explains(self, misfit: float, among: Among = ALL) -> bool:
        return bool(self.excess(misfit, among) <= TOLERATED**2 * self.signals[among].sum())

    def r2(self, misfit: float, among: Among = ALL) -> float:
        """The share of the target's signal that is predicted, less what could hide in the noise."""
        noise = self.noise[among].sum()
        missed, total = max(misfit - noise, 0) + self._chance(among), self.signals[among].sum() - noise
        return float(1 - missed / total) if total > 0 else 0.0

    def _chance(self, among: Among) -> float:
        """The standard deviation of the noise's χ², given that its level is an estimate too."""
        doubts = np.array([stretch.doubt for stretch in self.stretches])
        return float(np.sqrt(np.sum((self.noise**2 * (2 / self.rows + doubts**2))[among])))

    def blocks(self, part: Part) -> list[ColumnBlock]:
        sizes = self.modes.sizes(part.axes)
        return [ColumnBlock(shape, part.axes, sizes[min(part.rung, len(sizes) - 1)]) for shape in part.filled]

    def prepare(self, blocks: Iterable[ColumnBlock]) -> None:
        """Whiten all that is missing at once, which is several times faster than one at a time."""
        wanted = {block[:2]: block.size for block in sorted(blocks, key=lambda block: block.size)}
        missing = [
            ColumnBlock(*key, n)
            for key, n in wanted.items()
            if key not in self._columns or self._columns[key][0].shape[1] < n
        ]
        if missing:
            cuts = np.cumsum([block.size for block in missing])[:-1]
            whitened = [
                np.hsplit(allow(view.whiten(np.hstack([view.columns(*block) for block in missing]))), cuts)
                for allow, view in zip(self._allowances, self.views, strict=True)
            ]
            self._columns |= {block[:2]: [each[i] for each in whitened] for i, block in enumerate(missing)}

    def columns(self, block: ColumnBlock) -> list[Array]:
        self.prepare([block])
        return [columns[:, : block.size] for columns in self._columns[block[:2]]]

    def moments(self, block: ColumnBlock) -> Array:
        pairs = zip(self._targets, self.columns(block), strict=True)
        return np.array([target @ columns / self.unit for target, columns in pairs])

    def products(self, first: ColumnBlock, second: ColumnBlock) -> Array:
        key, mirror = (*first[:2], *second[:2]), (*second[:2], *first[:2])
        known = self._products.get(key)
        if known is None or known.shape[1] < first.size or known.shape[2] < second.size:
            pairs = zip(self.columns(first), self.columns(second), strict=True)
            known = self._products[key] = np.array([a.T @ b for a, b in pairs]) / self.unit
            self._products[mirror] = known.transpose(0, 2, 1)
        return known[:, : first.size, : second.size]
