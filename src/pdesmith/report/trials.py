"""The page of a set of trials."""

from pdesmith.development.trials import COLUMNS, Trials
from pdesmith.report.page import Block, Heading, Page, Table, Text


def page(result: Trials) -> Page:
    blocks: list[Block] = [Table(COLUMNS, result.table())]
    if result.proposed_guidelines:
        blocks += [Heading("Proposed guidelines"), *map(Text, result.proposed_guidelines)]
    failures = [
        (row.task, trial.proposer, number, trial.failure, trial.verdict or trial.message)
        for row in result.rows
        for number, trial in enumerate(row.results, 1)
        if not trial.ok
    ]
    if failures:
        blocks += [Heading("Failures"), Table(("Task", "Model", "Trial", "Class", "Cause"), failures)]
    return Page("trials", result.status, result.ok, blocks)
