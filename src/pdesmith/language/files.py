"""Text files and TOML, as editors on any system save them."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from pdesmith.errors import InputError

MAX_FILE_BYTES = 1_000_000
_LOOKALIKES = str.maketrans({"−": "-", "\u00a0": " ", "\u202f": " ", "\ufeff": ""})
_QUOTES = str.maketrans("“”„«»‘’‚–", '"""""\'\'\'-')
_BARE_KEY = re.compile(r"(?m)^[ \t]*(\w+)(?=[ \t]*=)")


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
        raise InputError("not valid TOML: nested too deeply") from None
    except ValueError as error:
        if (mended := _BARE_KEY.sub(_quoted, text.translate(_QUOTES))) != text:
            return parse_toml(mended)
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else ""
        raise InputError(f"not valid TOML: {error}{_toml_hint(line)}") from None


def _quoted(key: re.Match[str]) -> str:
    return key[0] if key[1].isascii() else f'"{key[1]}"'


def _toml_hint(line: str) -> str:
    if side := re.match(r"\s*(\w\+)\s*=", line):
        return f'; quote the side: "{side[1]}"'
    if "=" in line and '"' not in line:
        return '; expressions go in quotes, as in x = [0, "2*pi"]'
    return ""
