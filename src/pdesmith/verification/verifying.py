"""A whole verification: a case with a known answer first, then the problem as written."""

import math
import time
from dataclasses import dataclass, replace

from pdesmith.errors import InputError
from pdesmith.language import Problem
from pdesmith.verification import trials
from pdesmith.verification.cases import written_case
from pdesmith.verification.examination import Examination
from pdesmith.verification.ladder import Ladder
from pdesmith.verification.manufacturing import LEAST_SHARE, CannotManufacture, Design, design, has_interfaces
from pdesmith.verification.ranges import range_of
from pdesmith.verification.reference import Reference, reference_for
from pdesmith.verification.rehearsal import rehearse
from pdesmith.verification.sandbox import Sandbox, bubblewrap_works
from pdesmith.verification.solver import Code, Solver
from pdesmith.verification.verdict import Run, Verdict


@dataclass(frozen=True)
class Demands:
    order: float | None = None
    source: bool = True
    seed: int = 0
    max_seconds: float = 120.0

    def __post_init__(self) -> None:
        for name in ("order", "max_seconds"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError(f"--{name.replace('_', '-')} must be a positive number, not {value}")


def verify(code: Code, problem: Problem, demands: Demands, sandbox: Sandbox) -> Verdict:
    written_case(problem)  # refuses what the contract does not cover
    deadline, runs = time.monotonic() + demands.max_seconds, list[Run]()
    with Solver(code, sandbox) as solver:
        answer = reference_for(problem, 1e-4, demands.max_seconds / (30 if len(problem.axes) < 2 else 12))
        reference = answer if isinstance(answer, Reference) else None
        try:
            chosen, trial, notes = _choose(problem, reference, demands)
        except CannotManufacture as reason:
            return Verdict("inconclusive", f"there is no case with a known answer: {reason}")
        ladder = Ladder(solver, trial, deadline, runs)
        verdict = Examination(ladder, demands.order).run()
        if verdict.ok:
            notes += _blind_spots(chosen, ladder)
            notes += [] if reference else [f"the problem as written was not compared with solve: {answer}"]
            verdict, ladder = rehearse(verdict, ladder, trials.as_written(problem, reference), chosen.waves)
    return replace(
        verdict,
        notes=(*verdict.notes, *notes),
        runs=tuple(runs),
        isolation="none" if callable(code) else "bubblewrap" if bubblewrap_works() else "process",
        _error_map=ladder.study.last.worst if ladder.study.levels else None,
    )


def _choose(
    problem: Problem, reference: Reference | None, demands: Demands
) -> tuple[Design, trials.Trial, list[str]]:
    ranges = {f: range_of(problem, f, reference and reference.samples(f)) for f in problem.fields}
    notes = []
    if demands.source and not has_interfaces(problem):
        chosen = design(problem, ranges, demands.seed, lifetimes=5)
        return chosen, trials.manufactured(problem, chosen), notes
    if demands.source:
        notes.append("a coefficient jumps inside a flux, so case.source is zero and is not tested")
    chosen = design(problem, ranges, demands.seed, lifetimes=1.5)
    return chosen, trials.varied(problem, chosen, demands.max_seconds / 4), notes


def _blind_spots(chosen: Design, ladder: Ladder) -> list[str]:
    problem, returned = ladder.trial.problem, ladder.study.last.output.fields
    notes = [
        f"{field} is not returned, so it is not checked" for field in problem.fields if field not in returned
    ]
    for share, term in chosen.weakest.values():
        if share < LEAST_SHARE / 2:
            notes.append(
                f"{term} is only {share:.1e} of its equation at these scales, so an error of less than "
                f"{min(0.01 * LEAST_SHARE / share, 1):.0%} in it could pass"
            )
    return notes
