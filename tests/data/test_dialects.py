"""Random tables in random dialects. Each is read exactly, or its message names the flag to pass."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from pdesmith import InputError
from pdesmith.data.caveats import as_sentences
from pdesmith.data.formats import text as text_reader
from pdesmith.data.reading import read_records

DATES = [
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%d %b %Y", "%b %d, %Y"),
    *("%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%d.%m.%y", "%d-%b-%y"),
]
CLOCKS = [" %H:%M:%S", " %H:%M", " %I:%M:%S %p", "T%H:%M:%S"]
NAMES = [("t", "u"), ("Time (s)", "Temperature (°C)"), ("time [s]", "c [µM]"), ("time_s", "Höhe")]


@dataclass
class Table:
    content: bytes
    flags: dict
    """All that a user who knows the file can say."""
    t: np.ndarray
    x: np.ndarray | None
    u: np.ndarray


def random_table(seed):
    random = np.random.default_rng(seed)

    def pick(*options):
        return options[random.integers(len(options))]

    separator, decimal = pick(",", ";", "\t", " ", "|"), pick(".", ".", ",")
    thousands = pick(None, None, None, "," if decimal == "." else ".", " ", "'")
    quote_all, missing = random.random() < 0.15, pick("NaN", "NA", "", "#N/A", "---", "ERR", "-9999")
    flags = {"separator": separator, "decimal": decimal, "thousands": thousands, "missing": missing or ()}

    def written(value, form):
        text = format(value, form if form.endswith("e") or not thousands else "," + form)
        return text.translate({ord("."): decimal, ord(","): thousands})

    def numbers(values, form):
        """The cells, and the numbers that they spell."""
        return [written(value, form) for value in values], np.array([float(format(v, form)) for v in values])

    count = pick(12, 25, 60, 350)
    names = list(pick(*NAMES))
    if random.random() < 0.4:
        step = pick(60, 600, 3600, 86400, 7 * 86400)
        clock = pick(*CLOCKS) if step < 86400 else pick("", *CLOCKS)
        pattern = pick(*DATES)
        pattern += clock.replace("T", "T" if pattern == "%Y-%m-%d" else " ")
        if random.random() < 0.15:
            pattern = "%Y%m%d" if step >= 86400 else pick("%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y%m%dT%H%M%S")
        start = pd.Timestamp("2001-01-01") + pd.Timedelta(days=int(random.integers(9000)))
        t = step * np.arange(count, dtype=float)
        times = list((start + pd.to_timedelta(t, "s")).strftime(pattern))
        names[0], flags["date_format"] = pick("Date", "time", "Timestamp"), pattern
    else:
        step, form = pick((1, ".0f"), (250, ".0f"), (0.5, ".1f"), (0.125, ".3f"), (0.25, ".4e"))
        times, t = numbers(step * (np.arange(count) + pick(0, 8)), form)

    layout = pick("series", "series", "long", "wide")
    places, x = (
        ([], None) if layout == "series" else numbers(np.arange(pick(4, 9)) * 2.5 + 5, pick(".1f", ".3f"))
    )
    shape = (count, max(len(places), 1))
    size = pick(1, 30, 900, 50_000, 3e6)
    waves = np.sin(np.linspace(0, 5, count)[:, None] + np.arange(shape[1]) / 3) + 0.01 * random.random(shape)
    form = pick(".3f", ".6f", ".17e", ".5e", *([".0f", ".1f", ".2f"] if size > 100 else []))
    cells, u = numbers((size * (waves + pick(0, 1.2, 3))).ravel(), form)
    if (missing or separator != " ") and (missing != "-9999" or size < 100) and random.random() < 0.5:
        for gap in random.choice(len(cells), 2, replace=False):
            cells[gap], u[gap] = missing, np.nan
    else:
        flags["missing"] = ()
    grid = np.reshape(cells, shape).tolist()
    if layout == "wide":
        rows = [[names[0], *places], *([time, *row] for time, row in zip(times, grid, strict=True))]
    elif layout == "long":
        body = [[times[i], place, grid[i][j]] for i in range(count) for j, place in enumerate(places)]
        rows = [[names[0], "x", names[1]], *body]
    else:
        rows = [names, *([time, *row] for time, row in zip(times, grid, strict=True))]

    between = separator + pick("", "", " ") if separator != "\t" and not quote_all else separator
    end = pick("", "", separator)
    lines = [
        between.join(f'"{cell}"' if quote_all or separator in cell else cell for cell in row) + end
        for row in rows
    ]
    titles = pick([], [], ["Run 7", ""], ["# made on 2024-03-25", "# gain 2"], [f"Rate{separator}100", ""])
    flags["header_rows"] = len(titles) + 1
    text = pick("\n", "\r\n", "\r").join([*titles, *lines, *pick([""], [], ["", "", "End of data", ""])])
    content = text.encode(pick("utf-8", "utf-8", "utf-8-sig", "cp1252", "utf-16"))
    return Table(content, flags, t, x, u.reshape(shape if places else count))


def is_exact(record, table):
    return (
        list(record) == ["u"]
        and record.u.dims == ("t", "x")[: table.u.ndim]
        and np.array_equal(record.u, table.u, equal_nan=True)
        and np.allclose(record.t, table.t, rtol=1e-12, atol=0)
        and (table.x is None or np.allclose(record.x, table.x, rtol=1e-12, atol=0))
    )


def outcome(path, table):
    """Without flags. Only ``2.000`` may be read in the wrong way, and then the result must say so."""
    try:
        (record,) = read_records(path)
    except InputError as error:
        assert re.search("--(decimal|thousands|date-format)", str(error)), error
        return "asked"
    if is_exact(record, table):
        return "exact"
    assert table.flags["thousands"] == ".", table.content[:300]
    assert "--thousands ." in " ".join(as_sentences([record])), table.content[:300]
    return "said"


@pytest.mark.parametrize("top_bytes", [text_reader.TOP_BYTES, 1500], ids=["whole", "by pandas alone"])
def test_each_is_read_exactly_or_asks(tmp_path, monkeypatch, top_bytes):
    monkeypatch.setattr(text_reader, "TOP_BYTES", top_bytes)
    path, outcomes = tmp_path / "table.csv", []
    for seed in range(top_bytes, top_bytes + 70):
        table = random_table(seed)
        path.write_bytes(table.content)
        outcomes.append(outcome(path, table))
        assert is_exact(*read_records(path, **table.flags), table), seed
    assert outcomes.count("exact") > 0.85 * len(outcomes)


def test_the_comparison_notices_a_wrong_reading(tmp_path):
    (tmp_path / "a.csv").write_text("t;u\n0;1.500\n1;2.500\n2;3.500\n")
    table = Table(b"", {}, np.arange(3), None, np.array([1500, 2500, 3500]))
    assert is_exact(*read_records(tmp_path / "a.csv", thousands="."), table)
    assert not is_exact(*read_records(tmp_path / "a.csv"), table)
