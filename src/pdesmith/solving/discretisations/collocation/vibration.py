"""Long runs of linear vibration, in steps that may span any number of periods."""

from dataclasses import replace

import numpy as np

from pdesmith.numerics import Array
from pdesmith.numerics.propagator import Propagator
from pdesmith.numerics.scatter import scatter
from pdesmith.numerics.stepping import Step
from pdesmith.solving.discretisations.collocation.dae import CollocationDae
from pdesmith.solving.discretisations.collocation.direct import dense_matrices
from pdesmith.solving.stability import local_rates

_MOST_UNKNOWNS = 700


class Vibration:
    def __init__(self, dae: CollocationDae, start: Step, substeps: int) -> None:
        task, equations, system = dae.task, dae.equations, dae.task.system
        self.equations = equations
        task.budget.reserve(3000 * equations.size**2)

        def forcing(times: Array) -> Array:
            rest = [np.zeros((len(times), *equations.shape))] * len(start.state)
            return equations.residual(times, rest)

        moments = task.features["t"]
        edges = np.array([system.start, *moments.breaks, system.start + system.duration])
        shares = scatter(8 + 4 * equations.size // len(edges))
        samples = np.append(edges[:-1, None] + np.outer(np.diff(edges), shares), moments.places[:1000])
        matrices = dense_matrices(equations, equations.linearise(start.time, start.state))
        fastest = abs(_rates(dae)).max() + 1 / system.duration
        self._propagator = Propagator(matrices, forcing, samples, 1 / (64 * fastest * substeps))

    @staticmethod
    def pays(dae: CollocationDae, substeps: int) -> bool:
        """Whether dense products cost less than the Radau steps that would follow each oscillation."""
        system, size = dae.task.system, dae.equations.size
        oscillates = max(system.rates) == 2 or system.dtype is complex
        if not (oscillates and dae.has_fixed_jacobian and min(system.rates) and size <= _MOST_UNKNOWNS):
            return False
        return bool(abs(_rates(dae).imag).max() * system.duration * substeps / 8 > 100 + size**3 / 5e4)

    def __call__(self, last: Step, size: float, margin: float) -> tuple[Step, Array] | None:
        """Two steps of half the size, and by how much each field differs after a whole one."""
        whole, half = (self._propagator(last, part, margin) for part in (size, size / 2))
        if whole is None or half is None or (step := self._propagator(half, size / 2, margin)) is None:
            return None
        gap = self.equations.magnitudes(step.state[0] - whole.state[0])
        return replace(step, size=size), gap


def _rates(dae: CollocationDae) -> Array:
    """Of the shortest waves that the grid resolves."""
    system = dae.task.system
    return local_rates(system, np.array([axis.size for axis in dae.equations.grid]) / system.lengths)
