"""A conservative high-resolution scheme for shocks: fifth-order WENO with Lax–Friedrichs splitting.

The flux form is that of Shu and Osher (1989) and the weights those of Borges et al. (2008). Dormand
and Prince's method steps it in time. It is of second order at a boundary, and of first at a shock.
"""

from typing import cast

import numpy as np
import sympy as sp

from pdesmith.data.formulas import formula
from pdesmith.language import to_text
from pdesmith.numerics import Array
from pdesmith.numerics.runge_kutta import DORMAND_PRINCE, explicit
from pdesmith.numerics.stepping import AdaptiveSteps, Step, Stuck, march
from pdesmith.runs import emit
from pdesmith.solving.discretisations.conservation import conservation_law
from pdesmith.solving.discretisations.grids.axis import open_mesh, per_field
from pdesmith.solving.discretisations.grids.cells import CellAxis, minmod
from pdesmith.solving.discretisations.grids.refinement import GridDiscretisation
from pdesmith.solving.discretisations.grids.runs import Grid, GridRun, conflict
from pdesmith.solving.stops import Breakdown, Reason, Unsuitable
from pdesmith.solving.task import Task

_GHOSTS = 3
_COURANT = 0.8


class Volumes(GridDiscretisation):
    name = "volumes"
    time_order = 2
    cost = 2e-6

    def __init__(self, task: Task) -> None:
        self.task, self.law = task, conservation_law(task.system)
        system = task.system
        conserved = " and ".join(
            to_text(system.problem.with_values(quantity), 4) for quantity in self.law.conserved
        )
        self.reason = f"the solution may jump, and shocks conserve {conserved}; Runge-Kutta steps in time"
        if any(len(task.features[field].places) for field in system.fields):
            raise Unsuitable("a term changes within a narrow range of a field, which its steps could jump")
        self.values: dict[str, dict[int, sp.Expr]] = {}
        """The value of each field that is given on each side."""
        self.surplus: list[tuple[str, str, sp.Expr]] = []
        for side, conditions in system.problem.boundary.items():
            self.values[side] = {}
            for condition in conditions:
                residual = system.problem.with_constants(condition.residual)
                (symbol, jet), *others = system.jets(residual).items()
                value = -residual.xreplace({symbol: sp.S.Zero}) / system.slopes(residual)[0]
                is_flat = sum(jet.orders) == jet.orders[system.axes.index(side[0])] == 1 and value == 0
                if others or jet.rate or not system.is_linear(residual) or (any(jet.orders) and not is_flat):
                    raise Unsuitable(
                        f"it takes only conditions like u = g and u_n = 0, not {condition.text!r}"
                    )
                if not is_flat and not condition.surplus:
                    self.values[side][jet.field] = value
                elif not is_flat:
                    self.surplus.append((side, condition.text, value))

    def first_grid(self) -> Grid:
        system, grid = self.task.system, []
        if len(system.fields) > 1 and system.may_shock:
            emit(
                "note", f"{self.reason.partition(';')[0]}; write dt(...) + dx(...) to conserve something else"
            )
        for name, (low, high) in zip(system.axes, system.ranges, strict=True):
            features = self.task.features[name]
            narrowest = min(
                features.widths.min(initial=np.inf), np.diff([low, *features.breaks, high]).min() / 4
            )
            size = max({1: 64, 2: 24, 3: 12}[len(system.axes)], int((high - low) / narrowest))
            grid.append(CellAxis(low, high - low, size, name in system.problem.periodic))
        return tuple(grid)

    def next_grid(self, run: GridRun) -> tuple[Grid, bool]:
        # One more than double, so that a jump does not keep its place within its cell and hide an error.
        axes = cast(tuple[CellAxis, ...], run.grid)
        return tuple(CellAxis(a.low, a.length, 2 * a.size + 1, a.periodic) for a in axes), True

    def solved_on(self, grid: Grid, substeps: int, previous: GridRun | None) -> GridRun:
        times, moments = self.task.times, self.task.features["t"]
        assert times is not None
        cells = _Cells(self, cast(tuple[CellAxis, ...], grid))
        state = cells.start()
        frames, taken, failure = [cells.fields(times[0], state)], 0, None
        longest = min(np.ptp(times) / 16, times[1] - times[0], moments.widths.min(initial=np.inf))
        sizes = abs(state).max(axis=tuple(range(1, state.ndim)), keepdims=True)
        sizes = np.where(sizes > 0, sizes, sizes.max() or 1.0)

        def limit(last: Step) -> float:
            cells.measure_speeds(last.time, last.state)
            return float(min(longest, cells.stable_step) / substeps)

        # The CFL condition sets the step. The loose error control only catches a stiff source.
        stepper = explicit(DORMAND_PRINCE, cells.rate, lambda state: 0.01 * (sizes + abs(state)))
        stops = np.union1d(times[1:], moments.breaks).tolist()
        steps = march(stepper, AdaptiveSteps(5, limit), Step(float(times[0]), state), stops)
        try:
            for step, is_frame in self.task.framed(steps):
                taken += 1
                frames += [cells.fields(step.time, step.state)] if is_frame else []
        except Stuck as stuck:
            failure = Breakdown(Reason.STUCK, time=stuck.time)
        values, violations = np.array(frames), dict[str, float]()
        magnitudes = per_field(values, len(grid))
        run = GridRun(
            grid=grid,
            frames=values,
            magnitudes=magnitudes,
            steps=taken,
            failure=failure,
            violations=violations,
        )
        for side, text, value in self.surplus if not failure else ():
            points = [axis.check_points for axis in grid]
            index = self.task.system.axes.index(side[0])
            points[index] = points[index][[-(side[1] == "+")]]
            gap = run.on(points)[:, 0] - formula(self.task.system.problem, value)(
                *open_mesh([times, *points])
            )
            # A smeared jump that passes through the side is no conflict, so only a lasting misfit counts.
            misfit = np.quantile(abs(gap).reshape(len(times), -1).mean(axis=1), 0.75) / (
                run.magnitudes[0] or 1.0
            )
            violations[conflict(f"{side}: {text!r}")] = misfit / 10
        return run


