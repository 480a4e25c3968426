"""Generated finite differences against Devito and py-pde, in float64 on all cores, in one run.

Run it whole, or name parts: ``acoustic``, ``reaction``. Each pair is first shown to give the same field.
The generated acoustic step also fills its periodic ghost nodes, which Devito's does not.
"""

import importlib
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from bench_lattice import CORES, rates

from pdesmith.development.generators.choice import generate
from pdesmith.development.libraries import Library, read_profile
from pdesmith.development.task import read_block


def solver(folder, text, **arguments):
    library = Library(folder, read_profile("standalone"))
    modules = generate(read_block(text), library).modules
    for path, source in modules.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(source, encoding="utf-8")
    importlib.invalidate_caches()
    return importlib.import_module(f"solvers.{Path(list(modules)[-1]).stem}").TaskSolver(**arguments)


def acoustic(folder):
    os.environ |= {"DEVITO_LANGUAGE": "openmp", "DEVITO_LOGGING": "ERROR", "OMP_NUM_THREADS": str(CORES)}
    sys.path.append(str(Path(sys.prefix, "devito")))  # where make bench puts it
    import devito

    for axes, n, order, steps in (("xy", 2048, 2, 60), ("xyz", 256, 8, 6)):
        ours = solver(
            folder,
            'equations = ["u_tt = c2*laplace(u)"]\ndefinitions.c2 = "1 + x*y"\nboundary.all = "periodic"\n'
            f"domain = {{ t = [0, 1], {', '.join(f'{a} = [0, 1]' for a in axes)} }}\n"
            f'initial = {{ u = "0", u_t = "0" }}\nalgorithm = {{ order = {order}, stepper = "leapfrog" }}',
            domain=dict.fromkeys(axes, (0, 1)),
            cells=n,
            c2=lambda t, x, y, *z: 1 + x * y,
        )
        grid, dt = devito.Grid((n,) * len(axes), extent=(1 - 1 / n,) * len(axes), dtype=np.float64), 0.2 / n
        u = devito.TimeFunction(name="u", grid=grid, time_order=2, space_order=order)
        c2 = devito.Function(name="c2", grid=grid)
        c2.data[:] = ours.sampled(ours.c2, 0)[ours.inner]
        peer = devito.Operator(devito.Eq(u.forward, devito.solve(u.dt2 - c2 * u.laplace, u.forward)))
        start = np.zeros((1, *ours.shape[1:]))
        start[0][ours.inner] = u.data[:] = np.random.default_rng(0).random(grid.shape)
        pair = ours.aligned(start), ours.aligned(start)

        def leap(count, ours=ours, pair=pair, dt=dt):
            for step in range(count):
                ours.leap(0, dt, pair[step % 2], pair[1 - step % 2])

        def apply(count, peer=peer, dt=dt):
            peer.apply(time_m=1, time_M=count, dt=dt)

        leap(2)
        apply(2)
        middle = (slice(order, -order),) * len(axes)
        np.testing.assert_allclose(pair[0][0][ours.inner][middle], u.data[0][middle], atol=1e-6)
        own, theirs = rates(n ** len(axes), steps, leap, apply)
        print(f"acoustic, order {order}, {n}^{len(axes)}: {own:.0f} Mpoints/s, {own / theirs:.2f} x Devito")


def reaction(folder, n=512, dt=0.1):
    import pde

    rates_of = {"u": "0.2*laplace(u) - u*v**2 + 0.04*(1 - u)", "v": "0.1*laplace(v) + u*v**2 - 0.1*v"}
    ours = solver(
        folder,
        f"equations = {[f'{name}_t = {rate}' for name, rate in rates_of.items()]}\n"
        'boundary.all = "periodic"\n'
        'domain = { t = [0, 1], x = [0, 1], y = [0, 1] }\ninitial = { u = "1", v = "0" }\n'
        'algorithm.stepper = "euler"',
        domain=dict.fromkeys("xy", (0, n)),
        cells=n,
    )
    start, grid = np.random.default_rng(0).random((2, n, n)), pde.UnitGrid([n, n], periodic=True)
    fields = pde.FieldCollection([pde.ScalarField(grid, values) for values in start])
    peer = pde.EulerSolver(pde.PDE(rates_of), backend="numba", adaptive=False).make_stepper(fields, dt)
    state = ours.start({"u": lambda *_: start[0], "v": lambda *_: start[1]})
    peer(fields, 0, 10 * dt)
    np.testing.assert_allclose(
        ours.stepper.advance(ours, 0, state, dt, 10)[:, *ours.inner], fields.data, atol=1e-12
    )
    own, theirs = rates(
        n * n, 200, lambda k: ours.stepper.advance(ours, 0, state, dt, k), lambda k: peer(fields, 0, k * dt)
    )
    print(
        f"Gray-Scott, forward Euler, {n}^2: {own:.0f} Mpoints/s, {own / theirs:.2f} x py-pde ({theirs:.0f})"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.path.insert(0, temporary)
        for part in sys.argv[1:] or ("acoustic", "reaction"):
            {"acoustic": acoustic, "reaction": reaction}[part](Path(temporary))
