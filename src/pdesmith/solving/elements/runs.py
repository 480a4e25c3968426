"""One solve at one order, and the differences between two of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdesmith.solving.elements.discretisation import Discretisation
from pdesmith.solving.elements.mesh import lattice
from pdesmith.solving.request import Array


@dataclass
class Run:
    discrete: Discretisation
    frames: list[Array]
    """The vectors at the frames that were reached; one if steady."""
    opening: Sequence[Array] = ()

    @cached_property
    def check_points(self) -> Array:
        mesh = self.discrete.mesh
        local = lattice(mesh.dimension, self.discrete.order + 2)
        if self.discrete.model.request.norm == "max":  # a polynomial's ripples crowd towards the sides
            weights = np.sin(np.pi / 2 * np.column_stack([local, 1 - local.sum(axis=1)])) ** 2
            local = (weights / weights.sum(axis=1, keepdims=True))[:, :-1]
        return mesh.everywhere(local)

    @cached_property
    def magnitudes(self) -> Array:
        """The largest magnitude of each field."""
        sizes = [
            abs(self.discrete.sampled(frame, self.check_points)).max(axis=(1, 2)) for frame in self.frames
        ]
        return np.asarray(np.max(sizes, axis=0))

    def at(self, places: Array) -> tuple[Array, Array]:
        """Which places lie in the domain, and the values there, with shape ``(frame, field, place)``."""
        self.discrete.mesh.curve(self.discrete.order)
        inside, points = self.discrete.mesh.locate(places)
        return inside, np.array([self.discrete.sampled(frame, points) for frame in self.frames])

    def raised(self, finer: Discretisation) -> Array:
        """A steady solution as a vector of a higher order on the same mesh."""
        self.discrete.set_state(self.frames[0])
        for target, source in zip(
            finer.states[0].components, self.discrete.states[0].components, strict=True
        ):
            target.Set(source)
        return np.array(finer.states[0].vec.FV().NumPy())


def gaps(first: Run, second: Run) -> Array:
    """The difference in each element, in the norm asked for, with shape ``(frame, field, element)``.

    The runs are compared at the same local points, so a side that is curved too roughly shows as well.
    """
    model, points = first.discrete.model, first.check_points
    found = np.array(
        [
            _local_norm(
                model.request.norm, first.discrete.sampled(a, points) - second.discrete.sampled(b, points)
            )
            for a, b in zip(first.frames, second.frames, strict=True)
        ]
    )
    if len(first.frames) > 1:
        found[0, np.array(model.system.rates) > 0] = 0  # initial values are written from their formulas
    return np.where(np.isnan(found), np.inf, found)


def _local_norm(norm: str, values: Array) -> Array:
    power = POWERS[norm]
    return np.asarray(
        abs(values).max(axis=-1) if power is None else (abs(values) ** power).mean(axis=-1) ** (1 / power)
    )


POWERS = {"max": None, "l2": 2, "l1": 1}


def total(run: Run, errors: Array) -> Array:
    """From ``(frame, field, element)`` to the norm of each field in its worst frame."""
    power = POWERS[run.discrete.model.request.norm]
    norms = (
        errors.max(axis=-1) if power is None else (errors**power @ run.discrete.mesh.shares) ** (1 / power)
    )
    return np.asarray(norms.max(axis=0))
