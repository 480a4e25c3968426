"""Whole problems as people type them: what is understood, what is echoed, and what is asked."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
import tomli_w
import xarray as xr

import pdesmith
from pdesmith import InputError, Problem
from pdesmith.development import Workbench
from pdesmith.development.task import read_block

INPUTS = Path(__file__).with_name("inputs")
ROD = {"domain": {"x": [0, 1], "t": [0, 0.1]}, "boundary": {"all": "u = 0"}, "initial": {"u": "sin(pi*x)"}}
SQUARE = {"x": [0, 1], "y": [0, 1]}
TABLES = (INPUTS / "latex_nu.toml").read_text().partition("\n")[2]
TYPESET = r"""
equations = ['$\frac{\partial^2 \phi}{\partial t^2} = \nabla\cdot(\kappa\nabla\phi)$']
[parameters]
'\omega' = '2\pi'
L = '\frac{1}{2}'
[definitions]
kappa = '\frac{\omega^2}{\pi^2}'
[domain]
x = [0, '2L']
t = [0, 0.25]
[boundary]
left = 'φ = 0'
right = '∂φ/∂n = −π cos(ωt)'
[initial]
phi = '\sin(\pi x)'
"∂phi/∂t" = 0
"""


def rod(equation, **tables):
    return Problem(equation, **ROD | tables)


def test_every_table_takes_every_spelling_and_the_result_echoes_it():
    problem = Problem.from_toml(TYPESET)
    solution = pdesmith.solve(problem, rtol=1e-6, frames=3)
    x, t = np.linspace(0, 1, 9), solution.times[:, None]
    assert solution.evaluate("phi", x=x) == pytest.approx(np.sin(np.pi * x) * np.cos(2 * np.pi * t), abs=1e-5)
    assert solution.to_dict()["equations"] == ["phi_tt = div(kappa*grad(phi))"]
    assert "equation: phi_tt = div(kappa*grad(phi))" in str(solution)
    assert not problem.warnings and "<code>" not in problem._repr_html_()
    assert Problem.from_toml(problem.to_toml()) == problem and "\\" not in problem.to_toml()
    assert problem.with_parameters({"ω": "3π"}).parameters["omega"] == pytest.approx(3 * np.pi)


@pytest.mark.parametrize(
    ("typed", "condition", "plain", "field"),
    [
        ("Δu = 1", "u = 0", "laplace(u) = 1", "u"),
        ("−Δφ + φ = 1", "phi = 0", "-laplace(φ) + φ = 1", "φ"),
        (r"\nabla^2 \psi = e^{\psi}", "ψ = 0", "laplace(psi) = exp(psi)", "psi"),
        ("Δ(Δu) = 1", ["u = 0", "Δu = 0"], "laplace(laplace(u)) = 1", "u"),
        ("d²w/dx² + d²w/dy² = 2w", "dw/dn = 1", "w_xx + w_yy = 2*w", "w"),
        ("laplace(Δp) = 1", "Δp = 0", "laplace(Δp) = 1", "Δp"),
        ("Δe = e^2", "e = 0", "laplace(e) = e^2", "e"),
    ],
)
def test_the_field_of_a_steady_problem_is_found(typed, condition, plain, field):
    problem = Problem(typed, domain=SQUARE, boundary={"all": condition})
    assert (str(problem.equations[0]), problem.fields) == (plain, (field,))
    assert Problem.from_toml(problem.to_toml()) == problem


def test_primes_in_an_oscillator():
    problem = Problem("y'' + 4y = 0", domain={"t": [0, 1]}, initial={"y": 0, "y'": 2})
    assert pdesmith.solve(problem, rtol=1e-7).evaluate("y", t=1) == pytest.approx(np.sin(2), abs=1e-6)


def test_a_dot_between_definitions_follows_what_they_are():
    definitions = {"b": "2c", "c": "(1, y)", "s": "b·c"}
    problem = Problem("Δu = s·b·∇u", domain=SQUARE, boundary={"all": "u = 0"}, definitions=definitions)
    y, u_x, u_y = sp.symbols("y u_x u_y")
    assert sp.expand(problem.equations[0].right - 4 * (1 + y**2) * (u_x + y * u_y)) == 0


@pytest.mark.parametrize(
    ("source", "parameters", "value"),
    [
        ("dp/dt", {"dp": 6, "dt": 2}, 3),
        ("ΔT + Δu", {"ΔT": 1, "Δu": 2}, 3),
        (r"\Delta T", {"Delta_T": 3}, 3),
        ("ν - nu", {"ν": 4, "nu": 1}, 3),
        ("e^2", {"e": 3}, 9),
        ("αβ", {"αβ": 3, "α": 5, "β": 7}, 3),
        ("Δ x/x", {"Δ": 3}, 3),
        ("d/dx(x)", {"d": 3}, 3),
    ],
)
def test_a_declared_name_keeps_its_meaning(source, parameters, value):
    problem = rod(f"u_t - u_xx = {source}", parameters=parameters)
    assert problem.residuals[0] == sp.Symbol("u_t") - sp.Symbol("u_xx") - value


def test_a_derivative_is_not_taken_for_a_declared_name():
    problem = rod("u_t = u_xx + ∂k/∂x + k_x", parameters={"k_x": 5}, definitions={"k": "2x"})
    assert problem.residuals[0] == sp.Symbol("u_t") - sp.Symbol("u_xx") - 7


@pytest.mark.parametrize(
    ("equation", "tables", "question"),
    [
        ("u_t = u_xx + u(1 - u)", {}, r"for a product write u\*\("),
        ("u_t = u_xx + f(x - t)", {"definitions": {"f": "x"}}, "not a function"),
        ("u_t + uu_x = u_xx", {}, r"write u\*u_x"),
        ("iħ u_t = u_xx", {"parameters": {"ħ": 1}}, r"write I\*ħ for iħ"),
        ("u_t = hP/kA*u_xx", {"parameters": dict.fromkeys("hPkA", 1)}, r"h\*P for hP, \(k\*A\) for kA"),
        ("u_t = u_xx + 2^-kx", {"parameters": {"k": 1}}, r"\(k\*x\) for kx"),
        *(("u_t = u_xx + U₀e^(−x)", {"parameters": {U: 1}}, rf"write {U}\*e for") for U in ("U0", "U_0")),
        ("u_t = u_xx + e^-kx", {"parameters": {"k": 1}}, r"\(k\*x\) for kx"),
        ("u_t = u_xx + x2", {}, r"write x\^2 for x2"),
        ("u_t = u_xx + xᵗ", {}, "write a power with"),
        ("u_t = u_xx + e−x", {}, r"exp\(-x\)"),
        ("u_t = u_xx + sin2(x)", {}, r"sin\(...\)\^2"),
        ("u_t = u_xx + Du/Dt", {"parameters": {"D": 1}}, "material derivative"),
        *(
            (f"u_t = u_xx + {term}", {table: {"q": 12}}, "q is a constant")
            for term in ("∂q/∂t", "dq/dx", "(q)_x", "∇²q")
            for table in ("parameters", "definitions")
        ),
        ("u_t = u_xx + dx/dt", {}, "x is a coordinate"),
        ("u_t = u_xx", {"parameters": {r"\dot{q}": 1}}, "is not a name"),
        ("u_t = u_xx", {"parameters": {"n": 1}, "boundary": {"x": "n̂·∇u = 0"}}, "hides the normal"),
        ("u_t = u_xx + sin(kx)", {"parameters": {"k": 1}}, r"write k\*x"),
        ("u_t = u_xx + πˣ", {}, "unknown name"),
        ("φ_t = φxx", {"initial": {"φ": 0}, "boundary": {"x": "periodic"}}, "did you mean 'φ_xx'"),
        ("i u_t = u_xx", {}, "I for the imaginary unit"),
        ("u_t = u''", {}, "Write u_xx or u_tt"),
        (r"u_t = \Delta u", {"parameters": {"Δu": 1}}, "Laplacian, or the declared"),
        ("u_t = kΔu", {"parameters": {"Δu": 1, "k": 1}}, "Laplacian, or the declared"),
        (r"u_t = \frac{d u}{d x}", {"parameters": {"d": 1}}, "d is declared"),
        ("u_t = u_xx + e^{-x}", {"parameters": {"e": 1}}, "or Euler's"),
        ("u_t = m u_xx", {"parameters": {"m": 2, "L": "5 m"}}, "a unit"),
    ],
)
def test_a_problem_in_doubt_gets_a_question(equation, tables, question):
    with pytest.raises(InputError, match=question):
        rod(equation, **tables)


def test_shapes_side_by_side_are_not_their_intersection():
    with pytest.raises(InputError, match="operator is missing"):
        Problem("Δu = 1", domain={"region": "disk(0, 0, 2) disk(0, 0, 1)"}, boundary={"all": "u = 0"})


def test_latex_in_double_quotes_is_refused(cli):
    done = cli("solve", INPUTS / "latex_nu.toml", "--json")
    assert done.returncode == 2 and "single quotes" in done.answer["message"]


@pytest.mark.parametrize(
    "command",
    [r"\nu", r"\nu_t", r"\beta", r"\theta", r"\rho", r"\frac", r"\tau", r"\nabla", r"\alpha", r"\partial"],
)
@pytest.mark.parametrize("quotes", ['"', '"""'])
def test_a_toml_escape_is_named(command, quotes):
    text = f"equations = [{quotes}u_t ={command}*u_xx{quotes}]\n{TABLES}".replace("nu = 0.01", "")
    for read in (Problem.from_toml, read_block):
        with pytest.raises(InputError, match="single quotes"):
            read(text)


