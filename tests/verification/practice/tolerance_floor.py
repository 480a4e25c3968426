import numpy as np
from scipy.integrate import solve_ivp
from scipy.sparse import diags


def solve(case):
    a, b = case.domain["x"]
    n = case.n
    dx = (b - a) / n
    x = a + (np.arange(n) + 0.5) * dx
    D = case.parameters["D"]

    def f(t, u):
        g = np.r_[u[0] + dx * case.boundary["x-"]["u"](t, a), u, u[-1] + dx * case.boundary["x+"]["u"](t, b)]
        return D * np.diff(g, 2) / dx**2 + u * (1 - u) + case.source["u"](t, x)

    s = solve_ivp(
        f,
        (case.times[0], case.times[-1]),
        case.initial["u"](x),
        "BDF",
        case.times,
        jac_sparsity=diags([1.0, 1.0, 1.0], [-1, 0, 1], (n, n)),
        rtol=1e-6,
        atol=1e-9,
    )
    return {"t": s.t, "x": x, "u": s.y.T}
