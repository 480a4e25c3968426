"""The errors that pdesmith raises on purpose. Each message names the cause and stands alone."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class PdesmithError(Exception):
    """A job could not run. The command line prints the message and exits with status 2."""


class InputError(PdesmithError, ValueError):
    """A file, an expression or an option is wrong, or is past a stated limit."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """The tail of a message, ``"; did you mean 'sin'?"``, or nothing if no known word is close."""
    by_lower_case = {name.lower(): name for name in sorted(known)}
    close = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.6)
    return f"; did you mean {by_lower_case[close[0]]!r}?" if close else ""


def require_extra(extra: str, *modules: str) -> None:
    """Stop with the install command unless the top-level `modules` of an optional extra are present."""
    for module in modules:
        if find_spec(module) is None:
            raise PdesmithError(
                f'this needs {module}, which is not installed: run pip install ".[{extra}]" '
                "in a clone of pdesmith"
            )
