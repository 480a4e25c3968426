"""Several experiments at once, and units."""

import numpy as np
import pytest
import xarray as xr

import pdesmith


def soliton(speed):
    x, t = np.linspace(-15, 15, 200), np.linspace(0, 4, 81)
    return {"u": speed / 2 / np.cosh(speed**0.5 / 2 * (x + 5 - speed * t[:, None])) ** 2, "t": t, "x": x}


def heat(diffusivity, shift=0.0, decay=0.0):
    x, t = np.linspace(0, 1, 60), np.linspace(0, 0.5, 49)
    modes = [(1.0, 2.0, 0.3), (0.6, 5.0, 1.0), (0.4, 7.5, 2.0), (0.3, 11.0, 0.5)]
    waves = (
        a * np.exp(-(diffusivity * k * k + decay) * t)[:, None] * np.sin(k * x + p + shift)
        for a, k, p in modes
    )
    return {"u": sum(waves), "t": t, "x": x}


def find(data, **options):
    return pdesmith.discover(data, simulation_seconds=0, **options)


def test_two_solitons_decide_what_neither_does_alone(coefficients):
    assert [find(soliton(speed)).status for speed in (1, 2.5)] == ["ambiguous", "ambiguous"]
    result = find([soliton(1), soliton(2.5)])
    assert result.ok and coefficients(result) == pytest.approx({"u*u_x": -6, "u_xxx": -1}, rel=1e-3)
    assert [one["agrees"] for one in result.data_sets] == [True, True]


def test_the_same_soliton_twice_decides_nothing():
    assert find([soliton(1), soliton(1)]).status == "ambiguous"


def test_other_coefficients_are_pointed_out_or_allowed():
    data = [heat(0.1), heat(0.11, 1), heat(0.1, 2)]
    shared, own = find(data), find(data, own_coefficients=True)
    assert shared.status == "exhausted" and "own_coefficients=True" in shared.message
    assert [one["agrees"] for one in shared.data_sets] == [True, False, True]
    assert own.ok
    assert [one["terms"][0]["coefficient"] for one in own.data_sets] == pytest.approx(
        [0.1, 0.11, 0.1], rel=1e-5
    )


def test_another_structure_is_not_accepted_with_own_coefficients():
    x, t = np.linspace(0, np.pi, 60), np.linspace(0, 3, 61)
    string = sum(np.sin(k * x) * np.cos(2 * k * t + k)[:, None] / k**2 for k in range(1, 6))
    result = find([heat(0.1), {"u": string, "t": t, "x": x}, heat(0.2)], own_coefficients=True, axes="t,x")
    assert result.status == "exhausted" and [one["agrees"] for one in result.data_sets] == [True, False, True]
    assert result.data_sets[1]["equations"][0].startswith("u_tt = ")


def with_units(data, **units):
    dataset = xr.Dataset({"u": (("t", "x"), data["u"])}, {"t": data["t"], "x": data["x"]})
    for name, unit in units.items():
        dataset[name].attrs["units"] = unit
    return dataset


def test_coefficients_carry_units():
    result = find(with_units(heat(0.1, decay=0.5), t="s", x="mm", u="K"))
    assert {term["term"]: term["unit"] for term in result.terms} == {"u_xx": "mm^2/s", "u": "1/s"}
    assert find(with_units(heat(0.1), t="s")).terms[0]["unit"] is None


def test_data_sets_that_cannot_be_compared_are_refused():
    with pytest.raises(pdesmith.InputError, match=r"x is in m in .*, but in mm"):
        find([with_units(heat(0.1), x="m"), with_units(heat(0.1), x="mm")])
    series = {"t": np.linspace(0, 9, 99), "u": np.sin(np.linspace(0, 9, 99))}
    with pytest.raises(pdesmith.InputError, match="the same fields and axes"):
        find([heat(0.1), series])