class _Cells:
    """The rate of change of the conserved quantities, shape ``(equation, *grid)``, on one grid."""

    def __init__(self, method: Volumes, grid: tuple[CellAxis, ...]) -> None:
        self.system, self.law, self.grid = method.task.system, method.law, grid
        system, law = self.system, self.law
        self.shape = (len(law.symbols), *(axis.size for axis in grid))
        method.task.budget.reserve(400 * np.prod(self.shape, dtype=float))
        self.mesh = open_mesh([axis.centres for axis in grid])
        self._names = list(map(sp.Symbol, system.fields))
        self._fields = system.compile(law.fields, law.symbols, self.mesh)
        self._sources = system.compile(law.sources, law.symbols, self.mesh)
        self._conserved, self._fluxes, self._slopes, self._given = [], [], [], {}
        for index, (axis, name) in enumerate(zip(grid, system.axes, strict=True)):
            # Beyond a boundary the coefficients may not exist, so ghost cells use those on it.
            offsets = axis.step * (np.arange(-_GHOSTS, axis.size + _GHOSTS) + 0.5)
            offsets = offsets % axis.length if axis.periodic else offsets.clip(0, axis.length)
            padded = self._mesh_with(index, axis.low + offsets)
            self._conserved.append(system.compile(law.conserved, self._names, padded))
            self._fluxes.append(system.compile(law.fluxes[index], law.symbols, padded))
            slopes = [system.problem.jets.slope(flux, q) for flux in law.fluxes[index] for q in law.symbols]
            self._slopes.append(system.compile(slopes, law.symbols, padded))
            for side, end in ((name + "-", axis.low), (name + "+", axis.low + axis.length)):
                given, face = method.values.get(side, {}), self._mesh_with(index, np.array([end]))
                self._given[side] = list(given), system.compile(list(given.values()), [], face)
        self.speeds = np.zeros(len(grid))
        self._leaving: dict[str, Array] = {}

    @property
    def stable_step(self) -> float:
        crossings = sum(speed / axis.step for speed, axis in zip(self.speeds, self.grid, strict=True))
        return float(_COURANT / crossings) if crossings > 0 else np.inf

    def start(self) -> Array:
        fields = self.system.initial_state(self.mesh)[0]
        return _stack(
            self.system.compile(self.law.conserved, self._names, self.mesh)(self.system.start, *fields),
            self.shape,
        )

    def fields(self, time: float, state: Array) -> Array:
        return _stack(self._fields(time, *state), self.shape)

    def rate(self, time: float, state: Array) -> Array:
        rate, fields = _stack(self._sources(time, *state), self.shape), self.fields(time, state)
        for index, axis in enumerate(self.grid):
            padded = self._padded(time, fields, index)
            flux = _stack(self._fluxes[index](time, *padded), padded.shape).swapaxes(index + 1, -1)
            damping = self.speeds[index] * padded.swapaxes(index + 1, -1)
            rightward, leftward = _weno(np.array([flux + damping, (flux - damping)[..., ::-1]]) / 2)
            rate -= np.diff(rightward + leftward[..., ::-1]).swapaxes(index + 1, -1) / axis.step
        return rate

    def measure_speeds(self, time: float, state: Array) -> None:
        """The fastest wave along each axis, and where waves leave through the sides."""
        fields, count = self.fields(time, state), len(state)
        self._leaving = {}
        for index, name in enumerate(self.system.axes):
            padded = self._padded(time, fields, index)
            # A flux that is not convex can be steepest between the values on either side of a jump.
            trials = [padded + share * (np.roll(padded, 1, index + 1) - padded) for share in (0, 0.5)]
            slopes = [
                _stack(self._slopes[index](time, *trial), (count**2, *padded.shape[1:])) for trial in trials
            ]
            matrices = np.nan_to_num(np.moveaxis(np.array(slopes), 1, -1)).reshape(
                2, *padded.shape[1:], count, count
            )
            waves = matrices[..., 0] if count == 1 else np.linalg.eigvals(matrices).real
            self.speeds[index] = abs(waves).max()
            waves = waves[0].swapaxes(0, index) / (self.speeds[index] or 1.0)
            for side, inward in (
                (name + "-", waves[: _GHOSTS + 1]),
                (name + "+", -waves[: -_GHOSTS - 2 : -1]),
            ):
                entering = (inward[-1] > 0.05).sum(axis=-1).max()
                if (
                    entering > len(self.system.problem.boundary.get(side, ()))
                    and not self.grid[index].periodic
                ):
                    raise Unsuitable(
                        f"at t = {time:.4g} more waves enter through {side} than it has conditions"
                    )
                self._leaving[side] = (inward < 0).all(axis=(0, -1))

    def _mesh_with(self, index: int, points: Array) -> list[Array]:
        return open_mesh([points if i == index else axis.centres for i, axis in enumerate(self.grid)])

    def _padded(self, time: float, fields: Array, index: int) -> Array:
        """The conserved quantities, with ghost cells along one axis."""
        name, inner = self.system.axes[index], fields.swapaxes(1, index + 1)
        if self.grid[index].periodic:
            before, after = inner[:, -_GHOSTS:], inner[:, :_GHOSTS]
        else:
            before = self._ghosts(time, name + "-", index, inner[:, :_GHOSTS])[:, ::-1]
            after = self._ghosts(time, name + "+", index, inner[:, : -_GHOSTS - 1 : -1])
        padded = np.concatenate([before, inner, after], axis=1).swapaxes(1, index + 1)
        return _stack(self._conserved[index](time, *padded), padded.shape)

    def _ghosts(self, time: float, side: str, index: int, near: Array) -> Array:
        """From the cells nearest a side, nearest first, the ghost cells in the same order."""
        outward = np.arange(_GHOSTS).reshape(-1, *[1] * (near.ndim - 2)) + 0.5
        first, second, third = near[:, :1], near[:, 1:2], near[:, 2:]
        onward = first - minmod(second - first, third - second) * (outward + 0.5)
        ghosts, (fields, values) = near.copy(), self._given[side]
        for field, value in zip(fields, values(time), strict=True):
            value = np.swapaxes(value, 0, index) if np.ndim(value) else value
            if len(near) == 1:
                ghosts[field] = (
                    value - minmod(2 * (first[field] - value), second[field] - first[field]) * outward
                )
            else:  # a mirror image, which makes a wall exact
                ghosts[field] = 2 * value - near[field]
        return np.where(self._leaving.get(side, False), onward, ghosts)


