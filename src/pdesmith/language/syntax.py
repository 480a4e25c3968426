"""Text to syntax tree, by recursive descent. The tree keeps positions so that errors can point."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pdesmith.errors import InputError

MAX_LENGTH = 50_000
MAX_NESTING = 40

_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_TYPOGRAPHY = str.maketrans("−–×·⋅∗÷", "--****/")
_TOKEN = re.compile(
    r"(?P<space>[\s\u200b]+)"
    r"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    rf"|(?P<raised>⁻?[{_RAISED}]+)"
    rf"|(?P<name>[^\W\d_{_RAISED}][^\W{_RAISED}]*)"
    r"|(?P<sign>\*\*|<=|>=|[-+*/^(),<>=≤≥])"
)
_SPELLINGS = {"**": "^", "≤": "<=", "≥": ">="}
_HINTS = {
    **dict.fromkeys("[]{}", "use round brackets"),
    **dict.fromkeys("'′∂", "write derivatives as subscripts, such as u_x"),
    ".": "write names without a module, as in sin(x) and pi",
    "|": "write abs(u)",
    "∇": "write grad(u), div(...) or laplace(u)",
    "√": "write sqrt(...)",
    "&": "write 'and'",
    "\\": "LaTeX is not read; write plain text such as u_t = nu*u_xx",
}

Kind = Literal[
    "number", "name", "call", "tuple", "negate", "power", "product", "sum", "comparison", "and", "or"
]


@dataclass(frozen=True)
class Node:
    """`operators` stand between the `children` of a sum, a product or a comparison."""

    kind: Kind
    start: int
    text: str = ""
    children: tuple["Node", ...] = ()
    operators: tuple[str, ...] = ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True)
class Source:
    """A piece of text and the key under which the user wrote it."""

    key: str
    text: str

    def error(self, message: str, position: int) -> InputError:
        first = max(0, position - 50)
        excerpt = "".join(c if c.isprintable() else " " for c in self.text[first : position + 30])
        return InputError(f"{self.key}: {message}\n    {excerpt}\n    {' ' * (position - first)}^")

    def expression(self) -> Node:
        parser = _Parser(self)
        tree = parser.disjunction()
        if parser.next.text == "=":
            raise self.error("a value belongs here, not an equation; keep the right side", parser.next.start)
        parser.expect("")
        return tree

    def equation(self) -> tuple[Node, Node]:
        parser = _Parser(self)
        left = parser.disjunction()
        parser.expect("=")
        if parser.next.text == "=":
            raise self.error("write an equation with one '='", parser.next.start)
        right = parser.disjunction()
        parser.expect("")
        return left, right


def normal_name(name: str) -> str:
    """One spelling for letters that look alike, such as the micro sign and Greek mu."""
    return unicodedata.normalize("NFKC", name)


def is_name(text: str) -> bool:
    match = _TOKEN.fullmatch(text)
    return match is not None and match.lastgroup == "name" and text not in ("and", "or")


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


def _tokens(source: Source) -> Iterator[_Token]:
    text, position = source.text.translate(_TYPOGRAPHY), 0
    while position < len(text):
        match = _TOKEN.match(text, position)
        if match is None:
            hint = _HINTS.get(text[position], "remove it")
            raise source.error(f"{text[position]!r} has no meaning here; {hint}", position)
        if match.lastgroup == "raised":
            yield _Token("sign", "^", position)
            if match[0].startswith("⁻"):
                yield _Token("sign", "-", position)
            yield _Token("number", normal_name(match[0].lstrip("⁻")), position)
        elif match.lastgroup == "sign" or match[0] in ("and", "or"):
            yield _Token("sign", _SPELLINGS.get(match[0], match[0]), position)
        elif match.lastgroup != "space":
            yield _Token(str(match.lastgroup), normal_name(match[0]), position)
        position = match.end()
    yield _Token("end", "", position)


class _Parser:
    def __init__(self, source: Source) -> None:
        if len(source.text) > MAX_LENGTH:
            raise InputError(f"{source.key}: longer than the limit of {MAX_LENGTH} characters")
        self.source = source
        self.tokens = list(_tokens(source))[::-1]
        self.depth = 0

    @property
    def next(self) -> _Token:
        return self.tokens[-1]

    def take(self, *signs: str) -> str | None:
        return self.tokens.pop().text if self.next.text in signs else None

    def expect(self, sign: str) -> None:
        if self.take(sign) is not None:
            return
        found = self.next
        if found.kind in ("name", "number") or found.text == "(":
            message = f"an operator is missing before {found.text!r}; write products with *"
        elif found.text == ",":
            message = "unexpected comma; write decimals with a point"
        elif found.text == ")":
            message = "this bracket was never opened"
        elif sign == ")":
            message = "only <, <=, > and >= compare" if found.text == "=" else "a closing bracket is missing"
        elif sign == "=":
            message = "an equation needs '='; write ... = 0"
        else:
            message = "one '=' too many"
        raise self.source.error(message, found.start)

    def chain(self, kind: Kind, operand: Callable[[], Node], *signs: str) -> Node:
        children, operators = [operand()], []
        while sign := self.take(*signs):
            operators.append(sign)
            children.append(operand())
        return Node(kind, children[0].start, "", (*children,), (*operators,)) if operators else children[0]

    def disjunction(self) -> Node:
        return self.chain("or", self.conjunction, "or")

    def conjunction(self) -> Node:
        return self.chain("and", self.comparison, "and")

    def comparison(self) -> Node:
        return self.chain("comparison", self.sum, "<", "<=", ">", ">=")

    def sum(self) -> Node:
        return self.chain("sum", self.product, "+", "-")

    def product(self) -> Node:
        return self.chain("product", self.signed, "*", "/")

    def signed(self) -> Node:
        start = self.next.start
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.source.error(f"nested more than {MAX_NESTING} deep; use [definitions]", start)
        if sign := self.take("+", "-"):
            node = self.signed() if sign == "+" else Node("negate", start, children=(self.signed(),))
        else:
            node = self.atom()
            if self.take("^"):
                node = Node("power", start, children=(node, self.signed()))
        self.depth -= 1
        return node

    def atom(self) -> Node:
        kind, text, start = self.tokens.pop()
        if kind == "number":
            return Node("number", start, text)
        if kind == "name":
            return Node("call", start, text, self.items()) if self.take("(") else Node("name", start, text)
        if text == "(":
            items = self.items()
            return items[0] if len(items) == 1 else Node("tuple", start, children=items)
        found = repr(text) if text else "the end"
        raise self.source.error(f"expected a number, a name or a bracket, but found {found}", start)

    def items(self) -> tuple[Node, ...]:
        items = [self.disjunction()]
        while self.take(","):
            items.append(self.disjunction())
        self.expect(")")
        return tuple(items)
