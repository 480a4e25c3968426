"""The problem language as MathML, which browsers and notebooks set without a script.

It works on the syntax tree, so terms keep their order and ``div(k*grad(u))`` is not written out.
"""

import re
from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

from sympy.printing.pretty.pretty_symbology import greek_unicode

from pdesmith.errors import InputError
from pdesmith.language.syntax import Source
from pdesmith.language.tree import FRACTIONAL, Node

_SIGNS = {"-": "−", "<=": "≤", ">=": "≥"}
_NABLAS = {
    "grad": '<mi mathvariant="normal">∇</mi>',
    "div": '<mi mathvariant="normal">∇</mi><mo>⋅</mo>',
    "laplace": '<msup><mi mathvariant="normal">∇</mi><mn>2</mn></msup>',
}
_THIN_SPACE = '<mspace width="0.17em"></mspace>'
_MINUS = '<mo form="prefix">−</mo>'
_LOOSE = ("sum", "comparison", "and", "or")


def typeset(text: str) -> str:
    """HTML for an equation or an expression. Whatever does not parse is shown as the text that it is."""
    try:
        sides = Source("", text).sides()
    except InputError:
        return f"<code>{escape(text)}</code>"
    # Browsers do not break a formula, so each term is one, and a long equation wraps between them.
    pieces = [piece for sign, side in zip(("", "="), sides, strict=False) for piece in _terms(sign, side)]
    formulas = "<wbr>".join(f'<math displaystyle="true">{piece}</math>' for piece in pieces)
    return f'<span role="math" aria-label="{escape(text)}">{formulas}</span>'


def typeset_tables(document: Mapping[str, Any]) -> str:
    """HTML for everything in a problem file but its equations."""
    rows = "".join(
        f'<tr><th style="text-align: left">{name.capitalize()}</th><td style="text-align: left">'
        + "<br>".join(_entry(name, key, value) for key, value in table.items())
        + "</td></tr>"
        for name, table in document.items()
        if isinstance(table, Mapping)
    )
    return f"<table>{rows}</table>"


