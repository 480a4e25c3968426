"""Events on standard error: notes as lines, and progress as a bar when a person is watching."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pdesmith.runs import Event, listening


@contextmanager
def showing_events() -> Iterator[None]:
    with listening(_print_note):
        if sys.stderr.isatty():
            with _progress_bar():
                yield
        else:
            yield


def _print_note(event: Event) -> None:
    if event.kind in ("note", "warning"):
        print(f"{event.kind}: {event.message}", file=sys.stderr)


@contextmanager
def _progress_bar() -> Iterator[None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn()
    with Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=None)

        def advance(event: Event) -> None:
            if event.kind == "progress":
                bar.tasks[0].total = event.details.get("total")
                bar.update(task, description=event.message, completed=event.details.get("done", 0))

        with listening(advance):
            yield
