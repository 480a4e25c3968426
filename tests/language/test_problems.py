import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from pdesmith import InputError, Problem, load

u, u_x, x, t = sp.symbols("u u_x x t")
LINE, SQUARE = {"x": [0, 1], "t": [0, 1]}, {"x": [0, 1], "y": [0, 1]}
HEAT = {
    "equations": "u_t = u_xx",
    "domain": LINE,
    "boundary": {"all": "u = 0"},
    "initial": {"u": "sin(pi*x)"},
}
TEXT = """# µ is the viscosity
equations = ["u_t + u*u_x = div(k*grad(u))"]
[parameters]
"µ" = 0.01
[definitions]
k = "µ*(1 + u^2)"
[domain]
x = [-1, "2*pi"]
t = [0, 1]
[boundary]
"x-" = "u = sin(t)"
"x+" = "u_x + 2*u = 0"
[initial]
u = "sin(x)"
"""


def heat(**changes):
    return Problem(**HEAT | changes)


@pytest.mark.parametrize(
    ("equations", "more", "fields"),
    [
        (["u_x + v_y = 0", "p_y = laplace(v)", "p_x = laplace(u)"], {"all": ["u = 0", "v = 0"]}, "p v u"),
        (["laplace(E) = I", "laplace(I) = E"], {"all": ["E = 0", "I = 0"]}, "E I"),
        (["div((1 + c_A^2)*grad(c_A)) = 1"], {"all": "c_A = 0"}, "c_A"),
    ],
)
def test_fields_are_found_and_paired_with_their_equations(equations, more, fields):
    problem = Problem(equations, domain=SQUARE, boundary=more)
    assert problem.fields == tuple(fields.split())
    assert not problem.jets.is_complex


def test_a_declared_name_wins_and_dependents_follow_an_override():
    parameters = {"lambda": "2*E", "E": 3, "gamma": 1, "k_x": 5}
    problem = heat(
        equations="u_t = lambda*gamma*k_x*u_xx", parameters=parameters, domain=LINE | {"x": [0, "E"]}
    )
    changed = problem.with_parameters({"E": 0.5})
    assert changed.domain["x"] == (0, 0.5)
    assert changed.residuals[0].coeff(sp.Symbol("u_xx")) == -5


@pytest.mark.parametrize(
    ("side", "text", "operator", "value"),
    [
        ("x+", "u_x = 1 - 2*u", u_x + 2 * u, 1),
        ("x-", "u_n = t", -u_x, t),
        ("x+", "u_n = t", u_x, t),
        ("x-", "n_x*u_x = x", -u_x, x),
        ("x-", "1 = u", u, 1),
        ("x+", "u_x = t*(3 - u)", u_x + t * u, 3 * t),
    ],
)
def test_a_condition_is_split_into_operator_and_value(side, text, operator, value):
    (condition,) = heat(boundary={"all": "u = 0", side: text}).boundary[side]
    assert (condition.operator, condition.value) == (operator, value)


def test_a_declared_name_is_not_the_derivative_of_a_definition():
    tables = {"parameters": {"mu_0": 2, "mu_inf": 1}, "definitions": {"mu": "mu_inf + mu_0"}}
    assert heat(equations="u_t = mu*u_xx", **tables).residuals[0].coeff(sp.Symbol("u_xx")) == -3


def test_aliases_all_and_second_conditions():
    boundary = {"top": ["u = 1", "u_n = 0"], "x": "periodic", "all": ["u = 0", "u_yy = 0"]}
    plate = Problem("laplace(laplace(u)) = 1", domain=SQUARE, boundary=boundary)
    assert plate.periodic == {"x"}
    assert [(c.key, c.value) for c in plate.boundary["y+"]] == [("u", 1), ("u:2", 0)]
    assert plate.boundary["y-"][1].operator == sp.Symbol("u_yy")


def test_outflow_data_is_a_warning():
    problem = heat(equations="u_t + u_x = 0")
    assert [problem.boundary[side][0].surplus for side in ("x-", "x+")] == [False, True]
    assert "x+" in problem.warnings[0]


