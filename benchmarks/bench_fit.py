"""The speed of `fit`: beside lmfit around py-pde, against the number of parameters, and on two workers.

The peer gets the coarsest grid at which it is within a twentieth of a standard error of the closed form's
fit, and finds only the nearest minimum. It steps by SciPy's banded LSODA. Its equation is a class, which
compiles its operators once. The part `expressions` also times py-pde's typed equations, which compile at
each solve and take many minutes.
"""

import argparse
import time

import numpy as np
from scipy.optimize import least_squares
from threadpoolctl import threadpool_limits

import pdesmith
from pdesmith.calibration.objective import Objective
from pdesmith.runs import scheduled

TIMES = np.linspace(0.05, 1, 20)


def slab(values, t, x):
    """Diffusion with decay, from a side that is suddenly held at 1."""
    k, m = (np.arange(400) + 0.5) * np.pi, np.sqrt(values["r"] / values["D"])
    modes = (
        2
        * k
        / (k**2 + m**2)
        * np.sin(k * x[..., None])
        * np.exp(-(values["D"] * k**2 + values["r"]) * t[..., None])
    )
    return np.cosh(m * (1 - x)) / np.cosh(m) - modes.sum(axis=-1)


def front(values, t, x):
    """Burgers' equation, by Cole and Hopf, from a start whose potential is r + cos(πx)."""
    decay = np.exp(-values["D"] * np.pi**2 * t)
    return 2 * values["D"] * np.pi * decay * np.sin(np.pi * x) / (values["r"] + decay * np.cos(np.pi * x))


# The closed form, the truth, lower bounds, the rate for each tool, the start and the two sides.
CASES = {
    "slab": (
        slab,
        {"D": 0.3, "r": 0.8},
        {"D": 0, "r": 0},
        "D*u_xx - r*u",
        ("D*laplace(u) - r*u", lambda u, bc, D, r: D * u.laplace(bc) - r * u),
        "0",
        ("u = 1", "u_x = 0"),
    ),
    "Burgers": (
        front,
        {"D": 0.1, "r": 1.3},
        {"D": 0, "r": 1.05},
        "D*u_xx - u*u_x",
        ("D*laplace(u) - u*d_dx(u)", lambda u, bc, D, r: D * u.laplace(bc) - u * u.gradient(bc)[0]),
        "2*D*pi*sin(pi*x)/(r + cos(pi*x))",
        ("u = 0", "u = 0"),
    ),
}


def peer(case, data, start, cells, is_tuned):
    import lmfit
    import pde

    _, _, least, _, (text, rate), _, sides = case
    grid = pde.CartesianGrid([[0, 1]], cells)
    kinds = ["derivative" if "u_x" in side else "value" for side in sides]
    conditions = {
        key: {kind: float(side[-1])} for key, kind, side in zip(("x-", "x+"), kinds, sides, strict=True)
    }
    nodes, boundaries = grid.axes_coords[0], grid.get_boundary_conditions(conditions)

    def residual(parameters):
        values, storage = parameters.valuesdict(), pde.MemoryStorage()

        class Equation(pde.PDEBase):
            def evolution_rate(self, state, t=0):
                return rate(state, boundaries, **values)

        state = pde.ScalarField(grid, case[0](values, 0 * nodes, nodes) * (case[5] != "0"))
        equation = Equation() if is_tuned else pde.PDE({"u": text}, bc=conditions, consts=values)
        stiff = {"solver": "scipy", "backend": "numpy", "method": "LSODA", "lband": 1, "uband": 1}
        equation.solve(state, 1, tracker=storage.tracker(TIMES), **stiff, rtol=1e-6, atol=1e-8)
        return np.ravel([np.interp(np.unique(data["x"]), nodes, frame) for frame in storage.data]) - data["u"]

    parameters = lmfit.create_params(**{name: {"value": v, "min": least[name]} for name, v in start.items()})
    found = lmfit.minimize(residual, parameters, epsfcn=1e-8, xtol=1e-4, ftol=1e-4)
    return {name: one.value for name, one in found.params.items()}


def timed(function, *arguments, **options):
    began = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - began


