"""Gaps, outliers, regions, point clouds and uncertainties. The fields are closed forms."""

import pickle

import numpy as np
import pytest
import sympy as sp
import xarray as xr
from scipy.ndimage import gaussian_filter

from pdesmith.discovery import DataDiagnostics, Discovery, SampledFields, Settings
from pdesmith.discovery.dispatch import investigate
from pdesmith.discovery.hypotheses import read_candidate
from pdesmith.discovery.sampling.roughness import with_rough_errors
from pdesmith.discovery.weak import WeakSystem
from pdesmith.errors import InputError

TIMES, PLACES = np.linspace(0, 2, 61), np.linspace(0, 6, 80)
T, X = np.meshgrid(TIMES, PLACES, indexing="ij")
BURGERS = {"u_xx": 0.3, "u*u_x": -1}


def burgers(t, x):
    """By the Cole-Hopf transform."""
    waves = [(k, a * np.exp(-0.3 * k * k * t), k * x + phase) for k, a, phase in [(1, 0.9, 0), (2, 0.5, 1)]]
    heat = 1.7 + sum(a * np.cos(angle) for _, a, angle in waves)
    return 0.6 * sum(k * a * np.sin(angle) for k, a, angle in waves) / heat


def two_solitons(t, x):
    """Hirota's solution of u_t = -6*u*u_x - u_xxx: 2*log(f)_xx, with f a sum of exponentials."""
    first, second = np.exp(1.6 * (x + 3) - 1.6**3 * t), np.exp(x - t)
    parts = [(0, 1), (1.6, first), (1, second), (2.6, (0.6 / 2.6) ** 2 * first * second)]
    f, slope, curvature = (sum(k**order * part for k, part in parts) for order in range(3))
    return 2 * (curvature / f - (slope / f) ** 2)


def harmonic(x, y):
    z = x + 1j * y
    return (np.log(z + 1.4 + 0.3j) + 0.3 * z**4 + 0.3 * np.exp(2 * z)).real


def record(u, deviations=None, source=None, **coordinates):
    """A cloud if the coordinates are as long as `u`, and otherwise a grid."""
    is_cloud = u.ndim < len(coordinates)
    dims = ["point"] if is_cloud else list(coordinates)
    dataset = xr.Dataset(
        {"u": (dims, u, {"role": "field"})},
        {name: ("point" if is_cloud else name, nodes) for name, nodes in coordinates.items()},
    )
    if deviations is not None:
        dataset["sd"] = dims, deviations, {"role": "uncertainty", "of": "u"}
    if source is not None:
        dataset["f"] = dims, source, {"role": "input"}
    return dataset


def sampled(u, **options):
    return SampledFields.from_dataset(
        record(u, **({"t": TIMES, "x": PLACES} if "x" not in options else {}), **options)
    )


def found(samples):
    return Discovery(investigate([samples], Settings(rounds=1, simulation_seconds=0)))


def assert_law(samples, law, tolerance):
    result = found(samples)
    assert result.status == "accepted"
    assert {term["term"]: term["coefficient"] for term in result.terms} == pytest.approx(law, rel=tolerance)
    return result


def noisy(u, share, random):
    return u + share * np.nanstd(u) * random.normal(size=u.shape)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_burgers_from_scattered_noisy_samples(random):
    t, x = random.random((2, 5000)) * [[2], [6]]
    samples = pickle.loads(pickle.dumps(sampled(noisy(burgers(t, x), 0.05, random), t=t, x=x)))
    assert_law(samples, BURGERS, 0.03)
    assert samples.deviation("u") == pytest.approx(0.05 * burgers(t, x).std(), rel=0.06)
    assert samples.inside is None
    assert not samples.is_complete


@pytest.mark.parametrize(("noise", "tolerance"), [(0, 1e-4), (0.02, 0.03)])
def test_kdv_with_gaps_and_outliers(random, noise, tolerance):
    t, x = np.linspace(-1, 2.5, 60), np.linspace(-10, 9, 120)
    u = noisy(two_solitons(t[:, None], x), noise, random)
    lot = random.random(u.shape)
    u = np.where(lot < 0.3, np.nan, u + (lot > 0.99) * random.choice([-3, -1, 1, 2], u.shape))
    samples = sampled(u, t=t, x=x)
    assert_law(samples, {"u_xxx": -1, "u*u_x": -6}, tolerance)
    assert f"Outliers left out of u: {np.sum(lot > 0.99)} of" in " ".join(samples.notes)


