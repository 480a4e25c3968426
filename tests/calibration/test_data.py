"""Readings as people save them, bad input, and the command."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.integrate import solve_ivp
from scipy.signal import lsim

import pdesmith
from pdesmith import InputError, Problem
from pdesmith.calibration.sampling import expected_by
from pdesmith.data.reading import parsed_flags
from pdesmith.data.readings import read_readings
from pdesmith.runs.flags import keeping_flags

ROD = Problem(
    "T_t = D*T_xx",
    parameters={"D": 1, "dose": 1},
    fit={"D": [0, np.inf]},
    domain={"x": [0, 1], "t": [0, 9]},
    boundary={"all": "T = 0"},
    initial={"T": "dose*sin(pi*x)"},
    outputs={"probe_1": "at(T, x=0.5)"},
)
T = np.linspace(0, 6, 13)


def read(tmp_path, text, **flags):
    (tmp_path / "data.csv").write_text(text, encoding="utf-8")
    return read_readings(tmp_path / "data.csv", expected_by(ROD), parsed_flags(**flags), [])


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("t,x,T\n1,0.5,7\n2,0.5,6\n2,0.5,5\n", {}),
        ("T (°C);Depth (m);Time (s)\n7;0,5;1\n6;0,5;2\n;0,5;3\n5;0,5;2\n", {}),
        ("1,7\n2,6\n2,5\n", {"fields": "T=column2", "coords": {"t": "column1", "x": "0.5"}}),
        ("t,x,T,T\n1,0.5,7,\n2,0.5,6,5\n", {}),
        ("t,x,a,b,other\n1,0.5,7,,1\n2,0.5,6,5,1\n", {"fields": ["T=a", "T=b"]}),
        ("t,x,T\n1,0.5,7\n2,0.5,6\n2,0.5,5\n3,0.5,-1\n4,0.5,4\n", {"missing": [-1], "crop": {"t": ":3.5"}}),
    ],
)
def test_one_table_in_many_forms(text, flags, tmp_path):
    (found,) = read(tmp_path, text, **flags)
    assert [*found.values, *found.places["t"], *found.places["x"]] == [7, 6, 5, 1, 2, 2, 0.5, 0.5, 0.5]


def test_an_array_on_a_grid():
    grid = xr.Dataset({"T": (("x", "t"), [[1, 2, 3], [4, 5, np.nan]])}, {"x": [0.2, 0.6], "t": [1, 2, 4]})
    (found,) = read_readings(grid, expected_by(ROD), parsed_flags(), [])
    rows = sorted(zip(found.values, found.places["x"], found.places["t"], strict=True))
    assert rows == [(1, 0.2, 1), (2, 0.2, 2), (3, 0.2, 4), (4, 0.6, 1), (5, 0.6, 2)]


def test_settings_runs_and_percentages(tmp_path):
    first, second = read(tmp_path, "Dose,t,probe_1,err\n2,1,7,3%\n5,1,8,4%\n2,3,6,3%\n", uncertainty="err")
    assert (first.settings, [*first.values], second.settings) == ({"dose": 2}, [7, 6], {"dose": 5})
    assert second.has_shares and second.deviations == 4
    rows = [f"{run},2024-05-01 {hour}:00:0{s},{s}" for run, hour in (("a", 10), ("b", 11)) for s in (0, 3)]
    assert [[*one.places["t"]] for one in read(tmp_path, "\n".join(["run,time,probe_1", *rows]))] == [
        [0, 3]
    ] * 2


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("t,x,T\n1,0.5,7\n", {}, "too few readings: 1 for 1"),
        ("t,x,temp\n1,0.5,7\n2,0.5,6\n", {}, "'temp' matches nothing.*--field T=temp"),
        ("t,x,T,sigma\n1,0.5,7,1\n2,0.5,6,1\n", {}, "--uncertainty sigma"),
        ("1,0.5,7\n2,0.5,6\n", {}, "no names"),
        ("t,T\n1,7\n2,6\n", {}, "no column gives x"),
        ("t,x,T\n1,0.5,7\n2,1.5,6\n", {}, "outside the domain, the first at x = 1.5"),
        ("t,x,T\n1,0.5,7\n12,0.5,6\n", {}, "outside the domain, the first at t = 12"),
        ("t,x,T\n1,0.5,7\n2,,6\n3,,5\n4,,4\n", {}, "3 of 4 readings of T have no x"),
        ("t,dose,probe_1\n1,2,7\n2,,6\n", {}, "dose is empty"),
        ("run,t,probe_1\na,1,7\n,2,6\nb,1,7\n,2,6\n", {}, "run is empty"),
        ("t,dose,probe_1\n1,2,7\n2,2,6\n3,0,5\n", {}, "--input dose"),
        ("t,probe_1 (V),sd (mV)\n1,7,1\n2,6,1\n", {"uncertainty": "sd"}, "is in mV"),
        ("t,probe_1\n1,7\n2,6\n", {"parameters": {"D": -1}}, "D = -1, is outside its bounds"),
        ("t,probe_1\n1,7\n2,6\n", {"own": ["D"]}, "several experiments"),
        ("t,probe_1\n1,7\n2,6.5\n", {"noise": "poisson"}, "whole counts"),
        ("t,probe_1\n1,7\n2,0\n", {"noise": "relative"}, "no zero"),
        ("t,probe_1\n1,7\n2,6\n", {"noise": "poisson", "uncertainty": 1}, "gives the noise"),
    ],
)
def test_bad_input(text, options, message, tmp_path):
    (tmp_path / "data.csv").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message), keeping_flags():
        pdesmith.fit(ROD, tmp_path / "data.csv", **options)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"d": [0, 1]}, "not a parameter"),
        ({"D": 1}, "two bounds"),
        ({"D": [2, 1]}, "lower first"),
        ({}, "nothing is"),
    ],
)
def test_a_bad_table_of_bounds(table, message):
    with pytest.raises(InputError, match=message):
        pdesmith.fit(ROD.replaced(fit=table), {"t": [1, 2], "probe_1": [2, 1]})


def test_a_point_outside_a_region():
    tables = {"domain": {"region": "disk(0, 0, 1)"}, "boundary": {"all": "u = 0"}}
    disk = Problem("laplace(u) = -q", parameters={"q": 1}, fit={"q": [0, 9]}, **tables)
    with pytest.raises(InputError, match=r"x = 0\.9, y = 0\.9 is outside"):
        pdesmith.fit(disk, {"x": [0, 0.9], "y": [0, 0.9], "u": [1, 0]})


def test_experiments_that_share_a_rate(decay, noisy, agrees):
    sets = [{"t": T, "c": noisy(level * np.exp(-0.7 * T), 0.02)} for level in (1, 4)]

    def residual(k, *levels):
        return np.ravel([level * np.exp(-k * T) - one["c"] for level, one in zip(levels, sets, strict=True)])

    agrees(pdesmith.fit(decay, sets, own=["a"], starts=1), residual, {"k": 0.7, "a[1]": 1, "a[2]": 4})


@pytest.mark.parametrize("is_declared", [False, True])
def test_a_forcing_from_another_logger(is_declared, lumped, noisy, agrees, tmp_path):
    """It was started two seconds earlier. The air warms steadily, and the probe lags behind."""
    dates = pd.Timestamp("2024-05-01 10:00") + pd.to_timedelta(np.arange(-2, 9), "s")
    pd.DataFrame({"time": dates, "air": np.arange(-2, 9)}).to_csv(tmp_path / "air.csv", index=False)
    t = np.arange(9)
    readings = noisy(t + 3 * np.expm1(-t / 3), 0.01)
    air = {"file": "air.csv", "variable": "air"} if is_declared else "0"
    probe = lumped("tau*y_t = air - y", {"tau": 1}, {"y": 0}, 8, definitions={"air": air}, folder=tmp_path)
    inputs = {} if is_declared else {"air": str(tmp_path / "air.csv")}
    found = pdesmith.fit(probe, pd.DataFrame({"time": dates[2:], "y": readings}), inputs=inputs, starts=1)
    agrees(found, lambda tau: t + tau * np.expm1(-t / tau) - readings, {"tau": 3})


def test_the_example_from_the_command_line(cli, tmp_path):
    cli("example", "soil")
    done = cli("fit", "soil.toml", "soil.csv", "--out", "fitted", "--json", "--starts", 2)
    assert done.returncode == 0 and done.answer == json.loads((tmp_path / "fitted/result.json").read_text())
    for name, truth in {"alpha": 4.6e-7, "surface": 31}.items():
        low, high = done.answer["parameters"][name]["interval"]
        assert low < truth < high < 1.05 * low
    page = (tmp_path / "fitted/report.html").read_text(encoding="utf-8")
    assert page.count("data:image/webp") == 7 and "could not be drawn" not in page
    solved = pdesmith.solve(tmp_path / "fitted/problem.toml").outputs["deep"]["value"]
    assert solved == pytest.approx(done.answer["outputs"]["deep"]["value"], rel=2e-4)


def test_one_lag_against_two_on_a_heater(public_data, lumped, agrees, tmp_path):
    t, power, temperature = np.loadtxt(public_data / "heater_step.csv", delimiter=",").T
    fixed, fine = {"Q": 0, "T0": 299.53}, np.arange(0, t[-1] + 0.01, 0.02)
    one = lumped("a*T_t = K*Q - T + T0", {"a": 100, "K": 1}, {"T": "T0"}, 600, fixed)
    equations = ["a*H_t = K*Q - H + T0", "b*T_t = H - T"]
    two = lumped(equations, {"a": 100, "b": 10, "K": 1}, {"T": "T0", "H": "T0"}, 600, fixed)
    flags = {"coords": {"t": "column1"}, "inputs": "Q=column2", "fields": "T=column3", "report": False}
    found = pdesmith.fit(
        two, public_data / "heater_step.csv", rivals=[one], starts=2, out=tmp_path / "a", **flags
    )

    def residual(a, b, K):
        rise = lsim(([K], np.polymul([a, 1], [b, 1])), np.interp(fine, t, power), fine)[1]
        return 299.53 + np.interp(t, fine, rise) - temperature

    agrees(found, residual, {"a": 133.6, "b": 15.9, "K": 0.3616})
    assert found.verdict == "the data favour the problem" and found.alternatives[0]["b"] > 100
    assert pdesmith.solve(shutil.move(tmp_path / "a", tmp_path / "b") / "problem.toml", frames=2).ok


def test_lynx_and_hare(public_data, lumped, agrees):
    table = pd.read_csv(public_data / "lynx_hare.csv", comment="#", skipinitialspace=True)
    starts = {"a": 0.5, "b": 0.025, "c": 0.9, "d": 0.028, "h": 30, "l": 4}
    equations = ["hare_t = a*hare - b*hare*lynx", "lynx_t = d*hare*lynx - c*lynx"]
    problem = lumped(equations, starts, {"hare": "h", "lynx": "l"}, 0, domain={"t": [1900, 1920]})

    def residual(a, b, c, d, *start):
        rates = lambda _, y: [y[0] * (a - b * y[1]), y[1] * (d * y[0] - c)]  # noqa: E731
        path = solve_ivp(rates, (1900, 1920), start, "DOP853", table.Year, rtol=1e-10, atol=1e-10).y
        return np.ravel(path.T - table[["Hare", "Lynx"]].to_numpy())

    agrees(pdesmith.fit(problem, public_data / "lynx_hare.csv", starts=1), residual, starts)
