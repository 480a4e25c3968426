"""A whole verification: a case with a known answer first, then the problem as written."""

import math
import time
from dataclasses import dataclass, replace

from pdesmith.errors import InputError
from pdesmith.language import Problem
from pdesmith.verification import trials
from pdesmith.verification.as_written import AsWrittenCheck
from pdesmith.verification.cases import FRAMES, written_case
from pdesmith.verification.diagnosis import diagnose
from pdesmith.verification.examination import Examination
from pdesmith.verification.manufacturing import LEAST_SHARE, CannotManufacture, Design, design, has_interfaces
from pdesmith.verification.outputs import BlowUp
from pdesmith.verification.ranges import range_of
from pdesmith.verification.readings import Reading
from pdesmith.verification.reference import NoReference, ReferenceSolution, reference_for
from pdesmith.verification.refinement import PATIENT_WORK, Refinement
from pdesmith.verification.sandbox import Sandbox, bubblewrap_works
from pdesmith.verification.solver import Code, Solver
from pdesmith.verification.verdict import Finding, SolverRun, Verdict

_CLOCK_MARGIN = 4
"""A reference may take this many times its counted work before the clock ends it."""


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
    with Solver(code, sandbox) as solver:
        verification = _Verification(solver, problem, demands)
        try:
            verdict, refinement = verification.run()
        except CannotManufacture as reason:
            return Verdict(
                "inconclusive", f"there is no case with a known answer: {reason}", _problem=problem
            )
    return replace(
        verdict,
        runs=tuple(verification.runs),
        isolation="none" if callable(code) else "bubblewrap" if bubblewrap_works() else "process",
        _error_map=refinement.study.last.worst if refinement.study.levels else None,
        _problem=problem,
    )


class _Verification:
    def __init__(self, solver: Solver, problem: Problem, demands: Demands) -> None:
        self.solver, self.problem, self.demands = solver, problem, demands
        self.deadline = time.monotonic() + demands.max_seconds
        self.runs: list[SolverRun] = []
        self.has_source = demands.source and not has_interfaces(problem)
        sketch = self.sketch = self._reference(0.02, 0.1, 1.2)
        self.ranges = {
            field: range_of(
                problem, field, sketch.samples(field) if isinstance(sketch, ReferenceSolution) else None
            )
            for field in problem.fields
        }

    def run(self) -> tuple[Verdict, Refinement]:
        """The verdict, and the runs that it rests on."""
        chosen, examination = self._begin(1, FRAMES)
        examination.advance(examination.refinement.sizes.convincing)
        # An implicit method gets room for longer steps.
        if examination.is_held_by_frames and not examination.refinement.is_out_of_time:
            self.runs.clear()
            chosen, examination = self._begin(6, FRAMES // 2 + 1)
        verdict, refinement = examination.verdict(), examination.refinement
        notes = [] if verdict.status == "inconclusive" else refinement.notes()
        if isinstance(self.sketch, NoReference) and self.sketch.is_out_of_time:
            notes.append("time ran out while solve looked for the range of values that the case should cover")
        if self.has_source and refinement.crashes and isinstance(refinement.crashes[-1][1], BlowUp):
            causes, remarks = self._before_blowing_up()
            verdict, notes = replace(verdict, findings=(*causes, *verdict.findings)), notes + remarks
        if not verdict.ok:
            return replace(verdict, notes=tuple(notes)), refinement
        notes += _blind_spots(chosen, refinement)
        if self.demands.source and not self.has_source:
            notes.append("a coefficient jumps inside a flux, so case.source is zero and is not tested")
        answer = self.sketch
        if len(self.problem.axes) > 1 or isinstance(
            answer, ReferenceSolution
        ):  # in 1-D, more work seldom helps
            answer = self._reference(2e-4, 3e-3, 2.5 if len(self.problem.axes) < 2 else 6)
        if not isinstance(answer, ReferenceSolution):
            notes.append(f"the problem as written is not compared with solve: {answer.reason}")
        as_written = AsWrittenCheck(
            refinement, answer if isinstance(answer, ReferenceSolution) else None, chosen.waves
        )
        verdict = as_written.amend(replace(verdict, notes=tuple(notes)), self.demands.max_seconds / 8)
        return verdict, refinement if verdict.ok else as_written.refinement

    def _reference(self, rtol: float, roughest: float, work: float) -> ReferenceSolution | NoReference:
        seconds = min(_CLOCK_MARGIN * work, self.demands.max_seconds / 10)
        return reference_for(self.problem, rtol, roughest, "l1", work, seconds)

    def _before_blowing_up(self) -> tuple[list[Finding], list[str]]:
        """A wrong equation may blow up where the right one does not. A short case still shows it."""
        if self.problem.steady:
            return [], []
        examination = self._begin(0.1, FRAMES)[1]
        examination.advance(2 * examination.refinement.sizes.convincing)
        causes = diagnose(examination.study).causes if examination.reading is Reading.WRONG else []
        return causes, examination.refinement.notes()

    def _begin(self, stretch: float, frames: int) -> tuple[Design, Examination]:
        problem, demands = self.problem, self.demands
        if self.has_source:
            chosen = design(problem, self.ranges, demands.seed, 5 * stretch)
            trial = trials.manufactured(problem, chosen, frames)
        else:  # nothing keeps the waves from fading, or from breaking
            chosen = design(problem, self.ranges, demands.seed, 1.5 * stretch**0.5)
            trial = trials.varied(problem, chosen, frames, demands.max_seconds)
        # A compiled solver is far faster than its work suggests, so a larger budget buys finer grids.
        patience = PATIENT_WORK * max(1, demands.max_seconds / Demands.max_seconds)
        refinement = Refinement(self.solver, trial, self.deadline, self.runs)
        return chosen, Examination(refinement, demands.order, patience)


def _blind_spots(chosen: Design, refinement: Refinement) -> list[str]:
    problem, returned = refinement.trial.problem, refinement.study.last.output.fields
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
