"""Where to look for the lowest eigenvalues: below every plane wave, with the coefficients frozen."""

from collections.abc import Iterator

import numpy as np
import sympy as sp

from pdesmith.errors import InputError
from pdesmith.numerics import Array
from pdesmith.solving.spectrum import Pencil
from pdesmith.solving.system import Jet, System
from pdesmith.solving.task import Task

_WAVES = np.pi * np.concatenate([[0], np.geomspace(1, 1e4, 33), [1e20]])
_COUPLED_WAVES = 20
"""Shorter ones would lose the small eigenvalues of a system in rounding."""
_NEEDS_NEAR = "eigenvalue: {}, so the lowest cannot be told; say where to look with --near"


def pencil_for(task: Task, name: str, count: int, near: complex | None) -> Pencil:
    system, mesh = task.system, list(np.ix_(*_lines(task)))
    found = [_frozen(system, index, sp.Symbol(name), mesh) for index in range(len(system.fields))]
    frozen = [one for one in found if one is not None]
    coupled = _coupled(system, sp.Symbol(name), mesh) if system.fields[1:] else np.zeros((len(_WAVES), 0))
    steps = [abs(np.nanmedian((values[2] - values[1]).real)) for values, _ in frozen]
    scale = float(np.nan_to_num(min(steps, default=0))) or abs(near or 0) or 1 / system.lengths.max()
    if near is not None:  # not on it, where the matrix may be singular
        return Pencil(name, near + 1.3e-3 * min(scale, abs(near) or scale), scale, count, near)
    shortest = [values[-1] for values, _ in frozen] or [coupled[_COUPLED_WAVES - 1]]
    direction = _direction(system, name, shortest)
    lows = [direction * values.real - np.nan_to_num(coupling, posinf=0) for values, coupling in frozen]
    lows.append(direction * coupled.real)
    lowest = min((low[np.isfinite(low)].min(initial=np.inf) for low in lows), default=0.0)
    return Pencil(name, direction * (lowest - scale / 3), scale, count, None, direction)


def _lines(task: Task) -> list[Array]:
    """Points along each axis, with one in each narrow well."""
    system, lines = task.system, []
    count = {1: 2000, 2: 120, 3: 24}[len(system.axes)]
    for axis, (low, high) in zip(system.axes, system.ranges, strict=True):
        found = task.features[axis]
        between = np.convolve([low, *found.breaks, high], [0.5, 0.5], "valid")
        even = low + (high - low) * (np.arange(count) + 0.5) / count
        lines.append(np.concatenate([even, between[:count], found.places[:count]]))
    return lines


def _frozen(system: System, index: int, value: sp.Symbol, mesh: list[Array]) -> tuple[Array, Array] | None:
    """The eigenvalue of each wave at each place, by one equation; and Gershgorin's bound on its coupling."""
    shape = np.broadcast(*mesh).shape
    parts, coupling = np.zeros((2, len(_WAVES), *shape), complex), np.zeros(shape)
    for jet, found in _coefficients(system, index, value, mesh):
        order = sum(jet.orders)
        if jet.field == index and order % 2 == 0:
            factors = (1j * _WAVES) ** order / (system.lengths**jet.orders).prod()
            parts += np.array([np.multiply.outer(factors, term) for term in found])
        elif jet.field != index and not order:
            coupling += abs(found[0])
    return (parts[0] / parts[1], coupling / abs(parts[1, 0])) if parts[1].any() else None


