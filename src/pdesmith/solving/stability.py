"""Ill-posed evolution: ever shorter waves that grow ever faster, as in backward diffusion."""

from functools import reduce
from itertools import combinations

import numpy as np

from pdesmith.solving.request import Array
from pdesmith.solving.system import Jet, System


def ill_posedness(system: System) -> str | None:
    """Why the problem is ill-posed, judged from its linearisation about the initial state."""
    if system.problem.steady or not system.axes or not min(system.rates):
        return None
    slopes = [system.frozen_slopes(residual) for residual in system.residuals]
    unit = np.eye(len(system.axes))
    directions = [*unit, *[a + sign * b for a, b in combinations(unit, 2) for sign in (1, -1)]]
    duration = np.ptp(system.problem.domain["t"])
    for direction in directions + [-d for d in directions if system.dtype is complex]:
        # Far beyond any grid, since a small term of higher order may tame the waves only very late.
        long, short = (_growth(system, slopes, k * direction / system.lengths) for k in (1e6, 1e8))
        runaway = (short > 5 * long) & (long * duration > 1)
        if runaway.any():
            first = runaway.argmax()
            place = ", ".join(
                f"{a} = {x[first]:.3g}" for a, x in zip(system.axes, system.scattered, strict=True)
            )
            return (
                f"the problem is ill-posed{'' if runaway.all() else f' near {place}'}: ever shorter waves "
                "grow ever faster, as in backward diffusion; check the sign of the highest derivative"
            )
    return None


def _growth(system: System, slopes: list[dict[Jet, Array]], wavenumbers: Array) -> Array:
    """The fastest rate of growth of a plane wave at each sample point; zero where it is rounding error."""
    first = np.cumsum([0, *system.rates])
    count, samples = first[-1], len(system.scattered[0])
    inertia, drive = np.zeros((2, samples, count, count), complex)
    inertia[:], drive[:] = np.eye(count), np.eye(count, k=1)
    for index, terms in enumerate(slopes):
        row = first[index + 1] - 1
        inertia[:, row] = drive[:, row] = 0
        for jet, slope in terms.items():
            symbol = reduce(np.multiply, (1j * wavenumbers) ** jet.orders, slope)
            if jet.rate == system.rates[jet.field]:
                inertia[:, row, first[jet.field + 1] - 1] += symbol
            else:
                drive[:, row, first[jet.field] + jet.rate] -= symbol
    regular = abs(np.linalg.det(inertia)) > 0
    inertia[~regular], drive[~regular] = np.eye(count), 0
    rates = np.linalg.eigvals(np.nan_to_num(np.linalg.solve(inertia, drive)))
    fastest = rates.real.max(axis=1)
    return np.where(fastest > 1e-6 * abs(rates).max(axis=1), fastest, 0.0)
