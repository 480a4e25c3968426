"""Unknown coefficient fields. The data comes from SciPy's integrators and from closed forms."""

from functools import cache

import numpy as np
import pytest
import xarray as xr
from scipy.integrate import solve_ivp

import pdesmith
from pdesmith.discovery.coefficient_fields import declares_fields
from pdesmith.discovery.samples import SampledFields
from pdesmith.errors import InputError
from pdesmith.llm.scripted import Script

X = np.arange(80) * 2 * np.pi / 80
K = 0.1 + 0.05 * np.sin(X) + 0.03 * np.cos(3 * X)
STARTS = (
    np.sin(X) + 0.6 * np.cos(2 * X + 1) + 0.3 * np.sin(3 * X),
    np.cos(X + 0.4) - 0.5 * np.sin(3 * X + 1) + 0.4 * np.cos(4 * X),
    0.7 * np.sin(2 * X) + 0.5 * np.cos(X + 2) + 0.3 * np.cos(5 * X),
)


def d(u, order=1, axis=-1):
    k = 1j * np.fft.fftfreq(u.shape[axis], 1 / u.shape[axis])
    return np.moveaxis(np.fft.ifft(np.fft.fft(np.moveaxis(u, axis, -1)) * k**order).real, -1, axis)


def evolved(rate, start, end=2.0, frames=61):
    def flat(t, state):
        return np.ravel(rate(state.reshape(np.shape(start)), t))

    t = np.linspace(0, end, frames)
    solution = solve_ivp(flat, (0, end), np.ravel(start), "DOP853", t, rtol=1e-8, atol=1e-10)
    return t, solution.y.T.reshape(frames, *np.shape(start))


def line(t, u, x=X):
    return xr.Dataset({"u": (("t", "x"), u)}, {"t": t, "x": x})


def coarse_diffusion(u, _):
    between = (K + np.roll(K, -1)) / 2 * (np.roll(u, -1) - u)
    return (between - np.roll(between, 1)) / X[1] ** 2


RATES = {
    "diffusion": lambda u, t: d(K * d(u)),
    "uniform": lambda u, t: 0.1 * d(u, 2) + 0.5 * d(u),
    "other medium": lambda u, t: d(K[::-1] * d(u)),
    "changes late": lambda u, t: d(K * d(u)) - 0.5 * u / (1 + np.exp(40 * (1.85 - t))),
    "gusts": lambda u, t: 0.1 * d(u, 2) + (1 + 0.7 * np.sin(3 * t)) * d(u),
    "logistic": lambda u, t: 0.05 * d(u, 2) + 10 * K * u * (1 - u / 3),
    "saturating": lambda u, t: 0.1 * d(u, 2) - np.tanh(2 * u) + 0.5 * np.sin(2 * X),
    "coarse": coarse_diffusion,
}


@cache
def clean(name, start):
    if name == "waves":
        t, w = evolved(lambda w, _: [w[1], 10 * K * d(w[0], 2)], [STARTS[start], 0 * X], 5, 81)
        return line(t, w[:, 0])
    return line(*evolved(RATES[name], STARTS[start] / 2 + 1 if name == "logistic" else STARTS[start]))


def noisy(records, level=0.05):
    random = np.random.default_rng(0)
    return [r.assign(u=r.u + level * float(r.u.std()) * random.normal(size=r.u.shape)) for r in records]


def data(name, starts=(0, 1), level=0.05):
    return noisy([clean(name, start) for start in starts], level)


def terms(result):
    return {term["term"]: term["coefficient"] for term in result.terms}


def error(estimate, truth):
    return float(np.linalg.norm(estimate - truth) / np.linalg.norm(truth))


@pytest.fixture(scope="module")
def diffusion(tmp_path_factory):
    folder = tmp_path_factory.mktemp("media") / "found"
    return pdesmith.discover(data("diffusion"), unknown_fields=True, out=folder, report=False), folder


