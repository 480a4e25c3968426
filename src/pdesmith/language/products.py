"""Products without a sign. Where readers would differ on what is multiplied, the writer is asked."""

import re
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from itertools import dropwhile

from pdesmith.language.functions import CONSTANTS
from pdesmith.language.tokens import BRACKETS, VULGAR, TextError, Token, is_script
from pdesmith.language.tree import Node, call, is_vector, plain_text
from pdesmith.language.vocabulary import Vocabulary

_UNITS = re.compile(r"[kcmnμM]?(m|s|g|Pa|W|J|N|Hz|V|mol)|K|C|A|h|min|bar|rad|deg")
_NORMAL = Node("name", 0, "n")


class Ending(Enum):
    """How a factor ends, if what follows it might still belong to it."""

    CLOSED = auto()
    FIELD = auto()
    """``u``, ``u'`` or ``∂u/∂x``, which a bracket might evaluate."""
    FUNCTION = auto()
    """``sin x``"""
    OPERATOR = auto()
    """``∂_x u``"""
    BRACKETED_OPERATOR = auto()
    """``∂_x (1 + u)``, which books continue with ``∂_x u``"""
    HARMONIC = auto()
    """``sin(n + 1)``, which books continue with ``x``"""
    WHOLE_EXPONENT = auto()
    """``u^2``"""
    EXPONENT = auto()
    """``u^m``"""
    EXPONENTIAL = auto()
    """``e^k`` or ``u^-k``"""


ARGUMENT = "where does the argument end? Put it in brackets, as in sin(2*x) or sin(2)*x"
OPERAND = "what is differentiated? Use brackets, as in ∂_x(u^2) or (∂_x u)^2"
_REACH = "how far does the derivative reach? Write ∂_x(k*u) or (∂_x k)*u"
_EXPONENT = "where does the exponent end? Write u^(2*n) or u^2*n"


def check_adjacent(ending: Ending, before: Token, ahead: Sequence[Token], is_function: bool) -> None:
    """Before a factor that has no sign. `ahead` are the next tokens."""
    if (ahead[0].text, ahead[1].text) == ("{", "\\frac"):  # braces that only hold a fraction together
        ahead = [ahead[1]._replace(gap=ahead[0].gap), *ahead[2:]]
    token = ahead[0]
    is_bracket = token.text in BRACKETS and token.text != "\\lvert"
    touches = not token.gap and not token.typed.startswith("\\")
    if token.kind == "number":
        message = f"an operator is missing before {token.text!r}; write products with *, and powers with ^"
    elif is_script(token.typed[0]):
        message = "write a power with ^, and a derivative as u_x"
    elif "\n" in token.gap or "\r" in token.gap:
        message = "an operator is missing between these lines; write products with *"
    elif "quad" in token.gap:
        message = "is this a factor, or a remark beside the equation? Write * before it, or leave it out"
    elif touches and token.typed in VULGAR and before.kind != "number":
        message = f"is this a factor or an exponent? Write *{token.typed} or ^{token.typed}"
    elif before.kind == "number" and touches and _may_be_exponent(before, ahead):
        message = "is the letter part of the number? Write 2e-3*u, or 2*e - 3*u"
    elif ending in (Ending.FUNCTION, Ending.HARMONIC) and not is_function:
        message = ARGUMENT
    elif ending in (Ending.OPERATOR, Ending.BRACKETED_OPERATOR):
        message = _REACH
    elif ending is Ending.FIELD and is_bracket:
        message = "is this a product, or a value at a point? For a product write *(...); leave out arguments"
    elif ending is Ending.EXPONENTIAL or (
        touches and (ending is Ending.EXPONENT or (ending is Ending.WHOLE_EXPONENT and not is_bracket))
    ):
        message = _EXPONENT
    elif token.text == "|" and ahead[1].text in ("+", "-"):
        message = "does this bar open or close? Write abs(...)"
    elif is_bracket and _holds_arguments(ahead):
        name = before.text if before.kind == "name" else ""
        message = f"is this a product, or a value at a point? For a product write {name}*(...)"
    elif before.kind == "number" and _is_numeric_fraction(ahead):
        message = "is this a mixed number or a product? Write 2 + 1/2 or 2*(1/2)"
    else:
        return
    raise TextError(message, token.start)


def check_signed(
    ending: Ending, factor: Node, sign: Token, is_function: bool, vocabulary: Vocabulary
) -> None:
    """Before a factor with a sign. ``∇u·∇v`` and ``∇p/ρ`` are usual; ``∂_x k*u`` is unclear."""
    if ending is Ending.FUNCTION and not is_function:
        raise TextError(ARGUMENT, sign.start)
    if ending is Ending.OPERATOR:
        innermost = [*factor.walk()][-1]
        is_of_field = innermost.kind == "name" and vocabulary.may_be_field(innermost.text)
        if not {"·": is_vector(factor, ()), "/": is_of_field}.get(sign.text):
            raise TextError(_REACH, sign.start)


