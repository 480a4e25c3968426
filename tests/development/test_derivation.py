"""What the generator reads off the equations, and what it refuses."""

import re
from fractions import Fraction

import numpy as np
import pytest
import scipy.special
import sympy as sp

from pdesmith import InputError, Problem
from pdesmith.development.generators.lattice_boltzmann.flow import SHEAR_RATE, read_flow
from pdesmith.development.generators.lattice_boltzmann.scheme import Scheme
from pdesmith.development.generators.lattice_boltzmann.stencils import SHELLS, Stencil
from pdesmith.development.generators.lattice_boltzmann.transport import read_transport
from pdesmith.development.source import SourcePrinter
from pdesmith.language import Jets, parse_expression, to_function

BOX = {"x": [0, 1], "y": [0, 1], "t": [0, 1]}
MOMENTUM = ["u_t + u*u_x + v*u_y + p_x = {}", "v_t + u*v_x + v*v_y + p_y = {}", "u_x + v_y = 0"]
STRESS = ("dx(2*mu*u_x) + dy(mu*(u_y + v_x))", "dx(mu*(u_y + v_x)) + dy(2*mu*v_y)")
SHEAR = "sqrt(2*u_x^2 + 2*v_y^2 + (u_y + v_x)^2)"
x, y, c = sp.symbols("x y c")


def transport(equation, sides="periodic"):
    problem = Problem(
        equation,
        domain=BOX,
        boundary={"all": sides},
        initial={"c": 0, **({"c_t": 0} if "_tt" in equation else {})},
    )
    return read_transport(problem)[0]


def flow(first, second, mu="1", sides="periodic"):
    equations = [MOMENTUM[0].format(first), MOMENTUM[1].format(second), MOMENTUM[2]]
    return read_flow(
        Problem(
            equations, domain=BOX, boundary={"all": sides}, initial={"u": 0, "v": 0}, definitions={"mu": mu}
        )
    )


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("D2Q9", "4/9 1/9 1/36"),
        ("D3Q15", "2/9 1/9 1/72"),
        ("D3Q19", "1/3 1/18 1/36"),
        ("D3Q27", "8/27 2/27 1/54 1/216"),
    ],
)
def test_weights_are_the_published_ones(name, published):
    assert sorted(set(Stencil(name).weights), reverse=True) == list(map(Fraction, published.split()))


def test_the_flow_equilibrium_is_that_of_he_and_luo():
    scheme = Scheme("flow", Stencil("D2Q9"), "BGK", "float64")
    u, rho = sp.Matrix(scheme.symbols("u")), sp.Symbol("rho")
    for f, w, e in zip(scheme.equilibrium(), scheme.stencil.weights, scheme.stencil.velocities, strict=True):
        assert sp.expand(f - w * (rho + 3 * u.dot(e) + 9 * u.dot(e) ** 2 / 2 - 3 * u.dot(u) / 2)) == 0


@pytest.mark.parametrize("name", SHELLS)
def test_the_scalar_equilibrium_has_the_right_moments(name):
    scheme = Scheme("scalar", Stencil(name), "BGK", "float64")
    f, moment = scheme.equilibrium(), scheme.stencil.moment
    assert sp.expand(moment(f)) == 1
    for a, (u, variance) in enumerate(zip(scheme.symbols("u"), scheme.symbols("theta_"), strict=True)):
        assert (sp.expand(moment(f, a)), sp.expand(moment(f, a, a))) == (u, variance + u**2)


def test_transport_is_brought_to_conservation_form():
    flux = transport("2*c_t + dx(x*c) = div((1 + y^2)*grad(c)) + c^2 + y")
    assert (flux.velocity, flux.diffusivity) == ([x / 2, 0], sp.expand((1 + y**2) / 2))
    assert (flux.reaction, flux.source) == (c**2 / 2, y / 2)
    plain = transport("c_t + x*c_x = c_xx + 3*c_yy", "2*c - c_n = 1")
    assert (plain.reaction, plain.anisotropy, plain.sides["x-"]) == (c, [1, 3], (2, -1))
    assert transport("c_t + sin(x)*cos(y)*c_x - cos(x)*sin(y)*c_y = laplace(c)").reaction == 0


def test_any_viscosity_law_is_recovered():
    read = flow(STRESS[0] + " + 3", STRESS[1], f"1 + 2*(1 - exp(-5*{SHEAR}))/{SHEAR}")
    assert float(read.viscosity.subs(SHEAR_RATE, 0.3)) == pytest.approx(1 + 2 * (1 - np.exp(-1.5)) / 0.3)
    assert read.force == [3, 0]
    assert flow(*STRESS, "7").viscosity == flow("7*laplace(u)", "7*laplace(v)").viscosity == 7


@pytest.mark.parametrize(
    ("read", "named"),
    [
        (lambda: transport("c_t + c_xxx = laplace(c)"), "c_xxx"),
        (lambda: transport("c_t + c*c_x = laplace(c)"), "c*c_x"),
        (lambda: transport("c_tt = laplace(c)"), "c_tt"),
        (lambda: transport("c_t = laplace(c) + c_xy"), "c_xy"),
        (lambda: transport("c_t = c*laplace(c)"), "c*c_xx"),
        (lambda: transport("c_t = -laplace(c)"), "c_xx"),
        (lambda: transport("c_t = laplace(c) + where(c_x > 0, 1, 0)"), "where(c_x > 0"),
        (lambda: transport("c_t = laplace(c)", "c_n + c^4 = 0"), "c^4"),
        (lambda: flow("laplace(u) - 3*u", "laplace(v)"), "take u in"),
        (lambda: flow("laplace(u)", "laplace(v) + u_xxy"), "u_xxy"),
        (lambda: flow("laplace(u)", "2*laplace(v)"), "v_"),
        (lambda: flow(*STRESS, "1 + x"), "depend on the shear rate alone"),
        (lambda: flow(*STRESS, "1 + u_y^2"), "cannot take"),
        (lambda: flow("div(mu*grad(u))", "div(mu*grad(v))", f"1 + {SHEAR}"), "cannot take"),
        (lambda: flow("laplace(u)", "laplace(v)", sides=["u_n = 0", "v_n = 0"]), "write an outlet as"),
    ],
)
def test_what_lies_outside_the_family_is_refused_by_name(read, named):
    with pytest.raises(InputError, match=re.escape(named)):
        read()


@pytest.mark.parametrize(
    "text",
    [
        "where(x > 0.2 and y <= 0.5 or x > 0.9, -x/3, (x - y)^2)/2",
        "max(x, y, 0.4) - min(x, y)/sech(x)^2 + abs(x - y)^(-1/2)",
        "2^(-x) + erf(y)*besselj(1, x) + atan2(y, x)*pi*E - 1/(x*y) + (x^2)^y",
    ],
)
def test_printed_code_computes_the_expression(text):
    expression = parse_expression(text, Jets((), ("x", "y")))
    points = np.random.default_rng(0).random((2, 50))
    names = {"np": np, "special": scipy.special, "x": points[0], "y": points[1]}
    printed = eval(SourcePrinter().doprint(expression), names)
    np.testing.assert_allclose(printed, to_function(expression, "xy")(*points), rtol=1e-12)
