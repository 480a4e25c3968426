"""Success rates: each task tried several times by each model, on throwaway copies of the library."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from pdesmith.development import graph
from pdesmith.development.result import FAILURE_CLASSES, Development
from pdesmith.development.workbench import Workbench
from pdesmith.errors import InputError
from pdesmith.llm import Model, connect
from pdesmith.runs import FORMAT, aligned, emit, mapped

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
        lines = aligned([COLUMNS, *self.table()])
        return "\n".join([*lines, *(f"proposed guideline: {line}" for line in self.proposed_guidelines)])


def run_trials(benches: Sequence[Workbench], models: Sequence[Model | None], count: int) -> Trials:
    """Each task starts from the library that the model's first success at the task before it left."""
    rows: list[list[Row]] = [[] for _ in models]
    merged: list[dict[str, str]] = [{} for _ in models]
    for bench in benches:
        listing = bench.library.files()
        trials = [
            _Attempt(bench, listing, dict(files), model, number)
            for model, files in zip(models, merged, strict=True)
            for number in range(count)
        ]
        outcomes = mapped(_Attempt.run, trials, f"Trying {bench.task.name}")
        for index, own_rows in enumerate(rows):
            own = outcomes[index * count : (index + 1) * count]
            own_rows.append(Row(bench.task.name, tuple(result for result, _ in own)))
            merged[index] |= next((files for result, files in own if result.ok), {})
    return Trials(tuple(row for own_rows in rows for row in own_rows))


@dataclass(frozen=True)
class _Attempt:
    bench: Workbench
    listing: list[PurePosixPath]
    """Of the user's library, by which a worker on another machine knows that it sees the same one."""
    earlier: dict[str, str]
    """The files that earlier tasks merged."""
    model: Model | None
    number: int

    def run(self) -> tuple[Development, dict[str, str]]:
        """The result, and the files that it merged."""
        task, library, rules = self.bench.task, self.bench.library, self.bench.rules
        if missing := set(self.listing) - set(library.files()):
            raise InputError(f"{library.root / min(missing)} is missing where a trial runs")
        if self.model:
            rules.require_sandbox()
        with tempfile.TemporaryDirectory(prefix="pdesmith-", ignore_cleanup_errors=True) as temporary:
            copy = replace(library, root=library.copy_with(self.earlier, Path(temporary)))
            bench = Workbench(task, copy, replace(rules, seed=rules.seed + self.number))
            result = graph.develop(bench, connect(self.model), None)
            emit("note", f"{task.name}, trial {self.number + 1}: {result.failure or 'merged'}")
            return result, {path: copy.read(path) or "" for path in result.files}
