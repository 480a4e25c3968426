"""Lattice Boltzmann schemes, derived from the equations."""

from pdesmith.development.generators.lattice_boltzmann.generator import generate

__all__ = ["generate"]
