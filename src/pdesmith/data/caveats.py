"""What to say of the coordinates that a record was given without being asked for."""

import shlex
from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr

from pdesmith.data import units
from pdesmith.data.axes import Grid
from pdesmith.data.contents import Caveat


def of_coordinates(record: xr.Dataset, guessed: Grid, is_named: bool) -> Iterator[Caveat]:
    """`guessed` has the coordinates that no ``--coord`` gave. `is_named` is whether ``--axes`` named them."""
    for letter, coordinate in guessed.items():
        name = coordinate.origin.removesuffix(f" ({coordinate.units})")
        if coordinate.nodes is None or letter not in record.coords:
            continue
        nodes = record[letter].values
        is_whole = letter in record.dims and nodes[0] in (0, 1) and nodes[-1] - nodes[0] == len(nodes) - 1
        if is_whole and not coordinate.units and (np.diff(nodes) == 1).all():
            yield Caveat(
                f"{name} counts {nodes[0]:g}, {nodes[1]:g}, ... and is taken as "
                f"{'the time' if letter == 't' else 'a position'}; if it only numbers the samples, "
                f"pass --coord {letter}=LOW:HIGH"
            )
        if is_named or units.plain(coordinate.units) in (*units.TIMES, *units.LENGTHS):
            continue
        if name == "T" and not coordinate.units:
            yield Caveat("T is taken as the time; if it is a temperature, name the coordinates with --axes")
        elif letter != "t" and len(record.coords) == 1:
            source = shlex.quote(f"t={name}")
            yield Caveat(f"{name} is taken as a position; if it is the time, pass --coord {source}")
        elif letter != "t" and not name.lower().startswith(letter):
            yield Caveat(f"{name} is taken as a position, {letter}; --axes and --coord say otherwise")


def as_sentences(records: Sequence[xr.Dataset]) -> list[str]:
    """The caveats of all records, for a result. One that holds for only some of them has their names."""
    holders: dict[str, list[str]] = {}
    for record in records:
        for note in record.attrs.get("assumptions", ()):
            if isinstance(note, Caveat):
                holders.setdefault(note, []).append(record.attrs["name"])
    return [
        f"In reading {'the data' if len(names) == len(records) else ', '.join(names[:3])}: {note}"
        for note, names in holders.items()
    ]
