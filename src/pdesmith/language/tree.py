"""The syntax tree that every spelling leads to, and its one plain spelling."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal[
    "number", "name", "call", "tuple", "negate", "power", "product", "sum", "comparison", "and", "or"
]
FRACTIONAL = "(-laplace)"
"""The name of the call, on a field and a power, that ``(-laplace)^s*u`` stands for."""
_LOOSEST_FIRST = ("or", "and", "comparison", "sum", "product", "negate", "power")


@dataclass(frozen=True)
class Node:
    """`operators` stand between the `children` of a sum, a product or a comparison."""

    kind: Kind
    start: int = field(compare=False)
    text: str = ""
    children: tuple["Node", ...] = ()
    operators: tuple[str, ...] = ()
    is_notation: bool = field(default=False, compare=False)
    """A derivative that was typed with a sign such as ∂ or ∇, and not as the call that it is."""

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


def call(name: str, start: int, *arguments: Node) -> Node:
    return Node("call", start, name, arguments)


def notation(operator: str, start: int, operand: Node) -> Node:
    return Node("call", start, operator, (operand,), is_notation=True)


def is_vector(node: Node, vectors: Collection[str]) -> bool:
    """`vectors` are the names that stand for one."""
    if node.kind == "product":  # two vectors make a scalar product
        return sum(is_vector(factor, vectors) for factor in node.children) == 1
    if node.kind in ("sum", "negate"):
        return is_vector(node.children[0], vectors)
    return node.kind == "tuple" or node.text in (vectors if node.kind == "name" else ("grad",))


def plain_text(node: Node) -> str:
    """Text with subscripts, ``*`` and round brackets, which parses to the same tree."""
    if node.kind in ("number", "name"):
        return node.text
    if node.text == FRACTIONAL:
        field, power = (plain_text(p) if not p.children else f"({plain_text(p)})" for p in node.children)
        return f"{FRACTIONAL}^{power}*{field}"
    if node.kind in ("call", "tuple"):
        return f"{node.text}({', '.join(map(plain_text, node.children))})"
    tighter = _LOOSEST_FIRST[_LOOSEST_FIRST.index(node.kind) + 1 :]
    parts = [
        f"({plain_text(part)})"
        if part.kind in _LOOSEST_FIRST and part.kind not in tighter
        else plain_text(part)
        for part in node.children
    ]
    if node.kind == "negate":
        return f"-{parts[0]}"
    space = "" if node.kind in ("product", "power") else " "
    signs = zip(node.operators or ("^",), parts[1:], strict=True)
    return parts[0] + "".join(f"{space}{sign}{space}{part}" for sign, part in signs)
