"""Ordinary differential equations from time series, simulated here by SciPy or measured by others."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.signal import lfilter

import pdesmith


def drive(t):
    return np.sin(1.1 * t) + 0.7 * np.sin(2.3 * t + 1) + 0.5 * np.sin(0.37 * t)


def simulated(rate, start, t):
    return solve_ivp(rate, (0, t[-1]), start, "DOP853", t, rtol=1e-10, atol=1e-12).y


def duffing(t=None, start=(0, 0), damping=0.2):
    t = np.linspace(0, 100, 2001) if t is None else t
    u, _ = simulated(lambda t, s: [s[1], -damping * s[1] - s[0] - 0.5 * s[0] ** 3 + drive(t)], start, t)
    return {"t": t, "u": u, "f": drive(t)}


DUFFING = {"u": -1, "u^3": -0.5, "u_t": -0.2, "f": 1}


def shaken(data, share, seed=0):
    return data | {
        "u": data["u"] + share * data["u"].std() * np.random.default_rng(seed).normal(size=len(data["t"]))
    }


def find(data, **options):
    return pdesmith.discover(data, fields="u", inputs="f", **options)


@pytest.mark.parametrize(("noise", "tolerance"), [(0, 1e-6), (0.03, 0.02)])
def test_a_driven_oscillator(coefficients, noise, tolerance):
    result = find(shaken(duffing(), noise))
    assert result.ok and result.to_dict()["misfit"] is None
    assert coefficients(result) == pytest.approx(DUFFING, rel=tolerance)
    assert all(
        abs(t["coefficient"] - DUFFING[t["term"]]) < 5 * t["standard_error"] + 1e-6 for t in result.terms
    )


def test_predators_and_prey(coefficients):
    t = np.linspace(0, 30, 601)
    u, v = simulated(lambda t, s: [s[0] - 0.5 * s[0] * s[1], 0.3 * s[0] * s[1] - 0.8 * s[1]], [5, 1], t)
    result = pdesmith.discover({"t": t, "u": u, "v": v})
    assert result.ok and coefficients(result) == pytest.approx({"u": 1, "u*v": -0.5}, rel=1e-5)
    assert coefficients(result, "v") == pytest.approx({"v": -0.8, "u*v": 0.3}, rel=1e-5)


def test_an_uneven_clock_with_gaps_and_spikes(coefficients):
    random = np.random.default_rng(1)
    data = shaken(duffing(np.sort(np.append(0, random.uniform(0, 100, 3000)))), 0.005)
    data["u"][random.choice(3001, 20)] += 5
    data["u"][1000:1200] = np.nan
    result = find(data)
    assert result.ok and coefficients(result) == pytest.approx(DUFFING, rel=0.02)
    assert "spikes in u were left out" in str(result)


def test_errors_that_are_not_white_are_reported_as_a_misfit(coefficients):
    data = duffing()
    wander = lfilter(np.hanning(30), 1, np.random.default_rng(0).normal(size=2001))
    result = find(data | {"f": data["f"] + 0.02 * wander / wander.std()})
    assert result.ok and coefficients(result) == pytest.approx(DUFFING, rel=0.02)
    rate = np.gradient(np.gradient(data["u"], data["t"]), data["t"])
    assert result.to_dict()["misfit"] == pytest.approx(0.02 / rate.std(), rel=0.3)


def test_stated_uncertainties_discount_a_bad_stretch(coefficients):
    data = duffing()
    sigma = np.where(data["t"] < 50, 0.002, 0.3)
    data["u"] = data["u"] + sigma * np.random.default_rng(0).normal(size=len(sigma))
    result = find(data | {"sigma": sigma}, uncertainty="sigma")
    assert coefficients(result) == pytest.approx(DUFFING, rel=0.005)


def test_a_record_that_disagrees_is_pointed_out():
    result = find([duffing(), duffing(start=(1, 0), damping=0.4), duffing(start=(-1, 1))])
    assert result.status == "exhausted"
    assert [one["agrees"] for one in result.data_sets] == [True, False, True]


def swinging(spring):
    t = np.linspace(0, 80, 2001)
    u, _ = simulated(lambda t, s: [s[1], -0.05 * s[1] - spring(s[0]) - 0.3 * s[0] * abs(s[0])], [3, 0], t)
    return {"t": t, "u": u}


@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_law_outside_the_grammar_is_not_accepted(noise):
    data = swinging(lambda u: u + 2 * u * np.exp(-4 * (u - 0.5) ** 2))
    assert not pdesmith.discover(shaken(data, noise), rounds=1).ok


@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_hard_limit_is_not_accepted_as_a_soft_one(noise):
    result = pdesmith.discover(shaken(swinging(lambda u: np.clip(4 * u, -1, 1)), noise), rounds=1)
    assert not result.ok or "min(" in result.equations[0]


@pytest.mark.parametrize(
    "made", [lambda e: e, np.cumsum, lambda e: 0 * e + 1], ids=["noise", "walk", "still"]
)
def test_chance_and_rest_have_no_law(made):
    u = made(np.random.default_rng(1).normal(size=600))
    assert (
        pdesmith.discover({"t": np.linspace(0, 6, 600), "u": u}, fields="u", rounds=1).status == "exhausted"
    )


def test_a_short_record_is_refused():
    with pytest.raises(pdesmith.InputError, match="a time series needs 10"):
        pdesmith.discover({"t": np.arange(9.0), "u": np.sin(np.arange(9.0))})


def test_the_problem_file_follows_the_record(tmp_path):
    data = duffing(np.linspace(0, 40, 801))
    solution = pdesmith.solve(find(data).save_problem(tmp_path), frames=801)
    assert np.abs(np.ravel(solution.evaluate("u")) - data["u"]).max() < 1e-3


def test_the_measured_pendulum(public_data, coefficients):
    result = pdesmith.discover(
        public_data / "lab_pendulum.mat", fields="Y_id[*][0]", coords={"t": "Time_id[*]"}
    )
    (sine, weight), damping = (
        max(coefficients(result).items(), key=lambda item: item[1]),
        coefficients(result)["u_t"],
    )
    assert result.ok and len(result.terms) == 2 and sine.startswith("sin(")
    assert (weight, damping) == (pytest.approx(64.06, rel=1e-3), pytest.approx(-0.058, rel=0.1))


def test_a_switched_heater_is_of_first_order(coefficients):
    """The derivative of the law fits too, and must not be preferred. Held inputs lag by half a sample."""
    t = np.arange(0, 21_600, 10.0)
    power, room = 40.0 * (t // 1500 % 3 == 0) + 15 * (t // 2200 % 2), 20 + 3 * np.sin(t / 2500)
    decay = np.exp(-10 / 900)  # exact for inputs that are held between samples
    water = 20 + lfilter([0, 1 - decay], [1, -decay], room - 20 + 0.45 * power)
    water = water + 0.05 * np.random.default_rng(0).normal(size=len(t))
    result = pdesmith.discover({"t": t, "u": water, "a": room, "p": power}, fields="u", inputs=["a", "p"])
    assert result.ok and coefficients(result) == pytest.approx(
        {"u": -1 / 900, "a": 1 / 900, "p": 5e-4}, rel=0.03
    )


def test_dry_friction_is_found_and_not_taken_for_a_drive(coefficients):
    t = np.linspace(0, 30, 1501)
    u, _ = simulated(lambda t, s: [s[1], -4 * s[0] - 0.08 * np.tanh(200 * s[1])], [1, 0], t)
    result = pdesmith.discover(shaken({"t": t, "u": u}, 0.01), fields="u")
    assert result.ok and coefficients(result) == pytest.approx({"u": -4, "sign(u_t)": -0.08}, rel=0.02)
