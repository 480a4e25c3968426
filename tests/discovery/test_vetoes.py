"""Each objection stops the equation that it is for, and lets a sound neighbour pass."""

import numpy as np
import pytest
import sympy as sp

from pdesmith.discovery.acceptance.vetoes import vetoes
from pdesmith.discovery.laws import Law, Product
from pdesmith.discovery.samples import SampledFields
from pdesmith.weakform import Grid, GridAxis

T, X = np.linspace(0, 2, 41), np.linspace(0, 2 * np.pi, 64, endpoint=False)
FILM = sum(np.exp(-0.1 * k * T[:, None]) * np.sin(k * X + k) for k in (1, 2, 3, 4))
SAMPLES = SampledFields({"u": FILM}, Grid(GridAxis("t", T), GridAxis("x", X)))


def law(target, error=1e-5, **terms):
    products = [Product(sp.Symbol(name), value, error) for name, value in terms.items()]
    return Law("u", sp.Symbol(target), products, [(p.coefficient, p.expression) for p in products])


def objections(law):
    return [check.objection for check in vetoes(law, SAMPLES, "not simulated") if not check.passed]


@pytest.mark.parametrize(
    ("words", "refused", "sound"),
    [
        ("within its error", law("u_t", 0.01, u_xx=0.1, u=0.015), law("u_t", 0.01, u_xx=0.1, u=0.05)),
        ("less than one time step", law("u_tt", u_t=-100, u_xx=10), law("u_tt", u_t=-1, u_xx=10)),
        ("time derivative of a simpler", law("u_tt", u_xxt=0.1), law("u_tt", u_xxt=0.1, u_xx=1)),
        (
            "with a filter along x",
            law("u_t", u_x=-1, u_xxx=0.04, u_xxt=0.04),
            law("u_t", u_x=-1, u_xxt=0.04),
        ),
        # Two terms of the filtered law fall on u_xx.
        (
            "with a filter along x",
            law("u_t", u=-0.3, u_xx=0.2 + 0.15, u_xxxx=-0.1, u_xxt=0.5),
            law("u_t", u=-0.3, u_xx=0.2, u_xxxx=-0.3, u_xxt=0.5),
        ),
        ("waves of length 6.28", law("u_t", u_x=-1, u_xxt=-1), law("u_t", u_x=-1, u_xxt=1)),
        # The first is -0.1*|k| to within 3% for k from 1 to 4.
        (
            "fractional",
            law("u_t", u=-0.05, u_xx=0.0583, u_xxt=0.0917),
            law("u_t", u=-1, u_xx=0.05, u_xxxx=-0.02),
        ),
    ],
)
def test_an_objection(words, refused, sound):
    assert words in " ".join(objections(refused))
    assert not objections(sound)


def test_people_see_the_digits_that_the_errors_support():
    found = law("u_t", 0.004, u_xx=0.123456, u_x=-1.00002)
    assert str(found) == "u_t = 0.1235*u_xx - u_x"
    assert "0.123456" in found.equation
