"""Richardson extrapolation: the limit of a sequence of ever finer results, and how far off it still is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from pdesmith.numerics import Array

_POWERS_OF_CELL = ((), (1,), (2,), (3,), (4,), (1, 2), (2, 3), (2, 4), (1, 2, 3), (2, 3, 4), (1, 2, 3, 4))
_POWERS_OF_CELL_AND_STEP = list(product(((), (1,), (2,), (1, 2)), ((1,), (2,), (1, 2))))
_MAX_AMPLIFICATION = 12


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(abs(values) ** 2)))


def remainder(ratio: Array) -> Array:
    """The error of the last result over its gap to the one before, if errors fall by `ratio` each time."""
    return np.asarray(ratio / (1 - ratio))


def algebraic_remainder(ratio: Array, resolutions: Sequence[float]) -> Array:
    """The same if errors fall as a power of three `resolutions`, whose two gaps are in this `ratio`."""
    powers = np.geomspace(0.1, 8, 60)[::-1]
    first, second, third = (resolution**-powers for resolution in np.array(resolutions, float))
    return np.asarray(np.interp(ratio, (second - third) / (first - second), remainder(third / second)))


@dataclass(frozen=True)
class Limit:
    """An estimate, and the one that the same rule gave a grid earlier. Their distance is the doubt."""

    best: Any
    earlier: Any

    @property
    def size(self) -> float:
        return rms(self.best)

    @property
    def doubt(self) -> float:
        return rms(self.best - self.earlier)

    @property
    def bound(self) -> float:
        """The doubt is about the earlier estimate's error, which is several times that of the best."""
        return self.size + self.doubt / 3

    def map(self, function: Callable[..., Any], *others: Any) -> "Limit":
        return Limit(function(self.best, *others), function(self.earlier, *others))

    def exceeds(self, threshold: float) -> bool:
        """Whether the limit is clearly not zero, and above `threshold`."""
        return self.size > max(4 * self.doubt, threshold)


def extrapolate(errors: Sequence[Array], cells: Sequence[float], steps: Sequence[float]) -> Limit:
    """Tries expansions in the cell size and the time step, and keeps the one whose last two estimates agree
    best. That choice rests on differences alone, so it cannot favour a limit near zero."""
    stack = np.array(errors[-6:])
    flat = stack.reshape(len(stack), -1) - stack[-1].ravel()
    products = (flat.conj() @ flat.T).real
    rules = []
    for basis in _expansions(np.array(cells[-6:]), np.array(steps[-6:])):
        if len(basis) + 2 <= len(stack):
            pair = _weights(basis, len(stack)), _weights(basis, len(stack) - 1)
            # A rule that gave the newest run no weight would agree with itself.
            if max(abs(weights).sum() for weights in pair) <= _MAX_AMPLIFICATION and pair[0][-1] > 0.9:
                change = pair[0] - pair[1]
                rules.append((abs(change @ products @ change) * 1.5 ** len(basis), pair))
    return Limit(*(np.tensordot(weights, stack, 1) for weights in min(rules, key=lambda rule: rule[0])[1]))


def _expansions(cells: Array, steps: Array) -> Iterator[Array]:
    cells, steps = cells / cells[-1], steps / steps[-1]
    for powers in _POWERS_OF_CELL:
        yield np.array([cells**p for p in powers]).reshape(-1, len(cells))
    if np.isfinite(steps).all():  # steps that must fit the output times do not halve evenly
        for of_cell, of_step in _POWERS_OF_CELL_AND_STEP:
            yield np.array([*[cells**p for p in of_cell], *[steps**p for p in of_step]])


def _weights(basis: Array, end: int) -> Array:
    """The combination of the last runs before `end` that keeps a constant and removes the `basis`."""
    weights, window = np.zeros(basis.shape[1]), slice(end - len(basis) - 1, end)
    system = np.vstack([np.ones(len(basis) + 1), basis[:, window]])
    weights[window] = (
        np.linalg.solve(system, np.eye(len(system))[0]) if np.linalg.cond(system) < 1e9 else np.inf
    )
    return weights
