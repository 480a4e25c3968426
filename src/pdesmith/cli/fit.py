from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pdesmith
from pdesmith.cli.cluster_flags import Scheduler
from pdesmith.cli.reading_flags import Files, Texts, reading_flags, repeatable
from pdesmith.cli.running import Force, Json, NoReport, Out, Seed, assignments, run_job
from pdesmith.cli.solve import Overrides, times_in


@reading_flags
def command(
    problem: Annotated[Path, Argument(metavar="PROBLEM", help="A problem file with a [fit] table.")],
    files: Files,
    reading: dict[str, Any],
    noise: Annotated[
        str, Option(metavar="KIND", help="equal, separate (for each quantity), relative or poisson.")
    ] = "equal",
    robust: Annotated[bool, Option("--robust", help="Give outliers little weight.")] = False,
    own: Annotated[
        Texts, repeatable("--own", "NAME", "A parameter that each experiment has for itself")
    ] = None,
    rivals: Annotated[Texts, repeatable("--rival", "PROBLEM", "Another problem to fit and to rank")] = None,
    settings: Overrides = None,
    starts: Annotated[
        int | None, Option(metavar="N", help="Places to start from. [default: by the cost of a solve]")
    ] = None,
    times: Annotated[str | None, Option(metavar="A,B,...", help="The times of the outputs.")] = None,
    max_seconds: Annotated[float, Option(metavar="S", help="Stop after this long.")] = 300,
    scheduler: Scheduler = None,
    out: Out = None,
    force: Force = False,
    as_json: Json = False,
    no_report: NoReport = False,
    seed: Seed = 0,
) -> None:
    """Fit a known equation's parameters to measurements, with intervals."""
    options: dict[str, Any] = {
        "noise": noise,
        "robust": robust,
        "own": own or (),
        "rivals": rivals or (),
        "parameters": assignments("--set", settings),
        "starts": starts,
        "times": times_in(times),
        "max_seconds": max_seconds,
        "seed": seed,
        "scheduler": scheduler,
        "force": force,
        "report": not no_report,
    }
    run_job(
        "fit", lambda folder: pdesmith.fit(problem, files, **reading, **options, out=folder), out, as_json
    )
