"""A typeset formula must mean what its text means."""

import re
from fractions import Fraction
from xml.etree.ElementTree import fromstring

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from pdesmith.language.typesetting import typeset

FORMULAS = st.recursive(
    st.sampled_from(["a", "b", "2", "7"]),
    lambda part: st.builds(
        str.format,
        st.sampled_from(
            ["{} + {}", "{} - {}", "{}*{}", "{}/{}", "({})", "-{}", "({})^2", "-({})", "({})*({})"]
        ),
        part,
        part,
    ),
    max_leaves=10,
)


def read_aloud(element):
    """As the eye reads it: only brackets, bars and scripts group anything."""
    parts = [read_aloud(child) for child in element]
    forms = {"mfrac": "(({})/({}))", "msup": "{}^({})", "msub": "{}_{}", "mspace": "*", "msqrt": "√({})"}
    return forms[element.tag].format(*parts) if element.tag in forms else element.text or "".join(parts)


def spoken(text):
    return read_aloud(fromstring(typeset(text).replace("<wbr>", "")))


def value(text):
    python = re.sub(r"\d+", r"F(\g<0>)", text).replace("^", "**").replace("−", "-").replace("⋅", "*")
    return eval(python, {"F": Fraction, "a": Fraction(3, 11), "b": Fraction(-13, 5)})


@given(FORMULAS)
def test_brackets_are_kept_where_they_matter(text):
    try:
        expected = value(text)
    except ZeroDivisionError:
        assume(False)
    assert value(spoken(text)) == expected
    assert not re.search(r"[−+*⋅]−|\*\d", spoken(text))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("u_t = div(k*grad(u)) + laplace(v)", "u_t=∇⋅(k*∇u)+∇^(2)v"),
        ("lambda*Phi_xx = 1.5e-07*dx(u^2)", "λ*Φ_xx=1.5×10^(−7)*∂_x(u^(2))"),
        ("2e3^2 + sqrt(abs(u0))", "(2×10^(3))^(2)+√(|u_0|)"),
        ("where(x <= 1, 0, 1)", "where(x≤1,0,1)"),
        ("u_t = <b>", "u_t = <b>"),
    ],
)
def test_notation(text, shown):
    assert spoken(text) == shown
