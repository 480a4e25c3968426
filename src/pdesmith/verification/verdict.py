"""The result of a verification."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from pdesmith.runs import FORMAT
from pdesmith.verification.child import Array

Kind = Literal["crash", "spurious", "equation", "boundary", "initial", "order", "invariant"]
Status = Literal["passed", "failed", "inconclusive"]


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong with a solver, with the `term` or `side` at fault where that is known."""

    kind: Kind
    message: str
    term: str | None = None
    side: str | None = None


@dataclass(frozen=True)
class Run:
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

    `notes` say what else was seen, and what could not be checked.
    """

    status: Status
    message: str
    order: float | None = None
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    runs: tuple[Run, ...] = ()
    isolation: Literal["bubblewrap", "process", "none"] = "none"
    _error_map: ErrorMap | None = field(default=None, repr=False, compare=False)

    @property
    def ok(self) -> bool:
        return self.status == "passed"

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "status": self.status,
            "message": self.message,
            "order": self.order,
            "findings": [asdict(finding) for finding in self.findings],
            "notes": list(self.notes),
            "runs": [asdict(run) for run in self.runs],
            "isolation": self.isolation,
        }

    def __str__(self) -> str:
        lines = [f"{self.status}: {self.message}"]
        lines += [f"  {finding.kind}: {finding.message}" for finding in self.findings]
        lines += [f"  note: {note}" for note in self.notes]
        return "\n".join(lines)
