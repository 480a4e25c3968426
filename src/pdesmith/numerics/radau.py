"""Radau IIA collocation with any number of stages, for ``F(t, y, y', y'') = 0`` (after Hairer and Wanner).

SciPy's Radau takes neither algebraic rows nor a mass matrix. SUNDIALS' IDA does, but takes over ten times
as long on waves; `benchmarks/bench_steppers.py` compares them.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial import legendre

from pdesmith.numerics import Array
from pdesmith.numerics.dae import Dae, Jacobian
from pdesmith.numerics.newton import Correction, Measure, Newton
from pdesmith.numerics.stepping import Step


class RadauTableau:
    """Of order ``2*stages - 1``. Its matrices act on the changes from a unit step's start to its stages."""

    def __init__(self, stages: int) -> None:
        inner = np.sort(legendre.legroots([0] * (stages - 1) + [-1, 1]).real)[:-1]
        self.nodes, self.powers = np.append((inner + 1) / 2, 1.0), np.arange(1, stages + 1)
        self.to_polynomial = np.linalg.inv(self.nodes[:, None] ** self.powers)
        self.derivative = self.powers * self.nodes[:, None] ** (self.powers - 1) @ self.to_polynomial
        self.integral = np.linalg.inv(self.derivative)
        self.eigenvalues, self.from_modes = np.linalg.eig(self.derivative)
        self.to_modes = np.linalg.inv(self.from_modes)

    def interpolation(self, points: Array) -> Array:
        """The matrix that gives the change from the start to any points."""
        return np.asarray(points[:, None] ** self.powers @ self.to_polynomial)


radau_tableau = cache(RadauTableau)
_SIMPLIFIED = Newton(iterations=9, trusts_rate=True)
_PERSISTENT = Newton(iterations=30, jacobians=3, keeps_jacobian_below=0.25, trusts_rate=True)
_TANGENT = Newton(iterations=40, trusts_rate=True)


