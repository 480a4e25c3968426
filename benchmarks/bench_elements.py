"""Finite elements: adaptive beside uniform refinement at singular corners, and a million unknowns.

Name any of `l_shape`, `fichera` and `million` to run only those.
"""

import resource
import sys
import time

import ngsolve as ng
import numpy as np

from pdesmith import Problem
from pdesmith.solving.controller import Best, Controller
from pdesmith.solving.discretisations.elements.adaptivity import Elements, threads_for
from pdesmith.solving.discretisations.elements.linear import is_iterative
from pdesmith.solving.discretisations.elements.runs import ElementRun
from pdesmith.solving.discretisations.elements.space import ElementSpace, Support
from pdesmith.solving.discretisations.elements.steady import solve_steady
from pdesmith.solving.request import Request
from pdesmith.solving.task import Task


def poisson(region, source, exact):
    problem = Problem(
        f"-laplace(u) = {source}",
        domain={"region": region},
        boundary={"all": f"u = {exact}"},
        exact={"u": exact},
    )
    request = Request(tol=1e-12, norm="l2", max_seconds=1000, max_memory=8)
    return Controller(Elements(Task(problem, request)), Best())


def solved(task, mesh, order):
    space = ElementSpace(task, mesh, order)
    with threads_for(space):
        return ElementRun(space=space, frames=[solve_steady(space, None)])


def l2_error(run):
    """Against the closed form."""
    space = run.space
    space.set_state(run.frames[0])
    gap = space.states[0].components[0] - space.coefficient(space.task.problem.exact["u"], Support())
    with threads_for(space):
        square, volume = ng.Integrate(ng.CF((gap * gap, 1)), space.mesh.ng, order=2 * space.order + 4)
    return np.sqrt(square / volume)


def halved(mesh):
    return mesh.refined(np.ones(len(mesh.cells), bool))


def corner(name, controller, halvings):
    """Both start from the same mesh and order. The adaptive run stops once it is as accurate."""
    mesh = controller.resolution.mesh
    for _ in range(halvings):
        mesh = halved(mesh)
    uniform = solved(controller.task, mesh, controller.resolution.orders[-1])
    goal = l2_error(uniform)
    while (error := l2_error((found := controller.assess()).run)) > goal:
        controller.resolution = controller.discretisation.refined(controller.resolution, found)
    many, few = uniform.space.ng.ndof, found.run.space.ng.ndof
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
    controller = poisson("box(0, 1, 0, 1, 0, 1)", f"3*pi^2*{exact}", exact)
    mesh = controller.resolution.mesh
    while (unknowns := ng.H1(mesh.ng, order=order).ndof) < 1e6:
        share = (1.02e6 / unknowns - 1) / 7  # a split element becomes eight
        mesh = mesh.refined(mesh.centres[:, 0] <= np.quantile(mesh.centres[:, 0], min(share, 1)))
    run = solved(controller.task, mesh, order)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"Poisson in a cube: {unknowns} unknowns of order {order}, "
        f"{'conjugate gradients' if is_iterative(run.space) else 'direct'}, {seconds:.0f} s "
        f"({cpu:.0f} s of CPU), {peak:.1f} GB, L2 error {l2_error(run):.1e}"
    )


if __name__ == "__main__":
    for benchmark in (l_shape, fichera, million):
        if benchmark.__name__ in sys.argv or not sys.argv[1:]:
            benchmark()