def test_the_search_finds_the_operator_and_its_field(diffusion):
    result, _ = diffusion
    assert result.status == "accepted"
    assert terms(result) == {"k*u_xx": 1, "k_x*u_x": 1}
    assert error(result.media.k, K) < 0.04
    assert 0.3 < np.sqrt(np.mean(((result.media.k - K) / result.media.k_error) ** 2)) < 2


def test_transfer_goes_both_ways_and_never_sees_the_sealed_time(diffusion):
    record = diffusion[0].to_dict()
    (audit,) = record["audit"]
    assert len(record["transfer"]) == 2 and all(way["r2"] > 0.99 for way in record["transfer"])
    assert audit["passed"]
    assert all(
        way["end"] < part["start"] for way, part in zip(record["transfer"], audit["sealed"], strict=True)
    )


def test_solve_reproduces_the_data_from_the_written_problem(diffusion):
    solution = pdesmith.solve(diffusion[1] / "problem.toml", rtol=1e-3, frames=61, points=81)
    assert solution.status == "converged"
    assert error(solution.to_xarray().u.values[:, :-1], clean("diffusion", 0).u.values) < 0.02


def test_a_uniform_medium_yields_constants():
    for options in {"unknown_fields": True}, {"hypotheses": ["u_t = dx(k(x)*u_x) + v(x)*u_x"]}:
        result = pdesmith.discover(data("uniform"), **options)
        assert result.status == "accepted" and result.media is None
        assert terms(result) == pytest.approx({"u_xx": 0.1, "u_x": 0.5}, rel=0.02)


@pytest.mark.parametrize(
    ("hypothesis", "name", "truth"),
    [
        ("u_t = D(x)*u_xx + D_x*u_x", "D", K),
        ("u_t + div(q(x)*grad(u)) = 0", "q", -K),
        ("u_t = dx(k(x)*u_x) + r(x)*u + c*u^2", "k", K),
    ],
)
def test_spellings_of_one_law_are_one_law(hypothesis, name, truth):
    result = pdesmith.discover(data("diffusion"), hypotheses=[hypothesis])
    assert result.status == "accepted" and not result.alternatives
    assert list(result.media) == [name] and len(result.terms) == 2
    assert error(result.media[name], truth) < 0.04


@pytest.mark.parametrize(
    ("hypothesis", "truth"),
    [("u_tt = c(x)^2*u_xx", np.sqrt(10 * K)), ("c(x)*u_tt = u_xx", 0.1 / K)],
)
def test_a_power_of_a_field_in_a_wave_equation(hypothesis, truth):
    result = pdesmith.discover(data("waves"), hypotheses=[hypothesis])
    assert result.status == "accepted"
    assert error(result.media.c, truth) < 0.02


def test_a_field_of_time():
    result = pdesmith.discover(data("gusts"), unknown_fields=True)
    assert result.status == "accepted" and set(terms(result)) == {"u_xx", "a*u_x"}
    assert error(result.media.a, 1 + 0.7 * np.sin(3 * result.media.t)) < 0.03


def test_two_terms_can_share_one_field():
    result = pdesmith.discover(data("logistic"), unknown_fields=True)
    assert result.status == "accepted"
    assert terms(result) == pytest.approx({"u_xx": 0.05, "r*u": 1, "r*u^2": -1 / 3}, rel=0.05)
    assert error(result.media.r, 10 * K) < 0.03


def test_a_function_is_found_in_place_of_its_series():
    result = pdesmith.discover(data("saturating", level=0.02), unknown_fields=True)
    (function,) = set(terms(result)) - {"u_xx", "s"}
    assert result.status == "accepted"
    assert float(function.removeprefix("tanh(").removesuffix("*u)")) == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize(("name", "level"), [("diffusion", 0), ("coarse", 0), ("coarse", 0.002)])
