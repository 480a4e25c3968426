"""The page of a verification: the findings, the orders, and where the error lies."""

from collections.abc import Iterator
from math import log

from pdesmith.report.blocks import Badge, Beside, Block, Conditions, Entries, Gallery, Table, Text, picture
from pdesmith.report.page import Page
from pdesmith.verification import Verdict
from pdesmith.verification.verdict import SolverRun


def page(verdict: Verdict) -> Page:
    return Page(
        verdict._answer(with_findings=False),
        {
            "Findings": findings(verdict),
            "Convergence": convergence(verdict),
            "Problem": [Conditions(verdict._problem.document)] if verdict._problem else [],
        },
    )


def findings(verdict: Verdict) -> Iterator[Block]:
    if len(verdict.findings) > 1:
        yield Text("The likeliest cause comes first")
    if verdict.findings:
        yield Entries([(Badge(finding.kind, "bad"), finding.message) for finding in verdict.findings])


def convergence(verdict: Verdict) -> Iterator[Block]:
    pictures = [picture(plot, caption) for caption, plot in verdict._plots().items()]
    if len(pictures) > 1:
        yield Gallery(pictures)
    if runs := verdict.runs:
        rows = [
            (
                run.case,
                run.n,
                "" if run.error is None else f"{run.error:.2e}",
                _order(before, run),
                f"{run.seconds:.2f}",
            )
            for before, run in zip((None, *runs), runs, strict=False)
        ]
        table = Table(("case", "cells", "relative error", "order", "processor seconds"), rows)
        yield Beside(pictures[0], table) if len(pictures) == 1 else table


def _order(coarse: SolverRun | None, fine: SolverRun) -> str:
    if not (coarse and coarse.case == fine.case and coarse.n < fine.n and coarse.error and fine.error):
        return ""
    return f"{(log(coarse.error) - log(fine.error)) / log(fine.n / coarse.n):.2f}"
