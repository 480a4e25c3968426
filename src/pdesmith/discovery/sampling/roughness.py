"""Errors that are not white, such as correlated noise or those of a coarse mesh.

On windows wider than their grain they act as white noise of a larger size. A faulty equation leaves a
residual too, but that one has the signal's own scales. The two are told apart by their spectra.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.fft import dctn

from pdesmith.discovery.noise import MeasurementErrors
from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.terms import Candidate
from pdesmith.discovery.weak import Linearisation, WeakSystem
from pdesmith.weakform import Array

SHARES = 1.0, 0.5, 0.25
FEWEST_ROWS = 60
PROBES = 12
TILT = 2.0
"""How many times the level of the fine scales the errors may have on any coarser band."""
FINE_SIGNAL = 0.1
"""The share of the field's variance that may lie on the scales where the errors are measured."""
SPOT, IN_A_SPOT = 0.03, 0.72
"""A small source has a flat spectrum too, but more than that share of its residual lies in one spot."""
LARGEST = 0.05
"""Of the left side's sum of squares, the share that may be put down to errors."""


def with_rough_errors(
    samples: SampledFields, candidate: Candidate, coefficients: Array
) -> SampledFields | None:
    """The samples with the noise that the candidate's residual shows, if that residual is like noise."""
    own = WeakSystem(samples, candidate.target, differences=False).frame(candidate, coefficients)
    if not candidate.terms or own.is_explained(own.plain_fit(candidate)):  # then something else has failed
        return None
    sizes = {
        name: np.sqrt(sum(np.abs(size) ** 2 for field, size in samples.noise if field == name))
        for name in samples.values
    }
    # Noisy data gets windows as fine as its signal. Taken as clean, it gets finer ones.
    as_clean = samples.with_errors(
        {name: MeasurementErrors(size, 0.0) for name, size in sizes.items()}, samples.most_windows
    )
    for share in SHARES:
        system = WeakSystem(as_clean, candidate.target, differences=False, share=share)
        if len(system.windows) < FEWEST_ROWS:
            break
        with np.errstate(all="ignore"):
            refitted = system.frame(candidate, coefficients).plain_fit(candidate).coefficients
            level = _level(Linearisation(system, candidate, refitted), known=float(samples.noisy))
        if level:
            return _widened(
                samples, {n: np.sqrt(level) * size for n, size in sizes.items()}, len(system.windows)
            )
    return None


@dataclass(frozen=True)
class _Band:
    level: float
    """The residual's power over what the supposed noise would have."""
    chance: float
    """The relative standard deviation of that."""


def _level(linearisation: Linearisation, known: float) -> float | None:
    """The variance of the errors over that of the supposed noise; None unless their spectrum is flat.

    `known` is the part of it that white noise is known to make up.
    """
    samples, residual = linearisation.samples, linearisation.residual
    shape = linearisation.system.picture(np.zeros(len(linearisation.system.windows))).shape
    # Wavenumbers, as shares of the highest that the windows see.
    numbers = np.ix_(*[np.arange(n) / count for n, count in zip(samples.grid.shape, shape, strict=True)])
    finest = np.maximum.reduce(np.broadcast_arrays(*numbers))
    signal = _power([samples.smooth[linearisation.anchor.field]]).ravel()[1:]
    if signal[finest.ravel()[1:] >= 0.5].sum() > FINE_SIGNAL * signal.sum():
        return None
    correction = linearisation.correction(residual)
    local = np.sort(np.sum(correction**2, 0)[... if samples.inside is None else samples.inside], None)
    if local[-max(int(SPOT * len(local)), 1) :].sum() > IN_A_SPOT * local.sum():
        return None
    found, random = _power(correction), np.random.default_rng(0)
    probes = (_power(linearisation.correction(random.normal(size=len(residual)))) for _ in range(PROBES))
    expected = sum(probes, np.zeros(found.shape)) / PROBES

    def band(chosen: Array) -> _Band:
        noise_dof = expected[chosen].sum()
        return _Band(found[chosen].sum() / noise_dof, np.sqrt(2 / noise_dof))

    fine = band(finest >= 0.5)
    coarse = [band(chosen) for chosen in _coarse_bands(numbers, finest) if expected[chosen].sum() > 2]
    most = known + TILT * (fine.level - known)
    if not coarse or fine.level < 1.2 * known or any(b.level > most * (1 + 2 * b.chance) for b in coarse):
        return None
    target = linearisation.frame().target
    if residual @ residual > LARGEST * target @ target:
        return None
    mean = residual @ residual / len(residual)
    return float(np.clip(band(finest < 0.5).level, mean, 1.7 * mean))


def _coarse_bands(numbers: tuple[Array, ...], finest: Array) -> Iterator[Array]:
    """The last ones catch what is rough along one axis but lasts along another, such as a fixed medium."""
    yield from (finest < limit for limit in (0.5, 0.3, 0.18))
    for along in numbers:
        yield from (np.broadcast_to(along < limit, finest.shape) for limit in (0.3, 0.12))


def _power(arrays: Array | list[Array]) -> Array:
    return np.asarray(sum(np.abs(dctn(values, norm="ortho")) ** 2 for values in arrays))


def _widened(samples: SampledFields, sizes: Mapping[str, Array], windows: int) -> SampledFields:
    known = {name: samples.errors.get(name, MeasurementErrors(0.0, 0.0)) for name in sizes}
    smooth = samples.with_errors(
        {name: MeasurementErrors(size, 1.0) for name, size in sizes.items()}, windows
    ).smooth
    errors = {}
    for name, size in sizes.items():
        left = np.abs(samples.values[name] - smooth[name])[... if samples.inside is None else samples.inside]
        typical = max(float(np.sqrt(np.mean(left**2))), known[name].typical)
        errors[name] = MeasurementErrors(
            size, typical, typical if known[name].scatter is None else known[name].scatter
        )
    rough = samples.with_errors(errors, windows)
    rough.notes.append(
        "The errors are not white. Their size was taken from the residual on scales finer than the signal; "
        "a term smaller than that is not seen."
    )
    return rough