@pytest.mark.parametrize(
    "command", ["\nu", "\beta", "\theta", "\rho", "\frac{1}{2}", "\tau", "\nabla", "\alpha", "\varepsilon"]
)
@pytest.mark.parametrize("space", ["", " "])
def test_a_python_escape_is_named(command, space):
    with pytest.raises(InputError, match="raw string"):
        rod(f"u_t ={space}{command}*u_xx", parameters={"nu": 1})


def test_a_line_may_begin_with_u():
    lines = "\nu_t = nu*u_xx + \nu*(1 - u) -\nu*u_x\n"
    plain = Problem.from_toml(f'equations = "u_t = nu*u_xx + u*(1 - u) - u*u_x"\n{TABLES}')
    from_python = plain.replaced(equations=lines)
    for problem in (
        from_python,
        Problem.from_toml(from_python.to_toml()),
        Problem.from_toml(f'equations = """{lines}"""  # not "\\nu"\n{TABLES}'),
        Problem.from_toml(f"equations = '''u_t = \\nu u_xx +\nu*(1 - u) -\nu u_x'''\n{TABLES}"),
        Problem.from_toml(tomli_w.dumps({**plain.document, "equations": [lines]})),
    ):
        assert problem.equations == plain.equations and not problem.warnings


def test_an_undeclared_e_is_said_to_be_the_constant(cli):
    done = cli("solve", INPUTS / "undeclared_E.toml", "--json", "--no-report")
    (warning,) = done.answer["warnings"]
    assert "E is not declared" in warning and "2.718" in warning and warning in done.stderr


