"""`solve` at an error of 1e-6, beside bespoke scripts, release 0.1.0 and py-pde, and how its cost grows.

Name any of `warm`, `sweeps`, `processes`, `py_pde` and `growth` to run only those.
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import psutil
from solve_problems import PROBLEMS, SOLVERS, TOLERANCE, posed, reference

import pdesmith
from pdesmith.jobs.sweep import sweep
from pdesmith.solving.discretisations import discretised
from pdesmith.solving.discretisations.grids.periodic import PeriodicAxis
from pdesmith.solving.discretisations.grids.pieces import PiecewiseAxis
from pdesmith.solving.request import Request
from pdesmith.solving.task import Task

HERE = Path(__file__).parent
RELEASE = "62d43dc"
PATIENCE = 120
OPTIONS = {"tol": TOLERANCE, "frames": 2}


def seconds(action, *arguments, **options):
    start = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - start


def whole_process(command, source=None):
    """Seconds, at most `PATIENCE`, and peak megabytes."""
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL, env=environment)
    while process.poll() is None:
        if time.perf_counter() - start > PATIENCE:
            process.kill()
            return PATIENCE, peak / 1e6
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, peak / 1e6


def solve_command(name, scratch):
    (scratch / "problem.toml").write_text(posed(name).to_toml())
    flags = ["--tol", TOLERANCE, "--frames", 2, "--no-report", "--force", "--out", scratch / "run"]
    return ["-m", "pdesmith", "solve", scratch / "problem.toml", *flags]


def warm(scratch):
    """Medians. The two take turns of about equal length, so that the machine's noise hits both alike."""
    print("| problem | error | warm solve | ours ÷ bespoke | bespoke error |")
    for name in PROBLEMS:
        solvers = [SOLVERS[solver](name) for solver in ("pdesmith", "bespoke")]
        errors = [abs(values - reference(name, *points)).max() for points, values in (s() for s in solvers)]
        turns = np.array([[seconds(solvers[i]) for i in (0, 1, 1, 1)] for _ in range(21)])
        ours, ratio = np.median(turns[:, 0]), np.median(turns[:, 0] / turns[:, 1:].mean(axis=1))
        print(f"| {name} | {errors[0]:.0e} | {ours * 1e3:.0f} ms | {ratio:.2f} | {errors[1]:.0e} |")


def sweeps(scratch):
    """100 values within 1% of 1, which are as hard as 1 itself, beside 100 solves at 1."""
    print("| problem | a loop over `parameters` ÷ warm solves | `--sweep` ÷ warm solves with run folders |")
    for name in PROBLEMS:
        problem, values, saved = posed(name), np.linspace(0.99, 1.01, 100), OPTIONS | {"report": False}
        (path := scratch / "problem.toml").write_text(problem.to_toml())
        pdesmith.solve(problem, out=scratch / name / "first", **saved)
        times = [
            [seconds(pdesmith.solve, problem, parameters=given, **OPTIONS) for given in ({"k": k}, None)]
            for k in values.tolist()
        ]
        looped, same = np.sum(times, axis=0)
        swept = seconds(sweep, path, {"k": list(map(str, values))}, out=scratch / name / "sweep", **saved)
        stored = sum(seconds(pdesmith.solve, problem, out=scratch / name / str(k), **saved) for k in values)
        print(f"| {name} | {looped / same:.2f} | {swept / stored:.2f} |")


def processes(scratch):
    archive = subprocess.run(
        ["git", "archive", RELEASE, "src"], cwd=HERE.parent, capture_output=True, check=True
    )
    subprocess.run(["tar", "-x", "-C", scratch], input=archive.stdout, check=True)
    for source in (sources := (HERE.parent / "src", scratch / "src")):
        subprocess.run([sys.executable, "-m", "compileall", "-q", source], check=True)
    print("| problem | whole process | time ÷ release's | memory ÷ release's |")
    for name in PROBLEMS:
        command = solve_command(name, scratch)
        ours, old = np.min([[whole_process(command, source) for source in sources] for _ in range(5)], axis=0)
        duration, memory = ours / old
        print(f"| {name} | {ours[0]:.2f} s, {ours[1]:.0f} MB | {duration:.2f} | {memory:.3f} |")


def py_pde(scratch):
    print("| problem | py-pde ÷ ours, whole process | its error |")
    for name in PROBLEMS:
        ours = min(whole_process(solve_command(name, scratch))[0] for _ in range(3))
        script = [HERE / "solve_problems.py", "py-pde", name, scratch / "peer.npz"]
        peer = min(whole_process(script)[0] for _ in range(3 if name == "heat" else 1))
        if peer == PATIENCE:
            print(f"| {name} | > {peer / ours:.1f} | unfinished |")
        else:
            saved = np.load(scratch / "peer.npz")
            points = [saved[key] for key in saved.files if key != "values"]
            error = abs(saved["values"] - reference(name, *points)).max()
            print(f"| {name} | {peer / ours:.1f} | {error:.0e} |")


def cost_of_a_step(method, size):
    """Seconds a step and peak bytes, for Allen–Cahn on a fixed grid of `size` by `size`."""
    problem = posed("allen_cahn").replaced(initial={"u": "cos(x)*cos(2*y)/2"})
    problem = problem.replaced(domain=problem.document["domain"] | {"t": [0, 1]})
    axis = PeriodicAxis(0, 2 * np.pi, size)
    if method == "chebyshev":
        problem = problem.replaced(boundary={"all": "u_n = 0"})
        axis = PiecewiseAxis(np.array(problem.domain["x"]), size)
    task = Task(problem, Request(rtol=1e-6, method=method, frames=3))

    def run():
        with np.errstate(all="ignore"):
            return discretised(method, task).run((axis, axis), 4, None)

    best = min(seconds(run) for _ in range(3))
    tracemalloc.start()
    steps = run().steps
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([best / steps, peak])


def growth(scratch):
    print("| method | unknowns | time a step | peak memory |")
    for method, small, large in (("fourier", 120, 384), ("chebyshev", 40, 128)):
        step, memory = cost_of_a_step(method, large) / cost_of_a_step(method, small)
        unknowns = (large / small) ** 2
        print(f"| {method}, {small}² to {large}² | × {unknowns:.1f} | × {step:.1f} | × {memory:.1f} |")


if __name__ == "__main__":
    for benchmark in (warm, sweeps, processes, py_pde, growth):
        if benchmark.__name__ in sys.argv or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                benchmark(Path(folder))
            print(flush=True)
