"""A solver's errors on finer and finer grids, brought to one grid where they can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import sympy as sp

from pdesmith.language import Problem
from pdesmith.numerics.extrapolation import Limit, extrapolate, rms
from pdesmith.verification.child import Array
from pdesmith.verification.layouts import TensorNodes
from pdesmith.verification.meshes import geometry_of
from pdesmith.verification.outputs import BlowUp, Output
from pdesmith.verification.rounding import Outlook, despite_rounding, may_round, retimed
from pdesmith.verification.trials import StudyCase
from pdesmith.verification.verdict import ErrorMap
from pdesmith.weakform.grid import Grid, GridAxis

_COMMON_NODES = (1, 129, 49, 25)
_BLOWN_UP = 1e6


@dataclass(frozen=True)
class Level:
    """One run. Errors are relative to each field's variation."""

    output: Output
    errors: dict[str, Array]
    """On the common grid."""
    error: float
    """The root mean square over the solver's own nodes, in the worst field but a pressure."""
    peak: float
    lateness: float
    """How far the returned times are from those asked for, as a part of their span."""
    worst: ErrorMap


class Study:
    def __init__(self, trial: StudyCase, has_averages: bool = False) -> None:
        """With `has_averages`, values at the centres of even cells are taken for their averages."""
        self.has_averages = has_averages
        self.trial, self.problem, self.times = trial, trial.problem, trial.inputs.times
        inset = 0.007 if trial.is_rough else 0.0
        places = np.linspace(inset, 1 - inset, _COMMON_NODES[len(self.problem.axes)] * trial.detail)
        self.nodes = [np.interp(places, (0, 1), self.problem.domain[axis]) for axis in self.problem.axes]
        rows = self.nodes if self.times is None else [self.times, *self.nodes]
        self.grid = Grid(*map(GridAxis, self.problem.coordinates, rows))
        geometry = geometry_of(self.problem)
        self.inside = (
            geometry.contains(np.ix_(*self.nodes)) if geometry else np.ones(tuple(map(len, self.nodes)), bool)
        )
        self.levels: list[Level] = []
        self._outlooks: dict[int, dict[str, Outlook]] = {}

    @cached_property
    def expected(self) -> dict[str, Array]:
        return {field: self.truth(field, self.times, self.nodes) for field in self.problem.fields}

    @cached_property
    def scales(self) -> dict[str, float]:
        """A field that hardly varies is measured against its size, or failing that against the others."""
        own = {field: max(values.std(), 1e-3 * rms(values)) for field, values in self.expected.items()}
        least = 1e-2 * max(own.values()) * self.trial.is_rough
        return {field: float(max(scale, least) or 1) for field, scale in own.items()}

    @cached_property
    def blurs(self) -> dict[str, float]:
        """The error of the truth itself, in each field that is compared."""
        left_out = self.problem.constraints if self.trial.is_rough else ()
        return {
            field: self.trial.blurs.get(field, 0) * abs(values).max() / self.scales[field]
            for field, values in self.expected.items()
            if field not in left_out
        }

    @property
    def last(self) -> Level:
        return self.levels[-1]

    def truth(self, field: str, times: Array | None, nodes: Sequence[Array]) -> Array:
        assert self.trial.truth
        return self.trial.truth(field, times, np.ix_(*nodes))

    def add(self, output: Output) -> None:
        """Raises `BlowUp`. A run after a gap starts the sequence again."""
        own, common = {}, {}
        for field in output.own:
            if not (self.trial.is_rough and field in self.problem.constraints):
                own[field], common[field] = self._errors(field, output)
        sizes = {field: rms(error) for field, error in own.items() if field not in self.problem.constraints}
        field = max(sizes, key=sizes.__getitem__)
        if sizes[field] > _BLOWN_UP:
            raise BlowUp(f'blew up: "{field}" grew to {abs(output.own[field][1]).max():.1e}')
        nodes, lateness = output.own[field][0], 0.0
        rows, shown = nodes.rows, nodes.onto(own[field], nodes.rows) * self.scales[field]
        if not self.problem.is_box:
            rows, shown = tuple(self.nodes), common[field] * self.scales[field]
        if self.times is not None and output.times is not None:
            lateness, rows = abs(output.times - self.times).max() / np.ptp(self.times), (self.times, *rows)
        worst = ErrorMap(field, dict(zip(self.grid.names, rows, strict=True)), shown)
        if self.levels and 2 * self.last.output.n != output.n:
            self.levels.clear()
        peak = max(abs(own[name]).max() for name in sizes)
        self.levels.append(Level(output, common, sizes[field], peak, lateness, worst))

    def outlooks(self, back: int = 0) -> dict[str, Outlook]:
        """Each field's error as n grows without bound, judged from all but the last `back` runs."""
        levels = self.levels[: len(self.levels) - back]
        if (n := levels[-1].output.n) not in self._outlooks:
            fields = [field for field in self.last.errors if all(field in level.errors for level in levels)]
            self._outlooks[n] = {field: self._outlook(field, levels[-6:]) for field in fields}
        return self._outlooks[n]

    def limits(self, back: int = 0) -> dict[str, Limit]:
        return {field: outlook.whole for field, outlook in self.outlooks(back).items()}

    def solutions(self) -> Limit:
        """What the solver converges to, as a dictionary of fields on the common grid."""
        limits, best, earlier = self.limits(), dict(self.expected), dict(self.expected)
        for field, limit in limits.items():
            best[field] = best[field] + self.scales[field] * limit.best
            earlier[field] = earlier[field] + self.scales[field] * limit.earlier
        return Limit(best, earlier)

    @property
    def step_shrinks(self) -> bool:
        """Whether the last run took a shorter time step than the one before, as far as can be seen."""
        return self.problem.steady or self.levels[-2].output.step > 1.2 * self.last.output.step

    @property
    def is_single(self) -> bool:
        return any(values.dtype in (np.float32, np.complex64) for _, values in self.last.output.own.values())

    @property
    def may_have_floor(self) -> bool:
        """From single precision, or from an integrator's tolerance unless the steps look regular."""
        output = self.last.output
        return (
            self.is_single or output.is_adaptive or (self.times is not None and bool(np.isnan(output.step)))
        )

    @property
    def grid_grows(self) -> bool:
        before, now = (level.output.nodes for level in self.levels[-2:])
        return all(len(row) > len(earlier) for earlier, row in zip(before, now, strict=True))

    @property
    def steps_per_frame(self) -> float:
        """At least the number of steps from one output time to the next; infinite if that is unknown."""
        if self.times is None or np.isnan(self.last.output.step):
            return np.inf
        return float((self.times[1] - self.times[0]) / self.last.output.step)

    @property
    def steps_by_frames(self) -> bool:
        """Whether the solver went from each output time to the next in a single step."""
        return self.steps_per_frame < 2.2

    def _outlook(self, field: str, levels: list[Level]) -> Outlook:
        errors, times = [level.errors[field] for level in levels], self.times
        cells, steps = [1 / level.output.n for level in levels], [level.output.step for level in levels]
        is_labelled_as_asked = max(level.lateness for level in levels) < 1e-6
        may_shift = is_labelled_as_asked and not self.trial.is_rough
        if times is not None and may_shift and any(may_round(times, step) for step in steps[-3:]):
            return despite_rounding(errors, cells, steps, times, self.expected[field] / self.scales[field])
        limit = extrapolate(errors, cells, steps)
        return Outlook(limit, limit)

    def _errors(self, field: str, output: Output) -> tuple[Array, Array]:
        assert self.trial.truth
        nodes, values = output.own[field]
        if self.has_averages and isinstance(nodes, TensorNodes):
            nodes = nodes.as_cells([self.problem.domain[axis] for axis in self.problem.axes])
        own = (values - nodes.sample(partial(self.trial.truth, field, output.times))) / self.scales[field]
        if self.times is not None and (self.trial.is_rough or not self.problem.time_order(field)):
            own[0] = 0  # nothing says what such a field is at the start
        common = nodes.onto(own, self.nodes)
        if self.times is not None and output.times is not None and not self.trial.is_rough:
            common = retimed(common, output.times, self.times)
        if _floats(self.problem, field):
            offset = common[..., self.inside].mean(axis=-1)
            own, common = (own.T - offset).T, (common.T - offset).T
        return own, common * self.inside


def _floats(problem: Problem, field: str) -> bool:
    """Whether a field is fixed only up to a constant, as a pressure between walls is."""
    operators = [condition.operator for conditions in problem.boundary.values() for condition in conditions]
    is_pinned = any(sp.Symbol(field) in e.free_symbols for e in (*problem.residuals, *operators))
    return not is_pinned and not problem.time_order(field)
