"""Readings that are valid but may not be what the writer meant."""

import re
from collections.abc import Iterable, Iterator, Set

from pdesmith.language.escapes import ADVICE, may_hide_nu
from pdesmith.language.naming import names_in
from pdesmith.language.syntax import Source
from pdesmith.language.tree import Node, plain_text
from pdesmith.language.vocabulary import Vocabulary, is_operator

_CONSTANTS = {"E": "Euler's number, 2.718", "I": "the imaginary unit"}
_COMPLEX_NUMBER = re.compile(r"[-+.\de]+ [-+] [-+.\de]+\*I")
_LEIBNIZ = re.compile(r"\bd\s*/\s*d\w\s*\(")
_FLATTENED = "may have lost a raised exponent, and is read as it stands; write a power with ^"
_DOUBTS = {
    r"(?<![\w.^/])(?<![0-9.][eE][-−–+])(?<!\^[-−–])10[-−–][0-9]+": _FLATTENED,
    r"(?<![0-9.])[0-9.]+\s*(?:[×·⋅]|\\times)\s*10(?:\s*[-−–]\s*[0-9]+|[1-9][0-9]?(?![0-9.^]))": _FLATTENED,
    r"(?<= [-−–+] )[^-−–+()]{1,20}\)[-−–][0-9]+": _FLATTENED,
    r"(?<![\w.^])[0-9]+·(?!10)[0-9]+(?![0-9.])": "is read as a product; write decimals with a point",
    r"\^-?1/[0-9]+": "is read as a power and then a division; for a root write ^(1/2)",
}
"""Text that reads as one thing, and is often another one copied from a page."""
_STEP = re.compile(r"(?<![\w\\])\\?(H|δ|Θ|delta|Theta)\s*(?:\\left)?\([xyzt]\s*[-−–]")


def cautions(sources: Iterable[Source], vocabulary: Vocabulary, constants: Set[str]) -> Iterator[str]:
    """`sources` are all the formulas of a problem, and `constants` the names that do not vary."""
    users: dict[str, str] = {}
    for source in sources:
        if not _COMPLEX_NUMBER.fullmatch(source.text) or "I" in vocabulary.declared:
            users = dict.fromkeys(names_in(source.sides()), source.key) | users
        if may_hide_nu(source.text):
            yield f"{source.key}: a line begins with u; if that was typed as \\nu, {ADVICE}"
        if "d" in vocabulary.declared and (found := _LEIBNIZ.search(source.text)):
            yield f"{source.key}: d is declared, so {found[0]}...) is a quotient; for a derivative drop d/"
        doubts = ((re.search(pattern, source.text), doubt) for pattern, doubt in _DOUBTS.items())
        for doubt, text in {doubt: found[0] for found, doubt in doubts if found}.items():
            yield f"{source.key}: '{text}' {doubt}"
        for step in [step for step in _STEP.finditer(source.text) if vocabulary.spelling(step[1])][:1]:
            yield (
                f"{source.key}: '{step[0]}' begins a product, as the name is declared; write a step as "
                "where(x < a, 0, 1), a product with *"
            )
        for term in _vanishing(source.sides(), vocabulary, constants):
            yield f"{source.key}: {plain_text(term)} is zero, being the derivative of a constant"
    for name, meaning in _CONSTANTS.items():
        if name in users and name not in vocabulary.declared:
            yield f"{users[name]}: {name} is not declared, so it is taken as {meaning}"
    for name in sorted(vocabulary.parameters - users.keys()):
        yield f"parameters.{name} is never used"


def _vanishing(terms: Iterable[Node], vocabulary: Vocabulary, constants: Set[str]) -> Iterator[Node]:
    """Terms such as ``dt(q)``. Not ``dx(k)*u_x``, which is there for the case that k varies."""
    for term in terms:
        if term.kind in ("sum", "negate"):
            yield from _vanishing(term.children, vocabulary, constants)
        elif vocabulary.is_derivative(term.text) and term.text.rpartition("_")[0] in constants:
            yield term
        elif {*names_in([term])} <= constants:
            calls = (node for node in term.walk() if node.kind == "call")
            yield from (node for node in calls if is_operator(node.text, vocabulary.coordinates))
