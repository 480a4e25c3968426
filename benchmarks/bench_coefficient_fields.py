"""Unknown coefficient fields: five 2-D systems, each simulated by `solve` from two starts, and a uniform one.

    python benchmarks/bench_media.py [--noise LEVEL] [--seeds N]

The search gets no hypothesis. An operator is exact if, written out, it has the true products and no others,
with a field where the truth has one. `Solved` is how far `solve` on the written problem is from the first
data set without its noise.
"""

import argparse
import tempfile
import time
from dataclasses import dataclass, field

import numpy as np
import sympy as sp
from threadpoolctl import threadpool_limits

import pdesmith
from pdesmith.language import Jets, parse_equation, parse_expression, to_function

POINTS, FRAMES = 49, 51


@dataclass(frozen=True)
class System:
    equation: str
    media: dict[str, str]
    end: float
    periodic: bool = True
    level: float = 0.0
    swing: float = 1.0
    initial: dict[str, str] = field(default_factory=dict)


SYSTEMS = {
    "diffusion": System(
        "u_t = div(k*grad(u))",
        {"k": "0.1 + 0.03*sin(x)*cos(y) + 0.08*exp(-((x - 4)^2 + (y - 2.5)^2))"},
        2,
        periodic=False,
    ),
    "advection": System(
        "u_t = a*u_x + b*u_y + 0.05*laplace(u)",
        {"a": "0.3 + 0.5*sin(y) + 0.2*cos(x + y)", "b": "0.4*cos(x) - 0.2*sin(2*y - x)"},
        2,
    ),
    "reaction": System(
        "u_t = 0.05*laplace(u) + r*u*(1 - u)",
        {"r": "1 + 0.5*sin(x + 1)*sin(2*y) + 0.4*exp(cos(x - y) - 1)"},
        2,
        level=0.4,
        swing=0.13,
    ),
    "waves": System(
        "u_tt = c*laplace(u)",
        {"c": "1 + 0.3*cos(x)*sin(y + 0.5) - 0.4*exp(2*(cos(x - 2) + cos(y - 4) - 2))"},
        3,
        initial={"u_t": "0"},
    ),
    "source": System(
        "u_t = 0.08*laplace(u) - 0.5*u^3 + s",
        {"s": "exp(-((x - 2)^2 + (y - 2)^2)) - 0.8*exp(-((x - 4.2)^2 + (y - 4)^2)/1.5)"},
        2,
        periodic=False,
        swing=0.6,
    ),
    "uniform": System("u_t = 0.1*laplace(u) + 0.5*u_x - 0.3*u", {}, 2),
}


def start(system: System, random: np.random.Generator) -> str:
    """A sum of waves that meets the boundary conditions."""
    waves = []
    for _ in range(10):
        size, phase = random.normal(0, 0.4 * system.swing), random.uniform(0, 2 * np.pi)
        if system.periodic:
            waves.append(f"{size:.3f}*cos({random.integers(4)}*x + {random.integers(-3, 4)}*y + {phase:.3f})")
        else:
            waves.append(f"{size:.3f}*cos({random.integers(7)}*x/2)*cos({random.integers(7)}*y/2)")
    return " + ".join([str(system.level), *waves])


def simulate(system: System, seed: int):
    problem = pdesmith.Problem(
        system.equation,
        definitions=system.media,
        domain={"x": [0, "2*pi"], "y": [0, "2*pi"], "t": [0, system.end]},
        boundary={"x": "periodic", "y": "periodic"} if system.periodic else {"all": "u_n = 0"},
        initial={"u": start(system, np.random.default_rng(seed)), **system.initial},
    )
    solution = pdesmith.solve(problem, rtol=1e-3, points=POINTS, frames=FRAMES)
    assert solution.status == "converged", solution.message
    return solution.to_xarray()


def operator(equation: str, media: list[str]) -> dict[sp.Expr, set[str]]:
    """Each product of u in the written-out equation, with the fields and their derivatives before it."""
    jets, own = Jets(("u", *media), tuple("txy")), Jets(("u",), tuple("txy"))
    products: dict[sp.Expr, set[str]] = {}
    for addend in sp.Add.make_args(sp.expand(parse_equation(equation, jets).residual)):
        factor, product = addend.as_independent(*own.found_in(addend), sp.Symbol("t"), as_Add=False)
        products.setdefault(product, set()).update(symbol.name for symbol in factor.free_symbols)
    return products


def compared(system: System, result) -> tuple[bool, list[tuple[float, float]]]:
    """Whether the operator is exact, and the correlation and relative L2 error of each true field."""
    media = {} if result.media is None else dict(result.media)
    true, found = operator(system.equation, list(system.media)), operator(result.equations[0], list(media))
    exact = {p: len(names) for p, names in true.items()} == {p: len(names) for p, names in found.items()}
    scores = []
    for name, formula in system.media.items():
        matches = [n for p in true if name in true[p] for n in found.get(p, ()) if n in media]
        if not matches or media[matches[0]].dims != ("x", "y"):
            scores.append((0.0, 1.0))
            continue
        estimate = media[matches[0]]
        function = to_function(parse_expression(formula, Jets((), ("x", "y"))), ["x", "y"])
        truth = function(estimate.x.values[:, None], estimate.y.values)
        scores.append((np.corrcoef(estimate.values.ravel(), truth.ravel())[0, 1], distance(estimate, truth)))
    return exact, scores


def distance(estimate, truth) -> float:
    return float(np.linalg.norm(np.asarray(estimate) - np.asarray(truth)) / np.linalg.norm(truth))


def solved(result, clean) -> float:
    with tempfile.TemporaryDirectory() as folder:
        problem = result.save_problem(folder)
        solution = pdesmith.solve(problem, rtol=1e-2, norm="l2", points=POINTS, frames=FRAMES)
        return distance(solution.to_xarray().u, clean.u) if solution.status == "converged" else np.nan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--noise", type=float, default=0.05)
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    print(
        f"{'System':10} {'Status':10} {'Exact':6} {'Correlation':>11} {'L2 error':>9} {'Solved':>7} Seconds"
    )
    exacts, scores = [], []
    for name, system in SYSTEMS.items():
        clean = [simulate(system, seed) for seed in (1, 2)]
        for seed in range(options.seeds):
            random = np.random.default_rng(seed)
            noises = [options.noise * float(c.u.std()) * random.normal(size=c.u.shape) for c in clean]
            began = time.process_time()
            data = [c.assign(u=c.u + noise) for c, noise in zip(clean, noises, strict=True)]
            result = pdesmith.discover(data, unknown_fields=True)
            seconds = time.process_time() - began
            exact, own = compared(system, result)
            correlation, error = (min(c for c, _ in own), max(e for _, e in own)) if own else (np.nan, np.nan)
            figures = f"{correlation:11.4f} {error:9.4f} {solved(result, clean[0]):7.4f} {seconds:7.1f}"
            print(f"{name:10} {result.status:10} {exact!s:6} {figures}", flush=True)
            exacts += [exact and result.ok] * bool(own)
            scores += own
    correlation, error = np.median(scores, 0)
    print(f"With fields, exact and accepted: {sum(exacts)} of {len(exacts)}.")
    print(f"Median field correlation {correlation:.4f}; median relative L2 error {error:.4f}.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
