"""Which columns of a table, or vectors of one length, are the coordinates."""

import math
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pdesmith.data.axes import MAX_AXES, axis_letter
from pdesmith.data.contents import ROW, Array, Contents, arrays_in
from pdesmith.data.coordinates import Coordinate, is_monotonic, is_space, letter_meant
from pdesmith.data.fields import varies
from pdesmith.data.headers import name_and_units
from pdesmith.data.sources import name_in
from pdesmith.data.stored import loaded
from pdesmith.errors import InputError

LEAST_FILL = 0.3
"""Samples that fill less of the grid of their coordinates are scattered points."""
MOST_CANDIDATES = 8
ENOUGH_ROWS = 5000
"""So many show what a longer column is like."""
UNNAMED = re.compile(r"column\d+")
_INDEX = re.compile(r"(?i)index( \d+)?|idx|row|row_?(no|number)|no\.?|nr\.?|#|id|level_0")
_COUNT = re.compile(r"(?i)n|i|k|sample|point|node|step|frame|column1")
"""These may also name readings, such as the infected I of an epidemic."""


def vectors_in(contents: Contents, length: int | None = None) -> dict[str, Array]:
    """The vectors of a length. By default that is the greatest, if the data holds nothing but vectors."""
    arrays = arrays_in(contents)
    if length is None:
        if any(array.values.ndim > 1 for array in arrays.values()):
            return {}
        length = max((array.values.size for array in arrays.values()), default=0)
    return {name: array for name, array in arrays.items() if array.values.shape == (length,)}


def is_counter(name: str, column: Array) -> bool:
    """Such as the index that pandas writes, also after the rows were shuffled, repeated or thinned."""
    values = loaded(column.values)
    is_named = _INDEX.fullmatch(name) or _COUNT.fullmatch(name)
    if column.dims not in (ROW, (name,)) or not is_named or not (values == np.round(values.real)).all():
        return False
    steps = np.diff(np.unique(values))
    is_counted = bool(_INDEX.fullmatch(name)) or (
        len(steps) > 0 and np.mean(steps == 1) > 0.9 and values.min() <= 1
    )
    return bool(is_counted and len(steps) > 0.45 * len(values))


