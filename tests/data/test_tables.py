"""One known table, saved as people save it: each gives the clean arrays, or a message with the cause."""

import datetime
import re
import zipfile

import numpy as np
import pandas as pd
import pytest

from pdesmith import InputError
from pdesmith.data.formats import text as text_reader
from pdesmith.data.reading import read_records

T, X = np.arange(9) / 4, np.arange(12) / 8 - 0.5
U = (np.sin(X + 3 * T[:, None]) + X).round(5)
LONG = pd.DataFrame({"t": T.repeat(len(X)), "x": np.tile(X, len(T)), "u": U.ravel()})
WIDE = pd.DataFrame(U, pd.Index(T, name="t"), X)
NOON = pd.Timestamp("2024-03-25 12:00") + pd.to_timedelta(LONG.t, "s")
RANDOM = np.random.default_rng(0)


def csv(frame=LONG, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def spaced(values):
    return "\n".join(" ".join(f"{value:12.6e}" for value in row) for row in np.asarray(values)) + "\n"


def headed(*names, **options):
    return csv(LONG.set_axis(names, axis=1), **options)


def timed(pattern, times=NOON):
    return csv(LONG.assign(t=times.dt.strftime(pattern)))


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **flags):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        (record,) = read_records(tmp_path / name, **flags)
        return record

    return read


def assert_clean(record, expected=U):
    assert list(record.data_vars) == ["u"]
    assert record.u.dims == ("t", "x")
    for found, known in [(record.u, expected), (record.t, T), (record.x, X)]:
        np.testing.assert_allclose(found, known, atol=1e-9)


def pivot(rows, columns, frame=LONG):
    return frame.set_index([rows, columns]).unstack()


def blocks(comment, header="# x u\n", columns=("x", "u"), by="t", gap="\n\n"):
    parts = (
        f"{comment.format(at, n=n)}\n{spaced(rows[[*columns]])}"
        for n, (at, rows) in enumerate(LONG.groupby(by))
    )
    return header + gap.join(parts)


