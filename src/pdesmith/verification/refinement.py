"""Running a solver at n = 8, 16, 32, ... Counted work decides how far; the clock can only cut that short."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pdesmith.runs import emit
from pdesmith.verification.cases import Inputs
from pdesmith.verification.outputs import BlowUp, Crash, Fatal, Output, Timeout
from pdesmith.verification.solver import Runner
from pdesmith.verification.study import Study
from pdesmith.verification.trials import StudyCase
from pdesmith.verification.verdict import Finding, SolverRun
from pdesmith.verification.work import work_of


class GridSizes(NamedTuple):
    """The values of n that matter, which depend on the number of space dimensions."""

    convincing: int
    """No solver is failed for its errors on a coarser grid."""
    stress: int
    """A solver that has passed is still taken this far while that is cheap, to show any instability."""
    patient: int
    """A solver that crashes, or whose error stands still, is given this long to recover."""
    top: int


GRID_SIZES = (
    GridSizes(64, 256, 1024, 4096),
    GridSizes(64, 256, 1024, 4096),
    GridSizes(64, 128, 256, 512),
    GridSizes(32, 32, 64, 128),
)
CHEAP_WORK = 0.4
PATIENT_WORK = 4.0
FIRST_RUN_SHARE = 0.5
HANG_SECONDS = 20.0


@dataclass
class Bench:
    """What all the runs of a verification share."""

    solver: Runner
    deadline: float
    patience: float
    """The work allowed for a run that could still change the verdict."""
    longest_step: Callable[[int], float] | None = None
    """For a solver that must be given its step."""
    runs: list[SolverRun] = field(default_factory=list)

    def run(self, inputs: Inputs, n: int) -> Output:
        """A run outside any study, which is not logged."""
        return self.solver.run(inputs, n, FIRST_RUN_SHARE * max(self.deadline - time.monotonic(), 0))


class Refinement:
    """Feeds a study with runs."""

    def __init__(self, bench: Bench, trial: StudyCase, first: int = 8, guess: float = 0) -> None:
        """`guess` is the time that the first run should take, where earlier runs tell."""
        trial = replace(trial, inputs=replace(trial.inputs, longest_step=bench.longest_step))
        self.bench, self.trial, self.runs = bench, trial, bench.runs
        bench.solver.prepare(trial.inputs, first)
        sizes = GRID_SIZES[len(trial.problem.axes)]
        self.study, self.sizes = Study(trial), GridSizes(*(n * trial.detail for n in sizes))
        self.n = first // 2
        self.outputs: list[Output] = []
        self.crashes: list[tuple[int, Crash]] = []
        """Those since the last run that worked."""
        self.is_out_of_time = False
        """Whether the clock kept a run from being made that was due."""
        self._guess, self._slowness = guess, 1.0

    @property
    def next_work(self) -> float:
        if not self.outputs:
            return 0.0
        works = [work_of(output, self.trial.inputs) for output in self.outputs[-2:]]
        growth = min(max(works[-1] / works[0], 1), 2 ** (len(self.trial.problem.axes) + 2))
        return float(works[-1] * growth ** (1 + len(self.crashes)))

    @property
    def _next_seconds(self) -> float:
        """The processor time that the next run should take. It serves only to tell that time runs out."""
        if not self.outputs:
            return self._guess
        costs = [output.seconds for output in self.outputs[-2:]]
        dimension = len(self.trial.problem.axes)
        growth = min(max(costs[-1] / max(costs[0], 1e-4), 1) * 1.2 + 0.8, 2 ** (dimension + 2))
        return float(costs[-1] * growth ** (1 + len(self.crashes)))

    @property
    def has_worked(self) -> bool:
        return any(level.error < 0.05 for level in self.study.levels)

    @property
    def has_outgrown_limits(self) -> bool:
        """Whether the runs ended for want of time or memory, on a grid finer than any that must work."""
        is_fatal = bool(self.crashes) and isinstance(self.crashes[0][1], Fatal)
        return is_fatal and self.crashes[0][0] > self.sizes.convincing and bool(self.outputs)

    def refine(self, top: int, work: float = float("inf")) -> bool:
        """Run the next n, unless it is above `top`, needs more than `work` or cannot end in time."""
        is_fatal = any(isinstance(crash, Fatal) for _, crash in self.crashes)
        if is_fatal or self.is_out_of_time or 2 * self.n > top or self.next_work > work:
            return False
        left = self.bench.deadline - time.monotonic()
        if self._next_seconds * self._slowness > left:
            self.is_out_of_time = True
            return False
        patience = (
            max(HANG_SECONDS, self._next_seconds * max(50, 10 * self._slowness))
            if self.runs
            else FIRST_RUN_SHARE * left
        )
        try:
            self._run(2 * self.n, min(patience, left))
        except Crash as crash:
            self.is_out_of_time = isinstance(crash, Timeout) and patience > left
            if self.is_out_of_time:
                return False
            self.crashes.append((2 * self.n, crash))
            emit("run", f"the solver {crash}", case=self.trial.name, n=2 * self.n)
        self.n *= 2
        return True

    def findings(self) -> list[Finding]:
        """The crash that the runs end in, if any."""
        if not self.crashes:
            return []
        # Running out of time on a fine grid must not hide what went wrong on all the coarse ones.
        telling = [pair for pair in self.crashes if not isinstance(pair[1], Timeout)] or self.crashes
        n, crash = telling[0 if self.has_worked else -1]
        message = f"the solver {crash} (n = {n}{', on the problem as written' * self.trial.is_rough})"
        if self.has_worked and isinstance(crash, BlowUp):
            message += "; it worked on coarser grids, so check that its step is stable"
        return [Finding("crash", message)]

    def notes(self) -> list[str]:
        """What ended the runs early, for a verdict that stands without the rest."""
        if self.is_out_of_time:
            return [
                f"time ran out after n = {self.n} of the {self.trial.name} case; raise --max-seconds for more"
            ]
        if self.has_outgrown_limits:
            n, crash = self.crashes[0]
            return [f"at n = {n} of the {self.trial.name} case the solver {crash}"]
        return []

    def _run(self, n: int, seconds: float) -> None:
        emit("progress", f"Running the {self.trial.name} case with n = {n}")
        started = time.monotonic()
        output = self.bench.solver.run(self.trial.inputs, n, seconds)
        # A busy machine, or waiting for inputs, stretches processor time. The first run also imports.
        if self.runs and (elapsed := time.monotonic() - started) > 1:
            self._slowness = elapsed / max(output.seconds, 1e-3)
        if self.trial.truth:
            self.study.add(output)
        self.outputs.append(output)
        self.crashes.clear()
        self.runs.append(
            SolverRun(self.trial.name, n, self.study.last.error if self.trial.truth else None, output.seconds)
        )
        emit("run", **vars(self.runs[-1]))
