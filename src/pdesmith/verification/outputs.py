"""What a solver returns, checked against the contract."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdesmith.language import Problem
from pdesmith.verification.cases import Inputs, Name
from pdesmith.verification.child import Array, Message
from pdesmith.verification.layouts import Nodes, ScatteredNodes, TensorNodes, places_of
from pdesmith.verification.meshes import geometry_of


class Crash(Exception):
    """The solver gave no usable output. The message continues the words "the solver"."""


class Fatal(Crash):
    """A finer grid cannot help: the solver did not load, or broke a limit."""


class Timeout(Fatal):
    pass


class BlowUp(Crash):
    pass


class Pending(Exception):
    """The case has been written out, and has no result yet."""


@dataclass(frozen=True)
class Output:
    n: int
    times: Array | None
    """The solver's own time nearest to each that was asked for."""
    own: dict[str, tuple[Nodes, Array]]
    """Each field as it was returned, within the domain."""
    read: frozenset[Name]
    """The inputs that the solver used."""
    step: float
    """The mean gap between the times at which it used them, in proportion to its time step; or NaN."""
    is_adaptive: bool
    """Whether those gaps follow no pattern."""
    seconds: float
    """Processor time."""

    @property
    def nodes(self) -> tuple[Array, ...]:
        """The first field's grid."""
        return next(iter(self.own.values()))[0].rows

    @cached_property
    def fields(self) -> dict[str, Array]:
        """All on those nodes."""
        return {name: nodes.onto(values, self.nodes) for name, (nodes, values) in self.own.items()}


def read_output(message: Message, inputs: Inputs, n: int, read: frozenset[Name]) -> Output:
    """A key such as ``u.x`` holds a coordinate of that field alone."""
    header, problem = message[0], inputs.problem
    if "error" in header:
        raise (Fatal if header.get("final") else Crash)(str(header["error"]))
    arrays = dict(zip(header["keys"], message[1], strict=True))
    names = [name for name in problem.fields if name in arrays or name not in problem.constraints]
    times, frames, own = None, None, {}
    if inputs.times is not None:
        returned = _coordinate("t", arrays, "")
        if returned.ndim != 1:
            raise Crash(f'returned "t" with shape {returned.shape}; it must be one row')
        frames = np.array([abs(returned - time).argmin() for time in inputs.times])
        times = returned[frames]
    for name in sorted(names, key=lambda name: name in problem.constraints):
        coordinates = [_coordinate(axis, arrays, name) for axis in problem.axes]
        if name not in arrays:
            raise Crash(f'returned no "{name}"')
        leading = () if frames is None else arrays["t"].shape
        nodes, values = _placed(problem, name, coordinates, arrays[name], leading)
        own[name] = nodes, values if frames is None else values[frames]
        _require_finite(name, own[name][1], times, name in problem.constraints)
    step, is_adaptive = float(header.get("step", np.nan)), bool(header.get("is_adaptive"))
    return Output(n, times, own, read, step, is_adaptive, float(header["seconds"]))


def _coordinate(key: str, arrays: Mapping[str, Array], field: str) -> Array:
    if (values := arrays.get(f"{field}.{key}", arrays.get(key))) is None:
        raise Crash(f'returned no "{key}"')
    if not (values.ndim and values.size) or np.iscomplexobj(values) or not np.isfinite(values).all():
        raise Crash(f'returned "{key}" with shape {values.shape}; it must be one row of finite real numbers')
    return values.astype(float)


def _placed(
    problem: Problem, name: str, coordinates: Sequence[Array], values: Array, leading: tuple[int, ...]
) -> tuple[Nodes, Array]:
    """The layout that the shapes imply, and the values on it."""
    shape, first = values.shape[len(leading) :], len(leading)
    has_frames = values.shape[:first] == leading
    is_tensor = len(shape) == len(coordinates) and all(
        row.ndim == 1 and len(row) - size in (0, 1) for row, size in zip(coordinates, shape, strict=True)
    )
    if has_frames and is_tensor:
        pairs = list(zip(coordinates, shape, strict=True))
        rows = [row if len(row) == size else (row[:-1] + row[1:]) / 2 for row, size in pairs]
        if not problem.is_box:
            return _scattered(problem, places_of(rows), values.reshape(*leading, -1))
        kept = [_inside(problem, axis, row) for axis, row in zip(problem.axes, rows, strict=True)]
        widths = [
            None if len(row) == size else np.diff(row)[i] for (row, size), i in zip(pairs, kept, strict=True)
        ]
        nodes = TensorNodes(tuple(map(np.take, rows, kept)), tuple(widths))
        return nodes, values[np.ix_(*map(range, leading), *kept)]
    if has_frames and len(coordinates) > 1 and all(row.shape == shape for row in coordinates):
        return _scattered(
            problem, np.array([row.ravel() for row in coordinates]), values.reshape(*leading, -1)
        )
    made = (*leading, *[size for row in coordinates for size in row.shape])
    raise Crash(
        f'returned "{name}" with shape {values.shape}, but its ({", ".join(problem.coordinates)}) make {made}'
    )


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


def _scattered(problem: Problem, points: Array, values: Array) -> tuple[ScatteredNodes, Array]:
    from scipy.spatial import KDTree

    low, high = np.array([problem.domain[axis] for axis in problem.axes]).T[..., None]
    kept = (abs((points - low) / (high - low) - 0.5) < 0.5 + 1e-5).all(axis=0)
    probes = np.random.default_rng(0).uniform(low, high, (len(points), 2000))
    if geometry := geometry_of(problem):
        kept, probes = kept & geometry.contains(list(points)), probes[:, geometry.contains(list(probes))]
    if kept.sum() < 4 ** len(points):
        raise Crash(f"returned only {kept.sum()} nodes inside the domain")
    gaps = KDTree((points[:, kept] / (high - low)).T).query((probes / (high - low)).T)[0]
    if gaps.max() > max(0.04, 5 * np.quantile(gaps, 0.5)):
        place = ", ".join(
            f"{a} = {x:.4g}" for a, x in zip(problem.axes, probes[:, gaps.argmax()], strict=True)
        )
        raise Crash(f"returned nodes that do not cover the domain: there is none near {place}")
    count = round(kept.sum() ** (1 / len(points)))
    rows = tuple(np.linspace(*problem.domain[axis], count) for axis in problem.axes)
    return ScatteredNodes(points[:, kept], rows), values[..., kept]


def _require_finite(name: str, values: Array, times: Array | None, is_constraint: bool) -> None:
    bad = ~(abs(values) < np.float64(1e100))  # beyond this, squares overflow
    if times is not None and is_constraint:
        bad[0] = False  # a pressure has no initial value
    if bad.any():
        when = "" if times is None else f" from t = {times[np.argwhere(bad)[0, 0]]:.6g}"
        raise BlowUp(f'returned NaN or infinite values in "{name}"{when}')
