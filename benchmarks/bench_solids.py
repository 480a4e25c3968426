"""How time and memory grow with the unknowns in a cube, for Stokes flow and for elasticity.

Each solve is on one grid, in a process of its own. Its memory is the peak, less that before the solve.
"""

import math
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil

from pdesmith import Problem
from pdesmith.solving.discretisations import discretised
from pdesmith.solving.discretisations.elements import linear
from pdesmith.solving.discretisations.elements.geometry import mesh_of_region
from pdesmith.solving.discretisations.grids.pieces import one_piece
from pdesmith.solving.request import Request
from pdesmith.solving.task import Task

EXACT = {"u": "sin(y + 2*z)", "v": "sin(z + 2*x)", "w": "sin(x + 2*y)"}
EQUATIONS = {
    "Stokes": [
        f"laplace({f}) - p_{a} + 5*{EXACT[f]} + cos(x + y + z) = 0" for f, a in zip("uvw", "xyz", strict=True)
    ]
    + ["u_x + v_y + w_z = 0"],
    "elasticity": [
        f"laplace({f}) + 2*d{a}(u_x + v_y + w_z) = -5*{EXACT[f]}" for f, a in zip("uvw", "xyz", strict=True)
    ],
}


def mesh_with(problem, cells):
    mesh = mesh_of_region(problem, [])
    while len(mesh.cells) < cells:
        share = (1.02 * cells / len(mesh.cells) - 1) / 7  # a split element becomes eight
        mesh = mesh.refined(mesh.centres[:, 0] <= np.quantile(mesh.centres[:, 0], min(share, 1)))
    return mesh


def measured(kind, method, size):
    """`size` counts the terms along an axis, or the elements, which are of order three."""
    boundary = {"all": [f"{field} = {value}" for field, value in EXACT.items()]}
    problem = Problem(EQUATIONS[kind], domain={axis: [0, 1] for axis in "xyz"}, boundary=boundary)
    solver = discretised(method, Task(problem, Request(rtol=1e-6, max_seconds=1000, max_memory=8)))

    def grid(size):
        return (mesh_with(problem, size), 3) if method == "elements" else (one_piece(0, 1, size, False),) * 3

    linear.ITERATE_FROM = 0
    solver.run(grid(100 if method == "elements" else 8), 1, None)  # loads and compiles
    large, before, start = grid(size), psutil.Process().memory_info().rss, time.process_time()
    run = solver.run(large, 1, None)
    seconds, memory = (
        time.process_time() - start,
        1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before,
    )
    x, y, z = np.random.default_rng(0).random((3, 50))
    error = abs(run.at([x, y, z])[0, 0] - np.sin(y + 2 * z)).max()
    return math.prod(run.counts) * (1 if method == "elements" else 4), seconds, memory / 1e6, error


if __name__ == "__main__":
    print(
        "| problem | method | unknowns | seconds of CPU | MB | error in u | ratios: unknowns, time, memory |"
    )
    for kind, method, sizes in (
        ("Stokes", "chebyshev", (18, 40)),
        ("Stokes", "elements", (600, 6600)),
        ("elasticity", "elements", (600, 6600)),
    ):
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            small, large = (np.array(pool.submit(measured, kind, method, size).result()) for size in sizes)
        cells = [
            f"{a:{form}} → {b:{form}}"
            for a, b, form in zip(small, large, (".0f", ".2f", ".0f", ".0e"), strict=True)
        ]
        ratios = ", ".join(f"{ratio:.1f}" for ratio in (large / small)[:3])
        print(f"| {kind} | {method} | {' | '.join(cells)} | {ratios} |", flush=True)
