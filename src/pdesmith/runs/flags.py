"""Messages are written with the command line's flags. Here they are reworded for callers that have none."""

import json
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from os import PathLike
from pathlib import PurePath
from typing import Any, NamedTuple, ParamSpec, TypeVar

from pdesmith.errors import PdesmithError, naming_extras

P = ParamSpec("P")
R = TypeVar("R")


class Argument(NamedTuple):
    name: str
    kind: type | bool
    """The type of its value, or the value that a switch stands for."""


ARGUMENTS = {
    "--allow": Argument("allow", list),
    "--axes": Argument("axes", str),
    "--base-url": Argument("Model.base_url", str),
    "--command": Argument("command", str),
    "--coord": Argument("coords", dict),
    "--crop": Argument("crop", dict),
    "--date-format": Argument("date_format", str),
    "--decimal": Argument("decimal", str),
    "--dry-run": Argument("dry_run", True),
    "--field": Argument("fields", list),
    "--finite-differences": Argument("finite_differences", True),
    "--forbid": Argument("forbid", list),
    "--force": Argument("force", True),
    "--frames": Argument("frames", float),
    "--header-rows": Argument("header_rows", float),
    "--hypothesis": Argument("hypotheses", list),
    "--input": Argument("inputs", list),
    "--into": Argument("into", str),
    "--library": Argument("library", str),
    "--max-memory": Argument("max_memory", float),
    "--max-requests": Argument("Model.max_requests", float),
    "--max-seconds": Argument("max_seconds", float),
    "--max-tokens": Argument("Model.max_tokens", float),
    "--method": Argument("method", str),
    "--missing": Argument("missing", list),
    "--model": Argument("model", str),
    "--model-context": Argument("Model.context", float),
    "--model-timeout": Argument("Model.timeout", float),
    "--modes": Argument("modes", float),
    "--near": Argument("near", float),
    "--no-report": Argument("report", False),
    "--no-source": Argument("source", False),
    "--no-vision": Argument("vision", False),
    "--noise": Argument("noise", str),
    "--norm": Argument("norm", str),
    "--offline": Argument("offline", True),
    "--order": Argument("order", float),
    "--out": Argument("out", str),
    "--own": Argument("own", list),
    "--own-coefficients": Argument("own_coefficients", True),
    "--points": Argument("points", float),
    "--replay": Argument("Model.replay", str),
    "--require": Argument("require", list),
    "--require-sandbox": Argument("require_sandbox", True),
    "--resume": Argument("resume", True),
    "--rival": Argument("rivals", list),
    "--robust": Argument("robust", True),
    "--rounds": Argument("rounds", float),
    "--rtol": Argument("rtol", float),
    "--scheduler": Argument("scheduler", str),
    "--seed": Argument("seed", float),
    "--separator": Argument("separator", str),
    "--set": Argument("parameters", dict),
    "--simulation-seconds": Argument("simulation_seconds", float),
    "--skip-corners": Argument("skip_corners", True),
    "--starts": Argument("starts", float),
    "--thousands": Argument("thousands", str),
    "--threshold": Argument("threshold", float),
    "--time-order": Argument("time_order", float),
    "--times": Argument("times", list),
    "--tol": Argument("tol", float),
    "--uncertainty": Argument("uncertainty", list),
    "--unknown-fields": Argument("unknown_fields", True),
    "--unsafe": Argument("unsafe", True),
    "--vision-base-url": Argument("Model.vision_base_url", str),
    "--vision-model": Argument("Model.vision", str),
    "--vtk": Argument("vtk", True),
    "--without-panel": Argument("without_panels", list),
}

PROSE = re.compile(
    "and|are|as|but|can|cannot|choose|chooses|contradicts|does|for|gives|has|if|in|is|keeps|leaves|may|must"
    "|name|names|needs|of|on|or|say|says|sets|so|takes|that|the|to|was|when|where|which|with"
)
"""After a flag, such a word goes on with the sentence. Any other is the flag's value."""

_SHELL_WORD = r"""(?!\()(?:'[^'\n]*'|"[^"\n]*"|\([^()\n]*\)|[^\s'"])+"""
_MENTION = re.compile(rf"(?<![^\s(])(--[a-z-]+)(?=[,;:.?)]*(?:\s|$))(?: (?!--[a-z])({_SHELL_WORD}))?")
_QUOTED = r"""(?<![^\s(\[])(?:'[^'\n]*'|"[^"\n]*")(?!\w)"""
_EXCERPT = r"(?<=\n) +[^\s^].*"
_TEXTS = ("message", "notes", "remarks", "caveats", "warnings", "findings", "verdict", "_findings")

Spelling = Callable[[str, Any], str | None]
"""How a caller writes an argument, with a value or (for None) without. It gives None if it has no such."""
_keeps_flags = ContextVar("keeps_flags", default=False)


@contextmanager
def keeping_flags() -> Iterator[None]:
    """Within the block, `public` functions reword nothing: their caller is the one who talks to the user."""
    token = _keeps_flags.set(True)
    try:
        yield
    finally:
        _keeps_flags.reset(token)