def _coupled(system: System, value: sp.Symbol, mesh: list[Array]) -> Array:
    """For each wave, the eigenvalues of the whole system, wherever a coefficient is least or greatest."""
    from scipy.linalg import eigvals

    count = len(system.fields)
    terms = [(row, *term) for row in range(count) for term in _coefficients(system, row, value, mesh)]
    table = np.nan_to_num([np.ravel(part) for *_, found in terms for part in found], posinf=0, neginf=0)
    places = np.unique(table[:, [*table.real.argmin(axis=1), *table.real.argmax(axis=1)]], axis=1).T
    pencils = np.zeros((_COUPLED_WAVES, len(places), 2, count, count), complex)
    for number, (row, jet, _) in enumerate(terms):
        factors = (1j * _WAVES[:_COUPLED_WAVES]) ** sum(jet.orders) / (system.lengths**jet.orders).prod()
        pencils[..., row, jet.field] += np.multiply.outer(factors, places[:, 2 * number : 2 * number + 2])
    pencils /= abs(pencils[:, :, :1]).max(axis=-1, keepdims=True) + 1e-300
    values = np.array([[eigvals(*pencil) for pencil in wave] for wave in np.nan_to_num(pencils)])
    sizes = np.nan_to_num(abs(values), nan=np.inf)
    # An equation without the eigenvalue gives an infinite one, which rounding may leave merely huge.
    is_finite = sizes.argsort().argsort() < np.linalg.matrix_rank(pencils[:, :, 1])[..., None]
    return np.where(is_finite, values, np.nan).reshape(_COUPLED_WAVES, -1)


def _coefficients(
    system: System, index: int, value: sp.Symbol, mesh: list[Array]
) -> Iterator[tuple[Jet, list[Array]]]:
    """Of each derivative in one equation: in A, and in B."""
    problem, shape = system.problem, np.broadcast(*mesh).shape
    residual = problem.equations[index].residual
    for symbol, jet in system.jets(residual).items():
        slope = problem.jets.slope(residual, symbol)
        terms = slope.xreplace({value: sp.S.Zero}), -problem.jets.slope(slope, value)
        found = system.compile([*map(problem.with_values, terms)], [], mesh)(0.0)
        yield jet, [part + np.zeros(shape) for part in found]


def _direction(system: System, name: str, shortest: list[Array]) -> float:
    """From the eigenvalue of the `shortest` waves at each place."""
    problem = system.problem
    if problem.jets.is_complex:
        raise InputError(_NEEDS_NEAR.format("the problem is complex"))
    if any(_has_point_weight(system, residual) for residual in system.residuals):
        raise InputError(_NEEDS_NEAR.format("a delta may hold a mode far below the others"))
    signs = {sign for values in shortest for sign in np.sign(values.real[np.isfinite(values)]).tolist()} - {0}
    if len(signs) > 1:
        raise InputError(_NEEDS_NEAR.format("its factor changes sign"))
    direction = float(signs.pop()) if signs else 1.0
    for side, conditions in problem.boundary.items():
        operators = [
            c.operator.xreplace({sp.Symbol(name): v}) for c in conditions for v in (0, -1e30 * direction)
        ]
        if any(_feeds(system, side, operator) for operator in operators):
            raise InputError(
                _NEEDS_NEAR.format("a condition may hold a mode at its side, far below the others")
            )
    return direction


def _has_point_weight(system: System, residual: sp.Expr) -> bool:
    marks = {delta: sp.Dummy() for delta in residual.atoms(sp.DiracDelta)}
    strengths = [residual.xreplace(marks).diff(mark) for mark in marks.values()]
    return any(not any(jet.orders) for strength in strengths for jet in system.jets(strength).values())


def _feeds(system: System, side: str, operator: sp.Expr) -> bool:
    """Whether a condition may be like u_n = k*u with k > 0."""
    problem = system.problem
    normal, outward = (side[0], 1 if side[1] == "+" else -1) if problem.is_box else ("n", 1)
    for name in problem.fields:
        own, across = (problem.jets.slope(operator, problem.jets.symbol(name, sub)) for sub in ("", normal))
        if own != 0 and across != 0:
            ratio = problem.with_values(own / across * outward)
            is_known = {symbol.name for symbol in ratio.free_symbols} <= {*system.axes, *problem.data}
            if not is_known or not np.all(system.compile([ratio], [], system.scattered)(0.0)[0] >= 0):
                return True
    return False
