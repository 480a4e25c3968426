"""Whether the residuals are the noise that the fit took them for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import bdtrc, chdtrc, fdtrc, ndtri, stdtrit

from pdesmith.calibration.noise import LEVEL, NoiseModel
from pdesmith.calibration.objective import LinearModel
from pdesmith.data.readings import Readings
from pdesmith.numerics import Array

RARE = 1e-3
"""The chance that each check speaks of a sound fit."""
_SIGMAS = float(-ndtri(RARE))


@dataclass
class Adequacy:
    misfit: str = ""
    """The evidence that the misfit exceeds the noise, if there is any."""
    warnings: list[str] = field(default_factory=list)
    inflation: float = 1.0
    """How many readings are worth one independent one."""
    widening: Array | None = None
    """For each unknown, the factor that makes its second interval."""


def examined(readings: Sequence[Readings], model: LinearModel, noise: NoiseModel) -> Adequacy:
    predicted, whole = model.point.predicted, readings[0].joined(*readings[1:])
    residuals, variance = model.residuals, noise.variance(predicted)
    if not noise.is_stated and variance <= noise.least_variance:
        note = "the readings have next to no noise, so it is taken as a millionth of their range"
        return Adequacy(warnings=[note])
    experiment = np.repeat(np.arange(len(readings)), list(map(len, readings)))
    keys = np.nan_to_num(np.column_stack([experiment, noise.groups, *whole.places.values()]))
    sites, site = np.unique(keys, axis=0, return_inverse=True)
    counts, site = np.bincount(site.ravel()), site.ravel()
    means = np.bincount(site, residuals) / counts
    found = Adequacy(
        _beyond_stated(noise, predicted)
        if noise.is_stated
        else _beyond_repeats(residuals, means, site, noise, noise.spreads(predicted))
    )
    factors, quantile = np.ones(len(model.norms)), noise.quantile
    for along, correlation in _correlations(
        sites, means * np.sqrt(counts), list(whole.places), noise.unknowns
    ):
        found.inflation *= (1 + correlation) / (1 - correlation)
        found.warnings.append(
            f"the residuals have a pattern{along} (neighbours correlate by {correlation:.2f}): the "
            "equation misses something, or the noise is not independent. Use the widened intervals"
        )
    if found.inflation > 1:
        found.inflation = min(found.inflation, len(residuals) / 2)
        quantile = float(stdtrit(max(len(residuals) / found.inflation, 3), (1 + LEVEL) / 2))
    if uneven := _unevenness(residuals, predicted, noise, whole, found.inflation):
        found.warnings.append(uneven)
        leverage = (model.left**2).sum(axis=1).clip(max=0.9)
        influence = (model.right.T / model.values) @ model.left.T
        sandwich = (influence**2 @ (residuals / (1 - leverage)) ** 2) / (
            (influence**2).sum(axis=1) * variance + 1e-300
        )
        factors = np.sqrt(np.maximum(sandwich, 1))
    if found.misfit or found.warnings:
        excess = variance / noise.unit(predicted)
        found.widening = factors * np.sqrt(found.inflation * excess) * quantile / noise.quantile
    found.warnings += _outliers(predicted, noise, whole, found.inflation > 1)
    return found


def _beyond_stated(noise: NoiseModel, predicted: Array) -> str:
    squares, freedom = noise.standardised(predicted) ** 2, noise.freedom
    if not freedom:
        return ""
    if noise.is_robust:  # half should lie within the quartiles, and a fifth may be outliers
        chance, ratio = bdtrc((squares > 0.455).sum() - 1, len(squares), 0.6), np.median(squares) / 0.455
    elif noise.kind == "poisson":  # low counts scatter more than chi-squared does
        means = noise.spreads(predicted) ** 2
        squares = (noise.data - means) ** 2 / np.maximum(means, 0.5)
        excess = 1 + float(np.mean(0.5 / np.maximum(means, 0.5)))
        chance, ratio = chdtrc(freedom / excess, squares.sum() / excess), squares.sum() / freedom
    else:
        chance, ratio = chdtrc(freedom, squares.sum()), squares.sum() / freedom
    source = "counting" if noise.kind == "poisson" else "the stated uncertainty"
    return f"the misfit is {np.sqrt(ratio):.3g} times what {source} explains" if chance < RARE else ""


def _beyond_repeats(residuals: Array, means: Array, site: Array, noise: NoiseModel, spreads: Array) -> str:
    """The F test for lack of fit. Rows that are mere copies tell nothing of the noise."""
    differs = np.bincount(site, abs(noise.data - (np.bincount(site, noise.data) / np.bincount(site))[site]))
    if not (differs > 1e-12 * noise.ranges.max()).any():
        return ""
    repeats, lacking = len(residuals) - len(means), len(means) - noise.unknowns
    pure = ((residuals - means[site]) ** 2).sum()
    # Repeats that were rounded alike share an error, which their scatter does not show.
    gaps = [
        np.diff(np.unique(noise.data[noise.groups == k])).min(initial=np.inf)
        for k in range(noise.groups.max() + 1)
    ]
    rounding = np.nan_to_num(np.array(gaps), posinf=0)[noise.groups] / spreads
    ratio = (
        ((residuals**2).sum() - pure)
        / max(lacking, 1)
        / (pure / repeats + (rounding**2).sum() / len(means) / 12)
    )
    if lacking < 1 or fdtrc(lacking, repeats, ratio) >= RARE:
        return ""
    return f"the misfit is {np.sqrt(ratio):.3g} times the scatter of repeated readings"


def _correlations(
    sites: Array, residuals: Array, letters: list[str], unknowns: int
) -> Iterator[tuple[str, float]]:
    """Between neighbours along each coordinate; or, of scattered readings, between the nearest."""
    from scipy.spatial import KDTree

    pairs: dict[str, Array] = {}
    for column, letter in [*enumerate(letters, 2), (0, "the experiments")]:
        others = np.delete(sites, column, axis=1)
        order = np.lexsort((sites[:, column], *others.T))
        is_pair = (others[order[1:]] == others[order[:-1]]).all(axis=1)
        if is_pair.sum() >= len(sites) / 2 and (column or not pairs):
            pairs[f" along {letter}"] = np.array([order[:-1][is_pair], order[1:][is_pair]])
    if not pairs and len(sites) > 2:
        scaled = sites / np.where(np.arange(sites.shape[1]) < 2, 0.1, np.ptp(sites, axis=0) + 1e-300)
        pairs[""] = np.unique(np.sort(KDTree(scaled).query(scaled, 2)[1], axis=1), axis=0).T
    for along, (first, second) in pairs.items():
        a, b = residuals[first], residuals[second]
        if a @ b > _SIGMAS * np.sqrt(((a * b) ** 2).sum()) or np.sign(a * b).sum() > _SIGMAS * np.sqrt(
            len(a)
        ):
            correlation = max(
                float(2 * a @ b / (a @ a + b @ b)), float(np.sin(np.pi / 2 * np.sign(a * b).mean()))
            )
            # A fit takes part of any pattern up.
            yield along, min(correlation + (1 - correlation) * min(unknowns * 4 / len(residuals), 0.5), 0.999)


def _unevenness(
    residuals: Array, predicted: Array, noise: NoiseModel, whole: Readings, inflation: float
) -> str:
    counts, squares = np.bincount(noise.groups), np.bincount(noise.groups, residuals**2)
    means, shares = squares / counts, counts * noise.freedom / len(residuals) / inflation
    high, low = means.argmax(), means.argmin()
    if noise.kind != "separate" and fdtrc(
        shares[high], shares[low], means[high] / (means[low] + 1e-300)
    ) < RARE / len(counts):
        first, second = (whole.quantities[noise.groups == group][0] for group in (high, low))
        advice = "" if noise.is_stated else "; --noise separate gives each its own level"
        ratio = np.sqrt(means[high] / (means[low] + 1e-300))
        return f"{first} scatters {ratio:.2g} times as much as {second}{advice}"
    ranks = [np.argsort(np.argsort(abs(values))) for values in (predicted, residuals)]
    trend = (
        np.corrcoef(np.array(ranks, float))[0, 1] * np.sqrt(len(residuals) / inflation)
        if len(residuals) > 9
        else 0
    )
    if trend > _SIGMAS and noise.kind != "poisson":
        return "the scatter grows with the size of the readings; consider --noise relative or --noise poisson"
    if trend < -_SIGMAS and noise.kind == "relative":
        return "small readings scatter more than relative noise would"
    return ""


def _outliers(predicted: Array, noise: NoiseModel, whole: Readings, has_pattern: bool) -> list[str]:
    sizes = abs(noise.standardised(predicted))
    typical = np.full(len(sizes), np.median(np.sort(sizes)[noise.unknowns - 1 :]) / 0.6745)
    for rows in (noise.groups == group for group in range(noise.groups.max() + 1)):
        typical[rows] = max(typical[rows][0], np.median(sizes[rows]) / 0.6745)
    if has_pattern and not noise.is_robust:  # the crest of a smooth misfit is no outlier
        sizes = sizes * (sizes > 3 * np.maximum(np.roll(sizes, 1), np.roll(sizes, -1)))
    limit = -stdtrit(max(noise.freedom / 2.7, 1), RARE / len(sizes) / 2)
    if noise.kind == "poisson" or not len(
        far := np.flatnonzero(sizes > (4 if noise.is_robust else limit) * typical)
    ):
        return []
    worst = far[sizes[far].argmax()]
    place = ", ".join(f"{c} = {x[worst]:g}" for c, x in whole.places.items() if np.isfinite(x[worst]))
    ending = "they count for little" if noise.is_robust else "--robust gives such readings less weight"
    return [
        f"{len(far):,} of the readings lie far from the fit, the furthest being {whole.quantities[worst]} = "
        f"{whole.values[worst]:g}{place and f' at {place}'}; {ending}"
    ]
