"""What the commands share: common flags, the run folder's default name, output and exit statuses."""

import sys
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from pdesmith.errors import InputError

if TYPE_CHECKING:
    from pdesmith.runs import Result

Out = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="The run folder. [default: runs/JOB-NUMBER]")
]
Force = Annotated[bool, typer.Option("--force", help="Replace an earlier run in the run folder.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
NoReport = Annotated[bool, typer.Option("--no-report", help="Do not write report.html.")]
Seed = Annotated[int, typer.Option("--seed", min=0, help="Seed of every random choice.")]


def run_job(job: str, call: Callable[[Path], "Result"], out: Path | None, as_json: bool) -> NoReturn:
    """Run ``call(run_folder)`` with progress on standard error, print its result and exit."""
    from pdesmith.cli.terminal import showing_events
    from pdesmith.runs import json_text

    if out is None:
        out = next(path for number in count(1) if not (path := Path("runs", f"{job}-{number}")).exists())
    with showing_events():
        result = call(out)
    print(json_text(result.to_dict()) if as_json else f"{result}\nWritten to {out}")
    sys.exit(0 if result.ok else 1)


def fail(message: str, status: int = 2) -> NoReturn:
    if "--json" in sys.argv:  # read here because a usage error comes before any flag is parsed
        import json

        print(json.dumps({"status": "error", "message": message}))
    print(f"error: {message}", file=sys.stderr)
    sys.exit(status)


def assignments(flag: str, items: Iterable[str] | None) -> dict[str, str]:
    """The values of a repeatable ``--flag NAME=VALUE``."""
    found: dict[str, str] = {}
    for item in items or ():
        name, equals, value = (part.strip() for part in item.partition("="))
        if not (name and equals and value):
            raise InputError(f"{flag} takes NAME=VALUE, not {item!r}")
        if name in found:
            raise InputError(f"{flag} is given twice for {name}")
        found[name] = value
    return found
