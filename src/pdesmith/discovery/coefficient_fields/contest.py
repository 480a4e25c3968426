"""Structures fitted in one frame, and the moves that need no grammar."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from pdesmith.discovery.coefficient_fields.fitting import StructureFit
from pdesmith.discovery.coefficient_fields.frame import StructureFrame
from pdesmith.discovery.coefficient_fields.structure import Structure

MOST_MOVES = 40
MOST_UNKNOWNS = 900
MOST_WORK = 1.2e7
"""In one frame, the sum over all fits of their unknowns squared. It counts work and not the clock."""
RUNG_COST = 1.0
PATIENCE = {False: 300.0, True: 40.0}
"""Beyond this much unexplained χ², what a term must gain rises in step: fast once the misfit is small
enough to be tolerated, so that no term is added merely to mop it up."""


class Contest:
    """The structures that have been fitted in one frame."""

    def __init__(self, frame: StructureFrame, allows: Callable[[Structure], bool]) -> None:
        self.frame, self.jets, self.allows = frame, frame.jets, allows
        self.fits: dict[frozenset[object], StructureFit] = {}
        self.work = 0

    def fit(self, structure: Structure, against: StructureFit | None = None) -> StructureFit:
        key = frozenset[object]((part, part.name, part.power) for part in structure.parts)
        if key not in self.fits:
            slack = 200 + self.frame.noise.sum()  # a rival may be this far behind, outside its own frame
            hopeless = against.deviance + slack * self.strictness(against) if against else np.inf
            self.fits[key] = StructureFit(self.frame, structure).tuned(hopeless).lightened()
            self.work += (len(self.fits[key].spreads) + 100) ** 2
        return self.fits[key]

    def strictness(self, fit: StructureFit) -> float:
        return max(1.0, fit.excess / PATIENCE[fit.is_explained])

    def lead(self, first: StructureFit, second: StructureFit) -> float:
        """By how much the first transfers better than the second, beyond what it costs more."""
        costs = [
            fit.structure.cost(self.jets) + RUNG_COST * sum(part.rung for part in fit.structure.fields)
            for fit in (first, second)
        ]
        strictness = min(self.strictness(first), self.strictness(second))
        return (second.transfer - first.transfer) / strictness + costs[1] - costs[0]

    def improved(
        self, fit: StructureFit, *kinds: Callable[[StructureFit], Iterable[Structure]]
    ) -> StructureFit:
        """Take the best move of the first kind that has a good one, until none has. While the data is
        unexplained, the work is limited."""
        seen, limit = {frozenset(fit.structure.parts)}, self.work + MOST_WORK
        for _ in range(MOST_MOVES):
            if self.work > limit and not fit.is_explained:
                break
            for kind in kinds:
                moves = [s for s in kind(fit) if frozenset(s.parts) not in seen and self.allows(s)]
                trials = [self.fit(move, fit) for move in moves]
                best = min(trials, key=lambda trial: self.lead(fit, trial), default=fit)
                if self.lead(best, fit) > 0:
                    break
            else:
                break
            fit = best
            seen.add(frozenset(fit.structure.parts))
        return fit

    def finest(self, structure: Structure) -> StructureFit:
        """With more modes for as long as they make the data likelier."""
        fit = self.fit(structure)
        while finer := [f for f in map(self.fit, self.refined(fit)) if f.deviance < fit.deviance - 1]:
            fit = min(finer, key=lambda f: f.deviance)
        return fit

    def refined(self, fit: StructureFit) -> Iterator[Structure]:
        """With more modes for one field."""
        for part in fit.structure.fields:
            size, *larger = self.frame.modes.sizes(part.axes)[part.rung :] or [0]
            if larger and len(fit.spreads) + larger[0] - size <= MOST_UNKNOWNS:
                yield fit.structure.swapped(part, [replace(part, rung=part.rung + 1)])

    def simplified(self, fit: StructureFit) -> Iterator[Structure]:
        """Without one part, or with a field that has lost a shape, a coordinate or all of them."""
        structure = fit.structure
        for part in structure.parts:
            yield structure.changed([part])
            fewer = [part.axes.replace(name, "") for name in part.axes]
            for axes in dict.fromkeys([*fewer, ""]) if fewer else ():
                yield structure.swapped(part, part.over(axes, self.jets))
            for index in range(len(part.shapes)) if len(part.shapes) > 1 else ():
                shapes, ratios = (each[:index] + each[index + 1 :] for each in (part.shapes, part.ratios))
                ratios = tuple(ratio / ratios[0] for ratio in ratios)
                yield structure.swapped(part, [replace(part, shapes=shapes, ratios=ratios)])
