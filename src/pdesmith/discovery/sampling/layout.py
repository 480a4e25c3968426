"""How many windows the data bears, and where they fit."""

from collections.abc import Callable, Mapping
from math import prod
from typing import Protocol

import numpy as np

from pdesmith.discovery.noise import MOST_SPLINES, Smoother
from pdesmith.errors import InputError
from pdesmith.language import Jets
from pdesmith.weakform import Array, Grid, Lattice, Masked

Build = Callable[[Grid, Mapping[str, int], Mapping[str, int]], Lattice]
MOST_ROWS = {True: 900, False: 500}
"""For noisy and for clean data."""
ORDER_IN_A_REGION = 4
"""Lower than on a full grid, because windows that take more derivatives are wider."""
LARGEST_LATTICE = {1: 2000, 2: 10_000, 3: 4000, 4: 2500}
FEWEST_INSIDE = 3
BLOCK_SHARE = 0.25
TOO_NARROW = (
    "the region that the data covers is too narrow for test functions, which need about 12 nodes along "
    "each axis in two places at least; sample it more finely"
)


class Sampling(Protocol):
    """What the layout of windows depends on."""

    grid: Grid
    jets: Jets
    space: tuple[str, ...]
    inside: Array | None
    most_windows: float
    most_in_space: float

    @property
    def noisy(self) -> bool: ...

    @property
    def smoother(self) -> Smoother: ...


def windows_for(samples: Sampling, orders: Mapping[str, int], build: Build, share: float) -> Lattice | Masked:
    """`orders` are those of the derivatives that the windows should take. `share` scales their number."""
    windows = _laid_out(samples, orders, build, share)
    if isinstance(windows, Masked) and len(windows) < FEWEST_INSIDE:
        raise InputError(TOO_NARROW)
    return windows


def has_room(samples: Sampling) -> bool:
    orders = dict.fromkeys(samples.space, ORDER_IN_A_REGION) | {"t": 2}
    return len(_laid_out(samples, orders, Lattice.of_splines, BLOCK_SHARE)) >= 2 * FEWEST_INSIDE


def _laid_out(samples: Sampling, orders: Mapping[str, int], build: Build, share: float) -> Lattice | Masked:
    grid, inside, counts = samples.grid, samples.inside, _window_counts(samples, share)
    if inside is None or inside.all():
        return build(grid, counts, orders)
    cut = [axis for index, axis in enumerate(grid.axes) if np.diff(inside, axis=index).any()]
    orders = {**orders, **{axis.name: min(orders[axis.name], ORDER_IN_A_REGION) for axis in cut}}
    wanted = max(min(prod(counts.values()) * max(inside.mean(), 0.7), _most(samples)), 2 * FEWEST_INSIDE)
    largest, found = LARGEST_LATTICE[min(len(counts), 4)], list[Masked]()
    # Narrower windows reach further into the region, and wide ones are their sums.
    for rung in range(18):
        finer = {a.name: max(min(round(counts[a.name] * 1.15**rung), int(len(a) / 1.5)), 2) for a in cut}
        whole = {name: count for name, count in counts.items() if name not in finer}
        room = min(largest / prod((counts | finer).values()), 1.0) ** (1 / max(len(whole), 1))
        finer |= {name: max(int(count * room), min(count, 4)) for name, count in whole.items()}
        if found and prod(finer.values()) > largest * (1 if len(found[-1]) > 10 * FEWEST_INSIDE else 4):
            break
        found.append(Masked(build(grid, finer, orders), inside))
        if len(found[-1]) >= wanted:
            break
    return max(found, key=len)


def _most(samples: Sampling) -> float:
    return min(MOST_ROWS[samples.noisy] / (1 + samples.jets.is_complex), samples.most_windows)


def _window_counts(samples: Sampling, share: float) -> dict[str, int]:
    """As many windows along each axis as there is structure above the noise."""
    wanted = {}
    for axis in samples.grid.axes:
        resolved = samples.smoother.counts[axis.name] if samples.noisy else MOST_SPLINES
        wanted[axis.name] = min(max(resolved, 10), len(axis) / 3)
    if samples.space and (excess := prod(wanted[name] for name in samples.space) / samples.most_in_space) > 1:
        wanted |= {name: wanted[name] / excess ** (1 / len(samples.space)) for name in samples.space}
    most = min(MOST_ROWS[samples.noisy] / (1 + samples.jets.is_complex), samples.most_windows / share)
    shrink = (share * min(1.0, most / prod(wanted.values()))) ** (1 / len(wanted))
    return {name: max(round(count * shrink), 2) for name, count in wanted.items()}
