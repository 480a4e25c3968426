"""``pdesmith verify``"""

from pathlib import Path
from typing import Annotated, Any

import typer

from pdesmith.cli.running import Force, Json, NoReport, Out, Seed, memory_flag, run_job


def command(
    solver: Annotated[
        Path,
        typer.Argument(metavar="SOLVER", help="A Python file that defines solve(case), or see --command."),
    ],
    problem: Annotated[Path, typer.Argument(metavar="PROBLEM", help="The problem that it claims to solve.")],
    order: Annotated[
        float | None, typer.Option(metavar="P", help="Demand this order of convergence.")
    ] = None,
    time_order: Annotated[
        float | None, typer.Option(metavar="Q", help="Demand this order in time alone.")
    ] = None,
    line: Annotated[
        str | None,
        typer.Option(
            "--command", metavar="LINE", help="The shell line that builds and runs SOLVER on one case."
        ),
    ] = None,
    offline: Annotated[
        bool,
        typer.Option("--offline", help="SOLVER is a folder: write the cases there, and judge their results."),
    ] = False,
    no_source: Annotated[
        bool, typer.Option("--no-source", help="The solver takes no source term: compare it with solve.")
    ] = False,
    max_seconds: Annotated[float, typer.Option(help="The time allowed for all runs together.")] = 120.0,
    max_memory: Annotated[Any, memory_flag("The solver's memory limit", "GiB", "4.3GB")] = 4,
    allow: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="A folder that the solver may read and import from."),
    ] = None,
    require_sandbox: Annotated[
        bool, typer.Option("--require-sandbox", help="Refuse to run the solver without bubblewrap.")
    ] = False,
    out: Out = None,
    force: Force = False,
    as_json: Json = False,
    no_report: NoReport = False,
    seed: Seed = 0,
) -> None:
    """Tell whether a solver solves a problem, and if not, what it solves."""
    from pdesmith.jobs.verify import verify
    from pdesmith.runs import Result

    def call(folder: Path) -> Result:
        return verify(
            solver,
            problem,
            order=order,
            source=not no_source,
            max_seconds=max_seconds,
            max_memory=max_memory,
            allow=allow or (),
            require_sandbox=require_sandbox,
            out=folder,
            force=force,
            report=not no_report,
            seed=seed,
            time_order=time_order,
            command=line,
            offline=offline,
        )

    run_job("verify", call, out, as_json)
