"""Steady problems: Newton's method, then a homotopy from the first guess, then pseudo-time."""

import numpy as np
import sympy as sp

from pdesmith.numerics import Array
from pdesmith.numerics.newton import Newton, continuation, pseudo_transient, steady_state
from pdesmith.solving.discretisations.elements.dae import ElementDae
from pdesmith.solving.discretisations.elements.linear import Factorisation, is_iterative, pinned
from pdesmith.solving.discretisations.elements.mesh import lattice
from pdesmith.solving.discretisations.elements.space import ElementSpace, Support, WeakTerm
from pdesmith.solving.stops import Breakdown, Reason, Stop

_REFINEMENT = Newton(iterations=8)
_DAMPED = Newton(jacobians=30, least_damping=1 / 64)


def solve_steady(space: ElementSpace, guess: Array | None) -> Array:
    dae = ElementDae(space)
    if dae.is_linear:
        start = space.with_boundary_values(space.zeros())
        root = steady_state(dae, start[None], _REFINEMENT)
        if root is None and not np.isfinite(space.residual(start)).all():
            raise Stop(Reason.NOT_FINITE)
    else:
        start = _first_guess(space) if guess is None else space.with_boundary_values(guess)
        root = _by_homotopy(dae, start)
    assert dae.jacobian is not None
    _check_regular(space, dae.jacobian.at(0.0), start if root is None else root[0])
    if root is None:
        raise Breakdown(Reason.ILL_CONDITIONED if is_iterative(space) else Reason.ROUNDING)
    return space.centred(root[0])


def _by_homotopy(dae: ElementDae, start: Array) -> Array:
    """The solution of R(u) = (1 - s) R(start) moves from `start` at s = 0 to the one sought at s = 1."""
    offset, failure = dae.space.residual(start), Reason.NO_ROOT

    def solve(share: float, guess: Array) -> Array | None:
        nonlocal failure
        try:
            failure = Reason.NO_ROOT
            return steady_state(dae, guess, _DAMPED, offset=(1 - share) * offset)
        except Breakdown as breakdown:
            failure = breakdown.reason
            return None

    if (root := continuation(solve, start[None], stride=1.0, least_stride=1e-3)) is None:
        near = _relaxed(dae, start) if failure is Reason.NO_ROOT else None
        if near is None or (root := steady_state(dae, near[None], _DAMPED)) is None:
            raise Breakdown(failure)
    return root


def _relaxed(dae: ElementDae, start: Array) -> Array | None:
    """March in pseudo-time, with an inertia for each field that diffuses."""
    space, laws, inertias = dae.space, dae.space.laws, {}
    for name in set(laws.diffusive) & {*space.task.problem.fields} - laws.laplacians.keys():
        flux = laws.balances[laws.names.index(name)].flux[0]
        space.set_state(start)
        slope = space.coefficient(laws.slopes(flux).get((name, laws.axes[0]), sp.S.Zero), Support())
        diffusivity = space.mesh.values(slope, space.mesh.everywhere(lattice(space.mesh.dimension, 1)))
        inertias[name] = -float(np.nanmean(diffusivity.real)) / space.mesh.diameter**2

    def correction(y: Array, damping: float) -> Array:
        terms = [WeakTerm(damping * size * sp.Symbol(name), name) for name, size in sorted(inertias.items())]
        residual = dae.residual(np.zeros(1), [y[None]])[0]
        return Factorisation(space, terms=[*space.terms, *terms]).solve(residual)

    return pseudo_transient(correction, start, space.sizes)


def _first_guess(space: ElementSpace) -> Array:
    """What ``[initial]`` gives, and else the boundary values, continued harmonically."""
    laws, problem = space.laws, space.task.problem
    if problem.initial:
        return space.with_boundary_values(space.projected(problem.initial))
    given = space.with_boundary_values(space.zeros())
    terms = [WeakTerm(laws.jets.symbol(name, axis), name, axis) for name in laws.names for axis in laws.axes]
    terms += [WeakTerm(1e-6 * sp.Symbol(name) / space.mesh.diameter**2, name) for name in laws.names]
    smoother = Factorisation(space, terms=terms)
    harmonic = given - smoother.solve(smoother.apply(given))
    try:
        space.set_state(harmonic)
        Factorisation(space)
    except Breakdown:  # a flat state can be degenerate, as for a power law
        bulge = space.load([WeakTerm(sp.S.One / space.mesh.diameter**2, name) for name in laws.diffusive])
        return np.asarray(harmonic + smoother.solve(bulge.Assemble().vec.FV().NumPy()))
    return np.asarray(harmonic)


def _check_regular(space: ElementSpace, matrix: Factorisation, solution: Array) -> None:
    """A singular matrix cannot give back a vector from its product with it."""
    if matrix.is_iterative and space.task.is_definite:
        return
    mesh, probe, sizes = space.mesh, space.zeros(), space.sizes(solution)
    scales = sizes + space.task.driven(sizes)
    scales = np.where(scales > 0, scales, 1)
    for name, scale in zip(space.task.problem.fields, scales, strict=True):
        probe[space.span(name)][: len(mesh.vertices)] = scale * np.random.default_rng(0).uniform(
            1, 2, len(mesh.vertices)
        )
    probe[space.fixed] = probe[pinned(space)] = 0
    lost = space.sampled(
        matrix.solve(matrix.apply(probe), 1e-7) - probe, mesh.everywhere(lattice(mesh.dimension, 2))
    )
    if not (abs(lost).mean(axis=2) @ mesh.shares < 1e-4 * scales).all():
        raise Stop(Reason.SINGULAR)
