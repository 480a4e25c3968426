"""pdesmith develop"""

from pathlib import Path
from typing import Annotated

import typer

from pdesmith.cli.model_flags import model_flags
from pdesmith.cli.running import Force, Json, NoReport, Out, Seed, run_job
from pdesmith.errors import InputError
from pdesmith.llm import Model

LibraryName = Annotated[
    str,
    typer.Option("--library", metavar="NAME_OR_PROFILE", help="standalone, xlb, py-pde or a profile file."),
]
MaxSeconds = Annotated[
    float,
    typer.Option("--max-seconds", help="Limit on each of the test case, verify and the library's tests."),
]
Unsafe = Annotated[bool, typer.Option("--unsafe", help="Run a model's code even without bubblewrap.")]


@model_flags
def command(
    task: Annotated[Path, typer.Argument(metavar="TASK.md", help="The mathematics, with a toml block.")],
    into: Annotated[Path, typer.Option("--into", metavar="DIR", help="The library's folder.")],
    library: LibraryName = "standalone",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Stop at change.patch.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the interrupted run in --out.")] = False,
    max_seconds: MaxSeconds = 600,
    unsafe: Unsafe = False,
    out: Out = None,
    force: Force = False,
    as_json: Json = False,
    no_report: NoReport = False,
    seed: Seed = 0,
    model: Model | None = None,
) -> None:
    """Write a solver module from its mathematics, verify it, and merge it into a library."""
    from pdesmith.jobs.develop import develop

    if resume and out is None:
        unfinished = sorted(Path("runs").glob("develop-*/.unfinished"), key=lambda path: path.stat().st_mtime)
        if not unfinished:
            raise InputError("--resume found no interrupted run under runs/; name its folder with --out")
        out = unfinished[-1].parent
    run_job(
        "develop",
        lambda folder: develop(
            task,
            into=into,
            library=library,
            model=model,
            dry_run=dry_run,
            resume=resume,
            max_seconds=max_seconds,
            unsafe=unsafe,
            out=folder,
            force=force,
            report=not no_report,
            seed=seed,
        ),
        out,
        as_json,
    )
