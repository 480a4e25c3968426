"""A result at a glance: what a notebook shows, and what a report opens with."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pdesmith.language import Problem
from pdesmith.language.typesetting import typeset

_REFUTED = ("failed", "rejected", "exhausted", "poor_fit")
_OPENING_WORD = re.compile(r"(a|an|at|in|it|no|of|on|there|this|[a-z]{3,}(?! (=|is|has) ))([,:]? (?!=)|$)")


@dataclass(frozen=True)
class Answer:
    job: str
    status: str
    ok: bool
    message: str
    equations: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """In the problem language, under a few words on what they are."""
    facts: Mapping[str, str | None] = field(default_factory=dict)
    """Those that are None are left out."""
    remarks: Sequence[str] = ()

    @property
    def tone(self) -> str:
        return tone_of(self.status, self.ok)

    def html(self) -> str:
        """A fragment that carries its own style, and takes its text colour from the page around it."""
        from jinja2 import Environment, PackageLoader, StrictUndefined

        loader = PackageLoader("pdesmith.runs", ".")
        templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
        return templates.get_template("answer.html").render(answer=self, typeset=typeset, sentence=sentence)


def stated(problem: Problem) -> dict[str, list[str]]:
    """The equations of an answer about a problem, with their definitions if these are few."""
    definitions = problem.document.get("definitions", {}).items()
    formulas = [f"{name} = {value}" for name, value in definitions if name not in problem.data]
    return {"The problem": list(map(str, problem.equations)), "where": formulas * (len(formulas) <= 4)}


def tone_of(status: str, ok: bool) -> str:
    return "good" if ok else "bad" if status in _REFUTED else "unsure"


def sentence(message: str) -> str:
    """With a full stop, and a capital unless it opens with a name such as u, nx or phi_x."""
    text = message[0].upper() + message[1:] if _OPENING_WORD.match(message) else message
    return text if "\n" in text or text.endswith((".", "?", "!")) else f"{text}."
