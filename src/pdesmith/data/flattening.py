"""Any data set as tables, with a row for each point."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import xarray as xr

from pdesmith.data import sources
from pdesmith.data.choosing import Flags
from pdesmith.data.contents import ROW, Array, Contents, arrays_in
from pdesmith.data.groups import experiments
from pdesmith.data.matching import Expected, is_number
from pdesmith.data.reading import understood
from pdesmith.errors import InputError

_MOST_ROWS = 10_000_000


def tables_in(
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
    stored = [(one, found) for one in expected.quantities if (found := sources.name_in(one, contents))]
    chosen = [(own or source, source) for own, source in flags.fields] or stored
    # The reader of grids takes only names without underscores.
    aliases = {own: own.replace("_", "") for own, _ in chosen if own in expected.quantities}
    for_grids = replace(
        flags,
        fields=[(aliases.get(own), source) for own, source in chosen],
        coords={key: value for key, value in flags.coords.items() if key not in fixed},
        uncertainty=[pair for pair in flags.uncertainty if pair not in numbers],
    )
    for record in understood(name, contents, for_grids):
        notes += record.attrs["assumptions"]
        names, fields = (
            {alias: own for own, alias in aliases.items()},
            list(record.filter_by_attrs(role="field")),
        )
        if not names and len(fields) == len(expected.fields) == 1:
            names[str(fields[0])] = expected.fields[0]
        table: Contents = {names.get(key, key): column for key, column in _columns(record).items()}
        spreads = record.filter_by_attrs(role="uncertainty").items()
        stated = [(names.get(one.attrs["of"], one.attrs["of"]), str(key)) for key, one in spreads]
        inputs = [(str(key), str(key)) for key in record.filter_by_attrs(role="input")]
        yield (
            record.attrs["name"],
            table,
            Flags([], [*inputs], [*numbers, *stated], None, fixed, {}, flags.dialect),
        )


def _columns(record: xr.Dataset) -> dict[str, Array]:
    if np.prod(list(record.sizes.values()), dtype=float) > _MOST_ROWS:
        raise InputError(f"it has over {_MOST_ROWS:,} points; average the data, or keep a part with --crop")
    first = next(iter(record.values()))
    arrays = {
        str(name): record[name].broadcast_like(first).transpose(*first.dims) for name in record.variables
    }
    return {
        name: Array(one.values.ravel(), ROW, record[name].attrs.get("units", ""))
        for name, one in arrays.items()
    }
