"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable
from typing import Any

from pdesmith.errors import InputError

_SIGNS = str.maketrans(
    {"−": "-", "–": "-", "‐": "-", "‑": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "’": "'"}
)
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("+"), ord(":") + 1)}
_DIGITS = str.maketrans("123456789", "0" * 9)
_PLAIN = {mark: re.compile(rf"-?[0-9]+(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)?") for mark in ".,"}
_EXPONENT = r"(?:[eEdD][-+]?\d+)?"
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"
    )
    for mark, other in (".,", ",.")
}
_COMPLEX = re.compile(r"\(?[-+]?(?:[\d.]+(?:[eE][-+]?\d+)?[-+])?[\d.]+(?:[eE][-+]?\d+)?[ij]\)?")
_NO_VALUE = re.compile(
    r"(?i)|#.*|[-+]?(nan|inf|infinity|1\.#\w+)|n[./]?a\.?|n\.?d\.?|null|none|missing|indeterminate|[-—?.*]+"
)


def tidy(text: str) -> str:
    return (text if text.isascii() else text.translate(_SIGNS | _FULL_WIDTH)).strip().lstrip("'")


def tidied(cells: Iterable[Any], mark: str) -> list[Any]:
    """Texts made tidy, and those that are plainly numbers, as nearly all are, made numbers at once."""
    is_plain = _PLAIN[mark].fullmatch
    return [
        cell if not isinstance(cell, str) else float(cell.replace(",", ".")) if is_plain(cell) else tidy(cell)
        for cell in cells
    ]


def is_number(cell: object) -> bool:
    """Under either decimal mark."""
    if not isinstance(cell, str):
        return isinstance(cell, int | float) and not isinstance(cell, bool) and cell == cell
    text = tidy(cell)
    return any(pattern.fullmatch(text) for pattern in (*_NUMBER.values(), _COMPLEX))


def is_misspelt(cell: object) -> bool:
    """Digits and no letters, as in ``(0.5)``, ``0.5-`` or ``<0.1``: a value, but not a readable one."""
    return isinstance(cell, str) and bool(re.fullmatch(r"[\W\d]*", cell) and re.search(r"\d", cell))


def is_no_value(cell: object) -> bool:
    return bool(_NO_VALUE.fullmatch(tidy(cell))) if isinstance(cell, str) else cell is None or cell != cell


def number(text: str, mark: str) -> complex | None:
    """The value of a tidy text under a decimal mark, which makes the other mark a thousands separator."""
    if _NUMBER[mark].fullmatch(text):
        digits = re.sub(r"[, ']" if mark == "." else r"[. ']", "", text)
        return float(digits.replace(",", ".").lower().replace("d", "e"))
    if _COMPLEX.fullmatch(text):
        try:
            return complex(text.replace("i", "j"))
        except ValueError:
            return None
    return None


def decimal_mark(cells: Iterable[object]) -> str:
    """One mark holds for a whole table. ``0,5`` or ``1.25`` settles it; ``1,234`` alone does not."""
    proofs: dict[str, list[str]] = {".": [], ",": []}
    open_cases = []
    forms = {
        (cell.translate(_DIGITS), cell.lstrip(" +-−")[:1]): cell for cell in cells if isinstance(cell, str)
    }
    for text in map(tidy, forms.values()):
        fitting = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text)]
        if len(fitting) == 1:
            proofs[fitting[0]].append(text)
        elif fitting and ("," in text or "." in text):
            open_cases.append(text)
    commas = [text for text in open_cases if "," in text]
    if proofs["."] and proofs[","] and open_cases:
        raise InputError(
            f"it mixes decimal points ({proofs['.'][0]}) with decimal commas ({proofs[','][0]}), "
            f"so {open_cases[0]} has two meanings; use one mark throughout"
        )
    if commas and not (proofs["."] or proofs[","]):
        raise InputError(
            f"the comma in {commas[0]} may be a decimal comma or a thousands separator; "
            "save the numbers with a decimal point and no separators"
        )
    return "," if len(proofs[","]) > len(proofs["."]) else "."
