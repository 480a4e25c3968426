"""Discover, fit, solve, verify and develop partial differential equations.

The public API is the names in ``__all__`` and ``pdesmith.testing``. Every other submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pdesmith.calibration import Fit
    from pdesmith.development import Development
    from pdesmith.discovery import Discovery
    from pdesmith.errors import InputError, PdesmithError
    from pdesmith.jobs.develop import develop
    from pdesmith.jobs.discover import discover
    from pdesmith.jobs.fit import fit
    from pdesmith.jobs.solve import solve
    from pdesmith.jobs.verify import verify
    from pdesmith.language import Problem, load
    from pdesmith.llm import Model, ModelError
    from pdesmith.solving import Solution
    from pdesmith.verification import Verdict

# Loaded on first use, so that `pdesmith --help` does not wait for SymPy and SciPy.
_HOMES = {
    "Development": "development",
    "Discovery": "discovery",
    "Fit": "calibration",
    "InputError": "errors",
    "Model": "llm",
    "ModelError": "llm",
    "PdesmithError": "errors",
    "Problem": "language",
    "Solution": "solving",
    "Verdict": "verification",
    "develop": "jobs.develop",
    "discover": "jobs.discover",
    "fit": "jobs.fit",
    "load": "language",
    "solve": "jobs.solve",
    "verify": "jobs.verify",
}

__all__ = [
    "Development",
    "Discovery",
    "Fit",
    "InputError",
    "Model",
    "ModelError",
    "PdesmithError",
    "Problem",
    "Solution",
    "Verdict",
    "develop",
    "discover",
    "fit",
    "load",
    "solve",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("pdesmith")
    if name not in _HOMES:
        raise AttributeError(f"module 'pdesmith' has no attribute {name!r}")
    found = getattr(import_module(f"pdesmith.{_HOMES[name]}"), name)
    if not isinstance(found, type):
        found = import_module("pdesmith.runs.flags").public(found)
        found.__module__ = __name__  # where pickle looks for it
    return globals().setdefault(name, found)


def __dir__() -> list[str]:
    return __all__
