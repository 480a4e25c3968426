"""The four timing problems, each solved three ways. Run as ``solve_problems.py SOLVER PROBLEM``.

The bespoke scripts and py-pde have their resolution tuned by hand with the answer known, and give no
error estimate. pdesmith is told only the tolerance. Each returns the last frame on an even grid.
"""

import sys

import numpy as np

TOLERANCE = 1e-6
VISCOSITY = 0.01 / np.pi
PERIODIC = {"all": "periodic"}
PROBLEMS = {
    "heat": ("u_t = k*u_xx", {"x": [0, 1], "t": [0, 0.1]}, {"all": "u = 0"}, "sin(pi*x)"),
    "burgers": ("u_t + u*u_x = 0.01/pi*k*u_xx", {"x": [-1, 1], "t": [0, 1]}, PERIODIC, "-sin(pi*x)"),
    "kdv": ("u_t + 6*u*u_x + k*u_xxx = 0", {"x": [-15, 15], "t": [0, 1]}, PERIODIC, "2*sech(x + 2)^2"),
    "allen_cahn": (
        "u_t = 0.02*k*laplace(u) + u - u^3",
        {"x": [0, 2 * np.pi], "y": [0, 2 * np.pi], "t": [0, 5]},
        PERIODIC,
        "0.5*sin(x)*sin(y) + 0.3*cos(2*x + y)",
    ),
}
START = {
    "heat": lambda x: np.sin(np.pi * x),
    "burgers": lambda x: -np.sin(np.pi * x),
    "kdv": lambda x: 2 / np.cosh(x + 2) ** 2,
    "allen_cahn": lambda x, y: 0.5 * np.sin(x) * np.sin(y) + 0.3 * np.cos(2 * x + y),
}


def reference(name, *points):
    """Closed forms, and for Allen–Cahn the bespoke script at far higher resolution."""
    x = points[0]
    if name == "heat":
        return np.exp(-(np.pi**2) * 0.1) * np.sin(np.pi * x)
    if name == "kdv":
        return sum(2 / np.cosh(x - 2 + shift) ** 2 for shift in (-30, 0, 30))
    if name == "burgers":  # Cole–Hopf, by quadrature
        y = x[:, None] - np.linspace(-1.5, 1.5, 3001)
        exponent = -np.cos(np.pi * y) / (2 * np.pi * VISCOSITY) - (x[:, None] - y) ** 2 / (4 * VISCOSITY)
        weight = np.exp(exponent - exponent.max(axis=1, keepdims=True))
        return -(np.sin(np.pi * y) * weight).sum(axis=1) / weight.sum(axis=1)
    _, fine = _bespoke_periodic(name, 384, 300)
    waves = [np.exp(1j * np.outer(at, np.fft.fftfreq(384, 1 / 384))) for at in points]
    return (waves[0] @ np.fft.fft2(fine, norm="forward") @ waves[1].T).real


def posed(name):
    """The parameter k is there to be swept."""
    import pdesmith

    equation, domain, boundary, start = PROBLEMS[name]
    initial, parameters = {"u": start}, {"k": 1}
    return pdesmith.Problem(
        equation, domain=domain, boundary=boundary, initial=initial, parameters=parameters
    )


def with_pdesmith(name):
    import pdesmith

    problem, domain = posed(name), PROBLEMS[name][1]

    def solve():
        solution = pdesmith.solve(problem, tol=TOLERANCE, frames=2)
        assert solution.ok, solution.message
        points = [
            np.linspace(*domain[axis], 513 if len(domain) == 2 else 65) for axis in domain if axis != "t"
        ]
        return points, solution.evaluate("u", **dict(zip("xy", np.ix_(*points), strict=False)))[-1]

    return solve


def with_bespoke(name):
    settings = {"burgers": (2048, 400), "kdv": (192, 400), "allen_cahn": (144, 50)}
    return _bespoke_heat if name == "heat" else lambda: _bespoke_periodic(name, *settings[name])


