"""`discover` on a file far larger than the memory that it takes, alone and on a Dask cluster.

    python benchmarks/bench_scale.py [--gigabytes 4] [--case fine|long ...] [--run alone|one|two|killed ...]

`fine` is Burgers' equation, heavily oversampled. `long` is Kuramoto-Sivashinsky chaos, not oversampled: one
simulation repeated along x, with fresh noise. Both have 5% noise. The file is removed afterwards.
"""

import argparse
import json
import logging
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import h5netcdf
import numpy as np
import psutil

NOISE = 0.05
MEMORY_LIMIT = 1.5
ROWS = 128


def fine(values):
    """By the Cole-Hopf transform."""
    points = 2 ** int(np.ceil(np.log2(values) / 2))
    t, x = np.linspace(0, 2, int(np.ceil(values / points))), np.arange(points) * 2 * np.pi / points
    k = np.arange(60)
    start = np.fft.rfft(np.exp((np.cos(x) - np.sin(2 * x + 1) / 4) / 0.2))[: len(k)]

    def frames(rows):
        modes = start * np.exp(-0.1 * k**2 * t[rows, None])
        return -0.2 * np.fft.irfft(1j * k * modes, points) / np.fft.irfft(modes, points)

    return t, x, frames, {"u_xx": 0.1, "u*u_x": -1}


def long(values, count=20_000, points=128, period=16 * np.pi, step=0.25 / 8):
    """By Runge-Kutta steps with an integrating factor."""
    k, angle = 2 * np.pi * np.fft.rfftfreq(points, period / points), np.arange(points) * 2 * np.pi / points
    half = np.exp(step / 2 * (k**2 - k**4))

    def rate(modes):
        return -0.5j * k * np.fft.rfft(np.fft.irfft(modes) ** 2)

    modes, history = np.fft.rfft(np.cos(angle) + np.sin(5 * angle + 1)), []
    for _ in range(200 + count):
        history.append(np.fft.irfft(modes))
        for _ in range(8):
            a = rate(modes)
            b = rate(half * (modes + step / 2 * a))
            c = rate(half * modes + step / 2 * b)
            d = rate(half**2 * modes + step * half * c)
            modes = half**2 * modes + step / 6 * (half**2 * a + 2 * half * (b + c) + d)
    u, copies = np.array(history[200:]), int(np.ceil(values / count / points))
    t, x = 8 * step * np.arange(count), np.arange(copies * points) * period / points
    return t, x, lambda rows: np.tile(u[rows], copies), {"u_xx": -1, "u_xxxx": -1, "u*u_x": -1}


