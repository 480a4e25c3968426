"""Conservation and positivity, as a task claims them, on its own test case."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pdesmith.development.task import ProblemBlock
from pdesmith.verification import Crash, Finding, Sandbox, Solver, Verdict, total, written_case

ROUNDING = {"float64": 1e-10, "float32": 1e-4}


def check_claims(
    verdict: Verdict, tester: Path, block: ProblemBlock, sandbox: Sandbox, seconds: float
) -> Verdict:
    algorithm, problem = block.algorithm, block.problem
    if not (algorithm.conserves or algorithm.positive):
        return verdict
    try:
        with Solver(tester, sandbox) as solver:
            output = solver.run(written_case(problem), block.cells, seconds)
    except Crash as crash:
        return _broken(verdict, Finding("crash", f"the solver {crash}"))
    rounding = ROUNDING[algorithm.precision]
    for name in algorithm.conserves or ():
        nodes, values = output.own[name]
        drift = np.ptp(abs(total(problem, values, nodes.rows))) / (
            total(problem, abs(values), nodes.rows).max() or 1
        )
        if drift > rounding:
            return _broken(
                verdict, Finding("invariant", f"the total of {name} changes by {drift:.1e} in the test case")
            )
        verdict = verdict._having(tested=[f"the total of {name} is kept to {drift:.0e} in the test case"])
    for name in algorithm.positive or ():
        values = output.own[name][1].real
        if values.min() < -rounding * abs(values).max():
            return _broken(
                verdict, Finding("invariant", f"{name} falls to {values.min():.2g} in the test case")
            )
        verdict = verdict._having(tested=[f"{name} is never negative in the test case"])
    return verdict


def _broken(verdict: Verdict, finding: Finding) -> Verdict:
    return replace(verdict, status="failed", message="a claim of the task does not hold", findings=(finding,))
