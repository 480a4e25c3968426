"""Steady problems: damped Newton, and where that fails, continuation from a plain diffusion problem."""

import copy
from dataclasses import replace

import numpy as np
import sympy as sp

from pdesmith.solving.approximation import Approximation, Task
from pdesmith.solving.collocation.equations import Equations
from pdesmith.solving.collocation.layout import Layout
from pdesmith.solving.collocation.linear import Jacobian, Stalled
from pdesmith.solving.request import Array
from pdesmith.solving.system import TIME


def solve_steady(task: Task, equations: Equations, previous: Approximation | None) -> Approximation:
    guess = equations.fit(task.system.initial_state(equations.mesh))
    guesses = [guess]
    if previous is not None and not previous.failure and not equations.layout.is_linear:
        guesses.insert(0, equations.fit(previous.on([points.ravel() for points in equations.mesh])))
    newton = _Newton(task, equations)
    unknowns = next((found for start in guesses if (found := newton.solve(start)) is not None), None)
    if unknowns is None and not equations.layout.is_linear:
        unknowns = _continue(task, equations, guess)
        unknowns = None if unknowns is None else newton.solve(unknowns)
    grid = equations.grid
    if unknowns is None:
        equations.require_finite(0.0)
        failure = "Newton's method found no solution; there may be none, or [initial] can give a first guess"
        response = newton.response(0 * equations.magnitudes(guess)) if equations.layout.is_linear else 1.0
        return Approximation(grid, guess[:0], equations.magnitudes(guess), failure=failure, response=response)
    magnitudes = equations.magnitudes(unknowns)
    tails, violations = equations.tails(unknowns[0]), equations.violations(0.0, [unknowns], magnitudes)
    return Approximation(
        grid, unknowns, magnitudes, 0, tails, response=newton.response(magnitudes), violations=violations
    )


class _Newton:
    def __init__(self, task: Task, equations: Equations) -> None:
        self.task, self.equations = task, equations
        self.jacobian: Jacobian | None = None

    def solve(self, unknowns: Array, stage: float = 0.0, iterations: int = 40) -> Array | None:
        """Damped so that the next correction is smaller than this one, which needs no scaling of rows."""
        equations, is_linear = self.equations, self.equations.layout.is_linear
        for _ in range(iterations):
            self.task.budget.check()
            if self.jacobian is None or not is_linear:
                direct = self.jacobian is not None and self.jacobian.direct
                self.jacobian = Jacobian(equations, stage, [unknowns], self.task.budget, direct)
            step = self._correction(unknowns, stage)
            sizes = np.maximum(equations.magnitudes(unknowns), equations.magnitudes(unknowns - step))
            aim = self.task.aim(sizes)
            length = (equations.magnitudes(step) / aim).max()
            if not np.isfinite(length):
                return None
            if length < 1e-3:
                return np.asarray(unknowns - step)
            for damping in 0.5 ** np.arange(1 if is_linear or length < 0.3 else 12):
                trial: Array = unknowns - damping * step
                following = self._correction(trial, stage)
                remaining = (equations.magnitudes(following) / aim).max()
                if remaining < (1 - damping / 4) * length:
                    break
            else:  # no progress: either only rounding errors are left, or the iteration has failed
                return (
                    unknowns
                    if (equations.magnitudes(step) <= np.maximum(0.3 * aim, 1e-9 * sizes)).all()
                    else None
                )
            unknowns = trial - following if damping == 1 and remaining < length / 10 else trial
            if remaining < min(1e-3, length / 10):
                return unknowns
        return None

    def _correction(self, unknowns: Array, stage: float) -> Array:
        assert self.jacobian is not None
        return self.jacobian.solve(0.0, self.equations.residual(np.array([stage]), [unknowns])[0], 1e-5)[None]

    def response(self, magnitudes: Array) -> float:
        """The answer to a smooth, lopsided forcing, over what the size of the terms would suggest."""
        assert self.jacobian is not None
        equations, system = self.equations, self.task.system
        scales = np.maximum(magnitudes, system.driven(magnitudes))
        scales = np.where(scales > 0, scales, 1.0)
        forcing = np.zeros(equations.size, system.dtype)
        for index, (block, terms) in enumerate(zip(equations.blocks, self.jacobian.terms, strict=True)):
            if block.rule.axis is None:
                shares = [
                    (x - low) / (high - low)
                    for x, (low, high) in zip(block.sites[0].mesh, system.ranges, strict=True)
                ]
                profile = np.exp(
                    np.sin(sum((2.3 + 0.7 * (k + index)) * share for k, share in enumerate(shares)))
                )
                size = sum(
                    abs(t.coefficient) * scales[t.jet.field] / (system.lengths**t.jet.orders).prod()
                    for t in terms
                )
                forcing[block.rows] = np.ravel(profile * size)
        try:
            answer = self.jacobian.solve(0.0, forcing, 1e-3)
        except Stalled:
            if self.jacobian.apply(0.0, equations.fit(np.ones(equations.shape))).any():
                raise
            return np.inf
        return float(np.nan_to_num((equations.magnitudes(answer) / scales).max(), nan=np.inf, posinf=np.inf))


def _continue(task: Task, equations: Equations, unknowns: Array) -> Array | None:
    """Blend each equation in, from a linear one of the same order under the same conditions."""
    newton = _Newton(task, Equations(_blended(equations.layout), equations.grid))
    stage, stride = -0.25, 0.25
    while stage < 1:
        target = min(1.0, stage + stride)
        found = newton.solve(unknowns, target, iterations=12)
        if found is not None:
            unknowns, stage, stride = found, target, 2 * stride
        elif stage < 0 or (stride := (target - stage) / 4) < 1e-7:
            return None
    return unknowns


def _blended(layout: Layout) -> Layout:
    """With ``t*equation + (1 - t)*diffusion`` for each equation; a steady problem has t to spare."""
    system, blended = layout.system, copy.copy(layout)
    blended.rules = list(layout.rules)
    for index, residual in enumerate(system.residuals):
        slopes = system.frozen_slopes(residual)
        size = (
            sum(abs(slope).mean() / (system.lengths**jet.orders).prod() for jet, slope in slopes.items())
            or 1.0
        )
        plain, sign = sp.S.Zero, 1.0
        for axis, name in enumerate(system.axes):
            order, field = int(layout.orders[axis, index]), layout.partners[axis][index]
            symbol = system.problem.jets.symbol(system.fields[field], name * order)
            leading = system.problem.jets.slope(residual, symbol)
            sign = _typical_sign(layout, leading)
            plain += sign * system.lengths[axis] ** order * symbol
            if order and order % 2 == 0:  # keeps it regular under Neumann conditions
                plain += sign * (-1) ** (order // 2) * 1e-3 * sp.Symbol(system.fields[field])
        blended.rules[index] = replace(
            layout.rules[index], expression=TIME * residual + (1 - TIME) * float(size) * plain
        )
    return blended


def _typical_sign(layout: Layout, coefficient: sp.Expr) -> float:
    system = layout.system
    symbols = list(system.jets(coefficient))
    values = system.compile([coefficient], symbols, system.scattered)(0.0, *[np.array(0.5)] * len(symbols))[0]
    return -1.0 if np.nanmedian(np.real(values)) < 0 else 1.0
