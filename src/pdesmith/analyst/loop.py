"""Reason, act, observe. The loop carries calls and results, and keeps the server's figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Protocol

from pdesmith.analyst.client import Observation, ServerConnection
from pdesmith.analyst.result import AnyExperiment, GridExperiment
from pdesmith.llm import Call
from pdesmith.runs import emit

MAX_EXPERIMENTS = 10
MAX_MOVES = 4 * MAX_EXPERIMENTS
MAX_REFUSALS = 6
Results = Sequence[tuple[Call, Observation]]


@dataclass(frozen=True)
class Move:
    """Calls to make, with the action that they serve; or no calls, and the closing summary."""

    words: str
    calls: Sequence[Call] = ()


class Analyst(Protocol):
    def move(self, results: Results) -> Move:
        """The next move, given the results of the last one's calls."""


@dataclass(frozen=True)
class Method:
    """The tools whose calls are experiments, how one is recorded, and the template that instructs a model."""

    tools: tuple[str, ...]
    record: Callable[[ServerConnection, dict[str, Any], str], AnyExperiment]
    instructions: str


def investigate(
    analyst: Analyst, server: ServerConnection, method: Method, experiments: list[AnyExperiment]
) -> str:
    """Add to `experiments`, which outlive a failure of the analyst, and return the closing summary."""
    results: list[tuple[Call, Observation]] = []
    refusals = 0
    for _ in range(MAX_MOVES):
        move = analyst.move(results)
        if not move.calls:
            return move.words
        results = []
        for call in move.calls:
            if call.tool in method.tools and len(experiments) == MAX_EXPERIMENTS:
                return f"(stopped after its {MAX_EXPERIMENTS} experiments)"
            emit("progress", move.words, done=len(experiments), total=MAX_EXPERIMENTS)
            seen = server.call(call.tool, call.arguments or {})
            results.append((call, seen))
            if seen.content is None:
                emit("note", f"{call.tool} refused: {' '.join(seen.text.split())[:300]}")
                refusals += 1
                if refusals == MAX_REFUSALS:
                    return f"(stopped after {MAX_REFUSALS} refused calls)"
            elif call.tool in method.tools:
                experiments.append(method.record(server, seen.content, move.words))
                emit("experiment", **vars(experiments[-1]))
    return f"(stopped after {MAX_MOVES} moves)"


def _evaluated(server: ServerConnection, solved: dict[str, Any], action: str) -> GridExperiment:
    """The loop asks for itself, so the record is whole whether or not the analyst looks."""
    figures = {
        **(server.call("evaluate_solution", solved).content or {}),
        "action": action,
    }
    return GridExperiment(**{field.name: figures[field.name] for field in fields(GridExperiment)})


ON_GRIDS = Method(("solve_pde",), _evaluated, "analyst.txt")
