"""The built-in generator: lattice Boltzmann schemes, derived from the equations."""

from pdesmith.development.lattice.generator import generate

__all__ = ["generate"]
