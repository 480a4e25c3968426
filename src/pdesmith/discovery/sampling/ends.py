"""Whether the two ends of an axis join."""

from itertools import product

import numpy as np

from pdesmith.weakform import Array


def break_at_ends(rows: Array) -> list[float]:
    """At several widths, the jump in value and slope where the ends meet, over what noise and
    the neighbourhood explain. `rows` has unit noise and one row a node."""
    chance = 2 * rows.shape[1] + 8 * np.sqrt(rows.shape[1])
    ratios = []
    halves = [5, *[half for half in (10, 20, 30, 60, 120) if 3 * half <= len(rows)]]
    for half, degree in product(halves, (3, 5)):
        s = np.linspace(-1, 1, 2 * half)
        jumps = np.linalg.qr(np.column_stack([np.vander(s, degree + 1), np.sign(s), np.abs(s)]))[0][:, -2:]
        shifts = half * np.array([0, -2, -1.5, -1, 1, 1.5, 2])
        sizes = [
            np.sum((jumps.T @ rows.take(np.arange(-half, half) + int(n), 0, mode="wrap")) ** 2)
            for n in shifts
        ]
        ratios.append(float(sizes[0] / (chance + 10 * max(max(sizes[1:]) - chance, 0))))
    return ratios
