"""Waves for incompressible flow."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pdesmith.language import Problem
from pdesmith.verification.child import Array
from pdesmith.verification.walls import Walls
from pdesmith.verification.waves import Waves


@dataclass(frozen=True)
class DivergenceConstraint:
    """A constraint such as ``u_x + v_y = 0``: each of its terms as (coefficient, field, subscript)."""

    pressure: str
    parts: Sequence[tuple[complex, str, str]]

    @property
    def components(self) -> list[str]:
        return list(dict.fromkeys(field for _, field, _ in self.parts))

    def imposed_on(self, waves: Waves) -> Waves:
        """The flow keeps its pattern and only swells, so that points of zero shear stay put. The pressure
        rises gently from zero: a weakly compressible solver can assume no other start, and a jolt makes it
        ring."""
        row = self._row(waves)
        pattern = np.array([waves.heights[field][:, :1] for field in self.components])
        pattern -= row.conj() * (row * pattern).sum(0) / np.maximum((abs(row) ** 2).sum(0), 1e-300)
        heights = dict(zip(self.components, pattern * [1, 0, 0.4], strict=True))
        rise = [1, 0, 0] if waves.problem.steady else [3, -4, 1]  # 2 (1 - cos)^2
        heights[self.pressure] = waves.heights[self.pressure][:, :1] * rise
        return replace(waves, heights={**waves.heights, **heights}, phases=0 * waves.phases)

    def between(self, walls: Walls, waves: Waves) -> Waves:
        """In a plane, from a stream function that vanishes at each wall; twice where the flow cannot slip."""
        first, second, *others = self.components
        held = Counter(side for field in self.components for side in walls.powers(field))
        if others or not held:
            return waves
        waves = waves.vanishing(first, held, 0j)
        row, stream = self._row(waves), waves.heights[first]
        return replace(waves, heights={**waves.heights, first: row[1] * stream, second: -row[0] * stream})

    def _row(self, waves: Waves) -> Array:
        """What the constraint multiplies each wave of each component by."""
        row = np.zeros((len(self.components), len(waves.numbers), 1), complex)
        for coefficient, field, subscript in self.parts:
            row[self.components.index(field), :, 0] += coefficient * waves.symbol(subscript)
        return row


def flow_of(problem: Problem) -> DivergenceConstraint | None:
    for pressure in problem.constraints:
        residual = problem.residuals[problem.fields.index(pressure)]
        found = problem.unknowns.found_in(residual)
        slopes = [problem.jets.slope(residual, symbol) for symbol in found]
        is_homogeneous = residual.xreplace(dict.fromkeys(found, 0)) == 0
        is_spatial = all(subscript and "t" not in subscript for _, subscript in found.values())
        if is_homogeneous and is_spatial and all(slope.is_number for slope in slopes):
            flow = DivergenceConstraint(
                pressure, [(complex(c), *jet) for c, jet in zip(slopes, found.values(), strict=True)]
            )
            if len(flow.components) > 1:
                return flow
    return None