def test_outliers_of_any_size_and_place_are_replaced():
    u = burgers(T, X)
    spoilt = u.copy()
    spoilt[0, 40], spoilt[9, 9], spoilt[50, 60] = 5, -1e9, 9.97e36
    spoilt[30:33, 20] += 0.02
    assert sampled(spoilt).values["u"] == pytest.approx(u, abs=1e-3)


@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_front_is_no_outlier(random, noise):
    u = noisy(np.tanh((X - 2 - 0.9 * T) / 0.02), noise, random)
    assert sampled(u).is_complete
    u[random.random(u.shape) < 0.2] = np.nan
    assert "Outliers" not in " ".join(sampled(u).notes)


def test_a_lost_frame_leaves_an_uneven_grid_with_its_noise_measured(random):
    u = burgers(T, X) + 1e-3 * random.normal(size=T.shape)
    u[::5], u[:, 3::7] = np.nan, np.nan
    samples = sampled(u)
    assert samples.grid.shape == (48, 69)
    assert samples.deviation("u") == pytest.approx(1e-3, rel=0.1)


def test_windows_do_not_see_across_a_wall():
    """The two rooms hold different solutions, so any window over the wall would spoil the fit."""
    nodes = np.linspace(-1, 1, 70)
    x, y = np.meshgrid(nodes, nodes, indexing="ij")
    u = np.where(y > 0.1 * x, harmonic(x, y), harmonic(y, -x) + 3) + x**2
    u[(np.abs(y - 0.1 * x) < 0.06) | (x**2 + y**2 > 1.5)] = np.nan
    samples = sampled(u, x=nodes, y=nodes)
    assert np.array_equal(samples.inside, np.isfinite(u))
    assert_law(samples, {"u_yy": -1, "1": 2}, 1e-5)
    shown = DataDiagnostics(samples).plots(["field"])["field"][0][0].values
    assert np.array_equal(np.isnan(shown), np.isnan(u))


def test_poisson_with_a_measured_source_on_a_scattered_ring(random):
    x, y = random.uniform(-1, 1, (2, 2500))
    x, y = (c[np.abs(np.hypot(x, y) - 0.65) < 0.35] for c in (x, y))
    waves = np.sin(3 * x + y), 0.5 * np.cos(2 * x - 4 * y)
    samples = sampled(harmonic(x, y) + sum(waves), source=-10 * waves[0] - 20 * waves[1], x=x, y=y)
    radius = np.hypot(*samples.grid.mesh.values())
    assert not samples.inside[(radius < 0.25) | (radius > 1.05)].any()
    assert samples.inside[np.abs(radius - 0.65) < 0.25].all()
    assert_law(samples, {"u_yy": -1, "f": 1}, 1e-3)


def test_heat_from_sensors_that_stand_still(random):
    times, sites = np.linspace(0, 1, 14), random.uniform(-1, 1, (2, 150))
    t, (x, y) = np.repeat(times, 150), np.tile(sites, len(times))
    modes = [(1, 1, 2, 0.3), (0.8, 3, -1, 1), (0.6, -2, 4, 2), (0.5, 4.5, 2, 0.5), (0.7, 0.5, -3, 4)]
    u = sum(a * np.exp(-0.1 * (k * k + m * m) * t) * np.sin(k * x + m * y + p) for a, k, m, p in modes)
    samples = sampled(u, t=t, x=x, y=y)
    assert np.array_equal(samples.grid["t"].nodes, times)
    assert_law(samples, {"u_xx": 0.1, "u_yy": 0.1}, 1e-2)


def test_laplace_in_a_ball():
    nodes = np.linspace(-1, 1, 30)
    x, y, z = np.meshgrid(nodes, nodes, nodes, indexing="ij")
    u = 1 / np.sqrt((x - 1.7) ** 2 + y**2 + z**2) + 0.03 * np.sin(2 * x + 1) * np.sin(1.5 * y) * np.exp(
        2.5 * z
    )
    u[x**2 + y**2 + z**2 > 1.2] = np.nan
    assert_law(sampled(u, x=nodes, y=nodes, z=nodes), {"u_yy": -1, "u_zz": -1}, 1e-4)


