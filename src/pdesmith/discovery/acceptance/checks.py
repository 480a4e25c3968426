"""A judge is a list of named checks, and its verdict follows from them alone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Any

STATUSES = ("exhausted", "ambiguous", "accepted")
"""From weakest to strongest."""


@dataclass(frozen=True)
class Criterion:
    name: str
    measures: str
    """What the statistic is."""
    bound: str
    """``at most`` or ``at least``."""
    threshold: float
    otherwise: str
    """The best status that an equation can have if it fails."""

    def check(self, statistic: float, objection: str, threshold: float | None = None) -> "Check":
        return Check(self, float(statistic), self.threshold if threshold is None else threshold, objection)


@dataclass(frozen=True)
class Check:
    criterion: Criterion
    statistic: float
    threshold: float
    objection: str
    """What it means if the check fails."""
    field: str | None = None

    @property
    def passed(self) -> bool:
        is_upper = self.criterion.bound == "at most"
        return self.statistic <= self.threshold if is_upper else self.statistic >= self.threshold

    @property
    def status(self) -> str:
        return "accepted" if self.passed else self.criterion.otherwise

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.criterion.name,
            "field": self.field,
            "measures": self.criterion.measures,
            "statistic": self.statistic if isfinite(self.statistic) else None,
            "bound": self.criterion.bound,
            "threshold": self.threshold,
            "passed": self.passed,
        }


def until_refuted(checks: Iterable[Check]) -> Iterator[Check]:
    """The later checks are dear, and say nothing of an equation that is wrong."""
    for check in checks:
        yield check
        if check.status == "exhausted":
            return


def decide(checks: Sequence[Check], praise: str) -> tuple[str, str]:
    """The status, and the first of the gravest objections; `praise` if there is none."""
    worst = min(checks, key=lambda check: STATUSES.index(check.status))
    if worst.passed:
        return "accepted", praise
    is_system = worst.field and len({check.field for check in checks} - {None}) > 1
    return worst.status, f"for {worst.field}, {worst.objection}" if is_system else worst.objection
