"""What a solver returns, checked against the contract."""

from dataclasses import dataclass

import numpy as np

from pdesmith.language import Problem
from pdesmith.verification.cases import Inputs, Name
from pdesmith.verification.child import Array, Message


class Crash(Exception):
    """The solver gave no usable output. The message continues the words "the solver"."""


class Fatal(Crash):
    """A finer grid cannot help: the solver did not load, or broke a limit."""


class Timeout(Fatal):
    pass


class BlowUp(Crash):
    pass


@dataclass(frozen=True)
class Output:
    n: int
    times: Array | None
    """The solver's own time nearest to each that was asked for."""
    nodes: tuple[Array, ...]
    """Increasing, and within the domain."""
    fields: dict[str, Array]
    read: frozenset[Name]
    """The inputs that the solver used."""
    step: float
    """The mean gap between the times at which it used them, in proportion to its time step; or NaN."""
    seconds: float
    """Processor time."""


def read_output(message: Message, inputs: Inputs, n: int, read: frozenset[Name]) -> Output:
    header, problem = message[0], inputs.problem
    if "error" in header:
        raise (Fatal if header.get("final") else Crash)(str(header["error"]))
    arrays = dict(zip(header["keys"], message[1], strict=True))
    for key in (*problem.coordinates, *problem.fields):
        if key not in arrays and key not in problem.constraints:
            raise Crash(f'returned no "{key}"')
    coordinates = [_coordinate(key, arrays[key]) for key in problem.coordinates]
    kept = [
        abs(inputs.times[:, None] - values).argmin(axis=1)
        if key == "t" and inputs.times is not None
        else _inside(problem, key, values)
        for key, values in zip(problem.coordinates, coordinates, strict=True)
    ]
    shape, fields = tuple(map(len, coordinates)), {}
    for name in (name for name in problem.fields if name in arrays):
        if arrays[name].shape != shape:
            axes = ", ".join(problem.coordinates)
            raise Crash(f'returned "{name}" with shape {arrays[name].shape}, but its ({axes}) make {shape}')
        fields[name] = arrays[name][np.ix_(*kept)]
    grid = [values[index] for values, index in zip(coordinates, kept, strict=True)]
    times = None if problem.steady else grid.pop(0)
    for name, values in fields.items():
        _require_finite(name, values, times, name in problem.constraints)
    return Output(n, times, tuple(grid), fields, read, float(header["step"]), float(header["seconds"]))


def _coordinate(key: str, values: Array) -> Array:
    if values.ndim != 1 or not len(values) or np.iscomplexobj(values) or not np.isfinite(values).all():
        raise Crash(f'returned "{key}" with shape {values.shape}; it must be one row of finite real numbers')
    return values.astype(float)


def _inside(problem: Problem, axis: str, nodes: Array) -> Array:
    """The indices of the nodes in increasing order, without ghosts and repeats."""
    low, high = problem.domain[axis]
    places, index = np.unique((nodes - low) / (high - low), return_index=True)
    inside = (places > -1e-5) & (places < 1 + 1e-5)
    gaps = np.diff(places[inside], prepend=0, append=1)
    if len(gaps) < 5 or gaps.max() > 0.3 or max(gaps[0], gaps[-1]) > max(2.6 * gaps[1:-1].max(), 1e-3):
        raise Crash(
            f"returned {len(nodes)} nodes from {axis} = {nodes.min():.6g} to {nodes.max():.6g}, "
            f"which do not cover the domain from {low:.6g} to {high:.6g}"
        )
    return np.asarray(index[inside])


def _require_finite(name: str, values: Array, times: Array | None, is_constraint: bool) -> None:
    bad = ~(abs(values) < np.float64(1e100))  # beyond this, squares overflow
    if times is not None and is_constraint:
        bad[0] = False  # a pressure has no initial value
    if bad.any():
        when = "" if times is None else f" from t = {times[np.argwhere(bad)[0, 0]]:.6g}"
        raise BlowUp(f'returned NaN or infinite values in "{name}"{when}')
