"""The result of `solve`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pdesmith.data.formulas import formula
from pdesmith.data.writing import write_netcdf, write_vtk_series
from pdesmith.errors import InputError
from pdesmith.language import Problem
from pdesmith.language.equation import echo
from pdesmith.runs import FORMAT, aligned
from pdesmith.runs.answer import Answer, stated
from pdesmith.solving.grids.axis import open_mesh
from pdesmith.solving.refinement import Experiment
from pdesmith.solving.request import Array, Request
from pdesmith.solving.stopping import INTERRUPTED

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

    from pdesmith.figures.fields import Field


@dataclass
class Findings:
    """What a method has to report. The arrays have one entry for each field."""

    experiments: list[Experiment]
    errors: Array | None
    method: str | None = None
    reason: str | None = None
    magnitudes: Array | None = None
    finest: int = 1
    """About how many unknowns lie along the best resolved axis."""


class MeshView(NamedTuple):
    """A mesh with straight sides, and the estimate of the error in each of its elements."""

    vertices: Array
    cells: Array
    errors: Array


class Solution(ABC):
    """The best solution that was found, and how far it can be trusted.

    `status` is ``"converged"`` only if `error_estimate` meets the tolerance; otherwise `message` says
    why not. `error_estimate` is absolute, for the worst field, and None if none could be made.
    Frames that no run reached hold NaN.
    """

    def __init__(
        self, problem: Problem, request: Request, findings: Findings, message: str, seconds: float
    ) -> None:
        self.problem, self.message = problem, message
        self.status = "not_converged" if message else "converged"
        self.method = findings.method
        self.experiments = [asdict(experiment) for experiment in findings.experiments]
        self.times = None if problem.steady else np.linspace(*problem.domain["t"], request.frames)
        errors = (
            None
            if findings.errors is None
            else dict(zip(problem.fields, findings.errors.tolist(), strict=True))
        )
        self.error_estimate = max(errors.values()) if errors else None
        self._request, self._findings, self._errors, self._seconds = request, findings, errors, seconds

    @property
    def ok(self) -> bool:
        return self.status == "converged"

    def evaluate(self, field: str, **points: ArrayLike) -> Array:
        """A field at any points, such as ``evaluate("u", x=[0.1, 0.2], y=0.5)``, to the same accuracy.

        The coordinates are broadcast together. The result has one row for each of `times`, unless the
        problem is steady or ``t`` picks one of them; the error is controlled at those times only.
        Outside a region or a mesh, but within its bounding box, the values are NaN.
        """
        if field not in self.problem.fields:
            raise InputError(f"{field!r} is not a field; the fields are {', '.join(self.problem.fields)}")
        frames = self._frame_at(points.pop("t")) if "t" in points and self.times is not None else slice(None)
        if points.keys() != set(self.problem.axes):
            raise InputError(f"evaluate needs the coordinates {', '.join(self.problem.axes)}")
        at = np.broadcast_arrays(*[self._inside(axis, points[axis]) for axis in self.problem.axes])
        values = self._scattered(self.problem.fields.index(field), [np.ravel(x) for x in at])
        values = values.reshape(-1, *(at[0].shape if at else ()))
        return np.asarray(values[0 if self.times is None else frames])

    def plot(self) -> Figure:
        """Each field: over space and time, or the first and the last frame of a plane."""
        from pdesmith.figures.panels import in_rows

        if not (plots := [plot for field in self._drawn for plot in field.plots()]):
            raise InputError("this solution has no values to plot")
        return in_rows(plots)

    def to_xarray(self) -> xr.Dataset:
        """Each field on the even output grid."""
        import xarray as xr

        variables = {name: (self.problem.coordinates, values) for name, values in self._sampled.items()}
        return xr.Dataset(variables, self._coordinates, self._attributes)

    def to_netcdf(self, path: str | Path) -> None:
        """Write what `to_xarray` holds, with a complex field as ``u_real`` and ``u_imag``."""
        variables = {name: (self.problem.coordinates, values) for name, values in self._real_parts.items()}
        write_netcdf(Path(path), self._coordinates, variables, self._attributes)

    def to_vtk(self, path: str | Path) -> None:
        """Write a ``.pvd`` file for ParaView, with one file for each frame in a folder of the same name."""
        frames = {
            name: values if self.times is not None else values[None]
            for name, values in self._real_parts.items()
        }
        names = self.problem.axes
        order = np.argsort(names) if set(names) <= set("xyz") else np.arange(len(names))
        axes = [self._coordinates[names[index]] for index in order]
        frames = {name: values.transpose(0, *order + 1) for name, values in frames.items()}
        write_vtk_series(Path(path), np.zeros(1) if self.times is None else self.times, axes, frames)

    def to_dict(self) -> dict[str, Any]:
        request = self._request
        return {
            "format": FORMAT,
            "status": self.status,
            "message": self.message,
            "error_estimate": self.error_estimate,
            "field_errors": self._errors,
            "true_error": self._true_error,
            "norm": request.norm,
            "method": self.method,
            "reason": self._findings.reason,
            "equations": list(map(str, self.problem.equations)),
            "warnings": list(self.problem.warnings),
            "seconds": self._seconds,
            "experiments": self.experiments,
        }

    def __str__(self) -> str:
        table = aligned([EXPERIMENT_COLUMNS, *map(experiment_row, self.experiments)])
        history = [*table, ""] if self.experiments else []
        return "\n".join([*history, *self._summary, *echo(self.problem.equations, self.problem.warnings)])

    def __repr__(self) -> str:
        return (
            f"Solution(status={self.status!r}, method={self.method!r}, error_estimate={self.error_estimate})"
        )

    def _repr_html_(self) -> str:
        return self._answer.html()

    @property
    def _answer(self) -> Answer:
        errors, true = self._errors or {}, self._true_error
        facts = {
            **{f"Estimated {self._request.norm} error in {name}": f"{e:.1e}" for name, e in errors.items()},
            "Tolerance": None if self._tolerance is None else f"{self._tolerance:.1e}",
            "Difference from [exact]": None if true is None else f"{true:.1e}",
            "Method": self.method,
            "Time": f"{self._seconds:.2f} s",
        }
        reason = [f"Why this method: {self._findings.reason}"] * bool(self.method)
        return Answer(
            "solve",
            self.status,
            self.ok,
            self.message or "the estimated error is within the tolerance",
            stated(self.problem),
            facts,
            [*reason, *self.problem.warnings],
        )

    @property
    def _drawn(self) -> list[Field]:
        from pdesmith.figures.fields import fields_of

        return fields_of(self._sampled, self._coordinates)

    @property
    def _tolerance(self) -> float | None:
        """The error allowed, if it is one number for all fields."""
        magnitudes = self._findings.magnitudes
        allowed = set() if magnitudes is None else set(self._request.allowed(magnitudes).tolist())
        return allowed.pop() if len(allowed) == 1 else None

    @property
    def _interrupted(self) -> bool:
        """Ctrl-C ended this solve, so a job of which it is one step must stop too."""
        return self.message.startswith(INTERRUPTED)

    @property
    def _summary(self) -> list[str]:
        lines = [f"Not converged: {self.message}." if self.message else "Converged."]
        if self._errors and self._findings.magnitudes is not None:
            for (name, error), size in zip(self._errors.items(), self._findings.magnitudes, strict=True):
                lines.append(
                    f"Estimated {self._request.norm} error in {name}: {error:.1e} (largest value {size:.4g})."
                )
        if self._true_error is not None:
            lines.append(f"Largest difference from [exact]: {self._true_error:.1e}.")
        return lines + ([f"Method {self.method}: {self._findings.reason}."] if self.method else [])

    @property
    def _attributes(self) -> dict[str, Any]:
        estimate = np.nan if self.error_estimate is None else self.error_estimate
        described = {"status": self.status, "error_estimate": estimate, "norm": self._request.norm}
        return {"format": FORMAT, **described, "problem": self.problem.to_toml()}

    @cached_property
    def _coordinates(self) -> dict[str, Array]:
        count = self._request.points or _enough_points(len(self.problem.axes), self._findings.finest)
        space = {axis: np.linspace(*self.problem.domain[axis], count) for axis in self.problem.axes}
        return space if self.times is None else {"t": self.times, **space}

    @cached_property
    def _sampled(self) -> dict[str, Array]:
        values = self._on([self._coordinates[axis] for axis in self.problem.axes]).swapaxes(0, 1)
        return dict(zip(self.problem.fields, values[:, 0] if self.times is None else values, strict=True))

    @property
    def _real_parts(self) -> dict[str, Array]:
        if not self.problem.jets.is_complex:
            return self._sampled
        return {
            f"{name}_{part}": getattr(v, part)
            for name, v in self._sampled.items()
            for part in ("real", "imag")
        }

    @cached_property
    def _true_error(self) -> float | None:
        mesh = open_mesh(list(self._coordinates.values()))
        gaps = [
            abs(formula(self.problem, e)(*mesh) - self._sampled[name])
            for name, e in self.problem.exact.items()
        ]
        return max(
            (float(gap[np.isfinite(gap)].max()) for gap in gaps if np.isfinite(gap).any()), default=None
        )

    @abstractmethod
    def _on(self, points: list[Array]) -> Array:
        """On the tensor product of `points`, with shape ``(frame, field, *points)``."""

    @abstractmethod
    def _scattered(self, field: int, points: list[Array]) -> Array:
        """Shape ``(frame, point)``."""

    def _write_mesh(self, path: Path) -> None:  # noqa: B027
        """Only finite elements have one."""

    def _mesh_view(self) -> MeshView | None:
        return None

    def _blank(self, *shape: int) -> Array:
        problem, frames = self.problem, 1 if self.times is None else len(self.times)
        return np.full(
            (frames, len(problem.fields), *shape), np.nan, complex if problem.jets.is_complex else float
        )

    def _with_initial(self, values: Array, points: Sequence[Array]) -> Array:
        """With the first frame from the formulas, wherever they have a value (sin(x)/x has none at 0)."""
        for index, field in enumerate(self.problem.fields):
            if self.times is not None and self.problem.time_order(field):
                given = formula(self.problem, self.problem.initial[field])(self.times[0], *points)
                values[0, index] = np.where(np.isfinite(given), given, values[0, index])
        return values

    def _inside(self, axis: str, values: ArrayLike) -> Array:
        (low, high), at = self.problem.domain[axis], np.asarray(values, float)
        if axis in self.problem.periodic:
            at = np.where((at < low) | (at > high), low + (at - low) % (high - low), at)
        if not (abs(at - (low + high) / 2) <= (high - low) * (0.5 + 1e-9)).all():
            raise InputError(f"{axis} must lie between {low:g} and {high:g}")
        return at.clip(low, high)

    def _frame_at(self, time: ArrayLike) -> int:
        assert self.times is not None
        gaps = abs(self.times - np.asarray(time, float).ravel()[0])
        if np.size(time) != 1 or not gaps.min() <= 1e-9 * np.ptp(self.times):
            raise InputError(
                f"t must be one of the {len(self.times)} output times, of which the nearest is "
                f"{self.times[gaps.argmin()]:.12g}; choose them with frames"
            )
        return int(gaps.argmin())


EXPERIMENT_COLUMNS = ("method", "unknowns", "steps", "space error", "time error", "seconds", "note")


def experiment_row(experiment: dict[str, Any]) -> tuple[str, ...]:
    errors = [
        "" if experiment[key] is None else f"{experiment[key]:.1e}" for key in ("space_error", "time_error")
    ]
    sizes, steps = " x ".join(map(str, experiment["unknowns"])), str(experiment["steps"] or "")
    return experiment["method"], sizes, steps, *errors, f"{experiment['seconds']:.2f}", experiment["note"]


def check_output_size(problem: Problem, request: Request) -> None:
    """Refuse an output too large to hold, before any work."""
    values = float(request.points or 0) ** len(problem.axes) * len(problem.fields)
    size = values * (1 if problem.steady else request.frames) * (16 if problem.jets.is_complex else 8) / 1e9
    if size > request.max_memory:
        raise InputError(
            f"the output would take {size:.3g} GB; lower --points or --frames, or raise --max-memory"
        )


def _enough_points(dimension: int, finest: int) -> int:
    """Along each axis, to show the solution."""
    fewest, most = {2: (65, 257), 3: (33, 65)}.get(dimension, (257, 4097))
    return int(np.clip(2 ** np.ceil(np.log2(finest * (4 if dimension == 1 else 1.5))) + 1, fewest, most))
