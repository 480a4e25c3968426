"""Success rates: each task tried several times by each model, on throwaway copies of the library."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pdesmith.development import graph
from pdesmith.development.result import FAILURE_CLASSES, Development
from pdesmith.development.workbench import Workbench
from pdesmith.llm import Model, connect
from pdesmith.runs import FORMAT, emit

COLUMNS = ("task", "model", "merged", *FAILURE_CLASSES)


@dataclass(frozen=True)
class Row:
    task: str
    results: tuple[Development, ...]

    @property
    def successes(self) -> int:
        return sum(result.ok for result in self.results)

    @property
    def failures(self) -> dict[str, int]:
        return {name: sum(result.failure == name for result in self.results) for name in FAILURE_CLASSES}


@dataclass(frozen=True)
class Trials:
    rows: tuple[Row, ...]
    status = "completed"
    ok = True

    @property
    def proposed_guidelines(self) -> list[str]:
        """For faults that were cured and came more than once, in one trial or across several."""
        results = [result for row in self.rows for result in row.results]
        counts = Counter(fault for result in results for fault in result._cures)
        shared = {fault: cure for r in results for fault, cure in r._cures.items() if counts[fault] > 1}
        return list(
            dict.fromkeys([*shared.values(), *(line for r in results for line in r.proposed_guidelines)])
        )

    def table(self) -> list[list[str]]:
        return [
            [
                row.task,
                row.results[0].proposer,
                f"{row.successes}/{len(row.results)}",
                *map(str, row.failures.values()),
            ]
            for row in self.rows
        ]

    def to_dict(self) -> dict[str, Any]:
        rows = [
            {
                "task": row.task,
                "model": row.results[0].proposer,
                "successes": row.successes,
                "failures": row.failures,
                "trials": [
                    {key: r.to_dict()[key] for key in ("status", "failure", "verdict", "usage")}
                    for r in row.results
                ],
            }
            for row in self.rows
        ]
        return {
            "format": FORMAT,
            "status": self.status,
            "rows": rows,
            "proposed_guidelines": self.proposed_guidelines,
        }

    def __str__(self) -> str:
        rows = [list(COLUMNS), *self.table()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, *(f"proposed guideline: {line}" for line in self.proposed_guidelines)])


def run_trials(benches: Sequence[Workbench], models: Sequence[Model | None], count: int) -> Trials:
    """Each task starts from the library that the model's first success at the task before it left."""
    rows: list[Row] = []
    total = len(models) * len(benches) * count
    with tempfile.TemporaryDirectory(prefix="pdesmith-", ignore_cleanup_errors=True) as temporary:
        for model in models:
            library = benches[0].library
            for bench in benches:
                results, extended = [], []
                for number in range(count):
                    done = len(rows) * count + number
                    emit("progress", f"{bench.task.name}, trial {number + 1}", done=done, total=total)
                    copy = replace(library, root=library.copy_with({}, Path(temporary, str(done))))
                    rules = replace(bench.rules, seed=bench.rules.seed + number)
                    results.append(graph.develop(Workbench(bench.task, copy, rules), connect(model), None))
                    emit("note", f"{bench.task.name}, trial {number + 1}: {results[-1].failure or 'merged'}")
                    extended += [copy] * results[-1].ok
                rows.append(Row(bench.task.name, tuple(results)))
                library = [*extended, library][0]
    return Trials(tuple(rows))
