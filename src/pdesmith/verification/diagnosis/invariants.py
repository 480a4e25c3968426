"""Drift in a quantity that the problem as written conserves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pdesmith.language import Problem
from pdesmith.verification.child import Array
from pdesmith.verification.outputs import Output
from pdesmith.verification.ranges import range_of
from pdesmith.verification.trials import StudyCase
from pdesmith.verification.verdict import Finding
from pdesmith.verification.waves import Waves, evaluator

LEAST_DRIFT = 2e-3
_CELLS = (1, 2048, 128, 32)


@dataclass(frozen=True)
class Invariant:
    field: str
    power: int

    def __str__(self) -> str:
        return f"the integral of {self.field if self.power == 1 else f'|{self.field}|^2'}"

    def drift(self, problem: Problem, values: Array, nodes: Sequence[Array]) -> Array:
        """The change since the first frame, relative to the integral of the magnitude."""
        density = values if self.power == 1 else abs(values) ** 2
        totals, sizes = (total(problem, part, nodes) for part in (density, abs(density)))
        return np.asarray((totals - totals[0]) / (sizes.max() or 1))

    def largest_drift(self, problem: Problem, output: Output) -> float:
        return float(abs(self.drift(problem, output.fields[self.field], output.nodes)).max())


def invariants_of(trial: StudyCase) -> Iterator[Invariant]:
    """Those that the true solution keeps; where that is unknown, those that periodic fluxes imply."""
    problem, count = trial.problem, _CELLS[len(trial.problem.axes)]
    nodes = [np.interp(np.arange(count) + 0.5, (0, count), problem.domain[axis]) for axis in problem.axes]
    for field in (field for field in problem.fields if problem.time_order(field) and problem.is_box):
        if trial.truth and trial.blurs[field] < LEAST_DRIFT / 5:
            values = trial.truth(field, trial.inputs.times, np.ix_(*nodes))
            for invariant in (Invariant(field, 1), Invariant(field, 2)):
                if abs(invariant.drift(problem, values, nodes)).max() < LEAST_DRIFT / 20:
                    yield invariant
        elif not problem.boundary and _is_flux(problem, field, nodes):
            yield Invariant(field, 1)


def drifts(problem: Problem, invariants: Sequence[Invariant], outputs: Sequence[Output]) -> list[Finding]:
    """Those that last over the last three grids. Not of squares, which numerical diffusion drains."""
    findings = []
    for invariant in (invariant for invariant in invariants if invariant.power == 1):
        first, second, last = (invariant.largest_drift(problem, output) for output in outputs[-3:])
        is_lasting = max(LEAST_DRIFT, 0.9 * second, 0.8 * first) < last < 1.2 * second
        if is_lasting and outputs[-2].step > 1.2 * outputs[-1].step:
            message = (
                f"the equation conserves {invariant}, but it drifts by {last:.2%} however fine the grid; "
                "write the scheme in flux form"
            )
            findings.append(Finding("invariant", message))
    return findings


def _is_flux(problem: Problem, field: str, nodes: Sequence[Array]) -> bool:
    """Whether the field's rate of change integrates to zero for fields with nothing special about them."""
    rate, residual = problem.jets.symbol(field, "t"), problem.residuals[problem.fields.index(field)]
    slope = problem.jets.slope(residual, rate)
    if problem.time_order(field) != 1 or not slope.is_number or slope == 0:
        return False
    ranges = {name: range_of(problem, name, None) for name in problem.fields}
    waves = Waves.random(problem, [1] * len(problem.axes), 0).scaled(
        {f: r.radius / 5 or 0.2 for f, r in ranges.items()}
    )
    waves = replace(waves, means={name: r.centre for name, r in ranges.items()})
    moments = np.interp([0.1, 0.43, 0.9], (0, 1), problem.domain["t"])
    change = evaluator(problem, [residual - slope * rate])(waves, *np.ix_(moments, *nodes))[0]
    change = change + np.zeros((len(moments), *map(len, nodes)))
    return bool(abs(total(problem, change, nodes)).max() < 1e-7 * total(problem, abs(change), nodes).max())


def total(problem: Problem, values: Array, nodes: Sequence[Array]) -> Array:
    for axis, row in reversed(list(zip(problem.axes, nodes, strict=True))):
        low, high = problem.domain[axis]
        if axis in problem.periodic:  # the cells at the ends share the gap across the seam
            seam = (row[0] - low + high - row[-1]) / 2
            low, high = row[0] - seam, row[-1] + seam
        values = values @ np.diff((row[:-1] + row[1:]) / 2, prepend=low, append=high)
    return values
