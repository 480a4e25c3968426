"""The result of a verification."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from pdesmith.errors import InputError
from pdesmith.language import Problem
from pdesmith.language.equation import echo
from pdesmith.runs import FORMAT
from pdesmith.runs.answer import Answer, stated
from pdesmith.verification.child import Array

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

    from pdesmith.figures.panels import Plot

Kind = Literal["crash", "spurious", "equation", "boundary", "initial", "order", "invariant"]
Status = Literal["passed", "failed", "inconclusive"]
Isolation = Literal["bubblewrap", "process", "none"]


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong with a solver, with the `term` or `side` at fault where that is known."""

    kind: Kind
    message: str
    term: str | None = None
    side: str | None = None


@dataclass(frozen=True)
class SolverRun:
    """One call of the solver. `error` is relative to the solution's variation, and None if unknown."""

    case: str
    n: int
    error: float | None
    seconds: float


@dataclass(frozen=True)
class ErrorMap:
    """The solver's output minus the expected one, on its finest grid."""

    field: str
    coordinates: dict[str, Array]
    values: Array


@dataclass(frozen=True)
class Verdict:
    """`findings` has the likeliest cause first. `order` is the observed order of convergence, if any.

    `time_order` is that in time alone. `tested` lists the checks that the solver passed, and `untested` those
    that could not be made. `notes` say what else was seen, and repeat `untested`.
    """

    status: Status
    message: str
    order: float | None = None
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    runs: tuple[SolverRun, ...] = ()
    isolation: Isolation = "none"
    _error_map: ErrorMap | None = field(default=None, repr=False, compare=False)
    _problem: Problem | None = field(default=None, repr=False, compare=False)
    time_order: float | None = None
    tested: tuple[str, ...] = ()
    untested: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.status == "passed"

    def plot(self) -> Figure:
        """The error against the grid, and where it lies on the finest one."""
        from pdesmith.figures.panels import in_rows

        if not (plots := self._plots()):
            raise InputError("no run of the solver gave an error to plot")
        return in_rows(list(plots.values()))

    def to_xarray(self) -> xr.Dataset:
        """The solver's output minus the expected one, for its worst field on its finest grid."""
        import xarray as xr

        if (error := self._error_map) is None:
            raise InputError("this verdict holds no map of the error")
        return xr.Dataset({error.field: (list(error.coordinates), error.values)}, error.coordinates)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "status": self.status,
            "message": self.message,
            "order": self.order,
            "findings": [asdict(finding) for finding in self.findings],
            "notes": list(self.notes),
            "time_order": self.time_order,
            "tested": list(self.tested),
            "untested": list(self.untested),
            "runs": [asdict(run) for run in self.runs],
            "isolation": self.isolation,
            "equations": self._equations,
            "warnings": list(self._warnings),
        }

    def __str__(self) -> str:
        return "\n".join([self._summary, *echo(self._equations, self._warnings)])

    @property
    def _equations(self) -> list[str]:
        return list(map(str, self._problem.equations)) if self._problem else []

    @property
    def _warnings(self) -> tuple[str, ...]:
        return self._problem.warnings if self._problem else ()

    @property
    def _summary(self) -> str:
        lines = [f"{self.status}: {self.message}"]
        lines += [f"  {finding.kind}: {finding.message}" for finding in self.findings]
        return "\n".join([*lines, *[f"  {remark}" for remark in self._remarks]])

    @property
    def _remarks(self) -> list[str]:
        tested = [f"tested: {text}" for text in self.tested] if self.ok else []
        untested = [f"not tested: {text}" for text in self.untested]
        return [*tested, *untested, *[f"note: {note}" for note in self.notes if note not in self.untested]]

    def _having(
        self, notes: Sequence[str] = (), tested: Sequence[str] = (), untested: Sequence[str] = ()
    ) -> Verdict:
        return replace(
            self,
            notes=(*self.notes, *notes, *untested),
            tested=(*self.tested, *tested),
            untested=(*self.untested, *untested),
        )

    def _repr_html_(self) -> str:
        return self._answer().html()

    def _answer(self, with_findings: bool = True) -> Answer:
        equations = stated(self._problem) if self._problem else {}
        facts = {
            "Observed order": None if self.order is None else f"{self.order:.2f}",
            "Order in time": None if self.time_order is None else f"{self.time_order:.2f}",
            "Runs of the solver": str(len(self.runs)),
            "Isolation": self.isolation,
        }
        findings = [f"{finding.kind}: {finding.message}" for finding in self.findings] * with_findings
        remarks = [*findings, *self._remarks, *self._warnings]
        return Answer("verify", self.status, self.ok, self.message, equations, facts, remarks)

    def _plots(self) -> dict[str, Plot]:
        """By their captions."""
        from pdesmith.figures.orders import Errors, error_map

        plots: dict[str, Plot] = {}
        series: dict[str, list[tuple[float, float]]] = {}
        for run in self.runs:
            if run.error is not None:
                series.setdefault(run.case, []).append((run.n, run.error))
        if series:
            caption = "The root mean square error, relative to the variation of the solution."
            plots[caption] = Errors("relative error", "cells along each axis", series, slopes=(1, 2))
        if (error := self._error_map) and error.coordinates:
            caption = "The solver's output minus the expected one, on its finest grid."
            plots[caption] = error_map(error.field, error.coordinates, error.values)
        return plots