def test_a_region_keeps_its_structure():
    domain = {"region": "polygon((0, 0), (2, 0), (0, 2)) - disk(0.5, 0.5, R) * rectangle(0, 1, 0, 1)"}
    region = Problem(
        "laplace(u) = 1", domain=domain, boundary={"all": "u = 0"}, parameters={"R": 0.25}
    ).region
    assert (region.operator, region.first.kind, region.second.first.numbers) == (
        "-",
        "polygon",
        (0.5, 0.5, 0.25),
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"boundary": {"left": "u = 0"}}, r"side x\+ needs 1 condition and has 0"),
        ({"boundary": {"left": ["u = 0", "u_x = 0"]}}, r"side x\+ needs 1"),
        ({"boundary": {"all": ["u = 0", "2*u = 1"]}}, "conflicts with"),
        ({"boundary": {"left": "u = 0", "x-": "u = 1"}}, "named twice"),
        ({"boundary": {"left": "periodic", "right": "u = 0"}}, "periodic axis has no other"),
        ({"boundary": {"top": "u = 0"}}, "no such side"),
        ({"boundary": {"x=0": "u = 0"}}, "x- is the low end"),
        ({"equations": "diff(w, t) = 0"}, "as subscripts"),
        ({"initial": {"u": "u = x"}}, "not an equation"),
        ({"domain": {"x": [0, "∞"], "t": [0, 1]}}, "write inf"),
        ({"boundary": {"all": 0}}, 'write for example "u = 0"'),
        ({"boundary": {"all": "x = 0"}}, "holds no field"),
        ({"equations": "u_t = -u_xxxx"}, "needs 2 conditions and has 1"),
        ({"equations": "u_t + u_x = 0", "boundary": {"right": "u = 0"}}, "x-, where waves enter"),
        (
            {"equations": "u_t + u_xxx = 0", "boundary": {"left": ["u = 0", "u_x = 0"], "right": "u = 0"}},
            r"x\+",
        ),
        ({"equations": "u_tt = u_xx"}, "initial: u_t is missing"),
        ({"initial": {}}, "initial: u is missing"),
        ({"initial": {"u": "x^2", "u_t": 1}}, "initial.u_t: conflicts"),
        ({"initial": {"u": 0, "U": 0}}, "did you mean 'u'"),
        ({"initial": {"u": "dx(sign(x - 0.5))"}}, "differentiates a jump"),
        ({"initial": {"u": "u + 1"}}, "cannot depend on u"),
        ({"equations": "u_t = v_xx"}, r"1 equation for 2 fields \(u, v\)"),
        ({"equations": "u_t = kapa*u_xx", "parameters": {"kappa": 1}}, "did you mean 'kappa'"),
        ({"equations": "u_t = div(k*grad(u))"}, "unknown name 'k'"),
        ({"equations": "u_t = u_xx/a", "parameters": {"a": 0}}, "division by zero"),
        ({"equations": "u_t = a^a^a^a", "parameters": {"a": 9}}, "limit of 1000"),
        ({"equations": "u_t = laplace(u)", "domain": {"r": [0, 1], "t": [0, 1]}}, "Cartesian"),
        ({"equations": "u_xx = 0"}, "remove t"),
        ({"domain": {"x": [0, 1]}}, "t is not a coordinate"),
        ({"domain": {"x": [1, 0], "t": [0, 1]}}, "lower first"),
        ({"domain": {"x": [0, 1], "time": [0, 1]}}, "time is t"),
        ({"domain": {"region": "circle(0, 0, 1)", "t": [0, 1]}}, "unknown shape"),
        ({"parameters": {"x": 1}}, "names two things"),
        ({"parameters": {"a": "x"}}, "must be a constant"),
        ({"parameters": {"a": float("nan")}}, "not a finite number"),
        ({"definitions": {"a": "b", "b": "a_x"}}, "circular"),
        ({"definitions": {"a0": "x"} | {f"a{i + 1}": f"sin(a{i}) + cos(a{i})" for i in range(60)}}, "past"),
    ],
)
def test_faults_are_found_before_any_numerics(changes, message):
    with pytest.raises(InputError, match=message):
        heat(**changes)


@settings(max_examples=30)
@given(
    st.sampled_from(["u_t = a*u_xx + k", "dt(u) + u*u_x = div(k*grad(u))", "I*u_t + a*u_xx = abs(u)²*u"]),
    st.floats(1e-30, 1e30) | st.integers(1, 9) | st.just("pi/3") | st.just(1 + 2j),
    st.sampled_from(["1 + u^2", "where(x < 0.5, 1, 2)", {"file": "a b/é.nc", "variable": "k"}]),
    st.sampled_from([{"x": "periodic"}, {"left": "u = t", "all": ["u_n = -u"]}]),
    st.floats(-1e9, 0.5),
)
def test_printing_and_reading_back_gives_the_same_problem(equation, a, k, boundary, low):
    tables = {"parameters": {"a": a}, "definitions": {"k": k}, "boundary": boundary}
    problem = heat(equations=equation, domain=LINE | {"x": [low, 1]}, **tables)
    assert Problem.from_toml(problem.to_toml()) == problem
    assert problem != problem.with_parameters({"a": 11})


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\r").encode(),
        TEXT.encode("utf-16"),
        TEXT.encode("cp1252"),
        TEXT.replace('"sin(x)"', "“sin(x)”").replace("[-1", "[–1").encode("cp1252"),
        TEXT.replace('"µ" =', "µ =").encode(),
        f"```toml\n{TEXT}\n```\n".encode(),
        TEXT.replace("[-1", "[−1").replace(" = ", "\u00a0= ").replace("µ*", "μ·").encode(),
    ],
)
def test_files_as_editors_save_them(content, tmp_path):
    (tmp_path / "p.toml").write_bytes(content)
    assert load(tmp_path / "p.toml") == Problem.from_toml(TEXT, tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace('"x+"', "x+"), "quote the side"),
        (TEXT.replace('"sin(x)"', "sin(x)"), "expressions go in quotes"),
        (TEXT.replace("[initial]", "[intial]"), "did you mean 'initial'"),
        ("format = 2\n" + TEXT, "reads format 1"),
        ("a = " + "[" * 10000, "nested too deeply"),
        ("#" * 2_000_000, "larger than the limit"),
    ],
    ids=range(6),
)
def test_broken_files(text, message, tmp_path):
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "p.toml")


@pytest.mark.parametrize(
    ("name", "text", "job"),
    [("task.md", "# Heat\nA rod cools.", "develop"), ("rod.csv", "t,u\n0,1", "discover")],
)
def test_the_file_of_another_job_is_named_as_such(tmp_path, name, text, job):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"for {job}"):
        load(tmp_path / name)
