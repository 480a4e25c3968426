"""The trials job."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pdesmith.development import Workbench
from pdesmith.development.checker import Rules
from pdesmith.jobs.recording import StrPath, files_of, recorded
from pdesmith.llm import Model, connect
from pdesmith.runs import scheduled

if TYPE_CHECKING:
    from pdesmith.development.trials import Trials


def trials(
    tasks: Sequence[StrPath],
    *,
    models: Sequence[Model | None],
    count: int = 10,
    into: StrPath | None = None,
    library: StrPath = "standalone",
    max_seconds: float = Rules.max_seconds,
    unsafe: bool = False,
    scheduler: str | None = None,
    out: StrPath | None = None,
    force: bool = False,
    report: bool = True,
    seed: int = 0,
) -> "Trials":
    """Try each task `count` times with each model, from a copy of `into`, which is never changed."""
    with tempfile.TemporaryDirectory() as empty:
        benches = [
            Workbench.open(Path(task), Path(into or empty), library, seed, max_seconds, unsafe)
            for task in tasks
        ]
        if any([connect(model) for model in models]):  # noqa: C419 - every model is tried before any is paid
            benches[0].rules.require_sandbox()

        def run(_: Path | None) -> "Trials":
            from pdesmith.development.trials import run_trials  # only now is the extra known to be there

            with scheduled(scheduler):
                return run_trials(benches, models, count)

        inputs = [
            path for bench in benches if bench.task.block for path in files_of(bench.task.block.problem)
        ]
        return recorded("trials", run, out=out, inputs=inputs, force=force, report=report)
