"""The time step for a solver that chooses none itself."""

from collections.abc import Callable

import numpy as np

from pdesmith.language import Problem
from pdesmith.verification.ranges import scatter
from pdesmith.verification.waves import Waves, evaluator


def stable_step(problem: Problem, waves: Waves) -> Callable[[int], float]:
    """One over a bound on the rates of the linearised equations at the shortest wavelength of each grid."""
    fields = [field for field in problem.fields if problem.time_order(field)]
    points, terms = scatter(problem, 200), []
    for row, field in enumerate(fields):
        residual = problem.residuals[problem.fields.index(field)]
        found = problem.unknowns.found_in(residual)
        slopes = evaluator(problem, problem.jets.slopes(residual, found))(waves, *points)
        by_jet = dict(zip(found.values(), slopes, strict=True))
        lead = by_jet.get((field, "t" * problem.time_order(field)), 1)
        for (name, subscript), slope in by_jet.items():
            if name in fields and "t" not in subscript:
                terms.append((row, fields.index(name), subscript, np.nanmax(abs(slope / lead))))
    order, span = min(map(problem.time_order, fields)), np.ptp(problem.domain["t"])

    def step(n: int) -> float:
        rates = np.zeros((len(fields), len(fields)))
        for row, column, subscript, size in terms:
            rates[row, column] += size * np.prod([np.pi * n / np.ptp(problem.domain[a]) for a in subscript])
        return float(1 / max(abs(np.linalg.eigvals(rates)).max() ** (1 / order), n / span))

    return step
