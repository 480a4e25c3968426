"""`discover` beside PySINDy's weak form, on clean and noisy data; then its growth with the data's size.

    python benchmarks/bench_discover.py [--seeds N] [--noise LEVEL ...]

PySINDy gets a library that holds every true term, and is scored twice: with the one threshold that does
best over the whole run (fixed), and with the best for each fit (tuned). Both choices use the answer.
"""

import argparse
import time
import tracemalloc
import warnings

import numpy as np
import pysindy
from threadpoolctl import threadpool_limits

import pdesmith

THRESHOLDS = (0.01, 0.03, 0.1, 0.2, 0.4)
"""Of a term's size relative to u_t."""
POWERS, ORDERS = ("", "u", "u^2", "u^3"), ("", "u_x", "u_xx", "u_xxx", "u_xxxx")


def simulate(law, start, period, end, points=256, frames=151, substeps=20):
    """ETDRK4 on a ring, for a sum of terms of the forms u^p, u*u_x and derivatives of u."""
    x, k = np.arange(points) * period / points, 2j * np.pi * np.fft.rfftfreq(points, period / points)
    step = end / (frames - 1) / substeps
    z = step * sum(law.get(name, 0) * k**order for order, name in enumerate(("u", *ORDERS[1:])))
    ring = z[:, None] + np.exp(2j * np.pi * (np.arange(32) + 0.5) / 32)
    half = step * np.mean((np.exp(ring / 2) - 1) / ring, 1)
    first, middle, last = (
        step * np.mean((a + np.exp(ring) * b) / ring**3, 1)
        for a, b in (
            (-4 - ring, 4 - 3 * ring + ring**2),
            (2 + ring, ring - 2),
            (-4 - 3 * ring - ring**2, 4 - ring),
        )
    )

    def nonlinear(modes):
        u = np.fft.irfft(modes)
        squared = (law.get("u*u_x", 0) * k / 2 + law.get("u^2", 0)) * np.fft.rfft(u * u)
        return squared + law.get("u^3", 0) * np.fft.rfft(u * u * u)

    modes, history = np.fft.rfft(start(2 * np.pi * x / period)), []
    for _ in range(frames):
        history.append(np.fft.irfft(modes))
        for _ in range(substeps):
            n0 = nonlinear(modes)
            a = np.exp(z / 2) * modes + half * n0
            n1 = nonlinear(a)
            n2 = nonlinear(np.exp(z / 2) * modes + half * n1)
            n3 = nonlinear(np.exp(z / 2) * a + half * (2 * n2 - n0))
            modes = np.exp(z) * modes + first * n0 + 2 * middle * (n1 + n2) + last * n3
    return {"u": np.array(history), "t": np.linspace(0, end, frames), "x": x}


def uneven(angle):
    return np.sin(angle) + 0.5 * np.cos(2 * angle + 1)


CASES = {
    "Burgers": ({"u*u_x": -1, "u_xx": 0.1}, uneven, 2 * np.pi, 3),
    "KdV": ({"u*u_x": -1, "u_xxx": -0.0025}, np.cos, 2, 1),
    "Kuramoto-Sivashinsky": ({"u*u_x": -1, "u_xx": -1, "u_xxxx": -1}, uneven, 40, 60),
    "Fisher": ({"u_xx": 0.05, "u": 1, "u^2": -1}, lambda angle: 0.2 * np.exp(8 * (np.cos(angle) - 1)), 8, 8),
    "Allen-Cahn": ({"u_xx": 0.02, "u": 1, "u^3": -1}, lambda angle: 0.3 * uneven(2 * angle), 2 * np.pi, 5),
}


def error(found, law):
    """The relative error of the coefficients; NaN unless the terms are exactly the true ones."""
    if found.keys() != law.keys():
        return np.nan
    return np.linalg.norm([found[term] - law[term] for term in law]) / np.linalg.norm(list(law.values()))