def test_the_errors_of_splines_and_schemes_do_not_become_terms(name, level):
    result = pdesmith.discover(data(name, level=level), unknown_fields=True)
    assert result.status == "accepted" and set(terms(result)) == {"k*u_xx", "k_x*u_x"}
    assert error(result.media.k, K) < 0.01


def test_three_data_sets_are_each_left_out_in_turn():
    result = pdesmith.discover(data("diffusion", (0, 1, 2)), unknown_fields=True)
    assert result.status == "accepted" and len(result.to_dict()["transfer"]) == 3


def test_gaps_and_a_masked_region():
    random = np.random.default_rng(1)
    for keep in (lambda r: random.random(r.u.shape) > 0.2, lambda r: abs(r.x - 2.4) > 0.4):
        result = pdesmith.discover(
            [r.assign(u=r.u.where(keep(r))) for r in data("diffusion")], unknown_fields=True
        )
        known = result.media.k_determined.values
        assert result.status == "accepted" and error(result.media.k[known], K[known]) < 0.08
    assert not result.media.k_determined.sel(x=2.4, method="nearest")


def test_a_plane_with_a_velocity_that_has_no_divergence():
    x = np.arange(28) * 2 * np.pi / 28
    column = x[:, None]
    a, b = 0.5 * np.sin(column) * np.cos(x), -0.5 * np.cos(column) * np.sin(x)

    def rate(u, _):
        return a * d(u, 1, 0) + b * d(u, 1, 1) + 0.1 * (d(u, 2, 0) + d(u, 2, 1))

    starts = np.sin(column + 1) + np.cos(2 * x - column), np.cos(x) + np.sin(2 * column + x)
    runs = (evolved(rate, start, 1.5, 31) for start in starts)
    records = [xr.Dataset({"u": (("t", "x", "y"), u)}, {"t": t, "x": x, "y": x}) for t, u in runs]
    result = pdesmith.discover(noisy(records), unknown_fields=True)
    assert result.status == "accepted" and set(terms(result)) == {"u_xx", "u_yy", "a*u_x", "b*u_y"}
    assert max(error(result.media.a, a), error(result.media.b, b)) < 0.1


def test_it_says_where_the_data_does_not_reach():
    starts = (np.exp(8 * (np.cos(X - centre) - 1)) for centre in (1.6, 2.0))
    records = noisy([line(*evolved(RATES["diffusion"], start, 1.0)) for start in starts], 0.02)
    result = pdesmith.discover(records, hypotheses=["u_t = dx(k(x)*u_x)"])
    determined = result.media.k_determined
    assert determined.sel(x=slice(1.2, 2.4)).all() and not determined.sel(x=slice(4.6, 5.4)).any()
    assert "does not determine k(x)" in str(result)


@pytest.mark.parametrize("hypothesis", ["u_t = k(x)*u_xx", "u_t = k(t)*u_xx", "u_t = a*u_xx + r(x)*u + s(x)"])
def test_a_wrong_operator_is_not_accepted(hypothesis):
    result = pdesmith.discover(data("diffusion"), hypotheses=[hypothesis])
    assert result.status == "exhausted"
    assert not any("k_x" in equation for equation in result.equations)
    assert result.alternatives == ["u_t = k*u_xx + k_x*u_x"]


def test_a_law_that_changes_in_the_sealed_interval_fails_its_audit():
    result = pdesmith.discover(data("changes late"), unknown_fields=True)
    assert set(terms(result)) == {"k*u_xx", "k_x*u_x"}
    assert result.status == "exhausted" and "fails its audit" in result.message


def test_different_media_do_not_transfer():
    result = pdesmith.discover(noisy([clean("diffusion", 0), clean("other medium", 1)]), unknown_fields=True)
    assert result.status == "exhausted"


def one_wavenumber():
    """Here u_xx is -4*u."""
    t = np.linspace(0, 2, 61)
    decay, rest = np.exp(-1.2 * t)[:, None], 0.4 * np.sin(2 * X)
    return noisy([line(t, rest + decay * (start - rest)) for start in (np.sin(2 * X), np.cos(2 * X))])


