"""Limits on a time step that its error estimate cannot see the need for."""

import numpy as np

from pdesmith.numerics import Array
from pdesmith.solving.discretisations.collocation.equations import Equations
from pdesmith.solving.stability import growing, wave_rates
from pdesmith.solving.task import Task

_SAMPLES = 200


class Guards:
    def __init__(self, task: Task, equations: Equations, substeps: int) -> None:
        self.task, self.equations, self.substeps = task, equations, substeps
        self._is_constant = equations.layout.has_fixed_jacobian
        self._growth = self._level = task.dispersion.growth
        self._onset = task.system.start
        self.has_jumps = any(features.breaks for features in equations.layout.field_features)

    def forbid(self, time: float, size: float) -> bool:
        """Whether a step would pass over a brief feature of the data, or damp a growing mode."""
        features = self.task.features["t"]
        if len(features.places):
            near = abs(features.places - time - size / 2) < size / 2 + features.widths
            if (near & features.missed_by(size * self.substeps / 3)).any():
                return True
        # A long implicit step damps even a mode that should grow. But any seed above rounding shows within
        # 40 e-folds, so steps need be no shorter than a twentieth of the time since growth became possible.
        return size * self.substeps * self._growth > 2 and size * self.substeps > (time - self._onset) / 20

    def object_to(
        self, time: float, size: float, start: Array, stages: list[Array], accuracy: float, magnitudes: Array
    ) -> bool:
        """Whether a finished step turns out to have jumped a narrow feature or the onset of growth."""
        for index, features in enumerate(self.equations.layout.field_features):
            if len(features.places) or features.breaks:
                path = self.equations.values(np.concatenate([start, stages[0]])[:, index]).real
                if features.stepped_over(path[:-1], path[1:], self.substeps).any():
                    return True
                # No estimate sees a jump inside a step, so that step must be too short to matter.
                low, high = path.min(axis=0), path.max(axis=0)
                crosses = np.searchsorted(features.breaks, low, "right") < np.searchsorted(
                    features.breaks, high
                )
                is_long = size * self.substeps**3 > accuracy * self.task.system.duration / 10
                if (crosses & (is_long | (high - low > self.strides(magnitudes)[index]))).any():
                    return True
        if not self._is_constant:
            self._growth = max(self.task.dispersion.growth, self._local_growth(time + size, stages))
            if self._growth > 2 * self._level:
                self._onset = time
            self._level = (
                self._growth if not self._level / 2 < self._growth < 2 * self._level else self._level
            )
        return self.forbid(time, size / 2)

    def strides(self, magnitudes: Array) -> Array:
        """How far each field may move in a step across one of its jumps, or by rounding.

        Beyond a jump it may creep, as in a latent heat, and a small error in it be a long delay.
        """
        fields, sizes = self.equations.layout.field_features, magnitudes + 1e-300
        widths = [
            f.widths.min(initial=1e-3 * m) if f.breaks else np.inf for f, m in zip(fields, sizes, strict=True)
        ]
        return np.maximum(self.task.aim(sizes) / sizes * widths / self.substeps**3, 1e-13 * sizes)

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
        return float(abs(rates[rates.real * system.duration > 1]).max(initial=0))
