"""Text files and TOML, as editors on any system save them."""

import logging
import re
import tomllib
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomli_w

from pdesmith.errors import InputError
from pdesmith.language.escapes import ESCAPED_COMMAND, IN_TOML, escape_message

MAX_FILE_BYTES = 1_000_000
_LOOKALIKES = str.maketrans({"−": "-", "\u00a0": " ", "\u202f": " ", "\ufeff": ""})
_QUOTES = str.maketrans("“”„«»‘’‚–", '"""""\'\'\'-')
_MARK = "\ue000"
_BARE_KEY = re.compile(r"(?m)^[ \t]*(\w+)(?=[ \t]*=)")

logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())  # `read_text` says what is no text


class NotToml(InputError):
    """The text does not parse, so it may be a file of another kind."""


def decoded(content: bytes) -> str:
    """UTF-8, UTF-16 or Windows-1252, with any kind of line end."""
    from bs4 import UnicodeDammit  # unlike charset-normalizer, it never takes ∂u/∂t for Windows-1252

    text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, most_bytes: int = MAX_FILE_BYTES) -> str:
    try:
        with path.open("rb") as file:
            is_large = path.stat().st_size > most_bytes
            content = file.read(4096 if is_large else most_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    text = decoded(content)
    if "\0" in text:
        raise InputError(f"{path} is not a text file")
    if is_large or len(content) > most_bytes:
        raise InputError(f"{path} is larger than the limit of {most_bytes // 10**6} MB")
    if not text or text.isspace():
        raise InputError(f"{path} is empty")
    return text


def parse_toml(text: str) -> dict[str, Any]:
    """Also as copied from a manual or a word processor: in a code fence, with curly quotes, or ``ν = 1``."""
    text = unicodedata.normalize("NFC", text).translate(_LOOKALIKES)
    if re.match(r"\s*```", text):
        text = re.sub(r"(?m)^[ \t]*```\w*[ \t]*$", "", text)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise NotToml("not valid TOML: nested too deeply") from None
    except ValueError as error:
        if (mended := _BARE_KEY.sub(_quoted, text.translate(_QUOTES))) != text:
            return parse_toml(mended)
        place = re.search(r"at line (\d+)", str(error))  # before Python 3.14, only the message has it
        line = text.split("\n")[int(place[1]) - 1] if place else ""
        raise NotToml(f"not valid TOML: {error}{_toml_hint(line)}") from None


def parse_problem_toml(text: str) -> dict[str, Any]:
    r"""Here, unlike in a string from Python, the escape in ``\nu`` can be told from a real line break."""
    tables = parse_toml(text)
    if ESCAPED_COMMAND.search(text):
        with suppress(RecursionError):
            if tomli_w.dumps(tables) == text:  # a program wrote this, and it escapes real line breaks too
                return tables
        # Only double quotes turn the mark into a character, so the TOML parser finds those strings for us.
        _with_strings(parse_toml(ESCAPED_COMMAND.sub(rf"\1\\u{ord(_MARK):X}", text)), _refuse_mark)
    return dict(_with_strings(tables, lambda _, string: string.replace("\n", "\n ")))


def _refuse_mark(key: str, string: str) -> str:
    if command := re.search(f"{_MARK}([A-Za-z]+)", f"{key} {string}"):
        raise InputError(f"{key}: {escape_message(command[1], IN_TOML)}".replace(_MARK, "\\"))
    return string


def _with_strings(value: Any, change: Callable[[str, str], str], key: str = "") -> Any:
    if key.count(".") > 3:  # deeper than any problem, and refused later
        return value
    if isinstance(value, dict):
        return {
            name: _with_strings(item, change, f"{key}.{name}".lstrip(".")) for name, item in value.items()
        }
    if isinstance(value, list):
        return [change(key, item) if isinstance(item, str) else item for item in value]
    changed = change(key, value if isinstance(value, str) else "")
    return changed if isinstance(value, str) else value


def _quoted(key: re.Match[str]) -> str:
    return key[0] if key[1].isascii() else f'"{key[1]}"'


def _toml_hint(line: str) -> str:
    if re.search(r'"[^"]*\\[^"]', line) or ("\\" in line and "'" not in line):
        return f"; in double quotes a backslash begins an escape, so {IN_TOML}"
    if re.search(r"[\w)]''|'[^'\"]*[\w)]'[ \t]*[-+*/=(]", line) and '"' not in line:
        return "; a prime ends a text in single quotes, so put this one in double quotes"
    if side := re.match(r"\s*(\w\+)\s*=", line):
        return f'; quote the side: "{side[1]}"'
    if "=" in line and '"' not in line:
        return '; expressions go in quotes, as in x = [0, "2*pi"]'
    return ""
