from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pdesmith
from pdesmith.cli.model_flags import model_flags
from pdesmith.cli.running import Force, Json, NoReport, Out, Seed, assignments, run_job
from pdesmith.errors import InputError
from pdesmith.llm import Model

Texts = list[str] | None


def _repeatable(flag: str, metavar: str, text: str) -> Any:
    return Option(flag, metavar=metavar, help=f"{text}; repeatable.")


@model_flags
def command(
    files: Annotated[list[Path], Argument(metavar="FILE", help="Gridded data: .mat, .npz, .npy or NetCDF.")],
    fields: Annotated[
        Texts, _repeatable("--field", "[NAME=]SOURCE", "An array to find an equation for")
    ] = None,
    inputs: Annotated[Texts, _repeatable("--input", "[NAME=]SOURCE", "A measured forcing")] = None,
    axes: Annotated[str | None, Option(metavar="t,x", help="The order of the array's axes.")] = None,
    coords: Annotated[
        Texts, _repeatable("--coord", "x=1:2", "A range, a variable or a file for an axis")
    ] = None,
    hypotheses: Annotated[
        Texts, _repeatable("--hypothesis", "EQUATION", "An equation to try as well")
    ] = None,
    require: Annotated[Texts, _repeatable("--require", "TERM", "A term that the equation must hold")] = None,
    forbid: Annotated[Texts, _repeatable("--forbid", "TERM", "A term that it must not hold")] = None,
    threshold: Annotated[float, Option(metavar="PERCENT", help="The least confidence to accept.")] = 80,
    rounds: Annotated[int, Option(metavar="N", help="The most rounds of proposals.")] = 3,
    simulation_seconds: Annotated[
        float, Option(metavar="S", help="Budget for simulating the finalists; 0 simulates nothing.")
    ] = 6,
    no_vision: Annotated[bool, Option("--no-vision", help="Propose without qualitative evidence.")] = False,
    without_panels: Annotated[
        Texts, _repeatable("--without-panel", "NAME", "Hide a panel from the model")
    ] = None,
    finite_differences: Annotated[
        bool, Option("--finite-differences", help="Fit with finite differences, not in weak form.")
    ] = False,
    model: Model | None = None,
    out: Out = None,
    force: Force = False,
    as_json: Json = False,
    no_report: NoReport = False,
    seed: Seed = 0,  # every job takes it; nothing in discover is left to chance
) -> None:
    """Find the equation that governs gridded data."""
    if len(files) > 1:
        raise InputError("discover takes one file at a time; put the fields of a system in one file")
    run_job(
        "discover",
        lambda folder: pdesmith.discover(
            files[0],
            fields=fields or (),
            inputs=inputs or (),
            axes=axes,
            coords=assignments("--coord", coords),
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
            out=folder,
            force=force,
            report=not no_report,
        ),
        out,
        as_json,
    )