def write(path, t, x, frames):
    random, size = np.random.default_rng(0), NOISE * frames(slice(None, None, len(t) // 50)).std()
    with h5netcdf.File(path, "w") as file:
        file.dimensions = {"t": len(t), "x": len(x)}
        file.create_variable("t", ("t",), data=t)
        file.create_variable("x", ("x",), data=x)
        u = file.create_variable("u", ("t", "x"), float)
        for start in range(0, len(t), ROWS):
            clean = frames(rows := slice(start, min(start + ROWS, len(t))))
            u[rows] = clean + size * random.standard_normal(clean.shape)


def discover(path, *flags, watch=lambda: None):
    """The answer of the real command, its peak memory in GB, its processor time and the time elapsed."""
    with tempfile.TemporaryDirectory() as out, tempfile.TemporaryFile() as answer:
        command = [sys.executable, "-m", "pdesmith", "discover", path, "--out", out, "--json", *flags]
        began = time.perf_counter()
        process, peak, seconds = psutil.Popen(command, stdout=answer, stderr=subprocess.DEVNULL), 0, 0
        while process.poll() is None:
            with suppress(psutil.Error, OSError):
                peak, seconds = max(peak, peak_memory(process)), sum(process.cpu_times()[:2])
            watch()
            time.sleep(0.05)
        answer.seek(0)
        return json.load(answer), peak / 1e9, seconds, time.perf_counter() - began


def peak_memory(process):
    """Linux keeps the highest resident size, so that no peak falls between two looks."""
    status = Path(f"/proc/{process.pid}/status")
    lines = status.read_text().splitlines() if status.exists() else []
    highest = [1024 * int(line.split()[1]) for line in lines if line.startswith("VmHWM")]
    return max([process.memory_info().rss, *highest])


def on_cluster(path, count, kills):
    """If it `kills`, one worker is lost for good, amid its work, once the file has been read once."""
    from distributed import LocalCluster

    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=0, host="127.0.0.1", scheduler_kwargs=quiet, silence_logs=logging.CRITICAL
    ) as cluster:
        address = cluster.scheduler_address
        command = [sys.executable, "-m", "dask", "worker", address, "--host", "127.0.0.1", "--nthreads", "1"]
        command += ["--no-nanny", "--no-dashboard"]
        workers = [psutil.Popen(command, stderr=subprocess.DEVNULL) for _ in range(count)]
        try:
            cluster.wait_for_workers(count, timeout=60)

            def watch():
                busy = [len(state.processing) for state in list(cluster.scheduler.workers.values())]
                if kills and len(busy) == 2 and all(busy):
                    read = sum(worker.io_counters().read_chars for worker in workers if worker.is_running())
                    if read > 1.3 * path.stat().st_size:
                        workers[0].kill()

            outcome = discover(path, "--scheduler", address, watch=watch)
            alive = [worker for worker in workers if worker.poll() is None]
            assert len(alive) == count - kills, "the run ended before a worker was killed"
            return *outcome, max(map(peak_memory, alive)) / 1e9
        finally:
            for worker in workers:
                with suppress(psutil.NoSuchProcess):
                    worker.kill()
                    worker.wait()


def bench(case, gigabytes, runs, folder):
    *data, truth = case(gigabytes * 1e9 / 8)
    write(path := Path(folder, f"{case.__name__}.nc"), *data)
    print(
        f"\n{case.__name__}: {len(data[0]):,} x {len(data[1]):,} samples, {path.stat().st_size / 1e9:.2f} GB"
    )
    first, elapsed = None, {}
    for run in runs:
        answer, peak, seconds, elapsed[run], *worker = (
            discover(path) if run == "alone" else on_cluster(path, 1 if run == "one" else 2, run == "killed")
        )
        assert answer["status"] == "accepted", answer["message"]
        found = {term["term"]: term["coefficient"] for term in answer["terms"]}
        assert found.keys() == truth.keys(), answer["equations"]
        assert max(peak, *worker, 0) < MEMORY_LIMIT, f"{peak:.2f} GB, workers {worker}"
        first = first or found
        error, change = (
            max(abs(found[term] / other[term] - 1) for term in truth) for other in (truth, first)
        )
        assert change < 1e-9, f"the answer changed by {change:.1e}"
        print(
            f"  {run:8} accepted and exact, coefficients off by {error:.1e}, changed by {change:.0e}; "
            f"command {peak:.2f} GB and {seconds:.0f} s of {elapsed[run]:.0f}"
            + "".join(f", a worker {size:.2f} GB" for size in worker),
            flush=True,
        )
    if {"one", "two"} <= elapsed.keys():
        print(f"  two workers are {elapsed['one'] / elapsed['two']:.2f} times as fast as one")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    cases, runs = {"fine": fine, "long": long}, ["alone", "one", "two", "killed"]
    parser.add_argument("--gigabytes", type=float, default=4)
    parser.add_argument("--case", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--run", nargs="+", choices=runs, default=runs)
    options = parser.parse_args()
    for name in options.case:
        with tempfile.TemporaryDirectory() as folder:
            if shutil.disk_usage(folder).free < 1.2e9 * options.gigabytes:
                sys.exit(f"{folder} has no room for {options.gigabytes:g} GB; set TMPDIR")
            bench(cases[name], options.gigabytes, options.run, folder)


if __name__ == "__main__":
    main()
