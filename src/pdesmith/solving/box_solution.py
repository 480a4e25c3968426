"""The result of a solve on a box, where values come cheapest on tensor products of points."""

import numpy as np

from pdesmith.language import Problem
from pdesmith.solving.refinement import Outcome
from pdesmith.solving.request import Array, Request
from pdesmith.solving.solution import Findings, Solution


class BoxSolution(Solution):
    def __init__(
        self, problem: Problem, request: Request, outcome: Outcome, message: str, seconds: float
    ) -> None:
        method, self._run = outcome.method, outcome.run
        findings = Findings(outcome.experiments, outcome.errors)
        if method:
            findings.method, findings.reason = method.name, method.reason
        if self._run:
            findings.magnitudes = self._run.magnitudes
            findings.finest = max((axis.size for axis in self._run.grid), default=1)
        super().__init__(problem, request, findings, message, seconds)

    def _on(self, points: list[Array]) -> Array:
        values = self._blank(*map(len, points))
        with np.errstate(all="ignore"):
            for frame in range(0, len(self._run.unknowns) if self._run else 0, 16):
                assert self._run is not None
                reached = self._run.on(points, slice(frame, frame + 16))
                values[frame : frame + len(reached)] = reached
        return self._with_initial(values, np.ix_(*points))

    def _scattered(self, field: int, points: list[Array]) -> Array:
        """Through the smallest grid that holds the points, in batches if that grid is large."""
        axes = [np.unique(at, return_inverse=True) for at in points]
        if np.prod([len(distinct) for distinct, _ in axes], dtype=float) > 4096 + 4 * sum(
            map(len, points[:1])
        ):
            halves = zip(*[np.array_split(at, 2) for at in points], strict=True)
            return np.concatenate([self._scattered(field, list(half)) for half in halves], axis=1)
        values = self._on([distinct for distinct, _ in axes])[:, field]
        return np.asarray(values[np.arange(len(values))[:, None], *[index for _, index in axes]])
