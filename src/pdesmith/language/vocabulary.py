"""What the names around a text are, which decides how ``ν``, ``Δu``, ``2πx`` and ``k(...)`` are read."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from pdesmith.language import latex
from pdesmith.language.functions import CONSTANTS, FUNCTIONS, OTHER_SPELLINGS
from pdesmith.language.tokens import (
    LOWERED,
    TextError,
    Token,
    after_exponent,
    is_name,
    is_script,
    normal_name,
)

VECTOR_OPERATORS = ("grad", "div", "laplace")
_LONGEST_RUN = 32
_FIRST_FACTOR = re.compile(r"([Α-Ωα-ω](?:_?[0-9]+)?|[A-Za-z][A-Za-z0-9]*(?=[Α-Ωα-ω]))(?=[^\W\d_])")


def is_operator(name: str, coordinates: Sequence[str]) -> bool:
    return name in VECTOR_OPERATORS or name in [f"d{letter}" for letter in (*"xyzt", *coordinates)]


@dataclass(frozen=True)
class Vocabulary:
    """A name that is declared as it is typed is never read as anything else."""

    coordinates: tuple[str, ...] = ()
    parameters: frozenset[str] = frozenset()
    definitions: frozenset[str] = frozenset()
    fields: frozenset[str] = frozenset()
    vectors: frozenset[str] = frozenset()
    """Those of the definitions that are vectors."""
    free: re.Pattern[str] | None = None
    """The names that need no declaration, being constants to be fitted."""
    is_literal: bool = False
    """Every name is taken as it stands."""

    @cached_property
    def declared(self) -> frozenset[str]:
        return self.parameters | self.definitions | self.fields | {*self.coordinates}

    def is_free(self, name: str) -> bool:
        return bool(self.free and self.free.fullmatch(name)) and name not in self.declared

    def is_function(self, name: str) -> bool:
        is_built_in = name in (*FUNCTIONS, *OTHER_SPELLINGS, *VECTOR_OPERATORS, "dot")
        return is_built_in and name not in self.declared

    def is_factor(self, name: str) -> bool:
        """Whether a bracket after this name can only multiply it."""
        if name in FUNCTIONS or name in OTHER_SPELLINGS or is_operator(name, self.coordinates):
            return False
        is_built_in = name in CONSTANTS and name not in self.declared and not self.free
        return is_built_in or name in self.parameters or name in self.coordinates

    def is_derivative(self, name: str) -> bool:
        stem, _, subscript = name.rpartition("_")
        is_subscript = bool(stem and subscript) and set(subscript) <= {*self.coordinates, "n"}
        return is_subscript and name not in self.declared

    def may_be_field(self, name: str) -> bool:
        """Or the derivative of one. Before the fields are found, any undeclared name may be."""
        stem = name.rpartition("_")[0] if self.is_derivative(name) else name
        return stem in self.fields or not (stem in self.declared or stem in CONSTANTS or self.is_free(stem))

    def knows(self, name: str) -> bool:
        return self.spelling(name) is not None or name in CONSTANTS or self.is_free(name)

    def spelling(self, name: str) -> str | None:
        """The declared name, or the derivative of one, that this is a spelling of."""
        if name in self.declared:
            return name
        stem, _, subscript = name.rpartition("_")
        varying = self.fields | self.definitions
        if stem in varying and self.is_derivative(name):
            return name
        if found := self._by_spelt_name.get(latex.spelt_out(name)):
            return found
        found = stem if stem in varying else self._by_spelt_name.get(latex.spelt_out(stem))
        derivative = f"{found}_{self.letters(subscript)}"
        return derivative if found in varying and self.is_derivative(derivative) else None

    def as_product(self, name: str, is_raised: bool = False) -> str | None:
        """The fewest known names that make up an unknown one: ``u*u_x`` for uu_x, ``I*x^2`` for ix2."""
        if len(name) > _LONGEST_RUN or self.knows(name):
            return None
        found: dict[int, list[str]] = {0: []}
        for start, end in combinations(range(len(name) + 1), 2):
            part = name[start:end]
            factor = part if self.knows(part) else self.spelling(re.sub(r"(?<=\D)(?=\d+$)", "_", part))
            if not factor and part[-1] in "23456789" and self.knows(part[:-1]):
                factor = f"{part[:-1]}^{part[-1]}"
            elif not factor and (part == "i" or (is_raised and name[start:] == "e")):
                factor = "I" if part == "i" else "e"
            if factor and start in found:
                factors = [*found[start], factor]
                found[end] = min(found.get(end, factors), factors, key=len)
        return "*".join(found.get(len(name), ())) or None

    def letters(self, subscript: str) -> str:
        """With each Greek coordinate as its letter."""
        for letter in self.coordinates:
            subscript = subscript.replace(latex.spelt_out(letter), letter)
        return subscript

    @cached_property
    def _by_spelt_name(self) -> dict[str, str]:
        return {latex.spelt_out(name): name for name in sorted(self.declared, reverse=True)}


def respelled(tokens: Sequence[Token], vocabulary: Vocabulary) -> list[Token]:
    """With each name as it is declared, and with Δ as a sign where it is the Laplacian."""
    parted = [part for token in tokens for part in _parted(token, vocabulary)]
    read: list[Token] = []
    index = 0
    while index < len(parted):
        token = parted[index]
        if token.kind == "name" and (token.text == "Δ" or token.typed == "\\Delta"):
            token, index = _delta(parted, index, vocabulary)
        read.append(_as_declared(token, vocabulary) if token.kind == "name" else token)
        index += 1
    _check_variants(parted, vocabulary)
    return read


def _parted(token: Token, vocabulary: Vocabulary) -> Iterator[Token]:
    """A run of letters parts at its Greek ones, as in ``2πx``. Not so ux or φx, which may be derivatives."""
    while token.kind == "name" and len(token.text) < _LONGEST_RUN and not vocabulary.knows(token.text):
        first = _FIRST_FACTOR.match(token.text)
        if not first or not (first[0] == "Δ" or vocabulary.knows(first[0])):
            break
        rest, typed = token.text[first.end() :], token.typed[first.end() :]
        is_varying = vocabulary.spelling(first[0]) in vocabulary.fields | vocabulary.definitions
        if is_script(typed[:1] or " ") or (is_varying and {*rest} <= {*vocabulary.coordinates}):
            break
        yield token._replace(text=first[0], typed=first[0])
        token = Token("name", rest, token.start + first.end(), "", typed)
        if rest.startswith("Δ") and rest in vocabulary.declared:
            _check_difference(token, rest[1:], vocabulary)
    yield token


def _delta(tokens: Sequence[Token], index: int, vocabulary: Vocabulary) -> tuple[Token, int]:
    """A declared Δ, a declared difference such as ΔT, or the Laplacian; and the last index that it takes."""
    token, following = tokens[index : index + 2]
    if following.kind == "name":
        for name in (f"Δ{following.text}", f"Δ_{following.text}"):
            if (found := vocabulary.spelling(name)) in vocabulary.declared:
                _check_difference(token, following.text, vocabulary)
                return token._replace(text=str(found)), index + 1
    operand = tokens[after_exponent(tokens, index + 1)]
    if vocabulary.spelling("Δ") or not operand.begins_factor:
        return token, index
    name = vocabulary.spelling(operand.text) or operand.text
    if operand.kind == "name" and (vocabulary.is_factor(name) or vocabulary.is_free(name)):
        raise TextError(
            f"Δ{name} is not declared, and {name} is no field to take the Laplacian of", token.start
        )
    return token._replace(kind="sign", text="Δ"), index


def _check_difference(token: Token, name: str, vocabulary: Vocabulary) -> None:
    if vocabulary.spelling(name) in vocabulary.fields:
        message = f"is this the Laplacian, or the declared difference? Write laplace({name}), or set the "
        raise TextError(f"{message}name apart exactly as it is declared", token.start)


def _as_declared(token: Token, vocabulary: Vocabulary) -> Token:
    name = token.text
    if name in CONSTANTS and not token.typed.startswith("\\"):
        return token
    lowered = normal_name(re.sub(f"(?<=[^_{LOWERED}])(?=[{LOWERED}]+$)", "_", token.typed[:_LONGEST_RUN]))
    found = vocabulary.spelling(name)
    if not found and not vocabulary.is_free(name) and is_name(lowered) and lowered.replace("_", "") == name:
        found = vocabulary.spelling(lowered) or lowered
    name = found or {"log_10": "log10"}.get(name, name)
    is_bold = token.typed.startswith((*(f"\\{font}" for font in latex.BOLD), "\\hat", "n\u0302"))
    if is_bold and name == "n" and name in vocabulary.declared - vocabulary.definitions:
        raise TextError("n is declared, which hides the normal; write u_n, or n_x and n_y", token.start)
    if is_bold and name != "n" and name not in vocabulary.definitions:
        raise TextError(f'define the vector, as in [definitions] {name} = "(1, 0)"', token.start)
    return token._replace(text=name)


def _check_variants(tokens: Sequence[Token], vocabulary: Vocabulary) -> None:
    r"""A paper that has both \phi and \varphi means two things by them."""
    names = {token.text for token in tokens if token.kind == "name"}
    for token in tokens:
        if token.text in latex.VARIANTS and (usual := token.text[3:]) in names:
            found = vocabulary.spelling(usual)
            if found and found == vocabulary.spelling(token.text):
                raise TextError(
                    f"are {usual} and {token.text} one thing? Use one, or declare both", token.start
                )
