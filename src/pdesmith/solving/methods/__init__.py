"""The methods, in the order in which they are tried. Each declines what it cannot do well."""

from collections.abc import Callable
from importlib import import_module

from pdesmith.solving.approximation import Method, Task

METHODS = ("fourier", "chebyshev", "adaptive", "volumes")


def method_named(name: str) -> Callable[[Task], Method]:
    """Loaded on demand: most problems need only one, and Fourier does not even need SciPy."""
    method: Callable[[Task], Method] = getattr(import_module(f"{__name__}.{name}"), name.capitalize())
    return method
