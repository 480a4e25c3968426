"""Kinks that travel, and vibrations that last."""

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.optimize import brentq

from pdesmith import Problem
from pdesmith.numerics.propagator import Propagator
from pdesmith.numerics.stepping import Step

REST = {"u": 0, "u_t": 0}


def test_a_plucked_string(meets):
    def odd(x):
        return np.interp(x, [-1, -0.4, 0.4, 1], [0, -1, 1, 0], period=2)

    initial = {"u": "min(x/0.4, (1 - x)/0.6)", "u_t": 0}
    problem = Problem(
        "u_tt = 4*u_xx", domain={"x": [0, 1], "t": [0, 0.7]}, boundary={"all": "u = 0"}, initial=initial
    )
    exact = {"u": lambda t, x: (odd(x - 2 * t) + odd(x + 2 * t)) / 2}
    assert meets(problem, exact, rtol=5e-3, points=2001).method == "waves"


def test_a_blow_crosses_into_a_slower_rod(meets):
    """Half of the speed at the same density: a third is reflected, and four thirds pass."""

    def exact(t, x):
        def ramp(s):
            return np.clip(s, 0, 0.3)

        return np.where(x < 1, ramp(t - x) + ramp(t + x - 2) / 3, 4 / 3 * ramp(t - 2 * x + 1))

    boundary = {"left": "u = min(t, 0.3)", "right": "u = 0"}
    domain = {"x": [0, 1.6], "t": [0, 1.8]}
    problem = Problem("u_tt = dx(where(x < 1, 1, 0.25)*u_x)", domain=domain, boundary=boundary, initial=REST)
    assert meets(problem, {"u": exact}, rtol=1e-2, points=2001).method == "waves"


def test_a_cantilever_rings_for_a_thousand_periods(meets):
    roots = [brentq(lambda b: np.cos(b) + 1 / np.cosh(b), k * np.pi, (k + 1) * np.pi) for k in range(30)]

    def exact(t, x):
        """A load at the tip is released. There each mode holds 12/b^4 of the deflection."""

        def mode(b, x):
            lack = (np.sin(b) - np.cos(b) - np.exp(-b)) / (np.sinh(b) + np.sin(b))
            return lack * np.sinh(b * x) + np.exp(-b * x) - np.cos(b * x) + (1 - lack) * np.sin(b * x)

        return sum(12 / b**4 * mode(b, x) / mode(b, 1) * np.cos(1000 * b**2 * t) for b in roots)

    boundary = {"left": ["u = 0", "u_x = 0"], "right": ["u_xx = 0", "u_xxx = 0"]}
    tables = {"domain": {"x": [0, 1], "t": [0, 2]}, "initial": {"u": "x^2*(3 - x)/2", "u_t": 0}}
    meets(Problem("u_tt + 1e6*u_xxxx = 0", boundary=boundary, **tables), {"u": exact}, rtol=1e-3)


def test_a_slow_load_on_a_stiff_string(meets):
    equation, omega = "u_tt = 1e8*u_xx + sin(pi*x)*cos(3*t)", 1e4 * np.pi
    problem = Problem(equation, domain={"x": [0, 1], "t": [0, 5]}, boundary={"all": "u = 0"}, initial=REST)
    exact = {"u": lambda t, x: np.sin(np.pi * x) * (np.cos(3 * t) - np.cos(omega * t)) / (omega**2 - 9)}
    assert meets(problem, exact, rtol=1e-5).experiments[-1]["steps"] < 1000


@pytest.mark.parametrize("seed", range(4))
def test_the_propagator_agrees_with_the_exponential(seed):
    random = np.random.default_rng(seed)
    shape, load, y, v = random.normal(size=(4, 4)), *random.normal(size=(3, 4))
    stiffness, damping, zero, one = 1e4 * shape @ shape.T, 0.01 * np.eye(4), np.zeros((4, 4)), np.eye(4)
    matrices = np.array([stiffness, damping, one])
    stepper = Propagator(matrices, lambda t: np.outer(t, load), np.array([0.3, 1.0]), 1e-5)
    whole = np.zeros((10, 10))
    whole[:8, :8], whole[4:8, 8], whole[8, 9] = np.block([[zero, one], [-stiffness, -damping]]), -load, 1
    step = stepper(Step(0.0, [y, v, 0 * v]), 7.0)
    assert np.ravel(step.state[:2]) == pytest.approx((expm(7 * whole) @ [*y, *v, 0, 1])[:8], abs=1e-7)
    stepper.forcing = lambda t: np.outer(t, load[::-1])
    assert stepper(step, 1.0) is None
