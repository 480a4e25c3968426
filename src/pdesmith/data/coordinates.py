"""Which variables are coordinates, and the nodes that they give."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdesmith.data import units
from pdesmith.data.contents import Array, Contents, shape_text
from pdesmith.data.stored import Values, glimpse, loaded
from pdesmith.errors import InputError
from pdesmith.language import Jets, parse_expression

EVEN_WITHIN = 1e-3
"""Nodes that are within this share of a step of an even grid were rounded from one."""

_WORDS = {"time": "t", "times": "t", "seconds": "t", "position": "x", "pos": "x", "distance": "x"}
_WORDS |= {"space": "x", "radius": "r", "timestamp": "t", "datetime": "t", "date": "t", "elapsed": "t"}
_SPACE = re.compile(r"depth|height|altitude|length|width|location|lon(gitude)?|lat(itude)?|theta|phi|angle")
_TAILS = "star|grid|vec|vector|span|axis|coord|coordinate|val|value|data|mesh|eval|point|arr|array"
_NAME = re.compile(rf"(?:grid_?|coord_?)?({'|'.join(_WORDS)}|([txyzr])\2?)(?:[_ -]?(?:{_TAILS}))?s?")


@dataclass(frozen=True, eq=False)
class Coordinate:
    """Stored nodes, or a rule for even ones that fits an axis of any length."""

    origin: str
    """Where it comes from, to complete "x is ..."."""
    nodes: NDArray[Any] | None = None
    ends: tuple[float, float] | None = None
    step: float = 1.0
    mesh: tuple[tuple[int, ...], int] | None = None
    """For the output of ``meshgrid``: its shape, and the axis along which it varies."""
    units: str = ""

    def fits(self, shape: tuple[int, ...], axis: int) -> bool:
        if self.mesh and self.mesh[0] == shape:
            return self.mesh[1] == axis
        return self.nodes is None or len(self.nodes) == shape[axis]

    def values(self, count: int) -> NDArray[Any]:
        if self.nodes is not None:
            return self.nodes
        return np.linspace(*self.ends, count) if self.ends else self.step * np.arange(count)


def letter_of(name: str) -> str | None:
    """The coordinate that a name such as ``tt``, ``Time`` or ``x_grid`` customarily means."""
    found = _NAME.fullmatch(name.rpartition(".")[2].strip().lower())
    return (found[2] or _WORDS[found[1]]) if found else None


def letter_meant(name: str, array: Array) -> str | None:
    """As `letter_of`, with the units as evidence: dates are times, and a T in kelvin is not."""
    if " since " in array.units:
        return "t"
    if name.rpartition(".")[2] == "T" and array.units and units.plain(array.units) not in units.TIMES:
        return None
    words = re.findall(r"[a-z]+", name.lower())
    is_period = len(name) > 2 and name != "min" and units.plain(name) in units.TIMES
    letter, is_timed = letter_of(name), units.plain(array.units) in units.TIMES
    if letter == "x" and is_timed:  # oscilloscopes call their time X
        return "t"
    return "t" if not letter and ("time" in words or is_timed or is_period) else letter


def is_space(name: str, array: Array) -> bool:
    """Whether a variable that is known to be a coordinate is one in space."""
    return bool(_SPACE.fullmatch(name.lower())) or units.plain(array.units) in units.LENGTHS


def origin_of(name: str, array: Array) -> str:
    return f"{name} ({array.units})" if array.units else name


def stored(name: str, array: Array) -> Coordinate | None:
    """A vector, or an array that varies along only one of its axes; None for anything else."""
    values, origin = array.values, origin_of(name, array)
    seen = loaded(values) if values.ndim == 1 else glimpse(values)
    if seen.dtype.kind == "c" and seen.imag.any():
        return None
    if values.ndim == 1:
        return Coordinate(origin, seen.real, units=array.units)
    for axis in range(values.ndim):
        lines = np.moveaxis(seen.real, axis, -1)
        line = lines[(0,) * (values.ndim - 1)]
        if is_monotonic(line) and (lines == line).all():
            nodes = loaded(values[(0,) * axis + (slice(None),) + (0,) * (values.ndim - axis - 1)]).real
            return Coordinate(origin, nodes, mesh=(values.shape, axis), units=array.units)
    return None


def given(letter: str, name: str, array: Array) -> Coordinate:
    if coordinate := stored(name, array):
        return coordinate
    raise InputError(
        f"--coord {letter}: {name} is not a vector of real numbers; it is {shape_text(array.values)}"
    )


def between(letter: str, low: object, high: object) -> Coordinate:
    """Even nodes with both ends included. An end may be an expression, such as ``2*pi``."""
    ends = real_number(low, f"--coord {letter}"), real_number(high, f"--coord {letter}")
    if ends[0] == ends[1]:
        raise InputError(
            f"--coord {letter}: the ends must be two different real numbers, not {low} and {high}"
        )
    return Coordinate("evenly spaced", ends=ends)


def real_number(given: object, flag: str) -> float:
    value = parse_expression(str(given), Jets((), ()), key=flag)
    if not (value.is_real and np.isfinite(float(value))):
        raise InputError(f"{flag}: {given} is not a real number")
    return float(value)


def from_step(letter: str, contents: Contents) -> Coordinate | None:
    """Nodes from zero, for a file that stores only ``dx``."""
    step = contents.get(f"d{letter}")
    if isinstance(step, Array) and step.values.size == 1 and (size := loaded(step.values).item().real) > 0:
        return Coordinate(f"taken to start at 0, in steps of d{letter}", step=size, units=step.units)
    return None


def is_monotonic(nodes: NDArray[Any]) -> bool:
    return bool((nodes[1:] > nodes[:-1]).all() or (nodes[1:] < nodes[:-1]).all())


def is_even(nodes: NDArray[Any]) -> bool:
    even, step = np.linspace(float(nodes[0]), float(nodes[-1]), len(nodes), retstep=True)
    rounding = min(2 * precision(nodes) * np.abs(even[[0, -1]]).max(), 0.1 * abs(step))
    even -= nodes
    return bool(max(even.max(), -even.min()) < max(rounding, EVEN_WITHIN * abs(step)))


def in_order(letter: str, nodes: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """The nodes in increasing order, without the rounding of an even grid, and the order that sorts them."""
    is_sorted = (nodes[1:] > nodes[:-1]).all()
    order = np.arange(len(nodes)) if is_sorted else np.argsort(nodes)
    nodes = nodes if is_sorted else nodes[order]
    ordered = nodes.astype(float, copy=False)
    if not np.isfinite(ordered).all():
        raise InputError(
            f"the coordinate {letter} has missing values; give it with --coord {letter}=LOW:HIGH"
        )
    if not is_sorted and len(repeated := ordered[1:][np.diff(ordered) == 0]):
        raise InputError(
            f"the coordinate {letter} repeats the value {repeated[0]:g}, so the data is not on a grid"
        )
    return np.linspace(ordered[0], ordered[-1], len(ordered)) if is_even(nodes) else ordered, order


def precision(values: Values) -> float:
    """The relative rounding error of the type in which the values were stored."""
    return float(max(np.finfo(values.dtype if values.dtype.kind in "fc" else float).eps, np.finfo(float).eps))