def levels(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The distinct values, where 0.3 and 0.1 + 0.2 are one, and the place of each value among them."""
    places, distinct = slice(None), values
    if _repeats(values):
        places, distinct = pd.factorize(values.astype(values.dtype.newbyteorder("="), copy=False))
    order = np.argsort(distinct)
    is_new, ranks = _is_new(rising := distinct[order]), np.empty_like(order)
    ranks[order] = np.cumsum(is_new) - 1
    return rising[is_new], ranks[places]


def _repeats(values: NDArray[Any]) -> bool:
    """Whether to hash is quicker than to sort."""
    return len(np.unique(some := values[:ENOUGH_ROWS])) < len(some) / 2


def _is_new(rising: NDArray[Any]) -> NDArray[np.bool_]:
    return np.diff(rising.astype(float), prepend=-np.inf) > 1e-11 * (float(rising[-1]) - float(rising[0]))


def row_keys(places: Sequence[NDArray[np.intp]]) -> NDArray[np.intp]:
    """One number a row, from 0 and in the rows' sorted order, which equal rows share."""
    keys, *others = places
    for column in others:
        if keys.max() + 1 == len(keys):
            break
        keys = keys * (column.max() + 1) + column
        if keys.max() < 4 * len(keys):  # few enough to count, which is quicker than to sort
            keys = (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
        else:
            keys = np.unique(keys, return_inverse=True)[1]
    return keys


def nested_loops(columns: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]] | None:
    """Each column's nodes, slowest first, if the rows run through a whole grid as loops would write it.

    Most large tables do, and then need no sorting.
    """
    runs = {name: int(np.argmax(values != values[0])) for name, values in columns.items()}
    names = sorted(runs, key=runs.__getitem__, reverse=True)
    spans = [len(columns[names[0]]), *(runs[name] for name in names)]
    if spans[-1] != 1 or any(outer % inner or outer == inner for outer, inner in pairwise(spans)):
        return None
    nodes = {}
    for name, (outer, inner) in zip(names, pairwise(spans), strict=True):
        line = nodes[name] = columns[name][:outer:inner]
        if not (is_monotonic(line) and np.isfinite(line[[0, -1]]).all()):
            return None
        if len(names) > 1 and (columns[name].reshape(-1, len(line), inner) != line[:, None]).any():
            return None
    return nodes


def coordinate_columns(
    vectors: Mapping[str, Array], axes: Sequence[str] | None, given: Collection[str], spare_one: bool
) -> dict[str, str]:
    """Column names by letter, besides the letters `given`. `spare_one` leaves a column for the field."""
    if axes is not None:
        return _stated(vectors, axes, given)
    usable = {
        name: array
        for name, array in vectors.items()
        if array.values.dtype.kind != "c" and not is_counter(name, array) and _varies(loaded(array.values))
    }
    if "t" not in given:
        _check_time_bases(usable)
    if not given and (names := _gridded(usable, spare_one)):
        return _lettered(names, vectors, given, stated=False)
    return _scattered(usable, given, spare_one)


def _varies(values: NDArray[Any]) -> bool:
    return varies(values) and int(np.count_nonzero(np.isfinite(values))) > len(values) / 2


def _check_time_bases(vectors: Mapping[str, Array]) -> None:
    """Channels that stand side by side may each have their own times, as in Time, A, Time, B."""
    clocks: dict[str, str] = {}
    for name, array in vectors.items():
        if name != "T" and letter_meant(name, array) == "t":
            first = clocks.setdefault(re.sub(r"[\W\d_]+$", "", name_and_units(name)[0]), name)
            if first != name and not np.array_equal(
                loaded(vectors[first].values), loaded(array.values), True
            ):
                raise InputError(
                    f"{first} and {name} hold different times; take one channel with --field, and its "
                    f"times with --coord {shlex.quote(f't={name}')}"
                )


def _stated(vectors: Mapping[str, Array], axes: Sequence[str], given: Collection[str]) -> dict[str, str]:
    """A label is a column, or the letter of one. Without a header, letters name the first columns."""
    unnamed = [
        name for name, array in vectors.items() if UNNAMED.fullmatch(name) and not is_counter(name, array)
    ]
    names, chosen = [], {}
    for label in axes:
        letter = axis_letter(label)
        meant = [name for name, array in vectors.items() if letter and letter_meant(name, array) == letter]
        if letter in given:
            continue
        if name := name_in(label, vectors) or (meant[0] if len(meant) == 1 else None):
            names.append(name)
        elif letter and unnamed:
            chosen[letter] = unnamed.pop(0)
        elif len(axes) > 1 or not letter:
            raise InputError(
                f"--axes: there is no column {label!r} among {', '.join(list(vectors)[:12])}; "
                "name the columns that hold coordinates, or say which is which, as in --coord t=COLUMN"
            )
    return chosen | _lettered(names, vectors, [*given, *chosen], stated=True)


def _gridded(vectors: Mapping[str, Array], spare_one: bool) -> Sequence[str]:
    """The columns, two or more, whose values form a grid. Customary names win among equals."""
    if not vectors:
        return []
    known = [name for name in vectors if letter_meant(name, vectors[name]) or is_space(name, vectors[name])]
    sure = {name: loaded(vectors[name].values) for name in known if name != "T"}
    if 0 < len(sure) <= min(MAX_AXES, len(vectors) - spare_one) and nested_loops(sure):
        return list(sure) if len(sure) > 1 else []
    rows = len(next(iter(vectors.values())).values)
    columns = {name: _filled_in(loaded(array.values)) for name, array in vectors.items()}
    places = {name: levels(values)[1] for name, values in columns.items() if _repeats(values)}
    counts = {
        n: int(places[n].max() + 1 if n in places else _is_new(np.sort(columns[n])).sum()) for n in vectors
    }
    few = sorted((n for n in vectors if counts[n] <= 0.6 * rows), key=lambda n: (n not in known, counts[n]))
    if len(few) < 2:
        return []
    places |= {name: levels(columns[name])[1] for name in {*known, *few[:MOST_CANDIDATES]} - places.keys()}
    best: tuple[tuple[int, ...], Sequence[str]] = ((0,), [])
    for size in range(2, min(MAX_AXES, len(vectors) - spare_one) + 1):
        for names in combinations(few[:MOST_CANDIDATES], size):
            nodes = math.prod(counts[name] for name in names)
            if nodes * LEAST_FILL > rows:
                continue
            filled = int(row_keys([places[name] for name in names]).max()) + 1
            fewer = max(
                int(row_keys([places[n] for n in rest]).max()) + 1 for rest in combinations(names, size - 1)
            )
            score = (filled, sum(name in known for name in names) - size, -nodes)
            if filled >= max(LEAST_FILL * nodes, 1.5 * fewer) and score > best[0]:
                best = (score, [name for name in vectors if name in names])
    (distinct, *_), chosen = best
    # Sensors with few distinct readings make a small grid, and probes at fixed places one of t and x.
    left = [name for name in known if name not in chosen]
    if any(counts[name] > distinct for name in left) or _leaves_out_a_position(chosen, left, places, vectors):
        return []
    return chosen


def _filled_in(values: NDArray[Any]) -> NDArray[Any]:
    return values if np.isfinite(values).all() else np.nan_to_num(values, nan=np.nanmin(values))


def _leaves_out_a_position(
    names: Sequence[str],
    left: Sequence[str],
    places: Mapping[str, NDArray[np.intp]],
    vectors: Mapping[str, Array],
) -> bool:
    """Whether an x, y or z that does not change with time says more than the grid of `names` does."""
    letters = {name: letter_meant(name, vectors[name]) for name in (*names, *left)}
    own = {letters[name] for name in names}
    if not names or own <= set("xyz") or "r" in own:
        return False
    sites = row_keys([places[name] for name in names if letters[name] != "t"] or [places[names[0]]])
    positions = [name for name in left if letters[name] in set("xyz") - own]
    return any(row_keys([sites, places[name]]).max() == sites.max() for name in positions)


def _scattered(vectors: Mapping[str, Array], given: Collection[str], spare_one: bool) -> dict[str, str]:
    """Without a grid, only names can tell. Along one line, the other columns are readings, even x and y."""
    named: dict[str, str] = {}
    for name in sorted(vectors, key=lambda name: name == "T"):
        letter = letter_meant(name, vectors[name])
        if letter and letter not in given and (letter not in named or name == letter):
            named[letter] = name
    if named.get("t") == "T" and spare_one and 1 < len(named) == len(vectors):
        del named["t"]
    if {"x", "y"} <= {*named, *given}:
        named.pop("r", None)
    if {*named, *given} <= {"t"}:
        spaces = [name for name in vectors if is_space(name, vectors[name]) and name not in named.values()]
        named |= dict(zip("xyz", spaces[: len(vectors) - len(named) - spare_one], strict=False))
    if len(named) > 1 and ("t" in named or (spare_one and len(vectors) == 2)):
        line = "t" if "t" in named else min(named)
        if _is_trajectory(
            [loaded(vectors[named[letter]].values) for letter in sorted(named, key=line.__ne__)]
        ):
            return {line: named[line]}
    if spare_one and len(named) == len(vectors) != 2 and named:
        del named[max(named)]
    return named


def _is_trajectory(columns: Sequence[NDArray[Any]]) -> bool:
    """Whether each value of the first column has one position, and each position is near the last."""
    known = np.logical_and.reduce([np.isfinite(column) for column in columns])
    line, *others = columns if known.all() else [column[known] for column in columns]
    start: Any = slice(ENOUGH_ROWS)  # the rows at the start of the line will do
    if len(line) > ENOUGH_ROWS and not is_monotonic(line):
        start = line <= np.partition(line, ENOUGH_ROWS)[ENOUGH_ROWS]
    rows = np.unique(np.column_stack([column[start] for column in (line, *others)]), axis=0)
    if len(rows) < 2 or len(np.unique(rows[:, 0])) < 0.95 * len(rows):
        return False
    spreads = np.array([column.var() for column in others])
    return bool((np.mean(np.diff(rows[:, 1:], axis=0) ** 2, 0) < 1.3 * spreads).all())


def _lettered(
    names: Sequence[str], vectors: Mapping[str, Array], given: Collection[str], stated: bool
) -> dict[str, str]:
    letters = {
        name: letter_meant(name, vectors[name])
        or (axis_letter(name) if stated or not name.isascii() else None)
        for name in names
    }
    taken = [letter for letter in letters.values() if letter] + list(given)
    unknown = [name for name in names if not letters[name] and not is_space(name, vectors[name])]
    if len(set(taken)) < len(taken) or (unknown and not stated and "t" not in taken):
        example = " ".join(f"--coord {letter}={name}" for letter, name in zip("txyz", names, strict=False))
        raise InputError(
            f"the columns {', '.join(names)} are coordinates, but it is not clear which is time, if any; "
            f"say which is which, as in {example}"
        )
    if len(names) + len(given) - ("t" in taken) > 3:
        raise InputError(f"the columns {', '.join(names)} are more than the limit of three in space")
    free = (letter for letter in "xyz" if letter not in taken)
    return {letters[name] or next(free): name for name in names}


def is_reading(column: Array, time: Coordinate) -> bool:
    """Whether a column with the name of a position is what one sensor read over `time`."""
    values = loaded(column.values)
    return (
        time.fits(values.shape, 0)
        and _is_trajectory([time.values(len(values)), values])
        and (time.nodes is not None or not _is_ramp(values))
    )


def _is_ramp(values: NDArray[Any]) -> bool:
    """Whether the same nodes come again and again, as a position does in a long table."""
    counts = np.unique(values, return_counts=True)[1]
    return bool(counts.min() == counts.max() > 2)


def check_series(time: Array, readings: Mapping[str, Array]) -> None:
    """Columns that all jump about are scattered samples, with a position under some unknown name."""
    if len(readings) > 1 and not any(
        _is_trajectory([loaded(time.values), loaded(column.values).real]) for column in readings.values()
    ):
        first = next(iter(readings))
        raise InputError(
            f"{', '.join(readings)} do not vary smoothly with time; if one is a position, say so, as in "
            f"--axes t,{first}, and otherwise name the fields with --field"
        )
