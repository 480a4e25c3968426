import cmath
import math

import numpy as np
import pytest
import sympy as sp
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pdesmith import InputError
from pdesmith.language import Jets, parse_equation, parse_expression, to_function, to_text

JETS = Jets(("u", "v"), ("t", "x", "y"))


def value(text, **at):
    return to_function(JETS.expand(parse_expression(text, JETS)), list(at))(*at.values())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2**-1", 0.5),
        ("8/4/2", 1),
        ("1 - 2 - 3", -4),
        ("2*-3", -6),
        ("1.5e-3 + .5 + 5.", 5.5015),
        ("3 × 2 − 1", 5),
        ("x² + x⁻¹", 0.09 + 1 / 0.3),
        ("cos(π)", -1),
        ("exp(I*x)", cmath.exp(0.3j)),
        ("abs(3 + 4*I) * conj(I)", -5j),
        ("min(x, 1, 0.1) + max(x, 0) + sign(-x)", -0.6),
        ("erf(x) + 2*erfc(x)", 2 - math.erf(0.3)),
        ("atan2(1, -1)", 3 * math.pi / 4),
        ("besselj(0, 2.404825557695773)", 0),
        ("where(0 < x <= 0.2 or x > 0.25 and x < 1, 1, 2)", 1),
        ("where(0 < x <= 0.2, 1, 2)", 2),
        ("laplace(x^2*y^3)", 2 * 8 + 0.09 * 12),
        ("div(x*grad(x*y))", 2),
        ("dot(grad(x*y), (1, 2))", 2.6),
        ("dx(abs(x - 1)) + dx(max(x^2, 0.01))", -0.4),
        ("exp((x - 0.301)/1e-4)", math.exp(-10)),
        ("dx(1/(1 + exp((0.8 - x)/1e-4))) + dx(1/(1 + exp((0.3 - x)/1e-4)))", 2500),
        ("exp((0.299 - x)/1e-4)", math.exp(-10)),
    ],
)
def test_values(text, expected):
    assert value(text, x=0.3, y=2.0) == pytest.approx(expected, abs=1e-12, rel=1e-10)


def test_derivatives_expand_to_subscripts_in_one_spelling():
    u, u_x, u_xx, u_xxt = sp.symbols("u u_x u_xx u_xxt")
    residual = parse_equation("u_txx = dx(u*u_x)", JETS).residual
    assert sp.expand(residual - (u_xxt - u * u_xx - u_x**2)) == 0


def test_the_derivative_of_a_jump_is_not_dropped():
    assert parse_equation("dx(where(x < 0.5, 1, 10)*u_x) = 0", JETS).residual.has(sp.DiracDelta)


def test_the_modulus_of_a_complex_field_is_differentiated_as_such():
    jets = Jets(("u",), ("x",), is_complex=True)
    slope = to_function(jets.expand(parse_expression("dx(abs(u)^2)", jets)), ["u", "u_x"])
    assert slope(1 + 2j, 3 - 1j) == pytest.approx(2 * (1 * 3 + 2 * -1))


@pytest.mark.parametrize(
    ("text", "message", "column"),
    [
        ("u_t = u 2", "write products with *", 8),
        ("u_t = sinn(u)", "did you mean 'sin'", 6),
        ("u_t = uxx", "did you mean 'u_xx'", 6),
        ("u_t = nu*u", "unknown name 'nu'", 6),
        ("u_t = u(1 - u)", "write u*(...)", 6),
        ("u_t = (u + 1", "closing bracket is missing", 12),
        ("u_t = 0,5*u", "decimals with a point", 7),
        ("u_t = u_zz", "z is not a coordinate", 6),
        ("u_t = diff(u, x, 2)", "as subscripts", 6),
        ("u_t = np.sin(x)", "without a module", 8),
        ("u_t = u(x, t)", "with no arguments", 6),
        ("u_t == u_xx", "with one '='", 5),
        ("u_t = grad(u)", "a vector stands", 6),
        ("u_t + u", "needs '='", 7),
        ("u_t = u/(1 - 1)", "division by zero", 6),
        ("u_t = atan2(u)", "takes 2 arguments", 6),
        ("u_t = where(x, 1, 2)", "expected a comparison", 12),
        ("u_t = max(I, x)", "only real values", 6),
        ("u_t = __import__('os')", "expected a number", 6),
        ("u_t = 9^9^9^9", "limit of 1000", 10),
        ("u_t = (9^99)^99", "no finite real value", 6),
        ("u_t = (u^999)^999", "limit of 1000", 6),
        ("u_t = exp(exp(exp(9)))", "no finite real value", 10),
        ("u_t = u_xxxxxxxxx", "limited to order 8", 6),
    ],
)
def test_an_error_names_the_key_marks_the_place_and_suggests_a_fix(text, message, column):
    with pytest.raises(InputError) as caught:
        parse_equation(text, JETS, key="equations[0]")
    first, excerpt, marker = str(caught.value).split("\n")
    assert first.startswith("equations[0]: ") and message in first
    assert excerpt.strip() == text and marker.index("^") - 4 == column


