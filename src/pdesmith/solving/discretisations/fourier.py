"""Fourier series with exponential time stepping.

For periodic problems whose stiff part is linear with constant coefficients. That part is integrated
exactly, so the step is limited only by the rest. Products are not dealiased: two grids would then
drop the same harmonics, and agree about it.
"""

from dataclasses import replace
from typing import cast

import numpy as np
import sympy as sp

from pdesmith.numerics.exponential import etdrk4
from pdesmith.numerics.stepping import EqualSteps, Step, march
from pdesmith.solving.discretisations.collocation.joints import flux_jumps
from pdesmith.solving.discretisations.grids.axis import per_field
from pdesmith.solving.discretisations.grids.periodic import PeriodicAxis
from pdesmith.solving.discretisations.grids.runs import Grid, GridRun, rounding
from pdesmith.solving.discretisations.modes import Modes, Semilinear
from pdesmith.solving.discretisations.spectral import SpectralGrids
from pdesmith.solving.protocol import SpaceEstimate
from pdesmith.solving.stops import Breakdown, OutOfScope, Reason, Stop, Unsuitable
from pdesmith.solving.task import Task

_FEWEST_STEPS = 16


class Fourier(SpectralGrids):
    name = "fourier"
    reason = "every axis is periodic and the stiff terms have constant coefficients; ETDRK4 steps in time"
    time_order = 4
    cost = 8e-8
    carries_estimates = True

    def __init__(self, task: Task) -> None:
        system, times = task.system, task.times
        if times is None or not system.axes or set(system.axes) != system.problem.periodic:
            raise OutOfScope("it needs a time-dependent problem that is periodic along every axis")
        super().__init__(task, {1: 2**14, 2: 2048, 3: 320}[len(system.axes)])
        if (
            task.features["t"].breaks
            or any(flux_jumps(system, axis, ()) for axis in range(len(system.axes)))
            or any(r.has(sp.DiracDelta) for r in system.residuals)
        ):
            raise OutOfScope("the data jumps")
        if any(len(task.features[field].places) for field in system.fields):
            raise Unsuitable("a term changes within a narrow range of a field, which equal steps could jump")
        self.form, self.times = Semilinear(system), times
        if system.problem.operators:  # the general test of growth does not see them
            growths = [self._growth(size) for size in (64, 256)]
            if growths[1] > 1.5 * max(growths[0], 1 / system.duration):
                raise Stop(Reason.ILL_POSED, where="")
        self._in_flux_form: dict[Grid, bool] = {}
        steps = max(_FEWEST_STEPS, np.ptp(times) / task.features["t"].widths.min(initial=np.inf))
        if steps > 1e5:
            raise Unsuitable("the data has too brief a feature for equal time steps")
        self.steps_per_frame = int(np.ceil(steps * task.longest_gap / np.ptp(times) - 1e-9))
        for field in self.form.floating:
            self.reason += f"; {system.fields[field]} is fixed only up to a constant, and is given mean zero"

    def _growth(self, size: int) -> float:
        """The fastest rate at which the linear terms let a wave of this grid grow."""
        system = self.task.system
        sizes = [size if len(system.axes) < 3 else size // 4] * len(system.axes)
        grid = tuple(map(PeriodicAxis, [low for low, _ in system.ranges], system.lengths.tolist(), sizes))
        operator = np.moveaxis(Modes(self.form, grid, False).operator, (0, 1), (-2, -1))
        return float(np.linalg.eigvals(operator).real.max())

    def carried(self, estimate: SpaceEstimate[GridRun], run: GridRun) -> SpaceEstimate[GridRun]:
        """The error grows as the tail of the spectrum does. If that has doubled, nothing is proved."""
        floor = rounding(run)
        before, after = (sum(tail[:, 0] for tail in one.tails) + floor for one in (estimate.run, run))
        growth = np.maximum(after / (before + 1e-300), 1)
        return replace(estimate, run=run, errors=growth * estimate.errors + floor, is_proof=growth.max() < 2)

    def solved_on(self, grid: Grid, substeps: int, previous: GridRun | None) -> GridRun:
        times, form, count = self.times, self.form, self.steps_per_frame * substeps
        size = np.prod([axis.size for axis in grid], dtype=float)
        self.task.budget.reserve(size * (250 * len(form.variables) + 100 * len(form.variables) ** 2))
        # The flux form is quicker, but unstable on a grid that is too coarse. A grid keeps to one form.
        is_resolved = previous and all((t[:, 0] <= 1e-2 * previous.magnitudes).all() for t in previous.tails)
        in_flux_form = self._in_flux_form.setdefault(grid, bool(is_resolved))
        modes = Modes(form, cast(tuple[PeriodicAxis, ...], grid), in_flux_form)
        start = self.task.system.initial_state(modes.mesh)
        state = modes.spectrum(np.array([start[rate, field] for field, rate in form.variables]))
        spectra = modes.fields(times[0], state)
        frames, envelope, failure = [modes.backward(spectra)], abs(spectra), None
        imbalances = dict.fromkeys(form.floating, 0.0)
        first = Step(float(times[0]), state)
        stepper = etdrk4(modes.operator, modes.forcing, modes.gain)
        steps = march(stepper, EqualSteps(count), first, times[1:].tolist())
        for taken, (step, is_frame) in enumerate(self.task.framed(steps), 1):
            if taken % 8 and not is_frame:
                continue
            spectra = modes.fields(step.time, step.state)
            if not (sizes := abs(spectra)).max() < 1e150:
                failure = Breakdown(Reason.UNSTABLE, time=step.time)
                break
            envelope = np.maximum(envelope, sizes)
            if is_frame:
                frames.append(modes.backward(spectra))
                imbalances = {
                    f: max(worst, modes.imbalance(step.state, f)) for f, worst in imbalances.items()
                }
        values, equations = np.array(frames), self.task.system.problem.equations
        return GridRun(
            grid=grid,
            frames=values,
            magnitudes=per_field(values, len(grid)),
            steps=taken,
            tails=modes.tails(envelope),
            failure=failure,
            violations={
                f"{equations[field]} has no periodic solution, because its source has a mean": worst
                for field, worst in imbalances.items()
            },
        )