def test_rivals_that_transfer_as_well_are_ambiguous():
    result = pdesmith.discover(one_wavenumber(), unknown_fields=True)
    assert result.status == "ambiguous"
    assert {"u_xx" in equation for equation in (*result.equations, *result.alternatives)} == {True, False}


@pytest.mark.parametrize("starts", [(0,), (0, 0)])
def test_one_excitation_is_ambiguous(starts):
    result = pdesmith.discover(data("diffusion", starts), hypotheses=["u_t = dx(k(x)*u_x)"])
    assert result.status == "ambiguous" and "only one excitation" in result.message


@pytest.mark.parametrize("level", [0, 1])
def test_data_without_a_law_is_exhausted(level):
    values = 1 + level * np.random.default_rng(0).normal(size=(2, 40, len(X)))
    result = pdesmith.discover([line(np.arange(40.0), u) for u in values], unknown_fields=True)
    assert result.status == "exhausted"


@pytest.mark.parametrize("rule", [{"forbid": ["u"]}, {"require": ["u_xx"]}])
def test_rules_choose_between_rivals(rule):
    result = pdesmith.discover(one_wavenumber(), unknown_fields=True, **rule)
    assert terms(result) == pytest.approx({"u_xx": 0.3, "s": 1}, rel=0.02)


def test_a_model_proposes_and_only_the_numerics_decide():
    wrong, right = ["u_t = k(x)*u_xx", "u_t = exp(k(x))*u"], ["u_t = dx(D(x)*u_x)"]
    script = Script(synthesizer=[{"candidates": wrong}, {"candidates": right}])
    result = pdesmith.discover(
        data("diffusion", level=0.02), unknown_fields=True, model=script.model, vision=False
    )
    assert result.status == "accepted" and list(result.media) == ["D"]
    first, second = (text for _, text, _ in script.asked)
    assert "k(x)" in first and "k(x)*u_xx: residual" in second and "must be linear in k" in second
    assert "k(x)*u_x)" not in second  # what the built-in search found is not given away


@pytest.mark.parametrize(
    ("text", "declares"),
    [
        ("u_t = div(k(x)*grad(u))", True),
        ("u_t = u_xx; u_t = κ(t, x)", True),
        ("u_t = a*sin(x)*u + dx(u)", False),
        ("u_t = f(u)", False),
        ("u_t = k(x", False),
    ],
)
def test_what_declares_a_field(text, declares):
    assert declares_fields(text, SampledFields.from_dataset(clean("diffusion", 0))) == declares


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        ("u_t = k(x, y)*u_xx", "no coordinate y"),
        ("u_t = k(x)*u_xx + k(t)*u", "other coordinates"),
        ("u_t = k(x)*r(x)*u", "one term"),
        ("u_t = sin(k(x))*u", "linear in k"),
        ("u_t = k(x)*u + k(x)^2*u_x", "linear in k"),
        ("u_t = dt(k(x))*u", "cancels out"),
        ("u_t = k(x)*u_t", "no other term"),
        ("u_xx = k(x)*u", "needs u_t"),
        ("u_t = k(x)*u_xxxxx", "limit of 4"),
    ],
)
def test_a_bad_hypothesis_names_its_fault(hypothesis, message):
    with pytest.raises(InputError, match=message):
        pdesmith.discover(data("diffusion"), hypotheses=[hypothesis])


def test_data_that_cannot_be_divided_is_refused():
    with pytest.raises(InputError, match="12 times"):
        pdesmith.discover([r.isel(t=slice(12)) for r in data("diffusion")], unknown_fields=True)
    with pytest.raises(InputError, match="real data"):
        pdesmith.discover([r * (1 + 1j) for r in data("diffusion")], unknown_fields=True)
