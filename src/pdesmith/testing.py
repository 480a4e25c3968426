"""Checks for your own test suite."""

from collections.abc import Callable
from typing import Any

from pdesmith import verify
from pdesmith.jobs.recording import StrPath
from pdesmith.language import Problem
from pdesmith.verification import Case, Verdict

__all__ = ["Case", "assert_solves"]


def assert_solves(
    solver: StrPath | Callable[[Any], Any],
    problem: Problem | StrPath,
    order: float | None = None,
    **options: Any,
) -> Verdict:
    """Raise AssertionError with the findings unless `pdesmith.verify` passes the solver.

    `solver` is a file that defines ``solve(case)``, or that function. `options` go to `pdesmith.verify`:
    among them `time_order`, and `command` for a solver in another language.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    verdict = verify(solver, problem, order=order, **options)
    if not verdict.ok:
        raise AssertionError(str(verdict))
    return verdict
