"""Finalists fitted to raw readings: time series by multiple shooting, and short data on a line."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

import pdesmith
from pdesmith.discovery.measurement.variance import VarianceLaw, inflation_of, pattern_in


def simulated(rate, start, t):
    return solve_ivp(rate, (t[0], t[-1]), start, "DOP853", t, rtol=1e-10, atol=1e-12).y


def noise(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def failed(result):
    return [check["name"] for check in result.checks if not check["passed"]]


def test_twenty_uneven_readings_give_what_scipy_fits():
    t = np.sort(np.append(0, np.random.default_rng(1).uniform(0, 12, 21)))

    def logistic(p):
        return simulated(lambda _, u: p[0] * u + p[1] * u * u, p[2:], t)[0]

    u = logistic([0.9, -0.09, 0.2]) + 0.03 * noise(22)
    result = pdesmith.discover({"t": t, "u": u}, fields="u")
    fit = least_squares(lambda p: logistic(p) - u, [0.9, -0.09, 0.2], diff_step=1e-6)
    errors = np.sqrt(np.linalg.inv(fit.jac.T @ fit.jac).diagonal() * 2 * fit.cost / 19)
    terms = sorted(result.terms, key=lambda term: term["term"])
    assert result.ok and [term["term"] for term in terms] == ["u", "u^2"]
    assert [term["coefficient"] for term in terms] == pytest.approx(fit.x[:2], rel=2e-4)
    assert [term["standard_error"] for term in terms] == pytest.approx(errors[:2], rel=0.25)


def test_chaos_under_relative_noise(coefficients):
    t = np.linspace(0, 6, 400)
    states = simulated(
        lambda _, s: [10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 2.5 * s[2]], [1, 3, 9], t
    )
    data = dict(zip("uvw", states * (1 + 0.03 * noise(states.shape)), strict=True))
    result = pdesmith.discover(data | {"t": t}, fields=list("uvw"))
    assert result.ok and "relative to the reading" in str(result)
    assert coefficients(result, "v") == pytest.approx({"u": 28, "v": -1, "u*w": -1}, rel=0.02)


def test_a_saturating_rate_has_an_error_for_its_constant():
    t = np.linspace(0, 10, 200)
    u = simulated(lambda _, u: -1.5 * u / (1 + 0.8 * u), [8], t)[0] + 0.02 * noise(200)
    result = pdesmith.discover({"t": t, "u": u}, fields="u")
    ((constant,),) = [term["constants"] for term in result.terms]
    assert result.ok and abs(constant["value"] - 0.8) < 3 * constant["standard_error"] < 0.1


def test_a_rayleigh_oscillator_is_no_dry_friction(coefficients):
    t = np.linspace(0, 25, 500)
    u = simulated(lambda _, s: [s[1], -s[0] + 0.6 * s[1] - 0.3 * s[1] ** 3], [0.1, 0], t)[0]
    result = pdesmith.discover({"t": t, "u": u + 0.02 * noise(500)}, fields="u")
    assert result.ok and coefficients(result) == pytest.approx({"u": -1, "u_t": 0.6, "u_t^3": -0.3}, rel=0.05)


def test_a_narrow_range_does_not_fix_a_power():
    t = np.linspace(0, 5, 300)
    u = simulated(lambda _, u: 0.04 * u**1.5, [2], t)[0]
    assert pdesmith.discover({"t": t, "u": u + 0.03 * noise(300)}, fields="u").status == "ambiguous"


def test_short_records_are_accepted_only_by_simulation():
    t = np.linspace(0, 8, 30)
    data = {"t": t, "u": 3 * np.exp(-0.5 * t) + 0.001 * noise(30)}
    assert pdesmith.discover(data, fields="u").ok
    assert pdesmith.discover(data, fields="u", simulation_seconds=0).status == "exhausted"
    kinked = data | {"u": data["u"] + 0.3 * np.maximum(t - 4, 0) * np.sin(3 * t)}
    assert not pdesmith.discover(kinked, fields="u", simulation_seconds=1).ok


def test_hares_and_lynx(public_data, coefficients):
    result = pdesmith.discover(public_data / "lynx_hare.csv")
    assert coefficients(result, "Hare").keys() == {"Hare", "Hare*Lynx"}
    assert coefficients(result, "Lynx").keys() == {"Lynx", "Hare*Lynx"}


def test_five_frames(find, coefficients):
    t, x = np.linspace(0, 2, 5), np.linspace(0, 2 * np.pi, 80, endpoint=False)
    waves = [np.exp(-0.1 * k * k * t[:, None]) * np.sin(k * (x - 0.3 * t[:, None]) + k) for k in (1, 2, 3, 4)]
    result = find({"u": sum(waves) + 0.02 * noise((5, 80)), "t": t, "x": x})
    assert result.ok and coefficients(result) == pytest.approx({"u_xx": 0.1, "u_x": -0.3}, rel=0.02)


def test_eight_sensors_on_a_rod(find, coefficients):
    t, x = np.linspace(0, 10, 120), np.linspace(0, 1.4, 8)
    waves = [np.exp(1j * w * t[:, None] - np.sqrt(1j * w / 0.5) * x).real for w in (0.7, 1.9)]
    result = find({"u": sum(waves) + 0.005 * noise((120, 8)), "t": t, "x": x})
    assert result.ok and coefficients(result) == pytest.approx({"u_xx": 0.5}, rel=0.02)


@pytest.mark.parametrize("power", [0, 1, 2])
def test_the_law_of_the_variance(power):
    signal = np.geomspace(0.01, 10, 400)
    assert VarianceLaw.likeliest(signal ** (power / 2) * noise(400), signal).power == power


def test_a_pattern_is_told_from_noise():
    assert max(pattern_in(noise(count, seed)) for count in (12, 50, 500) for seed in range(100)) < 3.5
    wavy = noise(500) + 0.5 * np.sin(np.linspace(0, 9, 500))
    assert pattern_in(wavy) > 3.5 and inflation_of([wavy]) > 1.1 > inflation_of([noise(5000)])


def test_counts_at_random_times(coefficients):
    random = np.random.default_rng(3)
    t = np.sort(np.append(0, random.uniform(0, 30, 150)))
    states = simulated(
        lambda _, s: [0.9 * s[0] - 0.003 * s[0] * s[1], 0.001 * s[0] * s[1] - 0.6 * s[1]], [900, 120], t
    )
    result = pdesmith.discover(dict(zip("uv", random.poisson(states), strict=True), t=t), fields=["u", "v"])
    assert result.ok and coefficients(result) == pytest.approx({"u": 0.9, "u*v": -0.003}, rel=0.05)


def test_a_held_input_that_noise_hides():
    t = np.arange(0, 3000, 10.0)
    power, u, decay = 50.0 * (t // 400 % 2) + 20 * (t // 270 % 2), [22.0], np.exp(-0.08)
    for value in power[:-1]:
        u.append(decay * u[-1] + (1 - decay) * (22 + 1.5 * value))
    result = pdesmith.discover({"t": t, "u": u + 0.5 * noise(300), "f": power}, fields="u", inputs="f")
    truth = {"1": 0.176, "u": -0.008, "f": 0.012}
    assert result.ok and "f is held" in str(result)
    assert all(
        abs(term["coefficient"] - truth[term["term"]]) < 3 * term["standard_error"] for term in result.terms
    )


def test_radiation_over_a_few_degrees_is_no_sixth_power():
    t = np.linspace(0, 900, 100)
    u = simulated(lambda _, u: -2e-12 * (u**4 - 295.0**4), [420], t)[0]
    for seed in range(3):
        result = pdesmith.discover({"t": t, "u": u + 0.15 * noise(100, seed)}, fields="u")
        assert not result.ok and (len(result.terms) > 1 or "range" in failed(result))


@pytest.mark.parametrize("count", [20, 200])
def test_two_rates_of_decay_are_no_law_of_second_order(count):
    t = np.linspace(0, 8, count)
    records = [{"t": t, "u": 3 * np.exp(-rate * t) + 0.01 * noise(count, int(rate))} for rate in (0.5, 1)]
    assert not pdesmith.discover(records, fields="u", rounds=1, simulation_seconds=2).ok


def test_a_taylor_series_is_no_law():
    t = np.linspace(0, 6, 400)
    u = simulated(lambda _, u: 1 / (1 + u**2) ** 1.5 - 0.9 * np.sqrt(u), [0.9], t)[0]
    assert not pdesmith.discover({"t": t, "u": u}, fields="u").ok


def test_two_whole_powers_do_not_pass_for_a_real_one():
    t = np.linspace(0, 8, 25)
    u = simulated(lambda _, u: -0.5 * u**1.15, [4], t)[0]
    result = pdesmith.discover({"t": t, "u": u + 0.02 * u.std() * noise(25, 7)}, fields="u")
    assert result.status == "ambiguous"
    assert "u^1.1" in str(result)
