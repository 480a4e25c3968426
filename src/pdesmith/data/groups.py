"""Several experiments in one file: sheets, groups or structs that are alike, or a column that names the run."""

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
    r"(?i)(run|experiment|exp|trial|record|replicate|rep|repeat|case|series|data_?set)[_ ]?(id|no|number|name)?"
)


def experiments(contents: Contents, sources: Sequence[str]) -> dict[str, Contents]:
    """The contents of each experiment, by name. `sources` are those that flags name, the fields first."""
    names = [split(source)[0] for source in sources]
    parts = {
        f"{group} {run}".strip(): rows
        for group, members in _groups(contents, names).items()
        for run, rows in _runs(members, names).items()
    }
    if len(parts) > MAX_RECORDS:
        raise InputError(f"it holds {len(parts):,} records, more than the limit of {MAX_RECORDS:,}")
    return parts


def _groups(contents: Contents, chosen: Sequence[str]) -> dict[str, Contents]:
    members: dict[str, Contents] = {}
    for name, item in contents.items():
        group, _, member = name.rpartition(".") if not _is_column(contents, name) else ("", "", name)
        members.setdefault(group, {})[member] = item
    if chosen and (home := chosen[0].rpartition(".")[0]) in members and home:
        own = members[home]
        rivals = [n for n in contents if n.rpartition(".")[2] in own and n not in chosen]
        return {"": {n: item for n, item in contents.items() if n not in rivals} | own}
    sizes = {g: max((a.values.size for a in arrays_in(m).values()), default=0) for g, m in members.items()}
    if not members or not (largest := max(sizes, key=sizes.__getitem__)):
        return {"": contents}
    alike = [g for g in members if g and arrays_in(members[g]).keys() == arrays_in(members[largest]).keys()]
    if len(alike) < 2:
        return {"": contents}
    shared = {name: item for name, item in contents.items() if name.rpartition(".")[0] not in alike}
    if frames := _stacked([members[group] for group in alike]):
        return {"": shared | frames}
    if len(arrays_in(members[largest])) == 1 and len({re.sub(r"\d+", "", group) for group in alike}) > 1:
        return {"": contents}  # u/data and v/data are variables, not experiments
    return {group: shared | members[group] for group in alike}


def _is_column(contents: Contents, name: str) -> bool:
    """Whether a dot belongs to a header, such as ``Temp.``, and does not follow the name of a sheet."""
    prefix = name.rpartition(".")[0] + "."
    is_alone = sum(other.startswith(prefix) for other in contents) == 1
    return getattr(contents[name], "dims", None) == ROW and is_alone


def _stacked(groups: Sequence[Contents]) -> Contents:
    """Groups that each hold one time are the frames of one experiment."""
    frames = [arrays_in(group) for group in groups]
    clock = next((n for n, a in frames[0].items() if letter_of(n) == "t" and not a.values.ndim), None)
    if clock is None or len({loaded(frame[clock].values).item() for frame in frames}) < len(frames):
        return {}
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


def _runs(contents: Contents, chosen: Sequence[str]) -> dict[str, Contents]:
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
        if len(runs) > min(len(labels) / 4, MAX_RECORDS):
            continue
        columns = vectors_in(contents, len(labels))
        rest = {n: other for n, other in contents.items() if n != name}
        return {
            f"{name} {run}" if len(runs) > 1 else "": rest
            | {n: replace(a, values=loaded(a.values)[labels == run]) for n, a in columns.items() if n != name}
            for run in runs
        }
    return {"": contents}