@pytest.mark.parametrize(
    ("equation", "tables", "warnings"),
    [
        ("I*u_t = u_xx", {}, ["I is not declared"]),
        ("u_t = E*I*u_xx", {"parameters": {"E": 2, "I": 3}}, []),
        ("u_t = a*u_xx", {"parameters": {"a": 1 + 2j}}, []),
        ("u_t = u_xx", {"parameters": {"nu": 1}}, ["parameters.nu is never used"]),
        (
            "u_t = a u_xx",
            {"parameters": {"a": "2b", "b": 1, "L": 1}, "domain": {"x": [0, "L"], "t": [0, 1]}},
            [],
        ),
        ("u_t = d/dx(u_x)", {"parameters": {"d": 1}}, ["is a quotient"]),
        ("u_t=\nu*u_xx", {}, ["raw string"]),
        ("u_t = u_xx - 2*dt(q)", {"parameters": {"q": 1}}, [r"dt(q) is zero"]),
        *((f"u_t = u_xx + {term}", {"definitions": {"q": 1}}, ["is zero"]) for term in ("dt(q)", "q_t")),
        ("u_t = div(k*grad(u)) + dx(k)*u_x", {"parameters": {"k": 1}}, []),
        *(
            (f"u_t = u_xx + {term}", {}, ["lost a raised exponent"])
            for term in ("2.5 × 10−1", "10-3", "2 × 10 − 3", "2.1 × 105", "(1 + x)−1")
        ),
        ("u_t = u_xx + 0·5", {}, ["decimals with a point"]),
        ("u_t = u_xx + x^1/2", {}, ["for a root"]),
        ("u_t = u_xx + H(x - 0.5)", {"parameters": {"H": 1}}, ["write a step"]),
        *(
            (f"u_t = u_xx + {term}", {}, [])
            for term in ("2 × 10⁻¹", "2·10^3", "2 × 100", "1e-10-1", "x/10-1")
        ),
    ],
)
def test_warnings(equation, tables, warnings):
    given = rod(equation, **tables).warnings
    assert len(given) == len(warnings) and all(map(str.__contains__, given, warnings))


