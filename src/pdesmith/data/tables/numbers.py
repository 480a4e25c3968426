"""Numbers as people and spreadsheets write them, where pandas leaves them as text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from pdesmith.data.contents import Caveat
from pdesmith.data.dialect import Dialect
from pdesmith.errors import InputError

_SIGNS = str.maketrans("−–‐‑\u00a0\u202f\u2009’", "----   '")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("+"), ord(":") + 1)}
_DIGITS = str.maketrans("123456789", "0" * 9)
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:{other}\d\d)+{other}\d{{3}}|(?:[{other} ']\d{{3}})+)(?![eEdD]))"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eEdD][-+]?\d+)?"
    )
    for mark, other in ((".", ","), (",", r"\."))
}
_COMPLEX = re.compile(r"\(?[-+]?(?:[\d.]+(?:[eE][-+]?\d+)?[-+])?[\d.]+(?:[eE][-+]?\d+)?[ij]\)?")
_NO_VALUE = re.compile(
    r"(?i)|#.*|[-+]?(nan|inf|infinity|1\.#\w+)|n[./]?a\.?|n\.?d\.?|null|none|missing|indeterminate|[-—?.*]+"
)
_FORTRAN = re.compile(r"([-+]?\d?\.(\d+))(?:[eEdD][-+]\d\d|([-+][1-3]\d\d))")
WITH_UNIT = re.compile(r"([-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?) ?((?:[^\W\d]|[°%])[^\s=]*)")


def tidy(text: str) -> str:
    if len(text := text.strip()) > 400:  # no number is so long, and the patterns would take long to tell
        return text[:400] + "…"
    return (text if text.isascii() else text.translate(_SIGNS | _FULL_WIDTH)).strip().lstrip("'")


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


def number(cell: object, mark: str | None) -> complex | None:
    """Where a text is a number under both decimal marks, as ``1,234`` is, `mark` decides."""
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, int | float) and is_number(cell) else None
    text = tidy(cell)
    for decimal, thousands in (",.", ".,") if mark == "," else (".,", ",."):
        if _NUMBER[decimal].fullmatch(text):
            digits = re.sub(f"[{thousands} ']", "", text)
            return float(digits.replace(",", ".").lower().replace("d", "e"))
    try:
        return complex(text.replace("i", "j")) if _COMPLEX.fullmatch(text) else None
    except ValueError:
        return None


def long_exponents(words: Iterable[object], cells: Iterable[object]) -> dict[object, complex]:
    """The values of words such as ``1.915-174``: Fortran drops the letter before a third digit.

    A range may look the same, so it takes five decimals, or as many as in a cell that has the letter.
    """
    bare = {word: found for word in words if (found := _FORTRAN.fullmatch(str(word).strip()))}
    others = (_FORTRAN.fullmatch(str(cell).strip()) for cell in (cells if bare else ()))
    decimals = {len(found[2]) for found in others if found and not found[3]}
    return {w: float(f"{f[1]}e{f[3]}") for w, f in bare.items() if len(f[2]) > 4 or len(f[2]) in decimals}


@dataclass
class Marks:
    """What cells say of the decimal mark. ``0,5`` or ``1.25`` proves it; ``1,234`` and ``2.000`` do not."""

    proofs: dict[str, list[str]] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)
    """For each mark, a number in which it may also separate thousands."""
    looks_grouped: bool = False
    """Whether a column has 950 beside 1.050, as counts do and decimals hardly ever."""

    @classmethod
    def of(cls, columns: Iterable[Iterable[object]]) -> "Marks":
        marks = cls()
        for cells in columns:
            texts = (cell for cell in cells if isinstance(cell, str))
            forms: dict[tuple[str, str], str] = {}
            for text in texts:
                forms.setdefault((text.translate(_DIGITS), text.lstrip(" +-−")[:1]), text)
            marks._add([tidy(text) for text in forms.values()])
        return marks

    def _add(self, texts: list[str]) -> None:
        has_hundreds = any(re.fullmatch(r"-?\d{3}", text) for text in texts)
        for text in texts:
            digits = found[1] if not is_number(text) and (found := WITH_UNIT.fullmatch(text)) else text
            fitting = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(digits)]
            if len(fitting) == 1:
                self.proofs.setdefault(fitting[0], []).append(text)
            elif fitting and (mark := re.search("[.,]", digits)):
                self.doubts.setdefault(mark[0], text)
                self.looks_grouped |= has_hundreds

    def decided(self, dialect: Dialect) -> tuple[str, list[str]]:
        """The one mark that holds for a table, and what to say of it."""
        doubt = next(iter(self.doubts.values()), None)
        if dialect.decimal and doubt and self.proofs and dialect.decimal not in self.proofs:
            proof = next(iter(self.proofs.values()))[0]
            raise InputError(f"it holds {proof}, so its decimal mark cannot be {dialect.decimal!r}")
        if dialect.decimal:
            return dialect.decimal, []
        if len(self.proofs) > 1 and doubt:
            raise InputError(
                f"it mixes decimal points ({self.proofs['.'][0]}) with decimal commas "
                f"({self.proofs[','][0]}), so {doubt} has two meanings; pass --decimal . or --decimal ,"
            )
        if self.proofs or not doubt:
            mark = max(".,", key=lambda mark: len(self.proofs.get(mark, ())))
            if doubt and mark not in self.doubts:
                return mark, [Caveat(f"{doubt} is read as {number(doubt, mark):g}; --decimal says otherwise")]
            return mark, ["the numbers have decimal commas"] if mark == "," else []
        if dialect.thousands and len(self.doubts) == 1:  # a space or an apostrophe, so this mark is decimal
            return next(iter(self.doubts)), []
        if "," in self.doubts or self.looks_grouped:
            mark, name = (",", "comma") if "," in self.doubts else (".", "point")
            raise InputError(
                f"the {name} in {self.doubts[mark]} may be a decimal {name} or a thousands separator; "
                f"pass --decimal {mark} or --thousands {mark}"
            )
        return ".", [
            Caveat(
                f"{doubt} is read as {number(doubt, '.'):g}; if it means {number(doubt, ','):g}, "
                "pass --thousands ."
            )
        ]