BODY = csv(header=False)
SAME = {
    "plain": csv(),
    "tabs": csv(sep="\t"),
    "bars": csv(sep="|"),
    "spaces": "t  x  u\n" + spaced(LONG),
    "padded": csv().replace(",", " , "),
    "decimal commas": csv(sep=";", decimal=","),
    "decimal commas and tabs": csv(sep="\t", decimal=","),
    "decimal commas and spaces": csv(sep=" ", decimal=","),
    "quoted decimal commas": csv(decimal=",", quoting=1),
    "Excel's hint": "sep=;\n" + csv(sep=";"),
    "Windows": csv(lineterminator="\r\n").encode("utf-8-sig"),
    "old Mac": csv(lineterminator="\r"),
    "UTF-16": csv(sep="\t").encode("utf-16"),
    "Latin-1": headed("t (µs)", "x", "T (°C)").encode("cp1252"),
    "Unicode minus": csv().replace("-", "−"),
    "Fortran exponents": "t x u\n" + spaced(LONG).replace("e", "D"),
    "titles": 'Run 7, "warm"\nRate,100\n2024-03-25\n\n' + csv(),
    "padded titles": "Run 7,,\n,,\n" + csv() + ",,\n",
    "settings as wide as the table": "gain,2,3\noffset,0,1\n" + csv(),
    "a row of units": "t,x,u\ns,m,m/s\n" + BODY,
    "a logger's rows": "TOA5,bench,CR6\nTIME,x,u\nsec,m,mV\n,Smp,Avg\n" + BODY,
    "full-width digits": csv().replace("5", "５"),
    "numbered sensors": csv(LONG.assign(sensor=LONG.index % len(X), frame=LONG.index // len(X))),
    "hours": headed("hours", "km", "level"),
    "two clocks": csv(LONG.assign(timestamp=NOON)),
    "times and semicolons": csv(LONG.assign(t=NOON), sep=";", decimal=","),
    "times and spaces": csv(LONG.assign(t=NOON)).replace(",", " "),
    "a row of rare units": "t,x,u\n-,rod,a.u.\n" + BODY,
    "a rule": "t,x,u\n---,---,---\n" + BODY,
    "NumPy's header": "# made by a script\n# t x u\n" + spaced(LONG),
    "comments": "# one\n" + csv().replace("\n0.5,-0.5", "\n# two\n0.5,-0.5") + "# end\n",
    "a footer": csv() + "\nMean,,0.25\nEnd of export\n",
    "empty rows and columns": "".join(f",{line},,\n\n" for line in csv().splitlines()),
    "capitals": headed("TIME", "X", "U"),
    "a capital T": headed("T", "X", "Temperature"),
    "a temperature": headed("time", "x", "T"),
    "any name in space": headed("time_s", "station", "level"),
    "another language": headed("Zeit [s]", "Ort [m]", "Höhe [m]"),
    "other order": csv(LONG[["u", "x", "t"]]),
    "shuffled": csv(LONG.sample(frac=1, random_state=0)),
    "descending": csv(LONG[::-1]),
    "repeated rows": csv(pd.concat([LONG, LONG[::3]])),
    "twice over": csv() + csv(),
    "the index of pandas": csv(LONG.sample(frac=1, random_state=0), index=True),
    "that index saved again": csv(LONG.reset_index(names="Unnamed: 0"), index=True),
    "R's row names": "t x u\n" + csv(sep=" ", header=False, index=True),
    "other columns": csv(LONG.assign(nu=0.1, operator="AB", u_x=LONG.x**2, sigma=LONG.u**2 + 1)),
    "sums that round": csv(LONG.assign(x=LONG.x + 1e-15 * RANDOM.normal(size=len(LONG)))),
    "units in the cells": csv(LONG.assign(x=LONG.x.astype(str) + " m")),
    "ISO times": timed("%Y-%m-%dT%H:%M:%S.%fZ"),
    "day first": timed("%d/%m/%Y %H:%M:%S.%f"),
    "month first": timed("%m/%d/%Y %I:%M:%S.%f %p"),
    "either first, on one day": timed("01/02/2024 %H:%M:%S.%f"),
    "named months": timed("%d %b %Y %H:%M:%S.%f"),
    "a clock": timed("%H:%M:%S.%f"),
    "a date and a clock": "date,"
    + timed("%Y-%m-%d,%H:%M:%S.%f", NOON + pd.Timedelta("11:59:59")).replace('"', ""),
    "wide": csv(WIDE, index=True),
    "wide, with no corner": csv(WIDE.rename_axis(None), index=True),
    "wide, with both in the corner": csv(WIDE.rename_axis("t\\x"), index=True),
    "wide, in German": "Messung 3\n" + csv(WIDE, index=True, sep=";", decimal=","),
    "wide, with labels": csv(WIDE.add_prefix("x="), index=True),
    "wide, with units": csv(WIDE.add_suffix(" mm"), index=True),
    "wide, with an index": csv(WIDE.reset_index(), index=True),
    "wide, out of order": csv(pd.concat([WIDE, WIDE[:1]]).iloc[::-1, ::-1], index=True),
    "wide, with a footer": csv(WIDE, index=True) + "mean" + ",0.5" * len(X),
    "wide, with times across": csv(WIDE.T.rename_axis("x").add_prefix("t="), index=True),
    "wide, in numbers alone": spaced(np.block([[np.zeros(1), X], [T[:, None], U]])),
    "wide, in spaces": spaced([X]) + spaced(np.column_stack([T, U])),
    "unstacked, with t across": csv(pivot("x", "t"), index=True),
    "unstacked, with x across": csv(pivot("t", "x"), index=True),
    "unstacked, under a title": "Run 7\nRate,100\n" + csv(pivot("x", "t"), index=True),
    "unstacked, in German": csv(pivot("x", "t"), index=True, sep=";", decimal=","),
    "unstacked, with tabs": csv(pivot("x", "t"), index=True, sep="\t"),
    "unstacked, with dates": csv(pivot("x", "t", LONG.assign(t=NOON)), index=True),
    "unstacked, with other names": csv(
        pivot("depth", "time", LONG.set_axis(["time", "depth", "T"], axis=1)), index=True
    ),
    "unstacked, with no quantity": csv(pivot("x", "t"), index=True).split("\n", 1)[1],
    "a pivot table of means": csv(LONG.pivot_table(["u"], "x", "t", ["mean"]), index=True),
    "a pivot table with margins": csv(LONG.pivot_table(["u"], "x", "t", margins=True), index=True),
    "blocks": blocks("# t = {}"),
    "blocks with no gap": blocks("#t={}", gap=""),
    "blocks with more to say": blocks("# step {n}, Time: {} s, dt = 0.25"),
    "blocks with no sign": blocks("% time {}"),
    "blocks with a header each": blocks("# t = {}\n# x u", header=""),
    "blocks under a plain header": blocks("# Solution at t = {:.4E}", header="x u\n"),
    "blocks for each place": blocks("# x = {}", "# t u\n", ("t", "u"), by="x"),
    "blocks that repeat a column": blocks("# t = {}", "# x t u\n", ("x", "t", "u")),
    "numbered blocks": blocks("# block {n}", "# x t u\n", ("x", "t", "u")),
    "COMSOL": "% Model: a.mph\n% X "
    + " ".join(f"u (K) @ t={t}" for t in T)
    + "\n"
    + spaced(np.column_stack([X, U.T])),
}


@pytest.mark.parametrize("case", SAME)
def test_gives_the_clean_arrays(read, case):
    assert_clean(read(SAME[case]))


FLAGGED = [
    (BODY, {"axes": "t,x"}),
    (headed("a1", "b1", "c1"), {"coords": {"t": "a1", "x": "B1"}}),
    (headed("Time (s)", "X [m]", "U"), {"axes": "time,X [m]", "fields": "u"}),
    (csv(LONG.assign(t=LONG.t * 4)), {"coords": {"t": "0:2"}}),
    (csv(WIDE.T.rename_axis("x"), index=True), {"axes": "x,t"}),
    (csv(WIDE.rename_axis("x"), index=True), {"axes": "t,x"}),
    (csv(pivot("x", "t").rename_axis(None), index=True), {"axes": "x,t"}),
    (csv(pivot("x", "t").rename_axis("station"), index=True), {"axes": "x,t"}),
    (csv(pivot("x", "t").reset_index()), {"axes": "x,t"}),
    (csv(WIDE, index=True).replace("\n", "\ns" + "," * len(X) + "\n", 1), {"axes": "t,x"}),
    (blocks("# tau = {}"), {"coords": {"t": "tau"}}),
    (csv(WIDE), {"coords": {"t": "0:2"}}),
    (csv(WIDE.set_axis([f"probe{n}" for n in range(12)], axis=1), index=True), {"coords": {"x": X}}),
    (csv(pd.DataFrame(U), index=True), {"coords": {"t": T, "x": X}}),
    (spaced(U), {"coords": {"t": T, "x": X}}),
]


@pytest.mark.parametrize(("content", "flags"), FLAGGED, ids=range(len(FLAGGED)))
def test_a_doubt_is_refused_and_a_flag_settles_it(read, content, flags):
    assert_clean(read(content, **flags))
    if "fields" not in flags and flags.get("coords") != {"t": "0:2"}:
        with pytest.raises(InputError, match=r"--axes|--coord"):
            read(content)


@pytest.mark.parametrize(
    "text", ["", "NaN", "n/a", "#DIV/0!", "-", "Indeterminate", "sensor off", "-9999", "1e30", None]
)
def test_missing_values(read, text):
    gaps = LONG.index % 7 == 3
    frame = LONG[~gaps] if text is None else LONG.assign(u=LONG.u.astype(str).mask(gaps, text))
    assert_clean(read(csv(frame)), np.where(gaps.reshape(U.shape), np.nan, U))


def test_a_marker_among_the_values_is_a_value(read):
    values = (U - U.min()) * 1000 - 999
    assert_clean(read(csv(LONG.assign(u=values.ravel()))), values)


@pytest.mark.parametrize("marks", [",.", ".,", " ,", "'."])
def test_thousands_separators(read, marks):
    texts = [f"{value:,.2f}".translate(str.maketrans(",.", marks)) for value in 1e4 * LONG.u]
    assert_clean(read(csv(LONG.assign(u=texts), sep=";", decimal=marks[1])), (1e4 * U).round(2))


WHOLE = LONG.assign(t=(4 * LONG.t).astype(int), x=(8 * LONG.x).astype(int))
DAYS = pd.Timestamp("2024-03-01") + pd.to_timedelta(WHOLE.t, "D")
REFUSED = {
    "decimal comma or a thousands": csv(
        WHOLE.assign(u=[f"{4 + u:.3f}".replace(".", ",") for u in LONG.u]), sep=";"
    ),
    "mixes decimal points": csv(sep=";", decimal=",") + "3;0.5;1,234\n",
    "separate the columns with semicolons": "t,x,u\n" + BODY.replace(".", ","),
    "day/month or month/day": timed("%d/%m/%Y", DAYS),
    "midnight": timed("%H:%M:%S.%f", NOON + pd.Timedelta("11:59:59")),
    "hours:minutes or minutes:seconds": csv(LONG.assign(t=[f"10:0{t}" for t in WHOLE.t])),
    r"at t = 0.5, x = 0, u is both": csv() + "0.5,0,7\n",
    "two rows are headed 0 and disagree": csv(pd.concat([WIDE, WIDE[:1] + 1]), index=True),
    r"'1\.2\.3' in row 110": csv() + "3,0,1.2.3\n",
    "'<0.01' in row 110": csv() + "3,0,<0.01\n",
    "line 351 has more": csv() + "\n" * 241 + "3,0,1,5\n",
    "spaces do not show": "t x u\n" + spaced(LONG) + "3 0.5\n",
    r"'\(0.97943\)' in row 2": re.sub(r"-([\d.]+)\n", r"(\1)\n", csv()),
    "has 4 values": csv(LONG.assign(u=[f"{5000 + 1000 * u:,.1f}" for u in LONG.u])).replace('"', ""),
    "'mean' in column 14": csv(WIDE.assign(mean=1.0), index=True),
    "no column of numbers could be the field": csv(LONG.assign(u=np.nan)),
    "if one is a position": csv(pd.DataFrame(RANDOM.random((99, 3)), columns=["t", "station", "u"])),
    "never closed": csv() + '3,0,"1\n',
    "which is time": headed("step", "station", "u"),
    "could be any of": csv(LONG.assign(noisy=LONG.u**2)),
    "no column is known as a coordinate": csv(LONG[["u"]]),
    "lack a value of": csv(LONG.assign(t=LONG.t.where(LONG.index % 3 > 0))),
    "no rows of numbers": "t,x,u\n",
    "top row mixes units, as in '25 cm' and '1 m'": "Time (s),25 cm,50 cm,1 m\n0,1,2,3\n1,2,3,5\n",
    "top row mixes units, as in '0' and '5mm'": "t,0,5mm,10mm\n0,1,2,3\n1,2,3,5\n",
    "top row mixes units, as in '30 s' and '1 min'": "x,t=30 s,t=1 min\n0,1,2\n1,2,3\n",
    "top row mixes units, as in '0 cm' and '1 m'": csv(
        WIDE.set_axis([*(f"T at {n} cm" for n in range(11)), "T at 1 m"], axis=1), index=True
    ),
    "x mixes units": csv(LONG.assign(x=[f"{x} {'m' if x > 0 else 'cm'}" for x in LONG.x])),
    "line 110 has 2 of 3": "t x u\n" + spaced(LONG) + "3 1.915170-174\n",
    "comments give t from line 14 on": blocks("# t = {}", gap="").replace("# t = 0.0\n", ""),
    "t mixes units": blocks("# t = {} s").replace("2.0 s", "2000 ms"),
    "HTML": "<html><table></table></html>",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_cause(read, cause):
    with pytest.raises(InputError, match=cause):
        read(REFUSED[cause])


@pytest.mark.parametrize("form", ["{:.6E}", "{:.2E}"])
@pytest.mark.parametrize("letter", "ED")
def test_fortran_drops_the_letter_of_a_long_exponent(read, form, letter):
    texts = [form.format(u) for u in LONG.u * 10.0 ** (-2 * LONG.index)]
    written = [re.sub(r"E(?=.\d{3})", "", text).replace("E", letter) for text in texts]
    record = read(csv(LONG.assign(u=written), sep=" "))
    np.testing.assert_allclose(record.u.values.ravel(), [*map(float, texts)], rtol=1e-12)


@pytest.mark.parametrize("text", ["10-12", "10-120", "1.5-100", "0.125-250", "2024-123", "1.123456-12"])
def test_a_range_is_no_exponent(read, text):
    with pytest.raises(InputError, match="not a number"):
        read("t x u\n" + spaced(LONG) + f"3 0 {text}\n")


@pytest.mark.parametrize("pattern", ["%d.%m.%Y", "%Y/%m/%d"])
def test_dates_with_one_meaning(read, pattern):
    np.testing.assert_array_equal(read(timed(pattern, DAYS)).t, 86400 * np.arange(9))


@pytest.mark.parametrize(
    "header",
    ["t (s),x [mm],u (m/s)", "time_s,x_mm,u / m/s", "t,x,u\n[seconds],[mm],[m/s]", "t in s,x/mm,u{m/s}"],
)
def test_units(read, header):
    record = read(f"{header}\n{BODY}")
    assert (record.t.units, record.x.units, record.u.units) == ("s", "mm", "m/s")


@pytest.mark.parametrize("order", ["tx", "xt"])
def test_a_pivot_table_names_its_axes(read, tmp_path, order):
    frame = pivot(*order)
    assert_clean(read(csv(frame, index=True), axes=",".join(order)))
    with pytest.raises(InputError, match="contradicts"):
        read(csv(frame, index=True), axes=",".join(order[::-1]))
    for source in (frame, frame.u, workbook(tmp_path / "book.xlsx", index=True, Sheet1=frame)):
        assert_clean(*read_records(source))


def test_a_pivot_table_of_a_system(read):
    frame = LONG.assign(v=2 * LONG.u).set_axis(["t (s)", "x (mm)", "u (K)", "v (V)"], axis=1)
    record = read(csv(pivot("x (mm)", "t (s)", frame), index=True))
    np.testing.assert_allclose([record.u, record.v], [U, 2 * U])
    assert [record[name].units for name in "txuv"] == ["s", "mm", "K", "V"]


@pytest.mark.parametrize("across", ["t", "y", "xy", "ty"])
def test_a_pivot_table_with_more_levels(read, tmp_path, across):
    frame = pd.concat([LONG.assign(y=y, u=LONG.u + y) for y in (0.5, 1, 1.5, 2)])
    frame = frame.set_index(["t", "x", "y"]).unstack([*across])
    book = workbook(tmp_path / "book.xlsx", index=True, Sheet1=frame)
    for record in (read(csv(frame, index=True)), *read_records(book)):
        assert record.u.size == 4 * U.size
        np.testing.assert_allclose(
            record.u,
            (np.sin(record.x + 3 * record.t) + record.x + record.y).transpose(*record.u.dims),
            atol=1e-5,
        )


def test_blocks_in_a_large_file_and_without_a_header(read, monkeypatch):
    assert_clean(read(blocks("# t = {}", header="")))
    monkeypatch.setattr(text_reader, "TOP_BYTES", 100)
    monkeypatch.setattr(text_reader, "SAMPLE_ROWS", 3)
    assert_clean(read(blocks("# t = {}")))


def test_remarks_in_a_series_place_nothing(read):
    lines = spaced(np.c_[T, U[:, 0]]).splitlines()
    lines[3:6] = "# valve to x = 1", *lines[3:6], "# valve to x = 2"
    record = read("\n".join(["# t u", *lines]))
    assert record.u.dims == ("t",)
    np.testing.assert_allclose(record.u, U[:, 0])


def probed(header):
    return csv(WIDE.set_axis([header.format(x=x, n=n) for n, x in enumerate(X)], axis=1), index=True)


@pytest.mark.parametrize(
    ("header", "unit"),
    [
        ("T at {x} mm (°C)", "°C"),
        ("T (°C) at {x} mm", "°C"),
        ("T_{x}mm [degC]", "degC"),
        ("T_{x}mm_K", "K"),
        ("T_{x}mm", None),
        ("TC{n} ({x} mm)", None),
        ("TC{n} @ {x} mm / K", "K"),
        ("T(x={x} mm) [K]", "K"),
        ("{x} mm (K)", "K"),
    ],
)
def test_headers_that_place_a_probe(read, header, unit):
    record = read(probed(header))
    assert_clean(record)
    assert (record.x.units, record.u.attrs.get("units")) == ("mm", unit)


@pytest.mark.parametrize("header", ["TC{n} (°C)", "T{n}_5m (K)", "T-{n}mm (K)", "T at {n} V (K)"])
def test_headers_that_place_no_probe_for_sure(read, header):
    with pytest.raises(InputError, match="headers such as 'T at 10 mm'"):
        read(probed(header))


def test_concentrations_in_brackets_are_no_indices(read):
    text = "t (min),[A] (mol/L),[B] (mol/L)\n" + csv(pd.DataFrame(np.c_[T, U[:, :2]]), header=False)
    record = read(text)
    np.testing.assert_allclose(np.c_[record.A, record.B], U[:, :2])
    np.testing.assert_allclose(read(text, fields="[B]").u, U[:, 1])


def test_a_problem_file_is_no_table(read):
    with pytest.raises(InputError, match="a problem, not data"):
        read('equations = ["u_t = u_xx"]\n[domain]\nx = [0, 1]\n', "heat.toml")


def test_scattered_points(read):
    t, x = RANDOM.random((2, 300))
    frame = pd.DataFrame({"x": x, "Time": t, "c": t + x**2, "err": 1 + x})
    record = read(csv(pd.concat([frame, frame[:9]])), crop={"x": ":0.5"}, uncertainty="err")
    assert record.u.sizes == {"point": (x <= 0.5).sum()}
    np.testing.assert_allclose(record.u, record.t + record.x**2)
    np.testing.assert_allclose(record.u_uncertainty, 1 + record.x)
    assert (record.u_uncertainty.role, record.u_uncertainty.of) == ("uncertainty", "u")
    (arrays,) = read_records({"t": t, "x": x, "u": t + x**2})
    np.testing.assert_allclose(arrays.u, arrays.t + arrays.x**2)
    with pytest.raises(InputError, match="disagree"):
        read(csv(pd.concat([frame, frame.assign(c=frame.c * 1.01)])))


def test_probes_at_fixed_places_keep_both_coordinates(read):
    x, y = RANDOM.random((2, len(X)))
    probes = LONG.assign(probe=np.tile(range(len(X)), len(T)), x=np.tile(x, len(T)), y=np.tile(y, len(T)))
    record = read(csv(probes.assign(u=probes.t + probes.x * probes.y)), fields="u")
    np.testing.assert_allclose(record.u, record.t + record.x * record.y)
    casts = read(csv(pd.DataFrame(RANDOM.random((200, 3)), columns=["time", "depth", "salt"])))
    assert (list(casts), list(casts.coords)) == (["u"], ["t", "x"])


def test_counts_are_not_taken_for_an_index(read):
    day = np.arange(40)
    assert list(read(csv(pd.DataFrame({"n": day + 1, "t": day, "S": 9000 - day**2, "I": day**2})))) == [
        "S",
        "u",
    ]


def test_a_table_for_each_time(tmp_path):
    for time, snapshot in LONG.groupby("t"):
        snapshot.to_csv(tmp_path / f"at{time}.csv")
    assert_clean(*read_records(tmp_path / "at*.csv"))


def test_sensors_over_time(read):
    t = np.arange(200) / 20
    sensors = pd.DataFrame({"t": t, "x": np.sin(t).round(1), "y": np.cos(t).round(1), "drive": t**2})
    record = read(csv(sensors[::-1]), inputs="drive")
    assert {name: item.role for name, item in record.items()} == {
        "x": "field",
        "y": "field",
        "drive": "input",
    }
    np.testing.assert_allclose(record.y, sensors.y)
    assert any("drives the others with --input" in note for note in read(csv(sensors)).assumptions)
    np.testing.assert_allclose(read(csv(sensors), fields="drive").u, t**2)
    np.testing.assert_allclose(read(csv(sensors[["x", "y"]]), fields="y", coords={"t": t}).u, sensors.y)


def test_sensors_without_a_clock(read):
    t = np.linspace(0, 9, 200)
    record = read(csv(pd.DataFrame({"x": np.sin(t), "y": np.cos(t)})), coords={"t": "0:9"})
    np.testing.assert_allclose([record.x, record.y], [np.sin(record.t), np.cos(record.t)], atol=1e-12)
    with pytest.raises(InputError, match="the samples have the coordinates x"):
        read(csv(LONG[["x", "u"]]), coords={"t": "0:2"})


def test_a_column_of_runs_gives_records():
    for labels in (["cold", "warm"], [1, 2]):
        frame = pd.concat([LONG.assign(Run=labels[0]), LONG.assign(Run=labels[1], u=2 * LONG.u)])
        first, second = read_records(frame)
        assert_clean(first)
        assert_clean(second, 2 * U)
        assert second.attrs["name"] == f"Run {labels[1]}"


def workbook(path, index=False, header=True, **sheets):
    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=index, header=header, startrow=2, startcol=1)
            writer.sheets[name]["A1"] = "A title"
    return path


def test_workbooks(tmp_path):
    path, notes = tmp_path / "book.xlsx", pd.DataFrame({"setting": ["gain", "by"], "value": [2, "AB"]})
    clock = [(datetime.datetime.min + datetime.timedelta(seconds=t)).time() for t in LONG.t]
    for frame in (
        LONG.assign(t=NOON),
        LONG.assign(t=clock),
        LONG.astype(str).map(lambda s: s.replace(".", ",")),
    ):
        assert_clean(*read_records(workbook(path, Notes=notes, Data=frame)))
    assert_clean(*read_records(workbook(path, index=True, Sheet1=WIDE)))
    assert_clean(*read_records(workbook(path, index=True, Merged=LONG.set_index(["t", "x"]))))
    bare = {"u": pd.DataFrame(U), "t": pd.DataFrame(T), "x": pd.DataFrame([X])}
    assert_clean(*read_records(workbook(path, header=False, **bare)))
    (system,) = read_records(workbook(path, index=True, u=WIDE, v=WIDE**2))
    np.testing.assert_allclose(system.v, U**2)
    cold, warm = read_records(workbook(path, cold=LONG, warm=LONG.assign(u=-LONG.u)))
    assert_clean(cold)
    assert_clean(warm, -U)
    assert_clean(*read_records(path, fields="warm.u"), -U)


def test_tables_past_the_limits_are_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("w") as file:
        file.write(csv() * 4)
        file.truncate(10**9)
    (tmp_path / "sparse.csv").write_text("t" + ",1" * 9999 + "\n" + "1,1\n" * 5000)
    with pd.ExcelWriter(tmp_path / "corners.xlsx", engine="openpyxl") as writer:
        LONG.to_excel(writer)
        writer.sheets["Sheet1"]["XFD1048576"] = 1
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "")
        archive.filelist[0].file_size = 10**9
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="than the limit"):
            read_records(path)


