"""Best-subset regression by beam search."""

from collections.abc import Callable, Sequence

import numpy as np

from pdesmith.weakform import Array

INDEPENDENT = 1e-11
"""The least share of a column's energy that must lie outside the columns already chosen."""


def best_subsets(
    columns: Array,
    target: Array,
    costs: Array,
    loss: Callable[[Array], Array],
    required: Sequence[int] = (),
    most: int = 8,
    width: int = 150,
) -> list[tuple[float, tuple[int, ...]]]:
    """Subsets of each size up to `most`, with ``loss(residual sum of squares) + costs``, best first.

    Each member of the beam carries its own Gram-Schmidt state, so one step is a few array operations.
    """
    unit = columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    gram, count = unit.T @ unit, unit.shape[1]
    chosen, basis = np.zeros((1, 0), int), np.zeros((1, 0, count))
    overlap, free, squares = (target @ unit)[None], gram.diagonal()[None], np.array([target @ target])
    marks = np.random.default_rng(0).integers(2**56, size=count)  # the sum of its marks names a subset
    found = [] if required else [(float(loss(squares)[0]), ())]
    for size in range(min(max(most, len(required)), count)):
        usable = free > INDEPENDENT
        left = np.maximum(squares[:, None] - overlap**2 / np.maximum(free, INDEPENDENT), 0)
        totals = np.where(usable, loss(left) + costs[chosen].sum(1)[:, None] + costs, np.inf)
        if size < len(required):
            order = np.array([required[size]])
        else:
            order = _lowest(totals.ravel(), 3 * width)
            names = marks[chosen].sum(1)[order // count] + marks[order % count]
            order = order[np.sort(np.unique(names, return_index=True)[1])][:width]
        if not len(order):
            break
        parent, added = np.divmod(order, count)
        length = np.sqrt(np.maximum(free[parent, added], INDEPENDENT))
        row = (gram[added] - (basis[parent, :, added][:, None] @ basis[parent])[:, 0]) / length[:, None]
        overlap = overlap[parent] - (overlap[parent, added] / length)[:, None] * row
        free, squares = free[parent] - row**2, left[parent, added]
        chosen = np.column_stack([chosen[parent], added])
        basis = np.concatenate([basis[parent], row[:, None]], axis=1)
        if size + 1 >= len(required):
            found += zip(totals[parent, added].tolist(), map(tuple, np.sort(chosen).tolist()), strict=True)
    return sorted(found)


def _lowest(values: Array, count: int) -> Array:
    some = np.argpartition(values, count)[:count] if count < len(values) else np.arange(len(values))
    some = some[np.isfinite(values[some])]
    return np.asarray(some[np.argsort(values[some], kind="stable")])
