"""A delay and a fractional Laplacian are found, and `solve` runs what is written."""

import numpy as np
import pytest

import pdesmith

T, X = np.linspace(0, 3, 50), np.linspace(0, 2 * np.pi, 65)  # the last node repeats the first
FRACTIONAL = sum(np.exp(-0.2 * k**1.2 * T[:, None]) * np.sin(k * X + k * k) / k**0.5 for k in range(1, 9))


def hutchinson(rate=1.5, delay=1.1, step=1e-3):
    """By Heun's method on a grid that holds the delay."""
    lag = round(delay / step)
    u = [0.3] * (lag + 1)
    for _ in range(36_000):
        slope = rate * u[-1] * (1 - u[-1 - lag])
        u.append(u[-1] + step / 2 * (slope + rate * (u[-1] + step * slope) * (1 - u[-lag])))
    return {"t": np.linspace(0, 36, 601), "u": np.array(u[lag::60])}


def test_a_delay_is_found_and_solved():
    data = hutchinson()
    result = pdesmith.discover(data, fields="u", rounds=1)
    growth, crowding = sorted(result.terms, key=lambda term: len(term["term"]))
    assert result.ok and (growth["coefficient"], crowding["coefficient"]) == pytest.approx((1.5, -1.5), 1e-4)
    assert crowding["constants"][0]["value"] == pytest.approx(1.1, 1e-4)
    u = result.simulate().to_xarray()["u"]
    assert abs(u - np.interp(u["t"], data["t"], data["u"])).max() < 0.01
    assert "u(t - 1." in str(result.to_sympy()[0])


def test_a_short_delay_is_no_law():
    """With it, u - u(t - delay) is u_t, whatever the data."""
    short = "u_t = a*u + b*u(t - 0.01) + ..."
    result = pdesmith.discover(hutchinson(), hypotheses=short, fields="u", rounds=1)
    assert not result.ok or "u(t - 1." in result.equations[0]


def test_a_fractional_law_is_found_but_accepted_only_if_expected(find):
    data = {"u": FRACTIONAL + 0.005 * np.random.default_rng(0).normal(size=FRACTIONAL.shape), "t": T, "x": X}
    (term,) = (result := find(data)).terms
    assert result.status == "ambiguous" and "with `hypotheses`" in result.message
    assert (term["coefficient"], term["constants"][0]["value"]) == pytest.approx((-0.2, 0.6), rel=0.01)
    expected = find(data, hypotheses="u_t = -D*(-laplace)^0.5*u")
    u = expected.simulate(frames=50).to_xarray()["u"].interp(x=X[:-2])
    assert expected.ok and abs(u.values - FRACTIONAL[:, :-2]).max() < 0.05


def test_a_fractional_hypothesis_needs_periodic_data(find):
    with pytest.raises(pdesmith.InputError, match="periodic"):
        find({"u": FRACTIONAL[:, :50], "t": T, "x": X[:50]}, hypotheses="u_t = -D*(-laplace)^0.5*u")
