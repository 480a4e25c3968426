from typing import Annotated, Any

from typer import Option

import pdesmith
from pdesmith.cli.cluster_flags import Scheduler
from pdesmith.cli.model_flags import model_flags
from pdesmith.cli.reading_flags import Files, Texts, reading_flags, repeatable
from pdesmith.cli.running import Force, IdleSeed, Json, NoReport, Out, run_job
from pdesmith.llm import Model


@model_flags
@reading_flags
def command(
    files: Files,
    reading: dict[str, Any],
    own_coefficients: Annotated[
        bool, Option("--own-coefficients", help="Give each data set its own coefficients.")
    ] = False,
    unknown_fields: Annotated[
        bool, Option("--unknown-fields", help="Let coefficients be unknown functions of space.")
    ] = False,
    hypotheses: Annotated[
        Texts,
        repeatable("--hypothesis", "EQUATION", "An equation to try as well; end a known part with + ..."),
    ] = None,
    require: Annotated[Texts, repeatable("--require", "TERM", "A term that the equation must hold")] = None,
    forbid: Annotated[Texts, repeatable("--forbid", "TERM", "A term that it must not hold")] = None,
    threshold: Annotated[float, Option(metavar="PERCENT", help="The least confidence to accept.")] = 80,
    rounds: Annotated[int, Option(metavar="N", help="The most rounds of proposals.")] = 3,
    simulation_seconds: Annotated[
        float, Option(metavar="S", help="Budget for simulating the finalists; 0 simulates nothing.")
    ] = 6,
    no_vision: Annotated[bool, Option("--no-vision", help="Propose without qualitative evidence.")] = False,
    without_panels: Annotated[
        Texts, repeatable("--without-panel", "NAME", "Hide a panel from the model")
    ] = None,
    finite_differences: Annotated[
        bool, Option("--finite-differences", help="Fit with finite differences, not in weak form.")
    ] = False,
    model: Model | None = None,
    scheduler: Scheduler = None,
    out: Out = None,
    force: Force = False,
    as_json: Json = False,
    no_report: NoReport = False,
    seed: IdleSeed = 0,
) -> None:
    """Find the equation that governs measured or simulated data."""
    run_job(
        "discover",
        lambda folder: pdesmith.discover(
            files,
            **reading,
            own_coefficients=own_coefficients,
            unknown_fields=unknown_fields,
            hypotheses=hypotheses or (),
            require=require or (),
            forbid=forbid or (),
            threshold=threshold,
            rounds=rounds,
            simulation_seconds=simulation_seconds,
            vision=not no_vision,
            without_panels=without_panels or (),
            finite_differences=finite_differences,
            model=model,
            scheduler=scheduler,
            out=folder,
            force=force,
            report=not no_report,
        ),
        out,
        as_json,
    )
