"""A piece of text and its syntax tree. The tree keeps positions so that errors can point."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache

from pdesmith.errors import InputError
from pdesmith.language.differentials import with_partials
from pdesmith.language.escapes import check_escapes
from pdesmith.language.parser import Parser
from pdesmith.language.products import check_units
from pdesmith.language.tokens import TextError, tokenize
from pdesmith.language.tree import Node, plain_text
from pdesmith.language.vocabulary import Vocabulary, respelled

MAX_LENGTH = 50_000
LITERAL = Vocabulary(is_literal=True)


@dataclass(frozen=True)
class Source:
    """A piece of text and the key under which the user wrote it."""

    key: str
    text: str
    vocabulary: Vocabulary = LITERAL

    def error(self, message: str, position: int) -> InputError:
        first = max(0, position - 50)
        excerpt = "".join(c if c.isprintable() else " " for c in self.text[first : position + 30])
        return InputError(f"{self.key}: {message}\n    {excerpt}\n    {' ' * (position - first)}^")

    # Reading a problem asks for each tree several times, and a sweep reads it for each value.
    @lru_cache(maxsize=256)  # noqa: B019
    def expression(self) -> Node:
        with self._parser() as parser:
            return parser.expression()

    @lru_cache(maxsize=256)  # noqa: B019
    def equation(self) -> tuple[Node, Node]:
        with self._parser() as parser:
            return parser.equation()

    def sides(self) -> tuple[Node, ...]:
        """The two of an equation, or an expression alone."""
        is_equation = re.search(r"(?<![<>])=", re.sub(r",\s*\\?\w+\s*=", ",", self.text))  # not at(u, x = 0)
        return self.equation() if is_equation else (self.expression(),)

    @lru_cache(maxsize=256)  # noqa: B019
    def understood(self) -> str:
        """On one line and in the plain spelling. Text that is plain already keeps its brackets and spaces."""
        plain = " = ".join(map(plain_text, self.sides()))
        if _without_layout(plain) == _without_layout(self.text):
            return re.sub(
                r"\s+", lambda space: space[0] if space[0].isprintable() else " ", self.text.strip()
            )
        replace(self, key=f"{self.key}, written out", text=plain).sides()  # it must keep the limits too
        return plain

    @contextmanager
    def _parser(self) -> Iterator[Parser]:
        if len(self.text) > MAX_LENGTH:
            raise InputError(f"{self.key}: longer than the limit of {MAX_LENGTH} characters")
        vocabulary = self.vocabulary
        try:
            check_escapes(self.text, vocabulary.knows)
            tokens = tokenize(self.text)
            if not vocabulary.is_literal:
                check_units(tokens, vocabulary)
                tokens = respelled(with_partials(tokens, vocabulary), vocabulary)
            yield Parser(tokens, vocabulary)
        except TextError as fault:
            raise self.error(fault.message, fault.position) from None


def _without_layout(text: str) -> str:
    calls_marked = re.sub(r"(?<=\w)\s*\(", "@", text.replace("**", "^"))
    return re.sub(r"[\s()+](?!_)", "", calls_marked)
