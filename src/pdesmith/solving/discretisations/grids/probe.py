"""Derivatives, quadrature and extremes of a run on a tensor-product grid."""

from collections.abc import Callable, Sequence
from functools import cache, reduce

import numpy as np

from pdesmith.numerics import Array
from pdesmith.solving.discretisations.grids.runs import GridRun, interpolated
from pdesmith.solving.protocol import Probe, Sample
from pdesmith.solving.system import System


class GridProbe(Probe):
    def __init__(self, system: System, run: GridRun) -> None:
        self.system, self.run, self._derived = system, run, cache(self._derivative)

    def at(self, point: Sequence[float], frames: slice) -> Sample | None:
        for x, (low, high) in zip(point, self.system.ranges, strict=True):
            if abs(x - (low + high) / 2) > (high - low) * (0.5 + 1e-9):
                return None
        return self._sample([np.array([x]) for x in point], frames)

    def over(self, side: str | None, frames: slice) -> Sample:
        rules = [axis.quadrature for axis in self.run.grid]
        parts = []
        for face in self._faces(side):
            points, weights = [p for p, _ in rules], [w for _, w in rules]
            if face:
                points[face[0]], weights[face[0]] = self._end(face), np.ones(1)
            weight = np.ravel(reduce(np.multiply.outer, weights, 1.0))
            parts.append(self._sample(points, frames, face)._replace(weights=weight))
        places, normals = (
            [*map(np.concatenate, zip(*[getattr(p, key) for p in parts], strict=True))]
            for key in ("places", "normals")
        )
        weights_of_all = np.concatenate([part.weights for part in parts])
        return Sample(
            places, weights_of_all, normals, lambda *jet: np.hstack([p.derivative(*jet) for p in parts])
        )

    def least(self, side: str | None, frame: slice, function: Callable[[Sample], Array]) -> float:
        """Around each of the lowest few dips, by ever smaller grids."""
        from scipy.ndimage import minimum_filter

        best = np.inf
        for face in self._faces(side):
            lines = [axis.check_points for axis in self.run.grid]
            if face:
                lines[face[0]] = self._end(face)
            values = function(self._sample(lines, frame, face)).reshape(list(map(len, lines)))
            dips = np.flatnonzero(
                (values == minimum_filter(values, 3, mode="nearest"))
                & (values <= values.min() + np.ptp(values) / 20)
            )
            for dip in dips[np.argsort(values.ravel()[dips])[:4]]:
                near, found, index = lines, values, dip
                for _ in range(5 if len(lines) == 1 else 7):
                    place = zip(near, np.unravel_index(index, list(map(len, near))), strict=True)
                    count = 17 if len(lines) == 1 else 9
                    near = [
                        np.unique(np.linspace(x[max(i - 1, 0)], x[min(i + 1, len(x) - 1)], count))
                        for x, i in place
                    ]
                    index = (found := function(self._sample(near, frame, face))).argmin()
                best = min(best, found.min())
            best = float(np.minimum(best, values.min()))
        return best

    def _faces(self, side: str | None) -> Sequence[tuple[int, int] | None]:
        """Each as its axis and the sign of its normal; None for the inside."""
        if side is None:
            return [None]
        axes, periodic = self.system.axes, self.system.problem.periodic
        sides = [a + end for a in axes for end in "-+" if a not in periodic] if side == "all" else [side]
        return [(axes.index(name[0]), 1 if name[1] == "+" else -1) for name in sides]

    def _end(self, face: tuple[int, int]) -> Array:
        return np.array([self.system.ranges[face[0]][face[1] > 0]])

    def _sample(self, lines: list[Array], frames: slice, face: tuple[int, int] | None = None) -> Sample:
        places = [mesh.ravel() for mesh in np.meshgrid(*lines, indexing="ij")]
        ones = np.ones(len(places[0]) if places else 1)
        normals = [ones * face[1] * (index == face[0]) for index in range(len(lines))] if face else []

        def derivative(field: int, orders: tuple[int, ...]) -> Array:
            values = interpolated(self.run.grid, self._derived(field, orders)[frames], lines)
            return np.array(values).reshape(len(values), -1)

        return Sample(places, ones, normals, derivative)

    def _derivative(self, field: int, orders: tuple[int, ...]) -> Array:
        unknowns = self.run.frames[:, field]
        for dimension, (axis, order) in enumerate(zip(self.run.grid, orders, strict=True), -len(orders)):
            for _ in range(order):
                unknowns = axis.slopes(unknowns.swapaxes(dimension, -1)).swapaxes(dimension, -1)
        return np.asarray(unknowns)
