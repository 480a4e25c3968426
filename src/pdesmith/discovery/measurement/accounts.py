"""Faults that the data alone cannot show, because they look like the field. An equation can show them."""

from copy import copy
from itertools import chain

import numpy as np
from scipy.linalg import eigh

from pdesmith.discovery.frame import CandidateFit
from pdesmith.discovery.measurement.effects import SharedError
from pdesmith.discovery.noise import orthonormal_splines
from pdesmith.discovery.samples import SampledFields
from pdesmith.discovery.weak import Linearisation, WeakSystem
from pdesmith.weakform import Array, GridAxis, Lattice

BACKGROUND = 0.025
"""The root mean square that is allowed for, over the field's range."""
WHITER = 20.0
"""The deviance by which random forcing must fit better than any force that lasts or fades."""


def with_background(samples: SampledFields) -> SampledFields | None:
    """A faint, smooth picture that is added to every frame."""
    if (
        samples.grid.names[0] != "t"
        or len(samples.space) != 1
        or not samples.noisy
        or samples.jets.is_complex
    ):
        return None
    other, axis = copy(samples), samples.grid.axes[1]
    basis = orthonormal_splines(axis, min(samples.smoother.counts[axis.name], 40))
    other.shared, other.is_complete, other.notes = [*samples.shared], False, [*samples.notes]
    for name in samples.fields:
        size = BACKGROUND * float(np.ptp(samples.smooth[name]))
        modes = size * np.sqrt(len(axis) / len(basis)) * basis
        other.shared.append(SharedError(name, 1, np.ones(samples.grid.shape), modes, is_bound=True))
        other.notes.append(
            f"A fixed background in {name}, of root mean square up to {size:.1g}, is allowed for, and the "
            "equation describes the field without it. A faint, steady source would look the same."
        )
    return other


def with_random_forcing(samples: SampledFields, fit: CandidateFit) -> SampledFields | None:
    """Process noise, if the residual is white and steady in time. That of a missing term lasts, or fades."""
    system = WeakSystem(samples, fit.candidate.target, differences=False)
    windows, (time, *space) = system.windows, samples.grid.axes
    if time.name != "t" or not isinstance(windows, Lattice) or samples.fields[1:] or samples.jets.is_complex:
        return None
    near = Linearisation(system, fit.candidate, fit.coefficients)

    def likeliest(in_time: Array, share: float) -> tuple[float, list[Array]]:
        kernels = [_kernel(axis, share * axis.length) for axis in space]
        powers, modes = eigh(near.whitening @ windows.covariance_of([in_time, *kernels]) @ near.whitening.T)
        sizes = np.geomspace(0.1, 1e9, 120) / powers[-1]
        variances = 1 + np.outer(sizes, powers.clip(0))
        deviances = ((near.residual @ modes) ** 2 / variances + np.log(variances)).sum(1)
        return float(deviances.min()), [sizes[deviances.argmin()] * in_time, *kernels]

    white = {share: likeliest(np.eye(len(time)), share) for share in (0, 0.015, 0.04, 0.1)}
    share = min(white, key=lambda share: white[share][0])
    deviance, kernels = white[share]
    lasting = (_kernel(time, time.length / parts) for parts in (15, 4))
    fading = np.diag(np.geomspace(1, 0.02, len(time)))
    others = chain([fading, fading[::-1, ::-1]], lasting)
    if any(likeliest(in_time, share)[0] < deviance + WHITER for in_time in others):
        return None
    other = copy(samples)
    other.forcing, other.is_complete = kernels, False
    other.notes = [
        *samples.notes,
        f"A random force, white in time, acts on {samples.fields[0]}; it is allowed for.",
    ]
    return other


def _kernel(axis: GridAxis, length: float) -> Array:
    return (
        np.exp(-0.5 * (np.subtract.outer(axis.nodes, axis.nodes) / length) ** 2)
        if length
        else np.eye(len(axis))
    )
