"""Which column of a table is which coordinate, quantity or parameter of a known problem."""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from pdesmith.data import choosing, sources
from pdesmith.data.choosing import Flags
from pdesmith.data.columns import UNNAMED, is_counter, vectors_in
from pdesmith.data.contents import Array, Contents, Labels, Unusable
from pdesmith.data.coordinates import is_space, letter_meant
from pdesmith.data.fields import SPREAD
from pdesmith.data.stored import loaded
from pdesmith.errors import InputError, suggestion


@dataclass(frozen=True)
class Expected:
    """What a problem can be compared with."""

    coordinates: Sequence[str]
    quantities: Mapping[str, Sequence[str]]
    """With the coordinates on which each depends."""
    fields: Sequence[str]
    parameters: Collection[str]
    """Those that a column may set."""
    is_complex: bool = False


@dataclass
class Matched:
    length: int
    coordinates: dict[str, Array] = field(default_factory=dict)
    quantities: dict[str, Array] = field(default_factory=dict)
    deviations: dict[str, Array] = field(default_factory=dict)
    settings: dict[str, Array] = field(default_factory=dict)
    inputs: dict[str, Array] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    """The column of each name that is not called by it."""


def is_number(value: Any) -> bool:
    return isinstance(value, Real) or (
        isinstance(value, str) and bool(re.fullmatch(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", value))
    )


def matched(table: Contents, expected: Expected, flags: Flags, notes: list[str]) -> Matched:
    """Flags come first, then exact names, and then customary ones. With ``--field``, only those are read."""
    free = {name: a for name, a in vectors_in(table).items() if np.isfinite(loaded(a.values)).any()}
    found = Matched(max((array.values.size for array in free.values()), default=0))
    if not free:
        raise InputError("there is no column of numbers")
    quantities = [*expected.quantities]
    quantities += [name + part for name in quantities if expected.is_complex for part in ("_real", "_imag")]

    def taken(name: str, source: str) -> Array:
        array = sources.select(source, table, flags.dialect)[0]
        if array.values.shape not in ((found.length,), ()):
            raise InputError(f"{source} should have {found.length} values, one for each row")
        free.pop(column := sources.name_in(source, table) or source, None)
        found.origins |= {} if column == name else {name: column}
        return array

    for own, source in flags.fields:
        name = own or sources.name_in(source, quantities) or (quantities[0] if not quantities[1:] else source)
        if name not in quantities or name in found.quantities:
            raise InputError(f"--field {name}: give each once, as NAME=COLUMN; {_listed(expected)}")
        found.quantities[name] = taken(name, source)
    found.inputs = {own or source: taken(own or source, source) for own, source in flags.inputs}
    spreads = [
        (
            own,
            Array(np.array(float(text)))
            if is_number(text := source.removesuffix("%"))
            else taken(source, source),
        )
        for own, source in flags.uncertainty
    ]
    for letter, value in (_by_axes(flags, table, expected) | dict(flags.coords)).items():
        if letter not in expected.coordinates:
            raise InputError(f"--coord {letter}: {_listed(expected)}")
        if isinstance(value, str) and not is_number(value) and sources.is_known(value, table):
            found.coordinates[letter] = taken(letter, value)
        else:
            found.coordinates[letter] = _stated(letter, value, table, flags, found.length)
    roles = dict.fromkeys(expected.parameters, found.settings) | dict.fromkeys(
        expected.coordinates, found.coordinates
    )
    roles |= dict.fromkeys([] if flags.fields else quantities, found.quantities)
    for rule in (_exact, _customary, _in_any_case):
        for name, role in roles.items():
            is_open = (
                name not in role
                and name not in found.inputs
                and (rule is _exact or role is not found.settings)
            )
            if is_open and len(columns := [c for c in free if rule(name, c, free[c], expected)]) == 1:
                role[name] = taken(name, columns[0])
    notes += [f"{name} is the column {column}" for name, column in found.origins.items()]
    _require_all(found, table, free, expected, flags, notes)
    for own, array in spreads:
        if own is None and array.values.ndim and len(found.quantities) > 1:
            raise InputError(f"--uncertainty: say of which quantity, as in {min(found.quantities)}=COLUMN")
        owners = {column: name for name, column in found.origins.items()} | {
            name: name for name in found.quantities
        }
        if own is not None and owners.get(own) not in found.quantities:
            raise InputError(f"--uncertainty {own}: the readings are of {', '.join(found.quantities)}")
        found.deviations |= dict.fromkeys(found.quantities if own is None else [owners[own]], array)
    return found


def _exact(name: str, column: str, array: Array, expected: Expected) -> bool:
    return column == name


def _customary(name: str, column: str, array: Array, expected: Expected) -> bool:
    """Time for t; and depth, say, for the one axis in space."""
    letter = None if column == "T" else letter_meant(column, array)
    if name not in expected.coordinates or column.lower() in map(str.lower, expected.quantities):
        return False
    is_line = [name] == [other for other in expected.coordinates if other != "t"] and len(column) > 1
    return letter == name or (
        is_line and letter != "t" and bool(letter or is_space(column, replace(array, units="")))
    )


def _in_any_case(name: str, column: str, array: Array, expected: Expected) -> bool:
    """But a T may be a time or a temperature, and a parameter's name means that parameter."""
    return column.lower() == name.lower() and name != "t" and column not in expected.parameters


def _by_axes(flags: Flags, table: Contents, expected: Expected) -> dict[str, Any]:
    """``--axes`` lists the columns of the coordinates or, without a header, the letters of the first ones."""
    labels, unnamed = flags.axes or (), [name for name in table if UNNAMED.fullmatch(name)]
    if unnamed and set(labels) <= set(expected.coordinates):
        return dict(zip(labels, unnamed, strict=False))
    if labels and len(labels) != len(expected.coordinates):
        raise InputError(
            f"--axes: name a column for each of {', '.join(expected.coordinates)}, in that order"
        )
    return (
        {}
        if set(labels) <= set(expected.coordinates)
        else dict(zip(expected.coordinates, labels, strict=True))
    )


def _stated(letter: str, value: Any, table: Contents, flags: Flags, length: int) -> Array:
    """One place for all rows, a range, or an array."""
    if is_number(value):
        return Array(np.array(float(value)))
    nodes = choosing.stated_coordinates(letter, value, table, flags.dialect)[0].values(length)
    if len(nodes) != length:
        raise InputError(f"--coord {letter} has {len(nodes)} values, but there are {length} rows")
    return Array(nodes)


def _require_all(
    found: Matched,
    table: Contents,
    free: Mapping[str, Array],
    expected: Expected,
    flags: Flags,
    notes: list[str],
) -> None:
    for name, item in table.items():
        is_wanted = sources.name_in(name, [*expected.quantities, *expected.coordinates, *expected.parameters])
        if is_wanted and isinstance(item, Unusable | Labels) and (isinstance(item, Labels) or item.damaged):
            if is_wanted not in found.coordinates | found.quantities | found.inputs and not flags.fields:
                raise InputError(f"{name} {item.reason}")
    if not flags.fields:
        for name in (
            name for name, array in free.items() if not is_counter(name, array) or UNNAMED.fullmatch(name)
        ):
            raise _unmatched(name, found, expected)
    if unused := [*free, *(name for name, item in table.items() if isinstance(item, Labels))]:
        notes.append(f"not used: {', '.join(unused[:12])}")
    if not found.quantities:
        raise InputError(f"no column holds readings; {_listed(expected)}")
    needed = [c for name in found.quantities for c in expected.quantities.get(name, expected.coordinates)]
    for letter in (c for c in [*needed, *(["t"] if found.inputs else [])] if c not in found.coordinates):
        constant = "" if letter == "t" else f", or give one place for all rows, as in --coord {letter}=0.5"
        raise InputError(f"no column gives {letter}; name one with --coord {letter}=COLUMN{constant}")


def _unmatched(name: str, found: Matched, expected: Expected) -> InputError:
    spare = next((one for one in expected.quantities if one not in found.quantities), None)
    column, known = shlex.quote(name), [*expected.coordinates, *expected.quantities]
    if UNNAMED.fullmatch(name):
        flags = [f"--coord {c}=column{k}" for k, c in enumerate(expected.coordinates, 1)]
        flags.append(f"--field {spare or known[-1]}=column{len(flags) + 1}")
        return InputError(f"the columns have no names; say which is which, as in {' '.join(flags)}")
    advice = [f"--uncertainty {column} takes it as standard deviations"] if SPREAD.fullmatch(name) else []
    if not advice:
        lacking = [c for c in expected.coordinates if c not in found.coordinates]
        advice += [f"--coord {c}={column} takes it as {c}" for c in lacking[:1]]
        advice += [f"--field {spare}={column} takes it as {spare}"] if spare else []
    advice += [f"--field {one} reads {one} alone" for one in list(found.quantities)[:1]]
    hint = suggestion(name, known) or f": {_listed(expected)}"
    return InputError(
        f"the column {name!r} matches nothing in the problem{hint.rstrip('?')}. {'; '.join(advice)}"
    )


def _listed(expected: Expected) -> str:
    coordinates = ", ".join(expected.coordinates) or "none"
    return f"its coordinates are {coordinates}, and it can be compared in {', '.join(expected.quantities)}"
