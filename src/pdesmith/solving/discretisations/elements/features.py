"""Refine a mesh until its quadrature sees every narrow feature of the data.

As on boxes, a feature is narrow only through an outer function whose argument is tame. In each element
the argument leads a search to its extremes and its zeros. If the function takes a value there that the
element's inner points give no hint of, the element is split.
"""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from pdesmith.data.formulas import formula, samples_of
from pdesmith.language import Problem
from pdesmith.numerics import Array
from pdesmith.solving.discretisations.elements.mesh import Mesh, lattice, least, shrunk
from pdesmith.solving.features import calls
from pdesmith.solving.request import Budget
from pdesmith.solving.stops import Unsuitable

_ROUNDS = 24
_MOMENTS = 7


@dataclass(frozen=True)
class Detail:
    call: sp.Expr
    argument: sp.Expr
    is_switch: bool
    on_boundary: bool


class DataFeatures:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._jumps = self._spatial(
            node.lhs - node.rhs if isinstance(node, Relational) else node.args[0]
            for expression in problem.residuals
            for node in expression.atoms(Relational, sp.sign)
        )
        within = copy.copy(problem)
        within.boundary = {}
        on_sides = copy.copy(problem)
        on_sides.initial, on_sides.residuals = {}, ()
        self._details = [
            Detail(*found, part is on_sides)
            for part in (within, on_sides)
            for found in dict.fromkeys(calls(part))
            if self._spatial([found[0]])
        ]

    @property
    def switches(self) -> list[sp.Expr]:
        return sorted((detail.argument for detail in self._details if detail.is_switch), key=str)

    def resolved(self, mesh: Mesh, budget: Budget) -> Mesh:
        details = [d for d in self._details if d.is_switch or _may_be_narrow(d.call)]
        for _ in range(_ROUNDS):
            mesh.curve(8)
            missed = {detail: self._unresolved(mesh, detail) for detail in details}
            details = [detail for detail in details if missed[detail].any()]
            marked = np.any([self._coarser_than_data(mesh), *missed.values()], axis=0)
            if not marked.any():
                return mesh
            budget.check()
            mesh = mesh.refined(marked)
        raise Unsuitable("the data have a feature too narrow for any mesh")

    def straddling(self, mesh: Mesh) -> Array:
        """The elements through which a jump in the equations passes."""
        found, elements = np.zeros(len(mesh.cells), bool), np.arange(len(mesh.cells))[:, None]
        for jump in self._jumps:

            def within(local: Array, jump: sp.Expr = jump) -> Array:
                return self._sampled(mesh, jump, mesh.points(elements, shrunk(local, 1e-3)))

            extremes = within(_extremes(within, mesh.dimension, np.positive, np.negative))
            found |= ((extremes[..., 0] < 0) & (extremes[..., 1] > 0)).any(axis=0)
        return found

    def _spatial(self, expressions: Iterable[sp.Expr]) -> list[sp.Expr]:
        """Those that vary in space, and with nothing but space and time."""
        known = set(map(sp.Symbol, self.problem.coordinates))
        return [e for e in expressions if e.free_symbols <= known and e.free_symbols - {sp.Symbol("t")}]

    def _sampled(self, mesh: Mesh, expression: sp.Expr, points: Array, moves: bool = False) -> Array:
        """Shape ``(moment, element, point)``; `points` may differ from moment to moment."""
        places = np.moveaxis(mesh.values(mesh.position, points), -1, 0)
        count = _MOMENTS if moves or expression.has(sp.Symbol("t")) else 1
        times = [] if self.problem.steady else [np.linspace(*self.problem.domain["t"], count)[:, None, None]]
        return formula(self.problem, expression)(*times, *places).real.reshape(-1, *points.shape[-2:])

    def _unresolved(self, mesh: Mesh, detail: Detail) -> Array:
        simplices = mesh.facets if detail.on_boundary else mesh.cells
        dimension, moves = simplices.shape[1] - 1, detail.call.has(sp.Symbol("t"))

        def sampled(expression: sp.Expr, local: Array) -> Array:
            return self._sampled(
                mesh, expression, mesh.points(np.arange(len(simplices))[:, None], local), moves
            )

        argument = partial(sampled, detail.argument)
        found = _extremes(argument, dimension, np.positive, np.negative, np.abs)
        seen, hidden = sampled(detail.call, shrunk(lattice(dimension, 4), 0.06)), sampled(detail.call, found)
        if detail.is_switch:
            is_missed = _hides_island(mesh, simplices, seen, hidden)
        else:
            if detail.call.is_Pow and detail.call.exp.is_Number:  # a pole has no width to resolve
                bases = abs(sampled(detail.argument, found))
                hidden[bases < 1e-15 * bases.max()] = np.nan
            is_missed = _hides_peak(seen, hidden)
        if detail.on_boundary:
            return np.asarray(np.isin(mesh.cells, mesh.facets[is_missed]).sum(axis=1) >= mesh.dimension)
        return is_missed

    def _coarser_than_data(self, mesh: Mesh) -> Array:
        """Sampled data may vary at any of its nodes, so no element may span many of them."""
        spacings = [
            np.diff(nodes).min()
            for name in self.problem.data
            for axis, nodes in samples_of(self.problem, name).coordinates.items()
            if axis != "t"
        ]
        return mesh.sizes > 8 * min(spacings, default=np.inf)


def _may_be_narrow(call: sp.Expr) -> bool:
    if call.is_Pow:
        return not call.exp.is_positive
    return not isinstance(call, sp.sin | sp.cos | sp.log | sp.atan2 | sp.arg | sp.tan | sp.cot)


def _extremes(function: Callable[[Array], Array], dimension: int, *measures: np.ufunc) -> Array:
    """In each element, the local point at which each measure of `function` is least."""
    found = [least(lambda local, m=m: m(function(local)), dimension) for m in measures]  # type: ignore[misc]
    return np.concatenate(found, axis=-2)


def _hides_peak(seen: Array, hidden: Array) -> Array:
    low, high = seen.min(axis=-1, keepdims=True), seen.max(axis=-1, keepdims=True)
    both = np.concatenate([seen, hidden], axis=-1)
    spread = np.ptp(finite) if (finite := both[np.isfinite(both)]).size else 0
    surprise = np.nan_to_num(np.maximum(hidden - high, low - hidden), posinf=0)
    least_surprise = np.maximum(spread / 4, 1e-12 * abs(finite).max(initial=0))
    return np.asarray((surprise > np.maximum(2 * (high - low), least_surprise)).any(axis=(0, 2)))


def _hides_island(mesh: Mesh, simplices: Array, seen: Array, hidden: Array) -> Array:
    """Whether a switch takes a sign that hardly any point sees, in the element or its neighbours."""
    is_missed, at_side = np.zeros(len(simplices), bool), np.isin(simplices, mesh.facets).any(axis=1)
    rounding = np.where(at_side, 1e-9, 1e-14) * np.nanmax(abs(seen))  # a side may be where it switches
    for sign in (1, -1):
        for witnessed, found in zip(
            (sign * seen > 0).sum(axis=-1), (sign * hidden).max(axis=-1), strict=True
        ):
            around = np.bincount(simplices.ravel(), witnessed.repeat(simplices.shape[1]))
            is_missed |= (found > rounding) & (around[simplices].max(axis=1) < 3)
    return is_missed
