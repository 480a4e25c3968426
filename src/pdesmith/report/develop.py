"""The page of a development: each role's turn, the verdict, the test case and the change."""

from collections.abc import Iterator, Sequence

from pdesmith.development import Development
from pdesmith.report import verify
from pdesmith.report.blocks import Badge, Block, Entries, Gallery, Text, diffs, picture
from pdesmith.report.page import Page
from pdesmith.runs.answer import tone_of
from pdesmith.verification import Verdict

MOST_FIELDS = 6


def page(result: Development) -> Page:
    return Page(
        result._answer(with_files=False),
        {
            "Turns": _turns(result),
            "Verdict": _verdict(result.verdict) if result.verdict else [],
            "Test case": _test_case(result),
            "Proposed guidelines": guidelines(result.proposed_guidelines),
            "The change" if result.status == "merged" else "The change that was not merged": diffs(
                result.patch
            ),
        },
    )


def guidelines(lines: Sequence[str]) -> Iterator[Block]:
    if lines:
        yield Entries([(Badge("guideline"), line) for line in lines])


def _turns(result: Development) -> Iterator[Block]:
    entries = []
    for turn in result.turns:
        status = turn.summary.partition(":")[0]
        is_judge = turn.role in ("checker", "packer")  # the others' words may be a model's
        tone = tone_of(status, status in ("passed", "merged", "checked")) if is_judge else "plain"
        entries.append((Badge(turn.role, tone), turn.summary.strip()))
    if entries:
        yield Entries(entries)


def _verdict(verdict: Verdict) -> Iterator[Block]:
    yield Text(f"{verdict.status}: {verdict.message}")
    yield from verify.findings(verdict)
    yield from map(Text, verdict.notes)
    yield from verify.convergence(verdict)


def _test_case(result: Development) -> Iterator[Block]:
    if result._vtk:
        yield Text("The last state of the task's own test case, as the new code computes it")
        yield Gallery([picture(field.overview()) for field in result._drawn()[:MOST_FIELDS]])
