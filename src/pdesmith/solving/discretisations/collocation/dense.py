"""A run for readings at any number of times. Steps pass over them, and their polynomials give the frames."""

import numpy as np

from pdesmith.numerics import Array
from pdesmith.numerics.stepping import Step
from pdesmith.solving.discretisations.collocation.dae import CollocationDae
from pdesmith.solving.discretisations.collocation.neighbours import Neighbours
from pdesmith.solving.discretisations.collocation.stepping import Integration
from pdesmith.solving.discretisations.grids.runs import GridRun

_FEWEST_STEPS = 4


class DenseIntegration(Integration):
    def __init__(self, dae: CollocationDae, substeps: int, neighbours: Neighbours | None = None) -> None:
        super().__init__(dae, substeps)
        self.neighbours, self.stops, self._last = neighbours, self.times[[0, 1, -1]], self.start
        self._gap = Step(self.start.time, neighbours.initial() if neighbours else [])
        self.gaps: list[Array] | None = [] if neighbours else None
        """To the neighbours, at each frame; None if they were lost."""

    def run(self) -> GridRun:
        return self._run(self._step, self._control(float(np.ptp(self.times)) / _FEWEST_STEPS))

    def _consistent(self, last: Step) -> Step:
        self._last = start = super()._consistent(last)
        if self.neighbours and self.gaps is not None:
            time, rows = start.time + self._margin(start.time), self.equations.algebraic
            state = self.neighbours.corrected(time, start.state, self._gap.state, self._instant, rows)
            self._gap, self.gaps = Step(start.time, state), self.gaps or [state[0][0]]
        return start

    def _local_error(self, last: Step, step: Step) -> Array:
        """That of a stiff unknown is small at the end of a step, however poorly it is followed within."""
        error = super()._local_error(last, step)
        if not (self._times_in(last, step) < step.time).any():
            return error
        return np.asarray(np.maximum(error, self.equations.magnitudes(self.radau.roughness(last, step))))

    def _frames_in(self, step: Step, is_frame: bool) -> Array:
        last, self._last = self._last, step
        times = self._times_in(last, step)
        if self.neighbours and self.gaps is not None:
            residual = self.neighbours.residual(self.radau.stage_times(last, step.size), step.stages)
            floor = 1e-14 * (self.magnitudes + self.task.driven(self.magnitudes)) + 1e-300
            if gap := self.radau.tangent(self._gap, step, residual, self.neighbours.sizes, floor):
                self.gaps.extend(self.radau.between(self._gap, gap, times))
                self._gap = gap
            else:
                self.gaps = None
        return self.radau.between(last, step, times)

    def _times_in(self, last: Step, step: Step) -> Array:
        return np.asarray(self.times[slice(*self.times.searchsorted([last.time, step.time], "right"))])
