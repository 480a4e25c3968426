"""The files that hold data, and the flags that say how to read them."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Texts = list[str] | None


def repeatable(flag: str, metavar: str, text: str) -> Any:
    return Option(flag, metavar=metavar, help=f"{text}; repeatable.")


Files = Annotated[
    list[Path],
    Argument(metavar="FILE...", help="Tables, MATLAB, NumPy, NetCDF, HDF5, Zarr, VTK or TIFF."),
]
Fields = Annotated[
    Texts, repeatable("--field", "[NAME=]SOURCE", "An array or column to find an equation for")
]
Inputs = Annotated[Texts, repeatable("--input", "[NAME=]SOURCE", "A measured forcing")]
Axes = Annotated[
    str | None,
    Option("--axes", metavar="t,x", help="The order of the array's axes, or a table's coordinates."),
]
Coords = Annotated[Texts, repeatable("--coord", "x=1:2", "A range, a variable or a file for an axis")]
Crops = Annotated[Texts, repeatable("--crop", "t=0:5", "Keep only this range of a coordinate")]
Uncertainties = Annotated[
    Texts, repeatable("--uncertainty", "[FIELD=]SOURCE", "The standard deviations of a field, to weight by")
]
