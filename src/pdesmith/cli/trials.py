"""pdesmith trials"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pdesmith.cli.cluster_flags import Scheduler
from pdesmith.cli.develop import LibraryName, MaxSeconds, Unsafe
from pdesmith.cli.running import Force, Json, NoReport, Out, Seed, run_job
from pdesmith.llm.model import BUILT_IN, Model


def command(
    tasks: Annotated[list[Path], Argument(metavar="TASK.md...", help="Each builds on those before it.")],
    model: Annotated[
        list[str] | None,
        Option(metavar="PROVIDER:NAME", envvar="PDESMITH_MODEL", help="Repeatable. [default: built-in]"),
    ] = None,
    count: Annotated[
        int, Option("-n", "--count", min=1, max=1000, help="Trials of each task by each model.")
    ] = 10,
    into: Annotated[
        Path | None, Option(metavar="DIR", help="A library to start from. It is not changed.")
    ] = None,
    library: LibraryName = "standalone",
    base_url: Annotated[
        str | None,
        Option(metavar="URL", envvar="PDESMITH_BASE_URL", help="The address of the models' server."),
    ] = None,
    max_requests: Annotated[int, Option(help="The most requests in one trial.")] = Model.max_requests,
    max_tokens: Annotated[int, Option(help="The most tokens in one trial.")] = Model.max_tokens,
    model_timeout: Annotated[float, Option(help="Seconds of silence to wait for.")] = Model.timeout,
    model_context: Annotated[int, Option(help="The models' context window, in tokens.")] = Model.context,
    max_seconds: MaxSeconds = 600,
    unsafe: Unsafe = False,
    scheduler: Scheduler = None,
    out: Out = None,
    force: Force = False,
    as_json: Json = False,
    no_report: NoReport = False,
    seed: Seed = 0,
) -> None:
    """Tabulate how often each model completes each develop task, and how it fails."""
    from pdesmith.jobs.trials import trials

    models = [
        None
        if name == BUILT_IN
        else Model(
            name,
            base_url=base_url,
            max_requests=max_requests,
            max_tokens=max_tokens,
            timeout=model_timeout,
            context=model_context,
        )
        for name in model or [BUILT_IN]
    ]
    run_job(
        "trials",
        lambda folder: trials(
            tasks,
            models=models,
            count=count,
            into=into,
            library=library,
            max_seconds=max_seconds,
            unsafe=unsafe,
            scheduler=scheduler,
            out=folder,
            force=force,
            report=not no_report,
            seed=seed,
        ),
        out,
        as_json,
    )
