"""The page of a set of trials."""

from collections.abc import Iterator

from pdesmith.development.trials import COLUMNS, Trials
from pdesmith.report.blocks import Badge, Block, Entries, Folded, Table
from pdesmith.report.develop import guidelines
from pdesmith.report.page import Page
from pdesmith.runs.answer import Answer


def page(result: Trials) -> Page:
    rows = result.rows
    merged, count = sum(row.successes for row in rows), sum(len(row.results) for row in rows)
    equations = {row.task: trial._equations for row in rows for trial in row.results if trial._equations}
    answer = Answer("trials", result.status, merged == count, f"{merged} of {count} trials merged", equations)
    return Page(
        answer,
        {
            "By task and model": [Table(COLUMNS, result.table())],
            "Proposed guidelines": guidelines(result.proposed_guidelines),
            "Failures": _failures(result),
        },
    )


def _failures(result: Trials) -> Iterator[Block]:
    for row in result.rows:
        if failed := [trial for trial in row.results if not trial.ok]:
            causes = [
                (
                    Badge(str(t.failure), "bad"),
                    str(t.verdict if t.verdict and not t.verdict.ok else t.message),
                )
                for t in failed
            ]
            summary = f"{row.task} by {failed[0].proposer}: {len(failed)} of {len(row.results)}"
            yield Folded(summary, Entries(causes), is_open=len(failed) <= 10)
