"""The error in each element, from runs at three orders on one mesh."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdesmith.numerics import Array
from pdesmith.numerics.extrapolation import algebraic_remainder
from pdesmith.solving.discretisations.elements.linear import pinned
from pdesmith.solving.discretisations.elements.runs import POWERS, ElementRun, gaps, total
from pdesmith.solving.protocol import MeshView, SpaceEstimate
from pdesmith.solving.stops import Reason, Stop

SMOOTH = 0.2
"""Where the gaps fall to this share within two orders, a higher order pays more than a split."""
SPACE_SHARE = 0.7
"""Of the error allowed. The estimate is rough, and some is needed for the error in time."""
_ROUNDING = 1e-14


@dataclass(eq=False, kw_only=True)
class ElementEstimate(SpaceEstimate[ElementRun]):
    local: Array
    """The error in each element, with shape ``(frame, field, element)``."""
    decay: Array
    """In each element, the factor by which the gaps fall over two orders."""

    @cached_property
    def allowed(self) -> Array:
        return self.run.space.task.allowed(self.run.magnitudes)

    @cached_property
    def excess(self) -> float:
        return float((self.errors / self.allowed).max())

    @cached_property
    def by_element(self) -> Array:
        """Each element's part in `excess`: the largest of these, or their sum in a mean norm."""
        local = (self.local / self.allowed[:, None]).max(axis=(0, 1))
        power, mesh = POWERS[self.run.space.task.request.norm], self.run.space.mesh
        if self.run.space.task.has_goals:  # between the energy, which a jump would swamp, and the mean square
            return np.asarray(local**2 * mesh.shares / mesh.sizes * mesh.diameter)
        return np.asarray(local if power is None else local**power * mesh.shares)

    def view(self) -> MeshView:
        mesh = self.run.space.mesh
        return MeshView(mesh.vertices, mesh.cells, self.local.max(axis=(0, 1)))


def estimate(coarse: ElementRun, middle: ElementRun, fine: ElementRun) -> ElementEstimate:
    space = fine.space
    _check_balance(middle, fine)
    last, before = gaps(fine, middle), gaps(middle, coarse)
    noise = 100 * _ROUNDING * (fine.magnitudes + space.task.driven(fine.magnitudes))[:, None] + 1e-300
    decay = last.max(axis=0) / (before.max(axis=0) + noise)
    errors = last * _remainder(decay, [run.space.order for run in (coarse, middle, fine)])
    # Quadrature can misplace a jump by a part of the element's width, and all three orders alike.
    mesh = space.mesh
    straddled = space.task.data_features.straddling(mesh) * mesh.sizes / mesh.diameter
    errors = np.maximum(errors * plate_doubt(fine), fine.magnitudes[:, None] * straddled)
    worst = (errors.max(axis=0) / space.task.allowed(fine.magnitudes)[:, None]).argmax(axis=0)
    falling = decay[worst, np.arange(len(worst))] ** (2 / (space.order - middle.space.order))
    by_field = total(fine, errors) + _ROUNDING * fine.magnitudes
    is_met = space.task.excess(by_field, fine.magnitudes) <= SPACE_SHARE
    decay = np.maximum(falling, straddled > 0)
    found = ElementEstimate(fine, middle, total(fine, last), by_field, is_met, local=errors, decay=decay)
    # What all three orders miss alike, no output can show either.
    is_hidden = (plate_doubt(fine) > 1).any() or space.task.excess(
        fine.magnitudes * (mesh.shares @ (straddled > 0)), fine.magnitudes
    ) > 1
    found.is_finer = is_met or not is_hidden
    found.gain = float(
        ((last.max(axis=0) @ mesh.shares) / (before.max(axis=0) @ mesh.shares + noise[:, 0])).max()
    )
    fine.caveat = fine.margin.caveat(found.by_element) if fine.margin else ""
    return found


def _check_balance(middle: ElementRun, fine: ElementRun) -> None:
    """A floating field leaves one equation over. If two orders break it alike, the data are wrong."""
    for index, name in enumerate([] if fine.modes else fine.space.task.floating):
        left = [run.space.residual(run.frames[-1])[pinned(run.space)[index]] for run in (middle, fine)]
        space = fine.space
        scale = abs(space.residual(fine.frames[-1] * space.fixed)[space.span(name)]).sum()
        if abs(left[1]) > max(1e-9 * scale, 1e3 * abs(left[1] - left[0])):
            raise Stop(Reason.NET_FLOW if name in space.laws.multipliers else Reason.INCOMPATIBLE, name=name)


def _remainder(decay: Array, orders: list[int]) -> Array:
    """The error over the last gap, if it falls only as a power of the order, as it does at a corner."""
    fitted = 1.5 * algebraic_remainder(decay, orders)
    at_a_crack = 2 * orders[1] / (orders[2] - orders[1])  # twice that of an error like 1/order
    return np.asarray(np.clip(fitted, np.where(decay > SMOOTH / 2, at_a_crack, 3), 25))


def plate_doubt(run: ElementRun) -> Array:
    """A factor for each element: above 1 at the re-entrant corners of a plate that is simply supported.

    There the pair of equations for u and its Laplacian admits a term c*r^a with a < 1, which has infinite
    bending energy. The plate then differs from the pair's solution by about c everywhere, while the gap
    in the corner's elements is only about c*h^a*(1 - a)/order^2.
    """
    task, mesh = run.space.task, run.space.mesh
    factors = np.ones(len(mesh.cells))
    laplacians = set(task.laws.laplacians.values())
    supported = [
        index for pieces, _, side in task.sides if laplacians & side.values.keys() for index in pieces
    ]
    if supported and mesh.dimension == 2:
        for vertex in np.intersect1d(mesh.corners, mesh.facets[np.isin(mesh.facet_pieces, supported)]):
            if (power := np.pi / mesh.angles[vertex]) < 1 - 1e-4:
                around = (mesh.cells == vertex).any(axis=1)
                doubt = run.space.order**2 / (1 - power) * (mesh.diameter / mesh.sizes[around]) ** power
                factors[around] = np.maximum(factors[around], doubt / 2)
    return factors


def time_gap(run: ElementRun, halved: ElementRun) -> Array:
    """For each field. Long steps damp a fast wave to nothing by the first frame, so waves are also
    compared after one step."""
    task = run.space.task
    errors = total(run, gaps(run, halved))
    if max(task.system.rates) > 1 or task.problem.jets.is_complex:
        first, second = (ElementRun(space=run.space, frames=[v]) for v in (run.opening[0], halved.opening[1]))
        errors = np.maximum(errors, total(run, gaps(first, second)))
    return errors
