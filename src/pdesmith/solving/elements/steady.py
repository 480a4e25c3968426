"""Steady problems: Newton's method, with a homotopy where its own steps do not converge."""

import numpy as np
import sympy as sp

from pdesmith.solving.elements.discretisation import Discretisation, Term
from pdesmith.solving.elements.linear import SINGULAR, Breakdown, Linearisation, pinned
from pdesmith.solving.elements.mesh import lattice
from pdesmith.solving.refinement import Diagnosis
from pdesmith.solving.request import Array


def solve_steady(discrete: Discretisation, guess: Array | None) -> Array:
    if discrete.model.is_linear:
        return discrete.centred(_linear(discrete))
    start = _first_guess(discrete) if guess is None else discrete.with_boundary_values(guess)
    # The solution of R(u) = (1 - s) R(start) moves from `start` at s = 0 to the one sought at s = 1.
    vector, offset, reached, stride = start, discrete.residual(start), 0.0, 1.0
    while reached < 1:
        goal = min(1.0, reached + stride)
        try:
            vector, reached, stride = _newton(discrete, vector, (1 - goal) * offset), goal, 2 * stride
        except Breakdown:
            if (stride := stride / 4) < 1e-3:
                raise
    return discrete.centred(vector)


def _linear(discrete: Discretisation) -> Array:
    vector = discrete.with_boundary_values(discrete.zeros())
    if not np.isfinite(residual := discrete.residual(vector)).all():
        raise Diagnosis("the equations or the conditions are not finite and real everywhere in the domain")
    matrix, last = Linearisation(discrete), np.inf
    for _ in range(6):  # further steps remove what rounding or the inner iteration left
        vector = vector - (step := matrix.solve(residual))
        excess = _excess(discrete, step, vector)
        if excess <= 1 or not excess < last / 4:
            break
        residual, last = discrete.residual(vector), excess
    _check_regular(discrete, matrix, vector)
    if not excess < _ROUNDING_ALLOWED:
        raise Breakdown("rounding errors are larger than the tolerance")
    return vector


_ROUNDING_ALLOWED = 100
"""In units of `Model.aim`; a tenth of the tolerance."""


def _excess(discrete: Discretisation, step: Array, vector: Array) -> float:
    return float((discrete.sizes(step) / discrete.model.aim(discrete.sizes(vector))).max())


def _newton(discrete: Discretisation, vector: Array, offset: Array) -> Array:
    """Steps are damped until the next one, with the same matrix, would be shorter."""
    for _ in range(30):
        discrete.model.budget.check()
        residual = discrete.residual(vector) - offset
        matrix = Linearisation(discrete)
        step = matrix.solve(residual)
        aim = discrete.model.aim(np.maximum(discrete.sizes(vector), discrete.sizes(vector - step)))
        length = (discrete.sizes(step) / aim).max()
        for damping in (1, 0.5, 0.25, 0.1, 0.02):
            trial = vector - damping * step
            following = matrix.solve(discrete.residual(trial) - offset)
            left = (discrete.sizes(following) / aim).max()
            while damping == 1 and 1 < left < length / 20:  # so close that the matrix need not be renewed
                trial, length = trial - following, left
                following = matrix.solve(discrete.residual(trial) - offset)
                left = (discrete.sizes(following) / aim).max()
            if damping == 1 and left <= (1 if left < length / 2 else _ROUNDING_ALLOWED):
                if not offset.any():
                    _check_regular(discrete, matrix, trial)
                return np.asarray(trial - following)
            if left < (1 - damping / 4) * length:
                vector = trial
                break
        else:
            break
    raise Breakdown("Newton's method found no solution; if there is one, give a first guess in [initial]")


def _first_guess(discrete: Discretisation) -> Array:
    """What ``[initial]`` gives, and else the boundary values, continued harmonically."""
    laws, problem = discrete.laws, discrete.model.problem
    if problem.initial:
        return discrete.with_boundary_values(discrete.projected(problem.initial))
    given = discrete.with_boundary_values(discrete.zeros())
    terms = [Term(laws.jets.symbol(name, axis), name, axis) for name in laws.names for axis in laws.axes]
    terms += [Term(1e-6 * sp.Symbol(name) / discrete.mesh.diameter**2, name) for name in laws.names]
    smoother = Linearisation(discrete, terms=terms)
    harmonic = given - smoother.solve(smoother.apply(given))
    try:
        discrete.set_state(harmonic)
        Linearisation(discrete)
    except Breakdown:  # a flat state can be degenerate, as for a power law
        bulge = discrete.load([Term(sp.S.One / discrete.mesh.diameter**2, name) for name in laws.diffusive])
        return np.asarray(harmonic + smoother.solve(bulge.Assemble().vec.FV().NumPy()))
    return np.asarray(harmonic)


def _check_regular(discrete: Discretisation, matrix: Linearisation, solution: Array) -> None:
    """A singular matrix cannot give back a vector from its product with it."""
    if matrix.is_iterative:  # known to be definite
        return
    mesh, probe, sizes = discrete.mesh, discrete.zeros(), discrete.sizes(solution)
    scales = sizes + discrete.model.driven(sizes)
    scales = np.where(scales > 0, scales, 1)
    for name, scale in zip(discrete.model.problem.fields, scales, strict=True):
        probe[discrete.span(name)][: len(mesh.vertices)] = scale * np.random.default_rng(0).uniform(
            1, 2, len(mesh.vertices)
        )
    probe[discrete.fixed] = probe[pinned(discrete)] = 0
    lost = discrete.sampled(
        matrix.solve(matrix.apply(probe)) - probe, mesh.everywhere(lattice(mesh.dimension, 2))
    )
    if not (abs(lost).mean(axis=2) @ mesh.shares < 1e-4 * scales).all():
        raise Diagnosis(SINGULAR)
