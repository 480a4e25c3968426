"""Fourier series with exponential time stepping (ETDRK4; Cox and Matthews, 2002).

For periodic problems whose stiff part is linear with constant coefficients. That part is integrated
exactly, mode by mode, so the step is limited only by the rest.
"""

from collections.abc import Callable
from functools import reduce
from math import factorial
from typing import cast

import numpy as np
import sympy as sp

from pdesmith.runs import emit
from pdesmith.solving.approximation import Approximation, Grid, Task
from pdesmith.solving.grids.axis import open_mesh, per_field
from pdesmith.solving.grids.periodic import PeriodicAxis
from pdesmith.solving.methods.spectral import SpectralGrids
from pdesmith.solving.request import Array, Unsuitable
from pdesmith.solving.system import Jet

_FEWEST_STEPS = 16


class Fourier(SpectralGrids):
    name = "fourier"
    reason = "every axis is periodic and the stiff terms have constant coefficients; ETDRK4 steps in time"
    time_order = 4

    def __init__(self, task: Task) -> None:
        system = task.system
        if task.times is None or not system.axes or set(system.axes) != system.problem.periodic:
            raise Unsuitable("it needs a time-dependent problem that is periodic along every axis")
        super().__init__(task)
        if task.features["t"].breaks or any(residual.has(sp.DiracDelta) for residual in system.residuals):
            raise Unsuitable("the data jumps")
        self.largest = {1: 2**14, 2: 2048, 3: 320}[len(system.axes)]
        parts = [_linear_part(residual, system.jets(residual)) for residual in system.residuals]
        self.linear, self.rest = [linear for linear, _ in parts], [rest for _, rest in parts]
        for index, (linear, rest) in enumerate(parts):
            others = system.jets(rest).values()
            leading = [jet.field for jet in linear if jet.rate == system.rates[jet.field]]
            if (
                not system.rates[index]
                or set(leading) != {index}
                or any(j.rate == system.rates[j.field] for j in others)
            ):
                raise Unsuitable("each equation must hold its own field's highest time derivative, linearly")
            if max((sum(jet.orders) for jet in others), default=0) >= max(
                2, *(sum(jet.orders) for jet in linear)
            ):
                raise Unsuitable("the highest derivative has a coefficient that varies")
        self.variables = [(field, rate) for field, rates in enumerate(system.rates) for rate in range(rates)]
        moments = task.features["t"]
        steps = max(_FEWEST_STEPS, np.ptp(task.times) / moments.widths.min(initial=np.inf))
        if steps > 1e5:
            raise Unsuitable("the data has too brief a feature for equal time steps")
        self.steps = max(steps, len(task.times) - 1)

    def run(self, grid: Grid, pace: float, previous: Approximation | None) -> Approximation:
        times = self.task.times
        assert times is not None
        modes = _Modes(self, cast(tuple[PeriodicAxis, ...], grid))
        # Rounded up before the pace applies, so that twice the pace always means half the step.
        per_frame = round(np.ceil(self.steps / (len(times) - 1)) * pace)
        step = _etdrk4(modes.operator, modes.forcing, (times[1] - times[0]) / per_frame)
        start = self.task.system.initial_state(modes.mesh)
        state = modes.forward(np.array([start[rate, field] for field, rate in self.variables]))
        shown = [index for index, (_, rate) in enumerate(self.variables) if rate == 0]
        frames, failure, envelope = [start[0]], "", abs(state[shown])
        for frame in range(1, len(times)):
            for count, time in enumerate(
                np.linspace(times[frame - 1], times[frame], per_frame, endpoint=False)
            ):
                state = step(time, state)
                if count % 8 == 7 or count == per_frame - 1:
                    self.task.budget.check()
                    envelope = np.maximum(envelope, abs(state[shown]))
                    if not envelope.max() < 1e150:
                        failure = f"the steps became unstable near t = {time:.6g}"
                        break
            if failure:
                break
            frames.append(modes.backward(state[shown]))
            emit("progress", "Stepping in time", done=frame, total=len(times) - 1)
        values = np.array(frames)
        magnitudes, steps = per_field(values, len(grid)), per_frame * (len(frames) - 1)
        return Approximation(
            grid, values, magnitudes, steps, modes.tails(envelope), failure, unstable=bool(failure)
        )


