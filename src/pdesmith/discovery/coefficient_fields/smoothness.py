"""The penalty on a field, chosen to make the data most likely."""

from functools import lru_cache
from itertools import product

import numpy as np

from pdesmith.discovery.coefficient_fields.modes import CoefficientModes
from pdesmith.discovery.coefficient_fields.structure import Smoothness
from pdesmith.weakform import Array

REACHES = tuple(float(reach) for reach in 1.35 ** np.arange(12))
DECAYS = (2.0, 4.0, 12.0)
"""From fields with kinks to very smooth ones."""
STEPS = np.array([1 / 30, 1 / 8, 1 / 3, 1 / 1.5, 1, 1.5, 3, 8])
FAMILY = list(product(REACHES, DECAYS))


def first_guess(scale: float) -> Smoothness:
    return Smoothness(0.3 * scale, REACHES[4], DECAYS[1])


def variances(modes: CoefficientModes, axes: str, size: int, smoothness: Smoothness) -> Array:
    """Of each mode but the first, which is the mean and bears no penalty."""
    row = FAMILY.index((smoothness.reach, smoothness.decay))
    return np.asarray(smoothness.spread**2 * _spectra(modes, axes, size)[row])


def likeliest(
    modes: CoefficientModes, axes: str, now: Smoothness, precisions: Array, pulls: Array
) -> tuple[Smoothness, float]:
    """The best penalty if the modes were independent, and what it would gain in χ².

    For each mode but the first, the data alone gives `precisions` and the estimate `pulls / precisions`.
    """
    size = len(pulls) + 1

    def deviance(prior: Array) -> Array:
        ratio = 1 + prior * precisions
        return np.asarray(np.sum(np.log(ratio) - pulls**2 * prior / ratio, -1))

    table = deviance((now.spread * STEPS[:, None, None]) ** 2 * _spectra(modes, axes, size))
    step, row = np.unravel_index(table.argmin(), table.shape)
    gain = deviance(variances(modes, axes, size, now)) - table.min()
    return Smoothness(float(now.spread * STEPS[step]), *FAMILY[row]), float(gain)


@lru_cache(maxsize=32)
def _spectra(modes: CoefficientModes, axes: str, size: int) -> Array:
    """Matérn spectra, one row for each of `FAMILY`."""
    reach, decay = np.array(FAMILY).T[:, :, None]
    spectra = (1 + (modes.half_waves(axes, modes.sizes(axes)[-1])[1:] / reach) ** 2 / decay) ** -decay
    return np.asarray(spectra / spectra.sum(1, keepdims=True))[:, : size - 1]
