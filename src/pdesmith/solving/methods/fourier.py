"""Fourier series with exponential time stepping.

For periodic problems whose stiff part is linear with constant coefficients. That part is integrated
exactly, so the step is limited only by the rest. Products are not dealiased: two grids would then
drop the same harmonics, and agree about it.
"""

from typing import cast

import numpy as np
import sympy as sp

from pdesmith.runs import emit
from pdesmith.solving.approximation import Approximation, Grid, Task
from pdesmith.solving.collocation.joints import flux_jumps
from pdesmith.solving.exponential import etdrk4
from pdesmith.solving.grids.axis import per_field
from pdesmith.solving.grids.periodic import PeriodicAxis
from pdesmith.solving.methods.spectral import SpectralGrids
from pdesmith.solving.modes import Modes, Semilinear
from pdesmith.solving.request import Unsuitable

_FEWEST_STEPS = 16


class Fourier(SpectralGrids):
    name = "fourier"
    reason = "every axis is periodic and the stiff terms have constant coefficients; ETDRK4 steps in time"
    time_order = 4

    def __init__(self, task: Task) -> None:
        system, times = task.system, task.times
        if times is None or not system.axes or set(system.axes) != system.problem.periodic:
            raise Unsuitable("it needs a time-dependent problem that is periodic along every axis")
        super().__init__(task, {1: 2**14, 2: 2048, 3: 320}[len(system.axes)])
        if (
            task.features["t"].breaks
            or any(flux_jumps(system, axis, ()) for axis in range(len(system.axes)))
            or any(r.has(sp.DiracDelta) for r in system.residuals)
        ):
            raise Unsuitable("the data jumps")
        if any(len(task.features[field].places) for field in system.fields):
            raise Unsuitable("a term changes within a narrow range of a field, which equal steps could jump")
        self.form, self.times = Semilinear(system), times
        steps = max(_FEWEST_STEPS, np.ptp(times) / task.features["t"].widths.min(initial=np.inf))
        if steps > 1e5:
            raise Unsuitable("the data has too brief a feature for equal time steps")
        self.steps_per_frame = int(np.ceil(steps / (len(times) - 1)))
        for field in self.form.floating:
            self.reason += f"; {system.fields[field]} is fixed only up to a constant, and is given mean zero"

    def run(self, grid: Grid, pace: float, previous: Approximation | None) -> Approximation:
        times, form, count = self.times, self.form, round(self.steps_per_frame * pace)
        size = np.prod([axis.size for axis in grid], dtype=float)
        self.task.budget.reserve(size * (250 * len(form.variables) + 100 * len(form.variables) ** 2))
        modes = Modes(form, cast(tuple[PeriodicAxis, ...], grid))
        step = etdrk4(modes.operator, modes.forcing, (times[1] - times[0]) / count)
        start = self.task.system.initial_state(modes.mesh)
        state = modes.forward(np.array([start[rate, field] for field, rate in form.variables]))
        spectra = modes.fields(times[0], state)
        frames, envelope, unstable_at = [modes.backward(spectra)], abs(spectra), None
        imbalances = dict.fromkeys(form.floating, 0.0)
        total, length = count * (len(times) - 1), (times[1] - times[0]) / count
        for taken in range(1, total + 1):
            state = step(times[0] + (taken - 1) * length, state)
            if taken % 8 and taken % count:
                continue
            self.task.budget.check()
            spectra = modes.fields(times[0] + taken * length, state)
            if not abs(spectra).max() < 1e150:
                unstable_at = float(times[0] + taken * length)
                break
            envelope = np.maximum(envelope, abs(spectra))
            if taken % count == 0:
                frames.append(modes.backward(spectra))
                imbalances = {f: max(worst, modes.imbalance(state, f)) for f, worst in imbalances.items()}
                emit("progress", "Stepping in time", done=taken, total=total)
        values, equations = np.array(frames), self.task.system.problem.equations
        return Approximation(
            grid,
            values,
            per_field(values, len(grid)),
            taken,
            modes.tails(envelope),
            failure="" if unstable_at is None else f"the steps became unstable near t = {unstable_at:.4g}",
            unstable_at=unstable_at,
            violations={
                f"{equations[field]} has no periodic solution, because its source has a mean": worst
                for field, worst in imbalances.items()
            },
        )
