"""The command line: parse, call the public API, print. Command modules import nothing heavy at the top."""

import atexit
import gc
import sys
from typing import Annotated

import typer

import pdesmith
from pdesmith.cli import analyst, develop, discover, example, fit, inspect, mcp, solve, trials, verify
from pdesmith.cli.running import INTERRUPTED, fail
from pdesmith.errors import PdesmithError, naming_extras
from pdesmith.runs.flags import keeping_flags

app = typer.Typer(
    help="Discover, fit, solve, verify and develop partial differential equations.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"pdesmith {pdesmith.__version__}")
        raise typer.Exit


@app.callback()
def _flags(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    pass


for _module in (discover, inspect, fit, solve, verify, develop, analyst, trials, mcp, example):
    app.command(_module.__name__.rpartition(".")[2])(_module.command)


def main() -> None:
    # Importing SymPy makes objects by the hundred thousand, none of them garbage. The default thresholds
    # would scan them again and again, and once more at the exit.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    try:
        with keeping_flags(), naming_extras():
            status = app(sys.argv[1:] or ["--help"], prog_name="pdesmith", standalone_mode=False)
    except PdesmithError as error:
        fail(str(error))
    except typer.TyperException as error:
        fail(error.format_message())
    if status == INTERRUPTED:
        fail("interrupted", INTERRUPTED)
    sys.exit(status)
