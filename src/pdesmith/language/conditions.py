"""The ``[boundary]`` table: which condition holds where, for which field."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp

from pdesmith.errors import InputError
from pdesmith.language import document
from pdesmith.language.calculus import Jets
from pdesmith.language.domain import Domain, sides_named
from pdesmith.language.equation import read_equation
from pdesmith.language.meaning import Scope
from pdesmith.language.syntax import Source
from pdesmith.language.vocabulary import Vocabulary


@dataclass(frozen=True)
class Condition:
    """``operator = value``: the terms that hold a field, and the rest. On a box u_n is already ±u_x."""

    operator: sp.Expr
    value: sp.Expr
    key: str
    """``"u"``, or ``"u:2"`` for the field's second condition on this side."""
    text: str = field(compare=False)
    surplus: bool = False
    """The equations determine the solution without it, so it is checked and not imposed."""

    @property
    def field(self) -> str:
        return self.key.partition(":")[0]

    @property
    def residual(self) -> sp.Expr:
        return self.operator - self.value


def texts_by_side(
    table: Mapping[str, Any], domain: Domain, vocabulary: Vocabulary
) -> tuple[dict[str, list[Source]], frozenset[str]]:
    """The texts of the conditions on each side that has any, and the periodic axes."""
    is_box = domain.region is None and domain.mesh is None
    texts: dict[str, list[Source]] = {}
    for key, value in table.items():
        for side in sides_named(key, domain.axes) if is_box and key != "all" else [key]:
            if side in texts:
                raise InputError(
                    f"boundary.{key}: side {side} is named twice; put its conditions in one list"
                )
            texts[side] = document.sources(f"boundary.{key}", value, vocabulary)
    if is_box:
        rest = texts.pop("all", [])
        texts = {side: texts.get(side, rest) for axis in domain.axes for side in (f"{axis}-", f"{axis}+")}
    periodic = {side for side, given in texts.items() if any(map(_says_periodic, given))}
    for side in sorted(periodic):
        if not is_box:
            raise InputError(f"{texts[side][0].key}: only a box whose sides are whole can be periodic")
        if len(texts[side]) > 1 or not {f"{side[0]}-", f"{side[0]}+"} <= periodic:
            message = f'a periodic axis has no other conditions; write {side[0]} = "periodic" alone'
            raise InputError(f"{texts[side][0].key}: {message}")
    bounded = {side: given for side, given in texts.items() if given and side not in periodic}
    return bounded, frozenset(side[0] for side in periodic)


def read_conditions(
    texts: Sequence[Source], side: str | None, fields: Sequence[str], scope: Scope
) -> tuple[Condition, ...]:
    """`side` is that of a box, or None on a region or a mesh."""
    jets, normal = scope.jets, side[0] if side else "n"
    parts = [_split(text, side, fields, replace(scope, on_boundary=True)) for text in texts]
    orders = [{f: n for f in fields if (n := jets.order(operator, f, normal)) >= 0} for operator, _ in parts]
    # A condition on several fields, such as a traction, goes to one that still lacks its own.
    owners: dict[int, str] = {}
    for index in sorted(range(len(texts)), key=lambda index: len(orders[index])):
        taken = Counter(owners.values())
        owners[index] = min(orders[index], key=lambda f: (taken[f], -orders[index][f]))
    conditions, seen = [], Counter[str]()
    for index, (operator, value) in enumerate(parts):
        seen[owner := owners[index]] += 1
        key = owner if seen[owner] == 1 else f"{owner}:{seen[owner]}"
        conditions.append(Condition(operator, value, key, texts[index].understood()))
    return tuple(conditions)


def _says_periodic(source: Source) -> bool:
    return source.text.strip().lower() == "periodic"


def _split(text: Source, side: str | None, fields: Sequence[str], scope: Scope) -> tuple[sp.Expr, sp.Expr]:
    if "=" not in text.text:
        example = f'"{fields[0]} = 0", "{fields[0]}_n = 0" or "periodic"'
        raise InputError(f"{text.key}: {text.text!r:.40} is not a condition; write for example {example}")
    jets, unknowns = scope.jets, replace(scope.jets, names=tuple(fields))
    equation = read_equation(text, scope)
    residual = equation.residual if unknowns.found_in(equation.left) else -equation.residual
    if side:
        outward = 1 if side[1] == "+" else -1
        along_axis = {
            symbol: outward ** subscript.count("n") * jets.symbol(name, subscript.replace("n", side[0]))
            for symbol, (name, subscript) in jets.found_in(residual).items()
        }
        normal = {
            sp.Symbol(f"n_{axis}"): sp.Integer(outward * (axis == side[0])) for axis in jets.coordinates
        }
        normal = {
            symbol: value for symbol, value in normal.items() if not {symbol.name, "n"} & scope.declared
        }
        residual = residual.xreplace(normal | along_axis)
    operator, rest = separate(residual, unknowns)
    if operator == 0:
        raise text.error(f"this condition holds no field; the fields are {', '.join(fields)}", 0)
    return operator, -rest


def separate(expression: sp.Expr, fields: Jets) -> tuple[sp.Expr, sp.Expr]:
    """The terms that hold a field, and the others. Only factors without a field are multiplied out."""
    if not fields.found_in(expression):
        return sp.S.Zero, expression
    if expression.is_Add:
        held, free = zip(*(separate(term, fields) for term in expression.args), strict=True)
        return sp.Add(*held), sp.Add(*free)
    if expression.is_Mul:
        factor, rest = expression.as_independent(*fields.found_in(expression), as_Add=False)
        if rest.is_Add:
            held, free = separate(rest, fields)
            return factor * held, factor * free
    return expression, sp.S.Zero
