"""Discover, solve, verify and develop partial differential equations.

The names in ``__all__`` are the whole public API. Every submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pdesmith.errors import InputError, PdesmithError
    from pdesmith.language import Problem, load

# Loaded on first use, so that `pdesmith --help` does not wait for SymPy and SciPy.
_HOMES = {
    "InputError": "errors",
    "PdesmithError": "errors",
    "Problem": "language",
    "load": "language",
    "Model": "llm",
    "ModelError": "llm",
    "discover": "jobs.discover",
    "Discovery": "discovery",
    "solve": "jobs.solve",
    "Solution": "solving",
    "verify": "jobs.verify",
    "Verdict": "verification",
    "develop": "jobs.develop",
    "Development": "development",
}

__all__ = [
    "InputError",
    "PdesmithError",
    "Problem",
    "load",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pdesmith' has no attribute {name!r}")
    return getattr(import_module(f"pdesmith.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
