"""Whether a solver's shocks move at the right speed, judged with no answer to compare with.

A scheme that is not in flux form converges for smooth data, but across a shock it gains or loses what the
equation conserves. The weak form of a conservation law holds across shocks too, so it shows this.
"""

import numpy as np
import sympy as sp

from pdesmith.language import Partial, Problem
from pdesmith.numerics.extrapolation import Limit, rms
from pdesmith.verification.child import Array
from pdesmith.verification.outputs import Output
from pdesmith.verification.verdict import Finding
from pdesmith.weakform import Grid, GridAxis, Lattice, WeakForm
from pdesmith.weakform.parts import by_parts

FRAMES = 33
LEAST_IMBALANCE = 0.002


def is_conservation_law(problem: Problem) -> bool:
    """Of first order, with every derivative one of a flux."""
    if problem.steady or problem.data or problem.constraints or not (problem.axes and problem.is_box):
        return False
    return all(
        len(outer) < 2 and not any(inner for _, inner in problem.jets.found_in(integrand).values())
        for equation in problem.equations
        for outer, integrand in by_parts(problem.with_values(equation.left - equation.right), problem.jets)
    )


def imbalances(problem: Problem, outputs: list[Output]) -> list[Finding]:
    """Those that keep their limit over the last three grids, and with half of the frames left out."""
    findings = []
    for field in problem.fields:
        finest, thinned, coarser, coarsest = (
            _residual(problem, field, output, stride)
            for output, stride in ((outputs[-1], 1), (outputs[-1], 2), (outputs[-2], 1), (outputs[-3], 1))
        )
        # Smearing adds a part in proportion to the cells, which is extrapolated away.
        limit = Limit(2 * finest - coarser, 2 * coarser - coarsest)
        if limit.exceeds(max(LEAST_IMBALANCE, 4 * rms(finest - thinned), 0.5 * rms(finest))):
            message = (
                f"the equation conserves {field}, but its balance is off by "
                f"{limit.size:.1%} however fine the grid, so shocks move at the wrong speed: the "
                "scheme is not in flux form, or has another flux"
            )
            findings.append(Finding("invariant", message))
    return findings


def _residual(problem: Problem, field: str, output: Output, stride: int) -> Array:
    assert output.times is not None
    times, frames = np.unique(output.times[::stride], return_index=True)
    grid = Grid(*map(GridAxis, problem.coordinates, (times, *output.nodes)))
    windows = Lattice.of_splines(grid, dict.fromkeys(grid.names, 3), dict.fromkeys(grid.names, 2))
    form = WeakForm({name: values[::stride][frames] for name, values in output.fields.items()}, grid, windows)
    equation = problem.equations[problem.fields.index(field)]
    parts = by_parts(problem.with_values(equation.left - equation.right), problem.jets)
    columns = np.array(
        [form.column(Partial(flux, sp.Symbol(outer)) if outer else flux) for outer, flux in parts]
    )
    # In a steady state every term vanishes, and the field's own size over the span sets the scale.
    least = 0.1 * float(output.fields[field].std()) / np.ptp(times)
    return np.asarray(columns.sum(axis=0) / max(sum(map(rms, columns)), least, 1e-300))