def _entry(table: str, key: str, value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{typeset(key)}: {escape(value['variable'])} in <code>{escape(value['file'])}</code>"
    if table == "boundary":
        texts = value if isinstance(value, list) else [value]
        return f"{escape(key)}: " + ", ".join(typeset(t) if "=" in t else escape(t) for t in texts)
    if isinstance(value, float) and float(f"{value:g}") == value:
        value = f"{value:g}"
    if table not in ("domain", "fit"):
        return (
            f"{escape(key)}: {typeset(value)}"
            if table in ("sides", "events")
            else typeset(f"{key} = {value}")
        )
    if isinstance(value, list):
        return typeset(f"{value[0]} <= {key} <= {value[-1]}")
    return f"{escape(key)}: <code>{escape(str(value))}</code>"


def _terms(sign: str, node: Node) -> Iterator[str]:
    addends = node.children if node.kind == "sum" else (node,)
    for before, addend in zip((sign, *node.operators), addends, strict=False):
        is_bare = before not in ("+", "-") and addend.kind != "sum"
        yield (_operator(before) if before else "") + (_set(addend) if is_bare else _factor(addend))


def _set(node: Node) -> str:
    """One MathML element."""
    parts = node.children
    match node.kind:
        case "number":
            return _number(node.text)
        case "name":
            return _name(node.text)
        case "call":
            return _call(node)
        case "tuple":
            return _bracketed("<mo>,</mo>".join(map(_set, parts)))
        case "negate":
            return _row(_MINUS + _factor(parts[0]))
        case "power":
            is_plain = parts[0].kind in ("name", "tuple") or parts[0].text.replace(".", "").isdigit()
            base = _set(parts[0]) if is_plain or parts[0].text == "abs" else _bracketed(_set(parts[0]))
            return f"<msup>{base}{_set(parts[1])}</msup>"
        case "product":
            return _product(node)
        case "sum":
            return _row("".join(_terms("", node)))
        case "comparison":
            rest = (
                _operator(sign) + _set(part) for sign, part in zip(node.operators, parts[1:], strict=True)
            )
            return _row(_set(parts[0]) + "".join(rest))
    tests = (_bracketed(_set(part)) if part.kind in ("and", "or") else _set(part) for part in parts)
    return _row(f"<mtext>&nbsp;{node.kind}&nbsp;</mtext>".join(tests))


def _product(node: Node) -> str:
    factors, minus = list(node.children), ""
    if factors[0].kind == "negate":
        factors[0], minus = factors[0].children[0], _MINUS
    signs = ("*", *node.operators)
    above, below = ([f for f, s in zip(factors, signs, strict=True) if s == sign] for sign in "*/")
    if not below:
        return _row(minus + _side_by_side(above))
    top, bottom = (_set(part[0]) if len(part) == 1 else _row(_side_by_side(part)) for part in (above, below))
    return _row(f"{minus}<mfrac>{top}{bottom}</mfrac>")


def _side_by_side(factors: list[Node]) -> str:
    """A dot stands before a number, so that 2*3 is not read as 23, nor 2*(1/3) as a mixed fraction."""
    first, *rest = map(_factor, factors)
    return first + "".join(
        ("<mo>⋅</mo>" if re.match(r"(<mrow>|<msup>|<mfrac>)*<mn>", factor) else _THIN_SPACE) + factor
        for factor in rest
    )


def _factor(node: Node) -> str:
    markup = _set(node)
    return _bracketed(markup) if node.kind in _LOOSE or markup.startswith(f"<mrow>{_MINUS}") else markup


def _call(node: Node) -> str:
    name = node.text
    arguments = "<mo>,</mo>".join(map(_set, node.children))
    if name == FRACTIONAL:
        operator = _bracketed(f'{_MINUS}<mi mathvariant="normal">Δ</mi>')
        return _row(f"<msup>{operator}{_set(node.children[1])}</msup>{_set(node.children[0])}")
    if name == "sqrt":
        return f"<msqrt>{arguments}</msqrt>"
    if name == "abs":
        return _bracketed(arguments, "||")
    if name == "conj":
        return f'<mover accent="true">{_row(arguments)}<mo>‾</mo></mover>'
    if name in _NABLAS or re.fullmatch(r"d[a-z]", name):
        operator = _NABLAS.get(name) or f'<msub><mi mathvariant="normal">∂</mi><mi>{name[1]}</mi></msub>'
        is_bare = name in _NABLAS and node.children[0].kind == "name"
        return _row(operator + (arguments if is_bare else _bracketed(arguments)))
    return _row(_name(name) + _bracketed(arguments))


def _name(name: str) -> str:
    stem, _, subscript = name.rpartition("_")
    if stem and subscript:
        letters = subscript if re.fullmatch(r"[xyzrtn]+", subscript) else [subscript]
        return f"<msub>{_name(stem)}{_row(''.join(map(_name, letters)))}</msub>"
    if numbered := re.fullmatch(r"(\D+)(\d+)", name):
        return f"<msub>{_name(numbered[1])}<mn>{numbered[2]}</mn></msub>"
    return f"<mi>{escape(greek_unicode.get(name, name))}</mi>"


def _number(text: str) -> str:
    digits, _, exponent = text.lower().partition("e")
    if not exponent:
        return f"<mn>{digits}</mn>"
    power = f"<msup><mn>10</mn><mn>{'−' * exponent.startswith('-')}{exponent.lstrip('+-0') or 0}</mn></msup>"
    return power if digits == "1" else _row(f"<mn>{digits}</mn><mo>×</mo>{power}")


def _operator(sign: str) -> str:
    return f'<mo form="infix">{escape(_SIGNS.get(sign, sign))}</mo>'


def _bracketed(markup: str, pair: str = "()") -> str:
    stretchy = str("<mfrac>" in markup or "<msqrt>" in markup).lower()
    left, right = (f'<mo stretchy="{stretchy}" lspace="0" rspace="0">{sign}</mo>' for sign in pair)
    return _row(left + markup + right)


def _row(markup: str) -> str:
    return f"<mrow>{markup}</mrow>"
