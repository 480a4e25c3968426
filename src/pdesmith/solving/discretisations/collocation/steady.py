"""Steady problems: damped Newton, then continuation from a plain diffusion problem, then pseudo-time."""

import copy
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import sympy as sp

from pdesmith.numerics import Array
from pdesmith.numerics.newton import Newton, continuation, pseudo_transient, steady_state
from pdesmith.numerics.stepping import Step
from pdesmith.solving.discretisations.collocation.dae import CollocationDae
from pdesmith.solving.discretisations.collocation.equations import Equations
from pdesmith.solving.discretisations.collocation.layout import Layout
from pdesmith.solving.discretisations.collocation.linear import Stalled
from pdesmith.solving.discretisations.grids.runs import GridRun
from pdesmith.solving.stops import Breakdown, Reason
from pdesmith.solving.system import TIME
from pdesmith.solving.task import Task

_DAMPED = Newton(least_damping=2**-11)
_CORRECTOR = replace(_DAMPED, jacobians=12)


def solve_steady(dae: CollocationDae, previous: GridRun | None) -> GridRun:
    task, equations, grid, guess = dae.task, dae.equations, dae.equations.grid, dae.equations.initial
    guesses = [guess]
    if previous is not None and not dae.is_linear:
        guesses.insert(0, equations.fit(previous.on([points.ravel() for points in equations.mesh])))
    roots = (steady_state(dae, start, _DAMPED) for start in guesses)
    unknowns = next((root for root in roots if root is not None), None)
    if unknowns is None and not dae.is_linear and (near := _continued(task, equations, guess)) is not None:
        unknowns = steady_state(dae, near, _DAMPED)
    if unknowns is None and not dae.is_linear and (near := _relaxed(task, equations, guess)) is not None:
        unknowns = steady_state(dae, near, _DAMPED)
    if unknowns is None:
        equations.require_finite(0.0)
        magnitudes = equations.magnitudes(guess)
        failure = Breakdown(Reason.ILL_CONDITIONED if dae.is_linear else Reason.NO_ROOT)
        response = _response(dae, 0 * magnitudes) if dae.is_linear else 1.0
        return GridRun(grid=grid, frames=guess[:0], magnitudes=magnitudes, failure=failure, response=response)
    frames, imbalance = equations.centred(unknowns)
    magnitudes = equations.magnitudes(frames)
    return GridRun(
        grid=grid,
        frames=frames,
        imbalance=imbalance,
        magnitudes=magnitudes,
        tails=equations.tails(unknowns[0]),
        response=_response(dae, magnitudes),
        witnessed=[Step(0.0, [unknowns])],
        violations=equations.violations(0.0, [unknowns], magnitudes),
    )


def _response(dae: CollocationDae, magnitudes: Array) -> float:
    """The answer to a smooth, lopsided forcing, over what the size of the terms would suggest."""
    equations, system, jacobian = dae.equations, dae.task.system, dae.jacobian
    assert jacobian is not None
    scales = np.maximum(magnitudes, system.driven(magnitudes))
    scales = np.where(scales > 0, scales, 1.0)
    forcing = np.zeros(equations.size, system.dtype)
    for index, (block, terms) in enumerate(zip(equations.blocks, jacobian.terms, strict=True)):
        if block.rule.axis is None:
            ranges = zip(block.sites[0].mesh, system.ranges, strict=True)
            shares = [(x - low) / (high - low) for x, (low, high) in ranges]
            profile = np.exp(np.sin(sum((2.3 + 0.7 * (k + index)) * share for k, share in enumerate(shares))))
            size = sum(
                abs(t.coefficient) * scales[t.jet.field] / (system.lengths**t.jet.orders).prod()
                for t in terms
            )
            forcing[block.rows] = np.ravel(profile * size)
    try:
        answer = jacobian.solve(0.0, forcing, 1e-3)
    except Stalled:
        if jacobian.apply(0.0, equations.fit(np.ones(equations.shape))).any():
            raise
        return np.inf
    return float(np.nan_to_num((equations.magnitudes(answer) / scales).max(), nan=np.inf, posinf=np.inf))


def _continued(task: Task, equations: Equations, guess: Array) -> Array | None:
    """Blend each equation in, from a linear one of the same order under the same conditions."""
    dae = CollocationDae(task, Equations(_rewritten(equations.layout, _blended), equations.grid))

    def solve(share: float, start: Array) -> Array | None:
        return steady_state(dae, start, _CORRECTOR, time=share)

    start = solve(0.0, guess)
    return None if start is None else continuation(solve, start, stride=0.5, least_stride=1e-7)


def _relaxed(task: Task, equations: Equations, guess: Array) -> Array | None:
    """March in pseudo-time, with an inertia for each field that diffuses."""
    dae = CollocationDae(task, Equations(_rewritten(equations.layout, _with_inertia), equations.grid))

    def correction(y: Array, damping: float) -> Array:
        return dae.linearised(damping, [y]).solve(0.0, equations.residual(np.zeros(1), [y])[0], 1e-3)[None]

    return pseudo_transient(correction, guess, dae.magnitudes)


def _rewritten(layout: Layout, rewrite: Callable[[Layout, int], sp.Expr]) -> Layout:
    """With each equation changed, given its index."""
    changed, count = copy.copy(layout), len(layout.system.fields)
    inner = [replace(rule, expression=rewrite(layout, rule.equation)) for rule in layout.rules[:count]]
    changed.rules = inner + layout.rules[count:]
    return changed


def _with_inertia(layout: Layout, index: int) -> sp.Expr:
    """For the Jacobian alone, with t for the damping."""
    system, inertia = layout.system, sp.S.Zero
    for axis, name in enumerate(system.axes if index not in system.pressures else ()):
        order, field = int(layout.orders[axis, index]), system.fields[layout.partners[axis][index]]
        leading = system.problem.jets.slope(
            system.residuals[index], system.problem.jets.symbol(field, name * order)
        )
        if order and order % 2 == 0:
            size = _typical(layout, leading) / system.lengths[axis] ** order
            inertia += (-1) ** (order // 2) * size * sp.Symbol(field)
    return system.residuals[index] + TIME * inertia


def _blended(layout: Layout, index: int) -> sp.Expr:
    """``t*equation + (1 - t)*diffusion``; a steady problem has t to spare."""
    system, residual = layout.system, layout.system.residuals[index]
    if index in system.pressures:
        return residual
    slopes = system.frozen_slopes(residual)
    size = (
        sum(abs(slope).mean() / (system.lengths**jet.orders).prod() for jet, slope in slopes.items()) or 1.0
    )
    plain = sp.S.Zero
    for axis, name in enumerate(system.axes):
        order, field = int(layout.orders[axis, index]), layout.partners[axis][index]
        symbol = system.problem.jets.symbol(system.fields[field], name * order)
        sign = np.sign(_typical(layout, system.problem.jets.slope(residual, symbol)))
        plain += sign * system.lengths[axis] ** order * symbol
        if order and order % 2 == 0:  # keeps it regular under Neumann conditions
            plain += sign * (-1) ** (order // 2) * 1e-3 * sp.Symbol(system.fields[field])
    return TIME * residual + (1 - TIME) * float(size) * plain


def _typical(layout: Layout, coefficient: sp.Expr) -> float:
    """A value that is never zero."""
    system = layout.system
    symbols = list(system.jets(coefficient))
    values = system.compile([coefficient], symbols, system.scattered)(0.0, *[np.array(0.5)] * len(symbols))[0]
    return float(np.nan_to_num(np.nanmedian(np.real(values)))) or 1.0
