"""Leibniz's notation with an ordinary d: where ``du/dt`` is a derivative, each d becomes the token ∂."""

import re
from collections.abc import Mapping, Sequence

from pdesmith.language.tokens import TextError, Token, after_exponent, closing_brackets, is_name
from pdesmith.language.vocabulary import Vocabulary

_NUMERATOR = re.compile(r"d([2-9]?)(.*)")


def with_partials(tokens: Sequence[Token], vocabulary: Vocabulary) -> list[Token]:
    closing = closing_brackets(tokens)
    letter = f"[{''.join(vocabulary.coordinates)}xyztn][2-9]?"
    differential = re.compile(f"(?:d{letter})+")
    replaced: dict[int, list[Token]] = {}
    for index, token in enumerate(tokens):
        parts = _NUMERATOR.fullmatch(token.text) if token.kind == "name" else None
        if not parts or index in replaced or (parts[2] and not is_name(parts[2])):
            continue
        below = _denominator(tokens, index, closing)
        if below is None or _is_quotient(tokens, index, below, vocabulary):
            continue
        found = {}
        while True:
            this = tokens[below]
            if differential.fullmatch(this.text) and this.text not in vocabulary.declared:
                names = re.findall(f"d({letter})", this.text)
                found[below] = [part for name in names for part in _partial(this, "", name)]
            elif this.text == "d" and re.fullmatch(letter, vocabulary.letters(tokens[below + 1].text)):
                found[below] = _partial(this, "", "")
                below += 1
            else:
                break
            below = after_exponent(tokens, below + 1)
            if _denominator(tokens, below, closing):  # the next factor, as in du/dx dy/dt
                break
        if found and "d" in vocabulary.declared and any(tokens[place].typed == "d" for place in found):
            raise TextError(
                "d is declared, so is this a derivative? Write it with ∂ or a subscript", token.start
            )
        if found:
            replaced |= found | {index: _partial(token, parts[1], parts[2])}
    return [part for index, token in enumerate(tokens) for part in replaced.get(index, [token])]


def _denominator(tokens: Sequence[Token], index: int, closing: Mapping[int, int]) -> int | None:
    """Where the denominator begins, if the token at `index` begins a numerator."""
    if not tokens[index].text.startswith("d"):
        return None
    if index > 1 and (tokens[index - 2].text, tokens[index - 1].text) == ("\\frac", "{"):
        end = closing.get(index - 1)
        return end + 2 if end and tokens[end + 1].text == "{" else None
    end = after_exponent(tokens, index + 1)
    if re.fullmatch("d[2-9]?", tokens[index].text):
        end = closing[end] + 1 if end in closing else end + (tokens[end].kind == "name")
    return end + 1 if tokens[end].text == "/" else None


def _is_quotient(tokens: Sequence[Token], index: int, below: int, vocabulary: Vocabulary) -> bool:
    """Whether the numerator is a value: a declared name such as dp, or a declared d in ``d/dx(u)``."""
    name = tokens[index].text
    if name != "d":
        return vocabulary.knows(name)
    is_call = tokens[below].kind == "name" and tokens[below + 1].text == "("
    return name in vocabulary.declared and is_call


def _partial(token: Token, order: str, name: str) -> list[Token]:
    parts = [("sign", "∂", "∂"), ("number", order, order), ("name", name, token.typed[1 + len(order) :])]
    return [
        Token(kind, text, token.start, token.gap if kind == "sign" else "", typed)
        for kind, text, typed in parts
        if text
    ]
