"""A mask on a plane grid, as a region of the problem language."""

import numpy as np

from pdesmith.weakform import Array

SLACK = 0.8
"""In cells: how far a polygon may stray from the staircase that it stands for."""
SMALLEST = 6.0
"""In cells. A smaller island or hole is left out."""


def outline(inside: Array, x: Array, y: Array) -> str:
    """Polygons through the outermost nodes inside, less the holes. `inside` has the axes x and y."""
    from contourpy import contour_generator

    loops = contour_generator(z=np.pad(inside.T, 1).astype(float), line_type="Separate").lines(0.99)
    parts = []
    for loop in sorted((np.asarray(loop) - 1 for loop in loops), key=lambda loop: -abs(_area(loop))):
        if abs(_area(loop)) >= SMALLEST and len(corners := _simplified(loop)[:-1]) > 2:
            xs, ys = (np.interp(c, np.arange(len(a)), a) for c, a in zip(corners.T, (x, y), strict=True))
            points = ", ".join(f"({a:.7g}, {b:.7g})" for a, b in zip(xs, ys, strict=True))
            parts.append(f"{'+' if _area(loop) > 0 else '-'} polygon({points})")
    return " ".join(parts).removeprefix("+ ")


def _area(loop: Array) -> float:
    """Positive if the loop runs anticlockwise, as the outer ones do."""
    return float(np.sum(loop[:-1, 0] * loop[1:, 1] - loop[1:, 0] * loop[:-1, 1]) / 2)


def _simplified(line: Array) -> Array:
    """Douglas and Peucker's method: keep the point furthest from the chord, and go on with each half."""
    chord, offsets = line[-1] - line[0], line - line[0]
    length = np.hypot(*chord)
    distances = np.abs(offsets @ [chord[1], -chord[0]]) / length if length else np.hypot(*offsets.T)
    if distances[far := int(distances.argmax())] <= SLACK:
        return line[[0, -1]]
    return np.vstack([_simplified(line[: far + 1])[:-1], _simplified(line[far:])])
