"""Dirichlet, Neumann and Robin conditions for advection–diffusion. Values may vary in space and time."""

from dataclasses import dataclass

from .advection_diffusion import Boundary, Face
from .grid import Array, Field, sample


@dataclass(frozen=True)
class Robin(Boundary):
    """a φ + b ∂φ/∂n = g, where n is the outward normal. Second order, and exact in the flux if that is given."""

    a: Field
    b: Field
    g: Field

    def response(self, t: float, face: Face) -> tuple[Array, Array]:
        # At the face, leaving + entering = (θ + u²) φ and leaving - entering = u φ - D ∂φ/∂n.
        a, b, g = (
            sample(part, t, list(face.points)) for part in (self.a, self.b, self.g)
        )
        b, u = b / face.spacing, face.outward_velocity
        even = face.variance + u**2
        scale = even / (b * (even + u) + a * face.diffusivity)
        return 2 * b * scale - 2, face.diffusivity * g * scale


def dirichlet(value: Field) -> Robin:
    """φ = value."""
    return Robin(1.0, 0.0, value)


def neumann(gradient: Field) -> Robin:
    """∂φ/∂n = gradient."""
    return Robin(0.0, 1.0, gradient)
