"""Central differences of any even order, derived from the equations as they are written."""

from pdesmith.development.generators.finite_difference.generator import generate

__all__ = ["generate"]
