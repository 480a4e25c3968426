"""The command line: parse, call the public API, print. Command modules import nothing heavy at the top."""

import sys

import typer

from pdesmith.cli import analyst, develop, discover, example, inspect, mcp, solve, trials, verify
from pdesmith.cli.running import INTERRUPTED, fail
from pdesmith.errors import PdesmithError

app = typer.Typer(
    help="Discover, solve, verify and develop partial differential equations.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


for _module in (discover, inspect, solve, verify, develop, analyst, trials, mcp, example):
    app.command(_module.__name__.rpartition(".")[2])(_module.command)


def main() -> None:
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="pdesmith", standalone_mode=False)
    except PdesmithError as error:
        fail(str(error))
    except typer.TyperException as error:
        fail(error.format_message())
    if status == INTERRUPTED:
        fail("interrupted", INTERRUPTED)
    sys.exit(status)
