"""The page of an analyst's run."""

from matplotlib.figure import Figure

from pdesmith.analyst import Analysis
from pdesmith.report.page import Block, Heading, Page, Picture, Table, Text


def page(analysis: Analysis) -> Page:
    blocks: list[Block] = [Text(f"{analysis.problem}: {analysis.message}.")]
    if rows := [run.columns(analysis.free) for run in analysis.experiments]:
        blocks += [Heading("Experiments"), Table(list(rows[0]), [list(row.values()) for row in rows])]
    if any(run.stable for run in analysis.experiments):
        blocks.append(
            Picture(_error_by_cost(analysis), "The stable experiments, numbered, and the tolerance.")
        )
    blocks += [Heading(f"The analyst's summary ({analysis.provenance['proposer']})"), Text(analysis.summary)]
    return Page("analyst", analysis.status, analysis.ok, blocks)


def _error_by_cost(analysis: Analysis) -> Figure:
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.add_subplot(
        xscale="log", yscale="log", xlabel=analysis.experiments[0].cost_name, ylabel="largest error"
    )
    axes.axhline(analysis.tol, color="grey", linestyle="--")
    for number, run in enumerate(analysis.experiments, 1):
        if run.stable:
            place = run.cost, max(run.max_error, 1e-16)
            axes.plot(*place, "o", color="C2" if run is analysis.best else "C0")
            axes.annotate(str(number), place, xytext=(5, 5), textcoords="offset points")
    axes.margins(0.12)
    return figure
