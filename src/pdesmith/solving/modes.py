"""A periodic problem as ``d(state)/dt = operator @ state + forcing(t, state)`` on Fourier coefficients.

A field without a time derivative, such as a stream function or a chemical potential, is not part of
the state: its equation gives it mode by mode from the others.
"""

from functools import reduce

import numpy as np
import sympy as sp

from pdesmith.solving.grids.axis import open_mesh
from pdesmith.solving.grids.periodic import PeriodicAxis
from pdesmith.solving.request import Array, Unsuitable
from pdesmith.solving.system import Jet, System


class Semilinear:
    """Each equation split into terms with constant coefficients, which hold all the stiffness, and a rest."""

    def __init__(self, system: System) -> None:
        self.system = system
        self.linear, self.rest = zip(
            *(_linear_part(r, system.jets(r)) for r in system.residuals), strict=True
        )
        self.variables = [(field, rate) for field, rates in enumerate(system.rates) for rate in range(rates)]
        self.evolving = [field for field, rates in enumerate(system.rates) if rates]
        self.derived = [field for field, rates in enumerate(system.rates) if not rates]
        for field, (linear, rest) in enumerate(zip(self.linear, self.rest, strict=True)):
            others = system.jets(rest).values()
            known = self.variables + [(other, 0) for other in self.derived if field in self.evolving]
            leading = {jet[:2] for jet in linear if jet[:2] not in known}
            if leading != {(field, system.rates[field])} or any(jet[:2] not in known for jet in others):
                raise Unsuitable("each equation must hold its own field's highest time derivative, linearly")
            if max((sum(jet.orders) for jet in others), default=0) >= max(
                2, *(sum(j.orders) for j in linear)
            ):
                raise Unsuitable("the highest derivative has a coefficient that varies")
        self.floating = [
            f for f in self.derived if all(any(jet.orders) for jet in self.linear[f] if jet.field == f)
        ]
        """Fields that are fixed only up to a constant."""
        bare = {jet.field for r in system.residuals for jet in system.jets(r).values() if not any(jet.orders)}
        if bare & set(self.floating):
            raise Unsuitable("the mean of a field matters, but its equation leaves it open")


class _Rests:
    """The rests of some equations, in Fourier space, from the spectra of the `known` variables."""

    def __init__(self, modes: "Modes", fields: list[int], known: list[tuple[int, int]]) -> None:
        system, rests = modes.form.system, [modes.form.rest[field] for field in fields]
        jets = {symbol: jet for rest in rests for symbol, jet in system.jets(rest).items()}
        self.modes, self.evaluate = modes, system.compile(rests, list(jets), modes.mesh)
        self.rows = np.array([known.index(jet[:2]) for jet in jets.values()], int)
        self.symbols = np.array([modes.symbol(jet) for jet in jets.values()]).reshape(-1, *modes.kept)
        self.gains = modes.gains[fields]
        self.values = np.zeros((len(fields), *modes.shape), system.dtype)

    def __call__(self, time: float, spectra: Array) -> Array:
        derivatives = self.modes.backward(
            self.symbols * (spectra if len(spectra) == 1 else spectra[self.rows])
        )
        for index, value in enumerate(self.evaluate(time, *derivatives)):
            self.values[index] = value
        return np.asarray(self.modes.forward(self.values) * self.gains)


class Modes:
    def __init__(self, form: Semilinear, grid: tuple[PeriodicAxis, ...]) -> None:
        system, variables = form.system, form.variables
        self.form, self.grid, self.is_real = form, grid, system.dtype is float
        self.mesh = open_mesh([axis.nodes() for axis in grid])
        self.shape = tuple(axis.size for axis in grid)
        self.kept = (*self.shape[:-1], self.shape[-1] // 2 + 1) if self.is_real else self.shape
        known = variables + [(field, 0) for field in form.derived]
        self.shown = [known.index((field, 0)) for field in range(len(system.fields))]
        self.last = [variables.index((field, system.rates[field] - 1)) for field in form.evolving]

        # Solved for its leading term, equation i reads: leading = solved[i] @ known + gains[i] * rest.
        solved = np.zeros((len(system.fields), len(known), *self.kept), complex)
        self.gains = np.zeros((len(system.fields), *self.kept), complex)
        for field, linear in enumerate(form.linear):
            inertia = np.zeros(self.kept, complex)
            for jet, value in linear.items():
                into = (
                    inertia
                    if jet[:2] == (field, system.rates[field])
                    else solved[field, known.index(jet[:2])]
                )
                into += value * self.symbol(jet)
            if field in form.floating:
                inertia.flat[0] = np.inf
            if not inertia.all():
                raise Unsuitable("an equation leaves some Fourier mode undetermined")
            self.gains[field] = -1 / inertia
            solved[field] *= self.gains[field]
        count = len(variables)
        self.from_state, self.from_derived = solved[form.derived, :count], solved[form.evolving, count:]
        self.operator = np.zeros((count, count, *self.kept), complex)
        self.operator[range(count - 1), range(1, count)] = 1
        indirect = np.einsum("ia...,aj...->ij...", self.from_derived, self.from_state)
        self.operator[self.last] = solved[form.evolving, :count] + indirect
        self._evolving, self._derived = _Rests(self, form.evolving, known), _Rests(self, form.derived, known)

    def symbol(self, jet: Jet) -> Array:
        factors = [
            a.symbol(order)[:kept] for a, order, kept in zip(self.grid, jet.orders, self.kept, strict=True)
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
        if self.form.derived:
            known, rests = self._completed(time, state)
            forcing = self._evolving(time, known) + (self.from_derived * rests).sum(axis=1)
        else:
            forcing = self._evolving(time, state)
        if len(forcing) == len(state):
            return np.asarray(forcing)
        padded = np.zeros_like(state)
        padded[self.last] = forcing
        return padded

    def fields(self, time: float, state: Array) -> Array:
        """The spectrum of each field."""
        return (self._completed(time, state)[0] if self.form.derived else state)[self.shown]

    def imbalance(self, state: Array, field: int) -> float:
        """The mean of what drives a floating field, over its size, just after `fields`. It must vanish."""
        drive = self._derived.values[self.form.derived.index(field)]
        for jet, value in self.form.linear[field].items():
            if jet.field != field:
                spectrum = value * self.symbol(jet) * state[self.form.variables.index(jet[:2])]
                drive = drive + self.backward(spectrum[None])[0]
        return float(abs(drive.mean()) / (abs(drive).max() or 1.0))

    def tails(self, envelope: Array) -> list[Array]:
        tails = []
        for dimension, (axis, kept) in enumerate(zip(self.grid, self.kept, strict=True), 1):
            finest = envelope.compress(axis.finest[:kept], dimension).reshape(len(envelope), -1)
            tails.append((1 + self.is_real) * finest.sum(axis=1, keepdims=True) / np.prod(self.shape))
        return tails

    def _completed(self, time: float, state: Array) -> tuple[Array, Array]:
        rests = self._derived(time, state)
        return np.concatenate([state, (self.from_state * state).sum(axis=1) + rests]), rests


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
