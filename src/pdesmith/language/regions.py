"""The ``region`` of a domain: shapes joined by union, difference and intersection."""

import re
from dataclasses import dataclass
from functools import reduce

from pdesmith.errors import suggestion
from pdesmith.language.meaning import Scope
from pdesmith.language.syntax import Source
from pdesmith.language.tree import Node

_SIGNATURES = {
    "rectangle": "x0, x1, y0, y1",
    "disk": "cx, cy, r",
    "ellipse": "cx, cy, a, b",
    "polygon": "(x, y), (x, y), (x, y), ...",
    "box": "x0, x1, y0, y1, z0, z1",
    "ball": "cx, cy, cz, r",
    "cylinder": "(x0, y0, z0), (x1, y1, z1), r",
}


@dataclass(frozen=True)
class Shape:
    kind: str
    numbers: tuple[float, ...]

    @property
    def dimension(self) -> int:
        return 3 if self.kind in ("box", "ball", "cylinder") else 2


@dataclass(frozen=True)
class Combination:
    operator: str
    first: "Region"
    second: "Region"
    dimension: int


Region = Shape | Combination


def read_region(source: Source, constants: Scope) -> Region:
    def region(node: Node) -> Region:
        if node.kind == "call":
            return _shape(node, source, constants)
        if node.kind not in ("sum", "product") or "/" in node.operators:
            raise source.error("expected shapes such as disk(0, 0, 1), joined by +, - or *", node.start)
        first, *rest = map(region, node.children)
        if any(part.dimension != first.dimension for part in rest):
            raise source.error("plane and solid shapes cannot be combined", node.start)
        steps = zip(node.operators, rest, strict=True)
        return reduce(
            lambda joined, step: Combination(step[0], joined, step[1], first.dimension), steps, first
        )

    if adjacent := re.search(rf"[)\]}}][\s(\[{{]*({'|'.join(_SIGNATURES)})\b", source.text):
        raise source.error("an operator is missing between these shapes; use +, - or *", adjacent.start(1))
    return region(source.expression())


def _shape(node: Node, source: Source, constants: Scope) -> Shape:
    kind, arguments = node.text, node.children
    if kind not in _SIGNATURES:
        hint = suggestion(kind, _SIGNATURES) or f"; use {', '.join(_SIGNATURES)}"
        raise source.error(f"unknown shape {kind!r}{hint}", node.start)
    if kind == "polygon":
        fits = len(arguments) >= 3 and all(a.kind == "tuple" and len(a.children) == 2 for a in arguments)
        arguments = tuple(part for corner in arguments for part in corner.children)
    elif kind == "cylinder":
        fits = [len(a.children) if a.kind == "tuple" else 1 for a in arguments] == [3, 3, 1]
        arguments = (*arguments[0].children, *arguments[1].children, arguments[2]) if fits else ()
    else:
        fits = len(arguments) == _SIGNATURES[kind].count(",") + 1
    values = [constants.number(source, argument) for argument in arguments] if fits else []
    if not fits or any(value.imag for value in values):
        raise source.error(f"write {kind}({_SIGNATURES[kind]}), with real numbers", node.start)
    numbers = tuple(value.real for value in values)
    if kind == "ellipse" and min(numbers[2:]) <= 0:
        raise source.error("the half axes of an ellipse must be positive", node.start)
    if kind == "cylinder" and numbers[:3] == numbers[3:6]:
        raise source.error("the two ends of a cylinder must differ", node.start)
    if kind in ("disk", "ball", "cylinder") and numbers[-1] <= 0:
        raise source.error(f"the radius of a {kind} must be positive", node.start)
    if kind in ("rectangle", "box") and any(map(float.__ge__, numbers[::2], numbers[1::2])):
        raise source.error(f"this {kind} is empty; write {kind}({_SIGNATURES[kind]})", node.start)
    return Shape(kind, numbers)