def test_a_warning_outlives_a_change_of_parameters():
    problem = rod("u_t = D u_xx - k u", parameters={"D": "2.5 × 10−1", "k": 1})
    assert problem.parameters["D"] == 24
    assert problem.with_parameters({"k": 2}).warnings == problem.warnings != ()
    assert problem.with_parameters({"D": 0.25}).warnings == ()


@pytest.mark.parametrize("flux", ["n·∇u", "-q·n", r"(\nabla u + b)\cdot\mathbf{n} - b·n"])
def test_n_is_the_outward_normal(flux):
    sides = {"x-": f"{flux} = -1", "x+": "u = 1", "y": f"{flux} = 0"}
    problem = Problem("Δu = 0", domain=SQUARE, boundary=sides, definitions={"q": "-∇u", "b": "(1, 2)"})
    assert problem.boundary["x-"][0].residual == 1 - sp.Symbol("u_x")
    assert Problem.from_toml(problem.to_toml()) == problem


def test_a_parameter_of_an_obstacle_or_of_a_side_is_used():
    block = read_block(
        "equations = 'u_t = Δu'\n[parameters]\nR = 0.1\n[domain]\nt = [0, 1]\n"
        "region = 'rectangle(0, 1, 0, 1) - disk(0.5, 0.5, 2R)'\n[boundary]\nall = 'u = 0'\n[initial]\nu = 0"
    )
    sides = {"x ≤ 2a": "u = 1", "all": "u = 0"}
    disk = Problem("Δu = 0", domain={"region": "disk(0, 0, 1)"}, boundary=sides, parameters={"a": 0.1})
    assert block.problem.warnings == disk.warnings == ()


def test_verify_and_develop_echo_the_equation_and_the_warnings(tmp_path):
    problem = rod("∂u/∂t = E ∇²u")
    verdict = pdesmith.Verdict("passed", "", _problem=problem)
    (tmp_path / "rod.md").write_text(f"# Rod\n```toml\n{problem.to_toml()}```\n")
    rejection = Workbench.open(tmp_path / "rod.md", tmp_path / "lib", "standalone", 0, 9, False).rejection(
        "no", None
    )
    for result in (verdict, replace(rejection, verdict=verdict)):
        assert result.to_dict()["equations"] == ["u_t = E*laplace(u)"]
        assert "2.718" in result.to_dict()["warnings"][0] and "2.718" in result._repr_html_()
        assert str(result).count("equation: u_t = E*laplace(u)") == str(result).count("2.718") == 1


def test_discover_takes_the_same_spellings():
    t, x = np.linspace(0, 1, 41)[:, None], np.linspace(0, 2 * np.pi, 64, endpoint=False)
    u = sum(np.exp(-0.1 * k * k * t) * np.sin(k * (x - t) + k) for k in (1, 2, 3))
    data = xr.Dataset({"u": (("t", "x"), u)}, {"t": t[:, 0], "x": x})
    typed = r"\partial_t u + c \; u_{x} = \nu \nabla^2 u"
    found = pdesmith.discover(data, hypotheses=[typed], require=[r"u: a\:∂u/∂x"], rounds=1)
    coefficients = {term["term"]: term["coefficient"] for term in found.terms}
    assert coefficients == pytest.approx({"u_x": -1, "u_xx": 0.1}, rel=1e-3)