def public(function: Callable[P, R]) -> Callable[P, R]:
    """The boundary of the Python API: errors and results that cross it name arguments, not flags."""

    @wraps(function)
    def in_python(*arguments: P.args, **options: P.kwargs) -> R:
        if _keeps_flags.get():
            return function(*arguments, **options)
        reword = partial(reworded, given=(arguments, options))
        try:
            with keeping_flags(), naming_extras():
                result: R = reworded_result(function(*arguments, **options), reword)
        except PdesmithError as error:
            error.args = (reword(str(error)), *error.args[1:])
            raise
        return result

    return in_python


def python_spelling(name: str, value: Any) -> str:
    if value is None:
        return f"`{name}`"
    owner, _, name = name.rpartition(".")
    text = f"{name}={value if isinstance(value, bool) else json.dumps(value, ensure_ascii=False)}"
    return f"{owner}(..., {text})" if owner else text


def reworded(message: str, spelling: Spelling = python_spelling, given: Any = ()) -> str:
    """`message` with arguments in place of flags: ``--coord t=0:1`` becomes ``coords={"t": "0:1"}``.

    The user's own words stay: what is in quotes, an indented excerpt, and any text in `given`.
    """
    own = "|".join(
        [*map(re.escape, sorted(set(_own_texts(given)), key=len, reverse=True)), _QUOTED, _EXCERPT]
    )
    kept = [match.span() for match in re.finditer(own, message)]
    pieces: list[str] = []
    end, previous, values = 0, "", []
    for match in _MENTION.finditer(message):
        flag, start = match[1], match.start()
        if flag not in ARGUMENTS or any(low <= start < high for low, high in kept):
            continue
        word, gap = _value_after(flag, match[2] or ""), message[end:start]
        if pieces and gap == " " and flag == previous and word:  # a repeated flag is one argument
            values.append(word)
            pieces.pop()
        else:
            values = [word] if word else []
            pieces.append(", " if pieces and gap == " " else re.sub(r"\brepeat $", "extend ", gap))
        end, previous = match.start(2) + len(word) if word else match.end(1), flag
        pieces.append(_spelled(flag, values, spelling) or " ".join(["the command line's", flag, *values]))
    return "".join([*pieces, message[end:]]) if pieces else message


def reworded_result(result: Any, reword: Callable[[str], str]) -> Any:
    """A result, or its JSON, with its messages reworded. `to_dict` still gives what ``result.json`` holds."""
    if isinstance(result, str):
        return reword(result)
    if type(result) in (list, tuple):
        items = type(result)(reworded_result(item, reword) for item in result)
        return result if all(new is old for new, old in zip(items, result, strict=True)) else items
    parts = result if isinstance(result, dict) else getattr(result, "__dict__", {})
    texts = {name: reworded_result(parts[name], reword) for name in _TEXTS if name in parts}
    if all(text is parts[name] for name, text in texts.items()):
        return result
    if isinstance(result, dict):
        return result | texts
    copy = object.__new__(type(result))
    vars(copy).update(parts | texts | ({"to_dict": result.to_dict} if hasattr(result, "to_dict") else {}))
    return copy


def _value_after(flag: str, word: str) -> str:
    """The part of the next word that is the flag's value, without the sentence's punctuation."""
    kind = ARGUMENTS[flag].kind
    if len(word) > 1 and word[-1] in ",;:.?" and not word.endswith("..."):
        word = word[:-1]
    if word.endswith(")") and word.count(")") > word.count("("):
        word = word[:-1]
    is_value = re.fullmatch(r"[-+]?\.?\d\S*|[A-Z]+", word) if kind is float else not PROSE.fullmatch(word)
    return word if is_value and not isinstance(kind, bool) else ""


def _spelled(flag: str, words: list[str], spelling: Spelling) -> str | None:
    name, kind = ARGUMENTS[flag]
    if isinstance(kind, bool) or not words:
        return spelling(name, kind if isinstance(kind, bool) else None)
    values = [_unquoted(word) for word in words]
    if kind is dict and not all("=" in value for value in values):
        return spelling(f'{name}["{values[0]}"]', None)
    if kind is dict:
        return spelling(name, dict(value.split("=", 1) for value in values))
    if kind is float and re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", values[-1]):
        return spelling(name, int(values[-1]) if values[-1].isdecimal() else float(values[-1]))
    if kind is float and values[-1].isalpha():  # a placeholder, as in --header-rows N
        return (text := spelling(name, values[-1])) and text.replace('"', "")
    return spelling(name, values if kind is list else values[-1])


def _unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word)) if "'" in word or '"' in word else word
    except ValueError:
        return word


def _own_texts(given: Any) -> Iterator[str]:
    """The texts among a caller's arguments that could be taken for a flag."""
    if isinstance(given, str | PathLike):
        texts = (str(given), *PurePath(given).parts)
        yield from (text for text in texts if re.search("--[a-z]", text))
    elif isinstance(given, Mapping | list | tuple):
        for item in given.items() if isinstance(given, Mapping) else given:
            yield from _own_texts(item)
