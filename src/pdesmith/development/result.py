"""The result of a development."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from pdesmith.runs import FORMAT
from pdesmith.verification import Verdict

_FAILURES = {"crash": "syntactic", "boundary": "wrong side", "spurious": "spurious"}
FAILURE_CLASSES = ("syntactic", "wrong equation", "wrong side", "spurious", "undecided")


@dataclass(frozen=True)
class Turn:
    """What one role did."""

    role: str
    summary: str


@dataclass(frozen=True)
class Development:
    """`files` and `tester` are paths inside `into`; `files` are those written, so none if rejected.

    `status` is "checked" after a dry run that would have merged. `patch` is the last change proposed.
    """

    status: Literal["merged", "checked", "rejected"]
    message: str
    into: str
    files: tuple[str, ...] = ()
    tester: str | None = None
    verdict: Verdict | None = None
    patch: str = field(default="", repr=False)
    notes: tuple[str, ...] = ()
    turns: tuple[Turn, ...] = ()
    proposed_guidelines: tuple[str, ...] = ()
    proposer: str = "built-in"
    usage: dict[str, int] = field(default_factory=dict)
    _vtk: str = field(default="", repr=False, compare=False)
    _cures: dict[str, str] = field(default_factory=dict, repr=False, compare=False)

    @property
    def ok(self) -> bool:
        return self.status != "rejected"

    @property
    def failure(self) -> str | None:
        """The class of a rejection: "undecided" if the code itself was not found wrong."""
        if self.ok:
            return None
        if self.verdict is None:
            return "syntactic"
        if self.verdict.status != "failed":
            return "undecided"
        return _FAILURES.get(next((finding.kind for finding in self.verdict.findings), ""), "wrong equation")

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "status": self.status,
            "message": self.message,
            "into": self.into,
            "files": list(self.files),
            "tester": self.tester,
            "verdict": self.verdict and self.verdict.to_dict(),
            "failure": self.failure,
            "notes": list(self.notes),
            "turns": [asdict(turn) for turn in self.turns],
            "proposed_guidelines": list(self.proposed_guidelines),
            "proposer": self.proposer,
            "usage": self.usage,
        }

    def __str__(self) -> str:
        lines = [f"{self.status}: {self.message}", *(f"  {path}" for path in self.files)]
        lines += [f"verify {self.verdict}"] if self.verdict else []
        lines += [f"note: {note}" for note in self.notes]
        lines += [f"proposed guideline: {line}" for line in self.proposed_guidelines]
        return "\n".join([*lines, f"Proposed by: {self.proposer}"])
