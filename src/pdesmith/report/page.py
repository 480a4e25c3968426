"""A self-contained page: the answer, and then the evidence in sections."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from pdesmith.language.typesetting import typeset, typeset_tables
from pdesmith.report.blocks import Block, Text
from pdesmith.runs import emit
from pdesmith.runs.answer import Answer, sentence


@dataclass(frozen=True)
class Page:
    """Each section is a generator of blocks, so that a failure in one costs only the rest of that one."""

    answer: Answer
    sections: Mapping[str, Iterable[Block]]

    def html(self) -> str:
        templates = Environment(
            loader=PackageLoader("pdesmith.report", "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.globals.update(typeset=typeset, typeset_tables=typeset_tables, sentence=sentence)
        templates.filters["kind"] = lambda block: type(block).__name__
        sections = {title: list(_as_far_as_possible(title, made)) for title, made in self.sections.items()}
        # The script is the same on every page, and the page's policy lets no other run.
        script = (files(__package__) / "slider.js").read_text(encoding="utf-8")
        return templates.get_template("page.html").render(
            answer=self.answer,
            sections={title: blocks for title, blocks in sections.items() if blocks},
            script=script,
            digest=b64encode(sha256(script.encode()).digest()).decode(),
        )


def _as_far_as_possible(title: str, blocks: Iterable[Block]) -> Iterator[Block]:
    try:
        yield from blocks
    except Exception as error:
        emit("warning", f"a part of the report, {title!r}, could not be drawn: {error!r:.200}")
        yield Text(f"This part could not be drawn ({error!r:.200}). The result is not affected.")
