"""A problem's expressions as functions, with its data references opened and interpolated."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from pdesmith.errors import InputError, suggestion
from pdesmith.language import DataRef, Problem, to_function

Formula = Callable[..., NDArray[Any]]
SPLINE_DEGREE = 5


def formula(problem: Problem, expression: sp.Expr) -> Formula:
    """A field-free expression as a function of ``problem.coordinates``, which broadcasts them."""
    expression = problem.with_constants(problem.jets.expand(expression))
    sampled = {s: sampled_function(problem, *parts) for s, parts in problem.jets.found_in(expression).items()}
    function = to_function(expression, [*problem.coordinates, *sampled], problem.constants)
    return lambda *point: function(*point, *[data(*point) for data in sampled.values()])


def sampled_function(problem: Problem, name: str, subscript: str = "") -> Formula:
    """The spline through one of ``problem.data``, or a derivative, as a function of all coordinates."""
    samples = samples_of(problem, name)
    if not set(subscript) <= samples.coordinates.keys():
        return lambda *point: np.zeros(())
    orders = [subscript.count(axis) for axis in samples.coordinates]
    if samples.is_table and max(orders) > 1:
        raise InputError(f"{name} is straight between the rows of its table, so it has no second derivative")
    used = [problem.coordinates.index(axis) for axis in samples.coordinates]
    return lambda *point: samples.spline(
        np.stack(np.broadcast_arrays(*[point[i] for i in used]), -1), nu=orders
    )


class Samples:
    """A variable on a grid, and the spline that passes through it."""

    def __init__(
        self, values: NDArray[np.float64], coordinates: dict[str, NDArray[np.float64]], is_table: bool
    ) -> None:
        """The rows of a table are joined by straight lines, which cannot overshoot a measured load."""
        from scipy.interpolate import NdBSpline, make_interp_spline

        self.values, self.coordinates, self.is_table = values, coordinates, is_table
        knots, degrees = [], []
        for axis, nodes in enumerate(coordinates.values()):
            degree = SPLINE_DEGREE if len(nodes) > 2 * SPLINE_DEGREE else 3 if len(nodes) > 3 else 1
            degree = 1 if is_table else degree
            along = make_interp_spline(nodes, values, k=degree, axis=axis)
            values = np.moveaxis(along.c, 0, axis)
            knots.append(along.t)
            degrees.append(degree)
        self.spline = NdBSpline(tuple(knots), values, tuple(degrees))


def samples_of(problem: Problem, name: str) -> Samples:
    reference = problem.data[name]
    if not reference.path.is_file():
        raise InputError(f"{name}: the data file {reference.path} does not exist")
    ranges = tuple(
        (axis, *problem.domain.get(axis, ()), axis in problem.periodic) for axis in problem.coordinates
    )
    return _read(reference, ranges, reference.path.stat().st_mtime_ns)


@lru_cache(maxsize=32)
def _read(reference: DataRef, ranges: tuple[tuple[Any, ...], ...], _modified: int) -> Samples:
    where, known = f"{reference.variable} in {reference.path}", {axis: rest for axis, *rest in ranges}
    values, stored, is_table = _on_coordinates(reference, where, list(known))
    coordinates = {}
    for index, (axis, nodes) in enumerate(stored.items()):
        *ends, periodic = known[axis]
        values, nodes = np.take(values, np.argsort(nodes), index), np.sort(nodes)
        if len(nodes) < 2 or not (np.diff(nodes) > 0).all():
            raise InputError(f"{where} needs two or more distinct values of {axis}, none repeated")
        if periodic:
            nodes, values = _wrapped(nodes, values, index, ends)
        if ends and max(nodes[0] - ends[0], ends[1] - nodes[-1]) > 0.51 * np.diff(nodes).max():
            covered = f"{axis} from {nodes[0]:g} to {nodes[-1]:g}"
            raise InputError(f"{where} covers {covered}, but the domain is {ends[0]:g} to {ends[1]:g}")
        coordinates[axis] = nodes
    return Samples(values, coordinates, is_table)


def _on_coordinates(
    reference: DataRef, where: str, letters: list[str]
) -> tuple[NDArray[np.float64], dict[str, NDArray[np.float64]], bool]:
    from pdesmith.data.contents import ROW, Array, Caveat, check_size
    from pdesmith.data.formats import read_given
    from pdesmith.data.stored import loaded

    contents = read_given(reference.path)
    arrays = {name: item for name, item in contents.items() if isinstance(item, Array)}
    if reference.variable not in contents:
        names = [name for name, array in arrays.items() if array.dims != (name,)]
        raise InputError(f"there is no {where}{suggestion(reference.variable, names) or f'; it has {names}'}")
    variable = arrays.get(reference.variable)
    if is_table := bool(variable and variable.dims == ROW):
        columns = {"t" if name.lower() == "time" else name: array for name, array in arrays.items()}
        along = [letter for letter in letters if letter in columns and letter != reference.variable]
        if len(along) != 1:
            raise InputError(
                f"{where} needs one column named after a coordinate ({', '.join(letters)}); against a field, "
                "write table(T, (300, 15), (400, 17), ...)"
            )
        variable, arrays = replace(arrays[reference.variable], dims=(along[0],)), columns
        if doubts := [
            note for note in (*variable.notes, *arrays[along[0]].notes) if isinstance(note, Caveat)
        ]:
            raise InputError(f"{where} must be plain numbers, which can be read in one way only: {doubts[0]}")
    if variable and (
        not variable.dims or any(axis not in letters or axis not in arrays for axis in variable.dims)
    ):
        raise InputError(
            f"{where} must lie on coordinates among {', '.join(letters)}, not on {variable.dims}"
        )
    check_size([variable.values.shape] if variable else [])
    values = loaded(variable.values) if variable else None
    if variable is None or values is None or values.dtype.kind == "c" or not np.isfinite(values).all():
        raise InputError(f"{where} must hold real numbers, none missing; store a complex one as two parts")
    return (
        values.astype(float),
        {axis: loaded(arrays[axis].values).astype(float) for axis in variable.dims or ()},
        is_table,
    )


def _wrapped(nodes: NDArray[Any], values: NDArray[Any], axis: int, ends: list[float]) -> tuple[Any, Any]:
    """Three periods, so that the spline is periodic to rounding over the middle one."""
    period, step = ends[1] - ends[0], np.diff(nodes).max()
    keep = np.flatnonzero(nodes < nodes[0] + period - 1e-3 * np.diff(nodes).min())
    if nodes[0] + period - nodes[keep[-1]] > 1.5 * step:
        return nodes, values  # less than a period, which the caller refuses
    repeated = np.concatenate([nodes[keep] + shift for shift in (-period, 0, period)])
    return repeated, np.take(values, np.tile(keep, 3), axis)