def _bespoke_heat(n=10):
    from scipy.integrate import solve_ivp

    x = (1 - np.cos(np.pi * np.arange(n + 1) / n)) / 2
    weights = (-1.0) ** np.arange(n + 1) * np.r_[0.5, np.ones(n - 1), 0.5]
    first = np.outer(1 / weights, weights) / (x[:, None] - x + np.eye(n + 1))
    first -= np.diag(first.sum(axis=1))
    second = (first @ first)[1:-1, 1:-1]
    run = solve_ivp(
        lambda t, u: second @ u, (0, 0.1), START["heat"](x[1:-1]), "Radau", jac=second, rtol=1e-4, atol=1e-7
    )
    return [x[1:-1]], run.y[:, -1]


def _bespoke_periodic(name, n, steps):
    domain = PROBLEMS[name][1]
    (low, high), h = domain["x"], domain["t"][1] / steps
    x, k = np.linspace(low, high, n, endpoint=False), 2 * np.pi * np.fft.rfftfreq(n, (high - low) / n)
    if name == "allen_cahn":
        points, forward, backward = [x, x], np.fft.rfft2, np.fft.irfft2
        linear, factor, power = 1 - 0.02 * (np.fft.fftfreq(n, 1 / n)[:, None] ** 2 + k**2), -1, 3
    else:
        points, forward, backward = [x], np.fft.rfft, np.fft.irfft
        linear, factor, power = (
            (-VISCOSITY * k**2, -0.5j * k, 2) if name == "burgers" else (1j * k**3, -3j * k, 2)
        )

    def rate(v):
        u = backward(v)
        return factor * forward(u * u if power == 2 else u * u * u)

    z = h * linear[..., None] + np.exp(2j * np.pi * (np.arange(16) + 0.5) / 16)  # means over a circle
    whole, half, e = np.exp(h * linear), np.exp(h * linear / 2), np.exp(z)
    parts = (
        (np.exp(z / 2) - 1) * z * z,
        e * (4 - 3 * z + z * z) - 4 - z,
        2 + z + e * (z - 2),
        e * (4 - z) - 4 - 3 * z - z * z,
    )
    q, f1, f2, f3 = (h * (part / (z * z * z)).mean(axis=-1) for part in parts)
    v = forward(START[name](*np.ix_(*points)))
    for _ in range(steps):
        at_v = rate(v)
        at_a = rate(a := half * v + q * at_v)
        at_b = rate(half * v + q * at_a)
        v = whole * v + f1 * at_v + 2 * f2 * (at_a + at_b) + f3 * rate(half * a + q * (2 * at_b - at_v))
    return points, backward(v)


def with_py_pde(name):
    import pde

    domain = PROBLEMS[name][1]
    cells, formula, method = {
        "heat": (640, None, "BDF"),
        "burgers": (16384, f"{VISCOSITY}*laplace(u) - d_dx(u**2)/2", "RK45"),
        "kdv": (8192, "-3*d_dx(u**2) - d_dx(laplace(u))", "RK45"),
        "allen_cahn": (2048, "0.02*laplace(u) + u - u**3", "RK45"),
    }[name]
    ranges = [ends for axis, ends in domain.items() if axis != "t"]
    grid = pde.CartesianGrid(ranges, cells, periodic=name != "heat")
    equation = pde.PDE({"u": formula}) if formula else pde.DiffusionPDE(bc={"value": 0})
    start = pde.ScalarField(grid, START[name](*np.ix_(*grid.axes_coords)))
    options = {"solver": "scipy", "method": method, "rtol": 1e-7, "atol": 1e-9, "tracker": None}
    if name == "heat":  # with NumPy, which spares it seconds of compiling
        options |= {"backend": "numpy"}

    return lambda: (list(grid.axes_coords), equation.solve(start, domain["t"][1], **options).data)


SOLVERS = {"pdesmith": with_pdesmith, "bespoke": with_bespoke, "py-pde": with_py_pde}

if __name__ == "__main__":
    points, values = SOLVERS[sys.argv[1]](sys.argv[2])()
    np.savez(sys.argv[3], *points, values=values)