def beside_lmfit(with_expressions=False):
    print(
        "| problem | error in standard errors, seconds | with one start | peer: cells, error, time ÷ each |"
    )
    for name, case in CASES.items():
        exact, truth, least, rate, _, initial, sides = case
        t, x = (part.ravel() for part in np.meshgrid(TIMES, [0.25, 0.5, 0.75], indexing="ij"))
        data = {
            "t": t,
            "x": x,
            "u": exact(truth, t, x) + 0.003 * np.random.default_rng(0).normal(size=len(t)),
        }
        start = {key: 2 * value for key, value in truth.items()}
        errors = _judge(exact, truth, data)
        problem = pdesmith.Problem(
            f"u_t = {rate}",
            parameters=start,
            fit={key: [value, np.inf] for key, value in least.items()},
            domain={"x": [0, 1], "t": [0, 1]},
            boundary=dict(zip(("left", "right"), sides, strict=True)),
            initial={"u": initial},
        )
        pdesmith.fit(problem, data, starts=1)  # both tools are timed warm
        (found, whole), (_, single) = (
            timed(pdesmith.fit, problem, data),
            timed(pdesmith.fit, problem, data, starts=1),
        )
        assert found.ok, found.message
        row = f"| {name} | {errors(found.problem.parameters):.3f}, {whole:.1f} | {single:.1f} |"
        cells = next(
            n
            for n in (16, 24, 32, 48, 64, 96, 128, 192, 256)
            if errors(peer(case, data, start, n, True)) < 0.05
        )
        for is_tuned in (True, False) if with_expressions else (True,):
            values, seconds = timed(peer, case, data, start, cells, is_tuned)
            way = "a class" if is_tuned else "an expression"
            row += f" {way}, {cells}, {errors(values):.3f}, {seconds / whole:.1f}, {seconds / single:.1f} |"
        print(row, flush=True)


def _judge(exact, truth, data):
    """The largest distance from least squares on the closed form, in standard errors."""
    best = least_squares(
        lambda p: exact(dict(zip(truth, p, strict=True)), data["t"], data["x"]) - data["u"], [*truth.values()]
    )
    spreads = np.sqrt(np.linalg.inv(best.jac.T @ best.jac).diagonal() * 2 * best.cost / (len(data["u"]) - 2))
    return lambda values: abs(([values[key] for key in truth] - best.x) / spreads).max()


def rod(count):
    """A diffusivity with nine modes, of which some are fitted, and a rate of growth."""
    modes = [f"a{k}" for k in range(1, 10)]
    problem = pdesmith.Problem(
        "u_t = dx(k*u_x) + r*u*(1 - u)",
        parameters={"r": 1.0} | dict.fromkeys(modes, 0.1),
        definitions={"k": f"0.2*exp({' + '.join(f'{a}*cos({k}*x)' for k, a in enumerate(modes))})"},
        fit={name: [-2, 2] for name in ["r", *modes][:count]},
        domain={"x": [0, 3], "t": [0, 1]},
        boundary={"all": "u_x = 0"},
        initial={"u": "0.5 + 0.4*cos(4*pi*x/3)"},
    )
    x = np.linspace(0, 3, 31)
    u = pdesmith.solve(problem, times=TIMES).evaluate("u", x=x)
    t, x = np.meshgrid(TIMES, x, indexing="ij")
    return problem, {
        "t": t.ravel(),
        "x": x.ravel(),
        "u": u.ravel() + 0.002 * np.random.default_rng(0).normal(size=u.size),
    }


def against_parameters():
    """A step is one evaluation of the predictions and all their slopes."""
    medians, plain = {}, Objective.at
    for count in (2, 10):
        seconds = []

        def watched(*arguments, seconds=seconds):
            point, took = timed(plain, *arguments)
            seconds.append(took)
            return point

        Objective.at = watched
        assert pdesmith.fit(*rod(count), starts=1).ok
        medians[count] = np.median(seconds)
    Objective.at = plain
    print(
        f"A step, ten parameters ÷ two: {medians[10] / medians[2]:.2f} ({medians[2] * 1e3:.0f} ms with two)"
    )


def on_workers():
    """The workers are started, and have loaded pdesmith, before the clock runs."""
    from dask import config

    seconds, (problem, data) = {}, rod(3)
    for workers in (1, 2):
        with config.set(num_workers=workers), scheduled("local"):
            pdesmith.fit(problem, data, starts=5)
            seconds[workers] = timed(pdesmith.fit, problem, data, starts=81)[1]
    print(
        f"81 starts: {seconds[1]:.1f} s on one worker, and {seconds[1] / seconds[2]:.2f} times as fast on two"
    )


if __name__ == "__main__":
    parts = {"lmfit": beside_lmfit, "parameters": against_parameters, "workers": on_workers}
    usual, parts["expressions"] = list(parts), lambda: beside_lmfit(with_expressions=True)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default all but the last")
    with threadpool_limits(1):
        for part in parser.parse_args().parts or usual:
            parts[part]()
