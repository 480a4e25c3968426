"""Several experiments in one file: sheets, groups or structs that are alike, or a column of runs."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pdesmith.data.columns import vectors_in
from pdesmith.data.contents import ROW, Array, Contents, Labels, arrays_in, check_size
from pdesmith.data.coordinates import letter_of
from pdesmith.data.sources import name_in, split
from pdesmith.data.stored import loaded
from pdesmith.errors import InputError

MAX_RECORDS = 1000
_RUN = re.compile(
    r"(?i)(run|exp(eriment)?|trial|record|rep(licate|eat)?|case|series|data_?set)[_ ]?(id|no|number|name)?"
)


def experiments(
    contents: Contents, sources: Sequence[str], has_field: bool, least_rows: int = 4
) -> dict[str, Contents]:
    """The contents of each experiment, by name. `sources` are those that flags name, any field first.

    A column parts a table into runs only if these have `least_rows` on average.
    """
    names = [split(source, contents)[0] for source in sources]
    parts = {
        f"{group} {run}".strip(): rows
        for group, members in _groups(contents, names, has_field).items()
        for run, rows in _runs(members, names, least_rows).items()
    }
    if len(parts) > MAX_RECORDS:
        raise InputError(f"it holds {len(parts):,} records, more than the limit of {MAX_RECORDS:,}")
    return parts


def _groups(contents: Contents, chosen: Sequence[str], has_field: bool) -> dict[str, Contents]:
    """Within an experiment, its members go by their own names and hide those of other groups."""
    members: dict[str, Contents] = {}
    for name, item in contents.items():
        members.setdefault(_group_of(name), {})[_member(name)] = item
    named = {name: contents[name] for name in (name_in(source, contents) for source in chosen) if name}

    def scoped(own: Contents, groups: Sequence[str]) -> Contents:
        rest = {
            n: item for n, item in contents.items() if _group_of(n) not in groups and _member(n) not in own
        }
        return (
            rest
            | {n: item for n, item in own.items() if all(item is not one for one in named.values())}
            | named
        )

    if has_field and (field := name_in(chosen[0], contents)):
        return {"": scoped(members[_group_of(field)], [_group_of(field)])}
    sizes = {g: max((a.values.size for a in arrays_in(m).values()), default=0) for g, m in members.items()}
    if not members or not (largest := max(sizes, key=sizes.__getitem__)):
        return {"": contents}
    alike = [g for g in members if g and _names(members[g]) == _names(members[largest])]
    if len(alike) < 2:
        rivals = [group for group in sizes if sizes[group] == sizes[largest]]
        return {"": contents if rivals[1:] else scoped(members[largest], alike)}
    if frames := _stacked([members[group] for group in alike]):
        return {"": scoped(frames, alike)}
    if len(arrays_in(members[largest])) == 1 and len({re.sub(r"\d+", "", group) for group in alike}) > 1:
        return {"": contents}  # u/data and v/data are variables, not experiments
    return {group: scoped(members[group], alike) for group in alike}


def _group_of(name: str) -> str:
    """A dot that no letter follows, as in ``Temp.`` or ``u0.5``, is part of a name."""
    found = re.fullmatch(r"(.+)\.[^\W\d].*", name)
    return found[1] if found else ""


def _member(name: str) -> str:
    return name.removeprefix(f"{_group_of(name)}.")


def _names(members: Contents) -> set[str]:
    return {
        name.lower()
        for name, item in members.items()
        if isinstance(item, Array) or getattr(item, "damaged", False)
    }


def _stacked(groups: Sequence[Contents]) -> Contents:
    """Groups that each hold one time are the frames of one experiment."""
    frames = [arrays_in(group) for group in groups]
    clock = next((n for n, a in frames[0].items() if letter_of(n) == "t" and not a.values.ndim), None)
    if clock is None or len({loaded(frame[clock].values).item() for frame in frames}) < len(frames):
        return {}
    frames.sort(key=lambda frame: loaded(frame[clock].values).item())
    check_size([(sum(array.values.size for frame in frames for array in frame.values()),)])
    stacked: Contents = {}
    for name, array in frames[0].items():
        values = [loaded(frame[name].values) for frame in frames]
        if any(other.shape != array.values.shape for other in values):
            raise InputError(f"{name} changes its shape from one time to another")
        is_fixed = all(np.array_equal(values[0], other) for other in values)
        dims = None if array.dims is None else (clock, *array.dims)
        stacked[name] = array if is_fixed else replace(array, values=np.stack(values), dims=dims)
    return stacked


def _runs(contents: Contents, chosen: Sequence[str], least_rows: int) -> dict[str, Contents]:
    taken = [name_in(name, contents) for name in chosen]
    for name, item in contents.items():
        if not _RUN.fullmatch(name) or name in taken:
            continue
        if isinstance(item, Labels):
            labels = np.asarray(item.words, str)
        elif isinstance(item, Array) and item.dims == ROW and (loaded(item.values) % 1 == 0).all():
            labels = loaded(item.values).astype(int)
        else:
            continue
        runs = np.unique(labels)
        if least_rows == 1 and isinstance(item, Labels) and {"", "nan", "None"} & set(runs.tolist()):
            raise InputError(f"{name} is empty in some rows; give it in every row")
        if len(runs) > min(len(labels) / least_rows, MAX_RECORDS):
            continue
        columns = vectors_in(contents, len(labels))
        rest = {n: other for n, other in contents.items() if n != name}
        return {
            f"{name} {run}" if len(runs) > 1 else "": rest
            | {n: replace(a, values=loaded(a.values)[labels == run]) for n, a in columns.items() if n != name}
            for run in runs
        }
    return {"": contents}
