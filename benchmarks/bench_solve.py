"""`solve` beside py-pde and bespoke scripts at an error of 1e-6, and how its cost grows in the plane."""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import psutil
from solve_problems import PROBLEMS, SOLVERS, TOLERANCE, reference

import pdesmith
from pdesmith.solving.approximation import Task
from pdesmith.solving.features import find_features
from pdesmith.solving.grids.periodic import PeriodicAxis
from pdesmith.solving.grids.pieces import PiecewiseAxis
from pdesmith.solving.methods import method_named
from pdesmith.solving.request import Budget, Request
from pdesmith.solving.system import System

PATIENCE = 120


def whole_process(command):
    """Seconds and peak megabytes, and whether it finished in time."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        if time.perf_counter() - start > PATIENCE:
            process.kill()
            return PATIENCE, peak / 1e6, False
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, peak / 1e6, True


def best_of(count, action):
    times = []
    for _ in range(count):
        start = time.perf_counter()
        result = action()
        times.append(time.perf_counter() - start)
    return min(times), result


def against_peers(name, scratch):
    equation, domain, boundary, start = PROBLEMS[name]
    problem = pdesmith.Problem(equation, domain=domain, boundary=boundary, initial={"u": start})
    (scratch / "problem.toml").write_text(problem.to_toml())
    flags = ["--tol", TOLERANCE, "--frames", 2, "--no-report", "--force", "--out", scratch / "run"]
    ours = min(whole_process(["-m", "pdesmith", "solve", scratch / "problem.toml", *flags]) for _ in range(3))
    script = [Path(__file__).with_name("solve_problems.py"), "py-pde", name, scratch / "peer.npz"]
    peer = min(whole_process(script) for _ in range(3 if name == "heat" else 1))
    peer_error = "unfinished"
    if peer[2]:
        saved = np.load(scratch / "peer.npz")
        points = [saved[key] for key in saved.files if key != "values"]
        peer_error = f"{abs(saved['values'] - reference(name, *points)).max():.0e}"
    warm, errors = {}, {}
    for solver in ("pdesmith", "bespoke"):
        warm[solver], (points, values) = best_of(7, SOLVERS[solver](name))
        errors[solver] = abs(values - reference(name, *points)).max()
    print(
        f"| {name} | {errors['pdesmith']:.0e} | {ours[0]:.2f} s, {ours[1]:.0f} MB "
        f"| {'' if peer[2] else '> '}{peer[0] / ours[0]:.1f} ({peer_error}, {peer[1]:.0f} MB) "
        f"| {warm['pdesmith'] * 1e3:.0f} ms "
        f"| {warm['pdesmith'] / warm['bespoke']:.1f} ({errors['bespoke']:.0e}) |",
        flush=True,
    )


def cost_of_a_step(method, size):
    """Seconds a step and peak bytes, for Allen–Cahn on a fixed grid of `size` by `size`."""
    equation, domain, periodic, _ = PROBLEMS["allen_cahn"]
    boundary = periodic if method == "fourier" else {"all": "u_n = 0"}
    problem = pdesmith.Problem(equation, domain=domain, boundary=boundary, initial={"u": "cos(x)*cos(2*y)/2"})
    request = Request(rtol=1e-6, method=method)
    task = Task(System(problem), request, Budget(request), find_features(problem, 1e-6), np.linspace(0, 1, 3))
    axis = (
        PeriodicAxis(0, 2 * np.pi, size)
        if method == "fourier"
        else PiecewiseAxis(np.array(domain["x"]), size)
    )

    def run():
        with np.errstate(all="ignore"):
            return method_named(method)(task).run((axis, axis), 4, None)

    seconds, result = best_of(3, run)
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds / result.steps, peak])


def main():
    print("| problem | error | whole process | py-pde ÷ ours | warm | ours ÷ bespoke |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in [name for name in PROBLEMS if name in sys.argv or len(sys.argv) == 1]:
            against_peers(name, Path(scratch))
    print("\n| method | unknowns | time a step | peak memory |\n|---|---|---|---|")
    for method, small, large in (("fourier", 120, 384), ("chebyshev", 40, 128)):
        step, memory = cost_of_a_step(method, large) / cost_of_a_step(method, small)
        growth = (large / small) ** 2
        print(f"| {method}, {small}² to {large}² | × {growth:.1f} | × {step:.1f} | × {memory:.1f} |")


if __name__ == "__main__":
    main()
