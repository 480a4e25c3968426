"""Each stepper shows its order on an equation with a closed form, and the controls keep to their stops."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.optimize import brentq

from pdesmith.numerics.exponential import etdrk4
from pdesmith.numerics.radau import Radau
from pdesmith.numerics.runge_kutta import TABLEAUX, runge_kutta, strong_stability_preserving
from pdesmith.numerics.stepping import AdaptiveSteps, DyadicSteps, EqualSteps, Step, Stuck, march


def exact(t):
    return 2 + np.sin(2 * t)


def rate(t, y):
    return 2 * np.cos(2 * t) + exact(t) ** 2 / 4 - y**2 / 4


def order_of(stepper, start, count):
    """From the largest error on [0, 1] with `count` steps and with twice as many."""
    errors = [
        max(
            abs(np.ravel(s.state)[0] - exact(s.time))
            for s in march(stepper, EqualSteps(n), Step(0, start), [1])
        )
        for n in (count, 2 * count)
    ]
    return np.log2(errors[0] / errors[1])


class Scalar:
    is_real, is_linear, has_fixed_jacobian = True, False, False

    def residual(self, times, state):
        return state[1] - rate(times[:, None], state[0])

    def linearised(self, time, state):
        return SimpleNamespace(is_factorised=True, solve=lambda shift, r, _: r / (shift + state[0][0] / 2))

    def constrained(self, times, values):
        return values

    def magnitudes(self, values):
        return abs(values).max(axis=0)

    def aim(self, magnitudes):
        return 1e-11 * magnitudes


def explicit(name, rate):
    return runge_kutta(TABLEAUX[name], lambda stage: stage.base + stage.size * rate(*stage.before))


def with_error(stepper, allowed):
    """By step doubling."""

    def step(last, size):
        whole, halves = stepper(last, size), stepper(stepper(last, size / 2), size / 2)
        return Step(
            whole.time, halves.state, size, abs((whole.state - halves.state) / allowed(last.state)).max()
        )

    return step


@pytest.mark.parametrize(("name", "order"), [("forward_euler", 1), ("rk4", 4)])
def test_explicit_methods_have_their_order(name, order):
    assert order_of(explicit(name, rate), np.array([2.0]), 48) == pytest.approx(order, abs=0.3)


def test_the_strong_stability_preserving_method_has_order_four_and_keeps_a_sign():
    stepper = strong_stability_preserving(lambda t, y, size: y + size * rate(t, y))
    assert order_of(stepper, np.array([2.0]), 48) == pytest.approx(4, abs=0.3)
    upwind = strong_stability_preserving(lambda t, y, size: y + size * (np.roll(y, 1) - y))
    assert upwind(Step(0.0, np.eye(20)[0]), 6.0).state.min() >= 0


@pytest.mark.parametrize(("name", "order"), [("backward_euler", 1), ("sdirk2", 2), ("sdirk3", 3)])
def test_implicit_methods_have_their_order(name, order):
    def solve(stage):
        return brentq(lambda y: y - stage.base - stage.size * rate(stage.time, y), 0, 9, xtol=1e-15)

    assert order_of(runge_kutta(TABLEAUX[name], solve), 2.0, 32) == pytest.approx(order, abs=0.15)


@pytest.mark.parametrize("stages", [1, 2, 3])
def test_radau_has_its_order(stages):
    stepper = Radau(Scalar(), stages, persists=True)
    start = [np.array([[2.0]]), np.array([[2.0]])]
    assert order_of(stepper, start, 16) == pytest.approx(2 * stages - 1, abs=0.2)


def test_etdrk4_has_order_four():
    stepper = etdrk4(np.full((1, 1, 1), -3.0), lambda t, y: rate(t, y) + 3 * y)
    assert order_of(stepper, np.array([[2.0]]), 32) == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize("seed", range(10))
def test_etdrk4_is_exact_for_a_constant_forcing_however_stiff(seed):
    random = np.random.default_rng(seed)
    size = 1 + seed % 3
    matrix = 10 ** random.uniform(-9, 4) * (random.normal(size=(size, size)) - 5 * np.eye(size) + 0j)
    start, forcing = random.normal(size=(2, size))
    augmented = np.block([[matrix, forcing[:, None]], [np.zeros((1, size + 1))]])
    step = etdrk4(matrix[..., None], lambda t, y: forcing[:, None])(Step(0, start[:, None]), 1.0)
    assert step.state[:, 0] == pytest.approx((expm(augmented) @ [*start, 1])[:-1], rel=1e-10)


CONTROLS = {
    "equal": lambda: EqualSteps(20),
    "adaptive": lambda: AdaptiveSteps(5, lambda last: 1.0),
    "dyadic": lambda: DyadicSteps(5, 1.0),
}


@pytest.mark.parametrize("control", CONTROLS)
@pytest.mark.parametrize("seed", range(3))
def test_a_step_ends_exactly_on_each_stop(control, seed):
    stops = np.cumsum(10 ** np.random.default_rng(seed).uniform(-6, 0, 8)).tolist()
    stepper = with_error(explicit("rk4", rate), lambda y: 1e-9)
    steps = list(march(stepper, CONTROLS[control](), Step(0.0, np.array([2.0])), stops))
    assert set(stops) <= {step.time for step in steps} and steps[-1].time == stops[-1]
    assert max(abs(step.state[0] - exact(step.time)) for step in steps) < 1e-7


@pytest.mark.parametrize("control", ["adaptive", "dyadic"])
def test_a_blow_up_stops_the_march_at_its_time(control):
    stepper = with_error(explicit("rk4", lambda t, y: y**2), lambda y: 1e-9 * abs(y))
    with pytest.raises(Stuck) as stuck, np.errstate(all="ignore"):
        list(march(stepper, CONTROLS[control](), Step(0.0, np.ones(1)), [3.0]))
    assert stuck.value.time == pytest.approx(1, abs=1e-6)
