"""Intervals, noise, and what the data cannot tell."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq, minimize

import pdesmith

T = np.linspace(0, 6, 25)
CURVE = 3 * np.exp(-0.7 * T)


def test_a_lopsided_profile(lumped):
    """The level enters linearly, so its best value at each rate is known."""
    t, y = np.array([1, 2, 3, 5, 7, 10]), np.array([109, 149, 149, 191, 213, 224])
    found = pdesmith.fit(
        lumped("y_t = k*(a - y)", {"a": 200, "k": 1}, {"y": 0}, 10), {"t": t, "y": y}, starts=1
    )

    def squares(k):
        shape = -np.expm1(-k * t)
        return y @ y - (shape @ y) ** 2 / (shape @ shape)

    level = squares(0.547237) * (1 + stats.t.ppf(0.975, 4) ** 2 / 4)
    ends = [brentq(lambda k: squares(k) - level, 0.547, far) for far in (0.01, 9)]
    assert found.parameters["k"]["interval"] == pytest.approx(ends, rel=0.005)


def test_a_profile_that_levels_off_just_under_its_threshold_is_open(lumped):
    """Only the first reading is left at a high rate, and the cost has then risen by 3.7."""
    problem = lumped("c_t = -k*c", {"k": 1}, {"c": 9}, 2)
    found = pdesmith.fit(problem, {"t": [1], "c": [3.7**0.5]}, uncertainty=1, starts=1)
    assert found.status == "unidentifiable" and found.parameters["k"]["interval"][1] == np.inf
    assert found.parameters["k"]["interval"][0] == pytest.approx(np.log(9 / (3.7**0.5 + 1.96)), rel=0.01)


@pytest.mark.parametrize(
    ("equation", "formula", "value"),
    [("c_t = -p*c/q", "p/q", 0.7), ("c_t = -p*c - q*c", "p + q", 0.7), ("c_t = -p*q^2*c", "p*q^2", 0.7)],
)
def test_the_combination_that_is_known(equation, formula, value, lumped, noisy, decay):
    data = {"t": T, "c": noisy(CURVE, 0.02)}
    found = pdesmith.fit(lumped(equation, {"p": 1, "q": 1, "a": 1}, {"c": "a"}, 10), data, starts=1)
    plain = pdesmith.fit(decay, data, starts=1).parameters
    assert found.status == "unidentifiable" and formula in found.message
    assert found.combinations[formula]["is_exact"] and found.parameters["p"]["standard_error"] is None
    assert found.combinations[formula]["value"] == pytest.approx(value, abs=3 * plain["k"]["standard_error"])
    assert found.parameters["a"]["interval"] == pytest.approx(plain["a"]["interval"], rel=1e-3)


def test_a_second_minimum(lumped, noisy):
    """Absorption and elimination can change places, if the volume changes with them."""
    equations, t = ["g_t = -ka*g", "c_t = ka*g/V - ke*c"], np.linspace(0.3, 20, 16)
    data = {"t": t, "c": noisy(12 * (np.exp(-0.2 * t) - np.exp(-1.2 * t)), 0.05)}
    problem = lumped(equations, {"ka": 1, "ke": 0.1, "V": 5}, {"g": 100, "c": 0}, 20)
    found = pdesmith.fit(problem, data)
    assert found.status == "unidentifiable"
    assert found.alternatives == [pytest.approx({"ka": 0.2, "ke": 1.2, "V": 10 / 6}, rel=0.05)]
    assert pdesmith.fit(problem.replaced(fit=problem.document["fit"] | {"ka": [0.5, 9]}), data, starts=3).ok


def test_a_value_on_its_bound(decay, noisy):
    found = pdesmith.fit(
        decay.replaced(fit={"k": [0.8, 2], "a": [0, 9]}), {"t": T, "c": noisy(CURVE, 0.02)}, starts=1
    )
    assert found.parameters["k"]["value"] == pytest.approx(0.8) and "rests on its bound" in found.warnings[0]


def test_stated_uncertainty(decay, noisy, agrees):
    spread = 0.01 + T / 100
    data = {"t": T, "c": noisy(CURVE, spread), "sd": spread}
    found = pdesmith.fit(decay, data, uncertainty="sd", starts=1)
    agrees(found, lambda k, a: (a * np.exp(-k * T) - data["c"]) / spread, {"k": 0.7, "a": 3}, is_stated=True)
    assert pdesmith.fit(decay, data | {"sd": spread / 3}, uncertainty="sd", starts=1).status == "poor_fit"


@pytest.mark.parametrize("noise", ["poisson", "relative"])
def test_maximum_likelihood(noise, decay):
    random = np.random.default_rng(1)
    law = {"poisson": stats.poisson, "relative": lambda mean: stats.gamma(100, scale=mean / 100)}[noise]
    readings = law(20 * CURVE).rvs(random_state=random)

    def cost(p):
        fitted = law(p[1] * np.exp(-p[0] * T))
        return -(fitted.logpmf if noise == "poisson" else fitted.logpdf)(readings).sum()

    found = pdesmith.fit(decay, {"t": T, "c": readings}, noise=noise, starts=1)
    assert found.ok and not found.warnings
    for one, value in zip(
        found.parameters.values(), minimize(cost, [0.7, 60], method="Nelder-Mead").x, strict=True
    ):
        assert one["value"] == pytest.approx(value, abs=one["standard_error"] / 20)


def test_outliers(decay, noisy):
    data = {"t": T, "c": noisy(CURVE, 0.02) + 2 * (np.arange(25) == 6)}
    plain, robust = (pdesmith.fit(decay, data, robust=robust, starts=1) for robust in (False, True))
    assert abs(plain.problem.parameters["k"] - 0.7) > 0.05 and "at t = 1.5" in plain.warnings[-1]
    assert robust.ok and robust.problem.parameters["k"] == pytest.approx(0.7, abs=0.015)


def test_quantities_with_their_own_noise(lumped, noisy):
    problem = lumped(["c_t = -k*c", "p_t = 100*k*c"], {"k": 1}, {"c": 3, "p": 0}, 6)
    data = {"t": T, "c": noisy(CURVE, 0.002), "p": noisy(300 - 100 * CURVE, 5)}
    equal, separate = (pdesmith.fit(problem, data, noise=noise, starts=1) for noise in ("equal", "separate"))
    assert "p scatters" in equal.warnings[-1] and not separate.warnings
    expected = 0.002 / np.linalg.norm(T * CURVE)
    assert separate.parameters["k"]["standard_error"] == pytest.approx(expected, rel=0.3)


def test_a_wrong_equation_needs_evidence_to_be_a_poor_fit(decay, noisy):
    alone = pdesmith.fit(decay, {"t": T, "c": noisy(CURVE + 0.3, 0.01)}, starts=1)
    (low, high), (least, most) = (alone.parameters["k"][key] for key in ("interval", "widened_interval"))
    assert alone.ok and "pattern" in alone.warnings[0] and least < low < high < most
    t = np.repeat(T[::3], 3)
    repeated = {"t": t, "c": noisy(3 * np.exp(-0.7 * t) + 0.3, 0.01)}
    assert pdesmith.fit(decay, repeated, starts=1).status == "poor_fit"
    assert pdesmith.fit(decay, {"t": t, "c": noisy(3 * np.exp(-0.7 * t), 0.01).round(1)}, starts=1).ok


def test_bands_and_the_next_reading(lumped, noisy):
    """With one parameter, each error is its standard error times a known slope."""
    tables = {"outputs": {"twice": "2*c"}, "events": {"half": "c = 1.5"}}
    problem = lumped("c_t = -k*c", {"k": 1}, {"c": 3}, 6, **tables)
    found = pdesmith.fit(problem, {"t": T[12:], "c": noisy(CURVE[12:], 0.01)}, starts=1, times=[1, 2])
    k, error = (found.parameters["k"][key] for key in ("value", "standard_error"))
    slopes = 3 * np.array([1, 2]) * np.exp(-k * np.array([1, 2]))
    assert found.predict("c", t=[1, 2])["standard_error"] == pytest.approx(error * slopes, rel=1e-3)
    assert found.outputs["twice"]["standard_error"] == pytest.approx(2 * error * slopes, rel=1e-3)
    assert found.events["half"]["standard_error"] == pytest.approx(error * np.log(2) / k**2, rel=1e-2)
    assert found.next_reading["at"]["t"] == pytest.approx(1 / k, abs=0.1)


@pytest.mark.parametrize(("floor", "verdict"), [(0.1, "the data favour rival 1"), (0, "cannot tell")])
def test_rivals(floor, verdict, decay, lumped, noisy):
    rival = lumped("c_t = k*(b - c)", {"k": 1, "a": 1, "b": 0.5}, {"c": "a"}, 10)
    found = pdesmith.fit(decay, {"t": T, "c": noisy(CURVE + floor, 0.01)}, rivals=[rival], starts=1)
    assert found.verdict.startswith(verdict)


def test_intervals_cover_the_truth():
    """Of 30 intervals that each hold with a chance of 95%, fewer than 25 do once in 300 times."""
    trial = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/bench_coverage.py"))
    covered = [
        holds for seed in range(15) for holds in trial["trial"](trial["fin"], 1000 + seed, starts=1)[1]
    ]
    assert len(covered) == 30 and sum(covered) >= 25
