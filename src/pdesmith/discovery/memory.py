"""What the four roles share."""

from dataclasses import dataclass, field

from pdesmith.discovery.holdout import Score
from pdesmith.discovery.observer import DataDiagnostics
from pdesmith.discovery.phenomenology import Evidence
from pdesmith.discovery.ruling import Ruling


@dataclass(frozen=True)
class CandidateRecord:
    """One candidate: as fitted and with its score, or as proposed and with the reason for refusing it."""

    round: int
    field: str | None
    origin: str
    equation: str
    score: Score
    refused: str | None = None


@dataclass
class Memory:
    observation: DataDiagnostics
    round: int = 0
    evidence: Evidence | None = None
    entries: list[CandidateRecord] = field(default_factory=list)
    rulings: dict[str, Ruling] = field(default_factory=dict)

    def refuse(self, text: str, origin: str, reason: str, field: str | None = None) -> None:
        self.entries.append(CandidateRecord(self.round, field, origin, text, Score(0.0, 0), reason))
