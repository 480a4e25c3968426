"""Data for a known problem: single readings, each of a named quantity at a place and a time."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from pdesmith.data import sources
from pdesmith.data.choosing import Flags
from pdesmith.data.cleaning import cleaned, without_stated
from pdesmith.data.contents import ROW, Array, Contents, arrays_in, check_size
from pdesmith.data.cropping import by_letter, kept
from pdesmith.data.groups import experiments
from pdesmith.data.matching import Expected, Matched, is_number, matched
from pdesmith.data.reading import Data, opened, understood
from pdesmith.data.stored import loaded
from pdesmith.data.units import plain
from pdesmith.errors import InputError

MOST_READINGS, MOST_EXPERIMENTS = 200_000, 200
Numbers = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Readings:
    """Those of one experiment. Each array has an entry for each reading."""

    name: str
    quantities: Numbers
    places: dict[str, Numbers]
    """By coordinate; NaN where a quantity does not depend on it."""
    values: Numbers
    deviations: Numbers
    """As stated; NaN if they are not."""
    settings: dict[str, float] = field(default_factory=dict)
    """The values that columns give to parameters."""
    inputs: dict[str, tuple[Numbers, Numbers]] = field(default_factory=dict)
    """The times and the values of each measured forcing."""

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def wanted(cls, quantity: str, places: Mapping[str, Any], coordinates: Collection[str]) -> Self:
        """Without values, at the broadcast of `places`."""
        *at, blank = (np.ravel(x) + 0.0 for x in np.broadcast_arrays(*places.values(), np.nan))
        given = dict.fromkeys(coordinates, blank) | dict(zip(places, at, strict=True))
        return cls("", np.full(len(blank), quantity), given, blank, blank)

    def joined(self, *others: Self) -> Self:
        parts = [self, *others]
        arrays: dict[str, Any] = {
            key: np.concatenate([getattr(part, key) for part in parts])
            for key in ("quantities", "values", "deviations")
        }
        return replace(
            self, places={c: np.concatenate([p.places[c] for p in parts]) for c in self.places}, **arrays
        )


def read_readings(source: Data, expected: Expected, flags: Flags, notes: list[str]) -> list[Readings]:
    """One for each file, sheet or run, and for each set of values in the columns named after parameters."""
    found: list[Readings] = []
    units: dict[str, str] = {}
    for name, contents in opened(source, flags.dialect):
        for place, table, left in _tables(name, contents, expected, flags, notes):
            try:
                columns = matched(table, expected, left, notes)
                _require_same_units(columns, units)
                found += _experiments(place or "data", columns, expected, left, notes)
            except InputError as error:
                raise InputError(f"{place}: {error}" if place else str(error)) from None
            if sum(map(len, found)) > MOST_READINGS or len(found) > MOST_EXPERIMENTS:
                raise InputError(
                    f"the limits are {MOST_READINGS:,} readings and {MOST_EXPERIMENTS} experiments; "
                    "average the data, or keep a part with --crop"
                )
    return found


def _tables(
    name: str, contents: Contents, expected: Expected, flags: Flags, notes: list[str]
) -> Iterator[tuple[str, Contents, Flags]]:
    """Each with its name, and the flags that are still to be applied to it."""
    is_table = all(array.values.ndim < 2 for array in arrays_in(contents).values())
    if is_table and not any("[*]" in source for source in flags.sources):
        for part, members in experiments(contents, flags.sources, bool(flags.fields), least_rows=1).items():
            yield ", ".join(filter(None, (name, part))), members, flags
        return
    fixed = {key: value for key, value in flags.coords.items() if is_number(value)}
    numbers = [(owner, source) for owner, source in flags.uncertainty if is_number(source.removesuffix("%"))]
    stored = [(q, found) for q in expected.quantities if (found := sources.name_in(q, contents))]
    chosen = [(own or source, source) for own, source in flags.fields] or stored
    # The reader of grids takes only names without underscores.
    names = {re.sub("_", "", own) if own in expected.quantities else None: own for own, _ in chosen}
    for_grids = replace(
        flags,
        fields=[
            (own.replace("_", "") if own in expected.quantities else None, source) for own, source in chosen
        ],
        coords={key: value for key, value in flags.coords.items() if key not in fixed},
        uncertainty=[pair for pair in flags.uncertainty if pair not in numbers],
    )
    for record in understood(name, contents, for_grids):
        notes += record.attrs["assumptions"]
        fields = list(record.filter_by_attrs(role="field"))
        if not names.keys() - {None} and len(fields) == len(expected.fields) == 1:
            names[str(fields[0])] = expected.fields[0]
        table = {names.get(key, key): column for key, column in _flattened(record).items()}
        spreads = record.filter_by_attrs(role="uncertainty").items()
        stated = [(names.get(one.attrs["of"], one.attrs["of"]), str(key)) for key, one in spreads]
        inputs = [(str(key), str(key)) for key in record.filter_by_attrs(role="input")]
        left = Flags([], list(inputs), [*numbers, *stated], None, fixed, {}, flags.dialect)
        yield record.attrs["name"], dict(table), left


def _flattened(record: xr.Dataset) -> dict[str, Array]:
    shape = dict(record.sizes)
    if np.prod(list(shape.values()), dtype=float) > 50 * MOST_READINGS:
        raise InputError(
            f"the limit is {MOST_READINGS:,} readings; average the data, or keep a part with --crop"
        )
    return {
        str(name): Array(variable.set_dims(shape).values.ravel(), ROW, variable.attrs.get("units", ""))
        for name, variable in record.variables.items()
    }


def _require_same_units(columns: Matched, seen: dict[str, str]) -> None:
    for name, array in (columns.coordinates | columns.quantities).items():
        if (unit := plain(array.units)) and seen.setdefault(name, unit) != unit:
            raise InputError(f"{name} is in {unit} here, and in {seen[name]} before; units are not converted")


def _experiments(
    name: str, columns: Matched, expected: Expected, flags: Flags, notes: list[str]
) -> Iterator[Readings]:
    check_size([(columns.length, len(columns.quantities))], 50 * MOST_READINGS)

    def numbers(label: str, array: Array) -> Numbers:
        notes.extend(array.notes)
        values = np.broadcast_to(loaded(without_stated(array, flags.dialect.markers).values), columns.length)
        return cleaned(label, values, notes, "none" not in flags.dialect.missing)

    def exact(array: Array) -> Numbers:
        notes.extend(array.notes)
        return np.broadcast_to(loaded(array.values).real.astype(float), columns.length)

    places, settings = (
        {key: exact(a) for key, a in one.items()} for one in (columns.coordinates, columns.settings)
    )
    usable = np.logical_and.reduce([np.ones(columns.length, bool), *map(np.isfinite, settings.values())])
    for letter, ends in by_letter(flags.crop, {key: columns.origins.get(key, key) for key in places}).items():
        usable &= kept(
            letter, np.nan_to_num(places[letter], nan=np.inf).clip(max=np.nanmax(places[letter])), ends
        )
    values = _real_parts({key: numbers(key, array) for key, array in columns.quantities.items()}, expected)
    inputs = {key: numbers(key, array).real for key, array in columns.inputs.items()}
    spreads = {key: exact(array) for key, array in columns.deviations.items()}
    choices = np.reshape(list(settings.values()), (len(settings), columns.length)).T
    if len(distinct := np.unique(choices[usable], axis=0) if settings else choices[:1]) > 1:
        _require_apart(settings, places.get("t"), usable, len(distinct))
    for choice in distinct[: MOST_EXPERIMENTS + 1]:
        rows, parts = usable & (choices == choice).all(axis=1), []
        for key, own in values.items():
            stem = key if key in expected.quantities else key.rpartition("_")[0]
            spread = spreads.get(key, spreads.get(stem))
            needed = [places[letter] for letter in expected.quantities[stem]] + (
                [] if spread is None else [spread]
            )
            taken = rows & np.logical_and.reduce([np.isfinite(column) for column in (own, *needed)])
            if lost := int((rows & np.isfinite(own) & ~taken).sum()):
                notes.append(
                    f"{lost:,} readings of {key} lack a coordinate or an uncertainty, and are left out"
                )
            if spread is not None and (spread[taken] <= 0).any():
                raise InputError(f"the uncertainty of {key} must be above zero, not {spread[taken].min():g}")
            at = {letter: places[letter][taken] for letter in expected.quantities[stem]}
            part = Readings.wanted(key, at | {"": own[taken]}, expected.coordinates)
            deviations = part.deviations if spread is None else spread[taken]
            parts.append(replace(part, values=part.places.pop(""), deviations=deviations))
        given = dict(zip(settings, choice.tolist(), strict=True))
        label = ", ".join(
            [name, *(f"{key} = {value:g}" for key, value in given.items() if len(distinct) > 1)]
        )
        forcings = {
            key: _forcing(key, places["t"], own, (choices == choice).all(axis=1))
            for key, own in inputs.items()
        }
        if len(whole := parts[0].joined(*parts[1:])):
            yield replace(whole, name=label, settings=given, inputs=forcings)


def _real_parts(values: Mapping[str, Numbers], expected: Expected) -> dict[str, Numbers]:
    """A complex reading is two."""
    parts = {}
    for name, own in values.items():
        if own.dtype.kind == "c" and not expected.is_complex:
            raise InputError(f"{name} holds complex numbers, but the problem is real")
        is_pair = own.dtype.kind == "c"
        parts |= {f"{name}_real": own.real, f"{name}_imag": own.imag} if is_pair else {name: own}
    return parts


def _require_apart(settings: Mapping[str, Numbers], times: Numbers | None, rows: Numbers, count: int) -> None:
    """A column that changes as one clock runs on may be a forcing, and not a setting."""
    if times is not None and (np.diff(times[rows]) > 0).all():
        name = next(key for key, values in settings.items() if np.ptp(values[rows]))
        raise InputError(
            f"{name} changes as t runs on. If it drives one experiment, pass --input {name}; if these are "
            f"{count} experiments, number them in a column called run"
        )


def _forcing(name: str, times: Numbers, values: Numbers, rows: Numbers) -> tuple[Numbers, Numbers]:
    known = rows & np.isfinite(times) & np.isfinite(values)
    pairs = np.unique(np.column_stack([times[known], values[known]]), axis=0)
    if len(pairs) < 2 or not np.diff(pairs[:, 0]).all():
        raise InputError(f"the input {name} needs two or more times, and one value at each")
    return pairs[:, 0], pairs[:, 1]


def merged(sets: Sequence[Readings]) -> list[Readings]:
    """Experiments under the same conditions are repeats of one."""
    groups: dict[object, list[Readings]] = {}
    for one in sets:
        groups.setdefault(id(one) if one.inputs else tuple(sorted(one.settings.items())), []).append(one)
    return [first.joined(*rest) for first, *rest in groups.values()]
