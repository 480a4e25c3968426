"""Which equations hold where, whatever the grid.

An equation of order m along an axis is imposed at m points fewer than each piece has unknowns.
The m rows left over go to boundary conditions, and at the joints between pieces to continuity.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from pdesmith.language import Condition
from pdesmith.language.numeric import atoms
from pdesmith.language.posing import pair_by_order
from pdesmith.numerics import Array
from pdesmith.solving.discretisations.collocation.impulses import impulses
from pdesmith.solving.discretisations.collocation.joints import continuous_quantities, flux_jumps
from pdesmith.solving.discretisations.grids.axis import Nodes
from pdesmith.solving.stops import OutOfScope, Unsuitable
from pdesmith.solving.system import TIME, Jet, System
from pdesmith.solving.task import Task

Side = Literal["-", "+"]


@dataclass(frozen=True)
class Rule:
    """``expression = 0`` on some nodes, or, with ``at="joints"``, no jump in it across them."""

    equation: int
    expression: sp.Expr
    axis: int | None = None
    at: Side | Literal["joints", "tail"] | None = None
    label: str = ""


def is_enclosed_flow(system: System) -> bool:
    """Steady and viscous, with one pressure, and the velocity given on every side."""
    if not system.problem.steady or len(system.pressures) != 1:
        return False
    others = np.delete(np.arange(len(system.fields)), system.pressures)
    velocities = {sp.Symbol(system.fields[index]) for index in others}
    return bool((system.orders[:, others, others] == 2).all() and system.orders.max() == 2) and all(
        {condition.operator for condition in conditions} == velocities
        for conditions in system.problem.boundary.values()
    )


class Layout:
    def __init__(self, task: Task, one_piece: bool) -> None:
        self.system = system = task.system
        problem = system.problem
        count = len(system.fields)
        self.rules = [Rule(index, residual) for index, residual in enumerate(system.residuals)]
        self.surplus: list[Rule] = []
        if problem.constraints and len(system.axes) > 1 and not (one_piece and is_enclosed_flow(system)):
            raise OutOfScope(f"{problem.constraints[0]} acts as a constraint, as a pressure does")
        self.partners = [np.arange(count) if system.pressures else pair_by_order(o) for o in system.orders]
        """``partners[axis][equation]``: the field whose derivatives along the axis it determines."""
        self.orders = np.array(
            [o[range(count), p].clip(0) for o, p in zip(system.orders, self.partners, strict=True)]
        )
        self.one_piece = one_piece
        self.field_features = [task.features[field] for field in system.fields]
        self.impulses = impulses(task)
        for delta in set().union(*(atoms(rule.expression, sp.DiracDelta) for rule in self.rules)):
            if len(delta.free_symbols) > 1 or not {s.name for s in delta.free_symbols} <= {
                *problem.coordinates
            }:
                raise Unsuitable("a jump is differentiated, and it moves, lies askew or depends on a field")
        for axis, name in enumerate(system.axes):
            if name not in problem.periodic:
                self._place_conditions(axis, name)
            for index in system.pressures:  # two degrees fewer than the velocity leave it no spurious modes
                self.orders[axis, index] = 2
                self.rules.append(Rule(index, sp.Symbol(system.fields[index]), axis, "tail"))
            breaks = task.features[name].breaks
            if one_piece and flux_jumps(system, axis, breaks):
                raise OutOfScope(f"a flux along {name} has a coefficient that jumps")
            for index, partner in enumerate(() if one_piece else self.partners[axis]):
                order, field = int(self.orders[axis, index]), system.fields[partner]
                matched = continuous_quantities(system, index, axis, field, order, breaks)
                self.rules += [Rule(index, quantity, axis, "joints") for quantity in matched]
        self.is_linear = all(system.is_linear(rule.expression) for rule in self.rules)

    @cached_property
    def has_fixed_jacobian(self) -> bool:
        slopes = [slope for rule in self.rules for slope in self.system.slopes(rule.expression)]
        varies = self.system.problem.jets.found_in(*slopes) or any(TIME in s.free_symbols for s in slopes)
        return self.is_linear and not varies

    def nodes(self, rule: Rule, end: Nodes) -> list[Nodes]:
        """Corners belong to the earlier axis, so that no row is counted twice."""
        last = len(self.orders) if rule.axis is None else rule.axis
        return [
            int(o[rule.equation]) if a < last else end if a == last else 0 for a, o in enumerate(self.orders)
        ]

    def _place_conditions(self, axis: int, name: str) -> None:
        system, problem = self.system, self.system.problem
        pool: list[tuple[int, Rule]] = []
        for side in ("-", "+"):
            for condition in problem.boundary.get(name + side, ()):
                rule = Rule(
                    0, self._residual(condition, axis, side), axis, side, f"{name}{side}: {condition.text!r}"
                )
                if condition.surplus:
                    self.surplus.append(rule)
                else:
                    pool.append((system.fields.index(condition.field), rule))
        if len(pool) < self.orders[axis].sum():  # waves leave through both ends
            if not self.one_piece:
                raise OutOfScope(
                    f"the pieces of a grid cannot be joined when waves leave both ends of {name}"
                )
            self.orders[axis] = len(pool)
        # Where it can, a condition takes its row from its own field's equation, as the preconditioner needs.
        by_field = self.one_piece and system.is_first_order and min(system.rates) > 0
        slots = self._slots(axis, has_choice=len(pool) > self.orders[axis].sum())
        for needs_field, needs_side in ((True, True), (False, True), (True, False), (False, False)):
            for index, side in list(slots):
                for field, rule in pool:
                    if (field == self.partners[axis][index] or not needs_field) and (
                        rule.at == side or not needs_side
                    ):
                        self.rules.append(replace(rule, equation=field if by_field else index))
                        slots.remove((index, side))
                        pool.remove((field, rule))
                        break
        self.surplus += [rule for _, rule in pool]
        if by_field:
            placed = [rule.equation for rule in self.rules if rule.axis == axis]
            self.orders[axis] = np.bincount(np.array(placed, int), minlength=len(system.fields))

    def _residual(self, condition: Condition, axis: int, side: Side) -> sp.Expr:
        system = self.system
        inward = (1e-11 if side == "-" else -1e-11) * system.lengths[axis]
        operator, value = map(system.problem.with_constants, (condition.operator, condition.value))
        for jet in (jet for jet in system.jets(operator).values() if jet.rate):
            mesh, edge = list(system.scattered), system.ranges[axis][side == "+"]
            mesh[axis] = np.array([edge, edge + inward, *system.scattered[axis]])[:, None]
            start = system.initial(Jet(jet.field, 0, (0,) * len(mesh)), mesh)
            if (abs(start[0] - start[1]) > 1e-3 * abs(start).max()).any():
                raise Unsuitable(
                    f"{condition.text!r} starts from a value of its own; smooth the initial state there"
                )
        if value == 0 and operator.is_Mul:  # r*u_r = 0 would say nothing at r = 0
            operator = operator.as_independent(*system.jets(operator), as_Add=False)[1]
        # A coefficient that jumps on the side has its value from inside.
        x = sp.Symbol(system.axes[axis])
        return (
            operator.xreplace({s: s.xreplace({x: x + inward}) for s in atoms(operator, Relational, sp.sign)})
            - value
        )

    def _slots(self, axis: int, has_choice: bool) -> list[tuple[int, Side]]:
        """The side on which each equation would best have each of its conditions."""
        slots: list[tuple[int, Side]] = []
        for index, order in enumerate(self.orders[axis]):
            slots += [(index, side) for side in ("-", "+")] * (order // 2)
            if order % 2:
                speed = self._speed(axis, index, order) if has_choice else np.zeros(1)
                if speed.min() < 0 < speed.max():
                    raise Unsuitable(f"waves along {self.system.axes[axis]} run both ways")
                lower_is_fuller = 2 * sum(side == "-" for _, side in slots) > len(slots)
                slots.append(
                    (index, "+" if speed.min() < 0 or (not speed.any() and lower_is_fuller) else "-")
                )
        return slots

    def _speed(self, axis: int, index: int, order: int) -> Array:
        """The direction in which short waves travel; zero if it cannot be told."""
        slopes = self.system.frozen_slopes(self.system.residuals[index])
        flat, field = (0,) * len(self.orders), self.partners[axis][index]
        leading = slopes.get(Jet(field, 0, tuple(order * (a == axis) for a in range(len(flat)))), np.zeros(1))
        if self.system.problem.steady:  # the direction in which the solution decays
            inertia = np.sign(slopes.get(Jet(field, 0, flat), np.ones(1)).real.mean()) or 1.0
        else:
            inertia = slopes.get(Jet(field, 1, flat), np.zeros(1))
        return np.asarray(np.real(leading * inertia) * (-1) ** (order // 2))
