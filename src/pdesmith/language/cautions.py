"""Readings that are valid but may not be what the writer meant."""

import re
from collections.abc import Iterable, Iterator

from pdesmith.language.escapes import ADVICE, may_hide_nu
from pdesmith.language.naming import names_in
from pdesmith.language.syntax import Source
from pdesmith.language.vocabulary import Vocabulary

_CONSTANTS = {"E": "Euler's number, 2.718", "I": "the imaginary unit"}
_COMPLEX_NUMBER = re.compile(r"[-+.\de]+ [-+] [-+.\de]+\*I")
_LEIBNIZ = re.compile(r"\bd\s*/\s*d\w\s*\(")


def cautions(sources: Iterable[Source], vocabulary: Vocabulary) -> Iterator[str]:
    """`sources` are all the formulas of a problem."""
    users: dict[str, str] = {}
    for source in sources:
        if not _COMPLEX_NUMBER.fullmatch(source.text) or "I" in vocabulary.declared:
            users = dict.fromkeys(names_in(source.sides()), source.key) | users
        if may_hide_nu(source.text):
            yield f"{source.key}: a line begins with u; if that was typed as \\nu, {ADVICE}"
        if "d" in vocabulary.declared and (found := _LEIBNIZ.search(source.text)):
            yield f"{source.key}: d is declared, so {found[0]}...) is a quotient; for a derivative drop d/"
    for name, meaning in _CONSTANTS.items():
        if name in users and name not in vocabulary.declared:
            yield f"{users[name]}: {name} is not declared, so it is taken as {meaning}"
    for name in sorted(vocabulary.parameters - users.keys()):
        yield f"parameters.{name} is never used"
