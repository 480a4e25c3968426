"""The tables of a problem file, checked for shape and with each text labelled by its key."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Complex, Integral, Real
from pathlib import Path
from typing import Any

from pdesmith.errors import InputError, suggestion
from pdesmith.language.syntax import LITERAL, Source
from pdesmith.language.tokens import is_name, normal_name
from pdesmith.language.vocabulary import Vocabulary

FORMAT = 1
LISTS = ("equations", "fields", "lumped")
TABLES = (
    *("parameters", "definitions", "domain", "boundary", "initial", "exact"),
    *("sides", "outputs", "events", "fit"),
)
NAMES = ("eigenvalue",)
_KEYS = LISTS + NAMES + TABLES
MAX_ENTRIES = 200


@dataclass(frozen=True)
class DataRef:
    """A variable in a data file that stands for an expression. Higher layers open it."""

    path: Path
    variable: str


def checked(document: Mapping[str, Any]) -> dict[str, Any]:
    """A copy in plain TOML types, without empty tables."""
    for key in document:
        if key not in (*LISTS, *NAMES, *TABLES, "format"):
            hint = suggestion(key, _KEYS) or f"; a problem has {', '.join(_KEYS)}"
            raise InputError(f"unknown key {key!r}{hint}")
    if (version := document.get("format", FORMAT)) != FORMAT:
        raise InputError(f"format: this version of pdesmith reads format {FORMAT}, not {version!r}")
    copy = {key: _plain(key, document[key]) for key in _KEYS if document.get(key) is not None}
    for key, value in copy.items():
        if key in LISTS:
            copy[key] = [source.text for source in sources(key, value)]
        elif key in NAMES:
            check_name(key, source(key, value).text)
        elif not isinstance(value, dict):
            raise InputError(f"{key} must be a table: put [{key}] on a line above its entries")
        elif misplaced := [name for name in ("equations", "fields") if name in value]:
            raise InputError(f"{key}.{misplaced[0]}: move {misplaced[0]} to the top, above the first table")
        elif key == "domain" and (late := {"lumped", *NAMES} & {*value}):
            raise InputError(f"{key}.{min(late)}: move {min(late)} to the top, above the first table")
    for key, example in (("equations", 'equations = ["u_t = u_xx"]'), ("domain", "[domain] x = [0, 1]")):
        if not copy.get(key):
            raise InputError(f"{key} is missing; add for example {example}")
    return {key: value for key, value in copy.items() if value}


def source(key: str, value: Any, vocabulary: Vocabulary = LITERAL) -> Source:
    """An expression, given as text or as a number."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InputError(f"{key}: expected a number or an expression in quotes, not {value!r:.60}")
    return Source(key, str(value), vocabulary)


def sources(key: str, value: Any, vocabulary: Vocabulary = LITERAL) -> list[Source]:
    """One text or a list of them."""
    if isinstance(value, list):
        return [source(f"{key}[{index}]", item, vocabulary) for index, item in enumerate(value)]
    return [source(key, value, vocabulary)]


def source_or_data(key: str, value: Any, folder: Path, vocabulary: Vocabulary) -> Source | DataRef:
    if not isinstance(value, dict):
        return source(key, value, vocabulary)
    if value.keys() != {"file", "variable"} or not all(isinstance(text, str) for text in value.values()):
        raise InputError(f'{key}: data is written {{ file = "data.nc", variable = "u0" }}')
    return DataRef(folder / value["file"], value["variable"])


def check_name(key: str, name: str) -> None:
    if not is_name(name):
        raise InputError(f"{key}: {name!r} is not a name; use a letter, then letters, digits or _")


def _plain(key: str, value: Any, depth: int = 0) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping | list | tuple):
        if len(value) > MAX_ENTRIES or depth > 2:
            raise InputError(f"{key}: more than {MAX_ENTRIES} entries, or nested too deeply")
        if not isinstance(value, Mapping):
            return [_plain(key, item, depth + 1) for item in value]
        table = {normal_name(str(k)).strip(): _plain(f"{key}.{k}", v, depth + 1) for k, v in value.items()}
        if len(table) < len(value):
            raise InputError(f"{key}: two entries have the same name")
        return table
    if isinstance(value, bool | Path) or not isinstance(value, Complex):
        return str(value) if isinstance(value, Path) else value
    if isinstance(value, Integral):
        return int(value)
    if key.startswith(("domain.", "fit.")) and value in (math.inf, -math.inf):
        return str(complex(value).real)
    if not math.isfinite(abs(complex(value))):
        raise InputError(f"{key}: {value} is not a finite number")
    return float(value) if isinstance(value, Real) else f"{value.real!r} + {value.imag!r}*I"
