"""Text to tokens. Typographic signs and LaTeX commands become the tokens that they stand for."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from pdesmith.errors import suggestion
from pdesmith.language import latex

BRACKETS = {"(": ")", "[": "]", "{": "}", "\\{": "\\}", "\\lvert": "\\rvert"}
LOWERED = "₀₁₂₃₄₅₆₇₈₉ₐₑₒₓₕₖₗₘₙₚₛₜᵢᵣ"
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_TYPOGRAPHY = str.maketrans("−–‐‑×⋅∙•∗÷⁄∕∆𝜕′’⩽⩾", "----*···*///Δ∂''≤≥")
VULGAR = "½⅓⅔¼¾⅕⅖⅗⅘⅙⅚⅐⅛⅜⅝⅞⅑⅒"
_WORD = rf"[^\W{_RAISED}{VULGAR}]"
_NAME = rf"[^\W\d_{_RAISED}{VULGAR}](?:(?!_[{{\\∞]){_WORD})*"
_COMMAND = r"\\[A-Za-z]+"
_GROUP = r"\{(?:[^{}]|\{[^{}]*\})*\}"
_FONTS = "|".join((*latex.UPRIGHT, *latex.BOLD))
_BOLD = rf"\\(?:{'|'.join(latex.BOLD)})\s*"
_BOLD_N = rf"(?:n|{_BOLD}(?:n|\{{n\}}))"
_TOKEN = re.compile(
    rf"(?P<space>(?:[\s\u200b~]|\\[,;:! ]|\\(?:{'|'.join(latex.SPACES)})(?![A-Za-z])|&(?=\s*=))+)"
    r"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    rf"|(?P<raised>⁻?[{_RAISED}]+)"
    rf"|(?P<subscript>_(?:{_GROUP}|\\(?:{_FONTS}){_GROUP}|{_COMMAND}|∞|{_WORD}+)|(?<=[∂)])[{LOWERED}]+)"
    rf"|(?P<normal>n\u0302|\\hat\s*(?:{_BOLD_N}|\{{\s*{_BOLD_N}\s*\}})|{_BOLD}\{{\\hat\s*(?:n|\{{n\}})\}})"
    rf"|(?P<name>{_NAME})"
    r"|(?P<primes>['″‴]+|\^\\prime|\^\{(?:\s*\\prime)+\s*\})"
    rf"|(?P<font>\\(?:{_FONTS})(?:\s*{_GROUP}|\s+[A-Za-z])|\{{\\rm\s+\w+\}})"
    rf"|(?P<fraction>\\[dt]?frac\s*[0-9]\s*[0-9]|[{VULGAR}])"
    rf"|(?P<sized>\\(?:{'|'.join(latex.SIZES)})\s*(?:[()\[\]|]|\\[{{}}]|\\[lr]vert))"
    rf"|(?P<command>{_COMMAND})"
    r"|(?P<sign>\*\*|<=|>=|\\[{}]|(?<=∇)\.|[-+*·/^()\[\]{}|,<>=≤≥∂∇√])"
)
_OPENING = re.compile(r"\s*(\$\$?|\\[(\[]|\\begin\{(equation|align|displaymath)\*?\})")
_CLOSING = re.compile(r"(\$\$?|\\[)\]]|\\end\{(equation|align|displaymath)\*?\})\Z")
_NUMBERING = re.compile(rf"\\(?:label|tag\*?)\s*{_GROUP}|\\no(?:number|tag)(?![A-Za-z])")
_STYLED = re.compile(r"\s*\{\s*\\(?:display|text)style")
_SPELLINGS = {"**": "^", "≤": "<=", "≥": ">=", ".": "·"}
_AT_A_POINT = "write just u_x = 0 under the key of its side, or under [initial]"
_HINTS = {
    "\\over": r"write \frac{a}{b} for {a \over b}",
    ".": "write names without a module, as in sin(x) and pi",
    "\u0307": "write a time derivative as u_t, and give a source or a rate a name without the dot",
    "&": "write 'and'",
    "$": "put one pair around the whole text, or none",
    "∞": "as an end of the domain or a bound, write inf",
    "\\": "give each equation a string of its own, and in single quotes write a backslash once",
}


class TextError(Exception):
    """A fault at one place of a text. `Source` adds the key and the excerpt."""

    def __init__(self, message: str, position: int) -> None:
        self.message, self.position = message, position


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    gap: str = ""
    """The space before it."""
    typed: str = ""

    @property
    def begins_factor(self) -> bool:
        openers = (*BRACKETS, "|", "∂", "∇", "Δ", "√", "\\sqrt", "\\frac", "\\dot", "\\ddot")
        return self.kind in ("name", "number") or (self.kind == "sign" and self.text in openers)


def normal_name(name: str) -> str:
    """One spelling for letters that look alike, such as the micro sign and Greek mu."""
    return unicodedata.normalize("NFKC", name)


def is_script(character: str) -> bool:
    """Whether it is raised or lowered, which `normal_name` hides."""
    return unicodedata.decomposition(character).startswith(("<super>", "<sub>"))


def is_raised(character: str) -> bool:
    return unicodedata.decomposition(character).startswith("<super>")


def is_name(text: str) -> bool:
    return re.fullmatch(_NAME, text) is not None and text not in ("and", "or")


def tokenize(text: str) -> list[Token]:
    """The last token is of the kind "end"."""
    text = _NUMBERING.sub(lambda found: " " * len(found[0]), text.translate(_TYPOGRAPHY))
    position, end = _formula(text)
    tokens: list[Token] = []
    gap = ""
    while position < end:
        match = _TOKEN.match(text, position, end)
        if match is None:
            hint = _HINTS.get(text[position], "remove it")
            raise TextError(f"{text[position]!r} has no meaning here; {hint}", position)
        for kind, word in _read(str(match.lastgroup), match[0], position):
            if kind == "subscript" and tokens and tokens[-1].kind == "name":
                stem = tokens.pop()
                name = f"{stem.text}_{word}"
                tokens.append(stem._replace(text=name, typed=stem.typed + match[0]))
            else:
                tokens.append(Token(kind, word, position, gap, match[0]))
            gap = ""
        gap += match[0] if match.lastgroup == "space" else ""
        position = match.end()
    return [*_without_double_braces(tokens), Token("end", "", position)]


def closing_brackets(tokens: Sequence[Token]) -> dict[int, int]:
    """The index of the closing bracket for that of each opening one that has any."""
    pairs, opened = {}, []
    for index, token in enumerate(tokens):
        if token.text in BRACKETS:
            opened.append(index)
        elif opened and token.text in BRACKETS.values():
            pairs[opened.pop()] = index
    return pairs


def after_exponent(tokens: Sequence[Token], index: int) -> int:
    """The index past ``^2`` or ``^{2}``, if that stands at `index`."""
    shape = ["2" if token.text.isdigit() else token.text for token in tokens[index : index + 4]]
    return index + (2 if shape[:2] == ["^", "2"] else 4 if shape == ["^", "{", "2", "}"] else 0)


def _without_double_braces(tokens: Sequence[Token]) -> list[Token]:
    """Equation editors write ``{{a}}`` for ``{a}``."""
    pairs = {
        first: last
        for first, last in closing_brackets(tokens).items()
        if tokens[first].text + tokens[last].text == "{}"
    }
    inner = {
        end for first, last in pairs.items() if pairs.get(first - 1) == last + 1 for end in (first, last)
    }
    return [token for index, token in enumerate(tokens) if index not in inner]


def _formula(text: str) -> tuple[int, int]:
    """Where it begins and ends, within ``$...$`` and without the punctuation of the sentence around it."""
    opening, closing = _OPENING.match(text), _CLOSING.search(text.rstrip())
    start, end = 0, len(text)
    if opening and closing and opening.end() <= closing.start():
        start, end = opening.end(), closing.start()
    if styled := _STYLED.match(text, start, end):  # Wikipedia's {\displaystyle ...}
        *inner, last = accumulate((c == "{") - (c == "}") for c in text[start:end].strip())
        if all(inner) and not last:
            start, end = styled.end(), text.rindex("}", start, end)
    if not start:
        return 0, len(text)
    return start, len(re.sub(r"(?<!\\)[.,]\s*\Z", "", text[:end]))


def _read(kind: str, typed: str, position: int) -> Iterator[tuple[str, str]]:
    """The kind and the text of each token that one match of the pattern stands for."""
    match kind:
        case "number":
            yield kind, typed
        case "sign":
            yield kind, _SPELLINGS.get(typed, typed)
        case "name":
            yield ("sign", typed) if typed in ("and", "or") else (kind, normal_name(typed))
        case "normal":
            yield "name", "n"
        case "raised":
            yield "sign", "^"
            if typed.startswith("⁻"):
                yield "sign", "-"
            yield "number", normal_name(typed.lstrip("⁻"))
        case "subscript":
            yield kind, _lettering(typed.removeprefix("_"), position)
        case "primes":
            yield kind, "'" * (typed.count("prime") or len(normal_name(typed)))
        case "font":
            name = _lettering(typed, position)
            if not (is_name(name) or name in ("and", "or")):
                raise TextError("only a name can be set in another font", position)
            yield from _read("name", name, position)
        case "fraction":
            yield "sign", "\\frac"
            for digits in normal_name(typed).split("⁄") if typed in VULGAR else re.findall("[0-9]", typed):
                yield from (("sign", "{"), ("number", digits), ("sign", "}"))
        case "sized":
            bracket = re.sub(r"^\\[A-Za-z]+\s*", "", typed)
            if bracket == "|" and typed.startswith(("\\left", "\\right")):
                bracket = f"\\{typed[1]}vert"
            yield "sign", bracket
        case "command" if typed[1:] in latex.SIGNS:
            yield "sign", latex.SIGNS[typed[1:]]
        case "command":
            yield "name", _named(typed, position)


def _named(command: str, position: int) -> str:
    if command[1:] in latex.SIZES:
        bar = rf"for \left. u_x \right|_{{x=0}}, {_AT_A_POINT}"
        raise TextError(rf"{command} needs a bracket or a bar after it; {bar}", position)
    if command[1:] not in latex.NAMES:
        # A slip swaps, drops or adds a letter. Anything else is another command.
        known = (f"\\{name}" for name in latex.COMMANDS - {command[1:]})
        near = [n for n in known if len(set(n.lower()) ^ set(command.lower())) < 2]
        hint = f"; {_HINTS[command]}" if command in _HINTS else suggestion(command, near)
        advice = hint.replace("\\\\", "\\") or "; write this part in plain text"
        raise TextError(f"the LaTeX command {command} is not read here{advice}", position)
    return latex.NAMES[command[1:]]


def _lettering(typed: str, position: int) -> str:
    """The letters and digits of a subscript or of a name, without fonts, braces and spaces."""
    bare = re.sub(rf"\\(?:{_FONTS}|rm)(?![A-Za-z])|\\[,;:! ]", " ", typed.replace("∞", "inf"))
    named = re.sub(_COMMAND, lambda command: _named(command[0], position), bare)
    letters = re.sub(r"[{}\s]", "", named)
    if typed.startswith("{") and "=" in letters:
        raise TextError(f"a subscript cannot name a point; {_AT_A_POINT}", position)
    if not re.fullmatch(f"{_WORD}+", letters):
        raise TextError("only letters and digits belong here, as in u_{xx} or k_{1}", position)
    return normal_name(letters)
