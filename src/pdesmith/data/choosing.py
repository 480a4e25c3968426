"""From one experiment's variables and the flags to its records."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import xarray as xr

from pdesmith.data import caveats, columns, coordinates, sensors, sources
from pdesmith.data.axes import Grid, axis_letter, grid_of
from pdesmith.data.cleaning import without_stated
from pdesmith.data.contents import ROW, Array, Contents, Labels, Unusable, variable
from pdesmith.data.coordinates import Coordinate
from pdesmith.data.cropping import Ranges
from pdesmith.data.dialect import Dialect
from pdesmith.data.fields import SYSTEM, Chosen, likely_columns, likely_fields, named
from pdesmith.data.records import Role, on_grid
from pdesmith.data.rows import from_rows
from pdesmith.errors import InputError


@dataclass(frozen=True)
class Flags:
    fields: Chosen
    inputs: Chosen
    uncertainty: Chosen
    axes: Sequence[str] | None
    coords: Mapping[str, Any]
    crop: Ranges
    dialect: Dialect

    @property
    def sources(self) -> list[str]:
        stated = [source for _, source in self.fields + self.inputs + self.uncertainty]
        return stated + [source for source in self.coords.values() if isinstance(source, str)]


def records_of(contents: Contents, flags: Flags) -> Iterator[xr.Dataset]:
    """One record, or one for each item of the sources with ``[*]``."""
    notes: list[str] = []
    given = {
        _letter(key): stated_coordinates(key, value, contents, flags.dialect)
        for key, value in flags.coords.items()
    }
    others = _without(contents, flags.sources)
    fields, found = flags.fields, None
    if not fields:
        fields, found = _guessed(others, flags.axes, {c: parts[0] for c, parts in given.items()}, notes)
        others = _without(others, [source for _, source in fields])
    if len(fields) == 1:
        fields = [(fields[0][0] or "u", fields[0][1])]
    chosen = [sources.select(source, contents, flags.dialect) for _, source in fields + flags.inputs]
    chosen += [_uncertainties(source, contents, flags.dialect) for _, source in flags.uncertainty]
    counts = {*map(len, chosen), *map(len, given.values())}
    if len(counts - {1}) > 1:
        raise InputError("the sources with [*] hold different numbers of records")
    for index in range(max(counts)):
        arrays = [without_stated(parts[index % len(parts)], flags.dialect.markers) for parts in chosen]
        stated = {letter: parts[index % len(parts)] for letter, parts in given.items()}
        record, places = _record(arrays, fields, others, stated, found, flags, list(notes))
        guessed = {letter: place for letter, place in places.items() if letter not in stated}
        record.attrs["assumptions"] += caveats.of_coordinates(record, guessed, flags.axes is not None)
        yield record


def _guessed(
    contents: Contents, axes: Sequence[str] | None, given: Grid, notes: list[str]
) -> tuple[Chosen, dict[str, str] | None]:
    """The fields, and for a table its coordinate columns, which have to be known first."""
    _refuse_damage(contents)
    vectors = columns.vectors_in(contents)
    if len(vectors) < 2 and not any(array.dims == ROW for array in vectors.values()):
        return [(None, name) for name in likely_fields(contents, notes)], None
    found = _coordinate_columns(vectors, axes, given, spare_one=True)
    if not (found or given) and all(array.dims == ROW for array in vectors.values()):
        raise _no_coordinate(vectors, contents)
    rest = {n: a for n, a in vectors.items() if n not in found.values() and not columns.is_counter(n, a)}
    names = likely_columns(rest, _without(contents, list(found.values())), {*found, *given} == {"t"}, notes)
    if found.keys() == {"t"} and not given and axes is None:
        columns.check_series(vectors[found["t"]], {name: rest[name] for name in names})
    is_system = {name.lower() for name in names} <= set(SYSTEM) and len(
        {name.lower() for name in names}
    ) == len(names) > 1
    return [(name.lower() if is_system else None, name) for name in names], found


def _record(
    arrays: Sequence[Array],
    fields: Chosen,
    others: Contents,
    given: Grid,
    found: dict[str, str] | None,
    flags: Flags,
    notes: list[str],
) -> tuple[xr.Dataset, Grid]:
    """The record, and where its coordinates come from."""

    def by_role(letters: Sequence[str]) -> dict[Role, Array]:
        return dict(zip(_roles(fields, flags, letters), arrays, strict=True))

    first, source = arrays[0], fields[0][1]
    if first.doubt and flags.axes is None:
        raise InputError(first.doubt)
    if first.values.ndim == 1 and (places := _row_places(first, others, flags.axes, given, found)):
        ranges = {letter: one for letter, one in given.items() if one.nodes is None}
        return from_rows(by_role(list(places)), places, ranges, flags.crop, notes), places
    if first.values.ndim == 1 and len(given) == 1:
        return on_grid(by_role(list(given)), given, flags.crop, notes), given
    spread = sensors.places_of(first, others, flags.axes, given) if first.values.ndim > 1 else {}
    try:
        grid = None if sensors.share_an_axis(spread) else grid_of(source, first, others, flags.axes, given)
    except InputError:
        if all(len(own) == 1 or coordinates.stored(name, array) for name, array, own in spread.values()):
            raise
        grid = None
    if grid is None:
        rows, places = sensors.as_rows(by_role(list(spread)), spread)
        return from_rows(rows, places, {}, flags.crop, notes), places
    return on_grid(by_role(list(grid)), grid, flags.crop, notes), grid


def _row_places(
    field: Array, others: Contents, axes: Sequence[str] | None, given: Grid, found: dict[str, str] | None
) -> Grid:
    """The coordinates of each sample of a vector, or nothing if it lies along an axis of its own."""
    vectors = columns.vectors_in(others, len(field.values))
    places = _stored(given)
    if found is None:
        if axes is None and not given:
            _refuse_damage({n: item for n, item in others.items() if coordinates.letter_of(n)})
        found = _coordinate_columns(vectors, axes, given, spare_one=False)
    places |= {letter: coordinates.given(letter, name, vectors[name]) for letter, name in found.items()}
    if places and (ranged := given.keys() - places.keys()):
        raise InputError(
            f"--coord {min(ranged)}: the samples have the coordinates {', '.join(places)}; name a column"
        )
    for letter, place in places.items():
        if not place.fits(field.values.shape, 0):
            raise InputError(
                f"--coord {letter}: {place.origin} has {len(place.values(0))} values, but the field has "
                f"{len(field.values)}"
            )
    if not places and not given and field.dims == ROW:
        raise _no_coordinate(vectors, others)
    return places


def _no_coordinate(vectors: Mapping[str, Array], contents: Contents) -> InputError:
    worded = [name for name, item in contents.items() if isinstance(item, Labels)]
    if clocks := [name for name in worded if coordinates.letter_of(name) == "t"]:
        return InputError(
            f"{clocks[0]} holds text; if it holds dates, give their --date-format, such as %b-%y"
        )
    among = f" among {', '.join(list(vectors)[:12])}" if vectors else ""
    return InputError(
        f"no column is known as a coordinate{among}; name one with --coord t=COLUMN, or give its range with "
        f"--coord t=LOW:HIGH{'; --header-rows says where the values begin' if worded else ''}"
    )


def _coordinate_columns(
    vectors: Mapping[str, Array], axes: Sequence[str] | None, given: Grid, spare_one: bool
) -> dict[str, str]:
    """Beside a time that a flag gives, a column called x may well be a sensor's reading."""
    has_clock = any(coordinates.letter_meant(name, vectors[name]) == "t" for name in vectors if name != "T")
    if given.keys() != {"t"} or axes is not None or (has_clock and given["t"].nodes is None):
        return columns.coordinate_columns(vectors, axes, _stored(given), spare_one)
    found = columns.coordinate_columns(vectors, None, given, spare_one=False)
    return {c: name for c, name in found.items() if not columns.is_reading(vectors[name], given["t"])}


