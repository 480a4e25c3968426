"""Data for a known problem: single readings, each of a named quantity at a place and a time."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pdesmith.data.choosing import Flags
from pdesmith.data.cleaning import cleaned, without_stated
from pdesmith.data.contents import Array, Caveat
from pdesmith.data.cropping import by_letter, kept
from pdesmith.data.flattening import tables_in
from pdesmith.data.forcings import Forcing, as_forcing, epoch_of
from pdesmith.data.matching import Expected, Matched, matched
from pdesmith.data.reading import Data, opened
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
    inputs: dict[str, Forcing] = field(default_factory=dict)
    epoch: np.datetime64 | None = None
    """The date at which t is zero, if the times were dates."""
    has_shares: bool = False
    """Whether the `deviations` are percentages of the readings."""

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
        for place, table, left in tables_in(name, contents, expected, flags, notes):
            try:
                columns = matched(table, expected, left, notes)
                _require_same_units(columns, units)
                found += _Rows(columns, expected, left, notes).experiments(place or "data")
            except InputError as error:
                raise InputError(f"{place}: {error}" if place else str(error)) from None
            if sum(map(len, found)) > MOST_READINGS or len(found) > MOST_EXPERIMENTS:
                raise InputError(
                    f"the limits are {MOST_READINGS:,} readings and {MOST_EXPERIMENTS} experiments; "
                    "average the data, or keep a part with --crop"
                )
    if len({one.has_shares for one in found}) > 1:
        raise InputError("--uncertainty: give all as percentages, or none")
    return found


def _require_same_units(columns: Matched, seen: dict[str, str]) -> None:
    for name, array in [*columns.coordinates.items(), *columns.quantities]:
        if (unit := plain(array.units)) and seen.setdefault(name, unit) != unit:
            raise InputError(f"{name} is in {unit} here, and in {seen[name]} before; units are not converted")


class _Rows:
    """The matched columns of one table, as numbers."""

    def __init__(self, columns: Matched, expected: Expected, flags: Flags, notes: list[str]) -> None:
        self.columns, self.expected, self.flags, self.notes = columns, expected, flags, notes
        self.places, self.settings, self.spreads = (
            {name: self._exact(array) for name, array in part.items()}
            for part in (columns.coordinates, columns.settings, columns.deviations)
        )
        self.values = [
            part
            for name, array in columns.quantities
            for part in _real_parts(name, self._read(name, array), expected)
        ]

    def experiments(self, name: str) -> Iterator[Readings]:
        length = self.columns.length
        is_read = np.asarray(np.isfinite([values for _, values in self.values]).any(axis=0))
        for key, values in self.settings.items():
            if lacking := (is_read & np.isnan(values)).sum():
                raise InputError(
                    f"{key} is empty in {lacking:,} rows that have readings; give it in every row"
                )
        choices = np.reshape(list(self.settings.values()), (len(self.settings), length)).T
        if len(distinct := np.unique(choices[is_read], axis=0) if self.settings else choices[:1]) > 1:
            self._require_apart(is_read, len(distinct))
        for choice in distinct[: MOST_EXPERIMENTS + 1]:
            given = dict(zip(self.settings, choice.tolist(), strict=True))
            labels = [f"{key} = {value:g}" for key, value in given.items() if len(distinct) > 1]
            if len(whole := self._readings((choices == choice).all(axis=1))):
                yield replace(whole, name=", ".join([name, *labels]), settings=given)

    def _readings(self, rows: Numbers) -> Readings:
        columns, places = self.columns, {letter: column[rows] for letter, column in self.places.items()}
        if (epoch := epoch_of(columns.coordinates["t"]) if "t" in places else None) is not None:
            first = np.nanmin(places["t"])
            places["t"], epoch = places["t"] - first, epoch + np.timedelta64(round(1e6 * first), "us")
            self.notes += [Caveat("t counts seconds from the first date of each experiment")] if first else []
        inside = np.ones(rows.sum(), bool)
        for letter, ends in by_letter(
            self.flags.crop, {c: columns.origins.get(c, c) for c in places}
        ).items():
            known = np.isfinite(places[letter])
            inside[known] &= kept(letter, places[letter][known], ends)
        head, *rest = (
            self._of_quantity(name, np.where(inside, own[rows], np.nan), places, rows)
            for name, own in self.values
        )
        inputs = {
            name: as_forcing(name, clock, array).since(epoch)
            if clock
            else Forcing.of(name, places["t"], self._read(name, array).real[rows], epoch)
            for name, (clock, array) in columns.inputs.items()
        }
        return replace(head.joined(*rest), inputs=inputs, epoch=epoch, has_shares=columns.has_shares)

    def _of_quantity(
        self, name: str, values: Numbers, places: Mapping[str, Numbers], rows: Numbers
    ) -> Readings:
        stem = name if name in self.expected.quantities else name.rpartition("_")[0]
        spread, is_read = self.spreads.get(name, self.spreads.get(stem)), np.isfinite(values)
        needed = {letter: places[letter] for letter in self.expected.quantities[stem]}
        taken = is_read.copy()
        for label, column in (needed | ({} if spread is None else {"uncertainty": spread[rows]})).items():
            if (lost := (is_read & ~np.isfinite(column)).sum()) > max(2, is_read.sum() / 5):
                raise InputError(
                    f"{lost:,} of {is_read.sum():,} readings of {name} have no {label}; give it in every row"
                )
            self.notes += (
                [Caveat(f"{lost:,} readings of {name} have no {label}, and are left out")] if lost else []
            )
            taken &= np.isfinite(column)
        blank = np.full(taken.sum(), np.nan)
        deviations = blank if spread is None else spread[rows][taken]
        if (deviations <= 0).any():
            raise InputError(f"the uncertainty of {name} must be above zero, not {deviations.min():g}")
        at = {
            letter: needed[letter][taken] if letter in needed else blank
            for letter in self.expected.coordinates
        }
        return Readings("", np.full(len(blank), name), at, values[taken], deviations)

    def _read(self, label: str, array: Array) -> Numbers:
        """Of few readings, one may well lie far from the rest; the fit will say if it is an outlier."""
        said, dialect = [*array.notes], self.flags.dialect
        values = np.broadcast_to(loaded(without_stated(array, dialect.markers).values), self.columns.length)
        values = cleaned(label, values, said, "none" not in dialect.missing, far=10)
        self.notes += said
        return values

    def _exact(self, array: Array) -> Numbers:
        self.notes += array.notes
        return np.broadcast_to(loaded(array.values).real.astype(float), self.columns.length)

    def _require_apart(self, rows: Numbers, count: int) -> None:
        """A column that changes as one clock runs on may be a forcing, and not a setting."""
        if "t" in self.places and (np.diff(self.places["t"][rows]) > 0).all():
            name = next(key for key, values in self.settings.items() if np.ptp(values[rows]))
            raise InputError(
                f"{name} changes as t runs on. If it drives one experiment, pass --input {name}; if these "
                f"are {count} experiments, number them in a column called run"
            )


def _real_parts(name: str, values: Numbers, expected: Expected) -> list[tuple[str, Numbers]]:
    """A complex reading is two."""
    if values.dtype.kind != "c":
        return [(name, values)]
    if not expected.is_complex:
        raise InputError(f"{name} holds complex numbers, but the problem is real")
    return [(f"{name}_real", values.real), (f"{name}_imag", values.imag + 0 * values.real)]


def merged(sets: Sequence[Readings], is_dated: bool) -> list[Readings]:
    """Experiments under the same conditions are repeats of one. `is_dated` if a forcing has dates."""
    groups: dict[object, list[Readings]] = {}
    for one in sets:
        is_driven = one.inputs or (is_dated and one.epoch is not None)
        groups.setdefault(id(one) if is_driven else tuple(sorted(one.settings.items())), []).append(one)
    return [first.joined(*rest) for first, *rest in groups.values()]
