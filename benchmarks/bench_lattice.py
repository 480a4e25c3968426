"""Generated lattice Boltzmann code against lbmpy and XLB: a Newtonian cavity in float32, in one run.

Run it whole, or name parts: ``standalone``, ``xlb``, ``sharding``.
"""

import contextlib
import importlib
import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from pdesmith.development.generators.choice import generate
from pdesmith.development.libraries import Library, read_profile
from pdesmith.development.task import read_block

CORES = len(os.sched_getaffinity(0))
LID, RATE = 0.05, 1.6


def cavity(folder, library, shape, viscosity=(1 / RATE - 0.5) / 3, damp_sound=False):
    """The generated modules, set up in lattice units. By default the scheme is that of the peers."""
    axes, names = "xyz"[: len(shape)], "uvw"[: len(shape)]
    pairs = list(zip(names, axes, strict=True))
    equations = [
        f"{n}_t + {' + '.join(f'{m}*{n}_{b}' for m, b in pairs)} + p_{a} = laplace({n})" for n, a in pairs
    ]
    equations.append(" + ".join(f"{n}_{a}" for n, a in pairs) + " = 0")
    block = read_block(
        f"equations = {equations}\n"
        f"domain = {{ t = [0, 1], {', '.join(f'{a} = [0, 1]' for a in axes)} }}\n"
        f"initial = {{ {', '.join(f'{n} = 0' for n in names)} }}\n"
        f"boundary.all = {[f'{n} = 0' for n in names]}\n"
        'algorithm = { precision = "float32", collision = "BGK" }'
    )
    target = Library(folder, read_profile(library))
    for path, text in generate(block, target).modules.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
    importlib.invalidate_caches()
    kernel = f"flow_{'d2q9' if len(shape) == 2 else 'd3q19'}_bgk_f32"
    lattice, sides, flow = (
        importlib.import_module(f"{target.import_name}.{name}")
        for name in (kernel, "flow_boundaries", "incompressible_flow")
    )
    grid = sides.square_grid({axis: (0, n) for axis, n in zip(axes, shape, strict=True)}, shape[0])
    lid = sides.Wall([LID, *[0.0] * (len(shape) - 1)])
    with contextlib.redirect_stdout(io.StringIO()):
        simulation = flow.IncompressibleFlow(
            grid, lattice, viscosity, sides={"y+": lid}, damp_sound=damp_sound
        )
    simulation.start(0.0, 1.0)
    return simulation


def rates(cells, steps, *runs):
    """Millions of cell updates a second: the best of several turns, taken in alternation."""
    best = [0.0] * len(runs)
    for turn in range(5):
        for index, run in enumerate(runs):
            start = time.perf_counter()
            run(steps)
            best[index] = max(best[index], bool(turn) * cells * steps / (time.perf_counter() - start) / 1e6)
    return best


def bandwidth():
    """Bytes a second, read plus written, of a threaded update in place of 600 MB."""
    from numba import njit, prange

    @njit(parallel=True)
    def negate(a, b, c, d):
        for i in prange(len(a)):
            a[i], b[i], c[i], d[i] = -a[i], -b[i], -c[i], -d[i]

    values = np.ones((4, 37_500_000), np.float32)
    return 2e6 * rates(values.nbytes, 4, lambda steps: [negate(*values) for _ in range(steps)])[0]


def lbmpy_cavity(shape):
    import pystencils
    from lbmpy import LBMConfig, LBStencil, Method
    from lbmpy.scenarios import create_lid_driven_cavity

    config = pystencils.CreateKernelConfig(default_dtype="float32")
    config.cpu.openmp.enable, config.cpu.openmp.num_threads = True, CORES
    method = LBMConfig(LBStencil("D2Q9" if len(shape) == 2 else "D3Q19"), Method.SRT, relaxation_rate=RATE)
    return create_lid_driven_cavity(shape, lid_velocity=LID, lbm_config=method, config=config)


def standalone(folder):
    limit = bandwidth()
    print(f"standalone, {CORES} threads; memory bandwidth {limit / 1e9:.1f} GB/s")
    for shape, steps in (((512, 512), 1500), ((2048, 2048), 60), ((128, 128, 128), 40)):
        plain, damped = (cavity(folder, "standalone", shape, damp_sound=damp) for damp in (False, True))
        ours, with_damping, peer = rates(
            np.prod(shape), steps, plain.advance, damped.advance, lbmpy_cavity(shape).run
        )
        share = ours * 1e6 * 8 * len(plain.lattice.WEIGHTS) / limit
        print(
            f"  {shape}: {ours:.0f} MLUPS, {ours / peer:.2f} x lbmpy ({peer:.0f}), "
            f"{share:.0%} of the bandwidth; {with_damping:.0f} with sound damping"
        )


def xlb_cavity(shape):
    """XLB's own stepper, called as in its examples."""
    from xlb.grid import grid_factory
    from xlb.operator.boundary_condition import EquilibriumBC, HalfwayBounceBackBC
    from xlb.operator.stepper import IncompressibleNavierStokesStepper

    grid = grid_factory(shape)
    box = grid.bounding_box_indices()
    lid = grid.bounding_box_indices(remove_edges=True)["top"]
    walls = np.unique(np.hstack([cells for side, cells in box.items() if side != "top"]), axis=-1).tolist()
    with contextlib.redirect_stdout(io.StringIO()):
        moving = EquilibriumBC(rho=1.0, u=(LID, *[0.0] * (len(shape) - 1)), indices=lid)
        stepper = IncompressibleNavierStokesStepper(grid, [HalfwayBounceBackBC(indices=walls), moving])
        state = list(stepper.prepare_fields())

    def run(steps):
        for step in range(steps):
            state[1], state[0] = stepper(*state, RATE, step)
        state[0].block_until_ready()

    return run


def xlb(folder):
    print("xlb, JAX on the CPU")
    for shape, steps in (((100, 100), 1000), ((512, 512), 40), ((64, 64, 64), 10)):
        simulation = cavity(folder, "xlb", shape)

        def advance(steps, simulation=simulation):
            simulation.advance(steps)
            simulation.fields()  # waits for the result

        ours, peer = rates(np.prod(shape), steps, advance, xlb_cavity(shape))
        print(f"  {shape}: {ours:.1f} MLUPS, {ours / peer:.2f} x XLB's stepper ({peer:.1f})")


def sharding(folder):
    """JAX fixes its devices when it starts, so each count needs a process."""
    for devices in (1, 2):
        flags = {"XLA_FLAGS": f"--xla_force_host_platform_device_count={devices}"}
        subprocess.run(
            [sys.executable, __file__, "--flow", folder / f"{devices}.npy"],
            env=os.environ | flags,
            check=True,
        )
    one, two = (np.load(folder / f"{devices}.npy") for devices in (1, 2))
    print(f"one device against two: the velocities differ by {abs(one - two).max() / LID:.1e} of the lid's")


def save_flow(folder, path):
    import jax

    simulation = cavity(folder, "xlb", (64, 64), lambda shear: 0.1 * shear**0.25, damp_sound=True)
    simulation.advance(500)
    assert (
        len({str(shard.index) for shard in simulation._state["f"].addressable_shards}) == jax.device_count()
    )
    np.save(path, simulation.fields()["velocity"])


if __name__ == "__main__":
    os.environ["NUMBA_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = str(CORES)
    with tempfile.TemporaryDirectory() as temporary:
        sys.path.insert(0, temporary)
        if sys.argv[1:2] == ["--flow"]:
            save_flow(Path(temporary), sys.argv[2])
        else:
            for part in (standalone, xlb, sharding):
                if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                    part(Path(temporary))
