"""Fields under a time slider. Matplotlib draws the axes once, and each frame is a light layer over them."""

from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO

import numpy as np
import PIL.Image
from matplotlib.path import Path

from pdesmith.figures.fields import Field, spread
from pdesmith.figures.panels import Array, Curves, Image, arranged, range_of
from pdesmith.report.blocks import Film, Gallery, embedded, picture

MOST_FRAMES = 51
MOST_IMAGES = 130
"""In one gallery, whatever the number of its fields."""
PIXELS = 224
SQUARE = 1000
"""The side of the square in which a curve is traced; ``blocks.html`` has the same."""


def films(fields: Sequence[Field], limits: Sequence[tuple[float, float]] = ()) -> Gallery:
    """The fields share their times. Each keeps one scale through all frames: its range, unless given."""
    most = MOST_FRAMES if len(fields[0].space) == 1 else min(MOST_FRAMES, MOST_IMAGES // len(fields))
    chosen = spread(min(len(field.values) for field in fields), most)
    scales = limits or [range_of(field.values) for field in fields]
    items = [_film(field, chosen, scale) for field, scale in zip(fields, scales, strict=True)]
    return Gallery(items, [fields[0].stamp(index) for index in chosen])


def _film(field: Field, chosen: Sequence[int], limits: tuple[float, float]) -> Film:
    if len(field.space) == 1:
        margin = (limits[1] - limits[0]) / 20
        limits = limits[0] - margin, limits[1] + margin
    frames = [field.frame(index, limits) for index in chosen]
    first = frames[0]
    figure = arranged([[replace(first, has_ghost=True) if isinstance(first, Curves) else first]])
    backdrop, place = picture(figure), figure.axes[0].get_position()
    return Film(
        backdrop,
        (100 * place.x0, 100 * place.y0, 100 * place.width, 100 * place.height),
        images=[_image(frame) for frame in frames if isinstance(frame, Image)],
        paths=[_path(field.space[0][1], field.values[i], limits) for i in chosen if len(field.space) == 1],
    )


def _image(frame: Image) -> str:
    buffer = BytesIO()
    PIL.Image.fromarray(frame.pixels(PIXELS)).save(buffer, "webp", quality=75, method=1)
    return embedded(buffer.getvalue())


def _path(nodes: Array, values: Array, limits: tuple[float, float]) -> str:
    """Without the points that the eye would not miss, and broken at NaN."""
    across = (nodes - nodes[0]) / (nodes[-1] - nodes[0])
    down = (limits[1] - values) / (limits[1] - limits[0])
    path = Path(SQUARE * np.column_stack([across, down]))
    path.simplify_threshold = 0.4
    segments = path.iter_segments(simplify=True, curves=False)
    return "".join(f"{'M' if code == Path.MOVETO else 'L'}{x:.0f} {y:.0f}" for (x, y), code in segments)
