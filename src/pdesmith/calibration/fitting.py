"""The job: fit one problem and any rivals, judge the fit, and work out what follows from it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from pdesmith.calibration.adequacy import Adequacy, examined
from pdesmith.calibration.estimates import Estimates, estimated
from pdesmith.calibration.experiments import posed
from pdesmith.calibration.forward import Forward, Limits
from pdesmith.calibration.noise import KINDS, NoiseModel
from pdesmith.calibration.objective import LinearModel, Objective
from pdesmith.calibration.predictions import MOST_CURVES, Forecast
from pdesmith.calibration.result import Fit
from pdesmith.calibration.rivals import Contender, ranked
from pdesmith.calibration.search import MinimumSearch
from pdesmith.calibration.unknowns import Unknowns
from pdesmith.data.contents import Caveat
from pdesmith.data.forcings import dated_forcings
from pdesmith.data.readings import Readings, merged
from pdesmith.errors import InputError
from pdesmith.language import Problem
from pdesmith.runs import emit
from pdesmith.solving import Request
from pdesmith.solving.stops import Stop, Unsuitable, attempt

MOST_STARTS = 1000


@dataclass(frozen=True)
class FitRequest:
    own: Sequence[str] = ()
    noise: str = "equal"
    robust: bool = False
    starts: int | None = None
    times: Sequence[float] | None = None
    seed: int = 0
    max_seconds: float = 300.0

    def __post_init__(self) -> None:
        Request(times=self.times, max_seconds=self.max_seconds)
        if self.noise not in KINDS:
            raise InputError(f"--noise is one of {', '.join(KINDS)}, not {self.noise!r}")
        if self.starts is not None and not (
            isinstance(self.starts, int | np.integer) and 1 <= self.starts <= MOST_STARTS
        ):
            raise InputError(f"--starts must be a whole number from 1 to {MOST_STARTS}, not {self.starts!r}")


def fit(
    problems: dict[str, Problem], sets: Sequence[Readings], request: FitRequest, notes: Sequence[str] = ()
) -> Fit:
    """Of the first of the `problems`; the others are its rivals."""
    limits, began = Limits(request.max_seconds, time.time() + request.max_seconds), time.monotonic()
    readings = list(sets) if request.own else merged(sets, any(map(dated_forcings, problems.values())))
    # Bad input in any of them is refused before the work begins.
    fittings = [
        _Fitting(problem, readings, request, limits, not index)
        for index, problem in enumerate(problems.values())
    ]
    first, *others = results = [fitting.run() for fitting in fittings]
    first._notes, caveats = list(dict.fromkeys(notes)), [note for note in notes if isinstance(note, Caveat)]
    first.warnings = list(dict.fromkeys([*first.problem.warnings, *caveats, *first.warnings]))
    if first.status != "not_converged":
        fittings[0].look_ahead(first)
    if others:
        contenders = [
            fitting.contender(name, one)
            for name, fitting, one in zip(problems, fittings, results, strict=True)
        ]
        first.rivals, first.verdict = ranked(
            contenders, sum(map(len, readings)), fittings[0].search.noise.is_stated
        )
    first.seconds = time.monotonic() - began
    return first


class _Fitting:
    def __init__(
        self, problem: Problem, readings: list[Readings], request: FitRequest, limits: Limits, is_first: bool
    ) -> None:
        self.readings, self.request, self.adequacy = readings, request, Adequacy()
        self.scratch = TemporaryDirectory(prefix="pdesmith-")
        self.problems = [
            posed(problem, one, Path(self.scratch.name, str(k))) for k, one in enumerate(readings)
        ]
        own = [name for name in request.own if is_first or name in problem.bounds]
        unknowns, whole = (
            Unknowns(problem, own, [one.name for one in readings]),
            readings[0].joined(*readings[1:]),
        )
        if np.isfinite(whole.deviations).any() and request.noise not in (
            "equal",
            "relative" if whole.has_shares else "",
        ):
            raise InputError(
                f"--uncertainty gives the noise, so --noise {request.noise} has nothing to estimate"
            )
        if request.times is not None:
            low, high = problem.domain.get("t", (np.nan, np.nan))
            if is_first and not (problem.outputs and low <= min(request.times) <= max(request.times) <= high):
                raise InputError(
                    "--times are for the [outputs] of a problem in time, and must lie in its range of t"
                )
        kind, deviations = (
            ("relative", whole.deviations / 100) if whole.has_shares else (request.noise, whole.deviations)
        )
        noise = NoiseModel.of(whole.values, whole.quantities, deviations, kind, len(unknowns), request.robust)
        forwards = [Forward(one, own, limits) for one, own in zip(self.problems, readings, strict=True)]
        self.search = MinimumSearch(
            Objective(unknowns, forwards, noise.ranges), noise, request.starts, request.seed
        )

    def run(self) -> Fit:
        search = self.search
        stop = attempt(search.run)
        z, objective = search.best.z if search.best else search.objective.unknowns.start, search.objective
        fitted = [problem.with_parameters(objective.values(z, k)) for k, problem in enumerate(self.problems)]
        result = Fit(fitted, self.readings, search, self.scratch)
        stop = stop or attempt(partial(self._judge, result))
        if stop:
            values = objective.unknowns.values(z).tolist()
            blank: dict[str, Any] = {"standard_error": None, "interval": None}
            pairs = zip(objective.unknowns.names, values, strict=True)
            result._record(
                "not_converged", str(stop), Estimates({name: {"value": v} | blank for name, v in pairs})
            )
        return result

    def _judge(self, result: Fit) -> None:
        search = self.search
        model = LinearModel(search.point, search.noise)
        self.adequacy = adequacy = examined(self.readings, model, search.noise)
        found = estimated(search, model, adequacy)
        found.warnings += [*adequacy.warnings, *filter(None, (grid.caveat for grid in search.point.grids))]
        for forward, rows in zip(search.objective.forwards, search.objective.rows, strict=True):
            is_late = search.point.predicted[rows] > forward.problem.domain.get("t", (0, np.inf))[1]
            for name in {*forward.readings.quantities[is_late]} & forward.problem.events.keys():
                raise Unsuitable(f"at the best values {name} happens after the range of t; widen [domain]")
        status = "poor_fit" if adequacy.misfit else "unidentifiable" if found.doubts else "fitted"
        result._record(status, "; ".join(filter(None, [adequacy.misfit, *found.doubts])), found)
        widening = 1.0 if adequacy.widening is None else float(adequacy.widening.max())
        result._equip(Forecast(result._problems, search.objective, model, search.noise), widening)

    def look_ahead(self, result: Fit) -> None:
        """The fit stands, whatever fails here."""
        for k, problem in enumerate(result._problems[:MOST_CURVES]):
            emit("progress", "Predicting")
            mark = f"[{k + 1}]" if result._problems[1:] else ""
            times = (
                {}
                if problem.steady
                else {"t": self.request.times or np.linspace(*problem.domain["t"], Request.frames)}
            )
            parts = {"the curves": partial(result._add_outlook, k)}
            parts |= {
                name + mark: partial(result._add_output, name, mark, k, times) for name in problem.outputs
            }
            parts |= {name + mark: partial(result._add_output, name, mark, k, {}) for name in problem.events}
            for name, work in parts.items():
                try:
                    failure: Stop | InputError | None = attempt(work)
                except InputError as error:
                    failure = error
                result.warnings += [f"{name} could not be predicted: {failure}"] if failure else []

    def contender(self, name: str, result: Fit) -> Contender:
        search = self.search
        score = search.noise.score(search.best.predicted) if search.best else np.inf
        return Contender(name, result.status, result.parameters, score, self.adequacy.inflation)
