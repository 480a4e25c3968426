"""Which of several problems the same readings favour."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

DECISIVE = 6.0
"""In AICc. A needless parameter gains so much about once in two hundred fits."""


@dataclass(frozen=True)
class Contender:
    name: str
    status: str
    parameters: dict[str, dict[str, Any]]
    score: float
    """Twice the negative log-likelihood."""
    inflation: float
    """How many readings are worth one independent one."""


def ranked(
    contenders: Sequence[Contender], readings: int, has_level: bool
) -> tuple[list[dict[str, Any]], str]:
    """A row for each, the best first, and the verdict. A pattern in the residuals weakens the evidence."""
    finished = [one for one in contenders if one.status != "not_converged"]
    inflation = min(finished, key=lambda one: one.score).inflation if finished else 1.0

    def criterion(one: Contender) -> float:
        count = len(one.parameters) + (not has_level)
        spare = max(readings / inflation - count - 1, 1)
        return one.score / inflation + 2 * count + (0 if has_level else 2 * count * (count + 1) / spare)

    order = sorted(finished, key=criterion)
    behind = {one.name: criterion(one) - criterion(order[0]) for one in order}
    rows = [
        {
            "problem": one.name,
            "status": one.status,
            "aicc_behind": behind.get(one.name),
            "parameters": one.parameters,
        }
        for one in [*order, *(one for one in contenders if one not in finished)]
    ]
    if len(finished) < len(contenders):
        return rows, f"cannot tell, since the fit of {rows[-1]['problem']} did not converge"
    if len(close := [one for one in order if behind[one.name] < DECISIVE]) == 1:
        return rows, f"the data favour {order[0].name}"
    fewest, *others = sorted(close, key=lambda one: len(one.parameters))
    simplest = (
        f"; {fewest.name} has the fewest parameters"
        if len(fewest.parameters) < len(others[0].parameters)
        else ""
    )
    return rows, f"cannot tell {' from '.join(one.name for one in close[:2])}{simplest}"
