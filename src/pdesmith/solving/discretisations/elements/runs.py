"""One solve at one order, and the differences between two of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pdesmith.numerics import Array
from pdesmith.solving.discretisations.elements.corners import CornerMargin
from pdesmith.solving.discretisations.elements.mesh import Mesh, lattice
from pdesmith.solving.discretisations.elements.space import ElementSpace
from pdesmith.solving.discretisations.elements.vtu import write_vtu
from pdesmith.solving.protocol import Approximation, MeshView


@dataclass(eq=False, kw_only=True)
class ElementRun(Approximation):
    """Its `frames` are a list of vectors, and its `grid` is a mesh and an order."""

    space: ElementSpace
    opening: Sequence[Array] = ()
    """The vectors after the first two steps."""
    grid: tuple[Mesh, int] = field(init=False)
    counts: list[int] = field(init=False)
    magnitudes: Array = field(init=False)
    note: str = field(init=False)

    def __post_init__(self) -> None:
        space, mesh = self.space, self.space.mesh
        self.grid, self.counts, self.note = (mesh, space.order), [space.ng.ndof], str(space)
        local = lattice(mesh.dimension, space.order + 2)
        if space.task.request.norm == "max":  # a polynomial's ripples crowd towards the sides
            weights = np.sin(np.pi / 2 * np.column_stack([local, 1 - local.sum(axis=1)])) ** 2
            local = (weights / weights.sum(axis=1, keepdims=True))[:, :-1]
        self.check_points = mesh.everywhere(local)
        self.margin = CornerMargin(space.task, mesh) if space.task.request.skip_corners else None
        counted = self.check_points[self.margin.weights == 1] if self.margin else self.check_points
        sizes = [abs(space.sampled(frame, counted)).max(axis=(1, 2)) for frame in self.frames]
        self.magnitudes = np.max([np.zeros(len(space.task.problem.fields)), *sizes], axis=0)

    def on(self, points: Sequence[Array]) -> Array:
        values = self.at([coordinate.ravel() for coordinate in np.meshgrid(*points, indexing="ij")])
        return values.reshape(*values.shape[:2], *map(len, points))

    def at(self, points: Sequence[Array]) -> Array:
        space = self.space
        space.mesh.curve(space.order)
        inside, located = space.mesh.locate(np.stack(points, axis=-1))
        values = np.full(
            (len(self.frames), len(self.magnitudes), len(points[0])), np.nan, self.frames[0].dtype
        )
        values[:, :, inside] = [space.sampled(frame, located) for frame in self.frames]
        return values

    def write_mesh(self, path: Path, view: MeshView | None) -> None:
        write_vtu(path, self.space, self.frames[-1], view.errors if view else None)

    def raised(self, finer: ElementSpace) -> Array:
        """A steady solution as a vector of a higher order on the same mesh."""
        self.space.set_state(self.frames[0])
        for target, source in zip(finer.states[0].components, self.space.states[0].components, strict=True):
            target.Set(source)
        return np.array(finer.states[0].vec.FV().NumPy())


def gaps(first: ElementRun, second: ElementRun) -> Array:
    """The difference in each element, in the norm asked for, with shape ``(frame, field, element)``.

    The runs are compared at the same local points, so a side that is curved too roughly shows as well.
    """
    task, points = first.space.task, first.check_points
    found = np.array(
        [
            _local_norm(task.request.norm, first.space.sampled(a, points) - second.space.sampled(b, points))
            for a, b in zip(first.frames, second.frames, strict=True)
        ]
    )
    if len(first.frames) > 1:
        found[0, np.array(task.system.rates) > 0] = 0  # initial values are written from their formulas
    return np.where(np.isnan(found), np.inf, found * first.margin.weights if first.margin else found)


def _local_norm(norm: str, values: Array) -> Array:
    power = POWERS[norm]
    return np.asarray(
        abs(values).max(axis=-1) if power is None else (abs(values) ** power).mean(axis=-1) ** (1 / power)
    )


POWERS = {"max": None, "l2": 2, "l1": 1}


def total(run: ElementRun, errors: Array) -> Array:
    """From ``(frame, field, element)`` to the norm of each field in its worst frame."""
    power = POWERS[run.space.task.request.norm]
    norms = errors.max(axis=-1) if power is None else (errors**power @ run.space.mesh.shares) ** (1 / power)
    return np.asarray(norms.max(axis=0))
