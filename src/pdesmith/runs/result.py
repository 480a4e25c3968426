"""The shape that the result of every job has."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

FORMAT = 1
"""The format number that results, journals and solutions carry."""


class Result(Protocol):
    """``str(result)`` is the summary that a person reads in the terminal."""

    @property
    def status(self) -> str: ...

    @property
    def ok(self) -> bool:
        """Whether the status is the job's success: accepted, converged, passed or merged."""

    def to_dict(self) -> dict[str, Any]:
        """The content of ``result.json``, starting with ``format`` and ``status``."""


def json_text(value: Any, indent: int | None = None) -> str:
    """Strict JSON: arrays become lists, complex numbers pairs, and NaN and infinity null."""
    return json.dumps(_plain(value), indent=indent, allow_nan=False)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, complex):
        return {"real": _plain(value.real), "imag": _plain(value.imag)}
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value