def _roles(fields: Chosen, flags: Flags, letters: Sequence[str]) -> list[Role]:
    of_fields = named(fields, SYSTEM, [*letters, *(name for name, _ in flags.inputs if name)])
    of_inputs = named(flags.inputs, "fgh", [*letters, *of_fields])
    roles = [Role(name, source, "field") for name, source in of_fields.items()]
    roles += [Role(name, source, "input") for name, source in of_inputs.items()]
    owners = {source: name for name, source in of_fields.items()} | {name: name for name in of_fields}
    for field, source in flags.uncertainty:
        if field is None and len(of_fields) > 1:
            raise InputError(f"--uncertainty {source}: say of which field, as in {roles[0].name}={source}")
        owner = roles[0].name if field is None else owners.get(field)
        if owner is None:
            raise InputError(f"--uncertainty {field}={source}: the fields are {', '.join(of_fields)}")
        if any(role.of == owner for role in roles):
            raise InputError(f"--uncertainty is given twice for {owner}")
        roles.append(Role(f"{owner}_uncertainty", source, "uncertainty", owner))
    return [replace(role, has_markers="none" not in flags.dialect.missing) for role in roles]


def _uncertainties(source: str, contents: Contents, dialect: Dialect) -> list[Array]:
    if re.fullmatch(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", source) and source not in contents:
        return [Array(np.array(float(source)))]
    return sources.select(source, contents, dialect)


def _refuse_damage(contents: Contents) -> None:
    for name, item in contents.items():
        if isinstance(item, Unusable) and item.damaged:
            raise InputError(f"{name} {item.reason}")


def _stored(given: Grid) -> Grid:
    return {letter: coordinate for letter, coordinate in given.items() if coordinate.nodes is not None}


def _without(contents: Contents, claimed: Sequence[str]) -> Contents:
    names = {sources.name_in(sources.split(source, contents)[0], contents) for source in claimed}
    return {name: item for name, item in contents.items() if name not in names}


def _letter(key: str) -> str:
    if letter := axis_letter(key):
        return letter
    raise InputError(f"--coord {key}: a coordinate is one letter other than n, such as t or x")


def stated_coordinates(key: str, value: Any, contents: Contents, dialect: Dialect) -> list[Coordinate]:
    """One for each record."""
    if isinstance(value, tuple) and len(value) == 2:
        return [coordinates.between(key, *value)]
    if not isinstance(value, str | PathLike):
        item = variable(value)
        if isinstance(item, Unusable):
            raise InputError(f"--coord {key} {item.reason}")
        return [coordinates.given(key, "the given array", item.squeezed())]
    text = str(value)
    if ":" in sources.split(text, contents)[0] and not sources.is_known(text, contents):
        if text.count(":") != 1:
            raise InputError(
                f"--coord {key}={text}: a range is LOW:HIGH, with both ends included and no step"
            )
        return [coordinates.between(key, *text.split(":"))]
    return [coordinates.given(key, text, array) for array in sources.select(text, contents, dialect)]
