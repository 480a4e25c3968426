"""A self-contained page, built from blocks. All text is escaped by the template."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from pdesmith.figures.images import png


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Picture:
    figure: Figure
    caption: str

    @property
    def source(self) -> str:
        return "data:image/png;base64," + b64encode(png(self.figure)).decode()


Block = Heading | Text | Code | Table | Picture


@dataclass(frozen=True)
class Page:
    """The answer comes first in `blocks`, and then the evidence."""

    job: str
    status: str
    ok: bool
    blocks: Sequence[Block]

    def html(self) -> str:
        templates = Environment(
            loader=PackageLoader("pdesmith.report", "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        blocks = [(type(block).__name__, block) for block in self.blocks]
        return templates.get_template("page.html").render(page=self, blocks=blocks)
