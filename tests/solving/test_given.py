"""Tables and point sources."""

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid

import pdesmith
from pdesmith import InputError, Problem

LINE, ZERO = {"x": [0, 1]}, {"all": "u = 0"}


@pytest.mark.parametrize("order", [1, -1])
def test_a_conductivity_from_a_table(order, meets):
    """Kirchhoff's transform is straight. The table is level beyond its ends."""
    rows = [(300, 15), (400, 17), (600, 30), (800, 22)]
    levels = np.linspace(250, 900, 65001)
    potential = cumulative_trapezoid(np.interp(levels, *zip(*rows, strict=True)), levels, initial=0)
    definitions = {"k": f"table(T, {str(rows[::order])[1:-1]})"}
    boundary = {"left": "T = 250", "right": "T = 900"}
    problem = Problem("dx(k*T_x) = 0", domain=LINE, boundary=boundary, definitions=definitions)
    assert Problem.from_toml(problem.to_toml()) == problem
    meets(problem, {"T": lambda x: np.interp(x * potential[-1], potential, levels)}, rtol=1e-4)


@pytest.mark.parametrize(
    "text",
    [None, "t,q\n0,0\n0.3,2\n0.5,-1\n1,0.5\n", "\ufeffTime (s);q (W)\r\n0;0\r\n0,3;2\r\n0,5;-1\r\n1;0,5\r\n"],
    ids=["typed", "csv", "from a spreadsheet"],
)
def test_a_measured_load(text, meets, tmp_path):
    (tmp_path / "load.csv").write_text(text or "", newline="")
    load = (
        {"file": "load.csv", "variable": "q"} if text else "table(t, (0, 0), (0.3, 2), (0.5, -1), (1, 0.5))"
    )
    tables = {"domain": LINE | {"t": [0, 1]}, "boundary": {"all": "u_x = 0"}, "initial": {"u": 0}}
    problem = Problem("u_t = u_xx + q", definitions={"q": load}, folder=tmp_path, **tables)
    times = np.linspace(0, 1, 101)
    total = cumulative_trapezoid(np.interp(times, [0, 0.3, 0.5, 1], [0, 2, -1, 0.5]), times, initial=0)
    meets(problem, {"u": lambda t, x: np.interp(t, times, total)}, rtol=1e-8)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("T,q\n0,1\n1,2\n", "one column named after a coordinate"),
        ("x,q\n0,1\n0.3,2\n", "covers x from 0 to 0.3"),
    ],
)
def test_a_table_that_cannot_serve_is_refused(text, message, tmp_path):
    (tmp_path / "load.csv").write_text(text)
    definitions = {"q": {"file": "load.csv", "variable": "q"}}
    with pytest.raises(InputError, match=message):
        pdesmith.solve(
            Problem("u_xx = q", domain=LINE, boundary=ZERO, definitions=definitions, folder=tmp_path)
        )


def green(x, at):
    return np.minimum(x, at) * (1 - np.maximum(x, at))


@pytest.mark.parametrize(
    ("equation", "exact"),
    [
        ("-u_xx = 3*delta(x - 0.3)", lambda x: 3 * green(x, 0.3)),
        ("-u_xx = x*δ(0.6 - 2*x) + delta(x - 0.8)", lambda x: 0.15 * green(x, 0.3) + green(x, 0.8)),
        ("-u_xx + 8*u*delta(x - 0.5) = 2", lambda x: x * (1 - x) - 2 / 3 * green(x, 0.5)),
    ],
)
def test_point_sources_on_a_line(equation, exact, meets):
    meets(Problem(equation, domain=LINE, boundary=ZERO), {"u": exact}, rtol=1e-8)


def test_a_point_load_on_a_beam(meets):
    problem = Problem("u_xxxx = 48*delta(x - 0.5)", domain=LINE, boundary={"all": ["u = 0", "u_xx = 0"]})
    meets(problem, {"u": lambda x: np.minimum(x, 1 - x) * (3 - 4 * np.minimum(x, 1 - x) ** 2)})


def test_a_point_source_that_varies_in_time(meets):
    tables = {"domain": {"x": [-1, 1], "t": [0, 1]}, "initial": {"u": "exp(-abs(x))"}}
    problem = Problem("u_t = u_xx + 2*exp(t)*delta(x)", boundary={"all": "u = exp(t - 1)"}, **tables)
    meets(problem, {"u": "exp(t - abs(x))"})


@pytest.mark.parametrize(
    ("equation", "after"),
    [
        ("3*u_t = 3*u_xx + dt(where(2*t < 0.7, 0, 6))*sin(pi*x)", lambda s: 2 * np.exp(-(np.pi**2) * s)),
        ("u_tt = u_xx + delta(t - 0.35)*sin(pi*x)", lambda s: np.sin(np.pi * s) / np.pi),
    ],
    ids=["load", "hammer"],
)
def test_an_impulse_is_a_jump_condition(equation, after, meets):
    problem = Problem(
        equation,
        domain=LINE | {"t": [0, 1]},
        boundary=ZERO,
        initial={"u": 0, "u_t": 0} if "tt" in equation else {"u": 0},
    )
    meets(problem, {"u": lambda t, x: (t > 0.35) * after(t - 0.35) * np.sin(np.pi * x)}, rtol=1e-8)


def test_a_step_load_in_a_plane(meets):
    domain, boundary = LINE | {"y": [0, 1], "t": [0, 1]}, {"x": "u = 0", "y": "u_n = 0"}
    problem = Problem(
        "u_t = laplace(u)/10 + dt(where(t < 0.3, 0, 1))", domain=domain, boundary=boundary, initial={"u": 0}
    )

    def terzaghi(t, x, y):
        waves = np.pi * np.arange(1, 60, 2)
        return (t > 0.3) * sum(4 / k * np.sin(k * x) * np.exp(-(k**2) * abs(t - 0.3) / 10) for k in waves)

    meets(problem, {"u": terzaghi}, rtol=1e-4)


def test_a_point_source_where_its_factor_jumps_is_refused():
    with pytest.raises(InputError, match="jumps in the same place"):
        pdesmith.solve(Problem("where(x < 0.5, 1, 3)*u_xx = delta(x - 0.5)", domain=LINE, boundary=ZERO))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("delta(x)", "must lie inside the domain"),
        ("delta(x - 2)", "must lie inside the domain"),
        ("delta(x^2 - 0.5)", "one coordinate and a fixed place"),
        ("delta(u)", "one coordinate and a fixed place"),
        ("table(x, (0, 1))", "with 2 to 200 rows"),
        ("table(x, 0, 1, 1, 2)", "write table"),
        ("table(x, (0, 1), (0.5, 1), (0.5, 2), (1, 0))", "in order, none repeated"),
        ("table(x, (0, 1), (x, 2))", "must be a constant"),
        ("interp(x, (0, 1), (1, 2))", "write a table as"),
    ],
)
def test_mistakes_are_named(source, message):
    with pytest.raises(InputError, match=message):
        Problem(f"u_xx = {source}", domain=LINE, boundary=ZERO)


def test_declared_names_keep_their_meaning(meets):
    problem = Problem(
        "u_xx = delta(1 + table)", parameters={"delta": 0.5, "table": 3}, domain=LINE, boundary=ZERO
    )
    meets(problem, {"u": "x*(x - 1)"})
