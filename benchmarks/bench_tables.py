"""Reading a table of a million rows, as far as the finished record, beside pandas.read_csv alone.

A record is in the order of its coordinates, so rows in no order are also timed with pandas sorting them.
"""

import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from pdesmith.data.reading import read_records

SIDE = 1000
ROWS = SIDE**2
REPEATS = 5


def tables():
    """Each with the options of to_csv, and those that pandas must be told in order to read it."""
    random = np.random.default_rng(0)
    t, x = np.arange(SIDE).repeat(SIDE) / 100, np.tile(np.linspace(0, 1, SIDE), SIDE)
    grid = pd.DataFrame({"t": t, "x": x, "u": np.sin(t + x) + 0.01 * random.normal(size=ROWS)})
    t = np.arange(ROWS) / 1000
    series = pd.DataFrame({"t": t, "a": np.sin(t), "b": np.cos(t), "c": np.sin(2 * t)})
    stamped = series.assign(t=pd.Timestamp("2024-03-25") + pd.to_timedelta(np.arange(ROWS), "s"))
    german = {"sep": ";", "decimal": ","}
    day_first = {"date_format": "%d/%m/%Y %H:%M:%S"}
    return {
        "a grid": (grid, {}, {}),
        "a grid, six digits": (grid, {"float_format": "%.6g"}, {}),
        "a grid, decimal commas": (grid, german, german),
        "a grid, spaces": (grid, {"sep": " ", "float_format": "%.8e"}, {"sep": r"\s+"}),
        "three sensors": (series, {}, {}),
        "ISO timestamps": (stamped, {}, {"parse_dates": ["t"], "date_format": "ISO8601"}),
        "day-first timestamps": (stamped, day_first, {"parse_dates": ["t"], **day_first}),
        "a grid, rows shuffled": (grid.sample(frac=1, random_state=0), {}, {}),
        "scattered points": (grid.assign(t=random.random(ROWS), x=random.random(ROWS)), {}, {}),
    }


def seconds(read, path):
    start = time.perf_counter()
    read(path)
    return time.perf_counter() - start


def read_and_sort(path):
    return pd.read_csv(path).sort_values(["t", "x"])


def main():
    print(f"{'':24} {'pandas':>8} {'pdesmith':>9} {'ratio':>6} {'to reading and sorting':>23}")
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, (frame, written, told) in tables().items():
            frame.to_csv(path, index=False, **written)
            readers = [read_records, partial(pd.read_csv, **told)]
            readers += [] if frame.t.is_monotonic_increasing else [read_and_sort]
            times = [[seconds(read, path) for read in readers] for _ in range(REPEATS)]
            ours, peer, *sorting = np.min(times, axis=0)
            beside = "".join(f" {ours / one:23.2f}" for one in sorting)
            print(f"{name:24} {peer:7.2f}s {ours:8.2f}s {ours / peer:6.2f}{beside}", flush=True)


if __name__ == "__main__":
    main()
