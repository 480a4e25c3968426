"""What instruments and programs export. The right readings are closed forms, or stand in the files."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import pdesmith
from pdesmith import InputError
from pdesmith.data.caveats import as_sentences
from pdesmith.data.reading import read_records

SAMPLES = Path(__file__).with_name("samples")
T = np.arange(12) / 4 - 1
A, B = np.sin(T).round(6), np.cos(T).round(6)


def sample(name, **flags):
    (record,) = read_records(SAMPLES / name, **flags)
    return record


def said(record):
    return "\n".join(as_sentences([record]))


def rows(pattern, *columns):
    return "".join(pattern.format(*row) + "\n" for row in zip(*columns, strict=True))


@pytest.fixture
def read(tmp_path):
    def read(text, name="export.csv", **flags):
        (tmp_path / name).write_text(text, newline="\r\n")
        (record,) = read_records(tmp_path / name, **flags)
        return record

    return read


@pytest.mark.parametrize(
    ("name", "flags", "source", "unit", "step", "first"),
    [
        ("hobo_amb.csv", {"date_format": "mdy"}, "Temp", "°C", 600, [30, 29.355]),
        ("hobo_amb.csv", {"date_format": "%m/%d/%y %I:%M:%S %p"}, "Temp", "°C", 600, [30, 29.355]),
        ("date_yyyymmdd.csv", {}, "T", None, 86400, [80, 78.033]),
        ("toa5.dat", {}, "T107_C_Avg", "°C", 600, [30, 29.672]),
        ("labview_one_channel.lvm", {}, "Voltage", "Volts", 0.05, [1, 0.985104]),
        ("comsol_probe.txt", {}, "Temperature", "K", 0.1, [294, 293.960659959]),
        ("header_line_break.csv", {}, "Displacement", "mm", 0.05, [1, 0.9851]),
    ],
)
def test_one_channel_over_time(name, flags, source, unit, step, first):
    record = sample(name, **flags)
    assert (list(record), record.u.dims, record.t.units) == (["u"], ("t",), "s")
    assert (record.u.source, record.u.attrs.get("units")) == (source, unit)
    np.testing.assert_allclose(np.diff(record.t), step)
    np.testing.assert_array_equal(record.u[:2], first)


@pytest.mark.parametrize(
    ("name", "advice"),
    [("hobo_amb.csv", "--date-format dmy or --date-format mdy"), ("thou_us.csv", "--thousands ,")],
)
def test_a_doubt_names_its_flag(name, advice):
    with pytest.raises(InputError, match=advice):
        sample(name)


def test_thousands():
    np.testing.assert_array_equal(sample("thou_us.csv", thousands=",").u[6:8], [911, 1007])
    assert "2.000 is read as 2; if it means 2000, pass --thousands ." in said(
        sample("german_thousands_all.csv")
    )
    for flags, first in [({"thousands": "."}, [2000, 2201]), ({"decimal": "."}, [2, 2.201])]:
        record = sample("german_thousands_all.csv", **flags)
        np.testing.assert_array_equal(record.u[:2], first)
        assert "thousands" not in said(record)


def test_a_loggers_own_marker():
    assert "--missing 6999" in said(sample("miss_6999.csv"))
    record = sample("miss_6999.csv", missing=6999)
    assert list(record.t[np.isnan(record.u)]) == [5, 6, 20]
    assert (record.u.max(), "6999" in said(record)) == (30, False)


def test_a_caveat_is_part_of_the_result(cli):
    done = cli("discover", SAMPLES / "german_thousands_all.csv", "--json", "--no-report", "--rounds", "1")
    assert any("--thousands ." in note for note in done.answer["notes"])
    assert 'thousands="."' in str(pdesmith.discover(SAMPLES / "german_thousands_all.csv", rounds=1))


def test_the_flags_reach_the_reader(cli, tmp_path):
    (tmp_path / "a.txt").write_text(
        "1 2 3\nday:N\n" + rows("0{}/03/24:{}", range(1, 5), ["1.500", "x", 7, 9])
    )
    flags = "--separator : --header-rows 2 --thousands . --date-format dmy --missing x --missing 7 --json"
    (record,) = cli("inspect", "a.txt", *flags.split()).answer["files"][0]["records"]
    assert record["coordinates"]["t"]["high"] == 3 * 86400
    assert record["variables"]["u"].items() >= {"low": 9, "high": 1500, "missing": 2}.items()


def test_openfoam_probes_give_the_diffusivity():
    found = pdesmith.discover(SAMPLES / "openfoam_probes_T")
    assert found.ok
    assert {term["term"]: term["coefficient"] for term in found.terms} == pytest.approx(
        {"u_xx": 0.1}, rel=0.01
    )


def test_openfoam_vectors():
    record = sample("foam_U")
    np.testing.assert_allclose(record.x, [0.1, 0.5, 0.9])
    np.testing.assert_array_equal(record.u[0], [308.295, 342.16, 308.295])
    np.testing.assert_array_equal(record.v, 0.1)


def probed(points, old=False):
    """u = t + x + 2y + 3z."""
    places = [f"# Probe {n} ({x} {y} {z})\n" for n, (x, y, z) in enumerate(points)]
    axes = [f"#  {c} " + " ".join(map(str, row)) + "\n" for c, row in zip("xyz", points.T, strict=True)]
    values = np.column_stack([T, T[:, None] + points @ [1, 2, 3]])
    return (
        "".join(axes if old else places) + "#  Time\n" + rows("{}", ["  ".join(map(str, v)) for v in values])
    )


@pytest.mark.parametrize("old", [False, True])
def test_openfoam_probes_anywhere(read, old):
    cloud = np.random.default_rng(0).random((400, 3)) * [1, 1, 0]
    record = read(probed(cloud, old), "p")
    np.testing.assert_allclose(record.u, record.t + record.x + 2 * record.y, atol=1e-12)
    steps = np.arange(9)[:, None]
    record = read(probed(steps * [0, 0, 0.5], old), "p")
    np.testing.assert_allclose(record.u, record.t + 3 * record.z, atol=1e-12)
    record = read(probed(steps * [3, -4, 0], old), "p")
    np.testing.assert_allclose(record.u, record.t - record.x, atol=1e-12)
    assert "distance along it" in said(record)
    record = read(probed(np.hstack([steps, steps**2, 0 * steps]), old), "p")
    np.testing.assert_allclose(record.u, record.t + record.x + 2 * record.y, atol=1e-12)


def test_comsol_times_in_the_header():
    record = sample("comsol2d.csv", fields="T")
    assert (dict(record.u.sizes), record.u.units, record.x.units) == ({"t": 12, "x": 21, "y": 21}, "K", "m")
    np.testing.assert_allclose(record.t, np.arange(12) / 2)
    np.testing.assert_array_equal(record.u[:2, 1, 0], [300.97172325201, 300.22738787194])


def comsol(names, columns, pattern="{:<24} "):
    lines = ["".join(map(pattern.format, row)) for row in [names, *np.column_stack(columns)]]
    return "% Model:   a.mph\n% Length unit:   mm\n% " + "\n".join(lines) + "\n"


def test_comsol_quantities_on_a_mesh(read):
    x, y = np.random.default_rng(0).random((2, 40)).round(1)
    names = [f"{name} (m/s) @ t={t}" for t in T for name in "uv"]
    record = read(comsol(["X", "Y", *names], [x, y, *(f for t in T for f in (t + x, t * y))]), "a.txt")
    np.testing.assert_allclose(record.u, (record.t + record.x + 0 * record.y).where(record.u.notnull()))
    np.testing.assert_allclose(record.v, (record.t + 0 * record.x) * record.y.where(record.u.notnull()))
    assert (record.v.units, record.y.units, record.u.count()) == (
        "m/s",
        "mm",
        12 * len({*zip(x, y, strict=True)}),
    )
    with pytest.raises(InputError, match="differ in D, which is no coordinate"):
        read(comsol(["x", "c @ t=0, D=1", "c @ t=0, D=2"], [T, A, B]), "a.txt")


def test_comsol_probes(read):
    names = ["Time (min)", *(f"Concentration (mol/m^3), Point Probe {n}" for n in (1, 2))]
    record = read(comsol(names, [T, A, B]), "a.txt")
    np.testing.assert_array_equal([record.t, record.u, record.v], [T, A, B])
    assert (record.t.units, record.v.units) == ("min", "mol/m^3")
    names = ["Time (s)", *(f"Temperature (K), Point: (0.5, {y})" for y in range(3))]
    record = read(comsol(names, [T, A, A + 1, A + 2]), "a.txt")
    np.testing.assert_allclose(record.u, A[:, None] + record.y.values)


def labview(columns, names, values, separator="\t", decimal=".", step="0.25"):
    text = (
        f"LabVIEW Measurement|\nSeparator|{'Tab' if separator != ',' else 'Comma'}\nDecimal_Separator|.\n"
        f"X_Columns|{columns}\nDate|2024/03/25\nTime|12:00:00.5\n***End_of_Header***|\n|\nChannels|2||\n"
        f"Samples|12|12|\nY_Unit_Label|V|{'|' if columns == 'Multi' else ''}V|\nX_Dimension|Time|Time|\n"
        f"X0|-1.0E+0|-1.0E+0|\nDelta_X|0.25|{step}|\n***End_of_Header***|||\n{names}|Comment\n{values}"
    )
    return text.replace("|", separator).replace(".", decimal)


def tektronix_side_by_side():
    settings = [
        "Record Length,12,",
        "Sample Interval,0.25,",
        "Source,CH{},",
        "Vertical Units,V,",
        *[",,"] * 8,
    ]
    one, two = ([setting.format(channel) for setting in settings] for channel in (1, 2))
    return rows("{},  {},  {},,{},  {},  {},", one, T, A, two, T, B)


TWO_CHANNELS = {
    "LabVIEW": labview("One", "X_Value|a|b", rows("{}|{}|{}", T, A, B)),
    "LabVIEW, with commas": labview("One", "X_Value|a|b", rows("{}|{}|{}", T, A, B), separator=","),
    "LabVIEW, with no times": labview("No", "X_Value|a|b", rows("|{}|{}", A, B), decimal=","),
    "LabVIEW, with times twice": labview("Multi", "X_Value|a|X_Value|b", rows("{}|{}|{}|{}", T, A, T, B)),
    "LabVIEW, in segments": labview(
        "One",
        "X_Value|a|b",
        rows("{}|{}|{}", T[:6], A[:6], B[:6])
        + "|\nChannels|2||\nSamples|6|6|\nDate|2024/03/25|2024/03/25|\n***End_of_Header***|||\nX_Value|a|b\n"
        + rows("{}|{}|{}", T[6:], A[6:], B[6:]),
    ),
    "Rigol": "X,CH1,CH2,Start,Increment,\nSequence,V,V,-1.0e+00,2.5e-01\n"
    + rows("{},{},{},", range(12), A, B),
    "Rigol, with no count": "CH1(V),CH2(V),t0 = -1.0e+00s, tInc = 2.5e-01,\n" + rows("{},{},", A, B),
    "Rigol, with times": "X,CH1,CH2,\nSecond,V,V,\n" + rows("{},{},{},", T, A, B),
    "Keysight": "x-axis,1,2\nsecond,V,V\n" + rows("{:+E},{:+E},{:+E}", T, A, B),
    "Tektronix, side by side": tektronix_side_by_side(),
    "Tektronix": "Model,MDO3014\n\nHorizontal Units,s,s\nRecord Length,12,12\nVertical Units,V,V\n"
    "Vertical Scale,1,2\nLabel,,\nTIME,CH1,CH2\n" + rows("{},{},{}", T, A, B),
    "Siglent": "Record Length,Analog:12\nVertical Units,CH1:V,CH2:V\nHorizontal Units,s\nSource,CH1,CH2\n"
    "Second,Value,Value\n" + rows("{},{},{}", T, A, B),
    "Yokogawa": '"Header Size",6\n"Model Name","DLM"\n"TraceName","CH1","CH2"\n"VUnit","V","V"\n'
    '"HResolution",0.25,0.25\n"HOffset",-1,-1\n\n' + rows(",{},{},", A, B),
    "LTspice": "time\tV(in)\tV(n001)\n" + rows("{}\t{}\t{}", T, A, B),
    "names and units as comments": "#t a b\n#s V V\n" + rows("{} {} {}", T, A, B),
    "a counter in any language": "序号,t (s),a (V),b (V)\n" + rows("{},{},{},{}", range(1, 13), T, A, B),
    "PicoScope": "Time,Channel A,Channel B\n(s),(V),(V)\n\n" + rows("{},{},{}", T, A, B),
}


@pytest.mark.parametrize("edited", [False, True], ids=["as exported", "with a title and empty lines"])
@pytest.mark.parametrize("program", TWO_CHANNELS)
def test_two_channels(read, program, edited):
    text = TWO_CHANNELS[program]
    record = read("Monday\n" + text.replace("\n", "\n\n", 3) if edited else text)
    np.testing.assert_allclose([record.t, *record.values()], [T, A, B])
    assert [item.units for item in (record.t, *record.values())] == ["s", "V", "V"]


def test_channels_on_different_clocks(read):
    text = labview("Multi", "X_Value|a|X_Value|b", rows("{}|{}|{}|{}", T, A, 2 * T, B), step="0.5")
    with pytest.raises(InputError, match="hold different times") as raised:
        read(text)
    record = read(text, fields="b", coords={"t": str(raised.value).split("t=")[-1].strip("'")})
    np.testing.assert_array_equal([record.t, record.u], [2 * T, B])
    with pytest.raises(InputError, match="different steps"):
        read(labview("No", "X_Value|a|b", rows("|{}|{}", A, B), step="0.5"))


def test_campbell_arrays(read):
    top = '"TOA5","a"\n"TIMESTAMP","RECORD","T(1)","T(2)"\n"TS","RN","degC",""\n"","","Smp","Smp"\n'
    record = read(top + rows('"2024-01-01 00:00:{:02}",{},{},{}', range(12), range(12), A, ['"NAN"', *B[1:]]))
    np.testing.assert_array_equal([*record.values()], [A, [np.nan, *B[1:]]])
    assert [(item.source, item.attrs.get("units")) for item in record.values()] == [
        ("T(1)", "°C"),
        ("T(2)", None),
    ]


def test_tecplot(read):
    record = sample("tecplot.dat")
    assert (record.u.source, record.u.dims) == ("T", ("x",))
    np.testing.assert_allclose([record.x[1], record.u[1]], [0.05, 0.9851])
    top = 'TITLE = "a"\nVARIABLES = "X"\n"Y"\n"T"\n'
    x, y = np.random.default_rng(0).random((2, 12))
    zone = 'ZONE T="BLOCK 1", N=12, E=2\n DATAPACKING=POINT, SOLUTIONTIME={}\n'
    zones = [zone.format(t) + rows("{}, {}, {}", x, y, t + x * y) + "1 2 3\n2 3 4\n" for t in T]
    record = read(top + "".join(zones), "a.dat")
    assert record.u.size == 144
    np.testing.assert_allclose(record.u, record.t + record.x * record.y)
    with pytest.raises(InputError, match="DATAPACKING=POINT"):
        read(top + zones[0].replace("=POINT", "=BLOCK"), "a.dat")


@pytest.mark.parametrize(
    ("header", "first", "caveat", "flags"),
    [
        ("X,V", T, "X is taken as a position; if it is the time, pass --coord t=X", {"coords": {"t": "X"}}),
        ("time,V", range(12), "time counts 0, 1, ... and is taken as the time", {"coords": {"t": "0:1"}}),
        ("T,V", T, "T is taken as the time", {"axes": "T"}),
        ("date,V", T + 45_000, "as spreadsheet dates, its unit would be days", {"date_format": "none"}),
    ],
)
def test_a_default_that_changes_the_numbers_is_said_until_a_flag_settles_it(
    read, header, first, caveat, flags
):
    text = f"{header}\n" + rows("{},{}", first, A)
    assert caveat in said(read(text))
    assert said(read(text, **flags)) == ""


def test_a_customary_marker_may_be_a_reading(read):
    text = "t,u\n" + rows("{},{}", T, [-9999, *A[1:]])
    assert np.isnan(read(text).u[0])
    assert "--missing none" in said(read(text))
    assert read(text, missing="none").u[0] == -9999


def test_paraview_and_fluent(read):
    record = read('"T","Points:0","Points:1","Points:2"\n' + rows("{},0,{},0", A, T))
    np.testing.assert_array_equal([record.y, record.u], [T, A])
    top = '"report"\n"Time Step" "drag etc.."\n("Time Step" "drag" "flow-time")\n'
    record = read(top + rows("{} {} {}", range(12), A, T), "report.out")
    np.testing.assert_array_equal([record.t, record.u], [T, A])


HOURS = pd.date_range("2024-03-30 18:00", periods=12, freq="5h")


@pytest.mark.parametrize(
    ("header", "times", "date_format"),
    [
        ("elapsed", [f'"{span.to_pytimedelta()}"' for span in HOURS - HOURS[0]], None),
        ("elapsed", [f"{5 * n}:00:00" for n in range(12)], None),
        ("elapsed", [f"{5 * n}:00" for n in range(12)], "%H:%M"),
        ("elapsed", [f"{300 * n}:00" for n in range(12)], "%M:%S"),
        ("time", [time.isoformat() for time in HOURS.tz_localize("UTC").tz_convert("Europe/Berlin")], None),
        ("Year,Month,Day,Hour", HOURS.strftime("%Y,%m,%d,%H"), None),
        ("YY,MM,DD,hh,mm", HOURS.strftime("%Y,%m,%d,%H,%M"), None),
        ("Date,Time", HOURS.strftime("%Y%m%d,%H:%M"), None),
        ("date", HOURS.strftime("%Y%m%d%H"), None),
        ("date", HOURS.strftime("%y%m%d%H"), "%y%m%d%H"),
        ("date", HOURS.strftime("%y/%m/%d %H:%M"), "ymd"),
        ("when", HOURS.strftime("%Y day %j at %Hh"), "%Y day %j at %Hh"),
    ],
)
def test_steps_of_five_hours(read, header, times, date_format):
    record = read(f"{header},u\n" + rows("{},{}", times, A), date_format=date_format)
    np.testing.assert_array_equal([record.t, record.u], [18_000 * np.arange(12), A])


def test_short_numbers_are_times_only_if_the_user_says_so(read):
    text = "time,u\n" + rows("{},{}", [1000 + 100 * (n // 6) + 10 * (n % 6) for n in range(12)], A)
    with pytest.raises(InputError, match="--date-format %H%M or --date-format none"):
        read(text)
    np.testing.assert_array_equal(read(text, date_format="%H%M").t, 600 * np.arange(12))
    assert read(text, date_format="none").t[-1] == 1150
    assert read("time,u\n" + rows("{},{}", 10_000 * np.arange(12), A)).t[-1] == 110_000


def test_markers_hold_for_the_readings_of_any_format(tmp_path, monkeypatch):
    u = np.where(T[:, None] > T, -0.9, np.add.outer(A, B)).astype("f4")
    np.save(tmp_path / "u.npy", u)
    (tmp_path / "x.txt").write_text(rows("{},000", range(-1, 11)))
    flags = {"axes": "t,x", "coords": {"t": T, "x": tmp_path / "x.txt"}, "decimal": ",", "missing": [-0.9, 0]}
    for most in (10**6, 10):
        for module in ("contents", "records", "formats.npy"):
            monkeypatch.setattr(f"pdesmith.data.{module}.LAZY_ABOVE", most)
        (record,) = read_records(tmp_path / "u.npy", **flags)
        assert ("lazy" in record.attrs) == (most == 10)
        np.testing.assert_array_equal(record.u, np.where(T[:, None] > T, np.nan, u))
        np.testing.assert_array_equal(record.x, range(-1, 11))


def test_graphtec_and_grace(read):
    top = 'Vendor,"GRAPHTEC Corporation"\nNumber,Date&Time,ms,CH1,Alarm1-10\nNO.,Time,ms,degC,A12\n'
    steps = np.arange(12)
    record = read(top + rows("{},2024/03/01 08:00:0{},{},{},LL", steps, steps // 10, steps % 10 * 100, A))
    np.testing.assert_allclose([record.t, record.u], [steps / 10, A])
    top = '# gmx\n@ xaxis  label "Time (ps)"\n@ yaxis  label "(K)"\n@ s0 legend "Temperature"\n'
    record = read(top + rows("  {}  {}", T, A), "a.xvg")
    np.testing.assert_array_equal([record.t, record.u], [T, A])
    assert (record.t.units, record.u.units) == ("ps", "K")


def test_a_header_that_does_not_fit_can_be_done_without(read):
    text = "elapsed time and mean level\n" + rows("{} {}", T, A)
    with pytest.raises(InputError, match="--header-rows 1"):
        read(text)
    np.testing.assert_array_equal(read(text, header_rows=1, axes="t").u, A)


def test_hdf5_axes_that_lie_in_another_group_or_an_attribute(tmp_path):
    u = np.add.outer(A, B)
    with h5py.File(tmp_path / "a.h5", "w") as dedalus, h5py.File(tmp_path / "a.nxs", "w") as nexus:
        dedalus.update({"tasks/u": u, "scales/sim_time": T, "scales/x_hash": 2 * T})
        for axis, scale in zip(dedalus["tasks/u"].dims, dedalus["scales"].values(), strict=True):
            scale.make_scale()
            axis.attach_scale(scale)
        nexus.update({"data/counts": u.T, "data/errors": u.T**2, "data/run_time": T, "data/stage": 2 * T})
        nexus["data"].attrs.update(signal="counts", axes=["stage", "run_time"])
    for record in read_records([tmp_path / "a.h5", tmp_path / "a.nxs"]):
        np.testing.assert_array_equal(record.u, u)
        np.testing.assert_array_equal([record.t, record.x], [T, 2 * T])


def test_a_flag_or_a_date_that_does_not_fit_the_file_is_not_passed_over(read):
    with pytest.raises(InputError, match=r"holds 0\.5, so its decimal mark cannot be ','"):
        read("t;u\n0;0.5\n1;1.234\n2;3\n", thousands=".")
    assert "no column is read as dates" in said(read("t,u\n" + rows("{},{}", T, A), date_format="%d/%m"))
    with pytest.raises(InputError, match="holds dates, but also 20240230"):
        read("date,u\n" + rows("{},{}", range(20240219, 20240231), A))
    with pytest.raises(InputError, match="longer than the limit"):
        read("1," * 2_000_000)
