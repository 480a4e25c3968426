"""Figures as image bytes."""

import warnings
from io import BytesIO
from typing import Any

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    """A notebook shows an ordinary figure only once pyplot has been set up."""

    def _repr_png_(self) -> bytes:
        return png(self)


def png(figure: Figure, dpi: int = 110) -> bytes:
    return _saved(figure, format="png", dpi=dpi)


def webp(figure: Figure, dpi: int) -> bytes:
    """A quarter the size of a PNG, for pages."""
    return _saved(figure, format="webp", dpi=dpi, pil_kwargs={"quality": 85, "method": 1})


def keep_literal(figure: Figure) -> None:
    """Names and units come from users' files, and Matplotlib would read any with a $ as mathematics."""
    for axes in figure.axes:
        entries = legend.get_texts() if (legend := axes.get_legend()) else []
        for text in (axes.title, axes.xaxis.label, axes.yaxis.label, *axes.texts, *entries):
            text.set(parse_math=False, usetex=False)


def _saved(figure: Figure, **options: Any) -> bytes:
    buffer = BytesIO()
    keep_literal(figure)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, **options)
    return buffer.getvalue()
