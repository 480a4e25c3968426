"""Which generator a task goes to, and which of its keys that one can honour."""

from collections.abc import Callable
from typing import NamedTuple

from pdesmith.development.draft import Draft
from pdesmith.development.generators import finite_difference, finite_volume, lattice_boltzmann, spectral
from pdesmith.development.libraries import Library
from pdesmith.development.task import ProblemBlock
from pdesmith.errors import InputError


class Generator(NamedTuple):
    generate: Callable[[ProblemBlock, Library], Draft]
    backends: tuple[str, ...]
    keys: tuple[str, ...]
    """Those of ``[algorithm]`` that only some methods have."""


_STEPS = ("stepper", "time_order", "cfl")
GENERATORS = {
    "lattice_boltzmann": Generator(
        lattice_boltzmann.generate, ("numba", "xlb"), ("lattice", "collision", "rates")
    ),
    "finite_difference": Generator(finite_difference.generate, ("numba", "py-pde"), _STEPS),
    "finite_volume": Generator(
        finite_volume.generate, ("numba",), (*_STEPS, "reconstruction", "limiter", "flux")
    ),
    "spectral": Generator(spectral.generate, ("numba",), _STEPS),
}


def generate(block: ProblemBlock, library: Library) -> Draft:
    """Raises InputError for whatever would not be built as it was asked."""
    algorithm, profile = block.algorithm, library.profile
    if algorithm.open:
        raise InputError("algorithm.open leaves the method to a model; pass --model")
    has_cells = profile.generator == "py-pde"
    if beyond := [name for name in block.beyond if not (has_cells and name.startswith("cell cent"))]:
        raise InputError(
            f"the prose names {' and '.join(map(repr, beyond))}, which no built-in generator writes; "
            "pass --model, or if that is not wanted, take it out or put 'not' before it"
        )
    if block.unnamed:
        raise InputError(f"{block.unnamed[0]}, or pass --model")
    is_free = not (algorithm.method or algorithm.lattice or algorithm.collision)
    method = "finite_difference" if is_free and profile.generator == "py-pde" else algorithm.family
    generator = GENERATORS[method]
    if profile.generator not in generator.backends:
        raise InputError(f"the built-in generator does not write {method} for {profile.name}; pass --model")
    for key in {key for other in GENERATORS.values() for key in other.keys} - {*generator.keys}:
        if getattr(algorithm, key) is not None:
            owners = " or ".join(name for name, other in GENERATORS.items() if key in other.keys)
            raise InputError(
                f"algorithm.{key} is for {owners}, but the method is {method}; set algorithm.method"
            )
    if block.obstacle and method != "lattice_boltzmann":
        raise InputError("only lattice_boltzmann is built in for a domain with an obstacle; pass --model")
    return generator.generate(block, library)