class _Modes:
    """The equations as ``d(state)/dt = operator @ state + forcing(t, state)`` on Fourier coefficients."""

    def __init__(self, method: Fourier, grid: tuple[PeriodicAxis, ...]) -> None:
        system, variables = method.task.system, method.variables
        self.grid, self.is_real = grid, system.dtype is float
        self.mesh = open_mesh([axis.nodes() for axis in grid])
        self.shape = tuple(axis.size for axis in grid)
        self.kept = (*self.shape[:-1], self.shape[-1] // 2 + 1) if self.is_real else self.shape
        method.task.budget.reserve(
            16 * (30 * len(variables) + 8 * len(variables) ** 2) * np.prod(self.kept, dtype=float)
        )

        self.operator = np.zeros((len(variables), len(variables), *self.kept), complex)
        self.last = [variables.index((field, rates - 1)) for field, rates in enumerate(system.rates)]
        self.gains = np.zeros((len(self.last), *self.kept), complex)
        for row, (field, rate) in enumerate(variables):
            if row != self.last[field]:
                self.operator[row, row + 1] = 1
                continue
            symbols = {jet: value * self.symbol(jet) for jet, value in method.linear[field].items()}
            inertia = sum(symbol for jet, symbol in symbols.items() if jet[:2] == (field, rate + 1))
            if not np.all(abs(inertia) > 0):
                raise Unsuitable("the time derivative of some Fourier mode is undetermined")
            self.gains[field] = -1 / inertia
            for jet, symbol in symbols.items():
                if jet[:2] in variables:
                    self.operator[row, variables.index(jet[:2])] -= symbol / inertia

        jets = {symbol: jet for rest in method.rest for symbol, jet in system.jets(rest).items()}
        self.rest = system.compile(method.rest, list(jets), self.mesh)
        self.rows = np.array([variables.index(jet[:2]) for jet in jets.values()], int)
        self.symbols = np.array([self.symbol(jet) for jet in jets.values()]).reshape(-1, *self.kept)
        self.values = np.zeros((len(self.last), *self.shape), system.dtype)

    def symbol(self, jet: Jet) -> Array:
        factors = [
            axis.symbol(order)[:kept]
            for axis, order, kept in zip(self.grid, jet.orders, self.kept, strict=True)
        ]
        return reduce(np.multiply.outer, factors)

    def forward(self, values: Array) -> Array:
        spectrum = np.fft.rfft(values) if self.is_real else np.fft.fft(values)
        for dimension in range(1, len(self.shape)):
            spectrum = np.fft.fft(spectrum, axis=dimension, out=spectrum)
        return spectrum

    def backward(self, spectrum: Array) -> Array:
        for dimension in range(1, len(self.shape)):
            spectrum = np.fft.ifft(spectrum, axis=dimension)
        return np.fft.irfft(spectrum) if self.is_real else np.fft.ifft(spectrum)

    def forcing(self, time: float, state: Array) -> Array:
        derivatives = self.backward(self.symbols * (state if len(state) == 1 else state[self.rows]))
        for field, value in enumerate(self.rest(time, *derivatives)):
            self.values[field] = value
        forcing = self.forward(self.values)
        forcing *= self.gains
        if len(forcing) == len(state):
            return forcing
        padded = np.zeros_like(state)
        padded[self.last] = forcing
        return padded

    def tails(self, envelope: Array) -> list[Array]:
        tails = []
        for dimension, (axis, kept) in enumerate(zip(self.grid, self.kept, strict=True), 1):
            finest = envelope.compress(axis.finest[:kept], dimension).reshape(len(envelope), -1)
            tails.append((1 + self.is_real) * finest.sum(axis=1, keepdims=True) / np.prod(self.shape))
        return tails


def _linear_part(expression: sp.Expr, jets: dict[sp.Symbol, Jet]) -> tuple[dict[Jet, complex], sp.Expr]:
    """The constant coefficient of each jet, and what is left."""
    coefficients: dict[Jet, complex] = {}

    def take(part: sp.Expr, factor: complex) -> sp.Expr:
        if part in jets:
            coefficients[jets[part]] = coefficients.get(jets[part], 0) + factor
            return sp.S.Zero
        if part.is_Add:
            return sp.Add(*[take(term, factor) for term in part.args])
        if part.is_Mul and sum(bool(f.free_symbols) for f in part.args) == 1:
            constant, varying = part.as_independent(*part.free_symbols, as_Add=False)
            return constant * take(varying, factor * complex(constant))
        return part

    return coefficients, take(expression, 1)


def _etdrk4(
    operator: Array, forcing: Callable[[float, Array], Array], h: float
) -> Callable[[float, Array], Array]:
    times: Callable[[Array, Array], Array]
    if operator[~np.eye(len(operator), dtype=bool)].any():
        times, phis = (lambda matrix, state: (matrix * state).sum(axis=1)), _matrix_phis
    else:
        times, phis, operator = np.multiply, _scalar_phis, np.einsum("ii...->i...", operator)
    half, kick = phis(h / 2 * operator)[:2]
    whole, p1, p2, p3 = phis(h * operator)
    kick, first, middle, last = (
        h / 2 * kick,
        h * (p1 - 3 * p2 + 4 * p3),
        h * (2 * p2 - 4 * p3),
        h * (4 * p3 - p2),
    )

    def step(t: float, u: Array) -> Array:
        drifted, at_u = times(half, u), forcing(t, u)
        a = drifted + times(kick, at_u)
        at_a = forcing(t + h / 2, a)
        at_b = forcing(t + h / 2, drifted + times(kick, at_a))
        at_c = forcing(t + h, times(half, a) + times(kick, 2 * at_b - at_u))
        return times(whole, u) + times(first, at_u) + times(middle, at_a + at_b) + times(last, at_c)

    return step


def _scalar_phis(z: Array) -> list[Array]:
    """exp(z) and φ₁ to φ₃, where φₖ(z) = Σ zʲ/(j + k)!. Near zero the series avoids cancellation."""
    phis, small = [np.exp(z)], abs(z) < 1
    for k in (1, 2, 3):
        phis.append((phis[-1] - 1 / factorial(k - 1)) / np.where(small, 1, z))
        phis[-1][small] = np.polyval([1 / factorial(j + k) for j in range(17, -1, -1)], z[small])
    return phis


def _matrix_phis(z: Array) -> list[Array]:
    """The same for a matrix at each mode: they are the top row of the exponential of a larger matrix."""
    from scipy.linalg import expm

    n = len(z)
    distinct, which = np.unique(z.reshape(n * n, -1).T, axis=0, return_inverse=True)
    larger = np.tile(np.eye(4 * n, k=n, dtype=complex), (len(distinct), 1, 1))
    larger[:, :n, :n] = distinct.reshape(-1, n, n)
    top = np.moveaxis(expm(larger)[which.ravel(), :n], 0, -1)
    return [top[:, k * n : (k + 1) * n].reshape(z.shape) for k in range(4)]
