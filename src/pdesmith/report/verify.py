"""The page of a verification."""

from pdesmith.figures import orders
from pdesmith.report.page import Block, Heading, Page, Picture, Table, Text
from pdesmith.verification import Verdict


def page(verdict: Verdict) -> Page:
    blocks: list[Block] = [Text(f"{verdict.message[0].upper()}{verdict.message[1:]}.")]
    if verdict.findings:
        rows = [(f.kind, f.term or f.side or "", f.message) for f in verdict.findings]
        blocks += [Heading("Findings, the likeliest cause first"), Table(("Kind", "Where", "What"), rows)]
    if verdict.notes:
        blocks += [Heading("Notes"), *map(Text, verdict.notes)]
    errors: dict[str, dict[int, float]] = {}
    for run in verdict.runs:
        if run.error is not None:
            errors.setdefault(run.case, {})[run.n] = run.error
    if errors:
        caption = "The root mean square error, relative to the variation of the solution."
        blocks += [Heading("Convergence"), Picture(orders.convergence(errors), caption)]
    if (error := verdict._error_map) and error.coordinates:
        picture = orders.error_map(error.field, error.coordinates, error.values)
        blocks.append(Picture(picture, "The solver's output minus the expected one, on its finest grid."))
    if verdict.runs:
        runs = [
            (r.case, r.n, "" if r.error is None else f"{r.error:.2e}", f"{r.seconds:.2f}")
            for r in verdict.runs
        ]
        blocks += [Heading("Runs"), Table(("Case", "n", "Error", "Processor seconds"), runs)]
    blocks.append(Text(f"Isolation of the solver: {verdict.isolation}."))
    return Page("verify", verdict.status, verdict.ok, blocks)
