"""The files that hold data, and the flags that say how to read them."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pdesmith.cli.flag_groups import flag_group
from pdesmith.cli.running import assignments

Texts = list[str] | None


def repeatable(flag: str, metavar: str, text: str) -> Any:
    return Option(flag, metavar=metavar, help=f"{text}; repeatable.")


Files = Annotated[
    list[Path],
    Argument(metavar="FILE...", help="Tables, MATLAB, NumPy, NetCDF, HDF5, Zarr, VTK or TIFF."),
]


def _reading(
    fields: Annotated[
        Texts, repeatable("--field", "[NAME=]SOURCE", "An array or column that holds a field")
    ] = None,
    inputs: Annotated[Texts, repeatable("--input", "[NAME=]SOURCE", "A measured forcing")] = None,
    axes: Annotated[
        str | None, Option(metavar="t,x", help="The order of the array's axes, or a table's coordinates.")
    ] = None,
    coords: Annotated[
        Texts,
        repeatable("--coord", "x=1:2", "A range, a variable or a file for an axis; in fit, also one place"),
    ] = None,
    crops: Annotated[Texts, repeatable("--crop", "t=0:5", "Keep only this range of a coordinate")] = None,
    uncertainties: Annotated[
        Texts,
        repeatable("--uncertainty", "[FIELD=]SOURCE", "The standard deviations of a field, to weight by"),
    ] = None,
    separator: Annotated[
        str | None, Option(metavar="MARK", help="What parts a table's columns: a character, tab or space.")
    ] = None,
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark: . or ,")] = None,
    thousands: Annotated[
        str | None, Option(metavar="MARK", help="The thousands mark: , . ' or space.")
    ] = None,
    date_format: Annotated[
        str | None, Option(metavar="FORMAT", help="dmy, mdy, ymd, none, or a pattern such as %d/%m/%Y.")
    ] = None,
    header_rows: Annotated[
        int | None, Option(metavar="N", help="The number of lines above a table's first values.")
    ] = None,
    missing: Annotated[
        Texts, repeatable("--missing", "MARKER", "A number or a text that stands for no reading")
    ] = None,
) -> dict[str, Any]:
    return {
        "fields": fields or (),
        "inputs": inputs or (),
        "axes": axes,
        "coords": assignments("--coord", coords),
        "crop": assignments("--crop", crops),
        "uncertainty": uncertainties or (),
        "separator": separator,
        "decimal": decimal,
        "thousands": thousands,
        "date_format": date_format,
        "header_rows": header_rows,
        "missing": missing or (),
    }


reading_flags = flag_group("reading", _reading)