def test_stated_uncertainties_mute_the_poor_samples(random):
    deviations = 0.003 * np.where(random.random(T.shape) < 0.3, 50, 1)
    u = burgers(T, X) + deviations * random.normal(size=T.shape)
    samples = sampled(u, deviations=10 * deviations)  # only their ratios are believed
    assert samples.deviation("u") == pytest.approx(0.003, rel=0.15)
    assert np.std(samples.smooth["u"] - burgers(T, X)) < 0.002  # unweighted, the noise is 0.08
    assert_law(samples, BURGERS, 0.02)


def test_gaps_leave_white_noise_of_the_size_that_is_claimed(random):
    """At the true coefficients, the whitened residual has unit variance."""
    u = np.where(random.random(T.shape) < 0.6, np.nan, noisy(burgers(T, X), 0.1, random))
    samples = sampled(u)
    candidate = read_candidate("u_t = a*u_xx + b*u*u_x", samples, "hypothesis")
    truth = np.array([0.3 if term.expression == sp.Symbol("u_xx") else -1 for term in candidate.terms])
    frame = WeakSystem(samples, candidate.target, differences=False).frame(candidate, truth)
    assert np.mean((frame.target - frame.columns(candidate.terms) @ truth) ** 2) == pytest.approx(1, abs=0.3)


def test_scattering_does_not_make_one_mode_decisive(random):
    t, x = random.random((2, 1500)) * [[2], [6]]
    assert found(sampled(noisy(np.exp(-t) * np.sin(x), 0.02, random), t=t, x=x)).status == "ambiguous"


@pytest.mark.parametrize("words", ["alike over", "not white"])
def test_correlated_noise_is_accepted_and_said(random, monkeypatch, words):
    if words == "not white":  # as for several fields, whose noise is judged by the residual alone
        monkeypatch.setattr("pdesmith.discovery.sampling.gridding.coloured", lambda *_: None)
    errors = gaussian_filter(random.normal(size=T.shape), 1)
    result = assert_law(sampled(burgers(T, X) + 0.004 * errors / errors.std()), BURGERS, 0.02)
    assert words in " ".join(result.to_dict()["notes"])


def is_rough(samples, equation):
    candidate = read_candidate(equation, samples, "hypothesis")
    system = WeakSystem(samples, candidate.target, differences=False)
    coefficients = system.neutral_frame(candidate.with_terms([])).plain_fit(candidate).coefficients
    return with_rough_errors(samples, candidate, coefficients) is not None


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize(
    ("name", "equation"),
    [("forced", "u_t = a*u*u_x + b*u_xx"), ("arctangent", "u_t = a*u_xx + b*u + c*u^3")],
)
def test_a_faulty_law_does_not_pass_for_rough_errors(case, name, equation, noise):
    assert not is_rough(sampled(**case(name, noise)), equation)


def test_an_uneven_medium_or_a_small_source_does_not_pass_for_rough_errors():
    stretched = X + 0.05 * np.sin(3 * X) + 0.01 * np.sin(7 * X)
    heat = sum(np.exp(-0.1 * k * k * T) * np.sin(k * stretched + k) for k in (1, 2, 3))
    assert not is_rough(sampled(heat), "u_t = a*u_xx")
    nodes = np.linspace(-1, 1, 90)
    x, y = np.meshgrid(nodes, nodes, indexing="ij")
    bump = 0.1 * np.exp(-100 * ((x - 0.2) ** 2 + y**2))
    assert not is_rough(sampled(harmonic(x, y) + bump, x=nodes, y=nodes), "u_xx = a*u_yy")


def test_a_time_series_is_left_as_it_is():
    u = np.array([0, 1, np.nan, 1e6, 2])
    assert np.array_equal(
        SampledFields.from_dataset(record(u, t=np.arange(5.0))).values["u"], u, equal_nan=True
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"u": T * np.nan}, "only 0 usable values"),
        ({"u": X, "deviations": 0 * X}, "uncertainty of u must be above zero"),
        ({"u": np.where(np.abs(X - 3 * T) < 0.3, burgers(T, X), np.nan)}, "too narrow"),
        ({"u": PLACES, "x": PLACES, "y": np.sin(PLACES)}, "only 80 usable values"),
        ({"u": np.arange(200.0), "x": np.arange(200.0), "y": np.arange(200.0)}, "on a line"),
    ],
)
def test_what_cannot_be_used_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        found(sampled(**options))
