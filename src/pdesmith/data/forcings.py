"""A measured forcing against time, and the clock that it is on."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pdesmith.data.columns import vectors_in
from pdesmith.data.contents import Array, Contents
from pdesmith.data.coordinates import letter_meant
from pdesmith.data.formats import read_given
from pdesmith.data.sources import name_in
from pdesmith.data.stored import loaded
from pdesmith.errors import InputError
from pdesmith.language import Problem


class Forcing(NamedTuple):
    times: NDArray[Any]
    values: NDArray[Any]
    epoch: np.datetime64 | None = None
    """The date at which its time is zero, if it was given in dates."""

    @classmethod
    def of(cls, name: str, times: NDArray[Any], values: NDArray[Any], epoch: np.datetime64 | None) -> Self:
        known = np.isfinite(times) & np.isfinite(values)
        pairs = np.unique(np.column_stack([times[known], values[known]]), axis=0)
        if len(pairs) < 2 or not np.diff(pairs[:, 0]).all():
            raise InputError(f"the input {name} needs two or more times, and one value at each")
        return cls(pairs[:, 0], pairs[:, 1], epoch)

    def since(self, epoch: np.datetime64 | None) -> Self:
        """On the clock of readings whose time is zero at that date."""
        if epoch is None or self.epoch is None:
            return self
        return self._replace(times=self.times + (self.epoch - epoch) / np.timedelta64(1, "s"), epoch=epoch)


def epoch_of(times: Array) -> np.datetime64 | None:
    """If the reader made seconds of dates."""
    unit, _, date = times.units.partition(" since ")
    try:
        return np.datetime64(date) if unit == "s" and date else None
    except ValueError:
        return None


def forcing_in(table: Contents, name: str, path: str | Path) -> tuple[Array, Array]:
    """The times and the values in a table of its own: the column `name`, or else the only other one."""
    columns = vectors_in(table)
    clocks = [key for key, array in columns.items() if key != "T" and letter_meant(key, array) == "t"]
    others = [key for key in columns if key not in clocks]
    column = name_in(name, others) or (others[0] if len(others) == 1 else None)
    if len(clocks) != 1 or column is None:
        raise InputError(f"{path} should hold one column of times, and a column {name}")
    return columns[clocks[0]], columns[column]


def as_forcing(name: str, times: Array, values: Array) -> Forcing:
    return Forcing.of(
        name, loaded(times.values).real + 0.0, loaded(values.values).real + 0.0, epoch_of(times)
    )


def dated_forcings(problem: Problem) -> dict[str, Forcing]:
    """The problem's own tables against dates."""
    found = {}
    for name, reference in problem.data.items():
        if name in problem.document.get("definitions", {}) and reference.path.is_file():
            with suppress(InputError):  # it is no table against time, and the solver will read it
                found[name] = as_forcing(
                    name, *forcing_in(read_given(reference.path), reference.variable, name)
                )
    return {name: forcing for name, forcing in found.items() if forcing.epoch is not None}
