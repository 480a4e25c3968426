"""A whole verification: a case with a known answer first, then the problem as written."""

import math
import time
from dataclasses import dataclass, replace

from pdesmith.errors import InputError
from pdesmith.language import Problem
from pdesmith.verification import trials
from pdesmith.verification.cases import FRAMES, written_case
from pdesmith.verification.diagnosis import diagnose
from pdesmith.verification.examination import Examination
from pdesmith.verification.ladder import Ladder
from pdesmith.verification.manufacturing import LEAST_SHARE, CannotManufacture, Design, design, has_interfaces
from pdesmith.verification.outputs import BlowUp
from pdesmith.verification.ranges import range_of
from pdesmith.verification.readings import Reading
from pdesmith.verification.reference import Reference, reference_for
from pdesmith.verification.rehearsal import Rehearsal
from pdesmith.verification.sandbox import Sandbox, bubblewrap_works
from pdesmith.verification.solver import Code, Solver
from pdesmith.verification.verdict import Finding, Run, Verdict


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
            verdict, ladder = verification.run()
        except CannotManufacture as reason:
            return Verdict(
                "inconclusive", f"there is no case with a known answer: {reason}", _problem=problem
            )
    return replace(
        verdict,
        runs=tuple(verification.runs),
        isolation="none" if callable(code) else "bubblewrap" if bubblewrap_works() else "process",
        _error_map=ladder.study.last.worst if ladder.study.levels else None,
        _problem=problem,
    )


class _Verification:
    def __init__(self, solver: Solver, problem: Problem, demands: Demands) -> None:
        self.solver, self.problem, self.demands = solver, problem, demands
        self.deadline = time.monotonic() + demands.max_seconds
        self.runs: list[Run] = []
        self.has_source = demands.source and not has_interfaces(problem)
        sketch = self.sketch = self._reference(0.02, 0.1, 1.2)
        self.ranges = {
            field: range_of(problem, field, sketch.samples(field) if isinstance(sketch, Reference) else None)
            for field in problem.fields
        }

    def run(self) -> tuple[Verdict, Ladder]:
        """The verdict, and the runs that it rests on."""
        chosen, examination = self._begin(1, FRAMES)
        examination.advance(examination.ladder.rungs.convincing)
        if examination.is_held_by_frames:  # an implicit method: leave it room for longer steps
            self.runs.clear()
            chosen, examination = self._begin(6, FRAMES // 2 + 1)
        verdict, ladder = examination.verdict(), examination.ladder
        if self.has_source and ladder.crashes and isinstance(ladder.crashes[-1][1], BlowUp):
            verdict = replace(verdict, findings=(*self._before_blowing_up(), *verdict.findings))
        if not verdict.ok:
            return verdict, ladder
        notes = _blind_spots(chosen, ladder)
        if self.demands.source and not self.has_source:
            notes.append("a coefficient jumps inside a flux, so case.source is zero and is not tested")
        answer = self.sketch
        if len(self.problem.axes) > 1 or isinstance(answer, Reference):  # in 1-D, more time seldom helps
            answer = self._reference(2e-4, 3e-3, 2.5 if len(self.problem.axes) < 2 else 6)
        if not isinstance(answer, Reference):
            notes.append(f"the problem as written is not compared with solve: {answer}")
        rehearsal = Rehearsal(ladder, answer if isinstance(answer, Reference) else None, chosen.waves)
        verdict = rehearsal.amend(replace(verdict, notes=tuple(notes)))
        return verdict, ladder if verdict.ok else rehearsal.ladder

    def _reference(self, rtol: float, roughest: float, seconds: float) -> Reference | str:
        """A busy machine gets a second, longer try, so that load seldom decides what is checked."""
        most, used = self.demands.max_seconds / 10, time.process_time()
        answer = reference_for(self.problem, rtol, roughest, "l1", min(seconds, most))
        is_starved = time.process_time() - used < seconds / 3 and 3 * seconds < most
        if isinstance(answer, str) and is_starved:
            return reference_for(self.problem, rtol, roughest, "l1", 3 * seconds)
        return answer

    def _before_blowing_up(self) -> list[Finding]:
        """A wrong equation may blow up where the right one does not. A short case still shows it."""
        if self.problem.steady:
            return []
        examination = self._begin(0.1, FRAMES)[1]
        examination.advance(2 * examination.ladder.rungs.convincing)
        return diagnose(examination.study).causes if examination.reading is Reading.WRONG else []

    def _begin(self, stretch: float, frames: int) -> tuple[Design, Examination]:
        problem, demands = self.problem, self.demands
        if self.has_source:
            chosen = design(problem, self.ranges, demands.seed, 5 * stretch)
            trial = trials.manufactured(problem, chosen, frames)
        else:  # nothing keeps the waves from fading, or from breaking
            chosen = design(problem, self.ranges, demands.seed, 1.5 * stretch**0.5)
            trial = trials.varied(problem, chosen, frames, demands.max_seconds / 4)
        return chosen, Examination(Ladder(self.solver, trial, self.deadline, self.runs), demands.order)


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
