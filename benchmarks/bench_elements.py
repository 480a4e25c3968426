"""Finite elements: adaptive beside uniform refinement at singular corners, and a million unknowns.

Name any of `l_shape`, `fichera` and `million` to run only those.
"""

import resource
import sys
import time

import ngsolve as ng
import numpy as np

from pdesmith import Problem
from pdesmith.solving.elements.adaptivity import threads_for
from pdesmith.solving.elements.discretisation import Discretisation, Place
from pdesmith.solving.elements.linear import is_iterative
from pdesmith.solving.elements.runs import Run
from pdesmith.solving.elements.solving import adaptation_of
from pdesmith.solving.elements.steady import solve_steady
from pdesmith.solving.request import Budget, Request


def poisson(region, source, exact):
    problem = Problem(
        f"-laplace(u) = {source}",
        domain={"region": region},
        boundary={"all": f"u = {exact}"},
        exact={"u": exact},
    )
    request = Request(tol=1e-12, norm="l2", max_seconds=1000, max_memory=8)
    return adaptation_of(problem, request, Budget(request))


def solved(model, mesh, order):
    discrete = Discretisation(model, mesh, order)
    with threads_for(discrete):
        return Run(discrete, [solve_steady(discrete, None)])


def l2_error(run):
    """Against the closed form."""
    discrete = run.discrete
    discrete.set_state(run.frames[0])
    gap = discrete.states[0].components[0] - discrete.coefficient(discrete.model.problem.exact["u"], Place())
    with threads_for(discrete):
        square, volume = ng.Integrate(ng.CF((gap * gap, 1)), discrete.mesh.ng, order=2 * discrete.order + 4)
    return np.sqrt(square / volume)


def halved(mesh):
    return mesh.refined(np.ones(len(mesh.cells), bool))


def corner(name, adaptation, halvings):
    """Both start from the same mesh and order. The adaptive run stops once it is as accurate."""
    mesh = adaptation.mesh
    for _ in range(halvings):
        mesh = halved(mesh)
    uniform = solved(adaptation.model, mesh, adaptation.orders[adaptation.rung])
    goal = l2_error(uniform)
    while (error := l2_error((found := adaptation.assess()).run)) > goal:
        adaptation.improve(found)
    many, few = uniform.discrete.space.ndof, found.run.discrete.space.ndof
    print(
        f"{name}: uniform {many} unknowns, L2 error {goal:.1e}; "
        f"adaptive {few}, {error:.1e}; ratio {many / few:.0f}"
    )


def l_shape():
    region, exact = (
        "rectangle(-1, 1, -1, 1) - rectangle(-1, 0, -1, 0)",
        "(x^2 + y^2)^(1/3)*cos(2/3*atan2(y - x, x + y))",
    )
    corner("L-shape", poisson(region, "0", exact), halvings=4)


def fichera():
    region, square = "box(-1, 1, -1, 1, -1, 1) - box(0, 1, 0, 1, 0, 1)", "(x^2 + y^2 + z^2)"
    corner("Fichera", poisson(region, f"-0.75*{square}^(-3/4)", f"{square}^(1/4)"), halvings=3)


def million(order=4):
    start, cpu, exact = time.perf_counter(), time.process_time(), "sin(pi*x)*sin(pi*y)*sin(pi*z)"
    adaptation = poisson("box(0, 1, 0, 1, 0, 1)", f"3*pi^2*{exact}", exact)
    mesh = adaptation.mesh
    while (unknowns := ng.H1(mesh.ng, order=order).ndof) < 1e6:
        share = (1.02e6 / unknowns - 1) / 7  # a split element becomes eight
        mesh = mesh.refined(mesh.centres[:, 0] <= np.quantile(mesh.centres[:, 0], min(share, 1)))
    run = solved(adaptation.model, mesh, order)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"Poisson in a cube: {unknowns} unknowns of order {order}, "
        f"{'conjugate gradients' if is_iterative(run.discrete) else 'direct'}, {seconds:.0f} s "
        f"({cpu:.0f} s of CPU), {peak:.1f} GB, L2 error {l2_error(run):.1e}"
    )


if __name__ == "__main__":
    for benchmark in (l_shape, fichera, million):
        if benchmark.__name__ in sys.argv or not sys.argv[1:]:
            benchmark()
