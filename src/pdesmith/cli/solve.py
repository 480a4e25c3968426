import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pdesmith
from pdesmith.cli.cluster_flags import Scheduler
from pdesmith.cli.running import Force, IdleSeed, Json, NoReport, Out, assignments, memory_flag, run_job
from pdesmith.errors import InputError

Overrides = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Override a parameter; repeatable.")
]


def command(
    problem: Annotated[Path, Argument(metavar="PROBLEM", help="A problem file.")],
    tol: Annotated[float | None, Option(metavar="A", help="Largest error allowed.")] = None,
    rtol: Annotated[
        float | None,
        Option(metavar="R", help="The same, relative to each field's largest magnitude. [default: 1e-4]"),
    ] = None,
    norm: Annotated[str, Option(metavar="max|l2|l1", help="How the error is measured in space.")] = "max",
    skip_corners: Annotated[
        bool,
        Option("--skip-corners", help="Leave a stated margin at singular corners out of the largest error."),
    ] = False,
    points: Annotated[int | None, Option(metavar="N", help="Output points along each axis.")] = None,
    frames: Annotated[int, Option(metavar="N", help="Output times.")] = 51,
    times: Annotated[
        str | None, Option(metavar="A,B,...", help="Uneven output times, in place of --frames.")
    ] = None,
    modes: Annotated[int | None, Option(metavar="N", help="Eigenvalues to find. [default: 6]")] = None,
    near: Annotated[
        str | None, Option(metavar="Z", help="Find those nearest to this, not the lowest.")
    ] = None,
    method: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Only fourier, chebyshev, waves, adaptive, volumes, monotone, delays or elements.",
        ),
    ] = None,
    settings: Overrides = None,
    sweeps: Annotated[
        list[str] | None,
        Option("--sweep", metavar="NAME=A,B,...", help="Solve for each value; repeat for every combination."),
    ] = None,
    scheduler: Scheduler = None,
    max_seconds: Annotated[float, Option(metavar="S", help="Stop refining after this long.")] = 100,
    max_memory: Annotated[Any, memory_flag("Stop refining at this much memory", "GB", "4GB")] = 4,
    vtk: Annotated[bool, Option("--vtk", help="Also write vtk.pvd for ParaView.")] = False,
    out: Out = None,
    force: Force = False,
    as_json: Json = False,
    no_report: NoReport = False,
    seed: IdleSeed = 0,
) -> None:
    """Solve a problem to a tolerance, with an error estimate."""
    options: dict[str, Any] = {
        "tol": tol,
        "rtol": rtol,
        "norm": norm,
        "skip_corners": skip_corners,
        "points": points,
        "frames": frames,
        "times": times_in(times),
        "modes": modes,
        "near": None if near is None else _number("--near", near),
        "method": method,
        "parameters": assignments("--set", settings),
        "max_seconds": max_seconds,
        "max_memory": max_memory,
        "vtk": vtk,
        "report": not no_report,
    }
    if sweeps:
        from pdesmith.jobs.sweep import cut_short, sweep

        values = {name: _listed(text) for name, text in assignments("--sweep", sweeps).items()}
        if out is None and (folders := [path.parent for path in Path("runs").glob("solve-*/.unfinished")]):
            out = cut_short(folders, problem, values, **options)
        run_job(
            "solve",
            lambda to: sweep(problem, values, scheduler=scheduler, out=to, force=force, **options),
            out,
            as_json,
        )
    if scheduler is not None:
        raise InputError("--scheduler spreads the runs of a --sweep; one solve runs on one machine")
    run_job("solve", lambda folder: pdesmith.solve(problem, out=folder, force=force, **options), out, as_json)


def times_in(text: str | None) -> list[float] | None:
    return None if text is None else [_number("--times", part).real for part in _listed(text)]


def _number(flag: str, text: str) -> complex:
    """As in a problem file, or with i or j for the imaginary unit."""
    from pdesmith.language import Jets
    from pdesmith.language.meaning import Scope
    from pdesmith.language.syntax import Source

    source = Source(flag, re.sub(r"(?<=[\d.])[ij]\b", "*I", text))
    return Scope(Jets((), ())).number(source, source.expression())


def _listed(text: str) -> list[str]:
    """Split at the commas that no brackets enclose."""
    values, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character == "," and not depth:
            values.append("")
        else:
            values[-1] += character
    return [value.strip() for value in values]