def test_public_tables(public_data):
    (smile,) = read_records(public_data / "laplace_smile.xlsx")
    assert smile.u.sizes == {"x": 251, "y": 251}
    assert np.isnan(smile.u[0, 0])
    (disk,) = read_records(public_data / "laplace_disk.xlsx", fields=["values"], axes="x,y")
    assert disk.u.sizes == {"point": 200 * 200}  # 200 radii, and 201 angles of which the last is the first


def test_a_comma_between_whole_numbers_follows_the_header(read):
    rows = "".join(f"{n},{n % 4 + 1}\n" for n in range(8))
    np.testing.assert_array_equal(read("t,u\n" + rows).u, [1, 2, 3, 4] * 2)
    np.testing.assert_allclose(read("u (V)\n" + rows, coords={"t": "0:1"}).u[:3], [0.1, 1.2, 2.3])


@pytest.mark.parametrize("row", [1, 100], ids=["in the top", "below it"])
@pytest.mark.parametrize("place", [0, 2])
@pytest.mark.parametrize("block", [1, 64])
def test_one_padded_cell_in_a_large_file_is_read(read, monkeypatch, row, place, block):
    monkeypatch.setattr(text_reader, "TOP_BYTES", 100)
    monkeypatch.setattr(text_reader, "BLOCK_BYTES", block)
    rows = [line.split(",") for line in csv().splitlines()]
    rows[row][place] = f' "{rows[row][place]}"'
    assert_clean(read("\n".join(map(",".join, rows))))


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_an_infinite_first_reading_is_missing(read):
    assert np.isnan(read(csv(LONG.assign(u=LONG.u.mask(LONG.index == 0, np.inf)))).u[0, 0])
