"""The error in each element, from runs at three orders on one mesh."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdesmith.solving.elements.linear import pinned
from pdesmith.solving.elements.runs import POWERS, Run, gaps, total
from pdesmith.solving.refinement import Diagnosis
from pdesmith.solving.request import Array
from pdesmith.solving.solution import MeshView

SMOOTH = 0.2
"""Where the gaps fall to this share within two orders, a higher order pays more than a split."""
_ROUNDING = 1e-14


@dataclass
class Estimate:
    run: Run
    errors: Array
    """Shape ``(frame, field, element)``."""
    decay: Array
    """In each element, the factor by which the gaps fall over two orders."""

    @cached_property
    def by_field(self) -> Array:
        return np.asarray(total(self.run, self.errors) + _ROUNDING * self.run.magnitudes)

    @cached_property
    def allowed(self) -> Array:
        return self.run.discrete.model.allowed(self.run.magnitudes)

    @cached_property
    def excess(self) -> float:
        return float((self.by_field / self.allowed).max())

    @cached_property
    def by_element(self) -> Array:
        """Each element's part in `excess`: the largest of these, or their sum in a mean norm."""
        local = (self.errors / self.allowed[:, None]).max(axis=(0, 1))
        power = POWERS[self.run.discrete.model.request.norm]
        return np.asarray(local if power is None else local**power * self.run.discrete.mesh.shares)

    def view(self) -> MeshView:
        mesh = self.run.discrete.mesh
        return MeshView(mesh.vertices, mesh.cells, self.errors.max(axis=(0, 1)))


def estimate(coarse: Run, middle: Run, fine: Run) -> Estimate:
    discrete = fine.discrete
    _check_balance(middle, fine)
    last, before = gaps(fine, middle), gaps(middle, coarse)
    noise = 100 * _ROUNDING * (fine.magnitudes + discrete.model.driven(fine.magnitudes))[:, None] + 1e-300
    decay = last.max(axis=0) / (before.max(axis=0) + noise)
    errors = last * _remainder(decay, [run.discrete.order for run in (coarse, middle, fine)])
    # Quadrature can misplace a jump by a part of the element's width, and all three orders alike.
    mesh = discrete.mesh
    straddled = discrete.model.sight.straddling(mesh) * mesh.sizes / mesh.diameter
    errors = np.maximum(errors * plate_doubt(fine), fine.magnitudes[:, None] * straddled)
    worst = (errors.max(axis=0) / discrete.model.allowed(fine.magnitudes)[:, None]).argmax(axis=0)
    falling = decay[worst, np.arange(len(worst))] ** (2 / (discrete.order - middle.discrete.order))
    return Estimate(fine, errors, np.maximum(falling, straddled > 0))


def _check_balance(middle: Run, fine: Run) -> None:
    """A floating pressure leaves one equation over. If two orders break it alike, the data are wrong."""
    for index, name in enumerate(fine.discrete.model.floating):
        left = [run.discrete.residual(run.frames[-1])[pinned(run.discrete)[index]] for run in (middle, fine)]
        discrete = fine.discrete
        scale = abs(discrete.residual(fine.frames[-1] * discrete.fixed)[discrete.span(name)]).sum()
        if abs(left[1]) > max(1e-9 * scale, 1e3 * abs(left[1] - left[0])):
            flow = abs(left[1]) * discrete.mesh.scale**discrete.mesh.dimension
            raise Diagnosis(
                f"the boundary values carry a net flow of {flow:.3g} that the equation for {name} "
                "forbids; balance inflow and outflow, or open a side with a condition on the traction"
            )


def _remainder(decay: Array, orders: list[int]) -> Array:
    """The error over the last gap, if it falls only as a power of the order, as it does at a corner."""
    powers = np.geomspace(0.1, 8, 60)
    first, second, third = (order**-powers for order in np.array(orders, float))
    ratios, remainders = (second - third) / (first - second), third / (second - third)
    fitted = 1.5 * np.interp(decay, ratios[::-1], remainders[::-1])
    at_a_crack = 2 * orders[1] / (orders[2] - orders[1])  # twice that of an error like 1/order
    return np.asarray(np.clip(fitted, np.where(decay > SMOOTH / 2, at_a_crack, 3), 25))


def plate_doubt(run: Run) -> Array:
    """A factor for each element: above 1 at the re-entrant corners of a plate that is simply supported.

    There the pair of equations for u and its Laplacian admits a term c*r^a with a < 1, which has infinite
    bending energy. The plate then differs from the pair's solution by about c everywhere, while the gap
    in the corner's elements is only about c*h^a*(1 - a)/order^2.
    """
    model, mesh = run.discrete.model, run.discrete.mesh
    factors = np.ones(len(mesh.cells))
    laplacians = set(model.laws.laplacians.values())
    supported = [
        index for pieces, _, side in model.sides if laplacians & side.values.keys() for index in pieces
    ]
    if supported and mesh.dimension == 2:
        for vertex in np.intersect1d(mesh.corners, mesh.facets[np.isin(mesh.facet_pieces, supported)]):
            if (power := np.pi / mesh.angles[vertex]) < 1 - 1e-4:
                around = (mesh.cells == vertex).any(axis=1)
                doubt = run.discrete.order**2 / (1 - power) * (mesh.diameter / mesh.sizes[around]) ** power
                factors[around] = np.maximum(factors[around], doubt / 2)
    return factors


def time_error(run: Run, halved: Run) -> Array:
    """For each field. Long steps damp a fast wave to nothing by the first frame, so waves are also
    compared after one step."""
    model = run.discrete.model
    errors = total(run, gaps(run, halved))
    if max(model.system.rates) > 1 or model.problem.jets.is_complex:
        first, second = Run(run.discrete, [run.opening[0]]), Run(run.discrete, [halved.opening[1]])
        errors = np.maximum(errors, total(run, gaps(first, second)))
    return np.asarray(2.5 * errors)
