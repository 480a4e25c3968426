"""One experiment: a setting goes in, and its error, CFL number and run time come out."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pdesmith.errors import InputError
from pdesmith.language import Problem
from pdesmith.numerics import Array
from pdesmith.numerics.runge_kutta import TABLEAUX
from pdesmith.numerics.stepping import Stuck
from pdesmith.runs import emit
from pdesmith.solving.experiments.differences import EvenGrid
from pdesmith.solving.experiments.equations import DifferenceEquations
from pdesmith.solving.experiments.stepping import StageSolver
from pdesmith.solving.experiments.truth import Truth, truth_of, unseen
from pdesmith.solving.request import Budget, Request
from pdesmith.solving.stops import Stop
from pdesmith.solving.system import System

BUILT_IN_PROBLEMS = {name: Path(__file__).with_name(f"{name}.toml") for name in ("sine", "manufactured_sine")}
MIN_NX = 8
MAX_NX = {0: 100_000, 1: 100_000, 2: 400, 3: 48}
MAX_NT = 1_000_000
MAX_WORK = 1_000_000_000
LIMITS = Request(max_seconds=120)
BLOWN_UP = 1e30
"""Where a run is stopped, and the error of one that broke down: JSON has no infinity."""


@dataclass(frozen=True)
class Setting:
    nx: int
    nt: int
    method: str = "forward_euler"
    order: int = 2


@dataclass(frozen=True)
class Outcome:
    max_error: float
    error_kind: str
    """``exact``, or ``estimate`` for a problem without ``[exact]``."""
    cfl: float
    stable: bool
    runtime: float


class Laboratory:
    def __init__(self, problem: Problem) -> None:
        if not problem.is_box:
            raise InputError(
                "experiments need a box: give a range for each coordinate, not a region or a mesh"
            )
        self.problem, self._system = problem, System(problem)

    @cached_property
    def _truth(self) -> Truth:
        return truth_of(self._system)

    def run(self, setting: Setting) -> Outcome:
        self._check(setting)
        grid = EvenGrid(self.problem, setting.nx, setting.order)
        times = None if self.problem.steady else np.linspace(*self.problem.domain["t"], setting.nt + 1)
        missed, magnitude = unseen(self._truth, self._system, grid)
        started = time.perf_counter()
        error = max(self._largest_error(grid, times, setting), missed if missed < BLOWN_UP else BLOWN_UP)
        runtime = time.perf_counter() - started
        cfl = 0.0 if times is None else self._cfl(grid, times[1] - times[0])
        return Outcome(error, self._truth.kind, cfl, error <= 10 * (magnitude or 1.0), runtime)

    def _check(self, setting: Setting) -> None:
        nx, nt, dimension = setting.nx, setting.nt, len(self.problem.axes)
        derivative = int(self._system.orders.max(initial=0))
        if nx < (fewest := max(MIN_NX, derivative + setting.order)):
            raise InputError(
                f"nx = {nx} is too small: use at least {fewest}. Fewer nodes cannot hold the stencil, or can "
                "all sit on zeros of the solution and show no error"
            )
        if nx > MAX_NX[dimension]:
            raise InputError(f"nx = {nx} is too large: use at most {MAX_NX[dimension]} in {dimension}-D")
        if not 1 <= nt <= MAX_NT:
            raise InputError(f"nt = {nt} is out of range: use from 1 to {MAX_NT}")
        if not self.problem.steady and nx**dimension * nt > MAX_WORK:
            raise InputError(
                f"nx = {nx} with nt = {nt} is too much work: keep nodes times nt under {MAX_WORK:.0e}"
            )

    def _largest_error(self, grid: EvenGrid, times: Array | None, setting: Setting) -> float:
        largest = 0.0
        try:
            with np.errstate(all="ignore"):
                for error in self._truth.errors(grid, times, self._fields(grid, times, setting)):
                    if not error < BLOWN_UP:
                        return BLOWN_UP
                    largest = max(largest, float(error))
        except Stuck:
            return BLOWN_UP
        except (Stop, MemoryError):
            limits = f"{LIMITS.max_seconds:g} s and {LIMITS.max_memory:g} GB"
            raise InputError(
                f"this passed the limits of {limits} for one experiment: lower nx or nt"
            ) from None
        return largest

    def _fields(self, grid: EvenGrid, times: Array | None, setting: Setting) -> Iterator[Array]:
        equations, told = DifferenceEquations(self._system, grid), 0.0
        solver = StageSolver(equations, TABLEAUX[setting.method], Budget(LIMITS))
        for step, state in enumerate(solver.states(times)):
            if time.monotonic() > told + 0.1:
                told = time.monotonic()
                emit("progress", f"nx = {setting.nx}, nt = {setting.nt}", done=step, total=setting.nt)
            yield state[equations.field_values]

    def _cfl(self, grid: EvenGrid, step: float) -> float:
        """The largest of D dt/dx^2, c dt/dx and their like, each summed over the axes."""
        numbers: dict[tuple[int, int, int], float] = defaultdict(float)
        for field, residual in enumerate(self._system.residuals):
            slopes, rate = self._system.frozen_slopes(residual), self._system.rates[field]
            leading = [
                abs(v) for jet, v in slopes.items() if rate and jet == (field, rate, (0,) * len(grid.steps))
            ]
            for jet, slope in slopes.items():
                if leading and leading[0].all() and jet.rate < rate and any(jet.orders):
                    size = np.max(abs(slope) / leading[0]) / np.prod(grid.steps ** np.array(jet.orders))
                    numbers[field, sum(jet.orders), rate - jet.rate] += size
        return float(max((step * size ** (1 / gap) for (_, _, gap), size in numbers.items()), default=0.0))