class Radau:
    """A stepper. A `Step.state` lists y and its time derivatives, and `Step.stages` the same at each stage.

    Newton's method stops at `precision` times the system's aim. With `persists` it renews the Jacobian within
    a step, as it must where no shorter step will be tried. Data that jumps is read `margin` inside the step.
    """

    def __init__(
        self, dae: Dae, stages: int, precision: float = 1e-3, margin: float = 0.0, persists: bool = False
    ) -> None:
        self.dae, self.tableau, self.precision = dae, radau_tableau(stages), precision
        self.margin, self.persists = margin, persists
        self.noise: Array | float = np.inf
        """A bound for each field on the corrections that may be put down to rounding."""
        self._jacobian: Jacobian | None = None
        self._linearised_at: Step | None = None
        self._largest: Array | float = 0.0

    def __call__(self, last: Step, size: float) -> Step | None:
        is_due = not last.size or (self.persists and size != last.size)
        if is_due and self._linearised_at is not last:
            self._renew(last)
        guess = self._predicted(last, size)
        changes = self._solved(last, size, guess)
        if changes is None and not self._is_fresh(last):
            self._renew(last)
            changes = self._solved(last, size, 0 * guess)
        if changes is None:
            return None
        stages = self._stages(last, size, changes)
        return Step(last.time + size, [stage[-1:] for stage in stages], size, stages=stages)

    def error(self, last: Step, step: Step) -> Array:
        """The local error, of order `stages` only: the defect at the step's start, damped as by the step."""
        assert self._jacobian is not None
        slopes = [
            _combine(self.tableau.to_polynomial[:1], stage - start) / step.size
            for stage, start in zip(step.stages[:-1], last.state, strict=False)
        ]
        defect = self.dae.residual(np.array([last.time + self.margin]), [last.state[0], *slopes])
        real = min(self.tableau.eigenvalues, key=lambda eigenvalue: abs(eigenvalue.imag)).real
        return self._jacobian.solve(float(real) / step.size, defect[0], 0.1)

    def between(self, last: Step, step: Step, times: Array) -> Array:
        """The values at times within a step, from its collocation polynomial."""
        weights = self.tableau.interpolation((times - last.time) / step.size)
        return np.asarray(last.state[0] + _combine(weights, step.stages[0] - last.state[0]))

    def roughness(self, last: Step, step: Step) -> Array:
        """That polynomial's highest Chebyshev term, which bounds its error between the stages."""
        top = self.tableau.to_polynomial[-1:] * 2.0 ** (1 - 2 * len(self.tableau.nodes))
        return _combine(top, step.stages[0] - last.state[0])

    def stage_times(self, last: Step, size: float) -> Array:
        times = last.time + size * self.tableau.nodes
        times[-1] -= min(self.margin, size / 100)
        return np.asarray(times)

    def tangent(
        self, last: Step, step: Step, residual: Callable[[list[Array]], Array], size: Measure, floor: Array
    ) -> Step | None:
        """The `step` just taken, for small changes of the solution, and with its Jacobian.

        `last` holds several changes at the step's start. `residual` gives that of their stages. Corrections
        of a `size` below `floor` are rounding.
        """

        def correction(changes: Array) -> Array:
            return self._decoupled(residual(self._stages(last, step.size, changes)), step.size)

        def solved(guess: Array) -> Array | None:
            return _TANGENT.solve(
                guess,
                size=size,
                tolerance=lambda changes: 1e-6 * size(last.state[0] + changes) + floor,
                rounding=lambda changes: 1e-4 * size(last.state[0] + changes) + 100 * floor,
                correction=correction,
            )

        assert self._jacobian is not None
        guess = self._predicted(last, step.size)
        if self.dae.has_fixed_jacobian and self._jacobian.is_factorised:
            changes: Array | None = -correction(guess)
        elif (changes := solved(guess)) is None:
            self._linearise_amid(last.time, step.size, step.stages)
            changes = solved(guess)
        if changes is None:
            return None
        stages = self._stages(last, step.size, changes)
        return Step(step.time, [stage[-1:] for stage in stages], step.size, stages=stages)

    def _linearise_amid(self, start: float, size: float, stages: list[Array]) -> None:
        middle = len(self.tableau.nodes) // 2
        state = [stage[middle : middle + 1] for stage in stages]
        self._jacobian = self.dae.linearised(start + size * self.tableau.nodes[middle], state)

    def _is_fresh(self, last: Step) -> bool:
        return self._linearised_at is last or self.dae.has_fixed_jacobian

    def _renew(self, last: Step) -> None:
        self._jacobian, self._linearised_at = self.dae.linearised(last.time + self.margin, last.state), last

    def _predicted(self, last: Step, size: float) -> Array:
        """The changes along the last step's polynomial."""
        if last.stages is None or self.dae.is_linear:
            return np.zeros((len(self.tableau.nodes), *last.state[0].shape[1:]), last.state[0].dtype)
        ahead = self.tableau.interpolation(1 + self.tableau.nodes * size / last.size)
        ahead[:, -1] -= 1
        return _combine(ahead @ self.tableau.integral * last.size, last.stages[1])

    def _stages(self, last: Step, size: float, changes: Array) -> list[Array]:
        stages = [last.state[0] + changes]
        for start in last.state[1:]:
            stages.append(_combine(self.tableau.derivative / size, changes))
            changes = stages[-1] - start
        return stages

    def _solved(self, last: Step, size: float, changes: Array) -> Array | None:
        dae, start, calls, times = self.dae, last.state[0], 0, self.stage_times(last, size)
        changes = changes + (dae.constrained(times, values := start + changes) - values)

        def correction(changes: Array) -> Array:
            nonlocal calls
            calls += 1
            return self._decoupled(dae.residual(times, self._stages(last, size, changes)), size)

        def linearise(changes: Array) -> Correction:
            self._linearise_amid(last.time, size, self._stages(last, size, changes))
            self._linearised_at = last
            return correction

        def rounding(changes: Array) -> Array:
            largest = np.maximum(dae.magnitudes(start + changes), self._largest)
            return np.minimum(0.05 * dae.aim(largest), self.noise) * self._is_fresh(last)

        assert self._jacobian is not None
        if dae.has_fixed_jacobian and self._jacobian.is_factorised:
            changes = changes - correction(changes)
            return changes if np.isfinite(changes).all() else None
        self._largest = np.maximum(self._largest, dae.magnitudes(start))
        found = (_PERSISTENT if self.persists else _SIMPLIFIED).solve(
            changes,
            size=dae.magnitudes,
            # Against the present size, not the largest: a field that has dwindled may grow back.
            tolerance=lambda changes: self.precision * dae.aim(dae.magnitudes(start + changes)),
            rounding=rounding,
            correction=correction,
            linearise=linearise if self.persists and not dae.has_fixed_jacobian else None,
            is_exact=dae.has_fixed_jacobian,
        )
        if found is not None and calls > 4 and not (self.persists or self._is_fresh(last)):
            self._renew(last)
        return found

    def _decoupled(self, residual: Array, size: float) -> Array:
        """The stages decouple in the tableau's eigenvectors. For real equations, conjugate modes pair up."""
        assert self._jacobian is not None
        # An old Jacobian limits the rate of convergence anyway, so it is not worth inverting closely.
        is_real, accuracy = self.dae.is_real, 1e-3 if self.dae.has_fixed_jacobian else 3e-2
        modes, solved = [], []
        for mode, right in enumerate(_combine(self.tableau.to_modes, residual)):
            eigenvalue = complex(self.tableau.eigenvalues[mode])
            if not eigenvalue.imag:
                right = right.real if is_real else right
                solved.append(self._jacobian.solve(eigenvalue.real / size, right, accuracy))
            elif eigenvalue.imag > 0 or not is_real:
                solved.append((1 + is_real) * self._jacobian.solve(eigenvalue / size, right, accuracy))
            else:
                continue
            modes.append(mode)
        update = _combine(self.tableau.from_modes[:, modes], np.array(solved))
        return update.real if is_real else update


def _combine(weights: Array, stages: Array) -> Array:
    return np.asarray(weights @ stages.reshape(len(stages), -1)).reshape(-1, *stages.shape[1:])
