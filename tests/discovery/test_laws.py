"""The built-in search finds the law, with its coefficients, and with honest error bars."""

import numpy as np
import pytest

import pdesmith

BURGERS = {"u*u_x": -1, "u_xx": 0.3}
LAWS = {
    "burgers": BURGERS,
    "bbm": {"u_xxt": 0.2, "u_x": -1, "u*u_x": -1},
    "swift_hohenberg": {"u": -0.7, "u_xx": -2, "u_xxxx": -1, "u^3": -1},
    "ginzburg_landau": {"u": 1, "u_xx": 0.1 + 0.05j, "u*abs(u)^2": -1 + 1.2j},
    "heat_in_a_box": {"u_xx": 0.1},
    "plucked_string": {"u_xx": 4},
    "harmonic": {"u_yy": -1},
    "faint_damping": {"u*u_x": -1, "u_xx": 0.2, "u": -0.002},
    "growth": {"u_xx": 0.2, "u_x^2": 0.25},
}


@pytest.mark.parametrize("name", LAWS)
def test_clean_data(case, find, coefficients, name):
    result = find(case(name))
    assert result.status == "accepted"
    assert coefficients(result) == pytest.approx(LAWS[name], rel=1e-3)


@pytest.mark.parametrize(
    ("name", "noise"),
    [("burgers", 0.3), ("ginzburg_landau", 0.05), ("plucked_string", 0.1), ("growth", 0.05)],
)
def test_noisy_data(case, find, coefficients, name, noise):
    assert coefficients(find(case(name, noise))) == pytest.approx(LAWS[name], rel=0.2 * noise + 0.01)


@pytest.mark.parametrize(
    ("name", "start", "weight", "rate"), [("sine_gordon", "u_tt =", -1, 1), ("forced", "u_t =", 0.5, 2)]
)
def test_a_constant_inside_a_function_is_fitted(case, find, coefficients, name, start, weight, rate):
    result = find(case(name))
    [(term, coefficient)] = [item for item in coefficients(result).items() if item[0].startswith("sin")]
    assert result.ok and result.equations[0].startswith(start)
    assert (coefficient, float(term[4:].split("*")[0])) == pytest.approx((weight, rate), rel=1e-4)


def test_two_species_in_a_plane(case, find, coefficients):
    result = find(case("two_species"))
    assert result.ok
    assert coefficients(result) == pytest.approx(
        {"u_xx": 0.1, "u_yy": 0.1, "u": 1, "u^3": -1, "v": -1}, rel=1e-3
    )
    assert coefficients(result, "v") == pytest.approx(
        {"v_xx": 0.05, "v_yy": 0.05, "u": 0.5, "v": -0.3}, rel=1e-3
    )


def test_three_space_dimensions(find, coefficients):
    t, x = np.linspace(0, 1, 16), np.linspace(0, 2, 18)
    mesh, random = np.ix_(t, x, x, x), np.random.default_rng(0)
    u = sum(
        np.exp(-0.2 * (k @ k) * mesh[0]) * np.sin(k[0] * mesh[1] + k[1] * mesh[2] + k[2] * mesh[3] + k.sum())
        for k in random.uniform(-2, 2, (12, 3))
    )
    result = find({"u": u, "t": t, "x": x, "y": x, "z": x})
    assert coefficients(result) == pytest.approx(dict.fromkeys(["u_xx", "u_yy", "u_zz"], 0.2), rel=1e-4)


def test_a_measured_input_gets_no_equation(coefficients):
    x, t = np.linspace(0, 3, 60), np.linspace(0, 2, 50)
    t2 = t[:, None]
    modes = [(1, np.sin(3 * t2), 3 * np.cos(3 * t2)), (3, t2**2, 2 * t2), (4.5, np.exp(-t2), -np.exp(-t2))]
    u = sum(size * np.sin(k * x + k) for k, size, _ in modes)
    forcing = sum((rate + 0.1 * k * k * size) * np.sin(k * x + k) for k, size, rate in modes)
    data = {"u": u, "f": forcing / 2, "t": t, "x": x}
    result = pdesmith.discover(data, fields=["u"], inputs=["f"], axes="t,x")
    assert coefficients(result) == pytest.approx({"u_xx": 0.1, "f": 2}, rel=1e-4)


def test_the_error_of_the_datas_own_scheme_is_mentioned_and_left_out(case, find, coefficients):
    result = find(case("coarse_fisher"))
    assert result.ok and "finite-difference" in str(result)
    assert coefficients(result) == pytest.approx({"u_xx": 0.1, "u": 1, "u^2": -1}, rel=1e-4)


@pytest.mark.parametrize(("noise", "length", "time", "size"), [(0, 1e6, 1e-6, 1e6), (0.05, 1e-6, 1e6, 1e-6)])
def test_units_change_only_the_coefficients(case, find, coefficients, noise, length, time, size):
    data = case("burgers", noise)
    plain = coefficients(find(data))
    result = find({"u": data["u"] * size, "x": data["x"] * length, "t": data["t"] * time})
    scaled = {"u*u_x": plain["u*u_x"] * length / time / size, "u_xx": plain["u_xx"] * length**2 / time}
    assert result.ok and coefficients(result) == pytest.approx(scaled, rel=1e-5, abs=0)


@pytest.mark.parametrize("seconds", [0, 6])
def test_standard_errors_have_the_size_of_the_errors(case, find, seconds):
    results = [find(case("burgers", 0.1, seed), simulation_seconds=seconds) for seed in range(4)]
    errors = [(t["coefficient"] - BURGERS[t["term"]]) / t["standard_error"] for r in results for t in r.terms]
    assert 0.4 < np.sqrt(np.mean(np.square(errors))) < 1.6
    assert all(("simulated and fitted" in str(r.to_dict()["notes"])) == bool(seconds) for r in results)


def test_noise_that_grows_with_the_signal(case, find, coefficients):
    data = case("burgers")
    data["u"] = data["u"] * (1 + 0.1 * np.random.default_rng(0).normal(size=data["u"].shape))
    result = find(data)
    assert result.ok and coefficients(result) == pytest.approx(BURGERS, rel=0.02)


def test_finite_differences_serve_on_clean_data(case, find, coefficients):
    assert coefficients(find(case("burgers"), finite_differences=True, rounds=1)) == pytest.approx(
        BURGERS, rel=1e-3
    )


def test_held_out_time_is_predicted_by_the_law_and_not_by_a_wrong_one(case, find):
    right = find(case("burgers")).to_dict()["prediction"]
    wrong = find(case("burgers"), forbid=["u*u_x"], rounds=1).to_dict()["prediction"]
    assert right["error"] < 1e-3 * right["unchanged"]
    assert wrong is None or wrong["error"] > 10 * right["error"]


@pytest.mark.parametrize(
    ("file", "law"),
    [
        ("kdv_pinn.mat", {"u*u_x": -1, "u_xxx": -0.0025}),
        ("fisher.mat", {"u_xx": 0.02, "u": 10, "u^2": -10}),
    ],
)
def test_public_files(public_data, coefficients, file, law):
    result = pdesmith.discover(public_data / file)
    assert result.ok and coefficients(result) == pytest.approx(law, rel=1e-4)
