"""How plane waves grow and oscillate when the equations' coefficients are frozen.

This names ill-posed problems, and shows what a coarse grid or a long implicit step would hide: a
growing mode that is still too small to see.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pdesmith.numerics import Array
from pdesmith.solving.system import Jet, System

Slopes = Sequence[Mapping[Jet, Array]]
"""For each equation, the coefficient of each jet at some points."""

# Times the domain's length. The last two are far beyond any grid, since a small term of higher
# order may tame the waves only very late.
_WAVENUMBERS = np.concatenate([np.pi * np.arange(200), np.geomspace(630, 1e5, 120), [1e6, 1e8]])
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Dispersion:
    """Of the equations linearised about the initial state."""

    ill_posed: str | None = None
    """If it is: nothing, or the words that say where."""
    growth: float = 0.0
    unstable_up_to: tuple[float, ...] = ()
    """Along each axis, the largest wavenumber that clearly outgrows the longest waves."""
    is_dissipative: bool = False
    """Whatever changes very fast dies out, instead of oscillating."""


def dispersion(system: System) -> Dispersion:
    if system.problem.steady:
        return Dispersion()
    slopes = [system.frozen_slopes(residual) for residual in system.residuals]
    varies = any((slope != slope[0]).any() for terms in slopes for slope in terms.values())
    points = slice(None, None, 64 if not varies else 1 if len(system.fields) == 1 else 4)
    slopes = [{jet: slope[points] for jet, slope in terms.items()} for terms in slopes]
    unit, duration = np.eye(len(system.axes)), system.duration
    directions = [*unit, *[a + sign * b for a, b in combinations(unit, 2) for sign in (1, -1)]] or [
        np.zeros(0)
    ]
    growth, reach, is_dissipative = 0.0, np.zeros(len(unit)), True
    for direction in directions + [-d for d in directions if system.dtype is complex]:
        waves = _WAVENUMBERS[:, None] * direction / system.lengths
        rates = wave_rates(system, slopes, waves)
        fastest = growing(rates).real.max(axis=-1)
        if (runaway := (fastest[-1] > 5 * fastest[-2]) & (fastest[-2] * duration > 1)).any():
            place = ", ".join(
                f"{a} = {x[points][runaway][0]:.3g}"
                for a, x in zip(system.axes, system.scattered, strict=True)
            )
            return Dispersion("" if runaway.all() else f" near {place}")
        outgrowing = ((fastest - fastest[0]) * duration > 2).any(axis=1)
        if _is_band(outgrowing, fastest, rates):
            reach = np.maximum(reach, abs(waves[outgrowing]).max(axis=0, initial=0))
        growth = max(growth, fastest.max())
        is_dissipative &= bool(((abs(rates) * duration < 1e5) | (abs(rates.imag) < -1e3 * rates.real)).all())
    return Dispersion(None, growth, tuple(reach), is_dissipative)


def _is_band(outgrowing: Array, fastest: Array, rates: Array) -> bool:
    """Growth that never ends, as under compression or of a wave in an uneven medium, is no band to cover.
    Nor is growth that only seems to end, because it is lost beside ever faster oscillation."""
    if outgrowing[-1] or not outgrowing.any():
        return False
    last = np.flatnonzero(outgrowing)[-1]
    return bool(_ROUNDING * abs(rates[last + 1]).max() < 0.3 * fastest[last].max())


def local_rates(system: System, wave: Array) -> Array:
    """Of one wave at the scattered points, about the initial state: shape ``(point, branch)``."""
    slopes = [system.frozen_slopes(residual) for residual in system.residuals]
    return np.asarray(wave_rates(system, slopes, wave[None])[0])


def growing(rates: Array) -> Array:
    """The rates that grow by more than rounding; zero for the others."""
    return np.where(rates.real > _ROUNDING * abs(rates).max(axis=-1, keepdims=True), rates, 0)


def wave_rates(system: System, slopes: Slopes, waves: Array) -> Array:
    """The s of solutions exp(i k x + s t), with shape ``(wave, point, branch)``; zero where undetermined."""
    variables = [(field, rate) for field, rates in enumerate(system.rates) for rate in range(rates)]
    leading = list(enumerate(system.rates))
    count, points = len(variables), max(len(slope) for terms in slopes for slope in terms.values())
    symbols = np.zeros((len(waves), points, len(leading), count + len(leading)), complex)
    for index, terms in enumerate(slopes):
        for jet, slope in terms.items():
            factor = (waves**jet.orders).prod(axis=1) * 1j ** sum(jet.orders)
            symbols[:, :, index, (variables + leading).index(jet[:2])] += np.outer(factor, slope)
    drive, inertia = symbols[..., :count], symbols[..., count:]
    if symbols.shape[-1] == 2:
        single = -drive[..., 0] / inertia[..., 0]
        return np.where(np.isfinite(single), single, 0)
    # Solving for the leading terms also eliminates the fields that have no time derivative.
    singular = ~(abs(np.linalg.det(inertia)) > 0)
    inertia[singular], drive[singular] = np.eye(len(leading)), 0
    solved = np.nan_to_num(np.linalg.solve(inertia, -drive))
    companion = np.tile(np.eye(count, k=1, dtype=complex), (len(waves), points, 1, 1))
    for field, rates in leading:
        if rates:
            companion[:, :, variables.index((field, rates - 1))] = solved[:, :, field]
    return np.linalg.eigvals(companion)