def ending_of_call(node: Node, vocabulary: Vocabulary, in_braces: bool = False) -> Ending:
    r"""Braces are not printed, so ``\sin{\pi}x`` looks like the sine of πx."""
    names = [part.text for part in node.walk() if part.kind == "name"]
    is_constant = all(name in vocabulary.parameters or vocabulary.is_free(name) for name in names)
    if in_braces and {*names} <= {*vocabulary.parameters, *CONSTANTS}:
        return Ending.HARMONIC
    is_harmonic = node.text in ("sin", "cos", "sinh", "cosh") and node.children[0].kind == "sum"
    return Ending.HARMONIC if is_harmonic and is_constant else Ending.CLOSED


def check_units(tokens: Sequence[Token], vocabulary: Vocabulary) -> None:
    """``5 m`` is no product, even where a mass m is declared."""
    start = max((index + 1 for index, token in enumerate(tokens) if token.text == "="), default=0)
    value = tokens[start + (tokens[start].text == "-") : -1]
    if len(value) < 2 or value[0].kind != "number" or not value[1].gap or not value[1].begins_factor:
        return
    names = [token.text for token in value if token.kind == "name"]
    is_constant = {*names}.isdisjoint({*vocabulary.fields, *vocabulary.coordinates, *vocabulary.definitions})
    is_sum = any(token.text in ("+", "-") and token.gap for token in value)
    if names and is_constant and not is_sum and all(map(_UNITS.fullmatch, names)):
        message = f"is {names[0]} a unit? Leave units out; for a product write {value[0].text}*{names[0]}"
        raise TextError(message, value[1].start)


def product_of(factors: list[Node], signs: list[str], vocabulary: Vocabulary) -> Node:
    """A dot between two vectors is their scalar product, and between anything else a plain one."""
    if "·" in signs:
        names = vocabulary.vectors | ({"n"} if is_normal(_NORMAL, vocabulary) else set())
        vectors = [index for index, factor in enumerate(factors) if is_vector(factor, names)]
        if len(vectors) == 2 and "·" in signs[vectors[0] : vectors[1]]:
            first, second = vectors
            if signs[second - 1] != "/" and (flux := _flux(factors[first], factors[second], vocabulary)):
                rest = [*factors[:first], flux, *factors[first + 1 : second], *factors[second + 1 :]]
                return product_of(rest, signs[: second - 1] + signs[second:], vocabulary)
            cut = signs.index("·", vectors[0])
            left = product_of(factors[: cut + 1], signs[:cut], vocabulary)
            right = product_of(factors[cut + 1 :], signs[cut + 1 :], vocabulary)
            return call("dot", left.start, left, right)
    plain = tuple(sign.replace("·", "*") for sign in signs)
    return Node("product", factors[0].start, "", tuple(factors), plain) if signs else factors[0]


def is_normal(node: Node, vocabulary: Vocabulary) -> bool:
    return node == _NORMAL and not (vocabulary.knows("n") or vocabulary.is_literal)


def along_normal(vector: Node, vocabulary: Vocabulary) -> Node:
    """Its outward component, with ``u_n`` for the gradient of a field."""
    if vector.kind in ("sum", "negate", "product"):
        parts = (
            along_normal(part, vocabulary) if is_vector(part, vocabulary.vectors) else part
            for part in vector.children
        )
        return replace(vector, children=tuple(parts))
    if vector.text == "grad" and [part.kind for part in vector.children] == ["name"]:
        name = vector.children[0].text
        derivative = name + ("n" if vocabulary.is_derivative(name) else "_n")
        if vocabulary.may_be_field(name) and derivative not in vocabulary.declared:
            return Node("name", vector.start, derivative)
    return call("dot", vector.start, replace(_NORMAL, start=vector.start), vector)


def _flux(first: Node, second: Node, vocabulary: Vocabulary) -> Node | None:
    """The scalar product of two vectors, if one is the outward normal."""
    if first.kind == "negate" and (flux := _flux(first.children[0], second, vocabulary)):
        return replace(first, children=(flux,))
    normal, other = (first, second) if first == _NORMAL else (second, first)
    return along_normal(other, vocabulary) if is_normal(normal, vocabulary) else None


def above_or_below(factors: list[Node], signs: list[str], following: Node, vocabulary: Vocabulary) -> str:
    """The question for ``1/2u``."""
    above = product_of([product_of(factors, signs, vocabulary), following], ["*"], vocabulary)
    below = product_of(
        [*factors[:-1], product_of([factors[-1], following], ["*"], vocabulary)], signs, vocabulary
    )
    return f"is this above or below the line? Write {plain_text(above)} or {plain_text(below)}"


def _may_be_exponent(number: Token, ahead: Sequence[Token]) -> bool:
    """As in ``2e-3u``, or in Fortran's ``1d-3``."""
    following = "".join(token.gap + token.text for token in ahead[:3])
    return "e" in number.text.lower() or bool(re.match(r"[dD][-+]?[0-9]", following))


def _holds_arguments(ahead: Sequence[Token]) -> bool:
    """As in ``k(x)``, ``k(-1)`` or ``k(x, y)``."""
    inside = list(dropwhile(lambda token: token.text in ("(", "[", "{", "-"), ahead))
    return len(inside) > 1 and inside[0].kind in ("name", "number") and inside[1].text in (",", ")", "]", "}")


def _is_numeric_fraction(ahead: Sequence[Token]) -> bool:
    shape = ["1" if token.text.isdigit() else token.text for token in ahead[:7]]
    return shape == ["\\frac", "{", "1", "}", "{", "1", "}"]
