"""Problems on which two grids can agree and be wrong, or that have no answer to give."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import erf, erfc

import pdesmith
from pdesmith import InputError, Problem
from pdesmith.solving.system import System

LINE, SQUARE, SHORT = {"x": [0, 1]}, {"x": [0, 1], "y": [0, 1]}, {"t": [0, 0.1]}
ZERO, FLAT, PERIODIC = {"all": "u = 0"}, {"all": "u_n = 0"}, {"all": "periodic"}


@pytest.mark.parametrize(
    "source",
    [
        "exp(-((x - 0.3137)/1e-7)^2)/(1e-7*sqrt(pi))",
        "sech((x - 0.3137)/1e-7)^2/2e-7",
        "where(0.31369995 < x < 0.31370005, 1e7, 0)",
        "(tanh((x - 0.3136999)/1e-8) - tanh((x - 0.3137001)/1e-8))/4e-7",
        "1e7*max(0, 1 - 1e7*abs(x - 0.3137))",
        "1e-8/(pi*((x - 0.3137)^2 + 1e-16))",
    ],
)
def test_a_narrow_source_is_not_missed(source, meets):
    green = {"u": lambda x: np.minimum(x * (1 - 0.3137), 0.3137 * (1 - x))}
    meets(Problem(f"-u_xx = {source}", domain=LINE, boundary=ZERO), green, rtol=1e-4)


def test_a_narrow_source_in_the_plane_is_not_missed(meets):
    bump = "exp(-1e7*((x - 0.25)^2 + (y - 0.75)^2))"
    meets(Problem(f"laplace(u) = laplace({bump})", domain=SQUARE, boundary=ZERO), {"u": bump}, rtol=1e-3)


@pytest.mark.parametrize("boundary", [FLAT, PERIODIC])
@pytest.mark.parametrize(
    ("source", "total"),
    [
        ("exp(-((t - 0.0537)/1e-7)^2)/(1e-7*sqrt(pi))", lambda t: (1 + erf((t - 0.0537) / 1e-7)) / 2),
        ("where(0.0537 < t < 0.0538, 1e4, 0)", lambda t: 1.0 * (t > 0.054)),
    ],
)
def test_a_brief_source_is_not_missed(source, total, boundary, meets):
    problem = Problem(f"u_t = u_xx + {source}", domain=LINE | SHORT, boundary=boundary, initial={"u": 1})
    meets(problem, {"u": lambda t, x: 1 + total(t)})


def test_a_wave_that_vanishes_on_every_coarse_grid_is_not_missed(meets):
    domain = {"x": [0, "2*pi"]} | SHORT
    problem = Problem("u_t = 1e-4*u_xx", domain=domain, boundary=PERIODIC, initial={"u": "1 + sin(240*x)"})
    meets(problem, {"u": "1 + sin(240*x)*exp(-5.76*t)"})


def test_the_flux_is_continuous_across_an_interface(meets):
    boundary = {"left": "u = 0", "right": "u = 0.46", "all": "u_n = 0"}
    problem = Problem("div(where(x < 0.4, 1, 10)*grad(u)) = 0", domain=SQUARE, boundary=boundary)
    meets(problem, {"u": lambda x, y: np.minimum(x, 0.4 + (x - 0.4) / 10)})


@pytest.mark.parametrize("conductivity", ["where(x + y < 1, 1, 10)", "where(u < 0.1, 1, 10)"])
def test_an_interface_that_no_grid_line_follows_is_refused(conductivity):
    with pytest.raises(InputError, match="a jump is differentiated"):
        pdesmith.solve(
            Problem(f"-div({conductivity}*grad(u)) = 9", domain=SQUARE, boundary=ZERO), method="adaptive"
        )


def test_a_suddenly_heated_wall(meets):
    boundary = {"left": "u = 1", "right": "u = 0"}
    problem = Problem("u_t = u_xx", domain={"x": [0, 5]} | SHORT, boundary=boundary, initial={"u": 0})
    meets(problem, {"u": lambda t, x: erfc(x / (2 * np.sqrt(t)))})


def test_a_kinked_start(meets):
    def exact(t, x):
        return x * erf(x / np.sqrt(4 * t)) + np.sqrt(4 * t / np.pi) * np.exp(-(x**2) / (4 * t))

    problem = Problem(
        "u_t = u_xx", domain={"x": [-4, 5]} | SHORT, boundary={"all": "u_n = 1"}, initial={"u": "abs(x)"}
    )
    assert meets(problem, {"u": exact}).method == "adaptive"


def test_a_thin_layer(meets):
    problem = Problem("u_x - 1e-5*u_xx = 1", domain=LINE, boundary=ZERO)
    solution = meets(problem, {"u": lambda x: x - np.exp((x - 1) / 1e-5)})
    assert solution.evaluate("u", x=1 - 1e-5) == pytest.approx(1 - 1e-5 - np.exp(-1), abs=1e-6)


def test_raw_si_magnitudes(meets):
    hbar, mass, width = 1.05e-34, 9.1e-31, 1e-9
    problem = Problem(
        "I*hbar*u_t = -hbar^2/(2*m)*u_xx",
        parameters={"hbar": hbar, "m": mass},
        domain={"x": [0, width], "t": [0, 1e-14]},
        boundary=ZERO,
        initial={"u": "sin(pi*x/1e-9)"},
    )
    frequency = hbar / (2 * mass) * (np.pi / width) ** 2
    meets(problem, {"u": lambda t, x: np.sin(np.pi * x / width) * np.exp(-1j * frequency * t)})


def test_unlike_units_are_not_taken_for_a_singular_problem(meets):
    boundary = {"all": ["n = 1e20*x", "v = x^3/6"]}
    meets(Problem(["n_xx = 1e20*v_xx - n", "v_xx = 1e-20*n"], domain=LINE, boundary=boundary), {"v": "x^3/6"})


def test_each_field_is_held_to_its_own_magnitude(meets):
    equations = ["n_xx = -1e20*sin(x)", "v_xx = 2e-9*v^3/1e-27"]
    boundary = {"all": ["n = 1e20*sin(x)", "v = 1e-9/(x + 0.1)"]}
    meets(Problem(equations, domain=LINE, boundary=boundary), {"n": "1e20*sin(x)", "v": "1e-9/(x + 0.1)"})


def test_a_field_that_is_zero_does_not_block_a_relative_tolerance():
    equations = ["3*u_xx + u_yy + 2*v_xy = 0", "v_xx + 3*v_yy + 2*u_xy = 0"]
    solution = pdesmith.solve(Problem(equations, domain=SQUARE, boundary={"all": ["u = x", "v = 0"]}))
    assert solution.ok and abs(solution.to_xarray().v).max() < 1e-12


def test_growth_from_a_tiny_seed(meets):
    domain = LINE | {"t": [0, 1]}
    problem = Problem("u_t = u_xx + 30*u*(1 - u)", domain=domain, boundary=FLAT, initial={"u": 1e-9})
    meets(problem, {"u": "1/(1 + (1e9 - 1)*exp(-30*t))"})


def test_growth_too_small_to_see_is_not_damped_by_a_long_step(meets):
    domain, start = LINE | {"t": [0, 1]}, {"u": "1 - 1e-7"}
    problem = Problem("u_t = u_xx - 200*u*(1 - u)", domain=domain, boundary=FLAT, initial=start)
    meets(problem, {"u": lambda t, x: 1 / (1 + 1e-7 * np.exp(200 * t)) + 0 * x}, rtol=1e-4, frames=2)


def test_what_has_dwindled_can_grow_back(meets):
    problem = Problem(
        "u_t = u_xx + 20*(t - 2)*u", domain=LINE | {"t": [0, 4]}, boundary=FLAT, initial={"u": 1}
    )
    meets(problem, {"u": "exp(10*t^2 - 40*t)"}, rtol=1e-4, frames=51)


def test_an_unstable_band_beyond_the_first_grids(meets):
    def exact(t, x):  # the Fourier series of the start is geometric
        k = np.arange(1, 30)
        modes = 2 * (3**0.5 - 2) ** k * np.exp((20 - (196 - k**2) ** 2 / 200) * t[..., None])
        return (np.exp((20 - 196**2 / 200) * t) + (modes * np.cos(k * x[..., None])).sum(axis=-1)) / 3**0.5

    equation, domain = "u_t = 20*u - (196^2*u + 392*u_xx + u_xxxx)/200", {"x": [0, "2*pi"], "t": [0, 1]}
    meets(
        Problem(equation, domain=domain, boundary=PERIODIC, initial={"u": "1/(2 + cos(x))"}),
        {"u": exact},
        1e-3,
    )


def test_an_oscillation_too_fast_to_follow_is_not_damped_to_an_answer():
    problem = Problem("I*u_t = -1e13*u_xx", domain=LINE | SHORT, boundary=ZERO, initial={"u": "sin(pi*x)"})
    assert not pdesmith.solve(problem, max_seconds=1).ok


@pytest.mark.parametrize(
    "capacity",
    [
        "where(0.537 < u < 0.539, 500, 0)",
        "where(0.71 < u < 0.715, 200, 0)",
        "where(0.2 < u < 0.201, 1000, 0)",
        "500*exp(-pi*((u - 0.538)/0.002)^2)",
    ],
)
@pytest.mark.parametrize("frames", [11, 101])
def test_a_latent_heat_is_not_stepped_over(capacity, frames):
    problem = Problem(
        f"(1 + {capacity})*u_t = u_xx + 2", domain=LINE | {"t": [0, 1]}, boundary=FLAT, initial={"u": 0}
    )
    solution = pdesmith.solve(problem, frames=frames)
    assert solution.ok and solution.evaluate("u", x=0.5, t=1) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    "step", ["abs(x)/x", "x/sqrt(x^2)", "sign(x)", "tanh(x/1e-6)", "2/(1 + exp(-(x - 1e-6)/1e-7)) - 1"]
)
def test_a_step_in_conductivity_however_it_is_spelt(step, meets):
    boundary = {"left": "u = -3", "right": "u = 1"}
    problem = Problem(f"dx((2 + {step})*u_x) = 0", domain={"x": [-1, 1]}, boundary=boundary)
    meets(problem, {"u": lambda x: np.minimum(3 * x, x)}, rtol=1e-4)


def test_the_flux_is_continuous_across_a_periodic_seam():
    problem = Problem(
        "u_t = dx((1 + x)*u_x)", domain=LINE | SHORT, boundary=PERIODIC, initial={"u": "sin(2*pi*x)"}
    )
    solution = pdesmith.solve(problem, frames=2, points=4001)
    assert solution.ok and abs(solution.to_xarray().u[-1].integrate("x")) < 1e-5


def test_a_point_load(meets):
    problem = Problem("-u_xx = dx(where(x < 0.3, 0, 1))", domain=LINE, boundary=ZERO)
    meets(problem, {"u": lambda x: np.minimum(0.7 * x, 0.3 * (1 - x))})


def test_a_condition_takes_its_coefficient_from_inside(meets):
    boundary = {"left": "u = 0", "right": "where(x < 1, 2, 10)*u_x = 1"}
    meets(Problem("u_xx = 0", domain=LINE, boundary=boundary), {"u": "x/2"})


def test_a_reservoir_that_starts_apart_from_the_medium_is_refused():
    boundary, start = {"left": "u_t = u_x", "right": "u_x = 0"}, {"u": "where(x <= 0, 1, 0)"}
    with pytest.raises(InputError, match="a value of its own"):
        pdesmith.solve(Problem("u_t = u_xx", domain=LINE | SHORT, boundary=boundary, initial=start))


def test_continuation_reaches_what_newton_alone_does_not(meets):
    problem = Problem("dx(u^2*u_x) = 0", domain=LINE, boundary={"left": "u = 1", "right": "u = 2"})
    meets(problem, {"u": "(1 + 7*x)^(1/3)"})


def test_a_stream_function_gets_mean_zero(meets):
    equations = ["w_t + s_y*w_x - s_x*w_y = 0.01*laplace(w)", "laplace(s) = -w"]
    domain = {"x": [0, "2*pi"], "y": [0, "2*pi"], "t": [0, 2]}
    vortex = Problem(equations, domain=domain, boundary=PERIODIC, initial={"w": "2*sin(x)*sin(y)"})
    meets(vortex, {"s": "sin(x)*sin(y)*exp(-0.02*t)"})
    with pytest.raises(InputError, match="no periodic solution"):
        pdesmith.solve(vortex.replaced(initial={"w": "1 + sin(x)"}))


def test_a_corner_jump_is_located_and_the_mean_error_converges(meets):
    boundary = {"x": "u = 0", "bottom": "u = 1", "top": "u = 2/pi*atan(sin(pi*x)/sinh(pi))"}
    problem = Problem("laplace(u) = 0", domain=SQUARE, boundary=boundary)
    solution = pdesmith.solve(problem, rtol=1e-4)
    assert solution.status == "not_converged"
    assert all(part in solution.message for part in ("(x = 0, y = 0)", "(x = 1, y = 0)", 'norm="l2"'))
    assert solution.evaluate("u", x=0.5, y=0.5) == pytest.approx(
        2 / np.pi * np.arctan(1 / np.sinh(np.pi / 2))
    )
    assert pdesmith.solve(problem, rtol=1e-3, norm="l2").ok


@pytest.mark.parametrize(
    ("equation", "domain", "boundary", "initial", "message"),
    [
        ("u_t = -u_xx", LINE | SHORT, ZERO, {"u": "sin(pi*x)"}, "ill-posed"),
        ("u_t = (x - 0.2)*u_xx", LINE | SHORT, ZERO, {"u": "sin(pi*x)"}, "ill-posed near"),
        ("u_tt = -u_xx", LINE | SHORT, PERIODIC, {"u": "sin(2*pi*x)", "u_t": 0}, "ill-posed"),
        ("u_t = u_xx + 3*u_xy + u_yy", SQUARE | SHORT, PERIODIC, {"u": "sin(2*pi*x)"}, "ill-posed"),
        (["u_t = -v_xx", "v = u"], LINE | SHORT, PERIODIC, {"u": "sin(2*pi*x)"}, "ill-posed"),
        ("u_t = u_xx + where(t < 1e-12, 1e12, 0)", LINE | SHORT, FLAT, {"u": 1}, "no grid can resolve"),
        ("u_t = u_xx - 1/u", LINE | {"t": [0, 1]}, FLAT, {"u": 1}, "ends at t = 0.5: it stays finite"),
        ("u_t = u_xx + exp(u - 300)", LINE | {"t": [0, 2]}, FLAT, {"u": 300}, "solution blows up at t = 1"),
        ("u_xx = 1", LINE, FLAT, {}, "incompatible"),
        ("laplace(u) = cos(pi*x) + 0.01", SQUARE, FLAT, {}, "incompatible"),
        ("laplace(u) = 1", SQUARE, PERIODIC, {}, "incompatible"),
        (["u_xx = u - v + cos(pi*x)", "v_xx = v - u"], LINE, {"all": ["u_x = 0", "v_x = 0"]}, {}, "singular"),
        ("u_xx + 25*pi^2*u = sin(2*pi*x)", LINE, ZERO, {}, "singular"),
        ("u_t = u_xx + u^2", LINE | {"t": [0, 1]}, PERIODIC, {"u": 2}, "blows up at t = 0.5"),
        ("u_t = u_xx + exp(u)", LINE | {"t": [0, 2]}, FLAT, {"u": 0}, "blows up at t = 1"),
        ("u_xx + 4*exp(u) = 0", LINE, ZERO, {}, "found no solution"),  # Bratu's fold is at 3.51
    ],
)
def test_a_problem_without_an_answer_is_named(equation, domain, boundary, initial, message):
    solution = pdesmith.solve(Problem(equation, domain=domain, boundary=boundary, initial=initial), rtol=1e-3)
    assert solution.status == "not_converged" and message in solution.message


@pytest.mark.parametrize(
    ("equation", "may"),
    [("u_t + u*u_x = 1e-5*u_xx", False), ("u_t = u_xx + 3*u", False), ("u_t + u*u_x = u_xx + u^2", True)],
)
def test_only_a_nonlinear_source_is_blamed_for_a_blow_up(equation, may):
    assert System(Problem(equation, domain=LINE | SHORT, boundary=ZERO, initial={"u": 0})).may_blow_up == may


def test_a_wave_in_an_uneven_medium_is_no_instability():
    """With k = x^2, sin(log x)/sqrt(x) is a mode of frequency sqrt(5)/2."""
    problem = Problem(
        "u_tt = dx(x^2*u_x)",
        domain={"x": [1, "exp(pi)"], "t": [0, 8]},
        boundary=ZERO,
        initial={"u": "sin(log(x))/sqrt(x)", "u_t": 0},
        exact={"u": "cos(sqrt(5)/2*t)*sin(log(x))/sqrt(x)"},
    )
    solution = pdesmith.solve(problem, tol=1e-5)
    assert solution.ok and solution.to_dict()["true_error"] < 1e-5
    assert max(run["unknowns"][0] for run in solution.experiments) < 300


def test_growth_that_saturates_is_no_blow_up():
    problem = Problem("u_t = u^2 - 1e-8*u^3", domain={"t": [0, 2]}, initial={"u": 1})
    solution = pdesmith.solve(problem, frames=2)
    assert solution.ok and solution.evaluate("u", t=2) == pytest.approx(1e8, rel=1e-4)


def test_a_tolerance_below_rounding_is_not_claimed():
    problem = Problem("u_xx = -sin(x)", domain=LINE, boundary=ZERO)
    assert "rounding" in pdesmith.solve(problem, rtol=1e-17).message


def test_surplus_conditions_are_checked(meets):
    problem = Problem(
        "u_t + u_x = 0", domain=LINE | SHORT, boundary={"all": "u = sin(x - t)"}, initial={"u": "sin(x)"}
    )
    meets(problem, {"u": "sin(x - t)"})
    for method in (None, "volumes"):
        with pytest.raises(InputError, match=r"x\+: 'u = sin\(1\)' conflicts"):
            pdesmith.solve(
                problem.replaced(boundary={"left": "u = sin(-t)", "right": "u = sin(1)"}), method=method
            )


@pytest.mark.parametrize(
    ("equation", "start", "key"),
    [("u_t = u_xx", "sqrt(x - 0.5)", "initial.u"), ("u_t = u_xx + log(x - 0.5)", "0", "equations")],
)
def test_data_that_cannot_be_evaluated_is_named(equation, start, key):
    with pytest.raises(InputError, match=f"{key}.*not a finite real number"):
        pdesmith.solve(Problem(equation, domain=LINE | SHORT, boundary=ZERO, initial={"u": start}))


NUMBER = st.floats(0.1, 0.9).map(lambda number: round(number, 3))
SHAPES = st.sampled_from(
    [
        "sin({b}*30*x - 9*{a}*t + 1)",
        "tanh(40*{b}*(x - {a} - t/4))",
        "exp(-300*{b}*(x - {a})^2)*cos(20*{a}*t)",
        "1/(1 + 90*{b}*(x - {a})^2 + t)",
        "x^(2 + {a})*exp(t) + sin(x)",
        "sin(3*x + t) + 1e-4*{b}*x^(2 + {a})",
        "sin(x)*(1 + t^(1 + {a})) + x",
    ]
)
OPERATORS = st.sampled_from(
    [
        "u_t - {a}*u_xx + 5*{b}*u_x",
        "u_t - {a}/50*u_xx + u*u_x",
        "u_t - (1 + {a}*x)*u_xx + u^3",
        "u_tt - {b}*u_xx + u_t",
        "u_xx/100 + {a}*u_x - {b}*u",
        "u_xx - {b}*u^3 - u",
    ]
)


@settings(max_examples=40)
@given(
    OPERATORS,
    SHAPES,
    NUMBER,
    NUMBER,
    st.sampled_from(["u", "u_x + 2*u"]),
    st.sampled_from([1e-2, 1e-4, 1e-6, 1e-8]),
)
def test_no_false_claim_on_random_problems(manufactured, relative_error, operator, shape, a, b, right, rtol):
    operator, shape = operator.format(a=a, b=b), shape.format(a=a, b=b)
    is_steady = "_t" not in operator
    exact = {
        "u": f"2 + {shape}".replace("tanh", "T")
        .replace("t", "0.5" if is_steady else "t")
        .replace("T", "tanh")
    }
    problem = manufactured(
        [operator], exact, LINE if is_steady else LINE | {"t": [0, 1]}, {"x-": ["u"], "x+": [right]}
    )
    solution = pdesmith.solve(problem, rtol=rtol, frames=4, points=1001, max_seconds=3)
    assert not solution.ok or relative_error(solution, exact) <= rtol
