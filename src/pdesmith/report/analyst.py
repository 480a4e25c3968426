"""The page of an analyst's run."""

from collections.abc import Iterator

from pdesmith.analyst import Analysis
from pdesmith.figures.orders import Errors
from pdesmith.report.blocks import Badge, Beside, Block, Table, Text, picture
from pdesmith.report.page import Page
from pdesmith.runs.answer import Answer


def page(analysis: Analysis) -> Page:
    best, proposer = analysis.best, analysis.provenance["proposer"]
    facts = {
        "Tolerance": f"{analysis.tol:g}",
        "Experiments": str(len(analysis.experiments)),
        "Least cost that meets it": best and f"{best.cost} ({best.cost_name})",
        "Analyst": proposer,
    }
    equations = {f"The problem {analysis.problem}": analysis.equations}
    return Page(
        Answer("analyst", analysis.status, analysis.ok, analysis.message, equations, facts),
        {
            "Experiments": _experiments(analysis),
            "The analyst's own words": [Text(analysis.summary)],
        },
    )


def _experiments(analysis: Analysis) -> Iterator[Block]:
    if not (runs := analysis.experiments):
        return
    rows = [
        {"#": number, **run.columns(analysis.free), "": Badge("best", "good") if run is analysis.best else ""}
        for number, run in enumerate(runs, 1)
    ]
    table = Table(list(rows[0]), [list(row.values()) for row in rows])
    if stable := {str(n): (run.cost, run.max_error) for n, run in enumerate(runs, 1) if run.stable}:
        series = {"stable experiments": list(stable.values())}
        plot = Errors("largest error", runs[0].cost_name, series, tolerance=analysis.tol, names=list(stable))
        yield Beside(picture(plot), table)
    else:
        yield table