def _stack(parts: list[Array], shape: tuple[int, ...]) -> Array:
    stacked = np.empty(shape)
    for index, part in enumerate(parts):
        stacked[index] = part
    return stacked


def _weno(flux: Array) -> Array:
    """The flux at each face, from the five cells around it that lie mostly upwind (to the left)."""
    steps = np.diff(flux[..., :-1])
    a, b, c, d = (steps[..., k : steps.shape[-1] - 3 + k] for k in range(4))
    spread = np.ptp(flux.reshape(*flux.shape[:2], -1), axis=-1).reshape(
        *flux.shape[:2], *[1] * (flux.ndim - 2)
    )
    floor = (1e-9 * spread) ** 2 + 1e-290
    bends = 13 / 3 * np.diff(steps) ** 2 + floor
    rough = [
        bends[..., :-2] + (3 * b - a) ** 2,
        bends[..., 1:-1] + (b + c) ** 2,
        bends[..., 2:] + (3 * c - d) ** 2,
    ]
    contrast = abs(rough[0] - rough[2])
    left, middle, right = (ideal * (1 + contrast / r) for ideal, r in zip((1, 6, 3), rough, strict=True))
    correction = left * (5 * b - 2 * a) + middle * (b + 2 * c) + right * (4 * c - d)
    return np.asarray(flux[..., 2:-3] + correction / (6 * (left + middle + right)))
