"""Limits on a time step that its error estimate cannot see the need for."""

import numpy as np

from pdesmith.solving.approximation import Task
from pdesmith.solving.collocation.equations import Equations
from pdesmith.solving.request import Array
from pdesmith.solving.stability import dispersion, growing, wave_rates

_SAMPLES = 200


class Guards:
    def __init__(self, task: Task, equations: Equations, pace: float, is_constant: bool) -> None:
        self.task, self.equations, self.pace = task, equations, pace
        self._is_constant = is_constant
        self._growth = self._level = dispersion(task.system).growth
        self._onset = task.system.start

    def forbid(self, time: float, size: float) -> bool:
        """Whether a step would pass over a brief feature of the data, or damp a growing mode."""
        features = self.task.features["t"]
        near = abs(features.places - time - size / 2) < size / 2 + features.widths
        if (near & features.missed_by(size * self.pace / 3)).any():
            return True
        # A long implicit step damps even a mode that should grow. But any seed above rounding shows within
        # 40 e-folds, so steps need be no shorter than a twentieth of the time since growth became possible.
        return size * self.pace * self._growth > 2 and size * self.pace > (time - self._onset) / 20

    def object_to(self, time: float, size: float, start: Array, stages: list[Array], accuracy: float) -> bool:
        """Whether a finished step turns out to have jumped a narrow feature or the onset of growth."""
        for index, name in enumerate(self.task.system.fields):
            features = self.task.features[name]
            if len(features.places) or features.breaks:
                path = self.equations.values(np.concatenate([start, stages[0]])[:, index]).real
                if features.stepped_over(path[:-1], path[1:], self.pace).any():
                    return True
                # No estimate sees a jump inside a step, so that step must be too short to matter.
                low, high = path.min(axis=0), path.max(axis=0)
                is_long = size * self.pace**3 > accuracy * np.ptp(self.task.system.problem.domain["t"]) / 10
                if is_long and any(((low < at) & (at < high)).any() for at in features.breaks):
                    return True
        if not self._is_constant:
            self._growth = max(dispersion(self.task.system).growth, self._local_growth(time + size, stages))
            if self._growth > 2 * self._level:
                self._onset = time
            self._level = (
                self._growth if not self._level / 2 < self._growth < 2 * self._level else self._level
            )
        return self.forbid(time, size / 2)

    def _local_growth(self, time: float, stages: list[Array]) -> float:
        """The fastest rate, with its oscillation, at which the terms without space derivatives amplify."""
        system, end, slopes = self.task.system, [stage[-1:] for stage in stages], []
        for block in self.equations.blocks[: len(system.fields)]:
            terms = [term for term in block.sites[0].terms(time, end) if not any(term.jet.orders)]
            count = int(np.prod(block.shape))
            picks = (
                slice(None) if len(system.fields) == 1 else np.linspace(0, count - 1, _SAMPLES).astype(int)
            )
            slopes.append({term.jet: term.coefficient.ravel()[picks] for term in terms})
        if not any(slopes):
            return 0.0
        rates = growing(wave_rates(system, slopes, np.zeros((1, len(system.axes)))))
        return float(abs(rates[rates.real * np.ptp(system.problem.domain["t"]) > 1]).max(initial=0))
