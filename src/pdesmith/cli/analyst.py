"""pdesmith analyst"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pdesmith.cli.model_flags import model_flags
from pdesmith.cli.running import Force, IdleSeed, Json, NoReport, Out, run_job
from pdesmith.errors import require_extra
from pdesmith.llm import Model

if TYPE_CHECKING:
    from pdesmith.runs.events import Event, Listener

WIDTHS = {"action": 30, "method": 14, "order": 5, "nx": 6, "error estimate": 14}


@model_flags
def command(
    problem: Annotated[str, typer.Argument(help="sine, manufactured_sine or a problem file.")],
    tol: Annotated[float, typer.Option(help="The largest error allowed.")] = 1e-3,
    free: Annotated[
        bool, typer.Option("--free", help="Also let it choose the method and its order.")
    ] = False,
    out: Out = None,
    force: Force = False,
    as_json: Json = False,
    no_report: NoReport = False,
    seed: IdleSeed = 0,
    model: Model | None = None,
) -> None:
    """Have an analyst find a cheap grid or mesh by experiments."""
    require_extra("mcp", "mcp")
    from pdesmith.analyst import Analysis
    from pdesmith.jobs.analyst import analyse
    from pdesmith.runs import listening

    def run(folder: Path) -> Analysis:
        with listening(_live_table(free)):
            return analyse(
                problem, tol=tol, free=free, model=model, out=folder, force=force, report=not no_report
            )

    run_job("analyst", run, out, as_json)


def _live_table(with_method: bool) -> "Listener":
    from pdesmith.analyst import GridExperiment
    from pdesmith.analyst.meshes import MeshExperiment

    has_heading = False

    def show(event: "Event") -> None:
        nonlocal has_heading
        if event.kind == "experiment":
            kind = MeshExperiment if "elements" in event.details else GridExperiment
            columns = kind(**event.details).columns(with_method)
            for cells in ([] if has_heading else [list(columns)]) + [list(columns.values())]:
                action, *rest = zip(cells, (WIDTHS.get(name, 9) for name in columns), strict=True)
                print(
                    action[0].ljust(action[1]), *(cell.rjust(width) for cell, width in rest), file=sys.stderr
                )
            has_heading = True

    return show