@pytest.mark.parametrize(
    ("text", "message"),
    [("(" * 5000 + "u" + ")" * 5000, "nested"), ("-" * 5000 + "u", "nested"), ("u+" * 30000 + "u", "longer")],
)
def test_limits(text, message):
    with pytest.raises(InputError, match=message):
        parse_expression(text, JETS)


def _grow(parts):
    """Each part is its text in the problem language and, built alongside, its value."""
    unary = [("sin", math.sin), ("tanh", math.tanh), ("abs", abs), ("atan", math.atan), ("-", lambda a: -a)]
    binary = [
        ("({} + {})", lambda a, b: a + b),
        ("({} - {})", lambda a, b: a - b),
        ("{}*{}", lambda a, b: a * b),
        ("({}/(2 + ({})^2))", lambda a, b: a / (2 + b * b)),
        ("max({}, {})", max),
        ("where(x < 1 and y > 0, {}, {})", lambda a, b: a),
        ("where(x > 1 or y < 0, {}, {})", lambda a, b: b),
    ]
    return st.builds(
        lambda f, a: (f"({f[0]}({a[0]}))", f[1](a[1])), st.sampled_from(unary), parts
    ) | st.builds(
        lambda f, a, b: (f[0].format(a[0], b[0]), f[1](a[1], b[1])), st.sampled_from(binary), parts, parts
    )


POINT = {"x": 0.37, "y": 1.9, "u": -0.6, "v_xy": 2.2}
LEAVES = st.sampled_from(list(POINT.items())) | (st.integers(0, 9) | st.floats(1e-6, 30)).map(
    lambda n: (repr(n), n)
)


@settings(max_examples=150)
@given(st.recursive(LEAVES, _grow, max_leaves=8))
def test_reading_gives_the_value_and_printing_keeps_it(pair):
    text, expected = pair
    printed = to_text(parse_expression(text, JETS))
    assert value(text, **POINT) == pytest.approx(expected, rel=1e-8, abs=1e-8)
    assert value(printed, **POINT) == pytest.approx(expected, rel=1e-8, abs=1e-8)


@settings(max_examples=60)
@given(st.recursive(LEAVES, _grow, max_leaves=6))
def test_derivatives_match_differences(pair):
    text, step = pair[0], 1e-6
    assume("u" not in text and "v" not in text)
    below, at, above = (value(text, **POINT | {"x": POINT["x"] + k * step}) for k in (-1, 0, 1))
    assume(abs(above - 2 * at + below) < 1e-9)  # not on a kink
    assert value(f"dx({text})", **POINT) == pytest.approx((above - below) / (2 * step), rel=1e-4, abs=1e-5)


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from([*"()+-*/^,<= .9ux_I", "u_x", "sin(", "where(", "grad(", "div(", "0", "and"]))
)
def test_any_text_is_read_or_refused_cleanly(pieces):
    try:
        expression = JETS.expand(parse_expression("".join(pieces), JETS))
    except InputError as error:
        assert str(error).startswith("expression: ")
    else:
        names = sorted(map(str, expression.free_symbols))
        assert to_function(expression, names)(*np.ones(len(names))).shape == ()
