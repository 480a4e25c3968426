"""A periodic problem as ``d(state)/dt = operator @ state + forcing(t, state)`` on Fourier coefficients.

A field without a time derivative, such as a stream function or a chemical potential, is not part of
the state: its equation gives it mode by mode from the others.
"""

from collections.abc import Callable
from functools import lru_cache, partial, reduce
from typing import NamedTuple

import numpy as np
import sympy as sp

from pdesmith.numerics import Array
from pdesmith.solving.discretisations.grids.axis import open_mesh
from pdesmith.solving.discretisations.grids.periodic import PeriodicAxis
from pdesmith.solving.stops import Unsuitable
from pdesmith.solving.system import Jet, System


class Power(NamedTuple):
    """A fractional Laplacian of a field, which serves as a `Jet` does."""

    field: int
    rate: int
    orders: tuple[float]
    power: float


class Semilinear:
    """Each equation split into terms with constant coefficients, which hold all the stiffness, and a rest."""

    def __init__(self, system: System) -> None:
        self.system = system
        self.linear, self.rest = zip(
            *(_split(system, e.residual) for e in system.problem.equations), strict=True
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
        self.fluxes = [_flux(system, rest) if system.rates[f] else None for f, rest in enumerate(self.rest)]
        self.floating = [
            f for f in self.derived if all(any(jet.orders) for jet in self.linear[f] if jet.field == f)
        ]
        """Fields that are fixed only up to a constant."""
        bare = {jet.field for r in system.residuals for jet in system.jets(r).values() if not any(jet.orders)}
        if bare & set(self.floating):
            raise Unsuitable("the mean of a field matters, but its equation leaves it open")


class _Rests:
    """The rests of some equations, in Fourier space and but for their `gains`, from the `known` spectra."""

    def __init__(
        self, modes: "Modes", fields: list[int], known: list[tuple[int, int]], in_flux_form: bool
    ) -> None:
        system, rests = modes.form.system, [modes.form.rest[field] for field in fields]
        self.gains = modes.gains[fields] / modes.shape[-1]
        for row, field in enumerate(fields):
            if in_flux_form and (flux := modes.form.fluxes[field]):
                rests[row], self.gains[row] = flux[1], self.gains[row] * modes.symbol(flux[0])
            constant, varying = _constant_factor(rests[row])
            rests[row], self.gains[row] = varying, self.gains[row] * system.value(constant)
        jets = {symbol: jet for rest in rests for symbol, jet in system.jets(rest).items()}
        self.evaluate = system.compile(rests, list(jets), modes.mesh)
        self.forward, self.backward = modes.forward, modes.backward
        self.rows = np.array([known.index(jet[:2]) for jet in jets.values()], int)
        self.symbols = np.array([modes.symbol(jet) for jet in jets.values()]).reshape(-1, *modes.kept)
        self.values = np.zeros((len(fields), *modes.shape), system.dtype)
        self._is_plain = list(jets.values()) == [Jet(*known[0], (0,) * len(modes.shape))] and len(known) == 1

    def transformed(self, time: float, spectra: Array) -> Array:
        if self._is_plain:  # a function of one field alone, the commonest case, needs no copies
            values = self.evaluate(time, self.backward(spectra))[0]
        else:
            values = self.values
            derivatives = self.backward(self.symbols * spectra[self.rows])
            for index, value in enumerate(self.evaluate(time, *derivatives)):
                values[index] = value
        return self.forward(values)


class Modes:
    def __init__(self, form: Semilinear, grid: tuple[PeriodicAxis, ...], in_flux_form: bool) -> None:
        system, variables = form.system, form.variables
        self.form, self.grid, self.is_real = form, grid, system.dtype is float
        self.mesh = open_mesh([axis.nodes() for axis in grid])
        self.shape = tuple(axis.size for axis in grid)
        self.kept = (*self.shape[:-1], self.shape[-1] // 2 + 1) if self.is_real else self.shape
        self.forward, self.backward = _transforms(len(grid), self.is_real)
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
        self._evolving = _Rests(self, form.evolving, known, in_flux_form)
        self._derived = _Rests(self, form.derived, known, False)
        is_direct = not form.derived and len(form.evolving) == count
        self.forcing: Callable[[float, Array], Array] = (
            self._evolving.transformed if is_direct else self._forcing
        )
        self.gain = self._evolving.gains if is_direct else 1.0
        """The constant factor that `forcing` leaves out, for the stepper to take into its weights."""

    def symbol(self, jet: Jet | Power) -> Array:
        if isinstance(jet, Power):
            squares = [abs(axis.symbol(2)[:kept]) for axis, kept in zip(self.grid, self.kept, strict=True)]
            return np.asarray(reduce(np.add.outer, squares) ** jet.power)
        factors = [
            a.symbol(order)[:kept] for a, order, kept in zip(self.grid, jet.orders, self.kept, strict=True)
        ]
        return reduce(np.multiply.outer, factors)

    def spectrum(self, values: Array) -> Array:
        """The inverse of `backward`, from values of shape ``(field, *grid)``."""
        return self.forward(values) / self.shape[-1]

    def _forcing(self, time: float, state: Array) -> Array:
        forcing = np.zeros_like(state)
        if self.form.derived:
            state, rests = self._completed(time, state)
            forcing[self.last] = (self.from_derived * rests).sum(axis=1)
        forcing[self.last] += self._evolving.gains * self._evolving.transformed(time, state)
        return forcing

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
        tails, envelope = [], envelope / np.sqrt(np.prod(self.shape[:-1]))
        for dimension, (axis, kept) in enumerate(zip(self.grid, self.kept, strict=True), 1):
            finest = envelope.compress(axis.finest[:kept], dimension).reshape(len(envelope), -1)
            tails.append((1 + self.is_real) * finest.sum(axis=1, keepdims=True))
        return tails

    def _completed(self, time: float, state: Array) -> tuple[Array, Array]:
        rests = self._derived.gains * self._derived.transformed(time, state)
        return np.concatenate([state, (self.from_state * state).sum(axis=1) + rests]), rests


def _transforms(dimensions: int, is_real: bool) -> tuple[Callable[..., Array], Callable[..., Array]]:
    """Forward and backward: unscaled along the last axis, and unitary along the others.

    NumPy's rfftn is slower than going axis by axis, and its unscaled complex transforms than scaled ones.
    """
    fft: Callable[..., Array] = np.fft.rfft if is_real else np.fft.fft
    ifft: Callable[..., Array] = partial(np.fft.irfft if is_real else np.fft.ifft, norm="forward")

    def forward(values: Array) -> Array:
        spectrum = fft(values)
        for dimension in range(1, dimensions):
            np.fft.fft(spectrum, axis=dimension, norm="ortho", out=spectrum)
        return spectrum

    def backward(spectrum: Array) -> Array:
        for dimension in range(1, dimensions):
            spectrum = np.fft.ifft(spectrum, axis=dimension, norm="ortho")
        return ifft(spectrum)

    return (fft, ifft) if dimensions == 1 else (forward, backward)


def _constant_factor(term: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """And the other factor. The constant joins the gains, which saves a pass over the grid at each stage."""
    factors = sp.Mul.make_args(term)
    varying = [factor for factor in factors if factor.free_symbols]
    if not varying:
        return sp.S.One, term
    return sp.Mul(*[factor for factor in factors if not factor.free_symbols]), sp.Mul(*varying)


def _flux(system: System, rest: sp.Expr) -> tuple[Jet, sp.Expr] | None:
    """If `rest` is a first derivative of a polynomial in one field, as u*u_x is, that jet and polynomial.

    In this form it takes one transform fewer.
    """
    jets = dict(sorted(system.jets(rest).items(), key=lambda item: sum(item[1].orders)))
    shapes = [(jet.field, jet.rate, sum(jet.orders)) for jet in jets.values()]
    if len(jets) != 2 or shapes != [(shapes[0][0], 0, 0), (shapes[0][0], 0, 1)]:
        return None
    field, slope = jets
    flux = _antiderivative(rest, field, slope)
    return None if flux is None else (jets[slope], flux)


@lru_cache(maxsize=256)
def _antiderivative(rest: sp.Expr, field: sp.Symbol, slope: sp.Symbol) -> sp.Expr | None:
    terms = [(term / slope).as_coeff_exponent(field) for term in sp.Add.make_args(rest)]
    if any(factor.free_symbols or not (power.is_Integer and power > 0) for factor, power in terms):
        return None
    return sp.Add(*[factor / (power + 1) * field ** (power + 1) for factor, power in terms])


def _split(system: System, residual: sp.Expr) -> tuple[dict[Jet | Power, complex], sp.Expr]:
    """`_linear_part`, with any fractional Laplacians."""
    problem, powers = system.problem, dict[Jet | Power, complex]()
    for symbol, operator in problem.operators.items():
        factor = problem.jets.slope(residual, symbol)
        power = system.value(problem.with_constants(operator.args[1])).real
        if problem.with_values(factor).free_symbols or factor.has(*problem.operators) or power <= 0:
            raise Unsuitable("a fractional Laplacian needs a constant coefficient, and a power above zero")
        if value := system.value(problem.with_constants(factor)):
            key = Power(system.fields.index(operator.args[0].name), 0, (2 * power,), power)
            powers[key] = powers.get(key, 0) + value
    local = problem.with_constants(residual.xreplace(dict.fromkeys(problem.operators, sp.S.Zero)))
    linear, rest = _linear_part(system, local)
    return {**linear, **powers}, rest  # type: ignore[dict-item]


def _linear_part(system: System, expression: sp.Expr) -> tuple[dict[Jet, complex], sp.Expr]:
    """The constant coefficient of each jet, and what is left."""
    jets, coefficients = system.jets(expression), dict[Jet, complex]()

    def take(part: sp.Expr, factor: complex) -> sp.Expr:
        if part in jets:
            coefficients[jets[part]] = coefficients.get(jets[part], 0) + factor
            return sp.S.Zero
        if part.is_Add:
            return sp.Add(*[take(term, factor) for term in part.args])
        if part.is_Mul and sum(bool(f.free_symbols) for f in part.args) == 1:
            (varying,) = (f for f in part.args if f.free_symbols)
            constant = sp.Mul(*[f for f in part.args if f is not varying])
            return constant * take(varying, factor * system.value(constant))
        return part

    return coefficients, take(expression, 1)
