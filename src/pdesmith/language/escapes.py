r"""LaTeX commands that lost their backslash: in double quotes, ``\nu`` is a line break and then ``u``."""

import re
from collections.abc import Callable

from pdesmith.language.latex import COMMANDS
from pdesmith.language.tokens import TextError

_LETTERS = dict(zip("\a\b\f\n\r\t\v", "abfnrtv", strict=True))
_CONTROL = re.compile(r"([\a\b\f\n\r\t\v])(?=(([A-Za-z]*)\w*))")
_NU = re.compile(r"(?<![A-Za-z])nu(?![A-Za-z])|ν")

IN_TOML = "put the text in single quotes, as in 'u_t = \\nu u_{xx}'"
ADVICE = "use a raw string (r'...') in Python, or single quotes in TOML"
ESCAPED_COMMAND = re.compile(
    rf"(?<!\\)((?:\\\\)*)\\(?=(?:{'|'.join(sorted(c for c in COMMANDS if c[0] in 'bfnrt'))})(?![A-Za-z]))"
)
"""In the text of a TOML file, a backslash that begins both an escape and a command."""


def escape_message(command: str, advice: str = ADVICE) -> str:
    effect = {"n": "a line break", "t": "a tab"}.get(command[0], "a control character")
    return f"the \\{command[0]} of \\{command} was read as {effect}; {advice}"


def check_escapes(text: str, knows: Callable[[str], bool]) -> None:
    """Refuse a control character that, with the letters after it, was typed as a LaTeX command."""
    spells_nu = bool(_NU.search(text))
    for match in _CONTROL.finditer(text):
        control, word, letters = match.groups()
        command, before = _LETTERS[control] + letters, text[match.start() - 1 : match.start()]
        if command == "nu":  # a real line may begin with u, but seldom after a trailing space
            if not spells_nu and before != "\r" and (before == " " or knows(f"n{word}")):
                message = f"{escape_message(command)}. If a line really begins here, indent it"
                raise TextError(message, match.start())
        elif control in "\a\b" or (command in COMMANDS and not knows(word)):
            raise TextError(escape_message(command), match.start())


def may_hide_nu(text: str) -> bool:
    r"""Whether a line that was read as beginning with u could still be ``\nu``, with nu left undeclared."""
    return bool(re.search(r"\S\nu(?![A-Za-z])", text)) and not _NU.search(text)
