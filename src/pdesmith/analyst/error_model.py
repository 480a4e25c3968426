"""How the error depends on the resolution, fitted to a few experiments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

ALIGNMENTS = (1.0, 0.0, -0.7, -0.9, -0.97, -1.0)
TIE = 0.02
"""A cancellation is believed only if it explains the errors better by this much, in their logarithm."""


@dataclass(frozen=True)
class ErrorModel:
    """The error is the length of the sum of two vectors, of sizes ``space/cells^p`` and ``time/steps^q``.

    `alignment` is the cosine of their angle: 1 if the two errors add, and -1 if they cancel, as those of
    forward Euler and central differences do for a decaying mode.
    """

    orders: tuple[int, int]
    space: Any
    time: Any
    alignment: float

    def __call__(self, cells: Any, steps: Any) -> Any:
        in_space, in_time = (
            self.space * cells ** -float(self.orders[0]),
            self.time * steps ** -float(self.orders[1]),
        )
        return np.sqrt((in_space - in_time) ** 2 + 2 * (1 + self.alignment) * in_space * in_time) + 1e-300


def fitted(runs: Sequence[tuple[int, int, float]], orders: tuple[int, int]) -> ErrorModel:
    """`runs` hold cells, steps and error. Later ones weigh more, since they are nearer the goal."""
    cells, steps, errors = np.array(runs, dtype=float).T
    weights = 4.0 ** np.arange(len(runs)) / np.sum(4.0 ** np.arange(len(runs)))
    # The time error of the last run is from a hundredth of its space error to a hundred times it.
    ratios = np.geomspace(1e-2, 1e2, 801) * steps[-1] ** orders[1] / cells[-1] ** orders[0]
    best, least = None, np.inf
    for alignment in ALIGNMENTS:
        gaps = np.log(errors + 1e-300) - np.log(
            ErrorModel(orders, 1.0, ratios[:, None], alignment)(cells, steps)
        )
        misfits = np.sqrt((gaps - (gaps @ weights)[:, None]) ** 2 @ weights)
        index = misfits.argmin()
        if misfits[index] < least - TIE:
            scale = np.exp(gaps[index, -1])  # so that it passes through the last run
            best, least = ErrorModel(orders, scale, scale * ratios[index], alignment), misfits[index]
    assert best is not None
    return best
