"""The flag that sends a job's independent pieces to a Dask cluster."""

from typing import Annotated

from typer import Option

Scheduler = Annotated[
    str | None,
    Option(
        "--scheduler",
        metavar="ADDRESS|local",
        help="Spread the work over a Dask cluster, or over this machine's cores.",
    ),
]
