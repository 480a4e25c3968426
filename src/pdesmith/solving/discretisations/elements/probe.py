"""Derivatives, quadrature and extremes of a run on a mesh, and its fluxes in variational form."""

from collections.abc import Callable, Sequence

import ngsolve as ng
import numpy as np
import sympy as sp

from pdesmith.errors import InputError
from pdesmith.numerics import Array
from pdesmith.solving.discretisations.elements.conditions import normal_symbols
from pdesmith.solving.discretisations.elements.mesh import lattice, least
from pdesmith.solving.discretisations.elements.runs import ElementRun
from pdesmith.solving.discretisations.elements.space import Support, WeakTerm
from pdesmith.solving.protocol import Probe, Sample

_CANDIDATES = 8


class ElementProbe(Probe):
    def __init__(self, run: ElementRun) -> None:
        self.run, self.space, self.mesh, self.task = run, run.space, run.space.mesh, run.space.task
        self.mesh.curve(self.space.order)
        self._signs = np.zeros(self.mesh.facet_pieces.max() + 1)
        for piece in self.task.first_mesh.pieces:
            self._signs[piece.index] = piece.sign

    def at(self, point: Sequence[float], frames: slice) -> Sample | None:
        inside, found = self.mesh.locate(np.array([point]))
        if inside.all():
            return self._sample(found, frames, is_side=False)
        # A point on a curved side may lie just beyond the elements, which only approach that side.
        facets = self._simplices("all")[:, None]

        def distance(local: Array) -> Array:
            places = self.mesh.values(self.mesh.position, self.mesh.points(facets, local))
            return np.asarray(np.linalg.norm(places - point, axis=-1))

        local = least(distance, self.mesh.dimension - 1)
        if distance(local).min() > 1e-3 * self.mesh.diameter / self.space.order**2:
            return None
        return self._sample(self.mesh.points(facets, local)[distance(local).argmin()], frames, is_side=True)

    def over(self, side: str | None, frames: slice) -> Sample:
        mesh, dimension = self.mesh, self.mesh.dimension - (side is not None)
        rule = ng.IntegrationRule((ng.SEGM, ng.TRIG, ng.TET)[dimension - 1], 2 * self.space.order + 4)
        points = mesh.points(self._simplices(side)[:, None], np.array(rule.points)[:, :dimension])
        stretch = mesh.values(ng.specialcf.JacobianMatrix(mesh.dimension, dimension), points)
        stretch = mesh.scale * stretch.reshape(*points.shape, mesh.dimension, dimension)
        volumes = np.sqrt(np.linalg.det(stretch.swapaxes(-1, -2) @ stretch))
        return self._sample(points.ravel(), frames, side is not None)._replace(
            weights=np.ravel(volumes * rule.weights)
        )

    def least(self, side: str | None, frame: slice, function: Callable[[Sample], Array]) -> float:
        dimension, simplices = self.mesh.dimension - (side is not None), self._simplices(side)[:, None]

        def within(local: Array) -> Array:
            points = self.mesh.points(simplices, local)
            return function(self._sample(points.ravel(), frame, side is not None)).reshape(points.shape)

        coarse = within(lattice(dimension, self.space.order + 2)).min(axis=1)
        simplices = simplices[coarse.argsort()[:_CANDIDATES]]
        return float(min(coarse.min(), within(least(within, dimension)).min()))

    def correction(self, side: str | None, expression: sp.Expr) -> Array | float:
        """Where a value is given, the weak residual holds the flux to twice the order of the slope."""
        task, space, laws = self.task, self.space, self.space.laws
        if (
            side is None
            or not task.problem.steady
            or laws.laplacians
            or expression.free_symbols & task.problem.functionals.keys()
        ):
            return 0.0
        normal, chosen, weights = normal_symbols(laws.axes), task.pieces_of[side], []
        through = {
            name: sp.Add(*map(sp.Mul, b.flux, normal))
            for name, b in zip(laws.names, laws.balances, strict=True)
        }

        def across(term: sp.Expr, name: str) -> sp.Expr:
            return sp.Add(
                *[
                    n * laws.jets.slope(term, laws.jets.symbol(name, a))
                    for a, n in zip(laws.axes, normal, strict=True)
                ]
            )

        # How much of each flux the expression holds. Any weights would do in the limit; these do best.
        slopes = sp.Matrix(
            [[across(through[other], name) for other in laws.diffusive] for name in laws.diffusive]
        )
        wanted = sp.Matrix([across(expression, name) for name in laws.diffusive])
        if wanted.is_zero_matrix or laws.unknowns.found_in(*slopes, *wanted):
            return 0.0
        shares = slopes.adjugate(method="laplace") * wanted / slopes.det(method="laplace")
        fluxes = []
        for pieces, sign, terms in task.sides:
            for name, share in zip(laws.diffusive, shares, strict=True):
                own = Support(tuple(piece for piece in pieces if piece in chosen), sign)
                weights += (
                    [WeakTerm(share, name, "", own)]
                    if name in terms.values and own.pieces and share != 0
                    else []
                )
                fluxes += (
                    [WeakTerm(through[name] / self.mesh.scale, name, "", Support(tuple(pieces), sign))]
                    if name in terms.values
                    else []
                )
        if not weights:
            return 0.0
        residual = (
            space.whole_residual(self.run.frames[0])
            + space.load(fluxes, from_inside=True).Assemble().vec.FV().NumPy()
        )
        return np.asarray(-(self.mesh.scale**self.mesh.dimension) * (space.on_fixed(weights) @ residual))

    def _simplices(self, side: str | None) -> Array:
        if side is None:
            return np.arange(len(self.mesh.cells))
        pieces = np.flatnonzero(self._signs) if side == "all" else self.task.pieces_of[side]
        return np.flatnonzero(np.isin(self.mesh.facet_pieces, pieces))

    def _sample(self, points: Array, frames: slice, is_side: bool) -> Sample:
        mesh, space, normals = self.mesh, self.space, []
        if is_side:
            outward = self._signs[mesh.facet_pieces[points["nr"]]]
            normals = list(outward * mesh.values(ng.specialcf.normal(mesh.dimension), points).T)

        def derivative(field: int, orders: tuple[int, ...]) -> Array:
            if sum(orders) > 2:
                raise InputError("on finite elements an output can hold derivatives up to the second")
            subscript = "".join(axis * order for axis, order in zip(space.laws.axes, orders, strict=True))
            function = space.derivative(space.states[0].components[field], subscript)
            function, values = ng.BoundaryFromVolumeCF(function) if is_side else function, []
            for frame in self.run.frames[frames]:
                space.set_state(frame)
                values.append(mesh.values(function, points)[:, 0])
            return np.array(values)

        return Sample(list(mesh.values(mesh.position, points).T), np.ones(len(points)), normals, derivative)