def ours(data, law):
    result = pdesmith.discover(data, axes="t,x")
    missed = error({term["term"]: term["coefficient"] for term in result.terms}, law)
    return missed, result.ok and np.isnan(missed)


def theirs(data, law):
    """The error at each of `THRESHOLDS`."""
    np.random.seed(0)
    grid = np.stack(np.meshgrid(data["x"], data["t"], indexing="ij"), -1)
    polynomials = pysindy.PolynomialLibrary(3, include_bias=False)
    library = pysindy.WeakPDELibrary(
        polynomials, derivative_order=4, spatiotemporal_grid=grid, K=300, H_xt=np.ptp(grid, (0, 1)) / 12, p=8
    )
    u = data["u"].T[..., None]
    columns = np.asarray(library.fit_transform([u])[0])
    target = np.asarray(library.convert_u_dot_integral(u)).ravel()
    names = [*POWERS[1:], *ORDERS[1:], *[f"{power}*{order}" for order in ORDERS[1:] for power in POWERS[1:]]]
    scale = np.linalg.norm(target) / np.linalg.norm(columns, axis=0)
    errors = []
    for threshold in THRESHOLDS:
        weights = pysindy.STLSQ(threshold, alpha=1e-5 * target @ target).fit(columns * scale, target).coef_[0]
        errors.append(error({n: w for n, w in zip(names, weights * scale, strict=True) if w}, law))
    return errors


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def compare(levels, seeds):
    clean = {name: simulate(*case) for name, case in CASES.items()}
    rows = {}
    for level in levels:
        for name, data in clean.items():
            for seed in range(seeds if level else 1):
                noise = level * data["u"].std() * np.random.default_rng(seed).normal(size=data["u"].shape)
                arguments = data | {"u": data["u"] + noise}, CASES[name][0]
                rows[level, name, seed] = timed(ours, *arguments), timed(theirs, *arguments)
    best = int(np.argmax(np.isfinite([errors for _, (errors, _) in rows.values()]).sum(0)))
    print("| Clean data | pdesmith error | PySINDy error | Time ratio |\n|---|---|---|---|")
    for (level, name, _), (((missed, _), seconds), (errors, peer)) in rows.items():
        if not level:
            print(f"| {name} | {missed:.0e} | {np.fmin.reduce(errors):.0e} | {seconds / peer:.1f} |")
    print("\n| Noise | Runs | Exact | Wrong but accepted | PySINDy fixed | PySINDy tuned | Time ratio |")
    print("|---|---|---|---|---|---|---|")
    for level in levels:
        mine, peers = zip(*(row for key, row in rows.items() if key[0] == level), strict=True)
        exact = np.isfinite([errors for errors, _ in peers])
        counts = (
            len(mine),
            sum(np.isfinite(missed) for (missed, _), _ in mine),
            sum(is_false for (_, is_false), _ in mine),
            exact[:, best].sum(),
            exact.any(1).sum(),
        )
        ratio = np.median([s for _, s in mine]) / np.median([s for _, s in peers])
        print(f"| {level:.0%} | {' | '.join(map(str, counts))} | {ratio:.1f} |")


def growth():
    print("\n| Noise | Ten times the samples: time | memory |\n|---|---|---|")
    law, *rest = CASES["Burgers"]
    sizes = [simulate(law, *rest, points, frames, 4) for points, frames in ((256, 151), (1024, 378))]
    for level in (0, 0.1):
        costs = []
        for data in sizes:
            noisy = data | {"u": data["u"] + level * np.random.default_rng(0).normal(size=data["u"].shape)}
            seconds = timed(ours, noisy, law)[1]
            tracemalloc.start()
            ours(noisy, law)
            costs.append((seconds, tracemalloc.get_traced_memory()[1]))
            tracemalloc.stop()
        print("| {:.0%} | {:.1f} | {:.1f} |".format(level, *np.divide(costs[1], costs[0])))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--noise", type=float, nargs="+", default=[0, 0.05, 0.2, 0.5])
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="pysindy")
    with threadpool_limits(1):
        compare(options.noise, options.seeds)
        growth()
