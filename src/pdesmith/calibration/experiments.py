"""The problem of each experiment: with the settings and the measured inputs that its columns give."""

from pathlib import Path

import numpy as np

from pdesmith.data.forcings import dated_forcings
from pdesmith.data.readings import Readings
from pdesmith.errors import InputError
from pdesmith.language import Problem
from pdesmith.numerics import Array


def posed(problem: Problem, readings: Readings, folder: Path) -> Problem:
    """Inputs are written to `folder`, and the problem refers to them there."""
    if not problem.bounds:
        example = next(iter(problem.parameters), "k")
        raise InputError(
            f"nothing is to be fitted; add the table [fit], with for example {example} = [0, inf]"
        )
    for name in (readings.settings.keys() | readings.inputs.keys()) & problem.bounds.keys():
        raise InputError(f"the data give {name}, so it cannot be in [fit] too")
    tables = {key: dict(problem.document.get(key, {})) for key in ("parameters", "definitions")}
    dated = {} if readings.epoch is None else dated_forcings(problem)
    inputs = {name: forcing.since(readings.epoch) for name, forcing in dated.items()} | readings.inputs
    for name, (times, values, _) in inputs.items():
        if problem.steady or all(tables[key].pop(name, None) is None for key in tables):
            raise InputError(f"--input {name}: it must be a parameter or a definition of a problem in time")
        (start, end), last, slack = problem.domain["t"], np.nanmax(readings.places["t"]), np.diff(times).max()
        if times[0] - start > slack or last - times[-1] > slack:
            covered = f"the input {name} covers t from {times[0]:g} to {times[-1]:g}"
            raise InputError(f"{covered}, but the readings need it from {start:g} to {last:g}")
        folder.mkdir(parents=True, exist_ok=True)
        _write(folder / f"{name}.csv", name, times, values, start, end)
        tables["definitions"][name] = {"file": str(folder / f"{name}.csv"), "variable": name}
    changed = problem.replaced(**tables) if inputs else problem
    return changed.with_parameters(readings.settings) if readings.settings else changed


def _write(path: Path, name: str, times: Array, values: Array, start: float, end: float) -> None:
    """Before the first value and after the last, it is held."""
    nodes = np.union1d(times, [min(start, times[0]), max(end, times[-1])])
    table = np.column_stack([nodes, np.interp(nodes, times, values)])
    np.savetxt(path, table, "%.16e", ",", header=f"t,{name}", comments="", encoding="utf-8")
