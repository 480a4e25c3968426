"""Boundary conditions, as ghost cells."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import sympy as sp

from pdesmith.language import Condition
from pdesmith.numerics import Array
from pdesmith.solving.discretisations.grids.cells import minmod
from pdesmith.solving.discretisations.volumes.conservation import ConservationLaw
from pdesmith.solving.stops import Unsuitable
from pdesmith.solving.system import System

OnCells = Callable[[float, Array], Array]


@dataclass
class SideValues:
    count: int
    """Of conditions, of any kind."""
    given: dict[int, sp.Expr] = field(default_factory=dict)
    """The value of some fields, which may hold the others: ``h*u = 1`` gives u."""
    surplus: dict[str, tuple[int, sp.Expr]] = field(default_factory=dict)
    """Each field and value that is only checked, under the text of their condition."""


def side_values(system: System, side: str) -> SideValues:
    conditions = system.problem.boundary.get(side, ())
    values = SideValues(len(conditions))
    for condition in conditions:
        if (value := _value(system, side, condition)) is not None and condition.surplus:
            values.surplus[condition.text] = value
        elif value is not None:
            values.given[value[0]] = value[1]
    return values


def _value(system: System, side: str, condition: Condition) -> tuple[int, sp.Expr] | None:
    """The field that a condition gives, and its value; None for a slope of zero."""
    residual = system.problem.with_constants(condition.residual)
    jets = system.jets(residual)
    slopes = dict(zip(jets, system.slopes(residual), strict=True))
    # A factor such as a depth cannot be what makes a discharge zero, so it is not solved for.
    symbol = max(jets, key=lambda s: (not _is_conserved(system, s), s.name == condition.field))
    jet, value = jets[symbol], -residual.xreplace({symbol: sp.S.Zero}) / slopes[symbol]
    if symbol not in slopes[symbol].free_symbols:
        if not any(other.rate or any(other.orders) for other in jets.values()):
            return jet.field, value
        if value == 0 and not jet.rate and sum(jet.orders) == jet.orders[system.axes.index(side[0])] == 1:
            return None
    raise Unsuitable(f"it takes only conditions like u = g, h*u = g and u_n = 0, not {condition.text!r}")


def _is_conserved(system: System, symbol: sp.Symbol) -> bool:
    """Whether a field is conserved as it stands, as a depth or a density is."""
    rate = system.problem.jets.symbol(symbol.name, "t")
    return any(
        rate in residual.free_symbols and not system.jets(system.problem.jets.slope(residual, rate))
        for residual in system.residuals
    )


class GhostCells:
    """One side. Its arrays end with the three cells nearest to it, or the three beyond, nearest first."""

    def __init__(
        self,
        along: Callable[..., OnCells],
        law: ConservationLaw,
        index: int,
        side: str,
        values: SideValues,
        near: Array,
        end: float,
    ) -> None:
        self.side, self._given, on_side = side, list(values.given), np.array([end])
        self._conditions = values.count
        self._fields = along(law.fields, near)
        self._values = along(list(values.given.values()), on_side, in_fields=True)
        self._conserved = along(law.conserved, on_side, in_fields=True)
        self._densities = along(law.densities, on_side)
        self._jacobian = along(law.jacobians[index], on_side)
        self._is_outflow: Array = np.array(False)

    def ghosts(self, time: float, near: Array) -> Array:
        fields = self._fields(time, near)
        given = dict(zip(self._given, self._values(time, fields[..., :1]), strict=True))
        ghosts = _mirrored(fields, given)
        if self._is_outflow.any():
            ghosts = np.where(self._is_outflow, _extrapolated(fields), ghosts)
        state = self._conserved(time, ghosts)
        if (is_negative := (self._densities(time, state) < 0).any(axis=0)).any():
            return np.where(is_negative, self._on_side(time, fields), state)
        return state

    def survey(self, time: float, near: Array, fastest: float) -> None:
        """Find where all waves leave, so that nothing may be imposed."""
        states = np.concatenate([self._on_side(time, self._fields(time, near)), near[..., :1]], axis=-1)
        slopes = np.nan_to_num(np.moveaxis(self._jacobian(time, states), 0, -1))
        speeds = np.linalg.eigvals(slopes.reshape(*slopes.shape[:-1], len(near), len(near))).real
        inward = speeds * (1 if self.side[1] == "-" else -1)
        if (inward[..., 0, :] > 0.05 * max(fastest, abs(speeds).max())).sum(axis=-1).max() > self._conditions:
            raise Unsuitable(f"at t = {time:.4g} more waves enter through {self.side} than it has conditions")
        self._is_outflow = (inward < 0).all(axis=(-2, -1))[..., None]

    def _on_side(self, time: float, fields: Array) -> Array:
        values = fields[..., :1].copy()
        values[self._given] = self._values(time, values)
        return self._conserved(time, values)


def _extrapolated(near: Array) -> Array:
    first, second, third = near[..., :1], near[..., 1:2], near[..., 2:]
    return np.asarray(first - minmod(second - first, third - second) * np.arange(1, 4))


def _mirrored(near: Array, given: dict[int, Array]) -> Array:
    """Odd about its value for a field that is given, and even for the others, which makes a wall exact."""
    ghosts = near.copy()
    for index, value in given.items():
        if len(near) == 1:
            slope = minmod(2 * (near[..., :1] - value), near[..., 1:2] - near[..., :1])
            ghosts = value - slope * np.arange(0.5, 3)
        else:
            ghosts[index] = 2 * value - near[index]
    return ghosts
